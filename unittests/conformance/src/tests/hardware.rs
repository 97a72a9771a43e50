//! The properties by which programs tune themselves to a device.

use crate::client::cuda::cu;
use crate::prelude::*;

pub const TESTS: &[Test] =
    tests![Device: units_hold_a_group, agrees_with_cuda, free_memory, kernel_resources, peers];

fn units_hold_a_group(d: &Device) {
    use DeviceInfo as P;
    let shared = [
        P::WORK_GROUP_LOCAL_MEM_SIZE,
        P::MAX_WORK_GROUP_LOCAL_MEM_SIZE,
        P::COMPUTE_UNIT_LOCAL_MEM_SIZE,
    ];
    assert!(shared.map(|it| d.info::<u64>(it)).is_sorted());
    for pair in [
        [P::MAX_WORK_GROUP_SIZE, P::COMPUTE_UNIT_MAX_WORK_ITEMS],
        [P::COMPUTE_UNIT_MAX_GROUPS, P::COMPUTE_UNIT_MAX_WORK_ITEMS],
        [P::WORK_GROUP_REGISTERS, P::COMPUTE_UNIT_REGISTERS],
    ] {
        assert!(pair.map(|it| d.info::<u32>(it)).is_sorted(), "{pair:?}");
    }
    let [groups, sizes, items] = [
        P::MAX_NUM_GROUPS_PER_DIMENSION,
        P::MAX_WORK_GROUP_SIZE_PER_DIMENSION,
        P::MAX_WORK_SIZE_PER_DIMENSION,
    ]
    .map(|it| d.info::<[u32; 3]>(it));
    assert_eq!([0, 1, 2].map(|axis| groups[axis].saturating_mul(sizes[axis])), items);
    assert!(d.info::<u64>(P::CONSTANT_MEM_SIZE) >= 16 << 10);
    if d.backend == PlatformBackend::AMDGPU {
        assert_eq!(text(d.handle, P::PCI_ADDRESS).len(), "0000:3b:00.0".len());
    }
}

fn agrees_with_cuda(d: &Device) {
    use DeviceInfo as P;
    if !d.is_cuda() {
        skip("it asks NVIDIA's driver");
    }
    let ordinal = d.ordinal as i32;
    for (property, attribute) in [
        (P::CONSTANT_MEM_SIZE, 9),
        (P::WORK_GROUP_REGISTERS, 12),
        (P::INTEGRATED, 18),
        (P::ERROR_CORRECTION, 32),
        (P::MEMORY_BUS_WIDTH, 37),
        (P::CACHE_SIZE, 38),
        (P::COMPUTE_UNIT_MAX_WORK_ITEMS, 39),
        (P::NUM_COPY_ENGINES, 40),
        (P::COMPUTE_UNIT_LOCAL_MEM_SIZE, 81),
        (P::COMPUTE_UNIT_REGISTERS, 82),
        (P::HOST_ATOMICS, 86),
        (P::MANAGED_MEM_MIGRATES, 89),
        (P::MAX_WORK_GROUP_LOCAL_MEM_SIZE, 97),
        (P::COMPUTE_UNIT_MAX_GROUPS, 106),
    ] {
        let mut value = 0;
        cu!(cuDeviceGetAttribute(&mut value => *mut u32, attribute => u32, ordinal => i32));
        let ours = info_bytes(d.handle, property).unwrap();
        assert_eq!(ours, u64::from(value).to_le_bytes()[..ours.len()], "{property:?}");
    }
    let mut address = [0u8; 32];
    cu!(cuDeviceGetPCIBusId(address.as_mut_ptr() => *mut u8, 32 => i32, ordinal => i32));
    let address = CStr::from_bytes_until_nul(&address).unwrap().to_str().unwrap();
    assert_eq!(text(d.handle, P::PCI_ADDRESS), address.to_lowercase());
}

fn free_memory(d: &Device) {
    const SIZE: usize = 32 << 20;
    let _held = d.alloc::<u8>(DEVICE, SIZE);
    let free: u64 = supported(try_info(d.handle, DeviceInfo::FREE_MEM_SIZE));
    // Other processes allocate too, so only bounds hold.
    assert!(0 < free && free <= d.info::<u64>(DeviceInfo::GLOBAL_MEM_SIZE) - SIZE as u64);
}

fn kernel_resources(d: &Device) {
    let program = d.program(&BASIC);
    let kernel = program.kernel("no_arguments");
    let get = |property| info::<u32, _>(kernel.handle, property);
    assert_eq!(get(SymbolInfo::KERNEL_NUM_LANES), d.info::<u32>(DeviceInfo::NUM_LANES));
    assert!(get(SymbolInfo::KERNEL_NUM_REGISTERS) <= 512);
    assert!(get(SymbolInfo::KERNEL_PRIVATE_MEM_SIZE) <= 64 << 10);
    let most = get(SymbolInfo::KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE) as usize;
    let with = |dyn_shared_memory| Shape { dyn_shared_memory, ..ONE };
    kernel.run(with(most), &[]);
    kernel.try_run(with(most + 1), &[]).fails_with(Errc::INVALID_SIZE);
}

pub fn can_access(device: DeviceHandle, peer: DeviceHandle) -> bool {
    let mut answer = true;
    ok!(olCanAccessPeer(device, peer, &mut answer));
    answer
}

fn peers(d: &Device) {
    assert!(!can_access(d.handle, d.handle));
    assert!(!can_access(d.handle, host()) && !can_access(host(), d.handle));
    fails!(INVALID_NULL_HANDLE, olCanAccessPeer(d.handle, null_handle(), &mut false));
}
