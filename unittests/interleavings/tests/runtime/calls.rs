//! Whole calls of the API: what callbacks may call, and calls that race with a destruction.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::thread;

use offload_abi::{AllocType, DeviceHandle, QueueHandle, QueueInfo};
use offload_plugin_sdk::{Errc, Plugin, Result};
use offload_test_support::{Outcome, Trial, trials};

use crate::fixture::{Audit, code};
use crate::mock::{self, Driver, Model};
use crate::{api, explore};

pub fn all() -> Vec<Trial> {
    trials![
        a_held_callback_never_enters_a_driver_that_waits_for_it,
        a_callback_is_held_through_an_event_too,
        a_call_that_is_under_way_ends_although_its_callback_comes_to_be_held,
        a_stream_is_not_held_for_another_plugins_hold_that_needs_its_driver,
        a_queue_is_destroyed_as_its_stream_is_asked_for,
        a_shutdown_outlasts_the_calls_under_way,
    ]
}

std::thread_local! {
    /// For the next `olInit`. All of shuttle's threads share it.
    static DRIVERS: RefCell<Vec<Arc<Driver>>> = const { RefCell::new(Vec::new()) };
}

pub fn search_path() -> OsString {
    OsString::new()
}

pub fn find<'a>(_: &OsStr, _: impl Iterator<Item = &'a str>) -> Vec<(String, Box<dyn Plugin>)> {
    let plugin = |driver| ("mock".into(), Box::new(mock::Plugin(driver)) as _);
    DRIVERS.take().into_iter().map(plugin).collect()
}

/// Runs `scenario` after `olInit`, with a plugin for each model, and then shuts down unless it has.
pub fn with_library<const N: usize>(
    models: [Model; N],
    scenario: impl FnOnce([(Arc<Driver>, DeviceHandle); N]),
) {
    let drivers = models.map(Driver::new);
    let _audits = drivers.clone().map(Audit);
    DRIVERS.set(drivers.to_vec());
    api::init().unwrap();
    let mut devices = Vec::new();
    api::iterate_devices(|device| {
        devices.push(device);
        true
    });
    scenario(std::array::from_fn(|index| (drivers[index].clone(), devices[index])));
    if api::is_initialized() {
        api::shut_down().unwrap();
    }
}

fn initialized(schedules: usize, scenario: fn(&Driver, DeviceHandle)) -> Outcome {
    explore(schedules, move || {
        with_library([Model::Cuda], |[(driver, device)]| scenario(&driver, device));
    })
}

#[track_caller]
fn assert_done_or<T>(refusal: Errc, outcome: Result<T>) {
    assert_eq!(code(outcome).err().unwrap_or(refusal), refusal);
}

pub fn native_stream(queue: QueueHandle) -> Result<()> {
    api::get_queue_info(queue, QueueInfo::NATIVE_HANDLE).map(drop)
}

/// Enqueues a callback that makes calls which may be refused, and calls which may not.
fn call_the_api_from(queue: QueueHandle, device: DeviceHandle) {
    let block = api::mem_alloc(device, AllocType::DEVICE, 8).unwrap();
    let (other, program) = (api::create_queue(device), api::create_program(device, mock::IMAGE));
    let callback = move || {
        let (other, program) = (other.unwrap(), program.unwrap());
        assert_done_or(Errc::UNSUPPORTED, api::mem_fill(Some(other), block, &[1], 1));
        assert_done_or(Errc::UNSUPPORTED, api::create_program(device, mock::IMAGE));
        api::query_queue(other).unwrap();
        api::mem_free(block).unwrap();
        api::destroy_program(program).unwrap();
        api::destroy_queue(other).unwrap();
    };
    api::launch_host_function_once(queue, callback).unwrap();
}

/// The callback may be running when the stream is asked for.
fn a_held_callback_never_enters_a_driver_that_waits_for_it() -> Outcome {
    initialized(300, |driver, device| {
        let queue = api::create_queue(device).unwrap();
        thread::scope(|scope| {
            call_the_api_from(queue, device);
            scope.spawn(|| driver.stall().unwrap());
            native_stream(queue).unwrap();
            api::create_program(device, mock::IMAGE).unwrap();
        });
        api::sync_queue(queue).unwrap();
    })
}

fn a_callback_is_held_through_an_event_too() -> Outcome {
    initialized(300, |driver, device| {
        let [source, shared] = [(); 2].map(|()| api::create_queue(device).unwrap());
        thread::scope(|scope| {
            call_the_api_from(source, device);
            scope.spawn(|| {
                native_stream(shared).unwrap();
                driver.stall().unwrap();
            });
            api::wait_events(shared, &[api::create_event(source).unwrap()]).unwrap();
            driver.stall().unwrap();
        });
        [shared, source].into_iter().for_each(|queue| api::sync_queue(queue).unwrap());
    })
}

/// The trimming needs a marker on the shared queue.
fn a_call_that_is_under_way_ends_although_its_callback_comes_to_be_held() -> Outcome {
    initialized(300, |_, device| {
        let [queue, shared] = [(); 2].map(|()| api::create_queue(device).unwrap());
        let block = api::mem_alloc(device, AllocType::DEVICE, 8).unwrap();
        native_stream(shared).unwrap();
        api::mem_free(block).unwrap();
        let trim = move || assert_done_or(Errc::UNSUPPORTED, api::mem_trim(device));
        api::launch_host_function_once(queue, trim).unwrap();
        native_stream(queue).unwrap();
        api::sync_queue(queue).unwrap();
    })
}

/// The other plugin's stream is held for a copy that calls the first driver.
fn a_stream_is_not_held_for_another_plugins_hold_that_needs_its_driver() -> Outcome {
    explore(90, || {
        with_library([Model::Cuda, Model::Timeline], |[(driver, device), (_, other)]| {
            let [queue, source] = [device, other].map(|it| api::create_queue(it).unwrap());
            let [from, to] = [device, other].map(|it| api::mem_alloc(it, AllocType::DEVICE, 8));
            [queue, source].into_iter().for_each(|queue| native_stream(queue).unwrap());
            // SAFETY: both are allocations.
            unsafe { api::memcpy(Some(source), to.unwrap(), other, from.unwrap(), device, 8) }
                .unwrap();
            api::wait_events(queue, &[api::create_event(source).unwrap()]).unwrap();
            driver.stall().unwrap();
        });
    })
}

/// A queue that stayed shared would keep its device open.
fn a_queue_is_destroyed_as_its_stream_is_asked_for() -> Outcome {
    initialized(600, |_, device| {
        let queue = api::create_queue(device).unwrap();
        api::launch_host_function_once(queue, || {}).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert_done_or(Errc::INVALID_QUEUE, native_stream(queue)));
            api::destroy_queue(queue).unwrap();
        });
    })
}

fn a_shutdown_outlasts_the_calls_under_way() -> Outcome {
    initialized(600, |_, device| {
        let work = || {
            let queue = api::create_queue(device)?;
            let block = api::mem_alloc(device, AllocType::DEVICE, 8)?;
            let free = move || assert_done_or(Errc::UNINITIALIZED, api::mem_free(block));
            api::mem_fill(Some(queue), block, &[1], 1)?;
            api::launch_host_function_once(queue, free)?;
            api::sync_queue(queue)
        };
        thread::scope(|scope| {
            scope.spawn(|| assert_done_or(Errc::UNINITIALIZED, work()));
            api::shut_down().unwrap();
        });
    })
}
