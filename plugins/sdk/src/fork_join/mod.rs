//! Threads that help whoever has work for more than one core.
//!
//! # Threading
//! Any number of callers may share work at once. Each does its own work and helpers only join in,
//! so no caller depends on a helper being free, or on one existing. The submodules give the ordering.

mod board;
mod crew;
mod homes;
mod pace;
mod shares;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use pace::Pace;
pub use shares::Claims;

use board::{Board, Look};
use crew::Crew;
use pace::{CLAIMS_IF_UNKNOWN, Plan};
use shares::{Lone, Share, Shares};

pub struct Team(Arc<Crew>);

type Task<'a> = dyn Fn(Claims) + Sync + 'a;

struct Job<'a> {
    task: &'a Task<'a>,
    shares: Shares<'a>,
}

impl Team {
    /// Up to `cores` threads of that name start when they are first wanted. One only keeps watch.
    pub fn new(name: &'static str, cores: usize) -> Self {
        Self(Arc::new(Crew::new(name, cores)))
    }

    /// Has this thread and any free helpers call `task`, which claims ranges of `0..units` until
    /// none are left. It returns when all calls have. The ranges are long, which suits even work.
    pub fn share(&self, units: u64, task: impl Fn(Claims) + Sync) {
        match self.threads_for(units) {
            1 => run_whole(units, &task),
            threads => {
                let shares = Shares { all: &Share::divide(units, threads), claim: 1..=units };
                self.run(&Job { task: &task, shares }, threads, None);
            }
        }
    }

    /// The same for work of unknown length and evenness, which is shared only if that has been seen
    /// to pay. Jobs of one `pace` should take time in proportion to their `size`, which is not zero.
    pub fn share_if_faster(
        &self,
        pace: &Pace,
        size: u64,
        units: u64,
        task: impl Fn(Claims) + Sync,
    ) {
        if self.threads_for(units) == 1 {
            return run_whole(units, &task);
        }
        let plan = pace.plan(size);
        if matches!(plan, Plan::Alone { .. }) {
            // Rousing the lookout would count against working alone.
            self.0.watch();
        }
        let start = Instant::now();
        self.follow(plan, start, units, &task);
        pace.note(size, plan, start.elapsed());
    }

    fn threads_for(&self, units: u64) -> usize {
        units.clamp(1, self.0.cores() as u64) as usize
    }

    fn follow(&self, plan: Plan, start: Instant, units: u64, task: &Task<'_>) {
        let threads = self.threads_for(units);
        let (all, claims, lone): (&[Share], _, _) = match plan {
            Plan::Alone { limit } => {
                (&[Share::new(0..units)], CLAIMS_IF_UNKNOWN, Some((start, limit)))
            }
            Plan::Shared { claims } => (&Share::divide(units, threads), claims, None),
        };
        let claim = units.div_ceil(claims * threads as u64);
        self.run(&Job { task, shares: Shares { all, claim: claim..=claim } }, threads, lone);
    }

    /// With a start and a limit, the caller works alone until that has passed.
    fn run(&self, job: &Job<'_>, threads: usize, lone: Option<(Instant, Duration)>) {
        let crew = &self.0;
        let Some(board) = crew.reserve_board() else {
            return (job.task)(job.shares.claims(0, None));
        };
        // SAFETY: dropping the posting ends every use of the job, also when the task panics.
        let posted = unsafe { board.post(job, threads - 1, lone.is_some()) };
        let _posting = Posting { crew, board, posted };
        let call_for_help = &|| {
            if board.open(posted) {
                crew.call();
            }
        };
        if lone.is_none() {
            crew.call();
        } else if !crew.watch() {
            call_for_help();
        }
        let lone = lone.map(|(start, limit)| Lone { start, limit, call_for_help });
        (job.task)(job.shares.claims(0, lone));
    }
}

fn run_whole(units: u64, task: &Task<'_>) {
    task(Shares { all: &[Share::new(0..units)], claim: units..=units }.claims(0, None));
}

impl Drop for Team {
    fn drop(&mut self) {
        self.0.disband();
    }
}

struct Posting<'a> {
    crew: &'a Crew,
    board: &'a Board,
    posted: Look,
}

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        if self.board.close(self.posted) {
            self.crew.outwait(self.board);
        }
        self.board.free(self.posted);
    }
}

/// No section here leaves its data half-changed, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
    use std::thread;

    use super::*;
    use crate::spin;

    const FOR_GOOD: Plan = Plan::Alone { limit: Duration::from_secs(1000) };
    const PLANS: [Plan; 4] = [
        FOR_GOOD,
        Plan::Alone { limit: Duration::from_micros(3) },
        Plan::Shared { claims: 1 },
        Plan::Shared { claims: 50 },
    ];

    #[test]
    fn every_unit_is_claimed_once_while_callers_compete() {
        let (team, pace) = (Team::new("test", 5), Pace::default());
        let caller = || {
            for units in (0..3000).step_by(37) {
                let visits: Vec<_> = (0..units).map(|_| AtomicUsize::new(0)).collect();
                let visit = |claims: Claims| {
                    for unit in claims.flatten() {
                        visits[unit as usize].fetch_add(1, Ordering::Relaxed);
                    }
                };
                team.share(units, visit);
                team.share_if_faster(&pace, units + 1, units, visit);
                PLANS.iter().for_each(|&plan| team.follow(plan, Instant::now(), units, &visit));
                assert!(visits.into_iter().all(|visits| visits.into_inner() == 2 + PLANS.len()));
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(caller))));
    }

    /// Each unit waits for all the others, so it ends only if each has a thread.
    fn meet(team: &Team, plan: Plan, units: usize) {
        let (everyone, leaders) = (Barrier::new(units), AtomicUsize::new(0));
        team.follow(plan, Instant::now(), units as u64, &|claims| {
            for _ in claims.flatten() {
                leaders.fetch_add(everyone.wait().is_leader().into(), Ordering::Relaxed);
            }
        });
        assert_eq!(leaders.into_inner(), 1);
    }

    #[test]
    fn sleeping_helpers_all_come_back_even_if_the_caller_cannot_call_them() {
        let team = Team::new("test", 6);
        // The last pause outlasts the lookout's watch.
        for pause in [0, 20, 500] {
            for plan in PLANS {
                thread::sleep(pause * spin::BEFORE_SLEEP);
                meet(&team, plan, 6);
            }
        }
    }

    #[test]
    fn helpers_without_a_share_stand_in_for_busy_ones() {
        let (team, both) = (Team::new("test", 4), Barrier::new(3));
        thread::scope(|scope| {
            let wait_twice = |_| (0..2).for_each(|_| _ = both.wait());
            let team = &team;
            scope.spawn(move || team.share(2, |claims| claims.flatten().for_each(wait_twice)));
            both.wait();
            meet(team, Plan::Shared { claims: 1 }, 2);
            both.wait();
        });
    }

    #[test]
    fn a_unit_may_wait_for_an_earlier_one() {
        let team = Team::new("test", 3);
        for plan in PLANS {
            let done = AtomicU64::new(0);
            team.follow(plan, Instant::now(), 40, &|claims| {
                for unit in claims.flatten() {
                    while done.load(Ordering::Acquire) != unit {
                        thread::sleep(Duration::from_micros(50));
                    }
                    done.store(unit + 1, Ordering::Release);
                }
            });
            assert_eq!(done.into_inner(), 40);
        }
    }
}
