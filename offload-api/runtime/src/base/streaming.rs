//! A copy that leaves nothing in the caches. A device reads lines that a core has just written at a
//! third of the speed at which it reads memory.

/// # Safety
/// Both ranges are valid, and do not overlap.
#[cfg(target_arch = "x86_64")]
pub unsafe fn copy(from: *const u8, to: *mut u8, size: usize) {
    use std::arch::x86_64::{
        _MM_HINT_T0, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
    };
    const LINE: usize = 64;
    const READ_AHEAD: usize = 2048;

    let head = to.align_offset(LINE).min(size);
    let tail = size - (size - head) % LINE;
    // SAFETY: every access is within the ranges, and the stores are aligned. A prefetch may be of
    // any address. The fence orders the streaming stores before whatever hands the bytes on.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for line in (head..tail).step_by(LINE) {
            _mm_prefetch::<_MM_HINT_T0>(from.wrapping_add(line + READ_AHEAD).cast());
            for at in [line, line + 16, line + 32, line + 48] {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
        }
        _mm_sfence();
        to.add(tail).copy_from_nonoverlapping(from.add(tail), size - tail);
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use std::ptr::copy_nonoverlapping as copy;
