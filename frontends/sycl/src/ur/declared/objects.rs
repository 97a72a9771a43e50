// The entry points of adapters, platforms, devices, contexts, memory, queues and events.

functions! {
    urAdapterGet(room: u32, out: Out<Handle<Adapter>>, count: Out<u32>) => {
        ADAPTER.references.fetch_add((room > 0 && out.is_wanted()).into(), Relaxed);
        out.list(room, count, std::slice::from_ref(&ADAPTER))
    };
    urAdapterRetain(adapter: Handle<Adapter>) =>
        adapter.get().map(|it| _ = it.references.fetch_add(1, Relaxed));
    urAdapterRelease(adapter: Handle<Adapter>) =>
        adapter.get().map(|it| _ = it.references.fetch_sub(1, Relaxed));
    urAdapterGetLastError(adapter: Handle<Adapter>, text: Out<Pointer>, code: Out<i32>) => {
        let (status, message) = adapter.get()?.last_error();
        code.set(status.0 as i32).and(text.set(message as Pointer))
    };
    urAdapterGetInfo(adapter: Handle<Adapter>, property: AdapterInfo; answer to) =>
        to.give(adapter.get()?.info(property)?);
    urAdapterSetLoggerCallback(
        adapter: Handle<Adapter>, logger: Logger, data: Pointer, level: LoggerLevel
    ) => {
        let (adapter, log) = (adapter.get()?, logger.ok_or(error!(ERROR_INVALID_NULL_POINTER))?);
        adapter.level.store(level.0, Relaxed);
        adapter.log_to(move |text| log(LoggerLevel::ERROR, text.as_ptr(), data));
        Ok(())
    };
    urAdapterSetLoggerCallbackLevel(adapter: Handle<Adapter>, level: LoggerLevel) =>
        adapter.get().map(|it| it.level.store(level.0, Relaxed));

    urPlatformGet(_adapter: Ignored, room: u32, out: Out<Handle<Platform>>, count: Out<u32>) =>
        out.list(room, count, Platform::find()?.map_or(&[], std::slice::from_ref));
    urPlatformGetInfo(platform: Handle<Platform>, property: PlatformInfo; answer to) =>
        to.give(platform.get()?.info(property)?);
    urPlatformGetApiVersion(_platform: Ignored, out: Out<ApiVersion>) =>
        out.set(ApiVersion::CURRENT);
    urPlatformGetBackendOption(platform: Handle<Platform>, option: Text, out: Out<Pointer>) =>
        out.set(platform.get()?.backend_option(option.get()?)?.as_ptr() as Pointer);

    urDeviceGet(
        platform: Handle<Platform>, kind: DeviceType,
        room: u32, out: Out<Handle<Device>>, count: Out<u32>
    ) => {
        let wants_gpus = [DeviceType::DEFAULT, DeviceType::ALL, DeviceType::GPU].contains(&kind);
        out.list(room, count, if wants_gpus { &platform.get()?.devices } else { &[] })
    };
    urDeviceGetInfo(device: Handle<Device>, property: DeviceInfo; answer to) =>
        to.give(device.get()?.info(property)?);
    urDeviceRetain(device: Handle<Device>) => device.get().map(drop);
    urDeviceRelease(device: Handle<Device>) => device.get().map(drop);
    urDeviceSelectBinary(device: Handle<Device>, all: In<DeviceBinary>, count: u32, out: Out<u32>) => {
        let candidates = all.list(count)?.iter().map(|binary| decode::candidate(binary));
        out.set(device.get()?.select(&candidates.collect::<Result<Vec<_>>>()?)?)
    };
    urDeviceGetNativeHandle(device: Handle<Device>, out: Out<Native>) =>
        out.set(device.get()?.native()?);
    urDeviceCreateWithNativeHandle(
        native: Native, _adapter: Ignored, _properties: Ignored, out: Out<Handle<Device>>
    ) => out.give(Device::from_native(native)?.handle().clone());
    urDeviceGetGlobalTimestamps(device: Handle<Device>, on_device: Out<u64>, on_host: Out<u64>) => {
        let device = device.device()?;
        let both = on_device.is_wanted().then(|| device.clock.now(device)).transpose()?;
        both.inspect(|&[time, _]| on_device.offer(time));
        on_host.offer(both.map_or_else(host_time, |[_, time]| time));
        Ok(())
    };
    urUsmP2PEnablePeerAccessExp(device: Handle<Device>, peer: Handle<Device>) =>
        device.get()?.enable_peer(peer.get()?);
    urUsmP2PDisablePeerAccessExp(device: Handle<Device>, peer: Handle<Device>) =>
        device.get().and(peer.get()).map(drop);
    urUsmP2PPeerAccessGetInfoExp(
        device: Handle<Device>, peer: Handle<Device>, property: PeerInfo; answer to
    ) => to.give(device.get()?.peer_info(peer.get()?, property)?);

    urContextCreate(
        count: u32, devices: In<Handle<Device>>, _properties: Ignored, out: Out<Handle<Context>>
    ) => out.give(Context::new(devices.devices(count)?)?);
    urContextRetain(context: Handle<Context>) => context.retain();
    urContextRelease(context: Handle<Context>) => context.release();
    urContextGetInfo(context: Handle<Context>, property: ContextInfo; answer to) =>
        to.give(context.get()?.info(property)?);
    urContextGetNativeHandle(context: Handle<Context>, out: Out<Native>) =>
        out.set(context.get()?.devices[0].enter_cuda()?);
    urContextCreateWithNativeHandle(
        native: Native, _adapter: Ignored, count: u32, devices: In<Handle<Device>>,
        _properties: Ignored, out: Out<Handle<Context>>
    ) => out.give(Context::from_native(native, devices.devices(count)?)?);
    urContextSetExtendedDeleter(context: Handle<Context>, deleter: Deleter, data: Pointer) => {
        let delete = deleter.ok_or(error!(ERROR_INVALID_NULL_POINTER))?;
        context.get().map(|it| it.deleters.lock().push(Box::new(move || delete(data))))
    };

    urMemBufferCreate(
        context: Handle<Context>, flags: MemFlag, size: usize, properties: In<BufferProperties>,
        out: Out<Handle<Buffer>>
    ) => {
        let host = properties.optional().map(|it| it.pHost).filter(|&host| host != 0);
        let contents = host.map(|host| bytes(host, size)).transpose()?;
        out.give(Buffer::new(context.get()?, flags, size, contents)?)
    };
    urMemRetain(buffer: Handle<Buffer>) => buffer.retain();
    urMemRelease(buffer: Handle<Buffer>) => buffer.release();
    urMemBufferPartition(
        buffer: Handle<Buffer>, flags: MemFlag, _kind: u32, region: In<BufferRegion>,
        out: Out<Handle<Buffer>>
    ) => out.give(buffer.get()?.part(flags, region.get()?.origin, region.get()?.size)?);
    urMemGetNativeHandle(buffer: Handle<Buffer>, device: Handle<Device>, out: Out<Native>) =>
        out.set(buffer.get()?.native(device.any_device())?);
    urMemGetInfo(buffer: Handle<Buffer>, property: MemInfo; answer to) =>
        to.give(buffer.get()?.info(property)?);

    urUSMHostAlloc(
        context: Handle<Context>, how: In<UsmDesc>, _pool: Ignored, size: usize, out: Out<Pointer>
    ) => decode::allocate(context.get()?.devices[0], AllocType::HOST, size, how, out);
    urUSMDeviceAlloc(
        _context: Ignored, device: Handle<Device>, how: In<UsmDesc>, _pool: Ignored, size: usize,
        out: Out<Pointer>
    ) => decode::allocate(device.get()?, AllocType::DEVICE, size, how, out);
    urUSMSharedAlloc(
        _context: Ignored, device: Handle<Device>, how: In<UsmDesc>, _pool: Ignored, size: usize,
        out: Out<Pointer>
    ) => decode::allocate(device.get()?, AllocType::MANAGED, size, how, out);
    urUSMFree(context: Handle<Context>, address: Pointer) => usm::free(context.get()?, address);
    urUSMGetMemAllocInfo(context: Handle<Context>, address: Pointer, property: AllocInfo; answer to) =>
        to.give(usm::info(context.get()?, address, property)?);
    urUSMContextMemcpyExp(context: Handle<Context>, to: Pointer, from: Pointer, size: usize) => {
        let device = context.get()?.devices[0];
        Command::copy(Side::memory(to), Side::memory(from), size).enqueue(device, device.ol.immediate())
    };
    urUSMImportExp(context: Handle<Context>, address: Pointer, size: usize) =>
        Ok(context.get()?.devices[0].ol.pin(address, size).map(drop)?);
    urUSMReleaseExp(context: Handle<Context>, address: Pointer) =>
        Ok(context.get()?.devices[0].ol.unpin(address)?);

    urQueueCreate(
        context: Handle<Context>, device: Handle<Device>, properties: In<QueueProperties>,
        out: Out<Handle<Queue>>
    ) => {
        let flags = properties.optional().map(|it| it.flags).unwrap_or_default();
        out.give(Queue::new(context.get()?, device.device()?, flags)?)
    };
    urQueueRetain(queue: Handle<Queue>) => queue.retain();
    urQueueRelease(queue: Handle<Queue>) => queue.release();
    urQueueGetInfo(queue: Handle<Queue>, property: QueueInfo; answer to) =>
        to.give(queue.get()?.info(property)?);
    urQueueGetNativeHandle(queue: Handle<Queue>, _description: Ignored, out: Out<Native>) =>
        out.set(queue.get()?.native()?);
    urQueueCreateWithNativeHandle(
        native: Native, context: Handle<Context>, device: Handle<Device>,
        properties: In<QueueNative>, out: Out<Handle<Queue>>
    ) => {
        let is_owned = properties.optional().is_some_and(|it| it.isNativeHandleOwned);
        out.give(Queue::from_native(context.get()?, device.any_device(), native, is_owned)?)
    };
    urQueueFinish(queue: Handle<Queue>) => queue.get()?.finish();
    // A batch goes out by itself.
    urQueueFlush(queue: Handle<Queue>) => queue.get().map(drop);

    urEventGetInfo(event: Handle<Event>, property: EventInfo; answer to) =>
        to.give(event.get()?.info(property)?);
    urEventGetProfilingInfo(event: Handle<Event>, property: ProfilingInfo; answer to) =>
        to.give(event.get()?.profile(property)?);
    urEventWait(count: u32, events: In<Handle<Event>>) =>
        events.handles(count)?.iter().try_for_each(|event| event.wait());
    urEventRetain(event: Handle<Event>) => event.get()?.before_retain().and(event.retain());
    urEventRelease(event: Handle<Event>) => event.release();
    urEventGetNativeHandle(event: Handle<Event>, out: Out<Native>) =>
        out.set(event.get()?.native()?);
    urEventCreateWithNativeHandle(
        native: Native, context: Handle<Context>, properties: In<EventNative>, out: Out<Handle<Event>>
    ) => {
        let is_owned = properties.optional().is_some_and(|it| it.isNativeHandleOwned);
        out.give(Event::from_native(context.get()?, native, is_owned)?)
    };
}
