// The entry points of programs and kernels.

functions! {
    urProgramCreateWithBinary(
        context: Handle<Context>, count: u32, devices: In<Handle<Device>>, sizes: In<usize>,
        starts: In<Pointer>, properties: In<ProgramProperties>, out: Out<Handle<Program>>
    ) => {
        let places = starts.list(count)?.iter().zip(sizes.list(count)?);
        let each = devices.devices(count)?.into_iter().zip(places);
        let images = each.map(|(device, (&start, &size))| Ok((device, bytes(start, size)?)));
        let metadata = decode::metadata(properties.optional())?;
        out.give(Program::new(context.get()?, &images.collect::<Result<Vec<_>>>()?, metadata)?)
    };
    urProgramBuild(_context: Ignored, program: Handle<Program>, options: Text) =>
        program.get()?.advance(BinaryType::EXECUTABLE, None, options.optional());
    urProgramBuildExp(program: Handle<Program>, count: u32, on: In<Handle<Device>>, options: Text) =>
        program.get()?.advance(BinaryType::EXECUTABLE, Some(&on.devices(count)?), options.optional());
    urProgramCompile(_context: Ignored, program: Handle<Program>, options: Text) =>
        program.get()?.advance(BinaryType::COMPILED_OBJECT, None, options.optional());
    urProgramCompileExp(program: Handle<Program>, count: u32, on: In<Handle<Device>>, options: Text) =>
        program.get()?.advance(BinaryType::COMPILED_OBJECT, Some(&on.devices(count)?), options.optional());
    urProgramLink(
        context: Handle<Context>, count: u32, parts: In<Handle<Program>>, options: Text,
        out: Out<Handle<Program>>
    ) => decode::link(context.get()?, None, parts.handles(count)?, options, out);
    urProgramLinkExp(
        context: Handle<Context>, device_count: u32, devices: In<Handle<Device>>,
        count: u32, parts: In<Handle<Program>>, options: Text, out: Out<Handle<Program>>
    ) => {
        let devices = devices.devices(device_count)?;
        decode::link(context.get()?, Some(&devices), parts.handles(count)?, options, out)
    };
    urProgramRetain(program: Handle<Program>) => program.retain();
    urProgramRelease(program: Handle<Program>) => program.release();
    // The runtime tells no address of code.
    urProgramGetFunctionPointer(
        device: Handle<Device>, program: Handle<Program>, name: Text, _out: Out<Pointer>
    ) => {
        let found = program.get()?.kernel(device.get()?, name.get()?)?;
        ensure!(found.is_some(), ERROR_INVALID_KERNEL_NAME);
        Err(error!(ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE))
    };
    urProgramGetGlobalVariablePointer(
        device: Handle<Device>, program: Handle<Program>, id: Text,
        size: Out<usize>, address: Out<Pointer>
    ) => {
        let global = program.get()?.global(device.get()?, id.get()?)?;
        size.offer(global.len());
        address.set(global.start)
    };
    urProgramGetInfo(program: Handle<Program>, property: ProgramInfo; answer to) => match property {
        ProgramInfo::BINARIES => decode::copy_binaries(program.get()?, to),
        _ => to.give(program.get()?.info(property)?),
    };
    urProgramGetBuildInfo(
        program: Handle<Program>, device: Handle<Device>, property: BuildInfo; answer to
    ) => to.give(program.get()?.build_info(device.get()?, property)?);

    urKernelCreate(program: Handle<Program>, name: Text, out: Out<Handle<Kernel>>) =>
        out.give(Kernel::new(program.get()?, name.get()?)?);
    urKernelRetain(kernel: Handle<Kernel>) => kernel.retain();
    urKernelRelease(kernel: Handle<Kernel>) => kernel.release();
    urKernelGetInfo(kernel: Handle<Kernel>, property: KernelInfo; answer to) =>
        to.give(kernel.get()?.info(property)?);
    urKernelGetGroupInfo(
        kernel: Handle<Kernel>, device: Handle<Device>, property: GroupInfo; answer to
    ) => to.give(kernel.get()?.group_info(device.any_device(), property)?);
    urKernelGetSubGroupInfo(
        kernel: Handle<Kernel>, device: Handle<Device>, property: SubGroupInfo; answer to
    ) => to.give(kernel.get()?.sub_group_info(device.any_device(), property)?);
    urKernelGetSuggestedLocalWorkSize(
        kernel: Handle<Kernel>, queue: Handle<Queue>, dimensions: u32,
        _offset: Ignored, size: In<usize>, out: Out<usize>
    ) => {
        let size = size.axes(dimensions, 1)?.ok_or(error!(ERROR_INVALID_NULL_POINTER))?;
        let group = kernel.get()?.suggest_group(queue.get()?.device, size)?;
        out.set_all(group.into_iter().take(dimensions as usize).map(|it| it as usize));
        Ok(())
    };
    urKernelSuggestMaxCooperativeGroupCount(
        kernel: Handle<Kernel>, device: Handle<Device>, dimensions: u32, group: In<usize>,
        local: usize, out: Out<u32>
    ) => {
        let group = group.axes(dimensions, 1)?.ok_or(error!(ERROR_INVALID_NULL_POINTER))?;
        out.set(kernel.get()?.resident_groups(device.get()?, group, local)?)
    };
    urKernelSetArgValue(
        kernel: Handle<Kernel>, index: u32, size: usize, _properties: Ignored, value: Pointer
    ) => decode::set_argument(kernel, index, Argument::Value(bytes(value, size)?));
    urKernelSetArgPointer(kernel: Handle<Kernel>, index: u32, _properties: Ignored, value: Pointer) =>
        decode::set_argument(kernel, index, Argument::Value(&value.to_ne_bytes()));
    urKernelSetArgLocal(kernel: Handle<Kernel>, index: u32, size: usize, _properties: Ignored) =>
        decode::set_argument(kernel, index, Argument::Local(size));
    urKernelSetArgMemObj(
        kernel: Handle<Kernel>, index: u32, how: In<MemArgumentProperties>, buffer: Handle<Buffer>
    ) => decode::set_argument(kernel, index, decode::buffer_argument(&buffer, &how));
    // Kernels reach all USM anyway, and the rest is a hint.
    urKernelSetExecInfo(
        kernel: Handle<Kernel>, _property: u32, _size: usize, _properties: Ignored, _value: Pointer
    ) => kernel.get().map(drop);
}
