//! Callbacks: the user's code that a queue runs, which the API calls host functions.
//!
//! A callback that a driver's stream waits for is *held*. Any thread of any library may then be
//! waiting for that stream inside the driver, with the driver's locks taken, so a held callback
//! must not enter the driver. Before a stream comes to wait for one, its [`Permit`] is revoked.
//!
//! # Ordering
//! A callback counts its call and then reads `is_revoked`. A revoker sets that and then waits for
//! the count to fall. All of it is sequentially consistent, so no call slips through.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use offload_plugin_sdk::{Result, ensure};

use super::{patience, workers};

thread_local! {
    /// Has no destructor, so it is cheap, and can be read while the thread ends.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static PERMIT: RefCell<Option<Arc<Permit>>> = const { RefCell::new(None) };
}

/// A callback's leave to use the whole API.
#[derive(Default)]
pub struct Permit {
    is_revoked: AtomicBool,
    calls: AtomicUsize,
    /// What `is_revoked` was when the call under way began. A revoker waits for an earlier call,
    /// so that call keeps the use of the driver, which it may need in order to end.
    is_call_held: AtomicBool,
}

/// A call of the API that a callback is making.
pub struct Call(Arc<Permit>);

/// One that is skipped still runs the user's code, by dropping what it captured.
pub struct Callback<F> {
    function: Option<F>,
    pub permit: Arc<Permit>,
}

#[inline]
pub fn in_callback() -> bool {
    IS_INSIDE.get()
}

#[inline]
pub fn in_held_callback() -> bool {
    own_permit().is_some_and(|permit| permit.is_call_held.load(Ordering::Relaxed))
}

#[inline]
pub fn ensure_not_held() -> Result<()> {
    ensure!(
        !in_held_callback(),
        UNSUPPORTED,
        "a host function that a native stream waits for can only query and release, since the \
         driver may be waiting for it"
    );
    Ok(())
}

#[inline]
fn own_permit() -> Option<Arc<Permit>> {
    in_callback().then(|| PERMIT.try_with(|permit| permit.borrow().clone()).ok())??
}

impl Permit {
    /// Returns once the callback is between calls. Callbacks cannot wait for each other's calls.
    pub fn revoke(&self) -> Result<()> {
        let is_between_calls = || self.calls.load(Ordering::SeqCst) == 0;
        let ensure_may_wait = || {
            ensure!(
                is_between_calls() || !in_callback(),
                UNSUPPORTED,
                "a host function cannot make a native stream wait for itself, or for a host \
                 function that is in a call"
            );
            Ok(())
        };
        ensure_may_wait()?;
        self.is_revoked.store(true, Ordering::SeqCst);
        ensure_may_wait()?;
        if !in_callback() {
            patience::wait_until(is_between_calls);
        }
        Ok(())
    }
}

impl Call {
    /// `None` outside callbacks.
    #[inline]
    pub fn begin() -> Option<Self> {
        let permit = own_permit()?;
        if permit.calls.fetch_add(1, Ordering::SeqCst) == 0 {
            permit.is_call_held.store(permit.is_revoked.load(Ordering::SeqCst), Ordering::Relaxed);
        }
        Some(Self(permit))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::SeqCst);
    }
}

impl<F> Callback<F> {
    pub fn new(function: F) -> Self {
        Self { function: Some(function), permit: Arc::default() }
    }

    pub fn end_with(&mut self, end: impl FnOnce(F)) -> Result<()> {
        let Some(function) = self.function.take() else { return Ok(()) };
        let enter = |permit| PERMIT.try_with(|own| own.replace(permit)).ok().flatten();
        let (was_inside, outer) = (IS_INSIDE.replace(true), enter(Some(self.permit.clone())));
        let outcome = workers::catch_panic(|| {
            end(function);
            Ok(())
        });
        enter(outer);
        IS_INSIDE.set(was_inside);
        outcome
    }
}

impl<F> Drop for Callback<F> {
    fn drop(&mut self) {
        let _ = self.end_with(drop);
    }
}
