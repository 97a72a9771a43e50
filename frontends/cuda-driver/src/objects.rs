//! The loaded ELF objects, and the slots through which they call imported functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};

const DT_NULL: usize = 0;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
/// The tags of the address and the size of each table of relocations: `DT_RELA` and `DT_JMPREL`.
const RELOCATION_TABLES: [(usize, usize); 2] = [(7, 8), (23, 2)];

pub struct Object {
    base: usize,
    headers: Vec<Elf64_Phdr>,
}

/// In the order of loading, which starts with the program.
pub fn loaded() -> Vec<Object> {
    unsafe extern "C" fn note(info: *mut dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader describes a live object, and the list is the one that is passed below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let object = Object { base: (*info).dlpi_addr as usize, headers: headers.to_vec() };
            (*list.cast::<Vec<Object>>()).push(object);
        }
        0
    }
    let mut list = Vec::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut list).cast()) };
    list
}

impl Object {
    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    /// Makes the object call `replacement` where it called the import `name` at `original`. False if
    /// it has no such import, or that has been redirected already.
    ///
    /// # Safety
    /// The object is still loaded, and the replacement can stand in for the original.
    pub unsafe fn redirect(&self, name: &CStr, original: usize, replacement: usize) -> bool {
        // SAFETY: the object is loaded.
        let slots = unsafe { self.slots_of(name) }.unwrap_or_default();
        // SAFETY: each slot is an aligned word of the object.
        let replaced =
            slots.into_iter().filter(|&at| unsafe { self.swap(at, original, replacement) });
        replaced.count() > 0
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        })
    }

    /// # Safety
    /// The object is still loaded.
    unsafe fn slots_of(&self, name: &CStr) -> Option<Vec<usize>> {
        let dynamic = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the loader has used the same tables, so they are mapped and agree with each other.
        unsafe {
            let entries = table::<[usize; 2]>(dynamic.start, dynamic.len());
            let entries = || entries.iter().take_while(|[tag, _]| *tag != DT_NULL);
            let value = |wanted| entries().find(|[tag, _]| *tag == wanted).map(|[_, value]| *value);
            // Some loaders relocate these entries in place, and others do not.
            let address =
                |tag| value(tag).map(|at| if at < self.base { self.base + at } else { at });
            let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?);
            let is_wanted = |relocation: &&Elf64_Rela| {
                let symbol = &*symbols.add((relocation.r_info >> 32) as usize);
                CStr::from_ptr((names + symbol.st_name as usize) as *const c_char) == name
            };
            let relocations = RELOCATION_TABLES.into_iter().filter_map(|(start, size)| {
                Some(table::<Elf64_Rela>(address(start)?, value(size)?))
            });
            let wanted = relocations.flatten().filter(is_wanted);
            Some(wanted.map(|relocation| self.base + relocation.r_offset as usize).collect())
        }
    }

    /// # Safety
    /// The slot is an aligned word of the object.
    unsafe fn swap(&self, slot: usize, original: usize, replacement: usize) -> bool {
        // SAFETY: the caller vouches for the slot, and its page gets back the rights that it had.
        unsafe {
            let (word, page_size) = (
                AtomicUsize::from_ptr(slot as *mut usize),
                libc::sysconf(libc::_SC_PAGESIZE) as usize,
            );
            let page_of = |address: usize| address - address % page_size;
            // The loader has made the whole pages of this segment read-only.
            let is_sealed = self
                .segments(libc::PT_GNU_RELRO)
                .any(|segment| (page_of(segment.start)..page_of(segment.end)).contains(&slot));
            let protect = |rights| {
                !is_sealed || libc::mprotect(page_of(slot) as *mut _, page_size, rights) == 0
            };
            if word.load(Ordering::Relaxed) != original
                || !protect(libc::PROT_READ | libc::PROT_WRITE)
            {
                return false;
            }
            word.store(replacement, Ordering::Release);
            protect(libc::PROT_READ);
            true
        }
    }
}

/// # Safety
/// That many bytes of `T` lie there, for as long as the result is used.
unsafe fn table<'a, T>(start: usize, bytes: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start as *const T, bytes / size_of::<T>()) }
}
