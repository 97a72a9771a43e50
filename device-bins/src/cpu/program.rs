//! Reads the symbols of one finished build.

use std::collections::{HashMap, HashSet};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, File, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};
use offload_cpu_image::Global;
use offload_plugin_sdk::image::CONST_PREFIX;

/// Data that C++ compilers add: tables, type information, guards and the statics of functions.
const GENERATED: [&str; 4] = ["_ZT", "_ZG", "_ZZ", "DW.ref."];

const CONSTANT_SECTIONS: [&str; 3] = [".rodata", ".lrodata", ".data.rel.ro"];

pub struct Program<'a> {
    /// The variables with external linkage, and an empty mark for each that is `const`.
    pub globals: Vec<Global>,
    addresses: HashMap<&'a str, u64>,
    imports: Vec<&'a str>,
    pub group_memory: u64,
    pub initializes_group_memory: bool,
}

impl<'a> Program<'a> {
    /// Linking makes every symbol local, so only the objects tell which were external.
    pub fn read(objects: &'a [Vec<u8>], library: &'a [u8]) -> object::Result<Self> {
        let (mut globals, mut imports) = (Vec::new(), Vec::new());
        for object in objects {
            let object = File::parse(&**object)?;
            for symbol in object.symbols().filter(ObjectSymbol::is_global) {
                let name = symbol.name()?;
                let is_generated = name.contains("__offload_")
                    || GENERATED.iter().any(|prefix| name.starts_with(prefix));
                if symbol.is_undefined() {
                    imports.push(name);
                } else if symbol.kind() == SymbolKind::Data && !is_generated {
                    globals.push(Global { name: name.into(), size: symbol.size() });
                    let section =
                        symbol.section_index().map(|at| object.section_by_index(at)?.name());
                    let section = section.transpose()?.unwrap_or_default();
                    if CONSTANT_SECTIONS.iter().any(|start| section.starts_with(start)) {
                        globals.push(Global { name: format!("{CONST_PREFIX}{name}"), size: 0 });
                    }
                }
            }
        }
        // Each source that uses an inline variable defines it.
        let mut seen = HashSet::new();
        globals.retain(|global| seen.insert(global.name.clone()));
        let library = ElfFile64::<Endianness>::parse(library)?;
        let defined = library.symbols().filter(|symbol| !symbol.is_undefined());
        let addresses = defined.map(|symbol| Ok((symbol.name()?, symbol.address())));
        let endian = library.endian();
        let mut segments = library.elf_program_headers().iter();
        let tls = segments.find(|segment| segment.p_type(endian) == elf::PT_TLS);
        Ok(Self {
            globals,
            addresses: addresses.collect::<object::Result<_>>()?,
            imports,
            group_memory: tls.map_or(0, |tls| tls.p_memsz(endian)),
            initializes_group_memory: tls.is_some_and(|tls| tls.p_filesz(endian) > 0),
        })
    }

    pub fn address(&self, name: &str) -> Option<u64> {
        self.addresses.get(name.strip_prefix(CONST_PREFIX).unwrap_or(name)).copied()
    }

    pub fn has_constructors(&self) -> bool {
        self.address("__offload_init_start") != self.address("__offload_init_end")
    }

    pub fn has_destructors(&self) -> bool {
        self.address("__offload_fini_start") != self.address("__offload_fini_end")
            || self.imports.iter().any(|name| name.ends_with("atexit"))
    }

    pub fn prints(&self) -> bool {
        let prints =
            |name: &&str| ["printf", "put", "stdout"].iter().any(|part| name.contains(part));
        self.imports.iter().any(prints)
    }
}
