//! Threads that help whoever has work for more than one core.
//!
//! # Threading
//! Any number of callers may share work at once. Each does its own work and helpers only join in,
//! so no caller depends on a helper being free, or on one existing.
//!
//! # Ordering
//! A helper joins an offer only while it is listed, under the lock. The caller unlists it under the
//! lock, then waits for `helping` to fall to zero (release by each helper, acquire by the caller).
//! So the borrowed task outlives its use, and the helpers' writes are visible on return.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{signals, spin};

/// Work that ends sooner than this is cheaper alone than shared.
const BEFORE_JOINING: Duration = Duration::from_micros(2);

/// Further threads start on shares that others have too.
const MOST_SHARES: usize = 32;

pub struct Team(Arc<Shared>);

struct Shared {
    name: &'static str,
    cores: usize,
    state: Mutex<State>,
    /// The id of the newest listed offer, or zero. Idle helpers poll it without the lock.
    newest: AtomicU64,
    offered: Condvar,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    offers: Vec<Offer>,
    last_id: u64,
    threads: Vec<JoinHandle<()>>,
    working_helpers: usize,
    sleeping_helpers: usize,
    sleeping_callers: usize,
    closing: bool,
}

struct Offer {
    id: u64,
    vacancies: usize,
    /// Not really static: see the rules above.
    job: &'static Job<'static>,
}

struct Job<'a> {
    /// Takes the thread's seat: 0 for the caller, and for a helper always the same.
    task: &'a (dyn Fn(usize) + Sync),
    helping: AtomicUsize,
}

impl Team {
    /// Up to `cores - 1` threads of that name start when they are first wanted.
    pub fn new(name: &'static str, cores: usize) -> Self {
        Self(Arc::new(Shared {
            name,
            cores,
            state: Mutex::default(),
            newest: AtomicU64::new(0),
            offered: Condvar::new(),
            finished: Condvar::new(),
        }))
    }

    /// Has this thread and any free helpers call `task`, which claims ranges of `0..units` until
    /// none are left. It returns when all calls have.
    pub fn share(&self, units: u64, task: impl Fn(Claims) + Sync) {
        let threads = units.min(self.0.cores as u64);
        let shares = Shares::new(units, threads);
        if threads <= 1 {
            return task(shares.claims(0));
        }
        let job = Job { task: &|seat| task(shares.claims(seat)), helping: AtomicUsize::new(0) };
        let mut state = lock(&self.0.state);
        state.last_id += 1;
        let _listing = Listing { shared: &self.0, id: state.last_id, job: &job };
        // SAFETY: dropping the listing ends every use of the job, also when the task panics.
        let job = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(&job) };
        let offer = Offer { id: state.last_id, vacancies: threads as usize - 1, job };
        self.0.newest.store(offer.id, Ordering::Relaxed);
        state.offers.push(offer);
        self.0.recruit(state);
        (job.task)(0);
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.closing = true;
        self.0.newest.store(u64::MAX, Ordering::Relaxed);
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        self.0.offered.notify_all();
        for thread in threads {
            let _ = thread.join();
        }
    }
}

struct Listing<'a> {
    shared: &'a Shared,
    id: u64,
    job: &'a Job<'a>,
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.shared.unlist(&mut lock(&self.shared.state), self.id);
        let is_finished = || self.job.helping.load(Ordering::Acquire) == 0;
        if spin::poll_for(spin::BEFORE_SLEEP, || is_finished().then_some(())).is_none() {
            let mut state = lock(&self.shared.state);
            state.sleeping_callers += 1;
            let woken = self.shared.finished.wait_while(state, |_| !is_finished());
            woken.unwrap_or_else(PoisonError::into_inner).sleeping_callers -= 1;
        }
    }
}

impl Shared {
    fn unlist(&self, state: &mut State, id: u64) {
        state.offers.retain(|offer| offer.id != id);
        self.newest.store(state.offers.last().map_or(0, |offer| offer.id), Ordering::Relaxed);
    }

    /// Wakes or starts up to two helpers, unless enough are looking for work already. Each that finds
    /// work does the same.
    fn recruit(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let looking =
            state.threads.len().saturating_sub(state.working_helpers + state.sleeping_helpers);
        let vacancies = state.offers.iter().map(|offer| offer.vacancies).sum::<usize>();
        let wanted = vacancies.saturating_sub(looking).min(2);
        let woken = wanted.min(state.sleeping_helpers);
        for _ in woken..wanted {
            if state.threads.len() + 1 < self.cores {
                let (shared, seat) = (self.clone(), state.threads.len() + 1);
                let builder = std::thread::Builder::new().name(self.name.into());
                let thread = signals::blocked(|| builder.spawn(move || shared.help(seat)));
                state.threads.extend(thread.ok());
            }
        }
        drop(state);
        (0..woken).for_each(|_| self.offered.notify_one());
    }

    fn help(self: Arc<Self>, seat: usize) {
        let newest = || self.newest.load(Ordering::Relaxed);
        let lasting_offer = || {
            let id = newest();
            // Each look takes the cache line away from the callers.
            spin::poll_for(BEFORE_JOINING, || None::<()>);
            (id != 0 && newest() == id).then_some(())
        };
        loop {
            let idle = spin::poll_for(spin::BEFORE_SLEEP, lasting_offer).is_none();
            let mut state = lock(&self.state);
            if idle && state.offers.is_empty() && !state.closing {
                state.sleeping_helpers += 1;
                state = self.offered.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleeping_helpers -= 1;
            }
            if state.closing {
                return;
            }
            let Some(offer) = state.offers.first_mut() else { continue };
            offer.vacancies -= 1;
            let Offer { id, vacancies, job } = *offer;
            if vacancies == 0 {
                self.unlist(&mut state, id);
            }
            job.helping.fetch_add(1, Ordering::Relaxed);
            state.working_helpers += 1;
            self.recruit(state);
            (job.task)(seat);
            // The task returns only when nothing is left to claim.
            let mut state = lock(&self.state);
            self.unlist(&mut state, id);
            state.working_helpers -= 1;
            if job.helping.fetch_sub(1, Ordering::Release) == 1 && state.sleeping_callers > 0 {
                self.finished.notify_all();
            }
        }
    }
}

/// No section here leaves its data half-changed, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Divides `0..units` evenly. A thread starts on the same share each time, so that launch after
/// launch it finds its part of an array in its own cache.
struct Shares {
    /// How much of each share has been claimed.
    claimed: [AtomicU64; MOST_SHARES],
    units: u64,
    count: usize,
    /// A claim takes one of this many parts of what is left, so that all threads end together.
    parts: u64,
}

impl Shares {
    fn new(units: u64, threads: u64) -> Self {
        let count = threads.clamp(1, MOST_SHARES as u64);
        let parts = if threads <= 1 { 1 } else { 4 * threads.div_ceil(count) };
        Self {
            claimed: [const { AtomicU64::new(0) }; MOST_SHARES],
            units,
            count: count as usize,
            parts,
        }
    }

    fn claims(&self, seat: usize) -> Claims<'_> {
        Claims { shares: self, own: seat % self.count, passed: 0 }
    }

    fn claim(&self, share: usize) -> Option<Range<u64>> {
        let bound =
            |share: usize| (u128::from(self.units) * share as u128 / self.count as u128) as u64;
        let (start, length) = (bound(share), bound(share + 1) - bound(share));
        let after = |done: u64| done + (length - done).div_ceil(self.parts);
        let advance = |done| (done < length).then(|| after(done));
        let done =
            self.claimed[share].fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some(start + done..start + after(done))
    }
}

/// One thread's ranges: from its own share, and then from each that follows. The caller thus goes in
/// rising order, and a unit that waits for an earlier one never waits in vain.
pub struct Claims<'a> {
    shares: &'a Shares,
    own: usize,
    /// How many shares it has found empty.
    passed: usize,
}

impl Iterator for Claims<'_> {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        while self.passed < self.shares.count {
            match self.shares.claim((self.own + self.passed) % self.shares.count) {
                None => self.passed += 1,
                claimed => return claimed,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_claimed_once_while_callers_compete() {
        let team = Team::new("test", 5);
        let caller = || {
            for units in (1..3000).step_by(37) {
                let visits: Vec<_> = (0..units).map(|_| AtomicUsize::new(0)).collect();
                team.share(units, |claims| {
                    for unit in claims.flatten() {
                        visits[unit as usize].fetch_add(1, Ordering::Relaxed);
                    }
                });
                assert!(visits.into_iter().all(|visits| visits.into_inner() == 1));
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(caller))));
    }

    #[test]
    fn sleeping_helpers_all_come_back() {
        let team = Team::new("test", 6);
        for _ in 0..3 {
            let everyone = std::sync::Barrier::new(6);
            let leaders = AtomicUsize::new(0);
            team.share(6, |_| {
                leaders.fetch_add(everyone.wait().is_leader().into(), Ordering::Relaxed);
            });
            assert_eq!(leaders.into_inner(), 1);
            std::thread::sleep(20 * spin::BEFORE_SLEEP);
        }
    }
}
