//! Whether a kind of job is faster alone or shared, and how finely to divide it.
//!
//! Sharing costs from one to a hundred microseconds, depending on the machine, on whether the helpers
//! are asleep and on whose cache holds the data. So nothing is assumed: jobs run in *stints* of one
//! way, and now and then a short stint tries the other. The faster way stays, and each time that it
//! has, it stays for longer.

use std::sync::Mutex;
use std::time::Duration;

use super::lock;

/// No faster job is worth a trial of sharing, and no slower one a trial alone.
const SHORTEST_SHARED: Duration = Duration::from_micros(3);
const LONGEST_ALONE: Duration = Duration::from_micros(250);
/// A lone caller calls for help after this many times what sharing would have taken. The data may
/// still be in the helpers' caches.
const LIMIT_FACTOR: u32 = 4;
const SHORTEST_LIMIT: Duration = Duration::from_micros(10);
/// Sharing takes cores from others and varies more, so it has to be this much faster.
const WORTHWHILE_GAIN: f32 = 1.2;

const FEWEST_JOBS: u32 = 4;
/// Long enough for all helpers to wake.
const TRIAL_OF_SHARING: Duration = Duration::from_micros(400);
const FIRST_STINT: Duration = Duration::from_millis(1);
const STINT_GROWTH: u32 = 8;
const LONGEST_STINT: Duration = Duration::from_millis(64);

/// A claim costs about 50 ns. Small ones let all threads share work that lies in a few units.
const CLAIM: Duration = Duration::from_micros(2);
const MOST_CLAIMS: u64 = 4096;
pub const CLAIMS_IF_UNKNOWN: u64 = 256;
/// How much of the slowest recent job is remembered after one more.
const FADING: f32 = 0.875;

/// The history of one kind of job, such as a kernel, for each power of two of its size.
#[derive(Default)]
pub struct Pace(Mutex<Vec<History>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// The caller calls for help if it has not finished within the limit.
    Alone { limit: Duration },
    /// Each thread's share is taken in this many claims.
    Shared { claims: u64 },
}

/// Seconds for each unit of a job's size.
type Cost = f32;

struct History {
    magnitude: u32,
    stint: Stint,
    /// The lowest cost in the last stint of the other way.
    rival: Cost,
    is_trial: bool,
    /// How long the faster way stays before the next trial.
    stay: Duration,
    slowest: Cost,
}

struct Stint {
    is_shared: bool,
    jobs: u32,
    time: Duration,
    lowest: Cost,
}

impl Pace {
    /// `size` is not zero.
    pub(super) fn plan(&self, size: u64) -> Plan {
        let histories = lock(&self.0);
        let history = histories.iter().find(|it| it.magnitude == size.ilog2());
        history.map_or(Plan::Shared { claims: CLAIMS_IF_UNKNOWN }, |it| it.plan(size))
    }

    pub(super) fn note(&self, size: u64, plan: Plan, took: Duration) {
        let (mut histories, magnitude) = (lock(&self.0), size.ilog2());
        match histories.iter_mut().find(|it| it.magnitude == magnitude) {
            Some(history) => history.note(size, plan, took),
            // The first job meets cold caches and pages, so it tells little.
            None => histories.push(History {
                magnitude,
                stint: Stint::new(true),
                rival: Cost::INFINITY,
                is_trial: false,
                stay: Duration::ZERO,
                slowest: took.min(LONGEST_ALONE).as_secs_f32() / size as f32,
            }),
        }
    }
}

impl Stint {
    fn new(is_shared: bool) -> Self {
        Self { is_shared, jobs: 0, time: Duration::ZERO, lowest: Cost::INFINITY }
    }
}

impl History {
    fn plan(&self, size: u64) -> Plan {
        if self.stint.is_shared {
            let claims = (self.slowest * size as f32 / CLAIM.as_secs_f32()) as u64;
            return Plan::Shared { claims: claims.clamp(1, MOST_CLAIMS) };
        }
        let shared = Duration::from_nanos((self.rival * size as f32 * 1e9) as u64);
        let limit = shared.saturating_mul(LIMIT_FACTOR).clamp(SHORTEST_LIMIT, LONGEST_ALONE);
        Plan::Alone { limit }
    }

    fn note(&mut self, size: u64, plan: Plan, took: Duration) {
        let cost_of = |time: Duration| time.as_secs_f32() / size as f32;
        self.slowest = cost_of(took).max(self.slowest * FADING);
        let stint = &mut self.stint;
        // Another thread's job may have ended the stint.
        if stint.is_shared != matches!(plan, Plan::Shared { .. }) {
            return;
        }
        if matches!(plan, Plan::Alone { limit } if took > limit) {
            self.stay = if self.is_trial { self.longer_stay() } else { Duration::ZERO };
            return self.change_ways(false);
        }
        stint.jobs = stint.jobs.saturating_add(1);
        stint.time += took;
        stint.lowest = stint.lowest.min(cost_of(took));
        let length = match (self.is_trial, stint.is_shared) {
            (false, _) => self.stay,
            (true, true) => TRIAL_OF_SHARING,
            (true, false) => Duration::ZERO,
        };
        if stint.jobs < FEWEST_JOBS || stint.time < length {
            return;
        }
        let is_trial_worthwhile = match stint.is_shared {
            true => self.slowest < cost_of(LONGEST_ALONE),
            false => stint.lowest > cost_of(SHORTEST_SHARED),
        };
        if self.is_trial {
            self.end_trial();
        } else if is_trial_worthwhile {
            self.change_ways(true);
        } else {
            self.stint = Stint::new(stint.is_shared);
        }
    }

    fn end_trial(&mut self) {
        let Stint { is_shared, lowest, .. } = self.stint;
        let (shared, alone) = if is_shared { (lowest, self.rival) } else { (self.rival, lowest) };
        if is_shared == (shared * WORTHWHILE_GAIN < alone) {
            (self.stay, self.is_trial) = (FIRST_STINT, false);
        } else {
            self.stay = self.longer_stay();
            self.change_ways(false);
        }
    }

    fn change_ways(&mut self, is_trial: bool) {
        (self.rival, self.is_trial) = (self.stint.lowest, is_trial);
        self.stint = Stint::new(!self.stint.is_shared);
    }

    fn longer_stay(&self) -> Duration {
        (self.stay * STINT_GROWTH).clamp(FIRST_STINT, LONGEST_STINT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean of many jobs that take these microseconds, over that of the faster way.
    fn loss(pace: &Pace, size: u64, [alone, shared]: [u64; 2]) -> f32 {
        const JOBS: u32 = 20_000;
        let [alone, shared] = [alone, shared].map(Duration::from_micros);
        let job = |_| {
            let plan = pace.plan(size);
            let took = match plan {
                Plan::Alone { limit } => alone.min(limit + shared),
                Plan::Shared { .. } => shared,
            };
            pace.note(size, plan, took);
            took
        };
        (0..JOBS).map(job).sum::<Duration>().div_duration_f32(alone.min(shared) * JOBS)
    }

    #[test]
    fn jobs_take_little_longer_than_the_faster_way_also_when_that_changes() {
        let pace = Pace::default();
        for costs in [[1, 4], [64, 6], [5, 9], [2000, 130], [30, 60], [100_000, 6300], [1, 3]] {
            assert!(loss(&Pace::default(), 1000, costs) < 1.05, "{costs:?}");
            loss(&pace, 1000, costs);
            assert!(loss(&pace, 1000, costs) < 1.05, "{costs:?} after others");
        }
    }

    #[test]
    fn each_size_has_its_own_way_and_a_long_job_is_divided_finely() {
        let pace = Pace::default();
        loss(&pace, 1 << 10, [1, 4]);
        loss(&pace, 1 << 24, [160_000, 10_000]);
        assert!(matches!(pace.plan(1 << 10), Plan::Alone { .. }));
        assert_eq!(pace.plan(1 << 24), Plan::Shared { claims: MOST_CLAIMS });
    }
}
