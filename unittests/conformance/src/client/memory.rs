//! Allocations, registrations, and views of memory on either side.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use bytemuck::Pod;
use offload_abi::{AllocType, DeviceHandle, Errc, PlatformBackend, QueueHandle};

use super::{Device, host, ok, ol, output, source, target};

pub const HOST: AllocType = AllocType::HOST;
pub const DEVICE: AllocType = AllocType::DEVICE;
pub const MANAGED: AllocType = AllocType::MANAGED;
pub const KINDS: [AllocType; 3] = [HOST, DEVICE, MANAGED];

/// Some `T`s that it does not own.
#[derive(Clone, Copy, Debug)]
pub struct Memory<T> {
    address: usize,
    count: usize,
    /// The device to name for it in a copy.
    pub side: DeviceHandle,
    element: PhantomData<T>,
}

impl<T: Pod> Memory<T> {
    pub fn new(side: DeviceHandle, address: usize, count: usize) -> Self {
        Self { address, count, side, element: PhantomData }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn at(&self, index: usize) -> *mut c_void {
        (self.address + index * size_of::<T>()) as *mut c_void
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.count * size_of::<T>()
    }

    pub fn slice(&self, start: usize, count: usize) -> Self {
        assert!(start + count <= self.count);
        Self::new(self.side, self.at(start) as usize, count)
    }

    /// Copies it out, without a queue.
    pub fn read(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.count];
        let to = target(&mut values);
        ok!(olMemcpy(QueueHandle::NULL, to, host(), self.at(0), self.side, self.size()));
        values
    }

    /// Copies into it, without a queue.
    pub fn write(&self, values: &[T]) {
        assert_eq!(values.len(), self.count);
        ok!(olMemcpy(
            QueueHandle::NULL,
            self.at(0),
            self.side,
            source(values),
            host(),
            self.size()
        ));
    }

    /// Reads memory that the host can reach, without the library.
    pub fn peek(&self) -> Vec<T> {
        // SAFETY: tests peek only at live memory that the host can reach.
        (0..self.count).map(|i| unsafe { self.at(i).cast::<T>().read_volatile() }).collect()
    }

    /// Writes memory that the host can reach, without the library.
    pub fn poke(&self, values: &[T]) {
        assert_eq!(values.len(), self.count);
        for (i, &value) in values.iter().enumerate() {
            // SAFETY: as for `peek`.
            unsafe { self.at(i).cast::<T>().write_volatile(value) };
        }
    }
}

/// An allocation.
pub struct Buffer<T: Pod>(Memory<T>);

impl<T: Pod> Buffer<T> {
    /// Gives the address that it had.
    pub fn free(self) -> *mut c_void {
        self.at(0)
    }

    pub fn leak(self) -> Memory<T> {
        ManuallyDrop::new(self).0
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = Memory<T>;

    fn deref(&self) -> &Memory<T> {
        &self.0
    }
}

impl<T: Pod> Drop for Buffer<T> {
    fn drop(&mut self) {
        ok!(olMemFree(self.at(0)));
    }
}

/// A registration. It has to be dropped before the memory is.
pub struct Pin {
    device: DeviceHandle,
    address: usize,
    pub device_address: usize,
}

impl Drop for Pin {
    fn drop(&mut self) {
        ok!(olMemUnregister(self.device, self.address as *mut c_void));
    }
}

/// Each sort of memory that a copy can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Pageable,
    Registered,
    Pinned,
    Managed,
    Device,
}

pub const PLACES: [Place; 5] =
    [Place::Pageable, Place::Registered, Place::Pinned, Place::Managed, Place::Device];

/// Bytes in a [`Place`].
pub struct Block {
    memory: Memory<u8>,
    _owners: (Option<Pin>, Vec<u8>, Option<Buffer<u8>>),
}

impl Deref for Block {
    type Target = Memory<u8>;

    fn deref(&self) -> &Memory<u8> {
        &self.memory
    }
}

impl super::Queue {
    /// In the queue's order.
    pub fn alloc<T: Pod>(&self, kind: AllocType, count: usize) -> Buffer<T> {
        let address = output!(*mut c_void, olMemAllocAsync(**self, kind, count * size_of::<T>()));
        Buffer(Memory::new(self.device, address as usize, count))
    }

    /// Likewise. It gives the address that the buffer had.
    pub fn free<T: Pod>(&self, buffer: Buffer<T>) -> usize {
        let memory = buffer.leak();
        ok!(olMemFreeAsync(**self, memory.at(0)));
        memory.address()
    }
}

impl Device {
    /// Managed memory, or pinned memory in its place on a Vulkan device that refuses it.
    pub fn managed(&self) -> AllocType {
        let mut address = std::ptr::null_mut();
        if self.backend == PlatformBackend::VULKAN {
            match ol!(olMemAlloc(self.handle, MANAGED, 1, &mut address)) {
                Ok(()) => drop(ol!(olMemFree(address))),
                Err(failure) if failure.code == Errc::UNSUPPORTED => return HOST,
                Err(_) => {}
            }
        }
        MANAGED
    }

    pub fn kinds(&self) -> [AllocType; 3] {
        [HOST, DEVICE, self.managed()]
    }

    pub fn alloc<T: Pod>(&self, kind: AllocType, count: usize) -> Buffer<T> {
        self.adopt(
            output!(*mut c_void, olMemAlloc(self.handle, kind, count * size_of::<T>())),
            count,
        )
    }

    /// Takes over an allocation of this device.
    pub fn adopt<T: Pod>(&self, address: *mut c_void, count: usize) -> Buffer<T> {
        Buffer(Memory::new(self.handle, address as usize, count))
    }

    /// Device memory that holds these values.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Buffer<T> {
        let buffer = self.alloc(DEVICE, values.len());
        buffer.write(values);
        buffer
    }

    pub fn zeros<T: Pod>(&self, count: usize) -> Buffer<T> {
        self.upload(&vec![T::zeroed(); count])
    }

    pub fn trim(&self) {
        ok!(olMemTrim(self.handle));
    }

    pub fn register<T>(&self, values: &mut [T]) -> Pin {
        let (address, size) = (target(values), size_of_val(values));
        let pinned = output!(*mut c_void, olMemRegister(self.handle, address, size, 0));
        Pin { device: self.handle, address: address as usize, device_address: pinned as usize }
    }

    pub fn place(&self, place: Place, size: usize) -> Block {
        let allocated = |kind, side| {
            let buffer = self.alloc(kind, size);
            Block { memory: Memory { side, ..*buffer }, _owners: (None, Vec::new(), Some(buffer)) }
        };
        match place {
            Place::Pinned => allocated(HOST, host()),
            Place::Managed => allocated(self.managed(), self.handle),
            Place::Device => allocated(DEVICE, self.handle),
            Place::Pageable | Place::Registered => {
                let mut bytes = vec![0; size];
                let pin = (place == Place::Registered).then(|| self.register(&mut bytes));
                let memory = Memory::new(host(), target(&mut bytes) as usize, size);
                Block { memory, _owners: (pin, bytes, None) }
            }
        }
    }
}
