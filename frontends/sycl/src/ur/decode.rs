//! Turns the larger structs and lists of parameters into what the objects take.

use super::*;
use crate::command::Size;
use crate::device::Candidate;
use crate::graph::{Appended, Place, Settings, Update};
use crate::kernel::{Options, Work};
use crate::object::Ref;
use crate::program::Metadata;
use crate::queue::{Order, Submitted};

/// A command's wait list, and the place for its event.
pub struct Ordered<'a> {
    pub order: Order<'a>,
    event: Out<Handle<Event>>,
}

impl<'a> Ordered<'a> {
    #[inline]
    pub fn new(after: &'a [Ref<Event>], event: Out<Handle<Event>>) -> Self {
        Self { order: Order { after, wants_event: event.is_wanted(), is_blocking: false }, event }
    }

    pub fn blocking(self, is_blocking: bool) -> Self {
        Self { order: Order { is_blocking, ..self.order }, ..self }
    }

    #[inline]
    pub fn submit(self, submit: impl FnOnce(Order) -> Result<Submitted>) -> Result {
        let event = submit(self.order)?.filter(|_| self.order.wants_event);
        event.map_or(Ok(()), |event| self.event.give(event))
    }

    #[inline]
    pub fn run(self, queue: Handle<Queue>, kind: CommandKind, command: Command) -> Result {
        self.submit(|order| queue.get()?.run(kind, &command, order))
    }

    pub fn allocate(
        self,
        queue: Handle<Queue>,
        kind: AllocType,
        size: usize,
        out: Out<Pointer>,
    ) -> Result {
        let command = match kind {
            AllocType::HOST => CommandKind::ENQUEUE_USM_HOST_ALLOC_EXP,
            AllocType::DEVICE => CommandKind::ENQUEUE_USM_DEVICE_ALLOC_EXP,
            _ => CommandKind::ENQUEUE_USM_SHARED_ALLOC_EXP,
        };
        let work = |lane| out.set(usm::allocate_in_order(lane, kind, size)?);
        self.submit(|order| queue.get()?.submit(command, &[], order, work))
    }
}

/// The same for a command buffer.
pub struct Appending<'a> {
    place: Place<'a>,
    point: Out<u32>,
    command: Out<Handle<CommandHandle>>,
}

impl<'a> Appending<'a> {
    pub fn new(after: &'a [u32], point: Out<u32>, command: Out<Handle<CommandHandle>>) -> Self {
        Self { place: Place { after, wants_handle: command.is_wanted() }, point, command }
    }

    pub fn append(self, append: impl FnOnce(Place) -> Result<Appended>) -> Result {
        let (point, command) = append(self.place)?;
        self.point.offer(point);
        self.command.lend(command.unwrap_or(0));
        Ok(())
    }

    pub fn add(self, graph: Handle<CommandBuffer>, command: Command) -> Result {
        self.append(|place| graph.get()?.append(command, place))
    }
}

/// One end of a rectangular copy, as its parameters give it.
pub(super) enum End<'a> {
    Buffer(&'a Handle<Buffer>, RectOffset, [usize; 2]),
    Memory(Pointer, RectOffset, [usize; 2]),
}

pub(super) fn rectangle(to: End, from: End, region: RectRegion) -> Result<Command> {
    let size: Size = [region.width, region.height, region.depth].map(|it| it as usize);
    let window = |at: RectOffset, pitches| Window {
        origin: [at.x, at.y, at.z].map(|it| it as usize),
        pitches,
    };
    let side = |end| match end {
        End::Buffer(buffer, at, pitches) => {
            Side::buffer_window(buffer.get()?, window(at, pitches), size)
        }
        End::Memory(address, at, pitches) => {
            Side::memory_window(address, window(at, pitches), size)
        }
    };
    Ok(Command::Copy { to: side(to)?, from: side(from)?, size })
}

pub fn buffer_side(buffer: &Handle<Buffer>, offset: usize, size: usize) -> Result<Side> {
    Side::buffer(buffer.get()?, offset, size)
}

/// # Safety
/// Each list is null, or has a value for each dimension.
#[inline]
pub unsafe fn work(
    dimensions: u32,
    offset: In<usize>,
    size: In<usize>,
    group: In<usize>,
) -> Result<Work> {
    // SAFETY: the caller's promise is the same.
    unsafe {
        Ok(Work {
            offset: offset.axes(dimensions, 0)?.unwrap_or_default(),
            size: size.axes(dimensions, 1)?.ok_or(error!(ERROR_INVALID_NULL_POINTER))?,
            group: group.axes(dimensions, 1)?,
        })
    }
}

#[inline]
pub(super) fn launch_options(properties: &[LaunchProperty]) -> Result<Options> {
    let mut options = Options::default();
    for property in properties {
        match property.id {
            LaunchPropertyId::IGNORE | LaunchPropertyId::OPPORTUNISTIC_QUEUE_SERIALIZE => {}
            LaunchPropertyId::COOPERATIVE => options.is_cooperative = property.value[0] as u32 != 0,
            LaunchPropertyId::WORK_GROUP_MEMORY => options.scratch = property.value[0] as usize,
            _ => return Err(error!(ERROR_UNSUPPORTED_FEATURE)),
        }
    }
    Ok(options)
}

#[inline]
pub fn set_argument(kernel: Handle<Kernel>, index: u32, argument: Argument) -> Result {
    let kernel = kernel.get()?;
    kernel.arguments.lock().set(kernel, index, argument)
}

pub(super) fn buffer_argument<'a>(
    buffer: &'a Handle<Buffer>,
    how: &In<MemArgumentProperties>,
) -> Argument<'a> {
    let is_read = how.optional().is_some_and(|how| how.memoryAccess == MemFlag::READ_ONLY);
    Argument::Buffer(
        buffer.optional().map(|it| &**it),
        if is_read { Access::Read } else { Access::Write },
    )
}

pub(super) fn allocate(
    device: &Device,
    kind: AllocType,
    size: usize,
    how: In<UsmDesc>,
    out: Out<Pointer>,
) -> Result {
    // libsycl returns it whatever happens.
    out.set(0)?;
    out.set(usm::allocate(device, kind, size, how.optional().map_or(0, |how| how.align))?)
}

/// # Safety
/// For AMD's GPUs, libsycl chains an image's address and size to its description.
pub(super) unsafe fn candidate(binary: &DeviceBinary) -> Result<Candidate<'_>> {
    let chained = std::ptr::with_exposed_provenance::<[usize; 2]>(Vendor::pick(0, binary.pNext));
    // SAFETY: the caller's promise is the same.
    let image = unsafe { chained.as_ref().map(|&[start, size]| bytes(start, size)) }.transpose()?;
    Ok(Candidate { target: binary.pDeviceTargetSpec.get()?, image })
}

/// # Safety
/// The properties' counts and sizes are right.
pub(super) unsafe fn metadata(properties: Option<&ProgramProperties>) -> Result<Metadata> {
    let Some(ProgramProperties { count, pMetadatas: list, .. }) = properties else {
        return Ok(Metadata::new());
    };
    ensure!(*count > 0 || list.optional().is_none(), ERROR_INVALID_SIZE);
    let read = |item: &ProgramMetadata| {
        let value = match item.r#type {
            MetadataType::UINT32 => (item.value as u32).to_le_bytes().into(),
            MetadataType::UINT64 => item.value.to_le_bytes().into(),
            // SAFETY: the caller's promise is the same.
            _ => match (item.r#type, unsafe { bytes(item.value as Pointer, item.size) }?) {
                // The compiler puts an array's length before it.
                (MetadataType::BYTE_ARRAY, all) => {
                    all.get(size_of::<u64>()..).unwrap_or_default().into()
                }
                (_, all) => all.into(),
            },
        };
        Ok((item.pName.get()?.to_bytes().into(), value))
    };
    // SAFETY: as above.
    unsafe { list.list(*count) }?.iter().map(read).collect()
}

/// The caller gives an array of pointers, each null or with room for a device's binary.
///
/// # Safety
/// That is so.
pub unsafe fn copy_binaries(program: &Program, answer: Answer) -> Result {
    let binaries = program.binaries()?;
    if answer.announce(binaries.len() * size_of::<Pointer>())? {
        let targets = std::ptr::with_exposed_provenance::<*mut u8>(answer.value);
        for (index, binary) in binaries.into_iter().enumerate() {
            // SAFETY: the caller's promise is the same.
            unsafe {
                let target = targets.add(index).read_unaligned();
                if !target.is_null() {
                    target.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
                }
            }
        }
    }
    Ok(())
}

/// The caller also gets a program that fails to build, to read its log.
pub fn link(
    context: &Ref<Context>,
    devices: Option<&[&'static Device]>,
    parts: &[Ref<Program>],
    options: Text,
    out: Out<Handle<Program>>,
) -> Result {
    out.clear();
    let program = Program::join(context, devices, parts)?;
    out.give(program.clone())?;
    let built = program.advance(BinaryType::EXECUTABLE, None, options.optional());
    built.map_err(|_| error!(ERROR_PROGRAM_LINK_FAILURE))
}

pub(super) fn settings(description: &CommandBufferDesc) -> Settings {
    Settings {
        is_updatable: description.isUpdatable != 0,
        is_in_order: description.isInOrder != 0,
        is_profiled: description.enableProfiling != 0,
    }
}

pub fn command_buffer_info(
    graph: &Ref<CommandBuffer>,
    property: CommandBufferInfo,
) -> Result<Value> {
    let Settings { is_updatable, is_in_order, is_profiled } = graph.settings;
    match property {
        CommandBufferInfo::REFERENCE_COUNT => Ok(graph.count().into()),
        // A `CommandBufferDesc`, as three words.
        CommandBufferInfo::DESCRIPTOR => {
            let flags = [is_updatable, is_in_order, is_profiled, false].map(u8::from);
            let words = [StructureType::EXP_COMMAND_BUFFER_DESC.0, 0, u32::from_le_bytes(flags)];
            Ok(words.into_iter().map(u64::from).collect())
        }
        _ => Err(error!(ERROR_INVALID_ENUMERATION)),
    }
}

/// # Safety
/// The description's counts and sizes are right.
pub(super) unsafe fn update(given: &UpdateLaunch) -> Result<Update<'_>> {
    let (mut arguments, dimensions) = (Vec::new(), given.newWorkDim);
    // SAFETY: the caller's promise is the same.
    unsafe {
        for it in given.pNewMemObjArgList.list(given.numNewMemObjArgs)? {
            arguments.push((it.argIndex, buffer_argument(&it.hNewMemObjArg, &it.pProperties)));
        }
        for it in given.pNewPointerArgList.list(given.numNewPointerArgs)? {
            let pointer = bytes(it.pNewPointerArg, size_of::<Pointer>())?;
            arguments.push((it.argIndex, Argument::Value(pointer)));
        }
        for it in given.pNewValueArgList.list(given.numNewValueArgs)? {
            arguments.push((
                it.argIndex,
                match it.pNewValueArg {
                    0 => Argument::Local(it.argSize),
                    value => Argument::Value(bytes(value, it.argSize)?),
                },
            ));
        }
        Ok(Update {
            command: given.hCommand.get()?,
            kernel: given.hNewKernel.optional(),
            arguments,
            dimensions,
            offset: given.pNewGlobalWorkOffset.axes(dimensions, 0)?,
            size: given.pNewGlobalWorkSize.axes(dimensions, 1)?,
            group: given.pNewLocalWorkSize.axes(dimensions, 1)?,
        })
    }
}
