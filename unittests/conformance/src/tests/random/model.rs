//! What one thread knows of its objects, and the loop that picks its next step.
//!
//! The model applies work when it is enqueued. That is right because each area of memory is in the
//! hands of one queue at a time, and passes to another only through a sync or an event.

use super::commons::Commons;
use super::graphs::{Graph, Recording};
use crate::prelude::*;

/// Another thread's `olShutDown` has ended the sequence.
#[derive(Debug)]
pub struct ShutDown;

pub type Step<T = ()> = Result<T, ShutDown>;

/// Makes a call that has to succeed, or to fail with the given code.
macro_rules! call {
    ($model:ident, $function:ident $arguments:tt) => {
        call!($model, SUCCESS, $function $arguments)
    };
    ($model:ident, $code:ident, $function:ident $arguments:tt) => {{
        let status = ol!($function $arguments);
        $model.expect(stringify!($function), status, Errc::$code)
    }};
}
pub(super) use call;

pub struct Images {
    pub basic: Vec<u8>,
    pub globals: Vec<u8>,
    pub asserts: Option<Vec<u8>>,
}

impl Images {
    pub fn of(d: &Device) -> Self {
        let asserts = d.has(Feature::Asserts).then(|| d.image(&ASSERTS));
        Self { basic: d.image(&BASIC), globals: d.image(&GLOBALS), asserts }
    }
}

pub enum Origin {
    Allocation(AllocType),
    Global(ProgramHandle),
    /// The model's own bytes, which may be registered.
    Plain {
        bytes: Vec<u8>,
        is_registered: bool,
    },
}

pub struct Area {
    pub address: usize,
    pub side: DeviceHandle,
    pub origin: Origin,
    /// What it holds once the work enqueued so far has run.
    pub contents: Vec<u8>,
    /// The queue that may still have work on it, or null.
    pub user: QueueHandle,
    /// Whether that work may include a host function that writes it.
    pub awaits_function: bool,
}

/// A queue or an event, and the work-item whose failed assert a sync of it has to report.
#[derive(Clone, Copy)]
pub struct Point<H> {
    pub handle: H,
    pub culprit: Option<u32>,
}

pub struct Model<'a> {
    pub subject: Device,
    pub device: DeviceHandle,
    pub managed: AllocType,
    pub host: DeviceHandle,
    pub images: &'a Images,
    pub commons: &'a Arc<Commons>,
    seed: u64,
    pub random: fastrand::Rng,
    /// Whether no other thread allocates, so that a freed address stays free.
    pub is_alone: bool,
    pub calls: usize,
    pub areas: Vec<Area>,
    /// Areas that have been freed, but that a graph names.
    pub kept: Vec<Area>,
    pub graphs: Vec<Graph>,
    /// Present within the step that records a graph.
    pub recording: Option<Recording>,
    /// Never empty once the sequence has begun.
    pub queues: Vec<Point<QueueHandle>>,
    /// The one among them whose stream has been handed out, if any.
    pub shared: QueueHandle,
    pub events: Vec<Point<EventHandle>>,
    pub basic: ProgramHandle,
    pub asserts: ProgramHandle,
    /// The last that were destroyed.
    pub stale: (Option<QueueHandle>, Option<EventHandle>, Option<ProgramHandle>),
}

impl<'a> Model<'a> {
    pub fn new(
        d: &Device,
        images: &'a Images,
        commons: &'a Arc<Commons>,
        seed: u64,
        is_alone: bool,
    ) -> Self {
        Self {
            subject: d.clone(),
            device: d.handle,
            managed: d.managed(),
            host: host(),
            images,
            commons,
            seed,
            random: fastrand::Rng::with_seed(seed),
            is_alone,
            calls: 0,
            areas: Vec::new(),
            kept: Vec::new(),
            graphs: Vec::new(),
            recording: None,
            queues: vec![Point { handle: d.queue_with(QueueFlag::BATCH.0).leak(), culprit: None }],
            shared: null_handle(),
            events: Vec::new(),
            basic: d.load(&images.basic).unwrap().leak(),
            asserts: images
                .asserts
                .as_ref()
                .map_or(null_handle(), |image| d.load(image).unwrap().leak()),
            stale: Default::default(),
        }
    }

    /// Says where in which sequence a check failed.
    pub fn place(&self) -> String {
        format!("call {} of the sequence with seed {}", self.calls, self.seed)
    }

    #[track_caller]
    pub fn expect(&mut self, what: &str, status: Status, code: Errc) -> Step {
        self.calls += 1;
        if self.commons.excuses(status.code()) {
            return Err(ShutDown);
        }
        assert!(status.code() == code, "{}: {what} gave {status:?}, not {code:?}", self.place());
        Ok(())
    }

    /// Takes steps until it has made this many calls in all.
    pub fn run(&mut self, calls: usize) -> Step {
        type Action<'a> = fn(&mut Model<'a>) -> Step;
        let actions: [(u32, Action<'a>); 25] = [
            (12, Self::add_area),
            (6, Self::remove_area),
            (3, Self::add_or_remove_queue),
            (6, Self::add_or_remove_event),
            (1, Self::reload_program),
            (3, Self::toggle_registration),
            (6, Self::sync_something),
            (6, Self::misuse_a_handle),
            (10, Self::use_commons),
            (30, Self::copy),
            (15, Self::fill),
            (15, Self::launch),
            (2, Self::launch_a_burst),
            (4, Self::add_or_remove_graph),
            (2, Self::update_graph),
            (8, Self::launch_graph),
            (2, Self::fail_an_assert),
            (5, Self::host_function),
            (3, Self::host_function_with_calls),
            (3, Self::interleave_downloads),
            (4, Self::copy_the_constant),
            (3, Self::share_a_stream),
            (1, Self::free_under_foreign_work),
            (1, Self::trim),
            (10, Self::check_an_area),
        ];
        let deck: Vec<_> =
            actions.iter().flat_map(|&(weight, action)| (0..weight).map(move |_| action)).collect();
        while self.calls < calls {
            if self.areas.len() < 3 {
                self.add_area()?;
            } else {
                deck[self.random.usize(..deck.len())](self)?;
            }
        }
        Ok(())
    }

    /// Checks all memory, and releases everything.
    pub fn finish(&mut self) -> Step {
        while !self.areas.is_empty() {
            self.check_area(0)?;
            self.release_area(0)?;
        }
        while !self.graphs.is_empty() {
            self.remove_graph()?;
        }
        while let Some(queue) = self.queues.last().map(|queue| queue.handle) {
            self.sync_queue(queue)?;
            call!(self, olDestroyQueue(queue))?;
            self.queues.pop();
        }
        while let Some(event) = self.events.pop() {
            call!(self, olDestroyEvent(event.handle))?;
        }
        for program in
            [self.basic, self.asserts].into_iter().filter(|&program| program != null_handle())
        {
            call!(self, olDestroyProgram(program))?;
        }
        Ok(())
    }
}
