//! Buffer objects, and the sparse file that holds their bytes.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::io::{Errno, Result};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

use super::abi::AllocateMemory;
use crate::gpu::Gpu;
use crate::topology;

const VRAM: u32 = 1 << 0;
const USER_MEMORY: u32 = 1 << 2;
const DOORBELLS: u32 = 1 << 3;
const HOST_ACCESSIBLE: u32 = 1 << 29;
const WRITABLE: u32 = 1 << 31;

/// So large that no offset is ever used twice.
const STORE_BYTES: u64 = 1 << 60;
const STORE_ALIGNMENT: u64 = 1 << 16;

pub struct Store {
    file: OwnedFd,
    next_offset: AtomicU64,
}

impl Store {
    pub fn new() -> Result<Self> {
        let file = memfd_create("amdgpu-sim", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, STORE_BYTES)?;
        Ok(Self { file, next_offset: AtomicU64::new(0) })
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn carve(&self, bytes: u64) -> Result<View> {
        let offset = self.next_offset.fetch_add(bytes.next_multiple_of(STORE_ALIGNMENT), Relaxed);
        let (access, bytes) = (ProtFlags::READ | ProtFlags::WRITE, bytes as usize);
        // SAFETY: the kernel picks an unused range.
        let start =
            unsafe { mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED, &self.file, offset)? };
        Ok(View { start: start.expose_provenance(), bytes, offset })
    }
}

/// The simulator's own mapping of a part of the store. ROCr's mapping of device memory allows
/// no access, which is how the host is kept out.
pub struct View {
    pub start: usize,
    bytes: usize,
    pub offset: u64,
}

impl Drop for View {
    fn drop(&mut self) {
        let start = ptr::with_exposed_provenance_mut(self.start);
        // SAFETY: this is the range that `carve` mapped, and nothing refers to it any more.
        unsafe {
            madvise(start, self.bytes, Advice::LinuxRemove).expect("a memfd takes holes");
            munmap(start, self.bytes).expect("the view is mapped");
        }
    }
}

pub struct Buffer {
    /// Where GPUs see it.
    pub address: u64,
    pub bytes: u64,
    /// Where the simulator finds its bytes.
    pub host_start: usize,
    flags: u32,
    owner: u32,
    _view: Option<View>,
}

impl Buffer {
    pub fn is_writable(&self) -> bool {
        self.flags & WRITABLE != 0
    }

    pub fn is_doorbells_of(&self, gpu_id: u32) -> bool {
        self.flags & DOORBELLS != 0 && self.owner == gpu_id
    }

    /// Without a link, one GPU cannot reach the memory of another.
    pub fn is_reachable_from(&self, gpu_id: u32) -> bool {
        self.flags & (VRAM | DOORBELLS) == 0 || self.owner == gpu_id || topology::are_linked()
    }
}

#[derive(Default)]
pub struct Buffers {
    by_handle: HashMap<u64, Arc<Buffer>>,
    last_handle: u64,
}

impl Buffers {
    pub fn allocate(
        &mut self,
        request: &mut AllocateMemory,
        gpu: &Gpu,
        store: &Store,
    ) -> Result<()> {
        let AllocateMemory { address, bytes, flags, .. } = *request;
        if bytes == 0 || flags & (VRAM | HOST_ACCESSIBLE) == VRAM | HOST_ACCESSIBLE {
            return Err(Errno::INVAL);
        }
        if flags & VRAM != 0 && bytes > self.available(gpu) {
            return Err(Errno::NOMEM);
        }
        let (host_start, view) = if flags & USER_MEMORY != 0 {
            (pin(request.mmap_offset as usize, bytes as usize)?, None)
        } else {
            let view = store.carve(bytes)?;
            request.mmap_offset = view.offset;
            (view.start, Some(view))
        };
        self.last_handle += 1;
        request.handle = self.last_handle;
        let buffer = Buffer { address, bytes, host_start, flags, owner: gpu.node.id, _view: view };
        self.by_handle.insert(request.handle, Arc::new(buffer));
        Ok(())
    }

    pub fn free(&mut self, handle: u64, gpus: &[&Gpu]) -> Result<()> {
        let buffer = self.by_handle.remove(&handle).ok_or(Errno::INVAL)?;
        gpus.iter().for_each(|gpu| gpu.unmap(&buffer));
        Ok(())
    }

    pub fn get(&self, handle: u64) -> Result<Arc<Buffer>> {
        self.by_handle.get(&handle).cloned().ok_or(Errno::NOMEM)
    }

    pub fn available(&self, gpu: &Gpu) -> u64 {
        let own = |buffer: &&Arc<Buffer>| buffer.flags & VRAM != 0 && buffer.owner == gpu.node.id;
        gpu.node.memory_bytes - self.by_handle.values().filter(own).map(|b| b.bytes).sum::<u64>()
    }
}

/// Faults the pages in for writing, as the kernel does, which refuses holes and read-only pages.
fn pin(start: usize, bytes: usize) -> Result<usize> {
    // SAFETY: populating changes no byte.
    unsafe { madvise(ptr::with_exposed_provenance_mut(start), bytes, Advice::LinuxPopulateWrite) }
        .map(|()| start)
        .map_err(|_| Errno::FAULT)
}
