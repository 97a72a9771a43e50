//! One entry point being written: its text, and the memory and push constants that it turns out
//! to need.

use std::collections::HashMap;
use std::fmt::Write;

use offload_vulkan_image::{DYNAMIC_SHARED_UNIT, Signature, hidden};

use super::data::{Address, Globals};
use super::ir::{Result, Scalar};

/// Each work-item has its own, in registers if it is lucky.
const MAX_PRIVATE: u64 = 512 << 10;
/// More than any device has.
const MAX_SHARED: u64 = 16 << 20;

pub struct Entry<'a> {
    pub globals: &'a Globals<'a>,
    number: usize,
    body: String,
    variables: String,
    names: usize,
    /// The push constants are this many words, and then the hidden ones.
    pub argument_words: usize,
    hidden: Vec<&'static str>,
    shared_offsets: HashMap<&'a str, u64>,
    shared_size: u64,
    /// Present if dynamic shared memory is used.
    dynamic_align: Option<u64>,
    private_size: u64,
}

impl<'a> Entry<'a> {
    pub fn new(globals: &'a Globals<'a>, number: usize) -> Self {
        Self {
            globals,
            number,
            body: String::new(),
            variables: String::new(),
            names: 0,
            argument_words: 0,
            hidden: Vec::new(),
            shared_offsets: HashMap::new(),
            shared_size: 0,
            dynamic_align: None,
            private_size: 0,
        }
    }

    pub fn name(number: usize) -> String {
        format!("entry{number}")
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.body.extend([line.as_ref(), "\n"]);
    }

    pub fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A variable that can be seen from everywhere in the entry point.
    pub fn variable(&mut self, scalar: Scalar) -> String {
        let name = self.fresh_name("v");
        let _ = writeln!(self.variables, "{} {name} = {0}(0);", scalar.name());
        name
    }

    /// Computes an expression here and now.
    pub fn temporary(&mut self, ty: &str, value: impl AsRef<str>) -> String {
        let name = self.fresh_name("t");
        self.line(format!("{ty} {name} = {};", value.as_ref()));
        name
    }

    pub fn hidden(&mut self, name: &'static str) -> &'static str {
        if !self.hidden.contains(&name) {
            self.hidden.push(name);
        }
        name
    }

    pub fn address_of(&mut self, name: &str) -> Result<String> {
        Ok(match self.globals.address(name)? {
            Address::Data(offset) => format!("({} + {offset}ull)", self.hidden(hidden::GLOBALS)),
            Address::Function(number) => format!("{number}ull"),
            Address::Shared(variable) if variable.initial.is_none() => {
                self.dynamic_align = self.dynamic_align.max(Some(variable.align));
                "(SHARED + dynamic_shared_start)".into()
            }
            Address::Shared(variable) => {
                let known = self.shared_offsets.get(&*variable.name).copied();
                let offset = known
                    .unwrap_or_else(|| self.allocate_shared(variable.ty.size(), variable.align));
                self.shared_offsets.insert(&variable.name, offset);
                format!("(SHARED + {offset}ull)")
            }
        })
    }

    /// Returns the offset.
    pub fn allocate_shared(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.shared_size.next_multiple_of(align);
        self.shared_size = offset + size;
        offset
    }

    pub fn allocate_private(&mut self, size: u64, align: u64) -> Result<String> {
        let offset = self.private_size.next_multiple_of(align.max(4));
        self.private_size = offset.saturating_add(size);
        if self.private_size > MAX_PRIVATE {
            return Err(format!("has more than {MAX_PRIVATE} bytes of local arrays"));
        }
        Ok(format!("(PRIVATE + {offset}ull)"))
    }

    /// Gives the text, and notes the shared memory in the signature.
    pub fn finish(self, signature: &mut Signature) -> Result<String> {
        if self.shared_size > MAX_SHARED {
            return Err(format!("has more than {MAX_SHARED} bytes of shared memory"));
        }
        let align = self.dynamic_align.map_or(4, |align| align.max(DYNAMIC_SHARED_UNIT.into()));
        let shared_size = self.shared_size.next_multiple_of(align);
        signature.static_shared = shared_size as u32;
        signature.has_dynamic_shared = self.dynamic_align.is_some();
        let words = (0..self.argument_words).map(|word| format!("uniform uint word{word}"));
        let hidden = self.hidden.iter().map(|name| format!("uniform uint64_t {name}"));
        Ok(format!(
            "[shader(\"compute\")] [numthreads(group_size_x, group_size_y, group_size_z)]\n\
             void {}({}) {{\n\
             const uint64_t dynamic_shared_start = {shared_size};\n\
             uint private_words[{}];\n{}{}}}\n",
            Self::name(self.number),
            words.chain(hidden).collect::<Vec<_>>().join(", "),
            self.private_size.div_ceil(4).max(1),
            self.variables,
            self.body,
        ))
    }
}
