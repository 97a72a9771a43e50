//! Finding a program's symbols.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use offload_abi::SymbolKind;
use offload_plugin_sdk::image::CONST_PREFIX;
use offload_plugin_sdk::{Error, Global, Result, ensure, error};

use super::Program;
use super::names::Names;
use crate::base::callback::ensure_not_held;
use crate::base::handle::MAX_SYMBOLS;
use crate::base::value::unknown_enumerator;
use crate::device::Kernel;

/// How much of a name an error repeats.
const MAX_QUOTED: usize = 4096;

pub struct Symbol {
    pub name: CString,
    target: Target,
}

enum Target {
    Kernel(Arc<Kernel>),
    Global(Global),
}

pub fn check_kind(kind: SymbolKind) -> Result<()> {
    kind.name().map(drop).ok_or_else(|| unknown_enumerator(kind, "ol_symbol_kind_t"))
}

fn noun(kind: SymbolKind) -> &'static str {
    if kind == SymbolKind::KERNEL { "kernel" } else { "global" }
}

fn quoted(name: &CStr) -> String {
    let (bytes, limit) = (name.to_bytes(), name.count_bytes().min(MAX_QUOTED));
    let cut = if limit < bytes.len() { "..." } else { "" };
    format!("'{}{cut}'", String::from_utf8_lossy(&bytes[..limit]))
}

impl Program {
    /// The symbol's number, if the module has it.
    pub fn resolve(self: &Arc<Self>, name: &CStr, kind: SymbolKind) -> Result<Option<usize>> {
        let find = || self.index.find(name.to_bytes(), kind);
        if let found @ Some(_) = find() {
            return Ok(found);
        }
        ensure_not_held()?;
        let _adding = self.adding.lock();
        if let found @ Some(_) = find() {
            return Ok(found);
        }
        self.device.ensure_alive()?;
        let code = self.code();
        let target = match kind {
            _ if name.is_empty() => None,
            SymbolKind::KERNEL => (self.device.watch(code.module.kernel(name))?)
                .map(|kernel| Target::Kernel(Kernel::new(&name.to_string_lossy(), kernel))),
            _ => self.device.watch(code.module.global(name))?.map(Target::Global),
        };
        let Some(target) = target else { return Ok(None) };
        ensure!(
            !self.index.is_full(),
            OUT_OF_RESOURCES,
            "{MAX_SYMBOLS} symbols a program is the limit"
        );
        if let Target::Global(Global { address, size }) = target {
            let mark = CString::new([CONST_PREFIX.as_bytes(), name.to_bytes()].concat());
            let is_const = self
                .device
                .watch(code.module.global(&mark.expect("neither part has a NUL")))?
                .is_some();
            if code.map.add_global(address..address + size, Arc::<Self>::downgrade(self), is_const)
            {
                code.mapped_globals.lock().push(address);
            }
        }
        self.symbols.push(Symbol { name: name.into(), target });
        Ok(Some(self.index.push(name.to_bytes(), kind)))
    }

    pub fn names(&self, kind: SymbolKind) -> Result<&Names> {
        let cache = &self.names[kind.0 as usize];
        if let Some(names) = cache.get() {
            return Ok(names);
        }
        let module = &self.code().module;
        let names =
            if kind == SymbolKind::KERNEL { module.kernel_names() } else { module.global_names() };
        self.device.watch(names).map(|names| cache.get_or_init(|| Names::new(names)))
    }

    pub fn not_found(&self, name: &CStr, kind: SymbolKind) -> Error {
        let other = SymbolKind(1 - kind.0);
        let nearest = self.names(kind).map(|names| names.nearest(name)).unwrap_or_default();
        let hint = if self.names(other).is_ok_and(|names| names.contains(name)) {
            format!("; it is a {}", noun(other))
        } else if nearest.is_empty() {
            String::new()
        } else {
            let nearest: Vec<_> = nearest.into_iter().map(quoted).collect();
            format!("; did you mean {}?", nearest.join(" or "))
        };
        error!(NOT_FOUND, "the program has no {} {}{hint}", noun(kind), quoted(name))
    }
}

impl Symbol {
    pub fn kind(&self) -> SymbolKind {
        match self.target {
            Target::Kernel(_) => SymbolKind::KERNEL,
            Target::Global(_) => SymbolKind::GLOBAL_VARIABLE,
        }
    }

    #[inline]
    pub fn kernel(&self) -> Result<&Arc<Kernel>> {
        match &self.target {
            Target::Kernel(kernel) => Ok(kernel),
            Target::Global(_) => Err(error!(SYMBOL_KIND, "{self} is no kernel")),
        }
    }

    pub fn global(&self) -> Result<Global> {
        match self.target {
            Target::Global(global) => Ok(global),
            Target::Kernel(_) => Err(error!(SYMBOL_KIND, "{self} is no global")),
        }
    }
}

impl std::fmt::Display for Symbol {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} {}", noun(self.kind()), quoted(&self.name))
    }
}
