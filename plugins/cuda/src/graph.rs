//! The driver's graphs. They are built node by node, since a capture would make other threads'
//! `cuCtxSynchronize` fail. Instantiating one may wait for the device; changing its kernels,
//! launching it and destroying it do not.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_plugin_sdk::lists::{Graphs, List, Prepared, Stopped, Work};
use offload_plugin_sdk::{Result, Transfer};

use crate::context::{Context, Current};
use crate::fill::{self, Step};
use crate::helper::Helpers;
use crate::kernel::CudaKernel;
use crate::stream::CudaStream;
use crate::sys::{self, KernelNode, Memcpy3D, Memcpy3DSide, RawGraph, RawNode, RawStream};
use crate::sys::{RawExecutable, cuda, cuda_output};

pub struct Graph {
    raw: RawGraph,
    /// Null until it is instantiated.
    executable: RawExecutable,
    /// The nodes whose launches can be replaced, in order.
    launches: Vec<RawNode>,
    /// The context's count when they were last all set.
    unloads: u64,
    context: Arc<Context>,
}

impl Graph {
    /// `length` launches in a row, which have to be set before it is launched.
    pub fn chain(context: &Arc<Context>, helpers: &Helpers, length: usize) -> Result<Self> {
        Self::build(context, |graph, current| {
            (0..length).try_for_each(|_| {
                let last = graph.launches.last().copied();
                let add = |node: &_| graph.add_launch(current, last.as_slice(), node);
                helpers.with_note(0, 0, add).map(|node| graph.launches.push(node))
            })
        })
    }

    fn build(
        context: &Arc<Context>,
        add_nodes: impl FnOnce(&mut Self, &Current) -> Result<()>,
    ) -> Result<Self> {
        let current = context.enter()?;
        let mut graph = Self {
            // SAFETY: it only makes an empty graph.
            raw: unsafe { cuda_output!(cuGraphCreate(0)) }?,
            executable: RawExecutable(0),
            launches: Vec::new(),
            unloads: context.unloads.load(Ordering::Acquire),
            context: context.clone(),
        };
        add_nodes(&mut graph, &current)?;
        // SAFETY: the context is current.
        graph.executable = unsafe { cuda_output!(cuGraphInstantiateWithFlags(graph.raw, 0)) }?;
        Ok(graph)
    }

    fn add_launch(&self, _: &Current, after: &[RawNode], node: &KernelNode) -> Result<RawNode> {
        // SAFETY: the context is current, and the driver copies the arguments.
        Ok(unsafe {
            cuda_output!(cuGraphAddKernelNode(self.raw, after.as_ptr(), after.len(), node))
        }?)
    }

    fn add_copy(&self, _: &Current, after: &[RawNode], transfer: &Transfer) -> Result<RawNode> {
        let Transfer { destination, source, extent } = *transfer;
        let [destination, source] = [destination, source].map(|region| Memcpy3DSide {
            memory_type: sys::MEMORYTYPE_UNIFIED,
            device: region.address,
            pitch: region.pitch,
            height: extent.height,
            ..Memcpy3DSide::default()
        });
        let copy = Memcpy3D { source, destination, size: [extent.width, extent.height, 1] };
        let (first, count, context) = (after.as_ptr(), after.len(), self.context.raw);
        // SAFETY: the context is current, and nothing is copied yet.
        Ok(unsafe { cuda_output!(cuGraphAddMemcpyNode(self.raw, first, count, &copy, context)) }?)
    }

    fn add_fill_step(&self, current: &Current, after: &[RawNode], step: Step) -> Result<RawNode> {
        let (first, count, context) = (after.as_ptr(), after.len(), self.context.raw);
        match step {
            Step::Launch(node) => self.add_launch(current, after, node),
            // SAFETY: the context is current, and nothing is filled yet.
            Step::Set(set) => Ok(unsafe {
                cuda_output!(cuGraphAddMemsetNode(self.raw, first, count, &set, context))
            }?),
        }
    }

    /// Precedes setting all its launches. A new kernel may have the handle of an unloaded one, which
    /// the driver must not take for unchanged.
    pub fn forget_unloaded_kernels(&mut self, current: &Current, helpers: &Helpers) -> Result<()> {
        let unloads = self.context.unloads.load(Ordering::Acquire);
        if unloads != self.unloads {
            let forget = |at| helpers.with_note(0, 0, |node| self.set_launch(current, at, node));
            (0..self.launches.len()).try_for_each(forget)?;
            self.unloads = unloads;
        }
        Ok(())
    }

    /// Launches of the graph that are under way stay as they were.
    pub fn set_launch(&self, _: &Current, at: usize, node: &KernelNode) -> Result<()> {
        // SAFETY: the context is current, and the driver copies the arguments.
        Ok(unsafe {
            cuda!(cuGraphExecKernelNodeSetParams(self.executable, self.launches[at], node))
        }?)
    }

    /// # Safety
    /// Each node is work that the stream could be given.
    pub unsafe fn launch(&self, _: &Current, stream: RawStream) -> Result<()> {
        // SAFETY: the context is current, and the caller vouches for the work.
        Ok(unsafe { cuda!(cuGraphLaunch(self.executable, stream)) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.executable != RawExecutable(0) {
            // SAFETY: nothing else has it, and the driver lets launches of it finish.
            self.context.release(|| unsafe { cuda!(cuGraphExecDestroy(self.executable)) });
        }
        // SAFETY: nothing else has it.
        self.context.release(|| unsafe { cuda!(cuGraphDestroy(self.raw)) });
    }
}

impl Graphs for CudaStream {
    fn may_wait_to_prepare(&self) -> bool {
        true
    }

    unsafe fn prepare(&self, List { work, after }: List<'_>) -> Result<Prepared> {
        let graph = Graph::build(&self.context, |graph, current| {
            let mut ends = Vec::<RawNode>::with_capacity(work.len());
            for (work, after) in work.iter().zip(after) {
                let mut after: Vec<_> = after.iter().map(|&at| ends[at]).collect();
                ends.push(match work {
                    Work::Launch(kernel, launch) => {
                        let add = |node: &_| graph.add_launch(current, &after, node);
                        let node = CudaKernel::of(*kernel).with_node(current, launch, add)?;
                        *graph.launches.push_mut(node)
                    }
                    Work::Copy(transfer) => graph.add_copy(current, &after, transfer)?,
                    Work::Fill(fill) => {
                        fill::in_steps(&self.context, current, &self.helpers, fill, |step| {
                            graph
                                .add_fill_step(current, &after, step)
                                .map(|node| after = vec![node])
                        })?;
                        after[0]
                    }
                });
            }
            Ok(())
        })?;
        Ok(Box::new(graph))
    }

    unsafe fn replay(
        &self,
        prepared: &mut Prepared,
        list: List<'_>,
        has_changed: bool,
    ) -> Result<(), Stopped> {
        let graph: &mut Graph = prepared.downcast_mut().expect("this stream has prepared it");
        let current = self.context.enter()?;
        if has_changed {
            graph.forget_unloaded_kernels(&current, &self.helpers)?;
        }
        let launches = list.work.iter().filter_map(|work| match work {
            Work::Launch(kernel, launch) => Some((self.admit(*kernel), launch)),
            Work::Copy(_) | Work::Fill(_) => None,
        });
        for (at, (kernel, launch)) in launches.enumerate() {
            if has_changed || launch.assert_sink.is_some() {
                kernel.with_node(&current, launch, |node| graph.set_launch(&current, at, node))?;
            }
        }
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { graph.launch(&current, self.raw) }?)
    }
}
