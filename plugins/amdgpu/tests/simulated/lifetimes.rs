//! What ROCr holds on to, across a device's end, `fork` and the process's exit.

use std::collections::HashSet;
use std::fs;
use std::sync::OnceLock;

use offload_plugin_amdgpu::AmdgpuPlugin;
use offload_plugin_sdk::{Errc, Launch, MemoryKind, Plugin};
use offload_test_support::Outcome;

use crate::gpu::{Gpu, image, in_child, limit_time, one};
use crate::tour::{self, Devices, tour};

/// ROCr reads a destroyed queue when memory runs out. It gives no two queues the same id.
pub fn a_reopened_device_takes_its_old_queue() -> Outcome {
    let source = "__gpu_kernel void queue_id(uint64_t *id) {
        *id = ((__gpu_constant uint64_t *)__builtin_amdgcn_queue_ptr())[4];
    }";
    let (gpu, image) = (Gpu::with("")?, image(source, &["gfx1100"])?);
    let queue_id = || {
        let device = gpu.adapter.open()?;
        let (module, stream) = (device.load(&image)?, device.create_stream()?);
        let (kernel, id) = (module.kernel(c"queue_id")?.unwrap(), gpu.word());
        let arguments = &id.address().to_le_bytes();
        // SAFETY: the kernel writes within the word's page, and has finished before anything goes.
        unsafe { stream.launch(&*kernel, &Launch::new([1; 3], [1; 3], arguments)) }?;
        stream.timeline().unwrap().mark(false)?.wait()?;
        Outcome::Ok(id.get())
    };
    let first = queue_id()?;
    assert_ne!(first, 0);
    assert_eq!([queue_id()?, queue_id()?], [first; 2]);
    Ok(())
}

/// Each device pins for itself, so two may pin ranges that differ only in their length.
pub fn ranges_that_start_together_are_both_unpinned() -> Outcome {
    let gpu = Gpu::with("__gpu_kernel void store(uint32_t *word) { *word = 1; }")?;
    let (other, queue, store) = (gpu.adapter.open()?, gpu.queue(), gpu.kernel(c"store"));
    let start = Box::into_raw(Box::new([0_u32; 50])) as usize;
    let (short, long) = (start..start + 100, start..start + 200);
    // SAFETY: the words are never freed, and no work is queued when a range is unpinned.
    let alias = unsafe {
        other.pin(long.clone())?;
        let alias = gpu.device.pin(short.clone())?.unwrap();
        other.unpin(long);
        queue.launch(store, one(), &[alias])?;
        queue.sync()?;
        assert_eq!(*(start as *const u32), 1);
        gpu.device.unpin(short);
        alias
    };
    let outcome = queue.launch(store, one(), &[alias]).and_then(|()| queue.sync());
    assert!(outcome.unwrap_err().details().contains("memory fault"));
    Ok(())
}

/// The runtime lets a child start anew if its parent had shut down, but ROCr is never shut down.
pub fn a_child_of_fork_has_no_gpus() -> Outcome {
    let gpu = Gpu::with("")?;
    assert!(in_child("after fork", || {
        let reason = AmdgpuPlugin.adapters().map(drop).unwrap_err();
        reason.code() == Errc::UNSUPPORTED && reason.details().contains("fork")
    }));
    Ok(gpu.device.allocate(MemoryKind::Device, 1).map(drop)?)
}

/// The test's own threads exist before the GPU is listed.
pub fn new_threads_block_the_program_s_signals() -> Outcome {
    let threads = || {
        Outcome::Ok(HashSet::<_>::from_iter(
            fs::read_dir("/proc/self/task")?.flatten().map(|it| it.path()),
        ))
    };
    let before = threads()?;
    let Devices { gpu, placeholder, .. } = tour::start();
    tour(gpu?, placeholder, &tour::image()?)?;
    // Those that built the image may be ending.
    let statuses = threads()?.into_iter().filter(|thread| !before.contains(thread));
    let statuses =
        Vec::from_iter(statuses.filter_map(|it| fs::read_to_string(it.join("status")).ok()));
    assert!(statuses.len() >= 2);
    for status in statuses {
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:")).unwrap();
        let mask = u64::from_str_radix(mask.trim(), 16)?;
        let wanted = [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1];
        assert!(wanted.iter().all(|signal| mask >> (signal - 1) & 1 == 1), "{status}");
    }
    Ok(())
}

/// Lists the GPU, and arranges for tours at exit. A handler that is older than ROCr runs after
/// ROCr's own static destructors.
fn tour_at_exit() -> Outcome<(Devices, &'static [u8])> {
    static IMAGE: OnceLock<Vec<u8>> = OnceLock::new();
    extern "C" fn tours() {
        for _ in 0..2 {
            let Devices { gpu, placeholder, .. } = tour::start();
            tour(gpu.unwrap(), placeholder, IMAGE.get().unwrap()).unwrap();
            // So that the second round opens the device anew.
            while offload_runtime::shut_down().is_ok() {}
        }
    }
    limit_time();
    let image = tour::image()?;
    // SAFETY: the function is part of this program, and freed memory may hold anything.
    unsafe {
        libc::atexit(tours);
        libc::mallopt(libc::M_PERTURB, 0xa5);
    }
    Ok((tour::start(), IMAGE.get_or_init(|| image)))
}

pub fn the_gpu_works_on_while_the_process_exits() -> Outcome {
    let (Devices { gpu, placeholder, .. }, image) = tour_at_exit()?;
    Ok(tour(gpu?, placeholder, image)?)
}

pub fn the_gpu_can_be_first_used_while_the_process_exits() -> Outcome {
    Ok(tour_at_exit()?.0.gpu.map(drop)?)
}
