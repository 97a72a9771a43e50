//! The cores that the library's threads run on.
//!
//! Linux keeps an affinity for each thread and none for the process, and a new thread inherits its
//! parent's. So the process's cores are taken to be those of any of its threads when the library
//! starts, and the library's threads get all of them, whichever thread starts them.

use std::sync::{Mutex, PoisonError};
use std::{fs, mem, thread};

#[derive(Clone, Copy)]
struct Cores {
    /// Absent if the system has more than the type can hold.
    set: Option<libc::cpu_set_t>,
    count: usize,
}

static SURVEYED: Mutex<Option<Cores>> = Mutex::new(None);

/// Finds the cores anew, and gives their [`count`].
pub fn survey() -> usize {
    let cores = Cores::of_process();
    *SURVEYED.lock().unwrap_or_else(PoisonError::into_inner) = Some(cores);
    cores.count
}

/// How many threads can run at once: no more than the control group's quota pays for.
pub fn count() -> usize {
    surveyed().count
}

/// Lets the calling thread run on all of them.
pub fn unpin_self() {
    // SAFETY: the thread is running.
    unsafe { unpin(libc::pthread_self()) }
}

/// The same for another thread, which so need not wait for its parent's core to get started.
///
/// # Safety
/// The thread has not ended.
pub unsafe fn unpin(thread: libc::pthread_t) {
    if let Some(set) = surveyed().set {
        // SAFETY: the caller promises it. A failure leaves the thread where it is.
        unsafe { libc::pthread_setaffinity_np(thread, size_of_val(&set), &set) };
    }
}

fn surveyed() -> Cores {
    *SURVEYED.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(Cores::of_process)
}

impl Cores {
    fn of_process() -> Self {
        let count_here = || thread::available_parallelism().map_or(1, usize::from);
        let Some(own) = affinity(0) else { return Self { set: None, count: count_here() } };
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let others = threads.filter_map(|it| affinity(it.file_name().to_str()?.parse().ok()?));
        let all = others.fold(own, union);
        // SAFETY: it only compares bits.
        if unsafe { libc::CPU_EQUAL(&all, &own) } {
            return Self { set: Some(all), count: count_here() };
        }
        // The standard library knows the quota, but tells only what the asking thread can use.
        let ask = move || {
            // SAFETY: the set has that size.
            unsafe { libc::sched_setaffinity(0, size_of_val(&all), &all) };
            count_here()
        };
        let asker = crate::signals::blocked(|| thread::Builder::new().spawn(ask));
        let count = asker.ok().and_then(|asker| asker.join().ok());
        Self { set: Some(all), count: count.unwrap_or_else(count_here) }
    }
}

/// Zero is the calling thread.
fn affinity(thread: libc::pid_t) -> Option<libc::cpu_set_t> {
    // SAFETY: zeros are the empty set, and the call writes no more than its size.
    unsafe {
        let mut set = mem::zeroed();
        (libc::sched_getaffinity(thread, size_of_val(&set), &mut set) == 0).then_some(set)
    }
}

fn union(mut all: libc::cpu_set_t, other: libc::cpu_set_t) -> libc::cpu_set_t {
    // SAFETY: here and below, the numbers are within the sets.
    let cores =
        (0..libc::CPU_SETSIZE as usize).filter(|&at| unsafe { libc::CPU_ISSET(at, &other) });
    // SAFETY: see above.
    cores.for_each(|core| unsafe { libc::CPU_SET(core, &mut all) });
    all
}
