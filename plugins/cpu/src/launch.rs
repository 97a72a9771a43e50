//! Spreads a launch's groups over threads, and turns what went wrong into one error.
//!
//! A failed assert ends its work-item only, as on a GPU. A trap or fault ends the launch: each
//! thread stops after the groups that it has claimed. Either way, the [`Watchdog`] interrupts the
//! threads that then go on for long.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};

use offload_plugin_sdk::fork_join::Team;
use offload_plugin_sdk::{Error, Launch, Result, cores, error};

use crate::context::Contexts;
use crate::lock;
use crate::module::CpuKernel;
use crate::watchdog::Watchdog;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// What the threads of one launch share.
pub struct Grid<'a> {
    pub kernel: &'a CpuKernel,
    pub launch: &'a Launch<'a>,
    pub stopped: AtomicBool,
    pub first_error: OnceLock<Error>,
    pub watchdog: Watchdog<'a>,
}

impl Grid<'_> {
    pub fn stop(&self, error: Error) {
        let _ = self.first_error.set(error);
        self.stopped.store(true, Ordering::Relaxed);
        self.watchdog.note_trap();
    }
}

/// # Safety
/// The launch fits the kernel, whose module is loaded, and the arguments are valid for it.
pub unsafe fn run(
    team: &Team,
    contexts: &Contexts,
    kernel: &CpuKernel,
    launch: &Launch<'_>,
) -> Result<()> {
    let watchdog = Watchdog::new(&contexts.seats);
    let grid =
        Grid { kernel, launch, stopped: false.into(), first_error: OnceLock::new(), watchdog };
    let groups = launch.groups.iter().map(|&count| u64::from(count)).product();
    // SAFETY: the caller's promise is the same.
    let work = |helper, claim: &mut dyn FnMut() -> Option<Range<u64>>| unsafe {
        contexts.run(&grid, helper, claim);
    };
    if launch.cooperative {
        run_together(&grid, groups, |group| {
            let mut groups = Some(group..group + 1);
            work(None, &mut || groups.take());
        });
    } else {
        let items = groups.saturating_mul(launch.group_size.iter().product::<u32>().into());
        team.share_if_faster(&kernel.pace, items, groups, |mut claims| {
            work(claims.seat().checked_sub(1), &mut || claims.next());
        });
    }
    if kernel.prints {
        // SAFETY: the C library keeps its standard output valid.
        unsafe { libc::fflush(stdout) };
    }
    grid.first_error.into_inner().map_or(Ok(()), Err)
}

/// Gives each group a thread of its own, since the team's may be busy for any length of time.
/// No group starts before all threads exist.
fn run_together(grid: &Grid<'_>, groups: u64, run_group: impl Fn(u64) + Sync) {
    let (started, start) = (Mutex::new(false), Condvar::new());
    let wait_and_run = &|group| {
        let waited = start.wait_while(lock(&started), |started| !*started);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        run_group(group);
    };
    std::thread::scope(|scope| {
        let spawn = |group| {
            let builder = std::thread::Builder::new().name("offload-cpu".into());
            let run = move || {
                cores::unpin_self();
                wait_and_run(group);
            };
            builder.spawn_scoped(scope, run).map(drop)
        };
        if let Err(cause) = offload_plugin_sdk::signals::blocked(|| (1..groups).try_for_each(spawn))
        {
            grid.stop(error!(OUT_OF_RESOURCES, "cannot start {groups} threads: {cause}"));
        }
        *lock(&started) = true;
        start.notify_all();
        run_group(0);
    });
}
