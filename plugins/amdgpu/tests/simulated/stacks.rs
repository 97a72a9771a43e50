//! Stacks for which ROCr has no room are refused, and the device stays usable.

use offload_plugin_sdk::{Errc, Error, Launch, MemoryKind};
use offload_test_support::Outcome;

use crate::common::clang;
use crate::gpu::{Gpu, one};

/// A kernel with an array on its stack, and a recursion if `depth` is one.
fn source(name: &str, bytes: usize, depth: &str) -> String {
    format!(
        "[[gnu::noinline]] static int {name}_depth(volatile int *n) {{
            volatile int m = *n - 1;
            return m > 0 ? 1 + {name}_depth(&m) + m : 0;
        }}
        __gpu_kernel void {name}(int *out) {{
            volatile int big[{bytes} / 4];
            big[*out & 1023] = 3;
            *out = {depth}(&big[*out & 1023]);
        }}"
    )
}

fn assert_refused(error: Error, words: &str) {
    assert!(error.code() == Errc::OUT_OF_RESOURCES && error.details().contains(words), "{error}");
}

pub fn a_stack_above_the_limit_of_a_wavefront_is_refused() -> Outcome {
    let gpu = Gpu::with("")?;
    let (queue, out) = (gpu.queue(), gpu.word());
    for (flags, limit) in [("-mcpu=gfx1100", 262_112), ("-mcpu=gfx1100 -mwavefrontsize64", 131_056)]
    {
        // The recursion adds 16 KiB.
        let [fits, over] = [("fits", 17_000), ("over", 16_000)]
            .map(|(name, less)| source(name, limit - less, &format!("{name}_depth")));
        let module = gpu.device.load(&clang(&[&(fits + &over)], flags)?)?;
        assert_refused(module.kernel(c"over").map(drop).unwrap_err(), &format!("is {limit}"));
        out.set(0);
        queue.launch(&*module.kernel(c"fits")?.unwrap(), one(), &[out.address()])?;
        queue.sync()?;
        assert_eq!(out.get(), 5);
    }
    Ok(())
}

pub fn stacks_that_the_free_memory_cannot_hold_are_refused() -> Outcome {
    let gpu = Gpu::with(&source("deep", 200_000, "*"))?;
    let (queue, deep, out) = (gpu.queue(), gpu.kernel(c"deep"), gpu.word());
    // A group's stacks take 195 MiB.
    let launch = |groups| {
        queue.launch(deep, Launch::new([groups, 1, 1], [1024, 1, 1], &[]), &[out.address()])
    };
    // Of 8 GiB.
    gpu.device.allocate(MemoryKind::Device, 7 << 30)?;
    assert_refused(launch(8).unwrap_err(), " free");
    // There is room for only one of these at a time.
    (0..3).try_for_each(|_| launch(4))?;
    queue.sync()?;
    assert_eq!(out.get(), 3);
    Ok(())
}
