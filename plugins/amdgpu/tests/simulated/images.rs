//! Code objects from plain clang.

use offload_plugin_sdk::{Errc, Launch};
use offload_test_support::Outcome;

use crate::common::{clang, hip};
use crate::gpu::{Gpu, one};

const SOURCE: &str = "__gpu_kernel void k(uint8_t *out) {
    uint32_t id = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
    out[id] = __gpu_lane_id() + __gpu_num_blocks(0);
}";

pub fn every_version_and_wavefront_size_runs() -> Outcome {
    let gpu = Gpu::with("")?;
    let queue = gpu.queue();
    for (flags, lanes) in [
        ("-mcpu=gfx1100 -mcode-object-version=4", 32),
        ("-mcpu=gfx1100 -mcode-object-version=5", 32),
        ("-mcpu=gfx1100 -mcode-object-version=6 -O0", 32),
        ("-mcpu=gfx1100 -mwavefrontsize64", 64),
        ("-mcpu=gfx11-generic", 32),
    ] {
        let module = gpu.device.load(&clang(&[SOURCE], flags)?)?;
        let (kernel, out) = (module.kernel(c"k")?.unwrap(), gpu.bytes(3 * 128));
        let shape = Launch::new([3, 1, 1], [128, 1, 1], &[]);
        queue.launch(&*kernel, shape, &[out.as_ptr() as usize])?;
        queue.sync()?;
        assert_eq!(out, Vec::from_iter((0..3 * 128).map(|id| (id % lanes + 3) as u8)), "{flags}");
    }
    Ok(())
}

pub fn code_for_another_gpu_is_refused() -> Outcome {
    let gpu = Gpu::with("")?;
    let rank = |target| {
        Outcome::Ok(gpu.adapter.check_image(&clang(&[SOURCE], &format!("-mcpu={target}"))?))
    };
    assert!(rank("gfx1100")?? > rank("gfx11-generic")??);
    for target in ["gfx1101", "gfx12-generic", "gfx90a:xnack+"] {
        let error = rank(target)?.unwrap_err();
        assert_eq!(error.code(), Errc::INVALID_BINARY);
        assert_eq!(
            error.details(),
            format!("the image holds code for {target}, but the device is gfx1100")
        );
    }
    let unresolved =
        "[[gnu::visibility(\"default\")]] extern int v; __gpu_kernel void k() { v = 1; }";
    let image = clang(&[unresolved], "-mcpu=gfx1100 -Wl,-z,undefs")?;
    assert_eq!(gpu.device.load(&image).map(drop).unwrap_err().code(), Errc::LINK_FAILURE);
    Ok(())
}

pub fn limits_of_a_launch_are_checked() -> Outcome {
    let gpu = Gpu::with("__gpu_kernel void any(void) {}")?;
    let opencl = "kernel __attribute__((reqd_work_group_size(8, 4, 1))) void fixed(void) {}";
    let module = gpu.device.load(&clang(&[opencl], "-mcpu=gfx1100 -x cl -D__GPUINTRIN_H")?)?;
    let fixed = &*module.kernel(c"fixed")?.unwrap();
    let (queue, any) = (gpu.queue(), gpu.kernel(c"any"));
    let too_long = Launch::new([1 << 22, 1, 1], [1024, 1, 1], &[]);
    assert_eq!(queue.launch(any, too_long, &[]).unwrap_err().code(), Errc::INVALID_SIZE);
    assert!(queue.launch(fixed, one(), &[]).unwrap_err().details().contains("[8, 4, 1]"));
    assert_eq!((fixed.best_group_size(0)?, any.best_group_size(0)?), (32, 1024));
    // Each of the 8 compute units holds 32 wavefronts.
    assert_eq!(fixed.max_cooperative_groups(32, 0)?, 256);
    assert_eq!(fixed.max_cooperative_groups(16, 0).unwrap_err().code(), Errc::INVALID_SIZE);
    queue.launch(fixed, Launch::new([1; 3], [8, 4, 1], &[]), &[])?;
    Ok(queue.sync()?)
}

pub fn a_kernel_s_own_limit_of_groups_is_kept() -> Outcome {
    let gpu = Gpu::with(
        "__attribute__((amdgpu_max_num_work_groups(3, 2))) __gpu_kernel void k(void) {}",
    )?;
    let (queue, kernel) = (gpu.queue(), gpu.kernel(c"k"));
    let launch = |groups| queue.launch(kernel, Launch::new(groups, [1; 3], &[]), &[]);
    assert_eq!(launch([2, 3, 1]).unwrap_err().code(), Errc::INVALID_SIZE);
    assert_eq!(kernel.max_cooperative_groups(1, 0)?, 6);
    launch([3, 2, 1])?;
    Ok(queue.sync()?)
}

pub fn managed_variables_are_shared_with_the_host() -> Outcome {
    let image = hip("__attribute__((managed)) int given[3] = {7, 8, 9}, sum;
        KERNEL void add() { sum += given[0] + given[1] + given[2]; }")?;
    let gpu = Gpu::with("")?;
    let (queue, module) = (gpu.queue(), gpu.device.load(&image)?);
    assert_eq!(module.global_names()?, [c"given", c"sum"]);
    let [given, sum] = [c"given", c"sum"].map(|name| module.global(name).unwrap().unwrap());
    assert_eq!([given.size, sum.size], [12, 4]);
    // SAFETY: these are the variables, and no kernel runs meanwhile.
    unsafe { (given.address as *mut i32).write(100) };
    queue.launch(&*module.kernel(c"add")?.unwrap(), one(), &[])?;
    queue.sync()?;
    // SAFETY: as above.
    assert_eq!(unsafe { *(sum.address as *const i32) }, 117);
    Ok(())
}
