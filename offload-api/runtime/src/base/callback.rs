//! Callbacks: the user's code that a queue runs, which the API calls host functions.

use std::cell::Cell;

use offload_plugin_sdk::Result;

use super::workers;

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub fn in_callback() -> bool {
    IS_INSIDE.get()
}

/// One that is skipped still runs the user's code, by dropping what it captured.
pub struct Callback<F>(Option<F>);

impl<F: FnOnce()> Callback<F> {
    pub fn task(function: F) -> impl FnOnce() -> Result<()> {
        let mut callback = Self(Some(function));
        move || callback.end_with(|function| function())
    }
}

impl<F> Callback<F> {
    fn end_with(&mut self, end: impl FnOnce(F)) -> Result<()> {
        let Some(function) = self.0.take() else { return Ok(()) };
        let was_inside = IS_INSIDE.replace(true);
        let outcome = workers::catch_panic(|| {
            end(function);
            Ok(())
        });
        IS_INSIDE.set(was_inside);
        outcome
    }
}

impl<F> Drop for Callback<F> {
    fn drop(&mut self) {
        let _ = self.end_with(drop);
    }
}
