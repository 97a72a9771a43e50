//! Copies of pageable memory, in chunks through pinned blocks.
//!
//! One core moves a fifth of what the bus can, so several *copiers* take chunks from a counter. Each
//! has two blocks: the device works on one while the thread works on the other. All copiers enqueue
//! on the caller's queue, which keeps the copy in queue order.
//!
//! # Threading
//! The copiers have ended when a call returns. A block that the device may still use belongs to the
//! queue by then.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload_plugin_sdk::{Extent, MemoryKind, Result, Space};

use crate::base::callback::in_callback;
use crate::base::lock::Mutex;
use crate::base::rows::{Rows, Window, room_for};
use crate::base::workers::catch_panic;
use crate::device::Block;
use crate::profile::Origin;
use crate::queue::{Command, Deferral, Queue, Scheduler, Ticket};

/// Small chunks let the device start sooner, and large ones need fewer driver calls.
const MIN_CHUNK: usize = 256 << 10;
const MAX_CHUNK: usize = 2 << 20;
const CHUNKS_PER_COPY: usize = 32;
/// A copier with less to do does not pay for waking its thread.
const MIN_BYTES_PER_COPIER: usize = 512 << 10;
const MAX_COPIERS: usize = 8;
/// How much passes through the host at a time on its way to or from another plugin.
const BOUNCE_BYTES: usize = 32 << 20;

/// Runs `copier` on as many threads as pay. Each gets the chunks that no other has taken, as a
/// destination and a source.
fn in_chunks(
    scheduler: &Scheduler,
    [to, from]: [Rows; 2],
    copier: impl Fn(&mut dyn Iterator<Item = [Rows; 2]>) -> Result<()> + Sync,
) -> Result<()> {
    let (bytes, next) = (to.extent().bytes(), AtomicUsize::new(0));
    let chunk_bytes = (bytes / CHUNKS_PER_COPY).next_power_of_two().clamp(MIN_CHUNK, MAX_CHUNK);
    let take = || {
        let chunk = Window::chunk(to.extent(), chunk_bytes, next.fetch_add(1, Ordering::Relaxed))?;
        Some([to.window(chunk), from.window(chunk)])
    };
    let run = || copier(&mut std::iter::from_fn(take));
    // Only a callback's own thread is kept from waiting for it.
    let most = if in_callback() { 1 } else { MAX_COPIERS };
    let copiers @ 2.. = (bytes / MIN_BYTES_PER_COPIER).min(most) else { return run() };
    let (origin, outcome) = (Origin::current(), Mutex::<_>::new(Ok(())));
    scheduler.copiers.share(copiers as u64, |mut places| {
        if places.next().is_some()
            && let failure @ Err(_) = origin.clone().resume(|| catch_panic(run))
        {
            *outcome.lock() = failure;
        }
    });
    outcome.lock().clone()
}

/// Copies memory that the host may touch, on several threads if it is large.
pub fn on_host(scheduler: &Scheduler, to: Rows, from: Rows) -> Result<()> {
    if to.span().start < from.span().end && from.span().start < to.span().end {
        to.copy_from(from);
        return Ok(());
    }
    in_chunks(scheduler, to.paired_with(from), |chunks| {
        chunks.for_each(|[to, from]| to.copy_from(from));
        Ok(())
    })
}

/// The rows of a pageable source, one after the other.
pub struct Snapshot {
    pub bytes: Vec<u8>,
    extent: Extent,
}

impl Snapshot {
    pub fn of(scheduler: &Scheduler, from: Rows) -> Result<Self> {
        let (extent, mut bytes) = (from.extent(), room_for(from.extent().bytes())?);
        // SAFETY: the vector has room, and the copy fills all of it before it is moved.
        unsafe {
            on_host(
                scheduler,
                Rows::packed(bytes.as_mut_ptr() as _, Space::Pageable, extent),
                from,
            )?;
            bytes.set_len(extent.bytes());
        }
        Ok(Self { bytes, extent })
    }

    /// `copy` uses the rows only as a pageable source, which it consumes.
    pub fn lend<R>(&self, copy: impl FnOnce(Rows) -> R) -> R {
        assert_eq!(self.bytes.len(), self.extent.bytes());
        // SAFETY: the bytes outlive `copy`.
        copy(unsafe { Rows::packed(self.bytes.as_ptr() as _, Space::Pageable, self.extent) })
    }
}

/// A block, and the last work that uses it.
struct Staged<'a> {
    queue: &'a Arc<Queue>,
    block: Option<Block>,
    ticket: Ticket,
}

impl<'a> Staged<'a> {
    fn new(queue: &'a Arc<Queue>) -> Self {
        Self { queue, block: None, ticket: 0 }
    }

    /// Room for a chunk. The earlier work on the block has finished.
    fn room(&mut self, extent: Extent) -> Result<Rows> {
        self.block.take_if(|block| block.capacity() < extent.bytes());
        let size = extent.bytes().next_power_of_two();
        let block = match &self.block {
            Some(block) => block,
            None => self.block.insert(Block::take(&self.queue.device, MemoryKind::Pinned, size)?),
        };
        // SAFETY: the block is large enough, and is kept until the last ticket has passed.
        Ok(unsafe { Rows::packed(block.address(), Space::Pinned, extent) })
    }

    fn enqueue(&mut self, command: Command<'_>) -> Result<()> {
        self.queue.enqueue(command).map(|ticket| self.ticket = ticket)
    }

    fn wait(&self) -> Result<()> {
        self.queue.wait(self.ticket)
    }

    fn upload(&mut self, [to, from]: [Rows; 2]) -> Result<()> {
        let staged = self.room(from.extent())?;
        match from.extent() {
            // The largest chunks push themselves out of a core's cache.
            Extent { width: ..MAX_CHUNK, height: 1 } => staged.stream_from(from),
            _ => staged.copy_from(from),
        }
        self.enqueue(Command::Copy(to, staged))
    }

    /// Gives the copy that is left for the host to do.
    fn download(&mut self, [to, from]: [Rows; 2]) -> Result<impl FnOnce() + use<>> {
        let staged = self.room(from.extent())?;
        self.enqueue(Command::Copy(staged, from))?;
        Ok(move || to.copy_from(staged))
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.queue.keep_staging(self.ticket, block);
        }
    }
}

/// Consumes a pageable source. If it may wait, it reuses its blocks.
pub fn upload(queue: &Arc<Queue>, to: Rows, from: Rows, waits: bool) -> Result<()> {
    queue.make_room_for_staging()?;
    in_chunks(&queue.scheduler, [to, from], |chunks| {
        let mut blocks = [Staged::new(queue), Staged::new(queue)];
        for (turn, chunk) in chunks.enumerate() {
            if !waits {
                Staged::new(queue).upload(chunk)?;
                continue;
            }
            let staged = &mut blocks[turn % 2];
            staged.wait()?;
            staged.upload(chunk)?;
            // A mark lets the end of a block's work be seen while other copiers keep the queue busy.
            staged.enqueue(Command::Mark)?;
        }
        Ok(())
    })
}

/// Copies between `own`, which the queue's device has, and another end, which `on_host` enqueues the
/// copies of. All of it is in queue order, so one block serves every chunk.
pub fn bounce(
    queue: &Arc<Queue>,
    own: Rows,
    is_upload: bool,
    on_host: impl Fn(Window, Rows) -> Result<Ticket>,
) -> Result<()> {
    queue.make_room_for_staging()?;
    let mut staged = Staged::new(queue);
    for chunk in (0..).map_while(|index| Window::chunk(own.extent(), BOUNCE_BYTES, index)) {
        // The first chunk is the largest.
        let pinned = staged.room(chunk.extent)?;
        if !is_upload {
            staged.enqueue(Command::Copy(pinned, own.window(chunk)))?;
        }
        staged.ticket = on_host(chunk, pinned.as_pageable())?;
        if is_upload {
            staged.enqueue(Command::Copy(own.window(chunk), pinned))?;
        }
    }
    Ok(())
}

/// Fills a pageable destination: before it returns, or by the ticket that it gives.
pub fn download(queue: &Arc<Queue>, to: Rows, from: Rows, waits: bool) -> Result<Option<Ticket>> {
    let bytes = to.extent().bytes();
    if !waits || bytes <= MIN_CHUNK {
        let mut staged = Staged::new(queue);
        let rest = staged.download([to, from])?;
        if waits {
            staged.wait()?;
            rest();
            return Ok(None);
        }
        staged.ticket = queue.enqueue_on_host(
            Deferral { payload: bytes, ..Deferral::default() },
            move || {
                rest();
                Ok(())
            },
        )?;
        return Ok(Some(staged.ticket));
    }
    in_chunks(&queue.scheduler, [to, from], |chunks| {
        let (mut ahead, mut behind) = (Staged::new(queue), Staged::new(queue));
        let mut arriving = None;
        loop {
            let next = chunks.next().map(|chunk| ahead.download(chunk)).transpose()?;
            if next.is_some() {
                ahead.enqueue(Command::Mark)?;
            }
            if let Some(rest) = std::mem::replace(&mut arriving, next) {
                behind.wait().map(|()| rest())?;
            }
            std::mem::swap(&mut ahead, &mut behind);
            if arriving.is_none() {
                return Ok(());
            }
        }
    })?;
    Ok(None)
}
