//! Checks the kernels of a C or C++ source before they are optimised.

use crate::import::text::Head;

/// clang passes an object that must not be copied by its address, which a launch would take for a
/// parameter of 8 bytes. A real pointer differs in that the function first stores it in a variable.
pub fn check_parameters(module: &str) -> Result<(), String> {
    let mut lines = module.lines();
    while let Some(line) = lines.next() {
        let Some(head) = Head::parse(line).filter(|it| it.is_kernel() && it.symbol.is_defined)
        else {
            continue;
        };
        let body: Vec<_> = lines.by_ref().take_while(|&line| line != "}").collect();
        for pointer in head.parameters.iter().filter(|it| it.ty() == "ptr" && it.byval().is_none())
        {
            let store = format!("  store ptr {}, ptr %", pointer.0.last().unwrap_or(&""));
            let mut variables = body.iter().filter_map(|line| line.strip_prefix(&store));
            if !variables.any(|variable| variable.contains(".addr")) {
                let name = head.symbol.name;
                return Err(format!(
                    "the parameters of kernel '{name}' must be trivially copyable"
                ));
            }
        }
    }
    Ok(())
}
