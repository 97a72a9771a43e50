//! Every range of addresses that the driver knows.
//!
//! A range is listed for as long as its [`Region`] lives: queued work holds the regions that it
//! touches.

use crate::hardware::{DEVICES, IS_WSL, MEMORY_BYTES};
use crate::status::{Result, Status, require, require_valid};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

/// What memory holds before it is written, so that nothing passes by relying on zeros.
pub const POISON: u8 = 0xcd;
const POISONED_BYTES: usize = 1 << 20;
const GUARD_BYTES: usize = 4096;
const MAX_HOST_BYTES: usize = 64 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    Registered { is_read_only: bool },
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub device: usize,
    pub context: usize,
}

pub struct Region {
    pub address: u64,
    pub size: usize,
    pub kind: Kind,
    pub owner: Owner,
    pub id: u64,
    /// Where the bytes are. Device memory is elsewhere than its address, which the host cannot
    /// touch.
    backing: usize,
    is_listed: AtomicBool,
    /// Under WSL, where kernels reach a registered range.
    pub alias: OnceLock<Arc<Region>>,
}

/// The end of each range, by its start.
type Ranges = BTreeMap<u64, (u64, Weak<Region>)>;

static RANGES: RwLock<Ranges> = RwLock::new(BTreeMap::new());
static DEVICE_BYTES: [AtomicUsize; DEVICES] = [const { AtomicUsize::new(0) }; DEVICES];

pub fn free_bytes(device: usize) -> usize {
    MEMORY_BYTES - DEVICE_BYTES[device].load(Relaxed)
}

pub fn find(address: u64) -> Option<Arc<Region>> {
    RANGES
        .read()
        .range(..=address)
        .next_back()
        .filter(|(_, (end, _))| address < *end)?
        .1
        .1
        .upgrade()
}

fn map(size: usize, protection: i32) -> Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping affects no existing memory.
    let address = unsafe { libc::mmap(null_mut(), size + GUARD_BYTES, protection, flags, -1, 0) };
    require(address != libc::MAP_FAILED, Status::OUT_OF_MEMORY).map(|()| address as usize)
}

/// Whether the process may read, and if asked write, all of a range.
fn is_accessible(mut start: u64, end: u64, must_be_writable: bool) -> bool {
    let maps = std::fs::read("/proc/thread-self/maps").unwrap_or_default();
    for line in String::from_utf8_lossy(&maps).lines() {
        let mut fields = line.split(['-', ' ']);
        let mut bound =
            || fields.next().and_then(|field| u64::from_str_radix(field, 16).ok()).unwrap_or(0);
        let mapping = bound()..bound();
        if mapping.contains(&start)
            && fields
                .next()
                .is_some_and(|rights| rights.starts_with(if must_be_writable { "rw" } else { "r" }))
        {
            start = mapping.end;
        }
    }
    start >= end
}

impl Region {
    fn list(
        ranges: &mut Ranges,
        kind: Kind,
        address: usize,
        backing: usize,
        size: usize,
        owner: Owner,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (address, id) = (address as u64, NEXT_ID.fetch_add(1, Relaxed));
        let region = Arc::new(Self {
            address,
            size,
            kind,
            owner,
            id,
            backing,
            is_listed: AtomicBool::new(true),
            alias: OnceLock::new(),
        });
        ranges.insert(address, (address + size as u64, Arc::downgrade(&region)));
        region
    }

    pub fn allocate(kind: Kind, size: usize, owner: Owner, is_poisoned: bool) -> Result<Arc<Self>> {
        require_valid(size > 0)?;
        require(size <= MAX_HOST_BYTES, Status::OUT_OF_MEMORY)?;
        let (address, backing) = if kind == Kind::Device {
            let used = &DEVICE_BYTES[owner.device];
            let fits = |used: usize| Some(used + size).filter(|&total| total <= MEMORY_BYTES);
            used.try_update(Relaxed, Relaxed, fits).map_err(|_| Status::OUT_OF_MEMORY)?;
            let address =
                map(size, libc::PROT_NONE).inspect_err(|_| _ = used.fetch_sub(size, Relaxed))?;
            (
                address,
                Box::into_raw(vec![0u64; size.div_ceil(8)].into_boxed_slice()).cast::<u8>()
                    as usize,
            )
        } else if kind == Kind::Managed && *IS_WSL {
            // As if a kernel were always running.
            (map(size, libc::PROT_NONE)?, map(size, libc::PROT_READ | libc::PROT_WRITE)?)
        } else {
            map(size, libc::PROT_READ | libc::PROT_WRITE).map(|address| (address, address))?
        };
        if is_poisoned {
            // SAFETY: the backing is new and holds `size` bytes.
            unsafe { (backing as *mut u8).write_bytes(POISON, size.min(POISONED_BYTES)) };
        }
        Ok(Self::list(&mut RANGES.write(), kind, address, backing, size, owner))
    }

    pub fn register(
        address: u64,
        size: usize,
        is_read_only: bool,
        owner: Owner,
    ) -> Result<Arc<Self>> {
        let end =
            address.checked_add(size as u64).filter(|_| size > 0).ok_or(Status::INVALID_VALUE)?;
        require_valid(is_accessible(address, end, !is_read_only))?;
        let mut ranges = RANGES.write();
        if let Some((_, (_, other))) =
            ranges.range(..end).next_back().filter(|(_, (other_end, _))| *other_end > address)
        {
            let other = other.upgrade();
            drop(ranges);
            let is_registered =
                other.is_some_and(|other| matches!(other.kind, Kind::Registered { .. }));
            return Err(if is_registered {
                Status::HOST_MEMORY_ALREADY_REGISTERED
            } else {
                Status::INVALID_VALUE
            });
        }
        let (kind, backing) = (Kind::Registered { is_read_only }, address as usize);
        let alias = IS_WSL.then(|| map(size, libc::PROT_NONE)).transpose()?;
        let region = Self::list(&mut ranges, kind, backing, backing, size, owner);
        if let Some(alias) = alias {
            region.alias.get_or_init(|| Self::list(&mut ranges, kind, alias, backing, size, owner));
        }
        Ok(region)
    }

    /// The address at which kernels reach one of its bytes.
    pub fn for_device(&self, address: u64) -> u64 {
        self.alias.get().map_or(address, |alias| alias.address + (address - self.address))
    }

    pub fn is_hidden_from_host(&self) -> bool {
        self.address as usize != self.backing
    }

    /// Makes the range unknown at once, even if another device's work still holds the region.
    pub fn unlist(&self) {
        if self.is_listed.swap(false, Relaxed) {
            RANGES.write().remove(&self.address);
        }
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size as u64
    }

    pub fn is_read_only(&self) -> bool {
        self.kind == Kind::Registered { is_read_only: true }
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.kind, Kind::Pinned | Kind::Registered { .. })
    }

    /// The bytes behind a range, if the region holds all of it.
    pub fn backing(&self, address: u64, size: usize) -> Option<*mut u8> {
        let offset = address.checked_sub(self.address)? as usize;
        (offset.checked_add(size)? <= self.size).then(|| (self.backing + offset) as *mut u8)
    }

    /// Writes the start of a region that nothing uses yet. False if the bytes do not fit.
    pub fn initialise(&self, bytes: &[u8]) -> bool {
        let Some(backing) = self.backing(self.address, bytes.len()) else { return false };
        // SAFETY: the backing holds that many bytes.
        unsafe { backing.copy_from(bytes.as_ptr(), bytes.len()) };
        true
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.unlist();
        if self.kind == Kind::Device {
            DEVICE_BYTES[self.owner.device].fetch_sub(self.size, Relaxed);
            // SAFETY: `allocate` leaked this box.
            drop(unsafe {
                Box::from_raw(std::ptr::slice_from_raw_parts_mut(
                    self.backing as *mut u64,
                    self.size.div_ceil(8),
                ))
            });
        }
        if self.kind == Kind::Managed && self.is_hidden_from_host() {
            // SAFETY: as below.
            unsafe { libc::munmap(self.backing as *mut _, self.size + GUARD_BYTES) };
        }
        if self.is_hidden_from_host() || !matches!(self.kind, Kind::Registered { .. }) {
            // SAFETY: this module made this mapping, and no queued work holds it.
            unsafe { libc::munmap(self.address as *mut _, self.size + GUARD_BYTES) };
        }
    }
}
