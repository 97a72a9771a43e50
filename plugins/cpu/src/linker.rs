//! Loads a shared object without the system's loader, whose time for each grows with the number that
//! it has loaded, and which takes five mappings for each.
//!
//! It knows only what `offload cc` makes: an object that exports nothing, leaves no constructor to its
//! loader, and has a thread-local segment only to lay out group memory. For any other, and on any
//! failure, it gives `None`. The system's loader then takes the object, or says what is wrong with it.

use std::ffi::{CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use object::read::elf::{
    Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, VersionTable,
};
use object::{LittleEndian as LE, SymbolIndex, elf};
use offload_plugin_sdk::Address;

use crate::code_memory::CodeMemory;
use crate::mapping::page_size;

type Header = elf::FileHeader64<LE>;

/// The entries of the dynamic section that ask nothing of a loader beyond what is done here.
const UNDERSTOOD: &[u32] = &[
    elf::DT_NULL,
    elf::DT_NEEDED,
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_STRTAB,
    elf::DT_STRSZ,
    elf::DT_SYMTAB,
    elf::DT_SYMENT,
    elf::DT_RELA,
    elf::DT_RELASZ,
    elf::DT_RELAENT,
    elf::DT_RELACOUNT,
    elf::DT_PLTGOT,
    elf::DT_PLTREL,
    elf::DT_PLTRELSZ,
    elf::DT_JMPREL,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERNEEDNUM,
    elf::DT_BIND_NOW,
    elf::DT_FLAGS,
    elf::DT_FLAGS_1,
];

pub struct Linked {
    memory: CodeMemory,
    _libraries: Vec<Dependency>,
}

impl Linked {
    pub fn load(object: &[u8]) -> Option<Self> {
        let header = Header::parse(object).ok().filter(|it| it.e_machine(LE) == elf::EM_X86_64)?;
        let (sections, all) =
            (header.sections(LE, object).ok()?, header.program_headers(LE, object).ok()?);
        let segments = || all.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        if segments().any(|segment| segment.p_align(LE) > page_size() as u64) {
            return None;
        }
        let offsets = |segment: &elf::ProgramHeader64<LE>| {
            let start = segment.p_vaddr(LE) as usize;
            Some(start..start.checked_add(segment.p_memsz(LE) as usize)?)
        };
        let size = segments().try_fold(0, |size, segment| Some(offsets(segment)?.end.max(size)))?;
        let (libraries, memory) = (dependencies(&sections, object)?, CodeMemory::new(size)?);

        // SAFETY: the memory has that size, is zeroed, and is nobody else's.
        let loaded = unsafe { std::slice::from_raw_parts_mut(memory.start() as *mut u8, size) };
        for segment in segments() {
            let bytes = segment.data(LE, object).ok()?;
            loaded[offsets(segment)?].get_mut(..bytes.len())?.copy_from_slice(bytes);
        }
        relocate(loaded, &sections, object, &libraries)?;
        for segment in segments().filter(|segment| segment.p_flags(LE) & elf::PF_X != 0) {
            memory.make_code(&offsets(segment)?).then_some(())?;
        }
        Some(Self { memory, _libraries: libraries })
    }

    pub fn base(&self) -> Address {
        self.memory.start()
    }
}

fn dependencies(sections: &SectionTable<Header>, object: &[u8]) -> Option<Vec<Dependency>> {
    let (entries, strings) = sections.dynamic(LE, object).ok()??;
    let strings = sections.strings(LE, object, strings).ok()?;
    let mut libraries = Vec::new();
    for entry in entries {
        if entry.tag32(LE).filter(|tag| UNDERSTOOD.contains(tag))? == elf::DT_NEEDED {
            libraries.push(Dependency::open(entry.string(LE, strings).ok()?)?);
        }
    }
    Some(libraries)
}

fn relocate(
    loaded: &mut [u8],
    sections: &SectionTable<Header>,
    object: &[u8],
    libraries: &[Dependency],
) -> Option<()> {
    let symbols = sections.symbols(LE, object, elf::SHT_DYNSYM).ok()?;
    let versions: VersionTable<_> = sections.versions(LE, object).ok()?.unwrap_or_default();
    let import = |index: SymbolIndex| {
        let symbol = symbols.symbol(index).ok().filter(|it| it.is_undefined(LE))?;
        let version = versions.version(versions.version_index(LE, index)).ok()?;
        let name = symbols.symbol_name(LE, symbol).ok()?;
        resolve(name, version.map(|it| it.name()), libraries).or(symbol.is_weak().then_some(0))
    };
    let base = loaded.as_ptr() as Address;
    let is_loaded = |it: &&elf::SectionHeader64<LE>| it.sh_flags(LE) & elf::SHF_ALLOC as u64 != 0;
    for section in sections.iter().filter(is_loaded) {
        let Some((relocations, _)) = section.rela(LE, object).ok()? else { continue };
        for relocation in relocations {
            let symbol = || import(SymbolIndex(relocation.r_sym(LE, false) as usize));
            let addend = relocation.r_addend(LE) as isize;
            let value = match relocation.r_type(LE, false) {
                elf::R_X86_64_NONE => continue,
                elf::R_X86_64_RELATIVE => base.wrapping_add_signed(addend),
                elf::R_X86_64_64 => symbol()?.wrapping_add_signed(addend),
                elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => symbol()?,
                _ => return None,
            };
            let place = loaded.get_mut(relocation.r_offset(LE) as usize..)?;
            *place.first_chunk_mut()? = value.to_ne_bytes();
        }
    }
    Some(())
}

/// Finds what the system's loader would: the process's own definition of the name, such as a
/// preloaded `malloc` or the program's copy of `stdout`, or else a library's of that version.
fn resolve(name: &[u8], version: Option<&[u8]>, libraries: &[Dependency]) -> Option<Address> {
    let (name, version) = (CString::new(name).ok()?, version.map(CString::new).transpose().ok()?);
    // SAFETY: the handles are live, and the texts are C strings.
    let find = |handle: *mut c_void, version: Option<&CString>| unsafe {
        let found = match version {
            Some(version) => libc::dlvsym(handle, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(handle, name.as_ptr()),
        };
        (!found.is_null()).then_some(found as Address)
    };
    let in_libraries = |version| libraries.iter().find_map(|library| find(library.0, version));
    let replacement = find(libc::RTLD_DEFAULT, None).filter(|&it| Some(it) != in_libraries(None));
    replacement.or_else(|| in_libraries(version.as_ref()))
}

/// A handle from `dlopen`.
struct Dependency(*mut c_void);

// SAFETY: the system's loader takes calls from any thread.
unsafe impl Send for Dependency {}
// SAFETY: likewise.
unsafe impl Sync for Dependency {}

impl Dependency {
    fn open(name: &[u8]) -> Option<Self> {
        let (name, flags) = (OsStr::from_bytes(name), RTLD_NOW | RTLD_LOCAL);
        // SAFETY: running an image's code, and so its libraries', is what the caller asks for.
        Some(Self(unsafe { unix::Library::open(Some(name), flags) }.ok()?.into_raw()))
    }
}

impl Drop for Dependency {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the program that used it is gone.
        unsafe { libc::dlclose(self.0) };
    }
}
