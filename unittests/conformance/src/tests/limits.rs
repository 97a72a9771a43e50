//! What a device sets aside for its kernels.

use offload_abi::DeviceLimit;

use crate::client::cuda::cu;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device: are_kept_or_refused: Alone, bad_arguments];

const LIMITS: [(DeviceLimit, usize); 3] = [
    (DeviceLimit::STACK_SIZE, 4 << 10),
    (DeviceLimit::PRINTF_BUFFER_SIZE, 16 << 20),
    (DeviceLimit::HEAP_SIZE, 32 << 20),
];

fn are_kept_or_refused(d: &Device) {
    for (drivers_number, (limit, bytes)) in LIMITS.into_iter().enumerate() {
        let is_amds = d.backend == PlatformBackend::AMDGPU && limit == DeviceLimit::STACK_SIZE;
        if ol!(olGetDeviceLimit(d.handle, limit, unused())).is_err() {
            assert!(!d.is_cuda() && !is_amds, "{limit:?}");
            fails!(UNSUPPORTED, olGetDeviceLimit(d.handle, limit, unused()));
            fails!(UNSUPPORTED, olSetDeviceLimit(d.handle, limit, bytes));
            continue;
        }
        let mut found = 0;
        ok!(olSetDeviceLimit(d.handle, limit, bytes));
        ok!(olGetDeviceLimit(d.handle, limit, &mut found));
        assert_eq!(found, bytes, "{limit:?}");
        if d.is_cuda() {
            cu!(cuCtxSetCurrent(d.info::<usize>(DeviceInfo::NATIVE_CONTEXT) => usize));
            cu!(cuCtxGetLimit(&mut found => *mut usize, drivers_number as u32 => u32));
            assert_eq!(found, bytes, "{limit:?}");
        }
    }
    if d.is_cuda() {
        // Loading would otherwise raise it.
        let (_program, mut found) = (d.program(&PRINT), 0);
        ok!(olGetDeviceLimit(d.handle, DeviceLimit::PRINTF_BUFFER_SIZE, &mut found));
        assert_eq!(found, 16 << 20);
        fails!(INVALID_VALUE, olSetDeviceLimit(d.handle, DeviceLimit::PRINTF_BUFFER_SIZE, 1 << 20));
    }
}

fn bad_arguments(d: &Device) {
    fails!(INVALID_ENUMERATION, olGetDeviceLimit(d.handle, DeviceLimit(77), unused()));
    fails!(INVALID_ENUMERATION, olSetDeviceLimit(d.handle, DeviceLimit(77), 1));
    fails!(INVALID_NULL_POINTER, olGetDeviceLimit(d.handle, DeviceLimit::STACK_SIZE, null_mut()));
    fails!(UNSUPPORTED, olSetDeviceLimit(host(), DeviceLimit::STACK_SIZE, 1));
}
