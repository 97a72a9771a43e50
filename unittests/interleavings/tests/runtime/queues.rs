//! Queues keep their order and never hang.

use std::sync::Arc;
use std::thread;

use offload_plugin_sdk::Errc;
use offload_test_support::{Outcome, Trial, trials};

use crate::fixture::{Fixture, code};
use crate::{MODELS, Model, TIMELINES, on};

pub fn all() -> Vec<Trial> {
    trials![
        two_threads_keep_their_order_on_one_queue,
        events_order_two_queues,
        a_failure_is_reported_to_one_of_two_syncs,
        a_queue_with_work_is_on_the_busy_list,
        a_sleeper_never_misses_a_submission,
        a_sleeper_never_misses_a_ticket_for_foreign_work,
        the_native_stream_is_handed_out_behind_the_backlog,
        a_shared_queue_waits_for_an_event_in_a_backlog,
        a_loss_wakes_every_sleeper,
        a_callback_never_waits_for_itself_through_an_event,
        a_callback_never_waits_for_a_callback_that_waits_for_it,
    ]
}

/// The device's part: later work is let go first, so that only the runtime keeps the order.
pub fn finish_backwards(it: &Fixture, last: u64) {
    (1..=last).rev().for_each(|tag| it.driver.finish(tag));
}

#[track_caller]
fn assert_finished_in_order(it: &Fixture, tags: &[u64]) {
    let mut finished = it.driver.finished();
    finished.retain(|tag| tags.contains(tag));
    assert_eq!(finished, tags);
}

fn two_threads_keep_their_order_on_one_queue() -> Outcome {
    on(MODELS, 450, |it| {
        let queue = it.queue();
        thread::scope(|scope| {
            scope.spawn(|| {
                it.launch(&queue, 1);
                it.callback(&queue, 2);
                it.launch(&queue, 3);
                it.sync(&queue).unwrap();
                assert_finished_in_order(it, &[1, 2, 3]);
            });
            scope.spawn(|| {
                it.callback(&queue, 4);
                it.launch(&queue, 5);
                it.sync_event(&it.event(&queue)).unwrap();
                assert_finished_in_order(it, &[4, 5]);
            });
            finish_backwards(it, 5);
        });
    })
}

fn events_order_two_queues() -> Outcome {
    on(MODELS, 450, |it| {
        let (first, second) = (it.queue(), it.queue());
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 4));
            it.callback(&first, 1);
            it.launch(&first, 2);
            it.wait_event(&second, &it.event(&first));
            it.launch(&second, 3);
            it.wait_event(&first, &it.event(&second));
            it.callback(&first, 4);
            it.sync(&first).unwrap();
            assert_eq!(it.driver.finished(), [1, 2, 3, 4]);
        });
    })
}

fn a_failure_is_reported_to_one_of_two_syncs() -> Outcome {
    on(MODELS, 450, |it| {
        let queue = it.queue();
        it.driver.reject(2);
        it.callback(&queue, 1);
        it.launch(&queue, 2);
        thread::scope(|scope| {
            let syncs = [(); 2].map(|()| scope.spawn(|| code(it.sync(&queue))));
            it.driver.finish(1);
            let failures = syncs.into_iter().filter_map(|sync| sync.join().unwrap().err());
            assert_eq!(failures.collect::<Vec<_>>(), [Errc::BACKEND_FAILURE]);
        });
    })
}

fn a_queue_with_work_is_on_the_busy_list() -> Outcome {
    on([Model::Timeline], 900, |it| {
        let (queue, busy) = (it.queue(), &it.runtime.scheduler.busy);
        it.driver.finish(1);
        it.launch(&queue, 1);
        queue.sync().unwrap();
        let is_listed = || busy.queues(|_| true).iter().any(|other| Arc::ptr_eq(other, &queue));
        thread::scope(|scope| {
            // Whoever reads the list takes idle queues off it.
            scope.spawn(is_listed);
            it.launch(&queue, 2);
            assert!(is_listed());
        });
        assert!(is_listed());
    })
}

/// Work that goes straight to the stream wakes nobody.
fn a_sleeper_never_misses_a_submission() -> Outcome {
    on([Model::Timeline], 1500, |it| {
        let queue = it.queue();
        it.driver.finish_all();
        thread::scope(|scope| {
            scope.spawn(|| queue.sync().unwrap());
            it.launch(&queue, 1);
        });
    })
}

/// Nor does the ticket that a shared queue issues for other libraries' work. To miss that, both
/// threads must stall at one exact point each, which usually takes a long run.
fn a_sleeper_never_misses_a_ticket_for_foreign_work() -> Outcome {
    on([Model::Timeline], 450, |it| {
        let queue = it.queue();
        thread::scope(|scope| {
            scope.spawn(|| queue.sync().unwrap());
            it.native_stream(&queue);
            queue.sync().unwrap();
        });
    })
}

fn the_native_stream_is_handed_out_behind_the_backlog() -> Outcome {
    on(TIMELINES, 450, |it| {
        let queue = it.queue();
        it.callback(&queue, 1);
        it.launch(&queue, 2);
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 6));
            scope.spawn(|| {
                it.callback(&queue, 5);
                it.launch(&queue, 6);
            });
            it.driver.launch_foreign(it.native_stream(&queue), 3, 0).unwrap();
            it.callback(&queue, 4);
        });
        it.sync(&queue).unwrap();
        assert_finished_in_order(it, &[1, 2, 3, 4]);
        assert_finished_in_order(it, &[2, 5, 6]);
    })
}

fn a_shared_queue_waits_for_an_event_in_a_backlog() -> Outcome {
    on(TIMELINES, 300, |it| {
        let (source, shared) = (it.queue(), it.queue());
        let stream = it.native_stream(&shared);
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 5));
            it.callback(&source, 1);
            it.callback(&source, 2);
            let event = it.event(&source);
            it.callback(&source, 4);
            it.wait_event(&shared, &event);
            it.driver.launch_foreign(stream, 3, 0).unwrap();
            it.launch(&source, 5);
            it.sync(&shared).unwrap();
            assert_finished_in_order(it, &[1, 2, 3]);
            it.sync(&source).unwrap();
            assert_finished_in_order(it, &[1, 2, 4, 5]);
        });
    })
}

/// The callback outlasts the sleepers, so nothing but the loss can wake them.
fn a_loss_wakes_every_sleeper() -> Outcome {
    on(MODELS, 600, |it| {
        let (running, blocked) = (it.queue(), it.queue());
        it.launch(&running, 1);
        it.callback(&blocked, 2);
        it.launch(&blocked, 3);
        thread::scope(|scope| {
            let queues = [&running, &blocked, &blocked];
            let syncs = queues.map(|queue| scope.spawn(|| code(it.sync(queue))));
            it.driver.lose_device();
            assert_eq!(syncs.map(|sync| sync.join().unwrap()), [Err(Errc::DEVICE_LOST); 3]);
        });
    })
}

fn assert_done_or_refused(outcome: offload_plugin_sdk::Result<()>) {
    assert!(matches!(code(outcome), Ok(()) | Err(Errc::UNSUPPORTED)));
}

/// The callback syncs a queue just as that queue comes to wait for the callback.
fn a_callback_never_waits_for_itself_through_an_event() -> Outcome {
    on(MODELS, 900, |it| {
        let (first, second) = (it.queue(), it.queue());
        let synced = second.clone();
        it.call(&first, move || assert_done_or_refused(synced.sync()));
        it.wait_event(&second, &it.event(&first));
        it.sync(&second).unwrap();
        it.sync(&first).unwrap();
    })
}

fn a_callback_never_waits_for_a_callback_that_waits_for_it() -> Outcome {
    on(MODELS, 450, |it| {
        let queues = [it.queue(), it.queue()];
        for (own, other) in [(0, 1), (1, 0)] {
            let other = queues[other].clone();
            it.call(&queues[own], move || assert_done_or_refused(other.sync()));
        }
        queues.iter().for_each(|queue| it.sync(queue).unwrap());
    })
}
