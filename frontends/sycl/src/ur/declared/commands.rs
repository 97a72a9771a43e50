// The entry points that give a command to a queue, and then those for command buffers.

functions! {
    urEnqueueKernelLaunch(
        queue: Handle<Queue>, kernel: Handle<Kernel>,
        dimensions: u32, offset: In<usize>, size: In<usize>, group: In<usize>,
        count: u32, properties: In<LaunchProperty>; ordered it
    ) => {
        let (kernel, work) = (kernel.get()?, decode::work(dimensions, offset, size, group)?);
        let options = decode::launch_options(properties.list(count)?)?;
        let launch = kernel.launch(queue.get()?.device, &kernel.arguments.lock(), work, options)?;
        it.run(queue, CommandKind::KERNEL_LAUNCH, launch)
    };
    urEnqueueEventsWait(queue: Handle<Queue>; ordered it) =>
        it.submit(|order| queue.get()?.wait(order, false));
    urEnqueueEventsWaitWithBarrier(queue: Handle<Queue>; ordered it) =>
        it.submit(|order| queue.get()?.wait(order, true));
    urEnqueueEventsWaitWithBarrierExt(queue: Handle<Queue>, _properties: Ignored; ordered it) =>
        it.submit(|order| queue.get()?.wait(order, true));
    urEnqueueTimestampRecordingExp(queue: Handle<Queue>, blocks: bool; ordered it) =>
        it.blocking(blocks).submit(|order| queue.get()?.stamp(order));
    urEnqueueNativeCommandExp(
        queue: Handle<Queue>, function: NativeCommand, data: Pointer,
        count: u32, buffers: In<Handle<Buffer>>, _properties: Ignored; ordered it
    ) => {
        let (queue, call) = (queue.get()?, function.ok_or(error!(ERROR_INVALID_NULL_POINTER))?);
        let buffers = buffers.list(count)?.iter().filter_map(Handle::optional);
        let uses = Vec::from_iter(buffers.map(|it| (it.start.storage.clone(), Access::Write)));
        it.submit(|order| queue.run_native(&uses, order, || call(queue.address(), data)))
    };

    urEnqueueMemBufferRead(
        queue: Handle<Queue>, from: Handle<Buffer>, blocks: bool, at: usize, size: usize, to: Pointer;
        ordered it
    ) => {
        let copy = Command::copy(Side::memory(to), buffer_side(&from, at, size)?, size);
        it.blocking(blocks).run(queue, CommandKind::MEM_BUFFER_READ, copy)
    };
    urEnqueueMemBufferWrite(
        queue: Handle<Queue>, to: Handle<Buffer>, blocks: bool, at: usize, size: usize, from: Pointer;
        ordered it
    ) => {
        let copy = Command::copy(buffer_side(&to, at, size)?, Side::memory(from), size);
        it.blocking(blocks).run(queue, CommandKind::MEM_BUFFER_WRITE, copy)
    };
    urEnqueueMemBufferCopy(
        queue: Handle<Queue>, from: Handle<Buffer>, to: Handle<Buffer>,
        from_at: usize, to_at: usize, size: usize; ordered it
    ) => {
        let (to, from) = (buffer_side(&to, to_at, size)?, buffer_side(&from, from_at, size)?);
        it.run(queue, CommandKind::MEM_BUFFER_COPY, Command::copy(to, from, size))
    };
    urEnqueueMemBufferReadRect(
        queue: Handle<Queue>, from: Handle<Buffer>, blocks: bool,
        from_at: RectOffset, to_at: RectOffset, region: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Pointer; ordered it
    ) => {
        let to = End::Memory(to, to_at, [to_row, to_slice]);
        let copy = rectangle(to, End::Buffer(&from, from_at, [from_row, from_slice]), region)?;
        it.blocking(blocks).run(queue, CommandKind::MEM_BUFFER_READ_RECT, copy)
    };
    urEnqueueMemBufferWriteRect(
        queue: Handle<Queue>, to: Handle<Buffer>, blocks: bool,
        to_at: RectOffset, from_at: RectOffset, region: RectRegion,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: Pointer; ordered it
    ) => {
        let to = End::Buffer(&to, to_at, [to_row, to_slice]);
        let copy = rectangle(to, End::Memory(from, from_at, [from_row, from_slice]), region)?;
        it.blocking(blocks).run(queue, CommandKind::MEM_BUFFER_WRITE_RECT, copy)
    };
    urEnqueueMemBufferCopyRect(
        queue: Handle<Queue>, from: Handle<Buffer>, to: Handle<Buffer>,
        from_at: RectOffset, to_at: RectOffset, region: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize; ordered it
    ) => {
        let to = End::Buffer(&to, to_at, [to_row, to_slice]);
        let copy = rectangle(to, End::Buffer(&from, from_at, [from_row, from_slice]), region)?;
        it.run(queue, CommandKind::MEM_BUFFER_COPY_RECT, copy)
    };
    urEnqueueMemBufferFill(
        queue: Handle<Queue>, to: Handle<Buffer>, pattern: Pointer, length: usize,
        at: usize, size: usize; ordered it
    ) => {
        let fill = Command::fill(buffer_side(&to, at, size)?, bytes(pattern, length)?, size)?;
        it.run(queue, CommandKind::MEM_BUFFER_FILL, fill)
    };
    // The address comes after the usual ending.
    urEnqueueMemBufferMap(
        queue: Handle<Queue>, buffer: Handle<Buffer>, blocks: bool, flags: MapFlag,
        at: usize, size: usize,
        count: u32, after: In<Handle<Event>>, event: Out<Handle<Event>>, out: Out<Pointer>
    ) => Ordered::new(after.handles(count)?, event).blocking(blocks).submit(|order| {
        let (address, submitted) = buffer.get()?.map(queue.get()?, flags, (at, size), order)?;
        out.set(address).map(|()| submitted)
    });
    urEnqueueMemUnmap(queue: Handle<Queue>, buffer: Handle<Buffer>, address: Pointer; ordered it) =>
        it.submit(|order| buffer.get()?.unmap(queue.get()?, address, order));

    urEnqueueUSMMemcpy(
        queue: Handle<Queue>, blocks: bool, to: Pointer, from: Pointer, size: usize; ordered it
    ) => {
        let copy = Command::copy(Side::memory(to), Side::memory(from), size);
        it.blocking(blocks).run(queue, CommandKind::USM_MEMCPY, copy)
    };
    urEnqueueUSMMemcpy2D(
        queue: Handle<Queue>, blocks: bool, to: Pointer, to_row: usize, from: Pointer, from_row: usize,
        width: usize, height: usize; ordered it
    ) => {
        let (to, from) = (Side::rows(to, to_row), Side::rows(from, from_row));
        let copy = Command::Copy { to, from, size: [width, height, 1] };
        it.blocking(blocks).run(queue, CommandKind::USM_MEMCPY_2D, copy)
    };
    urEnqueueUSMFill(
        queue: Handle<Queue>, to: Pointer, length: usize, pattern: Pointer, size: usize; ordered it
    ) => {
        let fill = Command::fill(Side::memory(to), bytes(pattern, length)?, size)?;
        it.run(queue, CommandKind::USM_FILL, fill)
    };
    urEnqueueUSMPrefetch(
        queue: Handle<Queue>, address: Pointer, size: usize, _flags: u32; ordered it
    ) => it.run(queue, CommandKind::USM_PREFETCH, Command::prefetch(address, size)?);
    urEnqueueUSMAdvise(
        queue: Handle<Queue>, address: Pointer, size: usize, _advice: u32, event: Out<Handle<Event>>
    ) => Ordered::new(&[], event).run(queue, CommandKind::USM_ADVISE, Command::advise(address, size)?);
    urEnqueueUSMDeviceAllocExp(
        queue: Handle<Queue>, _pool: Ignored, size: usize, _properties: Ignored,
        count: u32, after: In<Handle<Event>>, out: Out<Pointer>, event: Out<Handle<Event>>
    ) => Ordered::new(after.handles(count)?, event).allocate(queue, AllocType::DEVICE, size, out);
    urEnqueueUSMSharedAllocExp(
        queue: Handle<Queue>, _pool: Ignored, size: usize, _properties: Ignored,
        count: u32, after: In<Handle<Event>>, out: Out<Pointer>, event: Out<Handle<Event>>
    ) => Ordered::new(after.handles(count)?, event).allocate(queue, AllocType::MANAGED, size, out);
    urEnqueueUSMHostAllocExp(
        queue: Handle<Queue>, _pool: Ignored, size: usize, _properties: Ignored,
        count: u32, after: In<Handle<Event>>, out: Out<Pointer>, event: Out<Handle<Event>>
    ) => Ordered::new(after.handles(count)?, event).allocate(queue, AllocType::HOST, size, out);
    urEnqueueUSMFreeExp(queue: Handle<Queue>, _pool: Ignored, address: Pointer; ordered it) => {
        let free = |lane| usm::free_in_order(lane, address);
        it.submit(|order| queue.get()?.submit(CommandKind::ENQUEUE_USM_FREE_EXP, &[], order, free))
    };

    urEnqueueDeviceGlobalVariableWrite(
        queue: Handle<Queue>, program: Handle<Program>, id: Text, blocks: bool,
        size: usize, at: usize, from: Pointer; ordered it
    ) => {
        let device = queue.get()?.device;
        let (copy, must_wait) = program.get()?.write_global(device, id.get()?, (at, size), from)?;
        it.blocking(blocks || must_wait).run(queue, CommandKind::DEVICE_GLOBAL_VARIABLE_WRITE, copy)
    };
    urEnqueueDeviceGlobalVariableRead(
        queue: Handle<Queue>, program: Handle<Program>, id: Text, blocks: bool,
        size: usize, at: usize, to: Pointer; ordered it
    ) => {
        let from = program.get()?.in_global(queue.get()?.device, id.get()?, at, size)?;
        let copy = Command::copy(Side::memory(to), Side::global(from), size);
        it.blocking(blocks).run(queue, CommandKind::DEVICE_GLOBAL_VARIABLE_READ, copy)
    };

    urCommandBufferCreateExp(
        context: Handle<Context>, device: Handle<Device>, description: In<CommandBufferDesc>,
        out: Out<Handle<CommandBuffer>>
    ) => {
        let settings = decode::settings(description.get()?);
        out.give(CommandBuffer::new(context.get()?, device.device()?, settings)?)
    };
    urCommandBufferRetainExp(graph: Handle<CommandBuffer>) => graph.retain();
    urCommandBufferReleaseExp(graph: Handle<CommandBuffer>) => graph.release();
    urCommandBufferFinalizeExp(graph: Handle<CommandBuffer>) => graph.get()?.finalize();
    urCommandBufferGetInfoExp(graph: Handle<CommandBuffer>, property: CommandBufferInfo; answer to) =>
        to.give(decode::command_buffer_info(graph.get()?, property)?);
    urEnqueueCommandBufferExp(queue: Handle<Queue>, graph: Handle<CommandBuffer>; ordered it) =>
        it.submit(|order| graph.get()?.submit(queue.get()?, order));
    urCommandBufferUpdateKernelLaunchExp(
        graph: Handle<CommandBuffer>, count: u32, updates: In<UpdateLaunch>
    ) => {
        let updates = updates.list(count)?.iter().map(|update| decode::update(update));
        graph.get()?.update(updates.collect::<Result<_>>()?)
    };

    urCommandBufferAppendKernelLaunchExp(
        graph: Handle<CommandBuffer>, kernel: Handle<Kernel>,
        dimensions: u32, offset: In<usize>, size: In<usize>, group: In<usize>,
        count: u32, others: In<Handle<Kernel>>; appending it
    ) => {
        let work = (dimensions, decode::work(dimensions, offset, size, group)?);
        it.append(|at| graph.get()?.append_launch(kernel.get()?, others.handles(count)?, work, at))
    };
    urCommandBufferAppendUSMMemcpyExp(
        graph: Handle<CommandBuffer>, to: Pointer, from: Pointer, size: usize; appending it
    ) => it.add(graph, Command::copy(Side::memory(to), Side::memory(from), size));
    urCommandBufferAppendUSMFillExp(
        graph: Handle<CommandBuffer>, to: Pointer, pattern: Pointer, length: usize, size: usize;
        appending it
    ) => it.add(graph, Command::fill(Side::memory(to), bytes(pattern, length)?, size)?);
    urCommandBufferAppendUSMPrefetchExp(
        graph: Handle<CommandBuffer>, address: Pointer, size: usize, _flags: u32; appending it
    ) => it.add(graph, Command::prefetch(address, size)?);
    urCommandBufferAppendUSMAdviseExp(
        graph: Handle<CommandBuffer>, address: Pointer, size: usize, _advice: u32; appending it
    ) => it.add(graph, Command::advise(address, size)?);
    urCommandBufferAppendMemBufferReadExp(
        graph: Handle<CommandBuffer>, from: Handle<Buffer>, at: usize, size: usize, to: Pointer;
        appending it
    ) => it.add(graph, Command::copy(Side::memory(to), buffer_side(&from, at, size)?, size));
    urCommandBufferAppendMemBufferWriteExp(
        graph: Handle<CommandBuffer>, to: Handle<Buffer>, at: usize, size: usize, from: Pointer;
        appending it
    ) => it.add(graph, Command::copy(buffer_side(&to, at, size)?, Side::memory(from), size));
    urCommandBufferAppendMemBufferCopyExp(
        graph: Handle<CommandBuffer>, from: Handle<Buffer>, to: Handle<Buffer>,
        from_at: usize, to_at: usize, size: usize; appending it
    ) => {
        let (to, from) = (buffer_side(&to, to_at, size)?, buffer_side(&from, from_at, size)?);
        it.add(graph, Command::copy(to, from, size))
    };
    urCommandBufferAppendMemBufferReadRectExp(
        graph: Handle<CommandBuffer>, from: Handle<Buffer>,
        from_at: RectOffset, to_at: RectOffset, region: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Pointer; appending it
    ) => {
        let to = End::Memory(to, to_at, [to_row, to_slice]);
        it.add(graph, rectangle(to, End::Buffer(&from, from_at, [from_row, from_slice]), region)?)
    };
    urCommandBufferAppendMemBufferWriteRectExp(
        graph: Handle<CommandBuffer>, to: Handle<Buffer>,
        to_at: RectOffset, from_at: RectOffset, region: RectRegion,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: Pointer; appending it
    ) => {
        let to = End::Buffer(&to, to_at, [to_row, to_slice]);
        it.add(graph, rectangle(to, End::Memory(from, from_at, [from_row, from_slice]), region)?)
    };
    urCommandBufferAppendMemBufferCopyRectExp(
        graph: Handle<CommandBuffer>, from: Handle<Buffer>, to: Handle<Buffer>,
        from_at: RectOffset, to_at: RectOffset, region: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize; appending it
    ) => {
        let to = End::Buffer(&to, to_at, [to_row, to_slice]);
        it.add(graph, rectangle(to, End::Buffer(&from, from_at, [from_row, from_slice]), region)?)
    };
    urCommandBufferAppendMemBufferFillExp(
        graph: Handle<CommandBuffer>, to: Handle<Buffer>, pattern: Pointer, length: usize,
        at: usize, size: usize; appending it
    ) => it.add(graph, Command::fill(buffer_side(&to, at, size)?, bytes(pattern, length)?, size)?);
}
