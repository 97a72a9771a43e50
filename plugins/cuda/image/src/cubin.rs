//! Cubins: ELF files whose `.nv.*` sections describe the kernels. NVIDIA does not document those
//! sections; the constants here agree with what `cuobjdump -elf` prints.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use offload_plugin_sdk::image::{
    Allowance, Contents, GlobalEntry, KernelEntry, MAX_NAME, check_alone, check_name, elf_end,
    elf_tables_end,
};
use offload_plugin_sdk::{Error, Parameter, Result, bail, ensure, error};

use crate::arch::{Arch, Code, Features};
use crate::field;

const EM_CUDA: u64 = 190;
const SHT_CUDA_INFO: u32 = elf::SHT_LOPROC;
const SHT_CUDA_COMPAT: u32 = elf::SHT_LOPROC + 0x86;
/// Marks a kernel in `st_other`.
const STO_CUDA_ENTRY: u8 = 0x10;

/// In `.nv.info.KERNEL`: a parameter, and the same where the list exceeds 4 KiB.
const PARAMETER: u8 = 0x17;
const WIDE_PARAMETER: u8 = 0x45;
/// In the same section: the extents that `.reqntid` gives.
const REQUIRED_GROUP_SIZE: u8 = 0x10;
/// In `.nv.compat`: whether the target has the suffix `a`.
const SPECIFIC_TARGET: u8 = 0x09;

/// From sm_90 on, a kernel's shared section starts with this much for the system.
const RESERVED_SHARED: u64 = 1024;

type Header = FileHeader64<LE>;

pub(crate) fn is_cubin(image: &[u8]) -> bool {
    image.starts_with(&elf::ELFMAG) && field::<2>(image, 18).is_ok_and(|machine| machine == EM_CUDA)
}

/// Undoes what CuPy does to a cubin. Other images stay as they are.
///
/// CuPy takes the last byte for a string's NUL and drops it, and its cache files start with a SHA-1
/// in hexadecimal. If the file ends in one of its tables, that byte is the highest of a 64-bit
/// alignment or entry size, so it can only have been zero.
pub(crate) fn restored(image: &[u8]) -> Cow<'_, [u8]> {
    const HASH_DIGITS: usize = 40;
    let image = match image.split_at_checked(HASH_DIGITS) {
        Some((hash, rest)) if hash.iter().all(u8::is_ascii_hexdigit) && is_cubin(rest) => rest,
        _ => image,
    };
    if is_cubin(image) && elf_tables_end(image) == image.len() + 1 {
        [image, &[0]].concat().into()
    } else {
        image.into()
    }
}

pub(crate) struct Cubin<'a> {
    pub arch: Arch,
    image: &'a [u8],
    sections: SectionTable<'a, Header>,
}

impl<'a> Cubin<'a> {
    pub fn parse(image: &'a [u8]) -> Result<Self> {
        let damaged = |cause| damaged(image, cause);
        ensure!(image[4] != elf::ELFCLASS32, INVALID_BINARY, "the cubin is for 32-bit addresses");
        let header = Header::parse(image).map_err(damaged)?;
        match header.e_type(LE) {
            elf::ET_EXEC => {}
            elf::ET_REL => bail!(
                INVALID_BINARY,
                "the cubin is relocatable device code; link it first, with nvlink or nvcc -dlink"
            ),
            other => bail!(INVALID_BINARY, "the cubin has ELF type {other}, and is no executable"),
        }

        header.program_headers(LE, image).map_err(damaged)?;
        let sections = header.sections(LE, image).map_err(damaged)?;
        ensure!(!sections.is_empty(), INVALID_BINARY, "the cubin has no sections");
        // Some of NVIDIA's own section types take no room in the file, like SHT_NOBITS.
        for section in sections.iter().filter(|section| section.sh_type(LE) <= SHT_CUDA_INFO) {
            section.data(LE, image).map_err(damaged)?;
        }

        check_alone("cubin", image, elf_end(image))?;

        let names = sections
            .symbols(LE, image, elf::SHT_SYMTAB)
            .and_then(|symbols| sections.section(symbols.string_section())?.data(LE, image));
        if let Some(names) = names.ok().filter(|names| names.len() > MAX_NAME) {
            names.split(|&byte| byte == 0).try_for_each(check_name)?;
        }

        let flags = header.e_flags(LE);
        let (sm, mut specific) = match header.e_ident.abi_version {
            ..=7 => (flags & 0xff, flags & 0x800 != 0),
            8 => (flags >> 8 & 0xff, flags & 0x8 != 0),
            other => {
                bail!(INVALID_BINARY, "the cubin has ABI version {other}; the newest known is 8")
            }
        };
        // CUDA 13 moved the suffix out of the flags.
        if let Some(compat) = sections.iter().find(|s| s.sh_type(LE) == SHT_CUDA_COMPAT) {
            let attributes = attributes(compat.data(LE, image).map_err(damaged)?)?;
            specific |=
                attributes.iter().any(|&(id, value)| id == SPECIFIC_TARGET && value == [1, 0]);
        }
        let features = if specific { Features::Specific } else { Features::Baseline };
        Ok(Self { arch: Arch { sm, features }, image, sections })
    }

    pub fn contents(&self) -> Result<Contents> {
        let Self { arch, image, sections } = self;
        let damaged = |cause| damaged(image, cause);
        let allowance = Allowance::of(image);
        let read = |bytes: object::Result<&'a [u8]>| {
            allowance.spend(bytes.map_err(damaged)?).map_err(|why| self::damaged(image, why))
        };

        let names: Vec<_> =
            sections.iter().map(|s| read(sections.section_name(LE, s))).collect::<Result<_>>()?;
        let by_name: HashMap<_, _> = names.iter().copied().zip(sections.iter()).collect();
        let section_of = |prefix: &[u8], kernel: &[u8]| by_name.get(&*[prefix, kernel].concat());

        let mut contents = Contents {
            format: Code::Cubin.to_string(),
            target: arch.to_string(),
            ..Contents::default()
        };
        let symbols = sections.symbols(LE, *image, elf::SHT_SYMTAB).map_err(damaged)?;
        for (index, symbol) in symbols.enumerate() {
            let Some(section) = symbols.symbol_section(LE, symbol, index).map_err(damaged)? else {
                continue;
            };
            let is_kernel =
                symbol.st_type() == elf::STT_FUNC && symbol.st_other & STO_CUDA_ENTRY != 0;
            let is_global = symbol.st_type() == elf::STT_OBJECT
                && names.get(section.0).is_some_and(|name| holds_globals(name));
            if !is_kernel && !is_global {
                continue;
            }
            let raw_name = read(symbols.symbol_name(LE, symbol))?;
            let name = String::from_utf8_lossy(raw_name).into_owned();
            if is_global {
                contents.globals.push(GlobalEntry { name, size: symbol.st_size(LE) });
                continue;
            }
            let static_shared = self.static_shared(section_of(b".nv.shared.", raw_name).copied());
            let mut kernel = KernelEntry { name, static_shared, ..KernelEntry::default() };
            if let Some(info) = section_of(b".nv.info.", raw_name) {
                let attributes = attributes(read(info.data(LE, *image))?)?;
                kernel.parameters = parameters(&attributes)?;
                kernel.required_group_size = required_group_size(&attributes)?;
            }
            contents.kernels.push(kernel);
        }
        Ok(contents)
    }

    fn static_shared(&self, section: Option<&SectionHeader64<LE>>) -> Option<u32> {
        let reserved = if self.arch.sm >= 90 { RESERVED_SHARED } else { 0 };
        section.map_or(0, |section| section.sh_size(LE)).saturating_sub(reserved).try_into().ok()
    }
}

fn damaged(image: &[u8], cause: impl Display) -> Error {
    error!(INVALID_BINARY, "the cubin of {} bytes is cut short or damaged: {cause}", image.len())
}

/// The program's constants are in bank 3; the other banks are the compiler's.
fn holds_globals(section: &[u8]) -> bool {
    matches!(section, b".nv.global" | b".nv.global.init" | b".nv.constant3")
}

/// The parameters in order, or `None` if the section leaves one out or misplaces it.
fn parameters(attributes: &[(u8, &[u8])]) -> Result<Option<Vec<Parameter>>> {
    let mut numbered = Vec::new();
    for &(id, value) in attributes {
        let size = match id {
            PARAMETER => field::<4>(value, 8)? >> 18,
            WIDE_PARAMETER => field::<2>(value, 8)?,
            _ => continue,
        };
        let parameter = Parameter { offset: field::<2>(value, 6)? as usize, size: size as usize };
        numbered.push((field::<2>(value, 4)? as usize, parameter));
    }
    numbered.sort_by_key(|&(ordinal, _)| ordinal);
    if !numbered.is_sorted_by_key(|(_, parameter)| parameter.end()) {
        return Ok(None);
    }
    let in_place = |(index, (ordinal, parameter))| (index == ordinal).then_some(parameter);
    Ok(numbered.into_iter().enumerate().map(in_place).collect())
}

fn required_group_size(attributes: &[(u8, &[u8])]) -> Result<Option<[u32; 3]>> {
    let Some((_, value)) = attributes.iter().find(|&&(id, _)| id == REQUIRED_GROUP_SIZE) else {
        return Ok(None);
    };
    let [x, y, z] = [0, 4, 8].map(|offset| field::<4>(value, offset));
    Ok(Some([x?, y?, z?].map(|extent| extent as u32)))
}

/// Splits a section into ids and values. A record is a format byte, an id, and two bytes that are
/// either the value or the size of the value that follows.
fn attributes(mut section: &[u8]) -> Result<Vec<(u8, &[u8])>> {
    const SIZED: u8 = 4;
    let mut attributes = Vec::new();
    while !section.is_empty() {
        let size = field::<2>(section, 2)? as usize;
        let value = if section[0] == SIZED { 4..4 + size } else { 2..4 };
        let Some((record, rest)) = section.split_at_checked(value.end) else {
            bail!(INVALID_BINARY, "the cubin is damaged: an attribute runs past its section")
        };
        attributes.push((record[1], &record[value]));
        section = rest;
    }
    Ok(attributes)
}
