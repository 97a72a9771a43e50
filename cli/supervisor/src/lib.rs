//! Removes a command's temporary files, however it ends.
//!
//! The process forks. The child does the work, and it and the programs that it starts keep their
//! temporary files in one folder. The parent only waits. It passes on a signal that asks the command
//! to end, removes the folder once nothing writes there, and then ends as the child did. A signal
//! handler could not do that, since the other threads would go on making files and starting tools.
//!
//! This is for a program's `main`. A library must not fork its caller, or take its signals.

mod signals;
mod tree;

use std::ffi::c_int;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::path::Path;
use std::process::{self, ExitStatus};
use std::time::Duration;
use std::{env, fs, io, thread};

use libc::pid_t;
use signals::Blocked;

/// Returns in a process that is supervised, with the same streams, process group and signal mask.
///
/// If there is no folder or process to be had, it returns in this one, and the command meets and
/// reports the cause itself. It also does so if there are threads, which a fork would lose.
pub fn supervise() {
    if !fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
        return;
    }
    let blocked = Blocked::ending_and_child();
    let Ok(folder) = tempfile::Builder::new().prefix("offload-").tempdir() else { return };
    let parent = process::id();
    // SAFETY: there is no other thread. Children can be waited for only if SIGCHLD is not ignored.
    let forked = unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::fork()
    };
    match forked {
        ..0 => {}
        0 => {
            // SAFETY: the child has one thread.
            unsafe { keep_files_in(&folder.keep()) };
            end_with(parent);
        }
        child => {
            let status = wait(child, &blocked);
            remove(&folder.keep());
            // A signal that came meanwhile takes effect here.
            drop(blocked);
            status
                .signal()
                .map_or_else(|| process::exit(status.code().unwrap_or(1)), signals::die_of)
        }
    }
}

/// Puts off the signals that end a command until `write` is done, so that it leaves no half of a
/// file. The process must have no other thread, and `write` must not wait for a reader.
pub fn uninterrupted<T>(write: impl FnOnce() -> T) -> T {
    let _blocked = Blocked::ending_and_child();
    write()
}

/// # Safety
/// No other thread is running.
unsafe fn keep_files_in(folder: &Path) {
    // The server that sccache starts serves later builds, and would be left without its folder.
    let is_sccache = |name| env::var(name).is_ok_and(|compiler| compiler.contains("sccache"));
    if ["CC", "CXX"].into_iter().any(is_sccache) {
        let _ = tempfile::env::override_temp_dir(folder);
    } else {
        // SAFETY: the caller's promise.
        unsafe { env::set_var("TMPDIR", folder) };
    }
}

/// The parent cannot pass on SIGKILL.
fn end_with(parent: u32) {
    // SAFETY: the request takes a signal's number.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    if parent_id() != parent {
        signals::die_of(libc::SIGKILL);
    }
}

/// How the child ended, or else the signal that interrupted it.
fn wait(child: pid_t, blocked: &Blocked) -> ExitStatus {
    let mut interruption: Option<c_int> = None;
    loop {
        match blocked.take() {
            libc::SIGCHLD => {}
            signal => {
                tree::end(child, signal);
                interruption.get_or_insert(signal);
            }
        }
        let mut status = 0;
        // SAFETY: the status is written to a local.
        if unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) } != 0 {
            return ExitStatus::from_raw(interruption.unwrap_or(status));
        }
    }
}

/// A program that was killed may still finish the call that creates a file.
fn remove(folder: &Path) {
    for _ in 0..100 {
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                thread::sleep(Duration::from_millis(10));
            }
            _ => return,
        }
    }
}
