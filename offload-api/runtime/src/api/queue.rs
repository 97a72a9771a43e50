//! The API's functions on queues.

use std::sync::Arc;

use offload_abi::{DeviceHandle, QueueHandle, QueueInfo};
use offload_plugin_sdk::Result;

use super::lifecycle::{call, call_and_tidy, query, release};
use crate::base::handle::{Kind, Table};
use crate::base::value::{Value, unknown_enumerator};
use crate::queue::{Point, Queue};

pub(super) static QUEUES: Table<Queue> = Table::new(Kind::Queue);

#[inline]
pub(super) fn optional(handle: Option<QueueHandle>) -> Result<Option<Arc<Queue>>> {
    handle.map(|handle| QUEUES.get(handle.0)).transpose()
}

pub fn create_queue(device: DeviceHandle) -> Result<QueueHandle> {
    call(|runtime| {
        let queue = Queue::new(&runtime.scheduler, runtime.devices.get(device)?, false)?;
        QUEUES.insert(queue).map(QueueHandle)
    })
}

pub fn destroy_queue(queue: QueueHandle) -> Result<()> {
    release(|_| {
        QUEUES.get(queue.0)?.ensure_not_captured("be destroyed")?;
        QUEUES.remove(queue.0).map(|queue| move || queue.abandon())
    })
}

pub fn sync_queue(queue: QueueHandle) -> Result<()> {
    call_and_tidy(|_| QUEUES.get(queue.0)?.sync())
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
    query(|_| QUEUES.get(queue.0)?.is_idle())
}

pub fn get_queue_info(handle: QueueHandle, property: QueueInfo) -> Result<Value> {
    query(|_| {
        let queue = QUEUES.get(handle.0)?;
        Ok(match property {
            QueueInfo::DEVICE => queue.device.handle.0.into(),
            QueueInfo::EMPTY => queue.is_idle()?.into(),
            QueueInfo::NATIVE_HANDLE => {
                let stream = queue.share()?;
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
    function: impl FnOnce() + Send + 'static,
) -> Result<()> {
    call(|_| QUEUES.get(queue.0)?.enqueue_callback(function))
}
