//! Running out of the process's memory, and out of room for the texts of errors.

use std::fs;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    uploads_that_cannot_be_set_aside_are_refused: Alone,
    upload_is_refused_after_allocations_took_everything: Alone,
    routine_misses_leave_other_errors_their_texts: Alone,
];

/// Runs `work` while the address space can grow by only so many bytes.
fn with_room<T>(bytes: u64, work: impl FnOnce() -> T) -> T {
    let statm = fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
    let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these calls only read and set the process's own limit.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut before), 0);
        let rlim_cur = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + bytes;
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, ..before }), 0);
        let result = work();
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &before), 0);
        result
    }
}

/// Behind a host function, after `prepare`, uploads ever new bytes until that fails.
fn upload_until_refused(d: &Device, size: usize, prepare: impl FnOnce()) {
    let (queue, mut data, host) = (d.queue(), vec![0u8; size], host());
    let (buffer, gate) = (d.upload(&data), queue.block());
    let failure = with_room(40 << 20, || {
        prepare();
        let mut upload = || {
            data[0] += 1;
            ol!(olMemcpy(*queue, buffer.at(0), d.handle, source(&data), host, size))
        };
        (0..200).try_for_each(|_| upload())
    });
    failure.fails_with(Errc::OUT_OF_RESOURCES);
    gate.open();
    queue.sync();
    assert_eq!(buffer.slice(0, 1).read(), [data[0] - 1]);
    queue.upload(&buffer, &data);
    queue.sync();
    assert_same(&buffer.read(), &data);
}

fn uploads_that_cannot_be_set_aside_are_refused(d: &Device) {
    for size in [4 << 20, 70 << 20] {
        upload_until_refused(d, size, || ());
    }
}

fn upload_is_refused_after_allocations_took_everything(d: &Device) {
    upload_until_refused(d, 4 << 20, || {
        for size in [16 << 20, 4 << 20, 1 << 20] {
            let allocate = || ol!(olMemAlloc(d.handle, DEVICE, size, &mut null_mut()));
            let failure = std::iter::repeat_with(allocate).find(Result::is_err).unwrap();
            failure.fails_with(Errc::OUT_OF_RESOURCES);
        }
    });
}

/// A frontend asks of each of its user's pointers whether it is the library's.
fn routine_misses_leave_other_errors_their_texts(d: &Device) {
    let (plain, mut kind, buffer) = (vec![0u8; 200_000], DEVICE, d.alloc::<u8>(DEVICE, 1000));
    for byte in plain.chunks(1) {
        fails!(NOT_FOUND, olGetMemInfo(source(byte), MemInfo::TYPE, 4, (&raw mut kind).cast()));
    }
    fails!(INVALID_SIZE, olMemFill(null_handle(), buffer.at(0), 1, source(&[1u8]), 123_456))
        .mentions(&["123456"]);
    d.program(&BASIC).find("absent", KERNEL).fails_with(Errc::NOT_FOUND).mentions(&["absent"]);
}
