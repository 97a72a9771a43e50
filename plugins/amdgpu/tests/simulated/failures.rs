//! An HSA runtime that fails or lacks a function, and a kernel driver that is short of memory.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::{fs, ptr};

use libloading::os::unix::Library;
use offload_abi::AllocType;
use offload_plugin_sdk::{Errc, Error};
use offload_runtime as ol;
use offload_test_support::Outcome;

use crate::gpu::{Gpu, in_child, limit_time};
use crate::stand_in::{self, FUNCTIONS};
use crate::tour::{self, Devices, tour};

/// Runs a first tour of the GPU through `disturb`, and gives why that failed or there is no GPU.
/// Whatever happened, the next tour and the CPU device have to work.
fn survive(
    image: &[u8],
    disturb: impl FnOnce(&dyn Fn() -> ol::Result<()>) -> ol::Result<()>,
) -> Option<Error> {
    let Devices { gpu, cpu, placeholder } = tour::start();
    let failure = disturb(&|| tour(gpu.clone()?, placeholder, image)).err();
    gpu.into_iter().chain([cpu]).for_each(|device| tour(device, placeholder, image).unwrap());
    ol::shut_down().unwrap();
    failure
}

pub fn each_call_fails_in_turn() -> Outcome {
    let (image, file) = (tour::image()?, stand_in::build()?);
    // SAFETY: the library has no constructor, defines these variables, and outlives their use.
    let (_library, countdown, objects, failed) = unsafe {
        let library = Library::new(file.path())?;
        let [countdown, objects] =
            ["countdown", "objects"].map(|name| *library.get::<&AtomicI64>(name).unwrap());
        let failed = *library.get::<*const *const c_char>("failed")?;
        (library, countdown, objects, failed)
    };
    let fail = |call| {
        countdown.store(call, SeqCst);
        let failure = survive(&image, |tour| (tour(), countdown.store(0, SeqCst)).0);
        assert_eq!(objects.load(SeqCst), 0);
        // SAFETY: it is null or a literal, and no call is running.
        let function = unsafe { (*failed).as_ref().map(|name| CStr::from_ptr(name)) };
        // The plugin does without some answers, and the runtime repeats an allocation.
        if let Some(failure) = failure {
            let (code, cause) = match function.unwrap().to_str().unwrap() {
                "hsa_init" => (Errc::UNSUPPORTED, "no driver"),
                function => (Errc::OUT_OF_RESOURCES, function),
            };
            assert!(failure.code() == code && failure.details().contains(cause), "{failure:?}");
        }
        function.is_some()
    };
    let calls = (1..).take_while(|&call| in_child(&format!("call {call}"), || fail(call))).count();
    assert!(calls > FUNCTIONS.len(), "{calls}");
    Ok(())
}

pub fn each_function_is_missing_in_turn() -> Outcome {
    let file = stand_in::build()?;
    let whole = fs::read(&file)?;
    for (function, _) in FUNCTIONS {
        let (mut bytes, name) = (whole.clone(), format!("{function}\0"));
        // The dynamic symbols' names come first.
        bytes[whole.windows(name.len()).position(|text| text == name.as_bytes()).unwrap()] = b'x';
        fs::write(&file, bytes)?;
        assert!(in_child(function, || {
            // SAFETY: the library has no constructor.
            let _library = unsafe { Library::new(file.path()) }.unwrap();
            let reason = tour::start().gpu.unwrap_err();
            reason.details().ends_with(&format!("is too old: it has no {function}"))
        }));
    }
    Ok(())
}

pub fn the_kernel_refuses_each_request_in_turn() -> Outcome {
    limit_time();
    let (image, process) = (tour::image()?, Library::this());
    // SAFETY: the simulator's manual gives the signature.
    let refuse = unsafe { process.get::<extern "C" fn(u64) -> u64>("amdgpu_sim_refuse") }?;
    // ROCr itself does not survive a refusal while it starts, or sets up its own queues.
    assert_eq!(survive(&image, |tour| tour()), None);
    let mut failures = 0;
    for request in 1.. {
        let mut left = 0;
        refuse(request);
        if let Some(failure) = survive(&image, |tour| (tour(), left = refuse(0)).0) {
            // ROCr does not say why it cannot lock memory.
            let is_lock = failure.details().contains("hsa_amd_memory_lock_to_pool");
            assert!(failure.code() == Errc::OUT_OF_RESOURCES || is_lock, "{request}: {failure:?}");
            failures += 1;
        }
        if left > 0 {
            break;
        }
    }
    assert!(failures > 0);
    Ok(())
}

pub fn memory_is_exhausted_and_comes_back() -> Outcome {
    limit_time();
    let gpu = tour::start().gpu?;
    // The GPU has 8 GiB. What the pool keeps of one size has to be given up for the next.
    for (size, fitting) in [(3 << 30, 2), (1 << 30, 7), (5 << 30, 1)] {
        let allocate = || ol::mem_alloc(gpu, AllocType::DEVICE, size);
        let blocks = (0..fitting).map(|_| allocate()).collect::<ol::Result<Vec<_>>>()?;
        let failure = allocate().unwrap_err();
        assert_eq!(failure.code(), Errc::OUT_OF_RESOURCES);
        assert!(failure.details().contains(&format!("{size} bytes")), "{failure}");
        blocks.into_iter().try_for_each(ol::mem_free)?;
    }
    Ok(())
}

pub fn an_image_too_large_to_copy_is_refused() -> Outcome {
    let gpu = Gpu::with("")?;
    // The zeros behind the code object are never touched.
    let (code, mut image) = (crate::gpu::image("", &["gfx1100"])?, vec![0; 1 << 30]);
    image[..code.len()].copy_from_slice(&code);
    let pages: u64 = fs::read_to_string("/proc/self/statm")?.split(' ').next().unwrap().parse()?;
    let limit =
        libc::rlimit { rlim_cur: pages * 4096 + (256 << 20), rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it only sets a limit.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    assert_eq!(gpu.device.load(&image).map(drop).unwrap_err().code(), Errc::OUT_OF_RESOURCES);
    Ok(gpu.device.load(&code).map(drop)?)
}

pub fn memory_that_cannot_be_pinned_is_explained() -> Outcome {
    let gpu = Gpu::with("")?;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the kernel picks an unused range.
    let read_only = unsafe { libc::mmap(ptr::null_mut(), 4096, libc::PROT_READ, flags, -1, 0) };
    for start in [read_only as usize + 8, 4096] {
        // SAFETY: neither range gets pinned.
        let failure = unsafe { gpu.device.pin(start..start + 100) }.unwrap_err();
        assert_eq!(failure.code(), Errc::INVALID_ARGUMENT);
        assert!(failure.details().starts_with(&format!("the 100 bytes at {start:#x} are not")));
    }
    Ok(())
}
