//! What a program registers: its images, and the entries that link them to the host's code.

use std::ffi::{CStr, c_char};

use super::array;
use crate::Address;
use crate::error::{Result, ensure};

/// What one executable or shared library registers. `E` is its compiler's form of an entry.
#[repr(C)]
pub struct Descriptor<E> {
    image_count: i32,
    images: *const Image,
    entries: Span<E>,
}

#[repr(C)]
struct Image {
    bytes: Span<u8>,
    entries: [Address; 2],
}

#[repr(C)]
struct Span<T> {
    start: *const T,
    end: *const T,
}

impl<T> Span<T> {
    fn get(&self) -> &[T] {
        // SAFETY: spans exist only within a descriptor, which the linker has filled in.
        unsafe { array(self.start, (self.end.addr() - self.start.addr()) / size_of::<T>()) }
    }
}

impl<E> Descriptor<E> {
    pub(crate) fn images(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: only the linker makes descriptors.
        unsafe { array(self.images, self.image_count as usize) }
            .iter()
            .map(|image| image.bytes.get())
    }

    pub(crate) fn entries(&self) -> &[E] {
        self.entries.get()
    }
}

/// Something that the host and the device code both know.
pub enum Entry<'a> {
    Region {
        id: Address,
        name: &'a CStr,
    },
    Variable {
        host: Address,
        size: usize,
        name: &'a CStr,
    },
    /// The name is that of a device variable that holds the function's address.
    IndirectFunction {
        host: Address,
        name: &'a CStr,
    },
    /// Likewise for a C++ class's table of virtual functions.
    VirtualTable {
        host: Address,
        size: usize,
        name: &'a CStr,
    },
    Requirements(u64),
    /// It belongs to another language, such as CUDA.
    Foreign,
}

pub const REQUIRES_UNIFIED_SHARED_MEMORY: u64 = 8;

pub trait RawEntry {
    fn decode(&self) -> Result<Entry<'_>>;
}

/// A C string in a compiler's table.
#[repr(transparent)]
struct Name(*const c_char);

impl<'a> Entry<'a> {
    fn new(host: Address, name: &'a Name, size: usize, flags: u32, data: u64) -> Self {
        const INDIRECT: u32 = 8;
        const REQUIRES: u32 = 16;
        const VIRTUAL_TABLE: u32 = 32;
        if flags & REQUIRES != 0 {
            return Self::Requirements(data);
        }
        // SAFETY: the compiler names every other entry.
        let name = unsafe { CStr::from_ptr(name.0) };
        match size {
            0 => Self::Region { id: host, name },
            _ if flags & INDIRECT != 0 => Self::IndirectFunction { host, name },
            _ if flags & VIRTUAL_TABLE != 0 => Self::VirtualTable { host, size, name },
            _ => Self::Variable { host, size, name },
        }
    }
}

#[repr(C)]
pub struct Entry19 {
    host: Address,
    name: Name,
    size: usize,
    flags: u32,
    data: u32,
}

impl RawEntry for Entry19 {
    fn decode(&self) -> Result<Entry<'_>> {
        Ok(Entry::new(self.host, &self.name, self.size, self.flags, self.data.into()))
    }
}

#[repr(C)]
pub struct Entry22 {
    reserved: u64,
    version: u16,
    language: u16,
    flags: u32,
    host: Address,
    name: Name,
    size: usize,
    data: u64,
    auxiliary: Address,
}

impl RawEntry for Entry22 {
    fn decode(&self) -> Result<Entry<'_>> {
        const OPENMP: u16 = 1;
        ensure!(self.reserved == 0, "the program's offload entries are older than clang 22's");
        ensure!(
            self.version == 1,
            "the program's offload entries have version {}; only version 1, of clang 22 and 23, is known",
            self.version
        );
        Ok(match self.language {
            OPENMP => Entry::new(self.host, &self.name, self.size, self.flags, self.data),
            _ => Entry::Foreign,
        })
    }
}
