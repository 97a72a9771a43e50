//! The library leaves the process as the program has arranged it.

use std::fs;

use super::program::bias_of;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    locked_memory_stays_locked: Alone,
    programs_load_after_the_main_thread_has_ended: Alone,
    program_takes_a_signal_that_it_blocks_late: Alone,
];

fn status(key: &str) -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().into()))
}

fn locked_memory_stays_locked(d: &Device) {
    let (mut early, mut late) = (vec![1u8; 8192], vec![1u8; 8192]);
    // SAFETY: locking changes no contents.
    let lock = |bytes: &[u8]| unsafe { libc::mlock(source(bytes), bytes.len()) } == 0;
    if !lock(&early) || status("VmLck:").is_none_or(|size| size == "0 kB") {
        skip("the system locks no memory, or does not tell");
    }
    let pins = [d.register(&mut early), d.register(&mut late)];
    assert!(lock(&late));
    let before = status("VmLck:");
    drop(pins);
    assert_eq!(status("VmLck:"), before);
}

fn programs_load_after_the_main_thread_has_ended(d: &Device) {
    if !d.is_cpu() {
        skip("only the CPU device works in a child of fork, whose main thread can be spared");
    }
    let (d, image) = (d.clone(), d.image(&BASIC_BIASED));
    ok!(olShutDown());
    in_child("without a main thread", || {
        thread::spawn(move || {
            eventually(|| status("State:").is_some_and(|state| state.starts_with('Z')));
            ok!(olInit());
            let d = d.find_again();
            assert_eq!(bias_of(&d, &d.load(&image).unwrap()), 1);
            std::process::exit(0)
        });
        // SAFETY: it ends this thread alone, and the other one borrows nothing of it.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    });
}

/// As a server does. Any thread that took the signal would end the process.
fn program_takes_a_signal_that_it_blocks_late(d: &Device) {
    const SIZE: usize = 5 << 20;
    let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
    // Each of these starts threads of another kind.
    queue.launch(program.kernel("count"), shape(64, 8), &args![&counter]);
    assert_same(&d.upload(&noise(SIZE)).read(), &noise(SIZE));
    d.alloc::<u8>(DEVICE, 70 << 20).free();
    let gate = queue.block();
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGUSR1] {
        let mut taken = 0;
        // SAFETY: the set is initialised, and the signal is this process's own.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, signal);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
            libc::kill(libc::getpid(), signal);
            libc::sigwait(&set, &mut taken);
        }
        assert_eq!(taken, signal);
    }
    gate.open();
    queue.sync();
    assert_eq!(counter.read(), [64 * 8]);
}
