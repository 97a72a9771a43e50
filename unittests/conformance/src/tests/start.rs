//! Starting only some drivers, and forking before any work.

use std::ffi::c_void;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Library:
    back_ends_share_out_the_devices,
    other_drivers_stay_unloaded: Alone,
    child_of_an_idle_parent_has_the_cpu: Alone,
];

fn of_backend(backend: PlatformBackend) -> Vec<DeviceHandle> {
    unsafe extern "C" fn collect(device: DeviceHandle, list: *mut c_void) -> bool {
        // SAFETY: it is the list from below.
        unsafe { (*list.cast::<Vec<DeviceHandle>>()).push(device) };
        true
    }
    let mut found = Vec::new();
    ok!(olIterateBackendDevices(backend, Some(collect), (&raw mut found).cast()));
    found
}

fn back_ends_share_out_the_devices() {
    let all = devices();
    for backend in all.iter().map(|device| device.backend) {
        let expected = all.iter().filter(|device| device.backend == backend);
        assert_eq!(of_backend(backend), expected.map(|device| device.handle).collect::<Vec<_>>());
    }
    assert_eq!(of_backend(PlatformBackend::HOST), [host()]);
    assert_eq!(of_backend(PlatformBackend(777)), []);
}

fn other_drivers_stay_unloaded() {
    set_variable("OFFLOAD_PLUGINS", "");
    ok!(olInit());
    assert_eq!(
        [PlatformBackend::CPU, PlatformBackend::HOST].map(|it| of_backend(it).len()),
        [1; 2]
    );
    let libraries = std::fs::read_to_string("/proc/self/maps").unwrap();
    for driver in ["libcuda.so", "libhsa-runtime64.so", "libvulkan.so"] {
        assert!(!libraries.contains(driver), "{driver}");
    }
}

fn child_of_an_idle_parent_has_the_cpu() {
    set_variable("OFFLOAD_PLUGINS", "cuda,host");
    ok!(olInit());
    let all = devices();
    in_child("after fork", || {
        for d in &all {
            if d.is_cpu() {
                assert_eq!(d.upload(&[4_u32, 5]).read(), [4, 5]);
                assert_eq!(d.queue().ask(|| 7).recv(), Ok(7));
            } else {
                fails!(UNSUPPORTED, olMemAlloc(d.handle, DEVICE, 8, unused())).mentions(&["fork"]);
            }
        }
        ok!(olShutDown());
        // SAFETY: it only ends the process, without the exit handlers of a driver.
        unsafe { libc::_exit(0) };
    });
}
