//! Waits with a time limit, which shuttle lacks.
//!
//! To shuttle a waiting thread is runnable, and [`Timed`] keeps the scheduler from choosing it.
//! When all threads wait, the clock moves on to the first limit. A schedule that would
//! idle like that for long counts as hung: some thread polls in vain, or has missed its wake-up.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};

use shuttle::current::me;
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{Schedule, Scheduler, Task, TaskId};

use crate::time::{Duration, Instant, NOW, advance_to};

const LONG: Duration = Duration::from_secs(5);
/// One short wait in so many times out at once, as if the other threads were slow.
const IMPATIENCE: u32 = 4;

struct Waiter {
    task: TaskId,
    /// The address of what it waits for.
    on: usize,
    until: Option<Instant>,
}

std::thread_local! {
    static WAITERS: RefCell<Vec<Waiter>> = const { RefCell::new(Vec::new()) };
    static IS_HUNG: Cell<bool> = const { Cell::new(false) };
}

/// Lets the scheduler choose another thread.
pub fn step() {
    if !std::thread::panicking() {
        shuttle::thread::sleep(Duration::ZERO);
    }
}

/// Returns whether the thread was woken. No other thread runs before it has begun to wait.
pub fn wait<T>(on: &T, until: Option<Instant>) -> bool {
    let until = until.filter(|&until| until - NOW.get() < LONG);
    if let Some(until) = until.filter(|_| thread_rng().gen_ratio(1, IMPATIENCE)) {
        advance_to(until);
    }
    let (task, on) = (me(), std::ptr::from_ref(on).addr());
    WAITERS.with_borrow_mut(|waiters| waiters.push(Waiter { task, on, until }));
    shuttle::thread::sleep(Duration::ZERO);
    if IS_HUNG.get() {
        hang();
    }
    remove(1, |waiter| waiter.task == task) == 0
}

/// Wakes up to `most` threads, and tells how many.
pub fn wake<T>(on: &T, most: usize) -> usize {
    remove(most, |waiter| waiter.on == std::ptr::from_ref(on).addr())
}

fn remove(most: usize, chosen: impl Fn(&Waiter) -> bool) -> usize {
    WAITERS.with_borrow_mut(|all| all.extract_if(.., |waiter| chosen(waiter)).take(most).count())
}

/// Shows where the thread waits, and blocks it so that shuttle reports the deadlock.
fn hang() -> ! {
    eprintln!("{:?} waits for ever: {}", me(), Backtrace::capture());
    loop {
        shuttle::thread::park();
    }
}

/// A scheduler that passes over waiting threads.
pub struct Timed<S> {
    scheduler: S,
    /// For how long all threads have waited in this schedule.
    idle: Duration,
}

impl<S> Timed<S> {
    pub fn new(scheduler: S) -> Self {
        Self { scheduler, idle: Duration::ZERO }
    }
}

impl<S: Scheduler> Scheduler for Timed<S> {
    fn new_execution(&mut self) -> Option<Schedule> {
        WAITERS.take();
        IS_HUNG.set(false);
        self.idle = Duration::ZERO;
        self.scheduler.new_execution()
    }

    fn next_task(&mut self, tasks: &[&Task], last: Option<TaskId>, yields: bool) -> Option<TaskId> {
        WAITERS.with_borrow(|waiters| {
            let is_due = |waiter: &Waiter| waiter.until.is_some_and(|until| until <= NOW.get());
            let waits = |task| waiters.iter().any(|it| it.task == task && !is_due(it));
            let runnable = || tasks.iter().copied().filter(|task| task.runnable());
            loop {
                let ready: Vec<_> = runnable().filter(|task| !waits(task.id())).collect();
                if !ready.is_empty() {
                    return self.scheduler.next_task(&ready, last, yields);
                }
                let first = waiters.iter().filter_map(|waiter| waiter.until).min();
                let Some(first) = first.filter(|_| self.idle < LONG) else {
                    IS_HUNG.set(true);
                    return runnable().next().map(Task::id);
                };
                self.idle += first - NOW.get();
                advance_to(first);
            }
        })
    }

    fn next_u64(&mut self) -> u64 {
        self.scheduler.next_u64()
    }
}
