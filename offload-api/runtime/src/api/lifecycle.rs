//! `olInit` and `olShutDown`, which create and drop the process's [`Runtime`].
//!
//! # Threading
//! A call borrows the runtime under an announcement, which writes nothing that threads share. The
//! last shutdown turns new calls away and waits for those under way, so it then owns the runtime.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use offload_plugin_sdk::{Errc, Error, PlatformBackend, Result, ensure, error};
use parking_lot::Condvar;

use super::event::EVENTS;
use super::graph::GRAPHS;
use super::program::PROGRAMS;
use super::queue::QUEUES;
use crate::base::callback::{self, in_callback, in_held_callback};
use crate::base::exit;
use crate::base::handle::hazard::{self, Use};
use crate::base::lock::{LIFECYCLE, Mutex};
use crate::device::Device;
use crate::profile::{self, Location};
use crate::runtime::Runtime;

struct State {
    references: u64,
    shutting_down: bool,
}

static STATE: Mutex<State, LIFECYCLE> = Mutex::new(State { references: 0, shutting_down: false });
static SHUT_DOWN: Condvar = Condvar::new();
/// From a `Box`, or null while there are no references.
static RUNTIME: AtomicPtr<Runtime> = AtomicPtr::new(null_mut());
/// A child of `fork` has none of the runtime's threads, and drivers do not survive it either.
static FORKED: AtomicBool = AtomicBool::new(false);
/// A call has gone beyond listing and asking, so there may be threads, work and locked tables.
static HAS_WORKED: AtomicBool = AtomicBool::new(false);
/// The references, and the calls of `olInit` and `olShutDown` that are under way.
static USES: AtomicUsize = AtomicUsize::new(0);
/// What a call announces.
const IN_CALL: usize = 1;

/// One of [`USES`]. While there is any, a child of `fork` would inherit locks and half-made state.
struct InUse;

impl InUse {
    fn begin() -> Result<Self> {
        if is_forked() {
            return Err(not_initialized());
        }
        watch_the_process();
        USES.fetch_add(1, Ordering::SeqCst);
        Ok(Self)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        USES.fetch_sub(1, Ordering::SeqCst);
    }
}

#[inline]
fn note_work() {
    if !HAS_WORKED.load(Ordering::Relaxed) {
        HAS_WORKED.store(true, Ordering::SeqCst);
    }
}

/// Lends the runtime to a call.
#[inline(always)]
pub(super) fn call<R>(work: impl FnOnce(&Runtime) -> Result<R>) -> Result<R> {
    note_work();
    let counted = callback::Call::begin();
    if counted.is_some() {
        callback::ensure_not_held()?;
    }
    read(work)
}

/// The same for a call that a held callback may make, since it gives no driver work and takes no
/// lock that is held across such a driver call.
#[inline]
pub(super) fn query<R>(work: impl FnOnce(&Runtime) -> Result<R>) -> Result<R> {
    let _counted = callback::Call::begin();
    read(work)
}

/// The same for a call that has nothing to do with drivers.
#[inline]
pub(super) fn read<R>(work: impl FnOnce(&Runtime) -> Result<R>) -> Result<R> {
    hazard::announce(Use::Runtime, IN_CALL, || {
        // SAFETY: it was there after the announcement, so a shutdown waits for this call.
        work(unsafe { RUNTIME.load(Ordering::SeqCst).as_ref() }.ok_or_else(not_initialized)?)
    })
}

/// The same for a call that takes an object away from the user, and gives what is left to do. For
/// a held callback, a worker does that.
#[inline]
pub(super) fn release<F: FnOnce() + Send + 'static>(
    may_wait_for_others: bool,
    take: impl FnOnce(&Runtime) -> Result<F>,
) -> Result<()> {
    note_work();
    query(|runtime| {
        let rest = take(runtime)?;
        if !in_held_callback() {
            rest();
            runtime.reclaimer.tidy(may_wait_for_others);
            return Ok(());
        }
        let reclaimer = runtime.reclaimer.clone();
        runtime.scheduler.workers.run(move || {
            rest();
            reclaimer.watch();
        })
    })
}

/// The same for a call that waits, after which there may be something to release.
#[inline]
pub(super) fn call_and_tidy<R>(work: impl FnOnce(&Runtime) -> Result<R>) -> Result<R> {
    call(|runtime| {
        let outcome = work(runtime);
        runtime.reclaimer.tidy(false);
        outcome
    })
}

#[inline]
pub fn is_initialized() -> bool {
    !RUNTIME.load(Ordering::Acquire).is_null()
}

/// Whether this is a child of `fork` whose parent had the library in use.
fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// What every call but [`init`] checks first.
#[inline]
pub fn ensure_initialized() -> Result<()> {
    if is_initialized() { Ok(()) } else { Err(not_initialized()) }
}

#[cold]
fn not_initialized() -> Error {
    if is_forked() {
        return error!(UNSUPPORTED, "the library was in use at fork(), so the child cannot use it");
    }
    error!(UNINITIALIZED, "olInit has not been called, or olShutDown has undone it")
}

pub fn init() -> Result<()> {
    init_only(&[])
}

/// If this is the first reference and it names back ends, only their devices and Host are listed.
pub fn init_only(backends: &[PlatformBackend]) -> Result<()> {
    let reference = InUse::begin()?;
    let mut state = STATE.lock();
    while state.shutting_down {
        ensure!(
            !is_awaited_by_shutdown(),
            UNSUPPORTED,
            "a host function cannot call olInit while olShutDown waits for it"
        );
        SHUT_DOWN.wait(state.raw());
    }
    if state.references == 0 {
        profile::start()?;
        HAS_WORKED.store(false, Ordering::SeqCst);
        let runtime = Runtime::new(super::plugins::select(backends));
        RUNTIME.store(Box::into_raw(Box::new(runtime)), Ordering::SeqCst);
    }
    state.references += 1;
    std::mem::forget(reference);
    Ok(())
}

pub fn shut_down() -> Result<()> {
    let _call = InUse::begin()?;
    if STATE.lock().references == 1 && !is_awaited_by_shutdown() {
        // While the library is still up, because queued callbacks may call it.
        call(|runtime| runtime.scheduler.busy.wait_for(|_| true))?;
    }

    let mut state = STATE.lock();
    match state.references {
        0 => return Err(not_initialized()),
        1 => ensure!(
            !is_awaited_by_shutdown(),
            UNSUPPORTED,
            "a host function cannot make the last olShutDown, which would wait for it"
        ),
        _ => {
            state.references -= 1;
            drop(InUse);
            return Ok(());
        }
    }
    let _reference = InUse;
    *state = State { references: 0, shutting_down: true };
    let runtime = RUNTIME.swap(null_mut(), Ordering::SeqCst);
    drop(state);

    hazard::wait_for_readers(Use::Runtime, IN_CALL);
    // SAFETY: the pointer is from a box, and no call borrows it any more.
    let runtime = std::panic::AssertUnwindSafe(unsafe { Box::from_raw(runtime) });
    let ended = std::panic::catch_unwind(|| end({ runtime }.0));
    STATE.lock().shutting_down = false;
    SHUT_DOWN.notify_all();
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    Ok(())
}

fn is_awaited_by_shutdown() -> bool {
    in_callback() || hazard::is_announcing(Use::Runtime)
}

/// Destroys what the user has left, and then the runtime.
fn end(runtime: Box<Runtime>) {
    EVENTS.remove_all();
    GRAPHS.remove_all();
    for queue in QUEUES.remove_all() {
        runtime.recordings.leave(&queue, &runtime.memory);
        queue.abandon();
    }
    for error in PROGRAMS.remove_all().into_iter().filter_map(|program| program.end().err()) {
        // No call is left that could return it.
        eprintln!("offload: {error}");
    }
    drop(runtime);
    profile::flush();
}

/// A child of `fork` can go on with a runtime that is at rest and has only listed and described
/// its devices. Of those it can use the ones that need no driver.
fn hand_over_to_child() -> bool {
    // SAFETY: only this thread is left, so nobody can shut the runtime down meanwhile.
    let Some(runtime) = (unsafe { RUNTIME.load(Ordering::Relaxed).as_ref() }) else { return false };
    let references = STATE.try_lock().map(|state| state.references as usize);
    let is_at_rest = references == Some(USES.load(Ordering::Relaxed))
        && !HAS_WORKED.load(Ordering::Relaxed)
        && !hazard::has_readers(Use::Runtime);
    if is_at_rest {
        let is_own = |device: &Device| {
            let platform = runtime.devices.platform(device.platform);
            platform
                .is_ok_and(|it| matches!(it.backend, PlatformBackend::CPU | PlatformBackend::HOST))
        };
        runtime.devices.all().filter(|device| !is_own(device)).for_each(Device::abandon);
    }
    is_at_rest
}

fn watch_the_process() {
    extern "C" fn in_child() {
        exit::forget_delays();
        profile::abandon();
        if hand_over_to_child() {
            return;
        }
        FORKED.fetch_or(USES.load(Ordering::Relaxed) > 0, Ordering::Relaxed);
        RUNTIME.store(null_mut(), Ordering::Relaxed);
        hazard::forget_other_threads();
    }
    extern "C" fn at_exit() {
        if is_initialized() {
            profile::stop_buffering();
        }
    }
    // Not a `Once`, which a fork could leave half-way. Registering twice does no harm.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Ordering::Acquire) {
        // SAFETY: the library is never unloaded, and a child of `fork` may touch atomics.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
            libc::atexit(at_exit);
        }
        IS_WATCHING.store(true, Ordering::Release);
    }
}

/// An API call that the profile shows.
pub struct ProfiledCall(profile::Call);

impl ProfiledCall {
    #[cold]
    pub fn begin(name: &'static str, location: Option<Location>) -> Self {
        Self(profile::Call::begin(name, location))
    }

    #[cold]
    pub fn end(self, failure: Option<Errc>) {
        self.0.end(failure);
        let written = call(|runtime| {
            runtime.scheduler.write_profile();
            Ok(())
        });
        written.unwrap_or_else(|_| profile::flush());
    }
}
