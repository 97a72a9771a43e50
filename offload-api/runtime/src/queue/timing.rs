//! Timing a queue's work for the profile.

use std::time::Instant;

use offload_plugin_sdk::{Extent, Result, Space};
use serde_json::{Value as Json, json};

use super::{Command, Queue, Ticket};
use crate::device::Shape;
use crate::profile::{Origin, Times, Work};

/// A name, and the facts that the profile shows beside it.
type Label = (String, Json);

/// Times a command that `submit` hands to the stream.
#[cold]
pub(super) fn command(
    queue: &Queue,
    command: &Command<'_>,
    ticket: Ticket,
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Some(label) = describe(command) else { return submit() };
    let Some(timeline) = queue.timeline() else { return on_host(queue, label, ticket, submit) };
    let start = timeline.mark(true)?;
    submit()?;
    // The work is under way, so the call has succeeded even if its time is lost.
    if let Ok(end) = timeline.mark(true) {
        keep(queue, Times::Device([start, end]), label, ticket);
    }
    Ok(())
}

#[cold]
pub(super) fn host_step(
    queue: &Queue,
    ticket: Ticket,
    run: impl FnOnce() -> Result<()>,
) -> Result<()> {
    on_host(queue, ("on the host".into(), json!({})), ticket, run)
}

fn on_host(
    queue: &Queue,
    label: Label,
    at: Ticket,
    run: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    let outcome = run();
    keep(queue, Times::Host([start, Instant::now()]), label, at);
    outcome
}

fn keep(queue: &Queue, times: Times, (name, facts): Label, ticket: Ticket) {
    let (origin, device) = (Origin::current(), queue.device.clone());
    let work = Work { times, name, facts, origin, queue: queue.profile_number, device };
    queue.progress.lock().profiled.push_back((ticket, work));
}

fn describe(command: &Command<'_>) -> Option<Label> {
    let (name, extent) = match command {
        Command::Launch(launch) => {
            let (kernel, Shape { groups, group_size, dynamic_shared, .. }, _) = launch.parts();
            let facts = json!({ "groups": groups, "group_size": group_size, "dynamic_shared": dynamic_shared });
            return Some((kernel.name.to_string(), facts));
        }
        &Command::Copy(to, from) => {
            let name = match [to, from].map(|rows| rows.region().space == Space::Device) {
                [true, false] => "copy to device",
                [false, true] => "copy to host",
                _ => "copy",
            };
            (name, to.transfer_from(from).extent)
        }
        Command::Upload(to, _) => ("copy to device", to.extent()),
        Command::Fill(to, _) => ("fill", to.extent()),
        Command::Prefetch { range, .. } => ("prefetch", Extent { width: range.len(), height: 1 }),
        // A list times its commands one by one.
        _ => return None,
    };
    Some((name.into(), json!({ "bytes": extent.bytes(), "rows": extent.height })))
}
