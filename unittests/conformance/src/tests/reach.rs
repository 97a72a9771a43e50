//! Which memory a device's kernels can use.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device: allocations, pageable_and_registered_memory];

fn reaches(device: DeviceHandle, address: usize, size: usize) -> bool {
    let mut answer = false;
    ok!(olMemIsAccessible(device, address as *const _, size, &mut answer));
    answer
}

fn allocations(d: &Device) {
    for kind in d.kinds() {
        let buffer = d.alloc::<u8>(kind, 100);
        let start = buffer.address();
        let ranges = [(0, 100), (99, 1), (99, 0), (99, 2), (1, usize::MAX)];
        let answers = ranges.map(|(offset, size)| reaches(d.handle, start + offset, size));
        assert_eq!(answers, [true, true, true, false, false], "{kind:?}");
        assert!(kind == DEVICE || reaches(host(), start, 100), "{kind:?}");
    }
}

fn pageable_and_registered_memory(d: &Device) {
    let reaches_all: bool = d.info::<u8>(DeviceInfo::PAGEABLE_MEMORY_ACCESS) != 0;
    let mut bytes = vec![0_u8; 300];
    let start = bytes.as_ptr().addr();
    assert!(reaches_all || !d.is_cpu());
    assert!(reaches(host(), start, 300));
    assert_eq!(reaches(d.handle, start, 100), reaches_all);
    let _pin = d.register(&mut bytes[..100]);
    assert_eq!(reaches(d.handle, start, 101), reaches_all);
    assert!(reaches(d.handle, start, 100) || !d.is_cuda());
}
