//! The safe API on the CPU device and on the simulated CUDA driver.

mod buffers;
mod graphs;
mod launches;
mod lifetimes;
mod lost;

use std::collections::HashMap;
use std::env;
use std::fmt::Debug;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex};

use offload::{Buffer, Device, DeviceKind, ErrorKind, Event, HostBuffer, Kernel, Pending};
use offload::{Graph, Program, Queue, Recording};
use offload_device_bins::{self as device_bins, Emit, Options};
use offload_test_support::{Outcome, Stop, missing, run, trial};

const HAS_SIMULATOR: &str = "OFFLOAD_TEST_HAS_SIMULATOR";

const _: fn() = || {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Device, Queue, Event, Program, Kernel, offload::Error)>();
    is_shareable::<(Buffer<u8>, HostBuffer<u8>, Pending<u8>, Graph, Recording)>();
};

macro_rules! on_each_device {
    ($($test:path),* $(,)?) => {
        vec![$(
            trial(concat!("cpu::", stringify!($test)), || $test(first(DeviceKind::Cpu))),
            trial(concat!("cuda::", stringify!($test)), || $test(first(DeviceKind::Gpu))),
        )*]
    };
}

fn main() -> ExitCode {
    if env::var_os(HAS_SIMULATOR).is_none() {
        // The loader reads its search path when a process starts.
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(env::args_os().skip(1)).env(HAS_SIMULATOR, "1");
        again.env("LD_LIBRARY_PATH", offload_cuda_sim::library_dir());
        panic!("cannot start again: {}", again.env("OFFLOAD_PLUGINS", "cuda,host").exec());
    }
    if env::args().nth(1).as_deref() == Some(lost::IN_CHILD) {
        lost::lose_the_device().unwrap();
        return ExitCode::SUCCESS;
    }

    let mut trials = on_each_device![
        buffers::reused_memory_starts_as_zeros,
        buffers::random_edits_match_a_vector,
        buffers::ranges_outside_are_refused,
        buffers::empty_and_odd_elements_work,
        buffers::large_copies_arrive_whole,
        buffers::globals_are_typed_and_lent_once,
        graphs::a_graph_runs_at_each_launch_and_not_before,
        graphs::a_graph_keeps_what_it_names,
        graphs::a_graph_s_buffers_stay_on_its_queue,
        graphs::another_queue_never_copies_a_half_written_buffer,
        graphs::an_update_changes_later_launches,
        graphs::a_failed_recording_leaves_nothing,
        graphs::a_graph_s_assert_is_reported_for_each_launch,
        graphs::a_batching_queue_keeps_its_order,
        graphs::temporary_buffers_share_memory_in_their_queue_s_order,
        graphs::temporary_buffers_may_be_empty_or_widely_aligned,
        launches::arguments_of_every_size_arrive,
        launches::wrong_arguments_and_grids_are_refused,
        launches::kernels_reach_host_buffers,
        launches::grids_carry_shared_memory_and_cooperation,
        launches::an_assert_is_reported_once,
        launches::wrong_images_and_names_are_refused,
        launches::timed_events_measure_a_wait,
        lifetimes::a_pinned_slice_is_read_before_write_returns,
        lifetimes::dropped_and_forgotten_copies_touch_no_live_memory,
        lifetimes::everything_may_be_dropped_under_queued_work,
        lifetimes::a_moved_buffer_keeps_its_order,
        lifetimes::a_global_keeps_its_order_between_buffers,
        lifetimes::a_copy_is_in_the_order_of_both_queues,
        lifetimes::a_panicking_host_function_is_reported,
        lifetimes::a_host_function_cannot_wait_for_itself,
        lifetimes::a_program_dropped_in_a_host_function_is_destroyed,
        lifetimes::threads_share_a_queue_and_a_buffer,
    ];
    trials.extend(offload_test_support::trials![
        devices_are_listed_with_the_cpu_last,
        lost::a_lost_device_gives_errors_and_hangs_nothing,
    ]);
    run(trials)
}

fn devices_are_listed_with_the_cpu_last() -> Outcome {
    let devices = offload::devices()?;
    let facts = |device: &Device| (device.info().kind, device.info().target.as_str());
    let (gpu, cpu) = ((DeviceKind::Gpu, "sm_90"), (DeviceKind::Cpu, "host"));
    assert_eq!(devices.iter().map(facts).collect::<Vec<_>>(), [gpu, gpu, cpu]);
    assert_eq!(devices, offload::devices()?);
    assert_ne!(devices[0], devices[1]);

    let info = devices[0].info();
    assert_eq!((info.compute_units, info.lanes, info.max_group_size), (4, 32, 1024));
    assert_eq!((info.memory_bytes, info.shared_memory_bytes), (4 << 30, 48 << 10));
    assert!(!info.name.is_empty() && !info.name.contains('\0'));
    Ok(())
}

fn first(kind: DeviceKind) -> Device {
    offload::devices().unwrap().into_iter().find(|device| device.info().kind == kind).unwrap()
}

/// `kernels.c`, built once for each target.
fn image(device: Device) -> Outcome<Vec<u8>> {
    static BUILT: LazyLock<Mutex<HashMap<&str, Vec<u8>>>> = LazyLock::new(Mutex::default);
    let (mut built, target) = (BUILT.lock().unwrap(), device.info().target.as_str());
    if !built.contains_key(target) {
        let mut options = Options::default();
        // The simulator runs no machine code.
        options.emit = Some(Emit::Ptx);
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels.c").as_ref();
        let image = device_bins::build(source, &[target.parse()?], &options);
        let image = image.map_err(|error| match error {
            device_bins::Error::ToolMissing { tool, .. } => missing(tool, error),
            _ => Stop::from(error),
        })?;
        built.insert(target, image.bytes);
    }
    Ok(built[target].clone())
}

fn load(device: Device) -> Outcome<Program> {
    // SAFETY: the image is that of `kernels.c`.
    Ok(unsafe { Program::load(device, &image(device)?) }?)
}

/// Holds up the queue's later work until the result is dropped.
fn hold(queue: &Queue) -> Outcome<Sender<()>> {
    let (release, released) = mpsc::channel();
    queue.host_function(move || _ = released.recv())?;
    Ok(release)
}

#[track_caller]
fn assert_refused<T: Debug>(result: offload::Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}
