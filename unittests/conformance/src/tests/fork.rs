//! Forking while another thread starts or stops the library.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Library: child_works_or_is_refused: Alone];

/// Starts the library, leaves it some work, and shuts it down.
fn live_once() -> Status {
    ol!(olInit())?;
    let queue = devices()[0].queue();
    let answer = queue.ask(|| 7);
    queue.leak();
    ok!(olShutDown());
    // A child that was forked just after the parent's `olInit` has that reference too.
    let code = ol!(olShutDown()).code();
    assert!([Errc::SUCCESS, Errc::UNINITIALIZED].contains(&code), "{code:?}");
    assert_eq!(answer.try_recv(), Ok(7));
    Ok(())
}

fn child_works_or_is_refused() {
    set_variable("OFFLOAD_PLUGINS", "host");
    llvm_defect("it does not notice a fork");
    // The suite must not be loading it at the fork.
    library();
    // Each parent is a new process, so that the very first olInit is raced as well.
    for _ in 0..5 {
        in_child("the parent", || {
            let is_over = AtomicBool::new(false);
            on_threads(2, |thread| {
                while thread == 0 && !is_over.load(SeqCst) {
                    live_once().unwrap();
                }
                for _ in (0..8).filter(|_| thread == 1) {
                    in_child("after fork", || {
                        let code = live_once().code();
                        assert!([Errc::SUCCESS, Errc::UNSUPPORTED].contains(&code), "{code:?}");
                        // SAFETY: it only ends the process.
                        unsafe { libc::_exit(0) };
                    });
                }
                is_over.store(true, SeqCst);
            });
        });
    }
}
