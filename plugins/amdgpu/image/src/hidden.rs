//! Variables that a code object does not export, such as `static` ones. NVIDIA's driver finds those
//! by name, and SYCL relies on it. ROCr does not, but it loads an image in one piece, so each lies at
//! a known distance from a kernel's descriptor.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{SectionHeader, SectionTable, Sym};
use offload_plugin_sdk::Result;

use crate::{KernelMetadata, damaged};

#[derive(Default)]
pub struct HiddenGlobals {
    /// A descriptor's symbol, and its value.
    anchor: Option<(String, u64)>,
    /// Each one's value and size, or `None` if several have that name.
    places: HashMap<Vec<u8>, Option<(u64, u64)>>,
}

impl HiddenGlobals {
    pub(crate) fn read<'a>(
        sections: &SectionTable<'a, FileHeader64<LE>>,
        bytes: &'a [u8],
        kernels: &[KernelMetadata],
        read: impl Fn(object::Result<&'a [u8]>) -> Result<&'a [u8]>,
    ) -> Result<Self> {
        let mut hidden = Self::default();
        let Some(first) = kernels.first() else { return Ok(hidden) };
        let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
        for symbol in symbols.iter().filter(|symbol| symbol.st_type() == elf::STT_OBJECT) {
            let name = read(symbols.symbol_name(LE, symbol))?;
            let (value, size) = (symbol.st_value(LE), symbol.st_size(LE));
            let is_loaded =
                sections.iter().nth(symbol.st_shndx(LE).into()).is_some_and(|section| {
                    let end =
                        value.checked_sub(section.sh_addr(LE)).and_then(|at| at.checked_add(size));
                    section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
                        && end.is_some_and(|end| end <= section.sh_size(LE))
                });
            if name == first.symbol.as_bytes() {
                hidden.anchor = Some((first.symbol.clone(), value));
            } else if is_loaded && symbol.st_bind() == elf::STB_LOCAL {
                let place = hidden.places.entry(name.into());
                place.and_modify(|place| *place = None).or_insert(Some((value, size)));
            }
        }
        Ok(hidden)
    }

    /// The symbol of a descriptor, the variable's distance from it, and the variable's size.
    pub fn find(&self, name: &[u8]) -> Option<(&str, i64, u64)> {
        let ((anchor, origin), (value, size)) = (self.anchor.as_ref()?, (*self.places.get(name)?)?);
        Some((anchor, value.wrapping_sub(*origin) as i64, size))
    }
}
