//! Counting a module's calls of `printf`.
//!
//! The driver drops what does not fit into its buffer, tells nobody, and slows the kernel to a
//! crawl meanwhile. So each call first takes a number, and one that would not fit is counted as
//! lost instead of being made.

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
    /// Kernels count all their calls here.
    pub calls: AtomicU64,
    /// And here those that they did not make.
    pub lost: AtomicU64,
    _gap: [u64; 14],
    /// The number of the first call that would not fit. Only the host writes it.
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
    let mut counted = [head, wrapper().replace('\n', " ").as_bytes()].concat();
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

fn wrapper() -> String {
    let (lost, limit) =
        (std::mem::offset_of!(PrintCounters, lost), std::mem::offset_of!(PrintCounters, limit));
    format!(
        "
.visible .global .align 8 .u64 {PRINT_COUNTERS_SYMBOL};
.func (.param .b32 __offload_result) {WRAPPER}(.param .b64 __offload_format, .param .b64 __offload_values) {{
.reg .pred %test; .reg .b32 %result; .reg .b64 %counters, %number, %limit, %format, %values;
ld.global.u64 %counters, [{PRINT_COUNTERS_SYMBOL}];
setp.eq.u64 %test, %counters, 0;
@%test bra $__offload_print;
atom.global.add.u64 %number, [%counters], 1;
ld.volatile.global.u64 %limit, [%counters+{limit}];
setp.lt.u64 %test, %number, %limit;
@%test bra $__offload_print;
atom.global.add.u64 %number, [%counters+{lost}], 1;
mov.b32 %result, -1;
bra $__offload_done;
$__offload_print:
ld.param.b64 %format, [__offload_format];
ld.param.b64 %values, [__offload_values];
{{ .param .b64 param0; .param .b64 param1; .param .b32 retval0;
st.param.b64 [param0], %format;
st.param.b64 [param1], %values;
call (retval0), {DRIVER_FUNCTION}, (param0, param1);
ld.param.b32 %result, [retval0]; }}
$__offload_done:
st.param.b32 [__offload_result], %result;
ret;
}}"
    )
}
