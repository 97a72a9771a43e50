//! The API's functions on queues.

use std::sync::Arc;

use offload_abi::{DeviceHandle, QueueFlag, QueueHandle, QueueInfo};
use offload_plugin_sdk::Result;

use super::lifecycle::{call, call_and_tidy, query, release};
use crate::base::handle::{Kind, Table};
use crate::base::value::{Value, unknown_enumerator};
use crate::ops::graph::Part;
use crate::queue::{Point, Queue};

pub(super) static QUEUES: Table<Queue> = Table::new(Kind::Queue);

#[inline]
pub(super) fn optional(handle: Option<QueueHandle>) -> Result<Option<Arc<Queue>>> {
    handle.map(|handle| QUEUES.get(handle.0)).transpose()
}

/// A queue for a call that no graph can record.
#[inline]
fn running(handle: QueueHandle, what: &str) -> Result<Arc<Queue>> {
    QUEUES.get(handle.0).and_then(|queue| queue.ensure_not_recording(what).map(|()| queue))
}

pub fn create_queue(device: DeviceHandle) -> Result<QueueHandle> {
    create_queue_with_flags(device, 0)
}

pub fn create_queue_with_flags(device: DeviceHandle, flags: u32) -> Result<QueueHandle> {
    call(|runtime| {
        let device = runtime.devices.get(device)?;
        if flags & !QueueFlag::BATCH.0 != 0 {
            return Err(unknown_enumerator(flags, "ol_queue_flags_t"));
        }
        let queue = Queue::new(&runtime.scheduler, device, false)?;
        if flags == QueueFlag::BATCH.0 || runtime.always_batches {
            queue.start_batching();
        }
        QUEUES.insert(queue).map(QueueHandle)
    })
}

pub fn destroy_queue(queue: QueueHandle) -> Result<()> {
    release(false, |runtime| {
        QUEUES.get(queue.0)?.ensure_not_captured("be destroyed")?;
        let queue = QUEUES.remove(queue.0)?;
        let discarded = runtime.recordings.leave(&queue, &runtime.memory);
        let reclaimer = runtime.reclaimer.clone();
        Ok(move || {
            drop(discarded);
            reclaimer.retire_kept(|other| std::ptr::eq(other, &*queue));
            queue.abandon();
        })
    })
}

pub fn sync_queue(queue: QueueHandle) -> Result<()> {
    call_and_tidy(|_| running(queue, "be synced")?.sync())
}

/// Waits until the work so far can no longer touch memory, even if the device is lost. Failures
/// are left for the next sync.
pub fn outlast_queue(queue: QueueHandle) -> Result<()> {
    call(|_| {
        QUEUES
            .get(queue.0)
            .and_then(|queue| Point { ticket: queue.tail(), queue }.wait_until_over())
    })
}

pub fn query_queue(queue: QueueHandle) -> Result<bool> {
    query(|_| running(queue, "be queried")?.is_idle())
}

pub fn get_queue_info(handle: QueueHandle, property: QueueInfo) -> Result<Value> {
    query(|_| {
        let queue = QUEUES.get(handle.0)?;
        Ok(match property {
            QueueInfo::DEVICE => queue.device.handle.0.into(),
            QueueInfo::EMPTY => running(handle, "be queried")?.is_idle()?.into(),
            QueueInfo::IS_RECORDING => queue.is_recording().into(),
            QueueInfo::NATIVE_HANDLE => {
                let stream = running(handle, "give its stream out")?.share()?;
                // A destruction meanwhile may have come too early to undo the sharing.
                QUEUES.get(handle.0).inspect_err(|_| queue.abandon())?;
                stream.into()
            }
            _ => return Err(unknown_enumerator(property, "ol_queue_info_t")),
        })
    })
}

pub fn launch_host_function(
    queue: QueueHandle,
    function: impl Fn() + Send + Sync + 'static,
) -> Result<()> {
    call(|runtime| match QUEUES.get(queue.0)? {
        queue if queue.is_recording() => runtime.recordings.add(&queue, Part::callback(function)),
        queue => queue.enqueue_callback(function),
    })
}

/// The same for a function that no graph could repeat.
pub fn launch_host_function_once(
    queue: QueueHandle,
    function: impl FnOnce() + Send + 'static,
) -> Result<()> {
    call(|_| running(queue, "take a function that runs only once")?.enqueue_callback(function))
}
