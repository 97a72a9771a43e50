//! Counting a module's calls of `printf`.
//!
//! The driver drops what does not fit into its buffer, tells nobody, and slows the kernel to a
//! crawl meanwhile. So each call first reserves its slots in that buffer, and one that would not
//! fit is counted as lost instead of being made.

use std::sync::atomic::AtomicU64;

use crate::ptx;
use crate::ptx_lexer::Token::{Mark, Word};
use crate::ptx_lexer::{Lexer, is_word_byte};

/// A global that the loader sets to the address of its [`PrintCounters`]. While it is null, every
/// call reaches the driver. A change to the counters gets a new name.
pub const PRINT_COUNTERS_SYMBOL: &str = "__offload_print_counters_v1";

const DRIVER_FUNCTION: &str = "vprintf";
const WRAPPER: &str = "__offload_vprintf";

/// They lie in pinned memory. The host's word has a cache line to itself.
#[repr(C)]
pub struct PrintCounters {
    /// The slots that all calls have asked for.
    pub taken: AtomicU64,
    /// The calls that were not made.
    pub lost: AtomicU64,
    _gap: [u64; 14],
    /// How high `taken` may rise before a call does not fit. Only the host writes it.
    pub limit: AtomicU64,
}

/// The PTX with its calls of `printf` counted. `None` if the image is no PTX, does not print, or
/// counts already. Line numbers stay as they are, for the compiler's messages.
pub fn count_prints(image: &[u8]) -> Option<Vec<u8>> {
    let text = ptx::is_ptx(image).then(|| ptx::text(image))?;
    let words = |text| <[u8]>::chunk_by(text, |&a, &b| is_word_byte(a) == is_word_byte(b));
    if words(text).any(|word| word == PRINT_COUNTERS_SYMBOL.as_bytes()) {
        return None;
    }
    let (head, rest) = text.split_at(end_of_declaration(text)?);
    let mut counted = [head, wrapper().as_bytes()].concat();
    for word in words(rest) {
        counted.extend(if word == DRIVER_FUNCTION.as_bytes() { WRAPPER.as_bytes() } else { word });
    }
    Some(counted)
}

/// The offset behind `.extern .func ... vprintf(...);`, which comes before every call.
fn end_of_declaration(text: &[u8]) -> Option<usize> {
    let mut lexer = Lexer::new(text);
    let (mut is_external, mut is_it) = (false, false);
    loop {
        match lexer.next().ok()?? {
            Word(".extern") => is_external = true,
            Word(DRIVER_FUNCTION) => is_it = is_external,
            Mark(b';') if is_it => return Some(text.len() - lexer.remaining()),
            Mark(b';') => is_external = false,
            _ => {}
        }
    }
}

/// `printf.ptx` as one line.
fn wrapper() -> String {
    let lines = include_str!("printf.ptx").lines();
    let code = lines.map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim());
    code.filter(|code| !code.is_empty()).flat_map(|code| [" ", code]).collect()
}
