//! AMD's image format: the linked ELF code object.
//!
//! ROCr believes what an image says about its own extent, so one that is cut short is caught here.

mod hidden;
mod metadata;
mod processor;
mod target;

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use offload_plugin_sdk::image::{
    self, Allowance, Contents, GlobalEntry, KernelEntry, check_alone, check_name, elf_end,
};
use offload_plugin_sdk::{Error, Result, bail, ensure, error};

pub use hidden::HiddenGlobals;
pub use metadata::{
    Argument, KernelKind, KernelMetadata, MAX_ARGUMENT_ALIGNMENT, MAX_ARGUMENT_BYTES, Metadata,
};
pub use processor::{Family, PROCESSORS, Processor, Registers};
pub use target::TargetId;

/// An image that defines this takes its host-call argument for the address of [`Services`].
pub const SERVICES_SYMBOL: &str = "__offload_services_v1";
/// An image that defines this needs the print ring.
pub const PRINTF_SYMBOL: &str = "__offload_printf_v1";
pub const MANAGED_SUFFIX: &str = ".managed";

/// The words that asserts and printf need: the assert log, the launch's ticket and the print ring.
/// Device code reads them through `__offload_services.h`.
pub type Services = [u64; 3];

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
/// An ELF header's ABI version is the code object's version less two.
const VERSION_BIAS: u8 = 2;
const ABI_VERSION_AT: usize = 8;
const MACHINE_AT: usize = 18;
const FLAGS_AT: usize = 48;

pub struct CodeObject<'a> {
    bytes: &'a [u8],
    version: u8,
    /// Or else what the metadata calls a target that is not understood.
    target: Result<TargetId, String>,
    pub kernels: Vec<KernelMetadata>,
    /// The variables that it exports, also those that a compiler added.
    pub globals: Vec<GlobalEntry>,
    /// The names of those that are HIP's `__managed__`. The symbol of such a name is a null pointer,
    /// which a runtime has to aim at the variable. The one with [`MANAGED_SUFFIX`] holds its first value.
    pub managed: Vec<String>,
    pub hidden: HiddenGlobals,
}

/// The program's own kernels and globals, sorted by name. `None` means that the image is no code
/// object.
pub fn inspect(image: &[u8]) -> Result<Option<Vec<Contents>>> {
    is_code_object(image).then(|| Ok(vec![CodeObject::parse(image)?.contents()])).transpose()
}

/// Reads an image for a device, with how well it suits it; higher is better.
pub fn read<'a>(image: &'a [u8], device: &TargetId) -> Result<(CodeObject<'a>, u32)> {
    if !is_code_object(image) {
        let what = match image {
            [] => "empty",
            [b'B', b'C', 0xc0, 0xde, ..] => {
                "LLVM bitcode, which has to be compiled and linked first"
            }
            _ => "no AMD code object",
        };
        bail!(INVALID_BINARY, "the image is {what}; the device needs code for {device}");
    }
    let code = CodeObject::parse(image)?;
    let Some(rank) = code.target.as_ref().ok().and_then(|target| target.rank(device)) else {
        let is_ecc = code.target.as_ref().is_ok_and(|target| target.is_broken_by_ecc_of(device));
        let advice = if is_ecc { ", whose ECC breaks generic code; build for gfx906" } else { "" };
        bail!(
            INVALID_BINARY,
            "the image holds code for {}, but the device is {device}{advice}",
            code.target_name()
        )
    };
    Ok((code, rank))
}

fn is_code_object(image: &[u8]) -> bool {
    image.starts_with(&elf::ELFMAG)
        && image.get(MACHINE_AT..MACHINE_AT + 2) == Some(&elf::EM_AMDGPU.to_le_bytes())
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(INVALID_BINARY, "the code object is cut short or damaged: {cause}")
}

impl<'a> CodeObject<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(bytes).map_err(damaged)?;
        let version = check_kind(header)?;
        for segment in header.program_headers(LE, bytes).map_err(damaged)? {
            segment.data(LE, bytes).map_err(|()| damaged("a segment lies outside it"))?;
        }

        let allowance = Allowance::of(bytes);
        let read = |part: object::Result<&'a [u8]>| {
            allowance.spend(part.map_err(damaged)?).map_err(damaged)
        };

        let sections = header.sections(LE, bytes).map_err(damaged)?;
        let mut notes = Vec::new();
        for section in sections.iter() {
            read(section.data(LE, bytes))?;
            read(sections.section_name(LE, section))?;
            for note in section.notes(LE, bytes).map_err(damaged)?.into_iter().flatten() {
                let note = note.map_err(damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    notes.push(Metadata::parse(note.desc())?);
                }
            }
        }
        check_alone("code object", bytes, elf_end(bytes))?;
        // Each object file that was linked in brings a note.
        let first = notes.first().ok_or_else(|| damaged("it has no metadata"))?;
        let named = first.target.as_deref().unwrap_or("an unknown GPU");
        let target = TargetId::from_flags(header.e_flags(LE))
            .or_else(|| TargetId::from_isa_name(named))
            .ok_or_else(|| named.to_owned());
        let kernels: Vec<_> = notes.into_iter().flat_map(|note| note.kernels).collect();

        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        let mut globals = Vec::new();
        for symbol in symbols.iter() {
            let name = read(symbols.symbol_name(LE, symbol))?;
            let name = String::from_utf8_lossy(name).into_owned();
            let is_descriptor = name.ends_with(".kd");
            if symbol.st_type() == elf::STT_OBJECT && symbol.is_definition(LE) && !is_descriptor {
                check_name(name.as_bytes())?;
                globals.push(GlobalEntry { name, size: symbol.st_size(LE) });
            }
        }
        let managed = join_managed(&mut globals);
        let hidden = HiddenGlobals::read(&sections, bytes, &kernels, read)?;
        Ok(Self { bytes, version, target, kernels, globals, managed, hidden })
    }

    fn target_name(&self) -> String {
        self.target.as_ref().map_or_else(String::clone, TargetId::to_string)
    }

    pub fn defines(&self, global: &str) -> bool {
        self.globals.iter().any(|other| other.name == global)
    }

    /// What to hand to ROCr: the same code, labelled as version 5 for this very processor. Version
    /// 6 adds only the generic targets, of which each release of ROCr knows a different few.
    pub fn labelled_for(&self, processor: &Processor) -> Result<Vec<u8>> {
        let (mut bytes, size) = (Vec::new(), self.bytes.len());
        bytes.try_reserve_exact(size).map_err(|_| {
            error!(OUT_OF_RESOURCES, "there is no memory for a copy of the image's {size} bytes")
        })?;
        bytes.extend_from_slice(self.bytes);
        bytes[ABI_VERSION_AT] = self.version.min(5) - VERSION_BIAS;
        bytes[FLAGS_AT] = processor.machine;
        // The generic target's version.
        bytes[FLAGS_AT + 3] = 0;
        Ok(bytes)
    }

    /// The program's own kernels and globals, sorted by name.
    pub fn contents(&self) -> Contents {
        let own = self.kernels.iter().filter(|kernel| kernel.kind == KernelKind::Normal);
        let mut kernels = Vec::from_iter(own.map(|kernel| KernelEntry {
            method: None,
            name: kernel.name.clone(),
            parameters: Some(kernel.parameters()),
            static_shared: Some(kernel.static_shared),
            required_group_size: kernel.required_group_size,
        }));
        let mut globals = self.globals.clone();
        globals.retain(|global| !is_internal(&global.name));
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        // Each object file that has a template kernel describes it.
        kernels.dedup_by(|a, b| a.name == b.name);
        globals.sort_by(|a, b| a.name.cmp(&b.name));
        let format = format!("code object v{}", self.version);
        Contents { format, target: self.target_name(), kernels, globals }
    }
}

/// Gives each managed variable the size of its value instead of its pointer's, and lists them.
fn join_managed(globals: &mut [GlobalEntry]) -> Vec<String> {
    let values = HashMap::<_, _>::from_iter(globals.iter().filter_map(|global| {
        Some((global.name.strip_suffix(MANAGED_SUFFIX)?.to_owned(), global.size))
    }));
    let mut managed = Vec::new();
    for global in globals.iter_mut().filter(|global| global.size == size_of::<u64>() as u64) {
        if let Some(&size) = values.get(&global.name) {
            global.size = size;
            managed.push(global.name.clone());
        }
    }
    managed
}

/// Returns the code object's version.
fn check_kind(header: &FileHeader64<LE>) -> Result<u8> {
    ensure!(
        header.is_little_endian() && header.e_ident.os_abi == ELFOSABI_AMDGPU_HSA,
        INVALID_BINARY,
        "the code object is for a graphics driver, not for HSA; build it for amdgcn-amd-amdhsa"
    );
    ensure!(
        header.e_type(LE) == elf::ET_DYN,
        INVALID_BINARY,
        "the code object is not linked; link it with `ld.lld -shared`"
    );
    let version = header.e_ident.abi_version.saturating_add(VERSION_BIAS);
    ensure!(
        (4..=6).contains(&version),
        INVALID_BINARY,
        "the code object has version {version}; only 4, 5 and 6 are supported"
    );
    Ok(version)
}

fn is_internal(name: &str) -> bool {
    // LLVM names what it makes with dots.
    image::is_internal(name)
        || name.contains('.')
        || ["__hip_cuid_", "__oclc_"].iter().any(|prefix| name.starts_with(prefix))
}
