//! A Vulkan driver whose calls fail in turn, by way of the stand-in loader.

use std::ffi::{CStr, c_char};

use crate::harness::soak;
use crate::prelude::*;

/// Out of host memory, out of device memory, device lost, and unknown.
const RESULTS: [i32; 4] = [-1, -2, -4, -13];
const ROWS: usize = 32;

struct Simulator {
    calls: extern "C" fn(usize, &mut usize) -> *const c_char,
    fail: extern "C" fn(usize, usize, i32),
    instances: extern "C" fn() -> usize,
}

impl Simulator {
    fn find() -> Option<Self> {
        // SAFETY: the plugin has loaded it already, and only the stand-in, which stays, has these names.
        unsafe {
            let loader = libloading::Library::new("libvulkan.so.1").ok()?;
            Some(Self {
                calls: *loader.get("offload_vulkan_sim_calls").ok()?,
                fail: *loader.get("offload_vulkan_sim_fail").ok()?,
                instances: *loader.get("offload_vulkan_sim_instances").ok()?,
            })
        }
    }

    /// Each function, and how often it has been called.
    fn calls(&self) -> Vec<(String, usize)> {
        let function = |index| {
            let mut count = 0;
            let name = (self.calls)(index, &mut count);
            // SAFETY: a name is a static string.
            (!name.is_null())
                .then(|| (unsafe { CStr::from_ptr(name) }.to_string_lossy().into(), count))
        };
        (0..).map_while(function).collect()
    }
}

/// Uses each sort of object and of work, and checks the values. The shutdown releases it all.
fn tour(d: &Device, image: &[u8]) -> Status {
    let (device, host) = (d.handle, host());
    // These outlive whatever work a failure leaves queued.
    let registered = target(Box::leak(Box::new([3u32; ROWS])));
    let back = Box::leak(Box::new([0u32; ROWS]));
    let size = size_of_val(back);
    let (mut program, mut kernel, mut global) = Default::default();
    ol!(olCreateProgram(device, source(image), image.len(), &mut program))?;
    ol!(olGetSymbol(program, c"write_table".as_ptr(), KERNEL, &mut kernel))?;
    ol!(olGetSymbol(program, c"table".as_ptr(), GLOBAL, &mut global))?;
    let table = try_info::<usize, _>(global, SymbolInfo::GLOBAL_VARIABLE_ADDRESS)? as *mut c_void;
    let (mut pinned, mut hidden) = (null_mut(), null_mut());
    ol!(olMemAlloc(device, HOST, size, &mut pinned))?;
    ol!(olMemAlloc(device, DEVICE, size, &mut hidden))?;
    ol!(olMemRegister(device, registered, size, 0, unused()))?;
    let (mut first, mut second, mut event, mut graph) = Default::default();
    ol!(olCreateQueue(device, &mut first))?;
    ol!(olCreateQueue(device, &mut second))?;

    Kernel { handle: kernel, device }.launch(first, shape(1, ROWS as u32), &[])?;
    ol!(olBeginGraph(first))?;
    ol!(olMemcpy(first, hidden, device, table, device, size))?;
    ol!(olMemFill2D(first, hidden.wrapping_byte_add(1), 4, 1, source(&[1u8]), 1, ROWS))?;
    ol!(olEndGraph(first, &mut graph))?;
    // The second launch records its commands for good.
    (0..2).try_for_each(|_| ol!(olLaunchGraph(first, graph)))?;
    ol!(olMemcpy(first, hidden, device, registered, host, 4))?;
    ol!(olCreateEventWithFlags(first, EventFlags::ENABLE_PROFILING, &mut event))?;
    ol!(olWaitEvents(second, &mut event, 1))?;
    ol!(olMemcpy(second, pinned, host, hidden, device, size))?;
    ol!(olSyncQueue(second))?;
    ol!(olSyncQueue(first))?;
    ol!(olMemcpy(null_handle(), target(back), host, pinned, host, size))?;
    assert_eq!(*back, std::array::from_fn(|i| if i == 0 { 3 } else { 256 + 2 * i as u32 }));
    Ok(())
}

pub fn each_call_fails_in_turn(d: &Device) {
    let Some(simulator) = Simulator::find() else { skip("only the stand-in loader fails calls") };
    let Some(cpu) = devices().into_iter().find(Device::is_cpu) else {
        skip("the CPU device, which has to be spared, is not listed");
    };
    let (image, cpu_image) = (d.image(&GLOBALS), cpu.image(&GLOBALS));
    ok!(olShutDown());
    // Gives the first failure, or `None` if the device is not listed.
    let tour_all = |function, call, result| {
        (simulator.fail)(function, call, result);
        ok!(olInit());
        let devices = devices();
        let toured = devices.iter().find(|other| other.name == d.name).map(|d| {
            let toured = tour(d, &image);
            // One failed call costs one tour, or else the device.
            if let Err(failure) = &toured {
                let is_lost = failure.code == Errc::DEVICE_LOST;
                let again = tour(d, &image);
                assert_eq!(
                    again,
                    if is_lost { toured.clone() } else { Ok(()) },
                    "after {failure:?}"
                );
            }
            toured
        });
        assert_eq!(tour(devices.iter().find(|d| d.is_cpu()).unwrap(), &cpu_image), Ok(()));
        ok!(olShutDown());
        assert_eq!((simulator.instances)(), 0, "{toured:?} leaks");
        toured
    };
    assert_eq!(tour_all(0, 0, 0), Some(Ok(())));

    let mut results = RESULTS.into_iter().cycle();
    let mut failures = 0;
    for (function, (name, count)) in simulator.calls().into_iter().enumerate() {
        // Polling makes any number of calls.
        for call in 1..=count.min(soak(5, 100)) {
            let result = results.next().unwrap();
            match tour_all(function, call, result) {
                None => assert!(name.starts_with("vkEnumerate") || name == "vkCreateInstance"),
                // The plugin has another way, or this tour made fewer calls.
                Some(Ok(())) => {}
                Some(Err(failure)) => {
                    failure.mentions(&[&name]);
                    failures += 1;
                }
            }
        }
    }
    assert!(failures >= 20, "only {failures} tours failed");
}
