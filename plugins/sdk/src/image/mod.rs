//! What an image holds, as far as it can be told without a device.

mod end;

use std::cell::Cell;

pub use end::{check_alone, elf_end, elf_tables_end};

use crate::{Parameter, Result, ensure};

/// The bytes in the name of a kernel or global.
pub const MAX_NAME: usize = 1 << 20;

/// The code for one target. A fat binary has several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Such as `cubin` or `PTX`.
    pub format: String,
    /// As `offload cc --target` spells it.
    pub target: String,
    pub kernels: Vec<KernelEntry>,
    pub globals: Vec<GlobalEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelEntry {
    pub name: String,
    pub parameters: Option<Vec<Parameter>>,
    pub static_shared: Option<u32>,
    /// The only group size that it was compiled for.
    pub required_group_size: Option<[u32; 3]>,
    /// How its work-items run and why, where a compiler has a choice.
    pub method: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GlobalEntry {
    pub name: String,
    pub size: u64,
}

/// For each `const` global, `offload cc` adds one that has this before the name. The runtime refuses
/// to write a global so marked, since its value may have been folded into the code.
pub const CONST_PREFIX: &str = "__offload_const_v1_";

/// Whether `offload cc` or the C++ ABI made this symbol. Each format has more of its own.
pub fn is_internal(name: &str) -> bool {
    // Virtual tables, type information, guards and temporaries.
    const CXX: [&str; 8] = ["__dso_handle", "_ZTV", "_ZTT", "_ZTC", "_ZTI", "_ZTS", "_ZGV", "_ZGR"];
    name.starts_with("__offload_") || CXX.iter().any(|prefix| name.starts_with(prefix))
}

pub fn check_name(name: &[u8]) -> Result<()> {
    ensure!(
        name.len() <= MAX_NAME,
        INVALID_BINARY,
        "the image has a name of {} bytes; the limit is {MAX_NAME}",
        name.len()
    );
    Ok(())
}

/// How much a reader may take from an ELF file. Its names and sections may overlap, so a small file
/// could describe endless amounts of them.
pub struct Allowance(Cell<usize>);

impl Allowance {
    pub fn of(image: &[u8]) -> Self {
        Self(Cell::new(4 * image.len()))
    }

    /// The error says how the image is damaged.
    pub fn spend<'a>(&self, part: &'a [u8]) -> Result<&'a [u8], &'static str> {
        self.0.set(self.0.get().checked_sub(part.len()).ok_or("its tables overlap")?);
        Ok(part)
    }
}
