// The structs that the adapter reads, with the header's names for their fields. A union stands as
// integers of its size.

structs! {
    RectOffset = ur_rect_offset_t {
        x: u64, y: u64, z: u64,
    }
    RectRegion = ur_rect_region_t {
        width: u64, height: u64, depth: u64,
    }
    DeviceBinary = ur_device_binary_t {
        stype: StructureType, pNext: Pointer, pDeviceTargetSpec: Text,
    }
    BufferProperties = ur_buffer_properties_t {
        stype: StructureType, pNext: Pointer, pHost: Pointer,
    }
    BufferRegion = ur_buffer_region_t {
        stype: StructureType, pNext: Pointer, origin: usize, size: usize,
    }
    UsmDesc = ur_usm_desc_t {
        stype: StructureType, pNext: Pointer, hints: u32, align: u32,
    }
    QueueProperties = ur_queue_properties_t {
        stype: StructureType, pNext: Pointer, flags: QueueFlag,
    }
    QueueNative = ur_queue_native_properties_t {
        stype: StructureType, pNext: Pointer, isNativeHandleOwned: bool,
    }
    EventNative = ur_event_native_properties_t {
        stype: StructureType, pNext: Pointer, isNativeHandleOwned: bool,
    }
    ProgramMetadata = ur_program_metadata_t {
        pName: Text, r#type: MetadataType, size: usize, value: u64,
    }
    ProgramProperties = ur_program_properties_t {
        stype: StructureType, pNext: Pointer, count: u32, pMetadatas: In<ProgramMetadata>,
    }
    MemArgumentProperties = ur_kernel_arg_mem_obj_properties_t {
        stype: StructureType, pNext: Pointer, memoryAccess: MemFlag,
    }
    LaunchProperty = ur_kernel_launch_property_t {
        id: LaunchPropertyId, value: [u64; 2],
    }
    CommandBufferDesc = ur_exp_command_buffer_desc_t {
        stype: StructureType, pNext: Pointer, isUpdatable: u8, isInOrder: u8, enableProfiling: u8,
    }
    UpdateBuffer = ur_exp_command_buffer_update_memobj_arg_desc_t {
        stype: StructureType, pNext: Pointer, argIndex: u32,
        pProperties: In<MemArgumentProperties>, hNewMemObjArg: Handle<Buffer>,
    }
    UpdatePointer = ur_exp_command_buffer_update_pointer_arg_desc_t {
        stype: StructureType, pNext: Pointer, argIndex: u32,
        pProperties: Ignored, pNewPointerArg: Pointer,
    }
    UpdateValue = ur_exp_command_buffer_update_value_arg_desc_t {
        stype: StructureType, pNext: Pointer, argIndex: u32,
        argSize: usize, pProperties: Ignored, pNewValueArg: Pointer,
    }
    UpdateLaunch = ur_exp_command_buffer_update_kernel_launch_desc_t {
        stype: StructureType, pNext: Pointer,
        hCommand: Handle<CommandHandle>, hNewKernel: Handle<Kernel>,
        numNewMemObjArgs: u32, numNewPointerArgs: u32, numNewValueArgs: u32, newWorkDim: u32,
        pNewMemObjArgList: In<UpdateBuffer>, pNewPointerArgList: In<UpdatePointer>,
        pNewValueArgList: In<UpdateValue>,
        pNewGlobalWorkOffset: In<usize>, pNewGlobalWorkSize: In<usize>, pNewLocalWorkSize: In<usize>,
    }
}
