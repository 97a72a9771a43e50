//! Work that mostly waits for compilers, done side by side.

use std::num::NonZero;
use std::sync::Mutex;
use std::{panic, thread};

/// Like `map`, with as many items at a time as there are processors.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<_> = items.into_iter().collect();
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let pending = Mutex::new(items.into_iter().enumerate());
    let next = || pending.lock().expect("taking an item does not panic").next();
    let worker = || std::iter::from_fn(next).map(|(at, item)| (at, work(item))).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        // If no thread can be started, this one does all the work.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, worker).ok();
        let helpers: Vec<_> = (1..workers).filter_map(spawn).collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
