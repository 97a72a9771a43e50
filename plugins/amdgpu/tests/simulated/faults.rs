//! Whose memory fault it is, and what it is put down to.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;

use libloading::Library;
use offload_plugin_amdgpu::AmdgpuPlugin;
use offload_plugin_sdk::{Errc, Plugin};
use offload_test_support::Outcome;

use crate::common::hip;
use crate::gpu::{Gpu, limit_time, one};
use crate::{child, simulator};

const SOURCE: &str = "
    __gpu_kernel void nothing(void) {}
    __gpu_kernel void hold(volatile uint32_t *gate) { while (!*gate) __gpu_thread_suspend(); }";

/// As another user of ROCr, starts a copy between addresses where there is no memory.
fn fault_in_another_library(gpu: usize) -> Outcome {
    type Create = extern "C" fn(i64, u32, *const c_void, &mut u64) -> u32;
    type Copy = extern "C" fn(usize, usize, usize, usize, usize, u32, usize, u64) -> u32;
    // SAFETY: the signatures are those of ROCr's headers, and only the GPU follows the addresses.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        let (rocr, mut done) = (Library::new("libhsa-runtime64.so.1")?, 0);
        assert_eq!(rocr.get::<Create>("hsa_signal_create")?(1, 0, std::ptr::null(), &mut done), 0);
        let copy = rocr.get::<Copy>("hsa_amd_memory_async_copy")?;
        assert_eq!(copy(0x10_0000, gpu, 0x20_0000, gpu, 4096, 0, 0, done), 0);
    }
    Ok(())
}

fn wait_for_ever() -> ! {
    limit_time();
    loop {
        std::thread::park();
    }
}

pub fn foreign_after_listing() -> Outcome {
    fault_in_another_library(AmdgpuPlugin.adapters()?[0].info().native_handle.unwrap())?;
    wait_for_ever()
}

pub fn foreign_after_our_work() -> Outcome {
    let gpu = Gpu::with(SOURCE)?;
    let queue = gpu.queue();
    queue.launch(gpu.kernel(c"nothing"), one(), &[])?;
    queue.sync()?;
    fault_in_another_library(gpu.adapter.info().native_handle.unwrap())?;
    wait_for_ever()
}

pub fn foreign_during_our_work() -> Outcome {
    let gpu = Gpu::with(SOURCE)?;
    let queue = gpu.queue();
    queue.launch(gpu.kernel(c"hold"), one(), &[gpu.word().address()])?;
    fault_in_another_library(gpu.adapter.info().native_handle.unwrap())?;
    assert_eq!(queue.sync().unwrap_err().code(), Errc::DEVICE_LOST);
    Ok(())
}

pub fn another_library_s_fault_is_never_silent() -> Outcome {
    for (body, signal, words) in [
        ("faults::foreign_after_listing", Some(libc::SIGABRT), "Memory access fault by GPU"),
        ("faults::foreign_after_our_work", Some(libc::SIGABRT), "Memory access fault by GPU"),
        ("faults::foreign_during_our_work", None, "all work on an AMD GPU has stopped"),
    ] {
        let Output { status, stderr, .. } =
            child(&simulator()?, body)?.env("HSA_ENABLE_SDMA", "0").output()?;
        let said = String::from_utf8(stderr)?;
        assert!(status.signal() == signal && status.code().unwrap_or(0) == 0, "{body}: {said}");
        assert!(said.contains(words), "{body}: {said}");
    }
    Ok(())
}

/// Each kernel follows its hidden argument as ROCm's device library does, if it is told to.
const SERVED: &str = "
    #define HIDDEN(at) *((int *__attribute__((address_space(4))) *)__builtin_amdgcn_implicitarg_ptr())[at / 8]
    KERNEL void calls(long does) { if (does) HIDDEN(80) = 1; }
    KERNEL void allocates(long does) { if (does) HIDDEN(96) = 1; }
    KERNEL void stores(int *to) { *to = 1; }";

/// The loss after a kernel's launch, which lies between launches that do not use their services.
fn loss_after(name: &std::ffi::CStr, argument: usize) -> Outcome<String> {
    let gpu = Gpu::with("")?;
    let (queue, module) = (gpu.queue(), gpu.device.load(&hip(SERVED)?)?);
    let launch = |name, argument| queue.launch(&*module.kernel(name)?.unwrap(), one(), &[argument]);
    launch(c"calls", 0)?;
    launch(c"allocates", 0)?;
    queue.sync()?;
    launch(name, argument)?;
    let loss = launch(c"calls", 0).and_then(|()| queue.sync()).unwrap_err();
    assert_eq!(loss.code(), Errc::DEVICE_LOST);
    Ok(loss.details().into())
}

pub fn a_missing_hostcall_service_is_named() -> Outcome {
    let loss = loss_after(c"calls", 1)?;
    assert!(loss.contains("\"calls\"") && loss.contains("ROCm's hostcall"), "{loss}");
    Ok(())
}

pub fn a_missing_heap_is_named() -> Outcome {
    let loss = loss_after(c"allocates", 1)?;
    assert!(loss.contains("ROCm's heap") && !loss.contains("hostcall"), "{loss}");
    Ok(())
}

pub fn another_null_pointer_blames_no_service() -> Outcome {
    let loss = loss_after(c"stores", 0)?;
    assert!(loss.ends_with("the GPU has no memory at that address"), "{loss}");
    Ok(())
}
