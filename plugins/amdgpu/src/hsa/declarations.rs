// The part of hsa.h and hsa_ext_amd.h that the plugin uses, under the headers' own names.
//
// sys.rs turns this file into Rust items, and tests/offline/layout.rs into assertions about the headers.
// Handles are structs of one 64-bit integer there, and enums are 32 bits wide.

constants! {
    HSA_STATUS_SUCCESS: u32 = 0;
    HSA_STATUS_ERROR: u32 = 0x1000;
    HSA_STATUS_ERROR_INVALID_ALLOCATION: u32 = 0x1003;
    HSA_STATUS_ERROR_OUT_OF_RESOURCES: u32 = 0x1008;
    HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS: u32 = 0x100d;
    HSA_STATUS_ERROR_INVALID_ISA: u32 = 0x100f;
    HSA_STATUS_ERROR_INVALID_CODE_OBJECT: u32 = 0x1010;
    HSA_STATUS_ERROR_INVALID_SYMBOL_NAME: u32 = 0x1013;
    HSA_STATUS_ERROR_VARIABLE_UNDEFINED: u32 = 0x1015;
    HSA_STATUS_ERROR_EXCEPTION: u32 = 0x1016;
    HSA_STATUS_ERROR_INVALID_ISA_NAME: u32 = 0x1017;

    HSA_SYSTEM_INFO_VERSION_MAJOR: u32 = 0;
    HSA_SYSTEM_INFO_VERSION_MINOR: u32 = 1;
    HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;
    HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED: u32 = 0x201;

    HSA_AGENT_INFO_WAVEFRONT_SIZE: u32 = 6;
    HSA_AGENT_INFO_WORKGROUP_MAX_DIM: u32 = 7;
    HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: u32 = 8;
    HSA_AGENT_INFO_DEVICE: u32 = 17;
    HSA_AGENT_INFO_CACHE_SIZE: u32 = 18;
    HSA_AGENT_INFO_ISA: u32 = 19;
    HSA_AMD_AGENT_INFO_CACHELINE_SIZE: u32 = 0xa001;
    HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: u32 = 0xa002;
    HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY: u32 = 0xa003;
    HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: u32 = 0xa004;
    HSA_AMD_AGENT_INFO_BDFID: u32 = 0xa006;
    HSA_AMD_AGENT_INFO_MEMORY_WIDTH: u32 = 0xa007;
    HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY: u32 = 0xa008;
    HSA_AMD_AGENT_INFO_PRODUCT_NAME: u32 = 0xa009;
    HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: u32 = 0xa00a;
    HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU: u32 = 0xa00b;
    HSA_AMD_AGENT_INFO_DOMAIN: u32 = 0xa00f;
    HSA_AMD_AGENT_INFO_UUID: u32 = 0xa011;
    HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: u32 = 0xa014;
    HSA_AMD_AGENT_INFO_MEMORY_AVAIL: u32 = 0xa015;
    HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: u32 = 0xa016;
    HSA_AMD_AGENT_INFO_NUM_SDMA_ENG: u32 = 0xa10a;
    HSA_AMD_AGENT_INFO_NUM_XCC: u32 = 0xa111;
    HSA_AMD_AGENT_INFO_NEAREST_CPU: u32 = 0xa113;
    HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: u32 = 0xa114;
    HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU: u32 = 1;
    HSA_DEVICE_TYPE_CPU: u32 = 0;
    HSA_DEVICE_TYPE_GPU: u32 = 1;
    HSA_ISA_INFO_NAME: u32 = 1;

    HSA_AMD_MEMORY_POOL_INFO_SEGMENT: u32 = 0;
    HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1;
    HSA_AMD_MEMORY_POOL_INFO_SIZE: u32 = 2;
    HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: u32 = 5;
    HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE: u32 = 16;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS: u32 = 0;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: u32 = 1;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: u32 = 2;
    HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED: u32 = 0;
    HSA_AMD_SEGMENT_GLOBAL: u32 = 0;
    HSA_AMD_SEGMENT_GROUP: u32 = 3;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT: u32 = 1;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED: u32 = 2;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED: u32 = 4;
    HSA_EXT_POINTER_TYPE_HSA: u32 = 1;
    HSA_EXT_POINTER_TYPE_IPC: u32 = 4;

    HSA_AMD_SIGNAL_AMD_GPU_ONLY: u64 = 1;
    HSA_SIGNAL_CONDITION_LT: u32 = 2;
    HSA_WAIT_STATE_BLOCKED: u32 = 0;

    HSA_QUEUE_TYPE_MULTI: u32 = 0;
    HSA_PACKET_TYPE_KERNEL_DISPATCH: u16 = 2;
    HSA_PACKET_TYPE_BARRIER_AND: u16 = 3;
    HSA_PACKET_HEADER_TYPE: u16 = 0;
    HSA_PACKET_HEADER_BARRIER: u16 = 8;
    HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE: u16 = 9;
    HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE: u16 = 11;
    HSA_FENCE_SCOPE_SYSTEM: u16 = 2;
    HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS: u16 = 0;

    HSA_PROFILE_FULL: u32 = 1;
    HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT: u32 = 0;
    HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: u32 = 21;
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: u32 = 22;

    HSA_AMD_GPU_MEMORY_FAULT_EVENT: u32 = 0;
    HSA_AMD_GPU_HW_EXCEPTION_EVENT: u32 = 1;
    HSA_AMD_GPU_MEMORY_ERROR_EVENT: u32 = 2;
    HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT: u32 = 1;
    HSA_AMD_MEMORY_FAULT_READ_ONLY: u32 = 2;
    HSA_AMD_MEMORY_FAULT_NX: u32 = 4;
    HSA_AMD_MEMORY_FAULT_DRAMECC: u32 = 0x10;
    HSA_AMD_MEMORY_FAULT_SRAMECC: u32 = 0x40;
}

structs! {
    hsa_queue_t {
        r#type: u32,
        features: u32,
        base_address: usize,
        doorbell_signal: u64,
        size: u32,
        reserved1: u32,
        id: u64,
    }
    hsa_kernel_dispatch_packet_t {
        header: u16,
        setup: u16,
        workgroup_size_x: u16,
        workgroup_size_y: u16,
        workgroup_size_z: u16,
        reserved0: u16,
        grid_size_x: u32,
        grid_size_y: u32,
        grid_size_z: u32,
        private_segment_size: u32,
        group_segment_size: u32,
        kernel_object: u64,
        kernarg_address: usize,
        reserved2: u64,
        completion_signal: u64,
    }
    hsa_barrier_and_packet_t {
        header: u16,
        reserved0: u16,
        reserved1: u32,
        dep_signal: [u64; 5],
        reserved2: u64,
        completion_signal: u64,
    }
    hsa_amd_profiling_dispatch_time_t {
        start: u64,
        end: u64,
    }
    hsa_amd_memory_pool_link_info_t {
        min_latency: u32,
        max_latency: u32,
        min_bandwidth: u32,
        max_bandwidth: u32,
        atomic_support_32bit: bool,
        atomic_support_64bit: bool,
        coherent_support: bool,
        link_type: u32,
        numa_distance: u32,
    }
    hsa_amd_pointer_info_t {
        size: u32,
        r#type: u32,
        agentBaseAddress: usize,
        hostBaseAddress: usize,
        sizeInBytes: usize,
        userData: usize,
        agentOwner: u64,
        global_flags: u32,
    }
    hsa_amd_gpu_memory_fault_info_t {
        agent: u64,
        virtual_address: u64,
        fault_reason_mask: u32,
    }
    // The second field is the largest member of a union. Each member starts with the agent.
    hsa_amd_event_t {
        event_type: u32,
        memory_fault: hsa_amd_gpu_memory_fault_info_t,
    }
}

functions! {
    hsa_init() -> u32;
    hsa_status_string(status: u32, text: *mut *const c_char) -> u32;
    hsa_system_get_info(attribute: u32, value: *mut c_void) -> u32;
    hsa_amd_register_system_event_handler(
        handler: unsafe extern "C" fn(*const hsa_amd_event_t, *mut c_void) -> u32,
        data: *mut c_void
    ) -> u32;

    hsa_iterate_agents(visit: unsafe extern "C" fn(u64, *mut c_void) -> u32, data: *mut c_void) -> u32;
    hsa_agent_get_info(agent: u64, attribute: u32, value: *mut c_void) -> u32;
    hsa_isa_get_info_alt(isa: u64, attribute: u32, value: *mut c_void) -> u32;

    hsa_amd_agent_iterate_memory_pools(
        agent: u64,
        visit: unsafe extern "C" fn(u64, *mut c_void) -> u32,
        data: *mut c_void
    ) -> u32;
    hsa_amd_memory_pool_get_info(pool: u64, attribute: u32, value: *mut c_void) -> u32;
    hsa_amd_agent_memory_pool_get_info(agent: u64, pool: u64, attribute: u32, value: *mut c_void) -> u32;
    hsa_amd_memory_pool_allocate(pool: u64, size: usize, flags: u32, address: *mut usize) -> u32;
    hsa_amd_memory_pool_free(address: usize) -> u32;
    hsa_amd_agents_allow_access(count: u32, agents: *const u64, flags: *const u32, address: usize) -> u32;
    hsa_amd_memory_lock_to_pool(
        address: usize,
        size: usize,
        agents: *const u64,
        count: i32,
        pool: u64,
        flags: u32,
        alias: *mut usize
    ) -> u32;
    hsa_memory_copy(to: usize, from: usize, size: usize) -> u32;
    hsa_amd_memory_unlock(address: usize) -> u32;
    hsa_amd_pointer_info(
        address: usize,
        info: *mut hsa_amd_pointer_info_t,
        allocator: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
        count: *mut u32,
        agents: *mut *mut u64
    ) -> u32;

    hsa_amd_signal_create(value: i64, count: u32, consumers: *const u64, attributes: u64, signal: *mut u64) -> u32;
    hsa_signal_destroy(signal: u64) -> u32;
    hsa_signal_load_scacquire(signal: u64) -> i64;
    hsa_signal_store_screlease(signal: u64, value: i64) -> ();
    hsa_signal_silent_store_screlease(signal: u64, value: i64) -> ();
    hsa_signal_wait_scacquire(signal: u64, condition: u32, value: i64, timeout: u64, state: u32) -> i64;

    hsa_queue_create(
        agent: u64,
        size: u32,
        kind: u32,
        on_error: unsafe extern "C" fn(u32, *mut hsa_queue_t, *mut c_void),
        data: *mut c_void,
        private_segment_size: u32,
        group_segment_size: u32,
        queue: *mut *mut hsa_queue_t
    ) -> u32;
    hsa_queue_load_read_index_scacquire(queue: *const hsa_queue_t) -> u64;
    hsa_queue_add_write_index_screlease(queue: *const hsa_queue_t, count: u64) -> u64;
    hsa_amd_profiling_set_profiler_enabled(queue: *mut hsa_queue_t, is_on: i32) -> u32;
    hsa_amd_profiling_get_dispatch_time(agent: u64, signal: u64, time: *mut hsa_amd_profiling_dispatch_time_t) -> u32;

    hsa_code_object_reader_create_from_memory(image: *const u8, size: usize, reader: *mut u64) -> u32;
    hsa_code_object_reader_destroy(reader: u64) -> u32;
    hsa_executable_create_alt(profile: u32, rounding: u32, options: *const c_char, executable: *mut u64) -> u32;
    hsa_executable_load_agent_code_object(
        executable: u64,
        agent: u64,
        reader: u64,
        options: *const c_char,
        loaded: *mut u64
    ) -> u32;
    hsa_executable_freeze(executable: u64, options: *const c_char) -> u32;
    hsa_executable_destroy(executable: u64) -> u32;
    hsa_executable_get_symbol_by_name(executable: u64, name: *const c_char, agent: *const u64, symbol: *mut u64) -> u32;
    hsa_executable_symbol_get_info(symbol: u64, attribute: u32, value: *mut c_void) -> u32;
}
