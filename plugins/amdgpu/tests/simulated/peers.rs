//! Two GPUs that can be given each other's memory.

use offload_plugin_amdgpu::AmdgpuPlugin;
use offload_plugin_sdk::{Address, Extent, MemoryKind, Plugin, Region, Result, Space, Transfer};
use offload_test_support::{Outcome, output_of};

use crate::gpu::{Gpu, Queue, one};
use crate::stand_in::{self, answer};
use crate::{child, simulator};

const SOURCE: &str = "
    uint32_t global = 9;
    __gpu_kernel void move(uint32_t *to, uint32_t *from) { *to = *from; }
    __gpu_kernel void hold(volatile uint32_t *gate) { while (!*gate) __gpu_thread_suspend(); }";

/// The simulated kernel driver has no SVM, which matters only to pins that overlap.
fn claim_svm() -> Outcome {
    stand_in::install(|name, &[attribute, output, ..]| {
        name == "hsa_system_get_info" && attribute as u32 == 0x201 && answer(output, true)
    })
}

fn copy_word(queue: Queue, to: Address, from: Address) -> Result<()> {
    let [destination, source] =
        [to, from].map(|address| Region { address, pitch: 4, space: Space::Device });
    let extent = Extent { width: 4, height: 1 };
    // SAFETY: both are words that are never freed.
    unsafe { queue.stream.copy(&Transfer { destination, source, extent }) }
}

pub fn use_linked() -> Outcome {
    claim_svm()?;
    let (a, b) = (Gpu::numbered(0, SOURCE)?, Gpu::numbered(1, SOURCE)?);
    assert!([&a, &b].iter().all(|gpu| gpu.adapter.info().traits.reaches_peers));
    let (on_a, on_b, buffer) = (a.queue(), b.queue(), a.device.allocate(MemoryKind::Device, 4)?);
    let [gate, given, by_kernel, by_copy, of_global] = [(); 5].map(|()| a.word());
    given.set(7);
    on_a.launch(a.kernel(c"hold"), one(), &[gate.address()])?;
    copy_word(on_a, buffer, given.address())?;

    on_b.timeline().wait_for(&on_a.timeline().mark(false)?)?;
    on_b.launch(b.kernel(c"move"), one(), &[by_kernel.address(), buffer])?;
    copy_word(on_b, by_copy.address(), buffer)?;
    copy_word(on_b, of_global.address(), a.module.global(c"global")?.unwrap().address)?;
    assert!(!on_b.timeline().is_idle()?);
    gate.set(1);
    on_b.sync()?;
    assert_eq!([by_kernel, by_copy, of_global].map(|word| word.get()), [7, 7, 9]);
    Ok(())
}

pub fn list_unlinked() -> Outcome {
    claim_svm()?;
    let adapters = AmdgpuPlugin.adapters()?;
    assert_eq!(
        Vec::from_iter(adapters.iter().map(|gpu| gpu.info().traits.reaches_peers)),
        [false; 2]
    );
    Ok(())
}

pub fn only_linked_gpus_use_each_other_s_memory() -> Outcome {
    output_of(&mut child(&simulator()?.linked(), "peers::use_linked")?)?;
    output_of(&mut child(&simulator()?.gpus(2), "peers::list_unlinked")?).map(drop)
}
