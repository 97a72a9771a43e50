//! The images and the plugin that the first release built. released/README.md says how.

use std::fs;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    kernel_computes,
    assert_is_reported,
    kernel_prints: Alone,
    plugin_runs_a_kernel: Alone,
];

const KERNELS: &[u8] = include_bytes!("../../released/kernels.bin");

fn program(d: &Device) -> Program {
    let target = d.target();
    let is_served = match d.backend {
        PlatformBackend::CPU => cfg!(target_arch = "x86_64"),
        PlatformBackend::VULKAN => true,
        PlatformBackend::CUDA => target["sm_".len()..].parse().is_ok_and(|sm: u32| sm >= 80),
        _ => target == "gfx1100",
    };
    if !is_served {
        skip(format!("the release's image has no code for this device's target, {target}"));
    }
    d.load(KERNELS).unwrap()
}

fn kernel_computes(d: &Device) {
    let (program, data) = (program(d), d.upload(&[1u32, 2, 3, 4]));
    assert_eq!(program.global::<u32>("offset").read(), [4]);
    program.global::<u32>("factor").write(&[10]);
    program.kernel("reverse").run(shape(1, 4), &args![&data]);
    assert_eq!(data.read(), [44, 34, 24, 14]);
}

fn assert_is_reported(d: &Device) {
    let program = program(d);
    let check = |culprit: u32| program.kernel("check").try_run(shape(2, 4), &args![culprit]);
    check(6).fails_with(Errc::DEVICE_ASSERT).mentions(&[
        "kernels.c:19",
        "!= culprit",
        "group (1, 0, 0), work-item (2, 0, 0)",
    ]);
    check(8).unwrap();
}

fn kernel_prints(d: &Device) {
    if d.backend == PlatformBackend::VULKAN {
        skip("the release had no printf on Vulkan");
    }
    program(d).kernel("print").run(ONE, &args![-7i32, 0x12_3456_789a_u64, 2.5f32]);
    assert_eq!(standard_output(), "-7|123456789a|2.50|a text of some length\n");
}

fn plugin_runs_a_kernel(d: &Device) {
    if !d.is_cpu() {
        skip("the plugin is tested once, beside the CPU device");
    }
    if !cfg!(target_arch = "x86_64") {
        skip("the release's plugin is for x86-64");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libtoy.so"), include_bytes!("../../released/libtoy.so")).unwrap();
    // Its table ends before the function for plugins that OFFLOAD_PLUGINS does not name.
    for named in ["toy", ""] {
        ok!(olShutDown());
        set_variable("OFFLOAD_PLUGIN_PATH", folder.path());
        set_variable("OFFLOAD_PLUGINS", named);
        ok!(olInit());
        let toy = devices().into_iter().find(|d| d.name == "toy0").expect("the toy is listed");
        assert_eq!(text(toy.handle, DeviceInfo::NAME), "Toy accelerator");
        assert_eq!(toy.info::<u64>(DeviceInfo::GLOBAL_MEM_SIZE), 1 << 30);
        let program = toy.load(include_bytes!("../../released/squares.toy")).unwrap();
        let (queue, squares) = (toy.queue(), toy.zeros::<u32>(6));
        queue.launch(program.kernel("squares"), shape(1, 5), &args![&squares]);
        queue.sync();
        assert_eq!(squares.read(), [0, 1, 4, 9, 16, 0]);
    }
}
