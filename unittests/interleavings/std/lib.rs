//! Stands in for `std`, with shuttle's atomics and threads and a simulated clock. A test that
//! imports it under that name can compile the runtime's own source files, unchanged.

pub mod time;
pub mod waiting;

pub use ::std::*;

pub use shuttle;

pub mod sync {
    pub use ::std::sync::*;

    pub use shuttle::sync::atomic;
}

pub mod thread {
    pub use shuttle::thread::*;

    use crate::time::{Duration, Instant};

    pub fn sleep(duration: Duration) {
        crate::waiting::wait(&(), Some(Instant::now() + duration));
    }

    /// Time passes, so that a loop which yields until a time limit is short.
    pub fn yield_now() {
        crate::time::advance_to(Instant::now() + Duration::from_micros(100));
        shuttle::thread::yield_now();
    }
}

/// What shuttle's thread-local keys lack.
pub struct LocalKey<T: 'static>(pub &'static thread::LocalKey<T>);

impl<T> LocalKey<T> {
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        self.0.with(read)
    }

    pub fn try_with<R>(&self, read: impl FnOnce(&T) -> R) -> Result<R, thread::AccessError> {
        self.0.try_with(read)
    }
}

impl<T: Default> LocalKey<cell::Cell<T>> {
    /// In `std`, a cell without a destructor stays readable while its thread ends. Shuttle's does not.
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        self.try_with(cell::Cell::get).unwrap_or_default()
    }

    pub fn set(&self, value: T) {
        self.replace(value);
    }

    pub fn replace(&self, value: T) -> T {
        self.try_with(|cell| cell.replace(value)).unwrap_or_default()
    }
}
