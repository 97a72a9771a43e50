//! What a stream can be asked to do. A command borrows the caller's bytes until it has to wait.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use offload_plugin_sdk::{Address, Fill, Marker, Result, Space};

use super::{List, Queue, Ticket, timing};
use crate::base::rows::{Rows, room_for};
use crate::device::Launch;
use crate::profile;

/// When a timed event was reached.
pub enum Timestamp {
    Device(Arc<dyn Marker>),
    Host(Instant),
}

/// In each, the destination comes first.
pub enum Command<'a> {
    Launch(Launch<'a>),
    Copy(Rows, Rows),
    /// The source's rows lie one after the other.
    Upload(Rows, Cow<'a, [u8]>),
    Fill(Rows, Cow<'a, [u8]>),
    Prefetch {
        range: Range<Address>,
        to_device: bool,
    },
    /// Lets this ticket's completion be seen apart from that of later work.
    Mark,
    /// The same in a batch, for whoever holds the token.
    MarkFor(Weak<()>),
    Stamp(Arc<OnceLock<Timestamp>>),
    WaitFor(Arc<dyn Marker>),
    List(Arc<List>),
}

impl Command<'_> {
    pub fn into_owned(self) -> Result<Command<'static>> {
        let own = |bytes: Cow<'_, [u8]>| match bytes {
            Cow::Owned(bytes) => Ok(bytes),
            Cow::Borrowed(bytes) => room_for(bytes.len()).map(|mut room| {
                room.extend_from_slice(bytes);
                room
            }),
        };
        Ok(match self {
            Self::Launch(launch) => Command::Launch(launch.into_owned()),
            Self::Copy(to, from) => Command::Copy(to, from),
            Self::Upload(to, bytes) => Command::Upload(to, own(bytes)?.into()),
            Self::Fill(to, pattern) => Command::Fill(to, own(pattern)?.into()),
            Self::Prefetch { range, to_device } => Command::Prefetch { range, to_device },
            Self::Mark => Command::Mark,
            Self::MarkFor(token) => Command::MarkFor(token),
            Self::List(list) => Command::List(list),
            Self::Stamp(timestamp) => Command::Stamp(timestamp),
            Self::WaitFor(marker) => Command::WaitFor(marker),
        })
    }

    /// The caller's bytes that it carries.
    pub(super) fn payload(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.parts().2.len(),
            Self::Upload(_, bytes) | Self::Fill(_, bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// How many tickets it takes. It is known by the last.
    #[inline]
    pub(super) fn tickets(&self) -> Ticket {
        if let Self::List(list) = self { list.len() as Ticket } else { 1 }
    }

    pub(super) fn logs_asserts(&self) -> bool {
        matches!(self, Self::Launch(launch) if launch.logs_asserts())
    }

    /// Whether it may share a [`List`] with others.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.is_plain(),
            command => matches!(command, Self::Copy(..) | Self::Fill(..)),
        }
    }

    /// Hands it to the stream. The caller holds the backlog, or is a synchronous stream's runner.
    #[inline]
    pub(super) fn execute(&self, queue: &Queue, ticket: Ticket) -> Result<()> {
        queue.device.watch(match profile::is_on() && queue.can_time() {
            true => timing::command(queue, self, ticket, || self.submit(queue, ticket)),
            false => self.submit(queue, ticket),
        })
    }

    #[inline]
    fn submit(&self, queue: &Queue, ticket: Ticket) -> Result<()> {
        let stream = queue.stream();
        match self {
            Self::Launch(launch) => launch.submit(stream, queue.assert_sink(launch, ticket)),
            Self::List(list) => list.submit(queue, ticket),
            Self::Copy(to, from) => copy(queue, *to, *from),
            Self::Upload(to, Cow::Owned(bytes)) => upload(queue, *to, bytes),
            Self::Upload(to, Cow::Borrowed(bytes)) => {
                queue.device.pinning.as_pageable(bytes, |bytes| upload(queue, *to, bytes))
            }
            // SAFETY: rows are valid until their work has finished.
            Self::Fill(to, pattern) => unsafe {
                stream.fill(&Fill { destination: to.region(), extent: to.extent(), pattern })
            },
            Self::Prefetch { range, to_device } => stream.prefetch(range.clone(), *to_device),
            Self::Mark | Self::MarkFor(_) => {
                stream.timeline().map_or(Ok(()), |line| queue.mark(line, ticket, false).map(drop))
            }
            Self::Stamp(timestamp) => {
                let marker = stream.timeline().map(|line| queue.mark(line, ticket, true));
                let now = marker.transpose()?.map(Timestamp::Device);
                timestamp.get_or_init(|| now.unwrap_or_else(|| Timestamp::Host(Instant::now())));
                Ok(())
            }
            Self::WaitFor(marker) => stream.timeline().map_or(Ok(()), |line| line.wait_for(marker)),
        }
    }
}

#[inline]
fn upload(queue: &Queue, to: Rows, bytes: &[u8]) -> Result<()> {
    assert_eq!(bytes.len(), to.extent().bytes());
    // SAFETY: the bytes are there, and a stream consumes a pageable source at once.
    copy(queue, to, unsafe { Rows::packed(bytes.as_ptr() as _, Space::Pageable, to.extent()) })
}

#[inline]
fn copy(queue: &Queue, to: Rows, from: Rows) -> Result<()> {
    // SAFETY: rows are valid until their work has finished.
    let copy = |part| unsafe { queue.stream().copy(&part) };
    match queue.device.traits().copies_rectangles {
        true => copy(to.transfer_from(from)),
        false => to.transfer_from(from).rows().try_for_each(copy),
    }
}
