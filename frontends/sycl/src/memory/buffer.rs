//! Buffers, sub-buffers and their mappings.

use parking_lot::Mutex;

use super::{Storage, View, allocate};
use crate::Address;
use crate::command::{Command, Side};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ol::{self, AllocType};
use crate::queue::{Order, Queue, Submitted};
use crate::ur::{CommandKind, MapFlag, MemFlag, MemInfo};
use crate::value::Value;

pub struct Buffer {
    context: Ref<Context>,
    pub start: View,
    pub size: usize,
    flags: MemFlag,
    /// Where the program wants it mapped.
    home: Option<Address>,
    mappings: Mutex<Vec<Mapping>>,
}

struct Mapping {
    address: Address,
    offset: usize,
    size: usize,
    is_written: bool,
    /// The pinned memory at that address, for a buffer without a home.
    _room: Option<ol::Allocation>,
}

impl Buffer {
    pub fn new(
        context: &Ref<Context>,
        flags: MemFlag,
        size: usize,
        contents: Option<&[u8]>,
    ) -> Result<Ref<Self>> {
        ensure!(size > 0, ERROR_INVALID_BUFFER_SIZE);
        let has_contents =
            flags.meets(MemFlag::USE_HOST_POINTER | MemFlag::ALLOC_COPY_HOST_POINTER);
        ensure!(has_contents == contents.is_some(), ERROR_INVALID_HOST_PTR);
        let home = contents.filter(|_| flags.meets(MemFlag::USE_HOST_POINTER));
        let home = home.map(|it| it.as_ptr() as Address);
        let start = View { storage: Storage::new(context, size), offset: 0 };
        let buffer =
            Self { context: context.clone(), start, size, flags, home, mappings: Mutex::default() };
        if let Some(contents) = contents {
            let device = context.devices[0];
            device.ol.immediate().write(buffer.start.address_on(device)?, contents)?;
            buffer.start.storage.start_on(device);
        }
        Ok(Ref::new(buffer))
    }

    pub fn part(&self, flags: MemFlag, offset: usize, size: usize) -> Result<Ref<Self>> {
        let (read, write, both) = (MemFlag::READ_ONLY, MemFlag::WRITE_ONLY, MemFlag::READ_WRITE);
        let widens = |own, other| self.flags.meets(own) && flags.meets(other | both);
        ensure!(!widens(read, write) && !widens(write, read), ERROR_INVALID_VALUE);
        ensure!(size > 0 && self.at(offset, size).is_ok(), ERROR_INVALID_BUFFER_SIZE);
        Ok(Ref::new(Self {
            context: self.context.clone(),
            start: self.at(offset, size)?,
            size,
            flags,
            home: self.home.map(|home| home + offset),
            mappings: Mutex::default(),
        }))
    }

    /// The first of so many bytes. They may lie past a sub-buffer's end, because libsycl gives that
    /// the size of an accessor's range, without the accessor's offset.
    pub fn at(&self, offset: usize, size: usize) -> Result<View> {
        let room = self.start.storage.size - self.start.offset;
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= room),
            ERROR_INVALID_SIZE,
            "{size} bytes at {offset} leave their buffer, which has {room}"
        );
        Ok(View { storage: self.start.storage.clone(), offset: self.start.offset + offset })
    }

    pub fn native(&self, device: Option<&Device>) -> Result<Address> {
        self.start.address_on(device.unwrap_or(self.context.devices[0]))
    }

    pub fn map(
        &self,
        queue: &Ref<Queue>,
        flags: MapFlag,
        (offset, size): (usize, usize),
        order: Order,
    ) -> Result<(Address, Submitted)> {
        let contents = Side::buffer(self, offset, size)?;
        let (address, _room) = match self.home {
            Some(home) => (home + offset, None),
            None => {
                let room = allocate(queue.device, AllocType::HOST, size.max(1))?;
                (room.address(), Some(room))
            }
        };
        let command = match flags.meets(MapFlag::READ | MapFlag::WRITE) {
            true => Command::copy(Side::memory(address), contents, size),
            false => Command::Nothing,
        };
        let submitted = queue.run(CommandKind::MEM_BUFFER_MAP, &command, order)?;
        let is_written = flags.meets(MapFlag::WRITE | MapFlag::WRITE_INVALIDATE_REGION);
        self.mappings.lock().push(Mapping { address, offset, size, is_written, _room });
        Ok((address, submitted))
    }

    pub fn unmap(&self, queue: &Ref<Queue>, address: Address, order: Order) -> Result<Submitted> {
        let mapping = {
            let mut all = self.mappings.lock();
            let index = all.iter().rposition(|mapping| mapping.address == address);
            let unknown =
                || error!(ERROR_INVALID_VALUE, "the buffer is not mapped at {address:#x}");
            all.remove(index.ok_or_else(unknown)?)
        };
        let Mapping { offset, size, .. } = mapping;
        let command = match mapping.is_written {
            true => Command::copy(Side::buffer(self, offset, size)?, Side::memory(address), size),
            false => Command::Nothing,
        };
        queue.run(CommandKind::MEM_UNMAP, &command, order)
    }
}

impl Ref<Buffer> {
    pub fn info(&self, property: MemInfo) -> Result<Value> {
        Ok(match property {
            MemInfo::SIZE => self.size.into(),
            MemInfo::CONTEXT => (&self.context).into(),
            MemInfo::REFERENCE_COUNT => self.count().into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}
