//! Ends a process and all that it has started.
//!
//! They have no process group of their own, since a terminal would then keep its input and its
//! signals from them. So they are found by their parents, in `/proc`.

use std::ffi::c_int;
use std::time::Duration;
use std::{fs, thread};

use libc::pid_t;

/// Kills the descendants of `root`, and gives it the signal, which it may put off to finish a file.
pub fn end(root: pid_t, signal: c_int) {
    // A stopped process starts no more children, and does not report the death of those it has.
    let mut stopped = Vec::new();
    let mut found = vec![root];
    while !found.is_empty() {
        found.iter().for_each(|&process| send(process, libc::SIGSTOP));
        wait_until_stopped(&found);
        stopped.append(&mut found);
        let is_child =
            |&process: &pid_t| status(process).is_some_and(|it| stopped.contains(&it.parent));
        found.extend(processes().filter(|it| !stopped.contains(it)).filter(is_child));
    }
    // Children go first: a process that has a stopped parent is not reaped, so its id stays its own.
    stopped[1..].iter().rev().for_each(|&process| send(process, libc::SIGKILL));
    send(root, signal);
    send(root, libc::SIGCONT);
}

/// It gives up after a while, since a process does not stop within a driver or a `vfork`.
fn wait_until_stopped(processes: &[pid_t]) {
    let is_running =
        |&process: &pid_t| status(process).is_some_and(|it| !"TtZX".contains(it.state));
    for _ in 0..200 {
        if !processes.iter().any(is_running) {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn send(process: pid_t, signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(process, signal) };
}

fn processes() -> impl Iterator<Item = pid_t> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

struct Status {
    state: char,
    parent: pid_t,
}

fn status(process: pid_t) -> Option<Status> {
    let line = fs::read(format!("/proc/{process}/stat")).ok()?;
    // The fields follow the program's name, which is in parentheses and may hold anything.
    let fields = line.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
    Some(Status { state: fields.next()?.parse().ok()?, parent: fields.next()?.parse().ok()? })
}
