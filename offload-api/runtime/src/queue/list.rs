//! A graph's device commands that have no host step between them. They take one place in a backlog
//! and a ticket each, and reach the driver in one call where the plugin can do that.
//!
//! # Threading
//! A stream's prepared form is taken out of [`Forms`] while it is in use, so that lock is a leaf.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::assert_log::AssertSink;
use offload_plugin_sdk::lists::{self, Prepared, Work};
use offload_plugin_sdk::{Fill, Result};

use super::{Command, Queue, Ticket};
use crate::base::lock::Mutex;
use crate::device::{Device, Launch};
use crate::profile;

#[derive(Clone)]
pub struct List {
    /// The same for lists with the same commands, and for no others.
    version: u64,
    commands: Vec<Arc<Command<'static>>>,
    /// For each command, the earlier ones that it has to wait for.
    after: Vec<Vec<usize>>,
    logs_asserts: bool,
    pub forms: Arc<Forms>,
}

/// What each stream has made of a list. It has to outlive the list's work.
pub struct Forms {
    by_stream: Mutex<BTreeMap<usize, Form>>,
    device: Arc<Device>,
}

#[derive(Default)]
struct Form {
    /// With the version that it saw last.
    prepared: Option<(Prepared, u64)>,
    has_failed: bool,
}

impl List {
    /// Each command is a launch, a copy or a fill. Those that a plugin would not take together with
    /// others come alone.
    pub fn new(device: &Arc<Device>, nodes: Vec<(Arc<Command<'static>>, Vec<usize>)>) -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let (commands, mut after): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
        // A queue's assert log has one writer at a time.
        let mut last_asserting = None;
        for (at, _) in commands.iter().enumerate().filter(|(_, it)| it.logs_asserts()) {
            let earlier = last_asserting.replace(at).filter(|it| !after[at].contains(it));
            after[at].extend(earlier);
        }
        Self {
            version: VERSIONS.fetch_add(1, Ordering::Relaxed),
            commands,
            after,
            logs_asserts: last_asserting.is_some(),
            forms: Arc::new(Forms { by_stream: Mutex::default(), device: device.clone() }),
        }
    }

    /// The same commands in the prepared forms of `old`, if the two differ only in their launches.
    pub fn in_place_of(&self, old: &Self) -> Option<Self> {
        let is_alike = |(new, old): (&Arc<Command>, &Arc<Command>)| match (&**new, &**old) {
            (Command::Launch(_), Command::Launch(_)) => true,
            (Command::Copy(to, from), Command::Copy(old_to, old_from)) => {
                (to, from) == (old_to, old_from)
            }
            (Command::Fill(to, pattern), Command::Fill(old_to, old_pattern)) => {
                (to, pattern) == (old_to, old_pattern)
            }
            _ => false,
        };
        (self.after == old.after && self.commands.iter().zip(&old.commands).all(is_alike))
            .then(|| Self { forms: old.forms.clone(), ..self.clone() })
    }

    pub(super) fn len(&self) -> usize {
        self.commands.len()
    }

    pub(super) fn logs_asserts(&self) -> bool {
        self.logs_asserts
    }

    /// Whether [`Self::prepare`] would make it cheaper on that queue.
    pub fn wants_preparing(&self, queue: &Queue) -> bool {
        self.len() > 1
            && queue.stream().graphs().is_some()
            && !profile::is_on()
            && !self.forms.by_stream.lock().contains_key(&queue.stream_key())
    }

    /// The driver [may wait](Queue::may_wait_to_prepare). If it fails, the commands go one by one.
    pub fn prepare(&self, queue: &Queue) {
        let Some(graphs) = queue.stream().graphs() else { return };
        let key = queue.stream_key();
        match self.forms.by_stream.lock().entry(key) {
            Entry::Vacant(place) => place.insert(Form::default()),
            Entry::Occupied(_) => return,
        };
        let placeholder = AssertSink { log: 0, ticket: 0 };
        let work = self.work(|launch, _| launch.logs_asserts().then_some(placeholder));
        // SAFETY: the launches have been checked, and the graph holds their programs.
        let prepared = unsafe { graphs.prepare(lists::List { work: &work, after: &self.after }) };
        let prepared = queue.device.watch(prepared).ok().map(|it| (it, self.version));
        self.forms.by_stream.lock().insert(key, Form { prepared, has_failed: false });
    }

    /// Hands it to the stream, as the tickets up to `last`. Its failures are left for the next sync,
    /// since some of its work may be under way.
    pub(super) fn submit(&self, queue: &Queue, last: Ticket) -> Result<()> {
        let first = last + 1 - self.len() as Ticket;
        let taken = if profile::is_on() { 0 } else { self.replay(queue, first) };
        for (command, ticket) in self.commands.iter().zip(first..).skip(taken) {
            queue.note_failure(ticket, queue.execute_deferred(command, ticket));
        }
        Ok(())
    }

    /// Tells how many commands the plugin has taken.
    fn replay(&self, queue: &Queue, first: Ticket) -> usize {
        let Some(graphs) = queue.stream().graphs() else { return 0 };
        let key = queue.stream_key();
        let take = |form: &mut Form| form.prepared.take_if(|_| !form.has_failed);
        let taken = self.forms.by_stream.lock().get_mut(&key).and_then(take);
        let Some((mut prepared, version)) = taken else { return 0 };
        let work = self.work(|launch, at| queue.assert_sink(launch, first + at as Ticket));
        let list = lists::List { work: &work, after: &self.after };
        // SAFETY: the commands have been checked, and reclamation waits for their tickets.
        let replayed = unsafe { graphs.replay(&mut prepared, list, version != self.version) };
        let taken = replayed.as_ref().map_or_else(|stopped| stopped.at, |()| self.len());
        let has_failed = queue.device.watch(replayed.map_err(|it| it.error)).is_err();
        let form = Form { prepared: Some((prepared, self.version)), has_failed };
        self.forms.by_stream.lock().insert(key, form);
        taken
    }

    fn work(&self, sink: impl Fn(&Launch<'_>, usize) -> Option<AssertSink>) -> Vec<Work<'_>> {
        let commands = self.commands.iter().enumerate();
        let work = commands.map(|(at, command)| match &**command {
            Command::Launch(launch) => {
                let (kernel, launch) = launch.for_plugin(sink(launch, at));
                Work::Launch(kernel, launch)
            }
            Command::Copy(to, from) => Work::Copy(to.transfer_from(*from)),
            Command::Fill(to, pattern) => {
                Work::Fill(Fill { destination: to.region(), extent: to.extent(), pattern })
            }
            _ => unreachable!("a list has no other commands"),
        });
        work.collect()
    }
}

impl Drop for Forms {
    fn drop(&mut self) {
        let forms = std::mem::take(&mut *self.by_stream.lock());
        for (prepared, _) in forms.into_values().filter_map(|form| form.prepared) {
            self.device.unload_later(prepared);
        }
    }
}

impl Queue {
    pub fn may_wait_to_prepare(&self) -> bool {
        self.stream().graphs().is_some_and(|graphs| graphs.may_wait_to_prepare())
    }

    /// Streams are pooled, and last as long as their device.
    fn stream_key(&self) -> usize {
        std::ptr::from_ref(self.stream()).addr()
    }
}
