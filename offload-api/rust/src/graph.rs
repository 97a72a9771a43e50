//! Work that is recorded once and launched many times.
//!
//! # Why it is safe
//! The runtime records on a queue that nobody else has, so the user's queue goes on running and no
//! borrowed slice gets into a graph. A graph runs on one queue and shares the [`Home`] of each buffer
//! that it names, which keeps that buffer there.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;
use offload_abi::GraphHandle;
use offload_runtime as runtime;

use crate::error::{call, require};
use crate::home::Home;
use crate::{Arguments, Buffer, Grid, Kernel, Queue, Result};

/// Launches, copies, fills and host functions that run on one queue as often as you like, for less
/// than enqueueing them costs.
///
/// ```
/// use offload::{Buffer, Queue};
///
/// let queue = Queue::new(offload::devices()?[0])?;
/// let mut input = Buffer::<u32>::zeroed(&queue, 2)?;
/// let mut output = Buffer::zeroed(&queue, 3)?;
/// let graph = queue.record(|recording| {
///     recording.fill(&mut output, .., 9)?;
///     recording.copy(&mut output, 1, &input, ..)
/// })?;
/// for step in 0..3 {
///     input.fill(.., step)?;
///     graph.launch()?;
///     assert_eq!(output.to_vec()?, [9, step, step]);
/// }
/// # Ok::<(), offload::Error>(())
/// ```
///
/// It borrows nothing, and keeps the buffers and programs that it names. Those buffers cannot
/// [move](Buffer::set_queue) while it lives. Dropping it neither waits nor cancels anything.
pub struct Graph {
    handle: GraphHandle,
    queue: Queue,
    named: Named,
}

/// Takes the work of a [`Graph`], in order. Each call checks its work, and runs nothing.
pub struct Recording {
    /// Destroying it discards an unfinished recording.
    recorder: Queue,
    queue: Queue,
    named: Named,
}

#[derive(Default)]
struct Named {
    homes: Vec<Arc<Home>>,
    kernels: Vec<Kernel>,
}

impl Queue {
    /// Makes a graph of what `record` adds. The queue's own work goes on meanwhile.
    pub fn record(&self, record: impl FnOnce(&mut Recording) -> Result<()>) -> Result<Graph> {
        let recorder = Self::new(self.device())?;
        call(|| runtime::begin_graph(recorder.handle()))?;
        let mut recording = Recording { recorder, queue: self.clone(), named: Named::default() };
        record(&mut recording)?;
        // All three from one place, since `record` may have swapped recordings.
        let Recording { recorder, queue, named } = recording;
        Ok(Graph { handle: call(|| runtime::end_graph(recorder.handle()))?, queue, named })
    }
}

impl Graph {
    /// Enqueues its work. A failed assert is reported by the next call that waits for the queue.
    pub fn launch(&self) -> Result<()> {
        call(|| runtime::launch_graph(self.queue.handle(), self.handle))
    }

    /// Replaces its work with as many commands of the same kinds, which costs less than a new
    /// graph's first launch. Launches that are enqueued run as they were, and so does the graph
    /// after an error.
    pub fn update(&mut self, record: impl FnOnce(&mut Recording) -> Result<()>) -> Result<()> {
        let mut new = self.queue.record(record)?;
        require!(new.queue == self.queue, INVALID_ARGUMENT, "the recording is for another queue");
        call(|| runtime::update_graph(self.handle, new.handle))?;
        std::mem::swap(&mut self.named, &mut new.named);
        Ok(())
    }

    /// The queue that it runs on.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }
}

impl Recording {
    /// Records a [launch](Queue::launch). The arguments' values are taken now.
    ///
    /// # Safety
    /// That of [`Queue::launch`], for each launch of the graph, whatever safe code has written to
    /// the buffers by then. Memory that the kernel reaches other than through an argument has to
    /// outlive the last launch's call.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.queue.launch_through(&self.recorder, kernel, grid, &arguments) }?;
        self.named.homes.extend(arguments.homes().cloned());
        self.named.kernels.push(kernel.clone());
        Ok(())
    }

    /// Records a [fill](Buffer::fill).
    pub fn fill<T: Pod>(
        &mut self,
        buffer: &mut Buffer<T>,
        range: impl RangeBounds<usize>,
        value: T,
    ) -> Result<()> {
        self.ensure_own(buffer, "buffer")?;
        buffer.fill_through(&self.recorder, range, value)?;
        self.named.homes.push(buffer.home.clone());
        Ok(())
    }

    /// Records a copy of `source`'s elements in `range` to the position `at` of `destination`.
    pub fn copy<T: Pod>(
        &mut self,
        destination: &mut Buffer<T>,
        at: usize,
        source: &Buffer<T>,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.ensure_own(destination, "destination")?;
        self.ensure_own(source, "source")?;
        destination.copy_through(&self.recorder, at, source, range)?;
        self.named.homes.extend([destination.home.clone(), source.home.clone()]);
        Ok(())
    }

    /// Records a [host function](Queue::host_function), which each launch calls.
    pub fn host_function(&mut self, function: impl Fn() + Send + Sync + 'static) -> Result<()> {
        call(|| runtime::launch_host_function(self.recorder.handle(), function))
    }

    fn ensure_own<T>(&self, buffer: &Buffer<T>, name: &str) -> Result<()> {
        require!(
            *buffer.queue() == self.queue,
            INVALID_ARGUMENT,
            "the {name} belongs to another queue than the graph; move it with set_queue"
        );
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _ = call(|| runtime::destroy_graph(self.handle));
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({:#x}, {:?})", self.handle.0, self.queue)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({:?})", self.queue)
    }
}
