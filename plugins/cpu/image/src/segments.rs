//! The parts of a shared object that the dynamic loader maps.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, elf};
use offload_plugin_sdk::{Result, error};

pub struct Segment {
    /// From the load address.
    pub range: Range<usize>,
    /// ELF's `PF_*`.
    pub flags: u32,
}

/// Refuses an object that the loader would read past the end of.
pub fn segments(object: &[u8]) -> Result<Vec<Segment>> {
    let read = || {
        let header = elf::FileHeader64::<Endianness>::parse(object).ok()?;
        let endian = header.endian().ok()?;
        let headers = header.program_headers(endian, object).ok()?;
        let loaded = headers.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
        let describe = |segment: &elf::ProgramHeader64<_>| {
            segment.data(endian, object).ok()?;
            let start = segment.p_vaddr(endian) as usize;
            let end = start.checked_add(segment.p_memsz(endian) as usize)?;
            Some(Segment { range: start..end, flags: segment.p_flags(endian) })
        };
        loaded.map(describe).collect::<Option<_>>()
    };
    read().ok_or_else(|| error!(INVALID_BINARY, "the CPU image is damaged: its code is unreadable"))
}
