//! Waiting for a queue's work on behalf of the memory or the code that it may use.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_plugin_sdk::Result;

use super::{Queue, Ticket};
use crate::base::patience;

/// The moment at which a queue's work up to a ticket has finished.
#[derive(Clone)]
pub struct Point {
    pub queue: Arc<Queue>,
    pub ticket: Ticket,
}

impl Point {
    /// Whether it is on the same queue, and no earlier.
    pub fn covers(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue) && self.ticket >= other.ticket
    }

    /// The same without other libraries' work at its end, where a fence covers that.
    pub fn own_part(&self) -> Self {
        let is_fenced = self.queue.device.traits().has_foreign_streams;
        let last =
            if is_fenced { self.queue.last_own.load(Ordering::Relaxed) } else { Ticket::MAX };
        Self { queue: self.queue.clone(), ticket: self.ticket.min(last) }
    }

    /// The part that may touch memory which only the devices of a peer group reach.
    pub fn part_reaching(self, group: usize) -> Self {
        match self.queue.device.peer_group() == group {
            true => self,
            false => Self { ticket: self.queue.last_crossing.load(Ordering::Relaxed), ..self },
        }
    }

    /// Whether the work can no longer touch anything, because it finished or its device is lost.
    pub fn is_over(&self) -> bool {
        let Self { queue, ticket } = self;
        let by_marker = queue.is_shared().then(|| queue.poll_by_marker(*ticket).ok()).flatten();
        by_marker
            .or_else(|| queue.poll(*ticket).ok())
            .unwrap_or_else(|| queue.has_completed(*ticket))
    }

    /// Waits for that. It fails only where waiting is refused.
    pub fn wait_until_over(&self) -> Result<()> {
        self.queue.ensure_waitable(self.ticket).map(|()| self.outlast())
    }

    /// The same for work that is known to be waitable.
    pub fn outlast(&self) {
        let Self { queue, ticket } = self;
        if queue.is_shared() {
            patience::wait_until(|| self.is_over() || queue.device.ensure_alive().is_err());
        }
        if queue.wait_unchecked(*ticket).is_err() {
            // A callback may still be running. What follows it is skipped.
            queue.sleep_until_submitted(*ticket, || false);
            queue.complete(*ticket);
        }
    }
}
