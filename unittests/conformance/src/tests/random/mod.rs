//! Random sequences of calls, valid and invalid, checked against a model.
//!
//! # Threading
//! Each thread has a model of its own objects, so it knows every result. Beside that, threads use
//! and destroy [`Commons`], where a stale handle is the only error that is allowed.

mod callbacks;
mod commons;
mod effects;
mod graphs;
mod model;
mod objects;
mod streams;
mod work;

use commons::Commons;
use model::{Model, ShutDown};

use crate::harness::{soak, variable};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device: one_thread, sixteen_threads_and_shutdowns: Alone];

fn first_seed() -> u64 {
    variable("OFFLOAD_TEST_SEED").unwrap_or(1)
}

fn one_thread(d: &Device) {
    let images = model::Images::of(d);
    for seed in (first_seed()..).take(soak(2, 100)) {
        let commons = Commons::new();
        let mut model = Model::new(d, &images, &commons, seed, true);
        model.run(3000).and_then(|()| model.finish()).expect("nothing shuts the library down");
        commons.destroy();
    }
}

fn sixteen_threads_and_shutdowns(d: &Device) {
    const THREADS: usize = 16;
    const ROUNDS: usize = 2;
    let (images, total) = (model::Images::of(d), soak(16_000, 10_000_000));
    let rounds = ROUNDS.max(total / 200_000);
    let (mut seeds, mut made) = ((first_seed()..).step_by(THREADS), 0);
    for first_seed in seeds.by_ref().take(rounds) {
        let (d, commons, done) = (d.find_again(), Commons::new(), AtomicUsize::new(0));
        let models: Vec<_> = (first_seed..)
            .take(THREADS)
            .map(|seed| Mutex::new(Model::new(&d, &images, &commons, seed, false)))
            .collect();
        on_threads(THREADS + 1, |thread| {
            let Some(model) = models.get(thread) else {
                eventually(|| done.load(SeqCst) == THREADS);
                *commons.is_shutting_down.write() = true;
                return ok!(olShutDown());
            };
            let mut model = model.lock();
            model.run(total.div_ceil(rounds * THREADS)).expect("the shutdown comes later");
            done.fetch_add(1, SeqCst);
            let Err(ShutDown) = model.run(usize::MAX) else { unreachable!() };
        });
        // Only now is the models' pageable memory free of queued work.
        made += models.into_iter().map(|model| model.into_inner().calls).sum::<usize>();
        ok!(olInit());
    }
    assert!(made >= total, "only {made} calls were made");
}
