//! Asks the kernel what the process may do with a byte of its memory.
//!
//! The futex calls are the cheapest that answer this. They fail with `EFAULT` where an access would
//! have raised a signal.

use std::ops::Range;

use crate::Address;

const PAGE: usize = 4096;

/// # Safety
/// The operation changes no value.
unsafe fn faults(operation: i32, first: Address, second: Address, argument: i32) -> bool {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks the addresses. Who waits on a futex expects needless wake-ups.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, first & !3, operation, 0, 0, second & !3, argument)
    };
    result < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
}

pub fn is_writable(address: Address) -> bool {
    static UNUSED: u32 = 0;
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0x7ff);
    // SAFETY: the addition is atomic.
    !unsafe { faults(libc::FUTEX_WAKE_OP, (&raw const UNUSED).addr(), address, add_zero) }
}

pub fn is_readable(address: Address) -> bool {
    // SAFETY: it only compares.
    !unsafe { faults(libc::FUTEX_CMP_REQUEUE, address, address, 0) }
}

/// It looks only at the two ends, since an object rarely spans more than two kinds of memory.
pub fn seems_writable(range: Range<Address>) -> bool {
    let last = range.end - 1;
    is_writable(range.start) && (last / PAGE == range.start / PAGE || is_writable(last))
}

/// The range's part of each page.
pub fn pages(range: Range<Address>) -> impl Iterator<Item = Range<Address>> {
    let starts = (range.start / PAGE * PAGE..range.end).step_by(PAGE);
    starts.map(move |start| start.max(range.start)..range.end.min(start + PAGE))
}
