//! Steps that record, launch, update and destroy graphs.
//!
//! A recording takes the ordinary steps, on two queues of its own and on the library's memory. An
//! area that a graph names may be freed; the model then keeps it as the graph does.

use std::collections::BTreeMap;

use super::effects::Effect;
use super::model::{Model, Origin, Step, call};
use crate::prelude::*;

const MOST_GRAPHS: usize = 3;

pub struct Recording {
    /// The one that began it is first.
    pub queues: [QueueHandle; 2],
    pub effects: Vec<Effect>,
    /// By an area's address, the branch that has it in its hands.
    users: BTreeMap<usize, QueueHandle>,
}

pub struct Graph {
    handle: GraphHandle,
    effects: Vec<Effect>,
    /// It has only launches, on one queue, so any other of that length has its shape.
    is_chain: bool,
}

impl Graph {
    fn names(&self, address: usize) -> bool {
        self.effects.iter().any(|effect| effect.areas().contains(&address))
    }
}

impl Model<'_> {
    pub fn is_in_a_graph(&self, address: usize) -> bool {
        self.graphs.iter().any(|graph| graph.names(address))
    }

    fn fork(&mut self, from: QueueHandle, to: QueueHandle) -> Step {
        let mut event = null_handle();
        call!(self, olCreateEvent(from, &mut event))?;
        call!(self, olWaitEvents(to, &mut event, 1))?;
        call!(self, olDestroyEvent(event))
    }

    /// What [`Self::acquire`] is during a recording.
    pub fn acquire_for_branch(&mut self, area: usize, queue: QueueHandle) -> Step {
        let users = &mut self.recording.as_mut().unwrap().users;
        let earlier = users.insert(self.areas[area].address, queue).filter(|&user| user != queue);
        earlier.map_or(Ok(()), |user| self.fork(user, queue))
    }

    /// Records that many launches in a chain, or else anything.
    fn record(&mut self, chain: Option<usize>) -> Step<Graph> {
        let (queues, mut handle) = ([self.new_queue()?, self.new_queue()?], null_handle());
        call!(self, olBeginGraph(queues[0]))?;
        self.fork(queues[0], queues[1])?;
        self.recording = Some(Recording { queues, effects: Vec::new(), users: BTreeMap::new() });
        for _ in 0..chain.unwrap_or(self.random.usize(..12)) {
            match self.random.u32(0..24) {
                _ if chain.is_some() => self.store(queues[0]),
                0..8 => self.copy(),
                8..14 => self.fill(),
                14..21 => self.launch(),
                21..23 => self.record_host_function(),
                _ => self.fail_an_assert(),
            }?;
        }
        call!(self, olEndGraph(queues[0], &mut handle))?;
        let effects = self.recording.take().unwrap().effects;
        queues.into_iter().try_for_each(|queue| call!(self, olDestroyQueue(queue)))?;
        Ok(Graph { handle, effects, is_chain: chain.is_some() })
    }

    /// A graph cannot see what the function touches, so other work has to name the area.
    fn record_host_function(&mut self) -> Step {
        unsafe extern "C" fn invert(byte: *mut c_void) {
            // SAFETY: the graph keeps the memory, and no other work uses it now.
            unsafe { *byte.cast::<u8>() ^= !0 };
        }
        let (area, queue) = (self.any_area(), self.any_queue());
        let (address, effects) =
            (self.areas[area].address, &self.recording.as_ref().unwrap().effects);
        if matches!(self.areas[area].origin, Origin::Allocation(DEVICE) | Origin::Global(_))
            || !effects.iter().any(|effect| effect.areas().contains(&address))
        {
            return Ok(());
        }
        self.acquire(area, queue)?;
        let rows = self.rows(area, (1, 1));
        let status = ol!(olLaunchHostFunction(queue, Some(invert), rows.start()));
        self.enqueued("a host function", (status, Errc::SUCCESS), queue, Effect::Invert(rows))
    }

    pub fn add_or_remove_graph(&mut self) -> Step {
        if self.graphs.len() > self.random.usize(..MOST_GRAPHS) {
            return self.remove_graph();
        }
        if self.has_library_memory() {
            let chain = (self.random.u32(0..3) == 0).then(|| self.random.usize(1..6));
            self.record(chain).map(|graph| self.graphs.push(graph))?;
        }
        Ok(())
    }

    /// Its launches may still be queued.
    pub fn remove_graph(&mut self) -> Step {
        let doomed = self.graphs.remove(0).handle;
        self.forget_unnamed();
        call!(self, olDestroyGraph(doomed))?;
        call!(self, INVALID_ARGUMENT, olLaunchGraph(self.queues[0].handle, doomed))
    }

    fn forget_unnamed(&mut self) {
        self.kept.retain(|area| self.graphs.iter().any(|graph| graph.names(area.address)));
    }

    /// One time in five the source is too long, which changes nothing.
    pub fn update_graph(&mut self) -> Step {
        let chain = self.graphs.iter().position(|graph| graph.is_chain);
        let Some(at) = chain.filter(|_| self.has_library_memory()) else { return Ok(()) };
        let (handle, fits) = (self.graphs[at].handle, self.random.u32(0..5) != 0);
        let source = self.record(Some(self.graphs[at].effects.len() + usize::from(!fits)))?;
        if fits {
            call!(self, olUpdateGraph(handle, source.handle))?;
            self.graphs[at].effects = source.effects;
            self.forget_unnamed();
        } else {
            call!(self, INVALID_ARGUMENT, olUpdateGraph(handle, source.handle))?;
        }
        call!(self, olDestroyGraph(source.handle))
    }

    /// Often several times, since a plugin may prepare only what is repeated.
    pub fn launch_graph(&mut self) -> Step {
        let Some(graph) = self.random.choice(&self.graphs) else { return Ok(()) };
        let (handle, effects, queue) = (graph.handle, graph.effects.clone(), self.any_queue());
        let live = self.areas.len();
        self.areas.append(&mut self.kept);
        for effect in &effects {
            if let Effect::Assert(_) = effect {
                self.prepare_to_assert(queue)?;
            }
            effect.areas().into_iter().try_for_each(|it| self.acquire(self.position(it), queue))?;
        }
        for _ in 0..self.random.usize(1..=3) {
            call!(self, olLaunchGraph(queue, handle))?;
            effects.iter().for_each(|effect| self.apply(queue, effect));
        }
        self.kept = self.areas.split_off(live);
        Ok(())
    }
}
