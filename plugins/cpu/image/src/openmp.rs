//! The second kind of image: the shared object that clang builds of an OpenMP program's regions.

use std::collections::BTreeMap;
use std::ffi::CString;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use offload_plugin_sdk::image::{
    Allowance, Contents, GlobalEntry, KernelEntry, check_alone, check_name, elf_end,
};
use offload_plugin_sdk::{Error, Result, error};

use crate::{TARGET, segments};

const KERNEL_PREFIX: &[u8] = b"__omp_offloading_";
const ENTRY_PREFIXES: [&[u8]; 2] = [b".offloading.", b".omp_offloading."];

pub struct Image<'a> {
    pub bytes: &'a [u8],
    /// Each name with its offset, and a global's size.
    pub kernels: BTreeMap<CString, u64>,
    pub globals: BTreeMap<CString, (u64, u64)>,
}

impl<'a> Image<'a> {
    /// `None` unless it is an x86-64 shared object that has regions or needs OpenMP's libraries.
    pub fn read(bytes: &'a [u8]) -> Result<Option<Self>> {
        let is_shared_object = |header: &&FileHeader64<LE>| {
            (header.e_type(LE), header.e_machine(LE)) == (elf::ET_DYN, elf::EM_X86_64)
        };
        let Some(header) = FileHeader64::parse(bytes).ok().filter(is_shared_object) else {
            return Ok(None);
        };
        let sections = header.sections(LE, bytes).map_err(damaged)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        let Ok(names) = sections.section(symbols.string_section()) else { return Ok(None) };
        let mut names = names.data(LE, bytes).map_err(damaged)?.split(|&byte| byte == 0);
        if !names.any(|name| name.starts_with(KERNEL_PREFIX) || name.starts_with(b"libomp")) {
            return Ok(None);
        }
        segments(bytes)?;
        check_alone("OpenMP image", bytes, elf_end(bytes))?;

        let mut image = Self { bytes, kernels: BTreeMap::new(), globals: BTreeMap::new() };
        let allowance = Allowance::of(bytes);
        let is_defined = |symbol: &&elf::Sym64<LE>| {
            !matches!(symbol.st_shndx(LE), elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON)
        };
        for symbol in symbols.iter().filter(is_defined) {
            let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
            check_name(name)?;
            allowance.spend(name).map_err(damaged)?;
            let starts_with = |prefix: &[u8]| name.starts_with(prefix);
            let (name, offset) = (CString::new(name).map_err(damaged)?, symbol.st_value(LE));
            match symbol.st_type() {
                elf::STT_FUNC if starts_with(KERNEL_PREFIX) => {
                    image.kernels.insert(name, offset);
                }
                elf::STT_OBJECT if !ENTRY_PREFIXES.into_iter().any(starts_with) => {
                    image.globals.insert(name, (offset, symbol.st_size(LE)));
                }
                _ => {}
            }
        }
        Ok(Some(image))
    }

    pub fn contents(&self) -> Contents {
        let text = |name: &CString| name.to_string_lossy().into_owned();
        let kernel = |name| KernelEntry { name: text(name), ..KernelEntry::default() };
        let global = |(name, &(_, size))| GlobalEntry { name: text(name), size };
        Contents {
            format: "OpenMP image for x86_64".into(),
            target: TARGET.into(),
            kernels: self.kernels.keys().map(kernel).collect(),
            globals: self.globals.iter().map(global).collect(),
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(INVALID_BINARY, "the shared object is cut short or damaged: {cause}")
}
