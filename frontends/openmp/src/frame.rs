//! A launch's arguments, and the memory that only this launch uses.
//!
//! The launch environment and the small private variables go to the device in one copy, into a
//! block that the next launch on the same queue uses again.

use smallvec::SmallVec;

use crate::Address;
use crate::abi::{Convention, Fallback, Item, KernelArguments, LaunchEnvironment, MapType};
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::mapping::Table;
use crate::observe::{Observer, Operation};
use crate::ol::{AllocType, Allocation, KernelLaunchSizeArgs, Queue, Rows};

/// What allocations are aligned to, and so the most that a variable can expect.
const ALIGNMENT: usize = 256;
/// A larger private variable gets an allocation and a copy of its own.
const MAX_PACKED: usize = 4096;
/// A larger block is not kept for the next launch.
const MAX_KEPT: usize = 1 << 20;

#[derive(Default)]
pub struct Scratch {
    /// With its size.
    block: Option<(Allocation, usize)>,
    /// What the start of the block is to hold.
    packed: Vec<u8>,
    large: Vec<Allocation>,
}

impl Scratch {
    /// The launch has ended.
    #[inline]
    pub fn release(&mut self) {
        self.packed.clear();
        self.large.clear();
        self.block.take_if(|(_, size)| *size > MAX_KEPT);
    }

    #[inline]
    fn reserve(&mut self, device: &Device, size: usize) -> Result<Address> {
        if size > self.block.as_ref().map_or(0, |(_, size)| *size) {
            let size = size.next_multiple_of(MAX_PACKED);
            self.block = Some((device.handle.allocate(AllocType::DEVICE, size)?, size));
        }
        Ok(self.block.as_ref().map_or(0, |(block, _)| block.address()))
    }
}

pub struct Frame<'a> {
    device: &'a Device,
    convention: Convention,
    scratch: &'a mut Scratch,
    block: Address,
    environment: Address,
    words: SmallVec<[Address; 16]>,
    /// The large private variables that have a value: where to, and which.
    uploads: Vec<(Address, Item)>,
    /// The pointers to store outside the block: where, and what.
    pointers: Vec<[Address; 2]>,
}

fn is_private(item: &Item) -> bool {
    item.kind.has(MapType::PRIVATE) && !item.kind.has(MapType::LITERAL)
}

impl<'a> Frame<'a> {
    /// Makes room for the items. It may change the shared memory in `shape`.
    #[inline]
    pub fn new(
        device: &'a Device,
        scratch: &'a mut Scratch,
        kernel: &Kernel,
        asked: &KernelArguments,
        shape: &mut KernelLaunchSizeArgs,
        items: &[Item],
    ) -> Result<Self> {
        let convention = Convention::of_version(asked.version)?;
        let is_new = convention == Convention::Last;
        let teams = shape.num_groups.x as usize;
        let slots = if is_new { teams } else { kernel.environment.reduction_slots.max(0) as usize };
        let reduction_bytes = kernel.environment.reduction_size.max(0) as usize * slots;

        let mut group_bytes = if is_new && !device.is_cpu { asked.dynamic_shared } else { 0 };
        let needs_environment = reduction_bytes > 0 || group_bytes > 0;
        let is_short = group_bytes > kernel.max_dynamic_shared;
        let fallback = if is_short { asked.fallback() } else { Fallback::None };
        if fallback != Fallback::None {
            shape.dyn_shared_memory = 0;
        }
        if fallback == Fallback::Null {
            group_bytes = 0;
        }
        let fallback_bytes =
            if fallback == Fallback::DeviceMemory { teams * group_bytes as usize } else { 0 };

        let packed = items.iter().filter(|item| is_private(item) && item.size <= MAX_PACKED);
        let sizes = packed.map(|item| item.size).chain(needs_environment.then_some(ALIGNMENT));
        let reduction_offset: usize = sizes.map(room_for).sum();
        let fallback_offset = reduction_offset + reduction_bytes.next_multiple_of(ALIGNMENT);
        let block = scratch.reserve(device, fallback_offset + fallback_bytes)?;
        if needs_environment {
            let environment = LaunchEnvironment {
                reduction_buffer: block + reduction_offset,
                group_bytes,
                fallback,
                fallback_buffer: if fallback_bytes > 0 { block + fallback_offset } else { 0 },
            };
            scratch.packed.extend(environment.encode(convention));
        }
        Ok(Self {
            device,
            convention,
            scratch,
            block,
            environment: if needs_environment { block } else { LaunchEnvironment::ABSENT },
            words: SmallVec::new(),
            uploads: Vec::new(),
            pointers: Vec::new(),
        })
    }

    /// Finds the arguments. It copies nothing to the device, as the table is locked.
    ///
    /// # Safety
    /// The items describe the program's memory.
    #[inline]
    pub unsafe fn add_items(&mut self, table: &mut Table, items: &[Item]) -> Result {
        if self.convention == Convention::First {
            self.words.push(self.environment);
        }
        for item in items {
            if item.kind.has(MapType::KERNEL_ARGUMENT) {
                // SAFETY: the caller's promise is the same.
                let word = unsafe {
                    match item.kind {
                        kind if kind.has(MapType::LITERAL) => item.base,
                        kind if kind.has(MapType::PRIVATE) => self.private_copy(table, item)?,
                        _ => table.device_base(item),
                    }
                };
                self.words.push(word);
            } else if item.kind.has(MapType::LITERAL) && item.kind.has(MapType::POINTER_AND_OBJECT)
            {
                self.redirect_capture(table, items, item);
            }
        }
        if let (Convention::Last, Some(last)) = (self.convention, self.words.last_mut()) {
            *last = self.environment;
        }
        Ok(())
    }

    /// # Safety
    /// The item describes the program's memory.
    unsafe fn private_copy(&mut self, table: &Table, item: &Item) -> Result<Address> {
        // With ATTACH the private thing is the pointer at the base, which is to point to the item.
        let is_pointer = item.kind.has(MapType::ATTACH);
        let start = if is_pointer { item.base } else { item.start };
        let has_value = is_pointer || item.kind.has(MapType::TO);
        let copy = if item.size <= MAX_PACKED {
            let packed = &mut self.scratch.packed;
            let offset = packed.len().next_multiple_of(ALIGNMENT);
            packed.resize(offset + item.size.max(1), 0);
            if has_value && item.size > 0 {
                // SAFETY: the caller vouches for the variable, and there is room for it.
                unsafe { packed[offset..].as_mut_ptr().copy_from(start as *const u8, item.size) };
            }
            self.block + offset
        } else {
            let copy = self.device.handle.allocate(AllocType::DEVICE, item.size);
            let copy = copy.map_err(|it| Error::from(it).within(format!("cannot copy {item}")))?;
            self.uploads.extend(has_value.then_some((copy.address(), Item { start, ..*item })));
            self.scratch.large.push_mut(copy).address()
        };
        if is_pointer {
            // SAFETY: the caller's promise is the same.
            self.store(copy, unsafe { table.device_base(item) });
        }
        Ok(copy.wrapping_add(item.base.wrapping_sub(start)))
    }

    /// Points a reference that a lambda has captured, in the device's copy of the lambda, at the
    /// device's copy of the variable.
    fn redirect_capture(&mut self, table: &mut Table, items: &[Item], capture: &Item) {
        let Some(parent) = capture.kind.parent() else { return };
        let Some(variable) = table.translate(capture.start, capture.size) else { return };
        let is_argument = |item: &&Item| item.kind.has(MapType::KERNEL_ARGUMENT);
        let position = items[..parent].iter().filter(is_argument).count();
        let lambda = self.words[usize::from(self.convention == Convention::First) + position];
        // Under unified shared memory it is the host's own lambda.
        if lambda != items[parent].base {
            if items[parent].is_storage() {
                table.note_attachment(capture.base, variable);
            }
            self.store(
                lambda.wrapping_add(capture.base.wrapping_sub(items[parent].base)),
                variable,
            );
        }
    }

    fn store(&mut self, address: Address, pointer: Address) {
        let packed = self.scratch.packed.get_mut(address.wrapping_sub(self.block)..);
        match packed.and_then(|rest| rest.first_chunk_mut()) {
            Some(bytes) => *bytes = pointer.to_ne_bytes(),
            None => self.pointers.push([address, pointer]),
        }
    }

    /// Enqueues the frame's copies. Those of the mappings come before.
    ///
    /// # Safety
    /// The private variables are valid until the queue has been synced.
    #[inline]
    pub unsafe fn upload(&self, queue: Queue, observer: &Observer) -> Result {
        let copy = |to: Address, from: Address, size: usize, name: Option<&str>| -> Result {
            let _observed = observer.copy(|| Operation::upload(self.device, from, to, size), name);
            let (to, from) = (Rows::one(queue.device, to), Rows::one(self.device.host, from));
            // SAFETY: the caller vouches for the variables, and the rest is pageable.
            Ok(unsafe { queue.copy(to, from, size, 1) }?)
        };
        let packed = &self.scratch.packed;
        if packed.len() == LaunchEnvironment::BYTES && self.environment == self.block {
            // It is the runtime's own, and of no interest to the program's tools.
            queue.write(self.block, &**packed)?;
        } else if !packed.is_empty() {
            copy(self.block, packed.as_ptr() as Address, packed.len(), Some("firstprivate"))?;
        }
        for (to, item) in &self.uploads {
            copy(*to, item.start, item.size, item.name.item().as_deref())?;
        }
        self.pointers.iter().try_for_each(|[address, pointer]| Ok(queue.write(*address, pointer)?))
    }

    /// # Safety
    /// The items were those that the compiler passes for this kernel.
    #[inline]
    pub unsafe fn launch(
        &self,
        queue: Queue,
        kernel: &Kernel,
        shape: &KernelLaunchSizeArgs,
    ) -> Result {
        // SAFETY: the caller's promise is the same. The CPU device is done on return.
        Ok(unsafe {
            if self.device.is_cpu && self.convention == Convention::Last {
                let list: SmallVec<[&Address; 16]> = self.words.iter().collect();
                queue.launch(kernel.handle, shape, &list.as_ptr())
            } else {
                queue.launch(kernel.handle, shape, &*self.words)
            }
        }?)
    }
}

fn room_for(size: usize) -> usize {
    size.max(1).next_multiple_of(ALIGNMENT)
}

/// Under `requires unified_shared_memory`, refuses a region that is given memory which the device
/// would fault on.
#[cold]
pub fn check_reach(device: &Device, table: &Table, items: &[Item]) -> Result {
    let reaches = |start, size| device.handle.reaches(start, size).unwrap_or(false);
    for item in items.iter().filter(|item| item.is_storage() && item.start != 0) {
        // A pointer may be the end of an array.
        let is_reached = table.translate(item.start, item.size).is_some()
            || reaches(item.start, item.size.max(1))
            || item.size == 0 && reaches(item.start - 1, 1);
        ensure!(
            is_reached,
            "the program requires unified_shared_memory, but device {} cannot reach ordinary host \
             memory such as {item}; that needs HMM or ATS from NVIDIA's driver, or HSA_XNACK=1 on \
             an AMD GPU",
            device.number
        );
    }
    Ok(())
}
