//! Order, failures and the loss of a device.

use std::sync::mpsc;
use std::thread;

use offload_plugin_sdk::Errc;

use super::fixture::{Fixture, code};
use super::mock::Model;
use super::{MODELS, TIMELINES, eventually, linger, on};

#[test]
fn kernels_and_callbacks_take_turns_in_order() {
    on(MODELS, |it| {
        let queue = it.queue();
        for tag in [1, 3, 5] {
            it.launch(&queue, tag);
            it.callback(&queue, tag + 1);
        }
        (2..=6).for_each(|tag| it.driver.finish(tag));
        linger();
        assert_eq!((it.driver.finished(), queue.is_idle()), (vec![], Ok(false)));
        it.driver.finish(1);
        it.sync(&queue).unwrap();
        assert_eq!((it.driver.finished(), queue.is_idle()), (vec![1, 2, 3, 4, 5, 6], Ok(true)));
    });
}

#[test]
fn work_behind_a_callback_runs_without_a_further_call() {
    on(MODELS, |it| {
        let queue = it.queue();
        it.callback(&queue, 1);
        it.launch(&queue, 2);
        it.destroy_queue(queue);
        it.driver.finish_all();
        eventually(|| it.driver.finished() == [1, 2]);
    });
}

#[test]
fn an_event_covers_earlier_work_and_no_more() {
    on(MODELS, |it| {
        let queue = it.queue();
        let before = it.event(&queue);
        it.launch(&queue, 1);
        let between = it.event(&queue);
        it.launch(&queue, 2);
        assert_eq!([&before, &between].map(|event| it.is_complete(event)), [true, false]);
        it.driver.finish(1);
        it.sync_event(&between).unwrap();
        assert_eq!((it.driver.finished(), queue.is_idle()), (vec![1], Ok(false)));
    });
}

#[test]
fn a_queue_waits_for_an_event_behind_a_kernel_or_a_callback() {
    for enqueue in [Fixture::launch, Fixture::callback] {
        on(MODELS, |it| {
            let (first, second) = (it.queue(), it.queue());
            enqueue(it, &first, 1);
            it.wait_event(&second, &it.event(&first));
            it.launch(&first, 3);
            it.launch(&second, 2);
            it.driver.finish(2);
            linger();
            it.driver.finish(1);
            it.sync(&second).unwrap();
            assert_eq!(it.driver.finished(), [1, 2]);
        });
    }
}

#[test]
fn blocked_callbacks_hold_up_only_their_own_queues() {
    on(MODELS, |it| {
        let blocked: Vec<_> = (1..=20).map(|tag| (tag, it.queue())).collect();
        blocked.iter().for_each(|(tag, queue)| it.callback(queue, *tag));
        blocked.iter().for_each(|(tag, _)| it.driver.await_begun(*tag));
        let queue = it.queue();
        it.callback(&queue, 21);
        it.launch(&queue, 22);
        (21..=22).for_each(|tag| it.driver.finish(tag));
        it.sync(&queue).unwrap();
        assert_eq!(it.driver.finished(), [21, 22]);
    });
}

#[test]
fn another_librarys_work_keeps_its_place_in_a_shared_queue() {
    on(TIMELINES, |it| {
        let queue = it.queue();
        it.callback(&queue, 1);
        it.launch(&queue, 2);
        let stream = it.native_stream(&queue);
        it.driver.launch_foreign(stream, 3, 0).unwrap();
        it.callback(&queue, 4);
        it.driver.launch_foreign(stream, 5, 0).unwrap();
        [2, 3, 4].into_iter().for_each(|tag| it.driver.finish(tag));
        linger();
        it.driver.finish(1);
        eventually(|| it.driver.finished().len() == 4);
        assert_eq!(queue.is_idle(), Ok(false));
        it.driver.finish(5);
        it.sync(&queue).unwrap();
        assert_eq!(it.driver.finished(), [1, 2, 3, 4, 5]);
    });
}

#[test]
fn a_callback_cannot_sync_its_own_queue() {
    on(MODELS, |it| {
        let (queue, (sender, outcome)) = (it.queue(), mpsc::channel());
        let own = queue.clone();
        it.call(&queue, move || sender.send(code(own.sync())).unwrap());
        assert_eq!(outcome.recv(), Ok(Err(Errc::UNSUPPORTED)));
        it.sync(&queue).unwrap();
    });
}

#[test]
fn a_sync_reports_the_first_failure_once_and_an_event_for_ever() {
    on(MODELS, |it| {
        let queue = it.queue();
        (2..=3).for_each(|tag| it.driver.reject(tag));
        it.callback(&queue, 1);
        let before = it.event(&queue);
        (2..=4).for_each(|tag| it.launch(&queue, tag));
        let after = it.event(&queue);
        it.driver.finish_all();
        assert_eq!(it.sync(&queue).unwrap_err().details(), "kernel 2 is rejected");
        assert_eq!(it.sync(&queue), Ok(()));
        assert_eq!(it.driver.finished(), [1, 4]);
        let outcomes = [&before, &after, &after, &it.event(&queue)].map(|it| code(it.sync()));
        let failure = Err(Errc::BACKEND_FAILURE);
        assert_eq!(outcomes, [Ok(()), failure, failure, Ok(())]);
    });
}

#[test]
fn a_failure_that_the_launch_returns_is_not_reported_again() {
    on(TIMELINES, |it| {
        let queue = it.queue();
        it.driver.reject(1);
        assert_eq!(code(it.try_launch(&queue, 1)), Err(Errc::BACKEND_FAILURE));
        assert_eq!(it.sync(&queue), Ok(()));
    });
}

#[test]
fn a_lost_device_wakes_every_sleeper() {
    on(MODELS, |it| {
        let (running, blocked) = (it.queue(), it.queue());
        it.launch(&running, 1);
        it.callback(&blocked, 2);
        it.callback(&blocked, 3);
        let event = it.event(&blocked);
        it.driver.await_begun(2);
        thread::scope(|scope| {
            let sleepers = [
                scope.spawn(|| it.sync(&running)),
                scope.spawn(|| it.sync(&blocked)),
                scope.spawn(|| it.sync_event(&event)),
            ];
            eventually(|| it.driver.sleepers() > 0);
            linger();
            it.driver.lose_device();
            let outcomes = sleepers.map(|sleeper| code(sleeper.join().unwrap()));
            assert_eq!(outcomes, [Err(Errc::DEVICE_LOST); 3]);
        });
        assert_eq!(code(it.try_launch(&running, 4)), Err(Errc::DEVICE_LOST));
        assert_eq!(code(it.try_allocate(8)), Err(Errc::DEVICE_LOST));
        // The running callback ends, and the next is skipped.
        it.driver.finish_all();
        it.runtime.scheduler.busy.wait_for(|_| true).unwrap();
        assert_eq!(it.driver.finished(), [2]);
    });
}

#[test]
fn a_destroyed_queues_stream_is_reused_only_when_it_is_idle() {
    on([Model::Timeline], |it| {
        let first = it.queue();
        it.launch(&first, 1);
        it.destroy_queue(first);
        let _second = it.queue();
        assert_eq!(it.driver.streams_created(), 2);
        it.driver.finish(1);
        let _third = it.queue();
        assert_eq!(it.driver.streams_created(), 2);
    });
}
