//! Device memory.
//!
//! # Ordering
//! All work on a buffer is in the order of its queue. Writing takes `&mut self`, so no write is
//! enqueued while another queue is being ordered around a read. A graph's launch is the exception, so
//! no other queue reads a buffer that a graph names.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;
use offload_abi::{AllocType, DeviceHandle};
use offload_plugin_sdk::error;
use offload_runtime::{self as runtime, Address};

use crate::allocation::Allocation;
use crate::error::{call, require, wrap};
use crate::home::{Home, Owner};
use crate::{HostBuffer, Pending, Queue, Result};

/// Elements in a device's memory: an allocation, or a [global](crate::Program::global).
///
/// It belongs to a queue, and its copies and fills run there, in order with that queue's launches.
/// Positions count elements, and a range that leaves the buffer is an error.
///
/// ```
/// # let queue = offload::Queue::new(offload::devices()?[0])?;
/// let mut buffer = offload::Buffer::<u16>::zeroed(&queue, 5)?;
/// buffer.fill(3.., 9)?;
/// buffer.write(1, &[4, 5])?;
/// assert_eq!(buffer.to_vec()?, [0, 4, 5, 9, 9]);
/// # Ok::<(), offload::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) address: Address,
    len: usize,
    pub(crate) home: Arc<Home>,
    elements: PhantomData<fn() -> T>,
}

/// One end of a copy.
type Place = (Address, DeviceHandle);

impl<T: Pod> Buffer<T> {
    /// Allocates `len` elements and enqueues their zeroing.
    pub fn zeroed(queue: &Queue, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(queue, len)?;
        buffer.fill(.., T::zeroed())?;
        Ok(buffer)
    }

    /// The same in memory that the queue reuses without waiting: once the buffer is dropped, the
    /// next temporary one of its queue may get it. So a loop that makes and drops one needs no more
    /// memory however far it runs ahead of the device.
    pub fn temporary(queue: &Queue, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate_in_order(queue, len)?;
        buffer.fill(.., T::zeroed())?;
        Ok(buffer)
    }

    /// Allocates a copy of `source`, and waits like [`write`](Self::write).
    pub fn from_slice(queue: &Queue, source: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(queue, source.len())?;
        buffer.write(0, source)?;
        Ok(buffer)
    }

    /// Copies `source` to the position `at`, and waits for the queue like [`Queue::sync`].
    pub fn write(&mut self, at: usize, source: &[T]) -> Result<()> {
        let (to, from) = (self.place(at, source.len())?, self.on_host(source.as_ptr()));
        // The slice may be pinned, perhaps by another library, and is then read in queue order.
        // SAFETY: it stays borrowed until the copy is over.
        self.queue().finishing(|| unsafe { Self::copy(self.queue(), to, from, source.len()) })?;
        self.queue().sync()
    }

    /// Fills `destination` from the position `at`, and waits for the queue like [`Queue::sync`].
    pub fn read(&self, at: usize, destination: &mut [T]) -> Result<()> {
        let len = destination.len();
        let (to, from) = (self.on_host(destination.as_mut_ptr()), self.place(at, len)?);
        // SAFETY: the slice stays borrowed until the copy is over, and any bytes make a `T`.
        self.queue().finishing(|| unsafe { Self::copy(self.queue(), to, from, len) })?;
        self.queue().sync()
    }

    /// [Reads](Self::read) all of it.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements = bytemuck::zeroed_vec(self.len);
        self.read(0, &mut elements).map(|()| elements)
    }

    /// Enqueues a copy of `source` to the position `at`. An error drops `source`.
    pub fn upload(&mut self, at: usize, source: HostBuffer<T>) -> Result<Pending<T>> {
        let (to, from) = (self.place(at, source.len())?, self.on_host(source.as_ptr()));
        // SAFETY: nobody can reach `source` before the copy is over, and freeing it waits for that.
        unsafe { Self::copy(self.queue(), to, from, source.len()) }?;
        Pending::new(self.queue(), source)
    }

    /// Enqueues a copy that fills `destination` from the position `at`. An error drops it.
    pub fn download(&self, at: usize, mut destination: HostBuffer<T>) -> Result<Pending<T>> {
        let len = destination.len();
        let (to, from) = (self.on_host(destination.as_mut_ptr()), self.place(at, len)?);
        // SAFETY: as for an upload, and any bytes make a `T`.
        unsafe { Self::copy(self.queue(), to, from, len) }?;
        Pending::new(self.queue(), destination)
    }

    /// Enqueues setting the elements in `range` to `value`.
    pub fn fill(&mut self, range: impl RangeBounds<usize>, value: T) -> Result<()> {
        self.fill_through(self.queue(), range, value)
    }

    /// Enqueues a copy of `source`'s elements in `range` to the position `at`.
    ///
    /// `source` may belong to any queue of any device. The copy is then in the order of both. If
    /// a graph names such a source, the elements pass through a temporary buffer.
    pub fn copy_from(
        &mut self,
        at: usize,
        source: &Self,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let queue = self.queue();
        if queue == source.queue() {
            return self.copy_through(queue, at, source, range);
        }
        let (start, len) = source.span(range)?;
        self.place(at, len).and_then(|_| source.place(start, len))?;
        if source.home.is_in_a_graph() {
            let mut snapshot = Self::allocate_in_order(source.queue(), len)?;
            snapshot.copy_from(0, source, start..start + len)?;
            return self.copy_from(at, &snapshot, ..);
        }
        queue.within(source.queue(), || self.copy_through(queue, at, source, start..start + len))
    }

    /// Moves it to another queue of its device, whose later work waits for the old queue's so far.
    /// That is an error while a [`Graph`](crate::Graph) names it.
    pub fn set_queue(&mut self, queue: &Queue) -> Result<()> {
        let (device, other) = (self.queue().device(), queue.device());
        require!(
            device == other,
            INVALID_DEVICE,
            "the buffer is on {device:?}, but the queue belongs to {other:?}"
        );
        if queue == self.queue() {
            return Ok(());
        }
        let home = Arc::get_mut(&mut self.home).ok_or_else(|| {
            wrap(error!(INVALID_ARGUMENT, "a graph keeps the buffer on its queue; drop that first"))
        })?;
        queue.follow(&home.queue)?;
        home.queue = queue.clone();
        Ok(())
    }

    /// Here and below, the caller may write the buffer, and `queue` is its own or records for that.
    pub(crate) fn fill_through(
        &self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
        value: T,
    ) -> Result<()> {
        let (at, len) = self.span(range)?;
        let ((address, _), pattern) = (self.place(at, len)?, bytemuck::bytes_of(&value));
        call(|| match len * size_of::<T>() {
            0 => Ok(()),
            bytes => runtime::mem_fill(Some(queue.handle()), address, pattern, bytes),
        })
    }

    pub(crate) fn copy_through(
        &self,
        queue: &Queue,
        at: usize,
        source: &Self,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let (start, len) = source.span(range)?;
        let (to, from) = (self.place(at, len)?, source.place(start, len)?);
        // SAFETY: both ends are memory that the runtime knows.
        unsafe { Self::copy(queue, to, from, len) }
    }

    /// The caller overwrites all of it.
    fn allocate(queue: &Queue, len: usize) -> Result<Self> {
        let memory = Allocation::new::<T>(queue.device(), AllocType::DEVICE, len)?;
        Ok(Self::over(memory.address(), len, queue, Owner::Allocation { _memory: memory }))
    }

    /// The same, in the queue's order.
    fn allocate_in_order(queue: &Queue, len: usize) -> Result<Self> {
        let memory = Allocation::in_order::<T>(queue, len)?;
        Ok(Self::over(memory.address(), len, queue, Owner::Temporary(memory)))
    }

    /// The start and length of a range, which may yet leave the buffer.
    fn span(&self, range: impl RangeBounds<usize>) -> Result<(usize, usize)> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len.max(start),
        };
        require!(start <= end, INVALID_SIZE, "the range {start}..{end} ends before it starts");
        Ok((start, end - start))
    }

    fn place(&self, at: usize, len: usize) -> Result<Place> {
        require!(
            at <= self.len && len <= self.len - at,
            INVALID_SIZE,
            "{len} elements at position {at} leave the buffer of {}",
            self.len
        );
        Ok((self.address + at * size_of::<T>(), self.queue().device().handle()))
    }

    fn on_host(&self, first: *const T) -> Place {
        (first.expose_provenance(), self.queue().device().host())
    }

    /// # Safety
    /// An end on the host holds `len` elements, and nothing else uses them until the copy is over.
    unsafe fn copy(queue: &Queue, to: Place, from: Place, len: usize) -> Result<()> {
        let (queue, bytes) = (Some(queue.handle()), len * size_of::<T>());
        // SAFETY: the caller's promise is the same.
        call(|| unsafe { runtime::memcpy(queue, to.0, to.1, from.0, from.1, bytes) })
    }
}

impl<T> Buffer<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The queue that orders the work on it.
    pub fn queue(&self) -> &Queue {
        &self.home.queue
    }

    /// Where kernels find its first element, or 0 if it is empty. This is for pointers inside
    /// structs, into the middle of a buffer, or to a buffer of another queue.
    pub fn address(&self) -> usize {
        self.address
    }

    pub(crate) fn over(address: Address, len: usize, queue: &Queue, owner: Owner) -> Self {
        let home = Arc::new(Home { queue: queue.clone(), owner });
        Self { address, len, home, elements: PhantomData }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, len, queue) = (self.address, self.len, self.queue());
        write!(f, "Buffer({len} elements at {address:#x}, {queue:?})")
    }
}
