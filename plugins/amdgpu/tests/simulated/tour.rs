//! A use of each sort of object and of work, through the runtime.

use offload_abi::{
    AllocType, DeviceHandle, EventFlags, KernelLaunchSizeArgs, PlatformBackend, SymbolKind,
};
use offload_runtime::{self as ol, Result};
use offload_test_support::Outcome;

use crate::gpu;

const SOURCE: &str = r#"
    #include <stdio.h>
    uint32_t factor = 3;
    __gpu_kernel void scale(uint32_t *words) {
        if (!factor) printf("never");
        words[__gpu_thread_id(0)] *= factor + __gpu_thread_id(0);
    }"#;

pub fn image() -> Outcome<Vec<u8>> {
    gpu::image(SOURCE, &["gfx1100", "host"])
}

pub struct Devices {
    /// Or why there is none.
    pub gpu: Result<DeviceHandle>,
    pub cpu: DeviceHandle,
    pub placeholder: DeviceHandle,
}

/// Initialises the runtime with the GPU and the CPU device.
pub fn start() -> Devices {
    ol::init_only(&[PlatformBackend::AMDGPU, PlatformBackend::CPU]).unwrap();
    let mut all = Vec::new();
    ol::iterate_devices(|device| {
        all.push(device);
        true
    });
    let [.., cpu, placeholder] = all[..] else { panic!("there is no CPU device") };
    let amd = ol::platform_statuses().into_iter().find(|status| status.plugin == "amdgpu");
    Devices { gpu: amd.unwrap().devices.map(|gpus| gpus[0]), cpu, placeholder }
}

/// Checks the values, or gives the first failure. The shutdown has to release what it made.
pub fn tour(device: DeviceHandle, placeholder: DeviceHandle, image: &[u8]) -> Result<()> {
    // These outlive whatever work a failure leaves queued.
    let [registered, back] = [7_u32, 0].map(|word| Box::into_raw(Box::new([word; 4])) as usize);
    let program = ol::create_program(device, image)?;
    let kernel = ol::get_symbol(program, c"scale", SymbolKind::KERNEL)?;
    ol::get_symbol(program, c"factor", SymbolKind::GLOBAL_VARIABLE)?;
    let words = ol::mem_alloc(device, AllocType::DEVICE, 16)?;
    let pinned = ol::mem_alloc(device, AllocType::HOST, 16)?;
    let (first, second) = (ol::create_queue(device)?, ol::create_queue(device)?);
    let timed_event = || ol::create_event_with_flags(first, EventFlags::ENABLE_PROFILING);
    let shape = KernelLaunchSizeArgs {
        dimensions: 1,
        num_groups: [1; 3].into(),
        group_size: [4, 1, 1].into(),
        dyn_shared_memory: 0,
    };
    // SAFETY: each block holds four words, and the kernel takes one's address.
    unsafe {
        ol::mem_register(device, registered, 16, 0)?;
        let start = timed_event()?;
        ol::memcpy(Some(first), words, device, registered, placeholder, 16)?;
        ol::mem_fill(Some(first), words, &2_u32.to_le_bytes(), 8)?;
        ol::launch_kernel(Some(first), device, kernel, &words.to_le_bytes(), &shape)?;
        let end = timed_event()?;
        ol::wait_events(second, &[end])?;
        ol::memcpy(Some(second), pinned, placeholder, words, device, 16)?;
        ol::sync_queue(second)?;
        ol::get_event_elapsed_time(start, end)?;
        ol::memcpy(None, back, placeholder, words, device, 16)?;
        assert_eq!([pinned, back].map(|block| *(block as *const [u32; 4])), [[6, 8, 35, 42]; 2]);
    }
    Ok(())
}
