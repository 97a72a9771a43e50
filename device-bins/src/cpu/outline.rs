//! What is known of a kernel once it is compiled.

use offload_cpu_image::{Method, Parameter};

/// Part of the name of every kernel's `struct __offload_outline`.
pub const VARIABLE: &str = "__offload_described";
/// What a kernel's own function calls, with its outline.
pub const LINK: &str = "__offload_called_directly";

/// `struct __offload_outline` in entry.h, and the parameters after it.
pub struct Outline {
    /// The definition's number among those of all sources. The instances of a template share it.
    pub definition: usize,
    pub most_items: Option<u64>,
    pub alignment: u64,
    pub parameters: Vec<Parameter>,
}

impl Outline {
    /// The first of the words stands for the pointer.
    pub fn read(words: &[u64]) -> Option<Self> {
        let (&[_, definition, most_items, alignment, count], rest) = words.split_first_chunk()?;
        let parameter = |&[offset, size]: &[u64; 2]| {
            Some(Parameter { offset: offset.try_into().ok()?, size: size.try_into().ok()? })
        };
        let parameters = rest.as_chunks().0.get(..count as usize)?.iter().map(parameter);
        Some(Self {
            definition: definition as usize,
            most_items: (most_items > 0).then_some(most_items),
            alignment,
            parameters: parameters.collect::<Option<_>>()?,
        })
    }

    pub fn argument_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.size))
    }
}

/// A kernel's definition, or one instance of a template.
pub struct Instance {
    pub name: String,
    /// The symbol that the device calls.
    pub entry: String,
    pub outline: Outline,
    pub static_shared: u64,
    pub method: Method,
    pub reason: String,
}
