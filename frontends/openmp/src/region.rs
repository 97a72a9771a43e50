//! Runs a target region: maps its items, builds the kernel's arguments, launches, and unmaps.

use smallvec::SmallVec;

use crate::abi::{Item, KernelArguments, LaunchEnvironment, MapType};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::mapping::{self, Items, Table};
use crate::ol::{self, AllocType, Allocation, Queue, Rows};
use crate::{Address, registry};

/// The first argument of a kernel that needs no launch environment.
const NO_ENVIRONMENT: Address = Address::MAX;
/// Keeps the reduction buffer, which follows the environment, well aligned.
const ENVIRONMENT_BYTES: usize = 256;

/// A launch's arguments, and the memory that only this launch uses.
struct Frame {
    queue: Queue,
    words: SmallVec<[Address; 16]>,
    allocations: SmallVec<[Allocation; 4]>,
}

/// # Safety
/// The arguments are those that the compiler passes for the region.
#[inline]
pub unsafe fn run(
    device: &Device,
    id: Address,
    has_teams: bool,
    asked: &KernelArguments,
) -> Result {
    let kernel = device.kernel(id)?;
    let mut items = Items::new(&asked.items, asked.count as usize);
    // SAFETY: the caller vouches for the items, which make the arguments that the kernel expects.
    device.with_queue(|queue| unsafe {
        items.read();
        let mut frame = Frame { queue, words: SmallVec::new(), allocations: SmallVec::new() };
        frame.push_environment(kernel.reduction_bytes())?;
        let mut table = device.table.lock();
        table.order_after_uploads(queue)?;
        mapping::enter(&mut table, queue, items.mapped())?;
        table.publish_uploads(queue)?;
        frame.push_items(&table, items.listed())?;
        drop(table);

        queue.launch(kernel.handle, &kernel.shape(device, has_teams, asked), &*frame.words)?;
        queue.sync().map_err(|error| explain_fault(error.into()))?;

        let mut table = device.table.lock();
        table.forget_uploads(queue);
        table.order_after_uploads(queue)?;
        mapping::exit(&mut table, queue, items.mapped())
    })
}

#[cold]
fn explain_fault(error: Error) -> Error {
    if !registry::shares_memory() {
        return error;
    }
    error.within(
        "unified_shared_memory needs a driver that reaches pageable memory; a region failed",
    )
}

impl Frame {
    fn allocate(&mut self, size: usize) -> Result<Address> {
        let allocation = self.queue.device.allocate(AllocType::DEVICE, size.max(1))?;
        let address = allocation.address();
        self.allocations.push(allocation);
        Ok(address)
    }

    #[inline]
    fn push_environment(&mut self, reduction_bytes: usize) -> Result {
        let mut address = NO_ENVIRONMENT;
        if reduction_bytes > 0 {
            address = self.allocate(ENVIRONMENT_BYTES + reduction_bytes)?;
            let reduction_buffer = address + ENVIRONMENT_BYTES;
            self.queue.write(address, &LaunchEnvironment { counters: [0; 2], reduction_buffer })?;
        }
        self.words.push(address);
        Ok(())
    }

    /// # Safety
    /// The items describe the program's memory.
    #[inline]
    unsafe fn push_items(&mut self, table: &Table, items: &[Item]) -> Result {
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
                self.redirect_capture(table, items, item)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The item describes the program's memory.
    unsafe fn private_copy(&mut self, table: &Table, item: &Item) -> Result<Address> {
        // With ATTACH the private thing is the pointer at the base, which is to point to the item.
        let is_pointer = item.kind.has(MapType::ATTACH);
        let start = if is_pointer { item.base } else { item.start };
        let copy = self
            .allocate(item.size)
            .map_err(|error| error.within(format!("cannot copy {item}")))?;
        if is_pointer || item.kind.has(MapType::TO) {
            let to = Rows { device: self.queue.device, start: copy, pitch: 0 };
            let from = Rows { device: ol::Device::host()?, start, pitch: 0 };
            // SAFETY: the variable outlives the region.
            unsafe { self.queue.copy(to, from, item.size, 1) }?;
        }
        if is_pointer {
            // SAFETY: the caller's promise is the same.
            self.queue.write(copy, &unsafe { table.device_base(item) })?;
        }
        Ok(copy.wrapping_add(item.base.wrapping_sub(start)))
    }

    /// Points a reference that a lambda has captured, in the device's copy of the lambda, at the
    /// device's copy of the variable.
    fn redirect_capture(&mut self, table: &Table, items: &[Item], capture: &Item) -> Result {
        let Some(parent) = capture.kind.parent() else { return Ok(()) };
        let Some(variable) = table.translate(capture.start, capture.size) else { return Ok(()) };
        let is_argument = |item: &&Item| item.kind.has(MapType::KERNEL_ARGUMENT);
        let lambda = self.words[1 + items[..parent].iter().filter(is_argument).count()];
        if lambda == items[parent].base {
            // Under unified shared memory it is the host's own lambda.
            return Ok(());
        }
        let reference = lambda.wrapping_add(capture.base.wrapping_sub(items[parent].base));
        Ok(self.queue.write(reference, &variable)?)
    }
}
