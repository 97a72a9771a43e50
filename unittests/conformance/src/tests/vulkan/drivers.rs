//! What the drivers of GPUs need, and what they would do to the process.

use std::fs;

use crate::prelude::*;

/// A function of the stand-in loader.
///
/// # Safety
/// `F` is its type.
pub unsafe fn find_stand_in<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the plugin has loaded it already, and only the stand-in, which stays, has such names.
    unsafe {
        let loader = libloading::Library::new("libvulkan.so.1").ok();
        loader.and_then(|loader| Some(*loader.get(format!("offload_vulkan_sim_{name}")).ok()?))
    }
}

/// The same for a trial that is skipped without it.
///
/// # Safety
/// `F` is its type.
pub unsafe fn stand_in<F: Copy>(name: &str) -> F {
    // SAFETY: the caller's promise is the same.
    unsafe { find_stand_in(name) }.unwrap_or_else(|| skip("only the stand-in loader can tell"))
}

pub fn only_launches_known_to_be_brief_share_a_submission(d: &Device) {
    // SAFETY: that is its type.
    let most_launches: extern "C" fn() -> usize = unsafe { stand_in("most_launches") };
    d.needs(Feature::WaitingKernels);
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(1));
    // Lavapipe compiles nothing while a kernel runs.
    program.kernel("store").run(ONE, &args![&result, 0u32]);
    // Behind a running kernel, so that none of them is seen to finish.
    let most_of = |groups, values: Range<u32>| {
        let busy = d.occupy(&queue);
        most_launches();
        for value in values.clone() {
            queue.launch(program.kernel("store"), shape(groups, 1), &args![&result, value]);
        }
        drop(busy);
        queue.sync();
        let most = most_launches();
        assert_eq!(result.read(), [values.end - 1]);
        most
    };
    assert_eq!(most_of(1, 300..400), 1, "a new kernel may take any time");
    // A busy machine may make it seem long for a while.
    eventually(|| {
        for _ in 0..3 {
            queue.launch(program.kernel("store"), ONE, &args![&result, 300u32]);
            queue.sync();
        }
        let most = most_of(1, 300..500);
        assert!(most <= 64, "{most}");
        most > 1
    });
    assert_eq!(most_of(1, 20_000..20_100), 1, "a larger argument may make it long");
    assert_eq!(most_of(8, 300..400), 1, "so may more groups");
}

pub fn lanes_are_fixed_where_a_kernel_can_tell(d: &Device) {
    // SAFETY: that is its type.
    let fixed_lanes: extern "C" fn() -> u32 = unsafe { stand_in("fixed_lanes") };
    // SAFETY: the same.
    let vary_lanes: extern "C" fn() = unsafe { stand_in("vary_lanes") };
    ok!(olShutDown());
    vary_lanes();
    ok!(olInit());
    let d = d.find_again();
    let (lanes, result) = (d.info::<u32>(DeviceInfo::NUM_LANES), d.zeros::<u32>(1));
    d.program(&LANE_COUNT).kernel("count_lanes").run(shape(1, 3), &args![&result]);
    assert_eq!((result.read(), fixed_lanes()), (vec![lanes], lanes));
    d.program(&GLSL).kernel("main").run(with_shared(1, 1, 4), &args![1f32, &result]);
    assert_eq!(fixed_lanes(), 0);
}

pub fn hidden_gpus_are_not_listed(_: &Device) {
    // SAFETY: that is its type.
    let set_vendor: extern "C" fn(u32) = unsafe { stand_in("set_vendor") };
    let count = || devices().iter().filter(|d| d.backend == PlatformBackend::VULKAN).count();
    if count() > 1 {
        skip("it takes a machine with one Vulkan device");
    }
    for (vendor, own, other) in [
        (0x10de, "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
        (0x1002, "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    ] {
        for (list, listed) in [("", 0), ("-1", 0), ("1", 0), ("0", 1)] {
            ok!(olShutDown());
            set_vendor(vendor);
            set_variable(own, list);
            set_variable(other, "");
            ok!(olInit());
            assert_eq!(count(), listed, "{own}={list}");
        }
    }
}

/// A thread that did not block the signal would take it, and end the process.
pub fn threads_leave_signals_to_the_program(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(1));
    (0..100u32).for_each(|i| queue.launch(program.kernel("store"), ONE, &args![&result, i]));
    queue.sync();
    let mut taken = 0;
    // SAFETY: the set is initialised before it is read, and the signal goes to this process.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
        libc::kill(libc::getpid(), libc::SIGTERM);
        pause();
        libc::sigwait(&set, &mut taken);
    }
    assert_eq!((taken, result.read()), (libc::SIGTERM, vec![99]));
}

pub fn debug_information_with_forward_references_loads(d: &Device) {
    let image = include_bytes!("../../../kernels/vulkan/forward_references.spv");
    let (program, sum) = (d.load(image).unwrap(), d.upload(&[100u32]));
    program.kernel("main").run(shape(1, 8), &args![&sum]);
    assert_eq!(sum.read(), [128]);
}

pub fn image_too_large_for_the_memory_is_refused(d: &Device) {
    const OP_CAPABILITY_SHADER: [u32; 2] = [2 << 16 | 17, 1];
    let mut image = d.image(&BASIC);
    image.splice(20..20, bytemuck::cast_slice(&OP_CAPABILITY_SHADER).repeat(2 << 20));
    let sizes = fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: the limit is initialised before it is read, and is put back.
    let refusal = unsafe {
        let mut limit = std::mem::zeroed();
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        let rlim_cur = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + (64 << 20);
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, ..limit });
        let refusal = d.load(&image).map(drop);
        libc::setrlimit(libc::RLIMIT_AS, &limit);
        refusal
    };
    refusal.fails_with(Errc::OUT_OF_RESOURCES).mentions(&["SPIR-V"]);
}
