//! What the runtime has to know of an image before a device gets it.

use std::mem::offset_of;
use std::sync::atomic::{AtomicUsize, Ordering};

use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{LittleEndian, elf};

use crate::Address;
use crate::ol::PlatformBackend;

type Symbol = elf::Sym64<LittleEndian>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// Only this back end's driver has to be started to find a device for it.
    Backend(PlatformBackend),
    Bitcode,
    Other,
}

impl Target {
    pub fn of(image: &[u8]) -> Self {
        const EM_CUDA: u16 = 190;
        let header = elf::FileHeader64::<LittleEndian>::parse(image);
        match header.map(|header| header.e_machine(LittleEndian)) {
            Ok(EM_CUDA) => Self::Backend(PlatformBackend::CUDA),
            Ok(elf::EM_AMDGPU) => Self::Backend(PlatformBackend::AMDGPU),
            Ok(elf::EM_X86_64) => Self::Backend(PlatformBackend::CPU),
            _ if image.starts_with(b"BC\xc0\xde") => Self::Bitcode,
            _ => Self::Other,
        }
    }

    pub fn may_suit(self, backend: PlatformBackend) -> bool {
        self == Self::Other || self == Self::Backend(backend)
    }
}

static CPU_NUMBER: AtomicUsize = AtomicUsize::new(0);

extern "C" fn cpu_number() -> i32 {
    CPU_NUMBER.load(Ordering::Relaxed) as i32
}

extern "C" fn is_not_initial() -> i32 {
    0
}

/// An image for the CPU device would get these routines from libomp, which answers for the host.
/// So its imports of them become hidden symbols at absolute addresses, which the dynamic loader
/// takes as they are. That holds for every thread of a region.
pub fn bind_device_routines(image: &mut [u8], device_number: usize) {
    CPU_NUMBER.store(device_number, Ordering::Relaxed);
    // The device refuses an image that cannot be read.
    let Ok(file) = ElfFile64::<LittleEndian>::parse(&*image) else { return };
    let table = file.elf_dynamic_symbol_table();
    let answer = |symbol: &Symbol| -> Option<(usize, extern "C" fn() -> i32)> {
        let offset = std::ptr::from_ref(symbol).addr() - image.as_ptr().addr();
        match symbol.name(LittleEndian, table.strings()).ok()? {
            b"omp_get_device_num" => Some((offset, cpu_number)),
            b"omp_is_initial_device" => Some((offset, is_not_initial)),
            _ => None,
        }
    };
    let imports = table.iter().filter(|symbol| symbol.is_undefined(LittleEndian));
    for (offset, function) in imports.filter_map(answer).collect::<Vec<_>>() {
        let mut set = |field: usize, bytes: &[u8]| {
            image[offset + field..][..bytes.len()].copy_from_slice(bytes);
        };
        set(offset_of!(Symbol, st_info), &[elf::STB_GLOBAL << 4 | elf::STT_NOTYPE]);
        set(offset_of!(Symbol, st_other), &[elf::STV_HIDDEN]);
        set(offset_of!(Symbol, st_shndx), &elf::SHN_ABS.to_le_bytes());
        set(offset_of!(Symbol, st_value), &(function as Address).to_le_bytes());
    }
}
