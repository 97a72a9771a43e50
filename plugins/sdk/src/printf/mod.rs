//! The host's half of `printf`, for plugins whose kernels pack its arguments into records.
//!
//! A record is 64-bit words: the format, then one for each `*` and each value. A text, be it the
//! format or the value of a `%s`, lies in place, eight bytes to a word, and ends with a NUL. That
//! layout is part of the image formats. How records reach the host is each plugin's own matter.

mod format;

pub use format::print_to;

unsafe extern "C" {
    /// The C library's stream, so that the text keeps its order with what a C program prints.
    static stdout: *mut libc::FILE;
}

/// Prints a record to the standard output, which may buffer it until [`flush`].
pub fn print(record: &[u64]) {
    // SAFETY: the standard output is a stream.
    unsafe { print_to(record, stdout) }
}

pub fn flush() {
    // SAFETY: the standard output is a stream.
    unsafe { libc::fflush(stdout) };
}

/// Tells the user of the calls that found no room, if there are any.
pub fn report_lost(calls: u64) {
    if calls > 0 {
        eprintln!("offload: {calls} calls of printf were lost, because the buffer was full");
    }
}
