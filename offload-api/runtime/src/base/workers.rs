//! The threads that run queues' backlogs.
//!
//! # Threading
//! A job may block for ever, so none waits for another: while jobs wait, some idle thread is awake
//! or starting, and whoever takes a job sees to that again. So short jobs share a few threads, and
//! blocked ones get one each. An idle thread spins briefly, sleeps, and at last ends.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Result, cores, error, signals, spin};
use parking_lot::Condvar;

use super::lock::Mutex;

/// Callbacks are user code, which expects the usual stack of a thread.
const STACK_SIZE: usize = 8 << 20;
const IDLE_LIFETIME: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Workers {
    cores: usize,
    state: Mutex<State>,
    wake: Condvar,
    /// `jobs.len()`, for spinning without the lock.
    waiting_jobs: AtomicUsize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// Threads without a job, including those that are starting.
    idle: usize,
    /// Whoever wakes a thread takes it off this count, so it is not woken for two jobs.
    sleeping: usize,
    threads: Vec<JoinHandle<()>>,
    stopping: bool,
}

/// Turns a panic into an error, so that those who wait for the work learn of it.
pub fn catch_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(error!(UNKNOWN, "queued work panicked; see standard error")))
}

impl Workers {
    pub fn new(cores: usize) -> Arc<Self> {
        Arc::new(Self { cores, ..Self::default() })
    }

    pub fn run(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut state = self.state.lock_eagerly();
        let jobs = state.jobs.len() + 1;
        self.recruit(&mut state, jobs)?;
        state.jobs.push_back(Box::new(job));
        self.waiting_jobs.store(jobs, Ordering::Relaxed);
        Ok(())
    }

    /// The same for a job that may wait for a running one, if the system has no thread left.
    pub fn run_eventually(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock_eagerly();
        state.jobs.push_back(Box::new(job));
        let jobs = state.jobs.len();
        self.waiting_jobs.store(jobs, Ordering::Relaxed);
        let _ = self.recruit(&mut state, jobs);
    }

    /// Waits for the jobs, and ends all threads.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.sleeping -= self.wake.notify_all();
        while let Some(thread) = state.threads.pop() {
            // A job's panic has been printed, and is no reason to fail a shutdown.
            let _ = state.unlocked(|| thread.join());
        }
    }

    /// Wakes or starts a thread, unless enough idle ones are awake for this many jobs.
    fn recruit(self: &Arc<Self>, state: &mut State, jobs: usize) -> Result<()> {
        if state.idle - state.sleeping >= jobs.min(self.cores) {
            return Ok(());
        }
        if self.wake.notify_one() {
            state.sleeping -= 1;
            return Ok(());
        }
        let builder = thread::Builder::new().name("offload-worker".into()).stack_size(STACK_SIZE);
        let workers = self.clone();
        let thread = signals::blocked(|| builder.spawn(move || workers.work()))
            .map_err(|cause| error!(OUT_OF_RESOURCES, "cannot start a worker thread: {cause}"))?;
        state.threads.push(thread);
        state.idle += 1;
        Ok(())
    }

    fn claim(self: &Arc<Self>, state: &mut State) -> Option<Job> {
        let job = state.jobs.pop_front()?;
        let left = state.jobs.len();
        self.waiting_jobs.store(left, Ordering::Relaxed);
        state.idle -= 1;
        // If the system has no thread left, the other jobs have to wait for a running one.
        let _ = self.recruit(state, left.min(1));
        Some(job)
    }

    fn work(self: &Arc<Self>) {
        cores::unpin_self();
        while let Some(job) = self.next_job() {
            job();
            self.state.lock_eagerly().idle += 1;
        }
    }

    /// Either way the thread no longer counts as idle.
    fn next_job(self: &Arc<Self>) -> Option<Job> {
        let try_claim = || {
            let job_waits = self.waiting_jobs.load(Ordering::Relaxed) > 0;
            self.claim(&mut *job_waits.then(|| self.state.try_lock())??)
        };
        if let job @ Some(_) = spin::poll_for(spin::BEFORE_SLEEP, try_claim) {
            return job;
        }

        let (mut state, end) = (self.state.lock(), Instant::now() + IDLE_LIFETIME);
        while state.jobs.is_empty() && !state.stopping && Instant::now() < end {
            state.sleeping += 1;
            if self.wake.wait_until(state.raw(), end).timed_out() {
                state.sleeping -= 1;
            }
        }
        self.claim(&mut state).or_else(|| {
            state.idle -= 1;
            if !state.stopping {
                state.threads.retain(|thread| thread.thread().id() != thread::current().id());
            }
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    #[test]
    fn jobs_that_wait_for_each_other_all_run_on_new_and_on_sleeping_threads() {
        let workers = Workers::new(2);
        for jobs in [40, 60, 3] {
            let (everyone, (sender, finished)) = (Arc::new(Barrier::new(jobs)), mpsc::channel());
            for _ in 0..jobs {
                let (everyone, sender) = (everyone.clone(), sender.clone());
                workers.run(move || sender.send(everyone.wait().is_leader()).unwrap()).unwrap();
            }
            assert_eq!(finished.iter().take(jobs).filter(|&is_leader| is_leader).count(), 1);
            thread::sleep(20 * spin::BEFORE_SLEEP);
        }
        workers.stop();
        let state = workers.state.lock();
        assert_eq!((state.idle, state.sleeping, state.threads.len()), (0, 0, 0));
    }
}
