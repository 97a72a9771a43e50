//! Writes the Rust that corresponds to the headers.

use crate::header::{self, Declarator, Function, Item};

const TYPES: [&str; 4] = ["errors.h", "execution_types.h", "device_types.h", "memory_types.h"];

/// Constants, structures and handles, under their names in C.
pub fn types() -> String {
    let mut text: String = TYPES.into_iter().flat_map(header::items).map(definition).collect();
    text += "pub const ERRORS: &[(hipError_t, &CStr, &CStr)] = &[\n";
    for line in header::text("errors.h").lines() {
        let Some((code, meaning)) = line.split_once(", // ") else { continue };
        let name = code.split_whitespace().next().expect("an error has a name");
        text += &format!("    ({name}, c{name:?}, c{meaning:?}),\n");
    }
    text + "];\n"
}

fn definition(item: Item) -> String {
    match item {
        Item::Define { name, value } => {
            let (kind, number) = match value.trim_end_matches(')').rsplit_once([')', '(']) {
                Some(("", negative)) => ("i32", negative),
                Some((_, pointer)) => ("usize", pointer),
                None => ("u32", &*value),
            };
            format!("pub const {name}: {kind} = {number};\n")
        }
        Item::Enum { name, members } => {
            let (mut text, mut next) = (format!("pub type {name} = u32;\n"), "0".to_owned());
            for (member, value) in members {
                text += &format!("pub const {member}: u32 = {};\n", value.unwrap_or(next));
                next = format!("{member} + 1");
            }
            text
        }
        Item::Struct { name, fields } if fields[0].suffix.starts_with(':') => {
            let bit = |(at, field): (_, &Declarator)| {
                format!("pub const {}: u32 = 1 << {at};\n", field.name)
            };
            let bits: String = fields.iter().enumerate().map(bit).collect();
            format!("pub type {name} = u32;\n{bits}")
        }
        Item::Struct { name, fields } => {
            let fields: String = fields.iter().map(field).collect();
            format!("#[repr(C)]\n#[derive(Clone, Copy)]\npub struct {name} {{\n{fields}}}\n")
                + &format!("zero_by_default!({name});\n")
        }
        Item::Alias(alias) if alias.pointers > 0 => format!("pub type {} = usize;\n", alias.name),
        Item::Alias(alias) => format!("pub type {} = {};\n", alias.name, scalar(&alias.base)),
        Item::Callback { name, parameters } => {
            format!("pub type {name} = Option<unsafe extern \"C\" fn({})>;\n", list(&parameters))
        }
        Item::Function(function) => panic!("{} belongs in functions.h", function.head.name),
    }
}

fn scalar(base: &str) -> &str {
    match base {
        "int" => "i32",
        "char" | "unsigned char" => "u8",
        "unsigned short" => "u16",
        "unsigned" | "uint32_t" => "u32",
        "unsigned long long" | "uint64_t" => "u64",
        "size_t" => "usize",
        "float" => "f32",
        named => named,
    }
}

fn field(field: &Declarator) -> String {
    let element = if field.pointers > 0 { "Address" } else { scalar(&field.base) };
    match field.suffix.strip_prefix('[') {
        Some(length) => format!("    pub {}: [{element}; {length},\n", field.name),
        None => format!("    pub r#{}: {element},\n", field.name),
    }
}

/// A `void *` is an address, except that one called `value` leads to a value of the caller's.
fn parameter_type(parameter: &Declarator) -> String {
    let (innermost, used) = match (&*parameter.base, parameter.is_const) {
        ("void", _) if parameter.name.starts_with("value") => ("()", 0),
        ("void", _) => ("Address", 1),
        ("char", true) => ("Text", 1),
        (base, _) => (scalar(base), 0),
    };
    (used..parameter.pointers).fold(innermost.into(), |inner, _| format!("Ptr<{inner}>"))
}

fn list(parameters: &[Declarator]) -> String {
    let one = |parameter: &Declarator| format!("{}: {}", parameter.name, parameter_type(parameter));
    parameters.iter().map(one).collect::<Vec<_>>().join(", ")
}

/// An entry point for each function, which calls the one of the same name in `api`.
pub fn exports() -> String {
    let (mut text, mut addresses) = (String::new(), String::new());
    for function in header::functions("functions.h") {
        let name = &function.head.name;
        text += &export(&function, name, "hipStreamLegacy");
        if function.has_per_thread_twin {
            text += &export(&function, &format!("{name}_spt"), "hipStreamPerThread");
        }
        addresses += &format!("        b{name:?} => {name} as *const (),\n");
    }
    // Their parameters are never read, and C's convention lets a function ignore them.
    for Function { head: Declarator { name, .. }, .. } in header::functions("left_out.h") {
        text += &format!(
            "#[unsafe(no_mangle)]\nextern \"C\" fn {name}() -> hipError_t {{\n    \
             enter(|| Err(Error(hipErrorNotSupported)))\n}}\n"
        );
    }
    text + "pub fn address_of(name: &[u8]) -> Option<Address> {\n    Some(match name {\n"
        + &addresses
        + "        _ => return None,\n    } as Address)\n}\n"
}

/// A function with a twin gets its null stream by name, as a last argument if it takes no stream.
fn export(function: &Function, symbol: &str, null_stream: &str) -> String {
    let mut arguments: Vec<_> = function.parameters.iter().map(|it| it.name.clone()).collect();
    if function.has_per_thread_twin {
        match arguments.iter_mut().find(|name| *name == "stream") {
            Some(stream) => {
                *stream = format!("if stream == 0 {{ {null_stream} }} else {{ stream }}")
            }
            None => arguments.push(null_stream.into()),
        }
    }
    format!(
        "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}({}) -> {} {{\n    \
         enter(|| api::{}({}))\n}}\n",
        list(&function.parameters),
        parameter_type(&function.head),
        function.head.name,
        arguments.join(", ")
    )
}
