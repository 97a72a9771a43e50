//! Batches: a graph that is a chain of kernel nodes is given new launches, and launched whole. The
//! device then takes a third of the time for each small kernel.
//!
//! A mark within a batch is a launch too, of a kernel that raises a counter. So all batches of one
//! length fit the same chain, whereas event nodes would make launching it wait for the device.
//!
//! # Threading
//! Batches of one stream never overlap, so nobody waits for the lock of its chains.

use std::sync::Arc;
use std::time::Duration;

use offload_plugin_sdk::lists::{Batches, Gathered, MAX_BATCH};
use offload_plugin_sdk::{Marker, Result, Timeline, bail};

use crate::context::{Context, Current};
use crate::graph::Graph;
use crate::kernel::launch_node;
use crate::pinned::Counter;
use crate::stream::CudaStream;
use crate::sys::KernelNode;

/// Handing over a piece costs about as much as a launch, so a small batch has a chain of its own.
const SHORT_CHAINS: [usize; 8] = [2, 3, 4, 5, 6, 7, 8, 16];
/// Replacing the kernels of a chain that is running is slow, so the longest ones take turns.
const FULL_CHAINS: usize = 4;
/// Nothing wakes a thread when a counter rises.
const NAP: Duration = Duration::from_micros(200);

pub struct Chains {
    short: Vec<Graph>,
    full: Vec<Graph>,
    counter: Arc<Counter>,
}

/// A mark within a batch.
pub struct Note {
    pub counter: Arc<Counter>,
    pub number: u32,
    /// Behind the batch. It tells of a fault.
    end: Arc<dyn Marker>,
    /// Present if kernels may have printed.
    to_flush: Option<Arc<Context>>,
}

impl Chains {
    fn of_length(&mut self, length: usize) -> Option<&mut Graph> {
        if length == MAX_BATCH {
            self.full.rotate_left(1);
            return self.full.last_mut();
        }
        self.short.get_mut(SHORT_CHAINS.binary_search(&length).ok()?)
    }
}

/// Cuts a length into those of the chains, and 1. The device can start sooner on a short one.
fn pieces(length: usize) -> impl Iterator<Item = usize> {
    const { assert!(MAX_BATCH == 32) };
    let short = [length % 8, length & 8, length & 16].into_iter().filter(|&piece| piece > 0);
    short.chain(std::iter::repeat_n(MAX_BATCH, length / MAX_BATCH))
}

impl Batches for CudaStream {
    fn prepare(&self) -> Result<()> {
        let chain = |length| Graph::chain(&self.context, &self.helpers, length);
        let chains = Chains {
            short: SHORT_CHAINS.into_iter().map(chain).collect::<Result<_>>()?,
            full: (0..FULL_CHAINS).map(|_| chain(MAX_BATCH)).collect::<Result<_>>()?,
            counter: Counter::new(&self.context)?,
        };
        self.chains.get_or_init(|| chains.into());
        Ok(())
    }

    fn is_prepared(&self) -> bool {
        self.chains.get().is_some()
    }

    unsafe fn submit(&self, batch: &[Gathered<'_>]) -> Result<Vec<Arc<dyn Marker>>> {
        let mut chains = self.chains.get().expect("the stream has been prepared").lock();
        let (current, counter) = (self.context.enter()?, chains.counter.clone());
        // A mark at the end is an ordinary event.
        let body = if let [body @ .., Gathered::Mark] = batch { body } else { batch };
        let numbered: Vec<_> = body.iter().zip(counter.draw(body.len())).collect();
        let (mut rest, mut outcome) = (&numbered[..], Ok(()));
        for length in pieces(body.len()) {
            let piece = rest.split_off(..length).expect("the pieces add up");
            // SAFETY: the caller vouches for the launches, and the stream keeps the counter.
            let submitted =
                unsafe { self.submit_piece(&current, chains.of_length(length), piece, &counter) };
            outcome = outcome.and(submitted);
        }
        outcome?;
        if !batch.iter().any(|entry| matches!(entry, Gathered::Mark)) {
            return Ok(Vec::new());
        }
        let (end, to_flush) = (self.mark(false)?, self.may_print().then_some(&self.context));
        let marks = numbered.iter().filter(|(entry, _)| matches!(entry, Gathered::Mark));
        let notes = marks.map(|&(_, number)| -> Arc<dyn Marker> {
            let (counter, end, to_flush) = (counter.clone(), end.clone(), to_flush.cloned());
            Arc::new(Note { counter, number, end, to_flush })
        });
        Ok(notes.chain((body.len() < batch.len()).then(|| end.clone())).collect())
    }
}

impl CudaStream {
    /// Without a chain, or if that is refused, the launches go one by one.
    ///
    /// # Safety
    /// As for [`Batches::submit`].
    unsafe fn submit_piece(
        &self,
        current: &Current,
        chain: Option<&mut Graph>,
        piece: &[(&Gathered<'_>, u32)],
        counter: &Counter,
    ) -> Result<()> {
        let with_node = |at: usize, take: &dyn Fn(&KernelNode) -> Result<()>| match piece[at] {
            (Gathered::Launch(kernel, launch), _) => {
                self.admit(*kernel).with_node(current, launch, take)
            }
            (Gathered::Mark, number) => self.helpers.with_note(counter.address(), number, take),
        };
        let as_chain = |chain: &mut Graph| {
            chain.forget_unloaded_kernels(current, &self.helpers)?;
            let set = |at| with_node(at, &|node| chain.set_launch(current, at, node));
            (0..piece.len()).try_for_each(set)?;
            // SAFETY: every node has just been set to one of the caller's launches.
            unsafe { chain.launch(current, self.raw) }
        };
        if chain.is_some_and(|chain| as_chain(chain).is_ok()) {
            return Ok(());
        }
        // SAFETY: the caller vouches for the launches.
        let launch = |node: &KernelNode| unsafe { launch_node(current, self.raw, node) };
        (0..piece.len()).map(|at| with_node(at, &launch)).fold(Ok(()), Result::and)
    }
}

impl Marker for Note {
    fn is_reached(&self) -> Result<bool> {
        if !self.counter.has_reached(self.number) {
            return self.end.is_reached();
        }
        if let Some(context) = &self.to_flush {
            let flushed = context.enter().and_then(|current| context.flush_output(&current));
            context.or_finished(flushed, || ())?;
        }
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        while !self.is_reached()? {
            std::thread::sleep(NAP);
        }
        Ok(())
    }

    fn milliseconds_since(&self, _: &dyn Marker) -> Result<f64> {
        bail!(UNSUPPORTED, "a mark within a batch has no time")
    }
}
