//! Marks the `const` globals that the host can look up. Their values may be folded into the code,
//! so the runtime refuses to write them.

use offload_plugin_sdk::image::{CONST_PREFIX, is_internal};

use crate::front::symbols::Symbol;

pub(super) fn mark(module: String) -> String {
    let marker = |line: &str| {
        let symbol = Symbol::parse(line).filter(|it| it.is_constant && it.is_defined)?;
        let is_visible = !symbol.is_local() && !symbol.has("available_externally");
        let is_own = !is_internal(symbol.name) && !symbol.name.contains(['.', '"']);
        let name = symbol.name;
        (is_visible && is_own).then(|| {
            format!("@{CONST_PREFIX}{name} = protected addrspace(1) global i8 0, align 1\n")
        })
    };
    let markers: String = module.lines().filter_map(marker).collect();
    module + &markers
}
