//! Choosing how a copy is made, and whether its call waits. Nothing else decides either.

use offload_plugin_sdk::{DeviceTraits, Extent};

/// Up to this many bytes of pageable memory are copied without waiting for queued work.
const MAX_WITHOUT_WAITING: usize = 4 << 20;
/// A synchronous stream copies this much in less time than a worker takes to wake.
const MAX_ON_CALLER: usize = 64 << 10;

/// What one end of a copy is to the queue's device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Device or managed memory that it reaches.
    Device,
    /// Pinned or registered memory that it reaches.
    Pinned,
    /// Memory that is copied in queue order, but that only the host reaches.
    HostOnly,
    Pageable,
    /// Memory that only a device of another plugin reaches.
    Hidden {
        completes_downloads: bool,
    },
}

/// What matters of the queue.
#[derive(Clone, Copy)]
pub struct Carrier<'a> {
    pub traits: &'a DeviceTraits,
    pub is_synchronous: bool,
    pub is_private: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// The stream copies in queue order.
    Stream,
    /// The same for a synchronous stream, but the calling thread does it if the queue is idle.
    CallerIfIdle,
    /// The driver consumes the source during the call.
    Inline,
    /// Through pinned blocks.
    StagedUpload,
    StagedDownload,
    /// Between the device and memory that it cannot reach: the stream copies to or from a pinned
    /// block, and a worker does the other half. So no host step needs the queue's own driver.
    Bounced,
    /// A worker copies in queue order.
    HostStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub path: Path,
    /// The call waits for the queue, and is then done with the pageable end. Otherwise a pageable
    /// source is set aside during the call, and a pageable destination is written in queue order.
    pub waits: bool,
}

#[inline]
pub fn route(to: Side, from: Side, extent: Extent, queue: Carrier<'_>) -> Route {
    let is_inline = extent.height == 1 && extent.width <= queue.traits.max_inline_upload;
    let path = match (to, from) {
        (Side::Device, Side::Hidden { .. }) | (Side::Hidden { .. }, Side::Device)
            if !(queue.is_synchronous && queue.traits.memory_is_host_memory) =>
        {
            Path::Bounced
        }
        (Side::Hidden { .. }, _) | (_, Side::Hidden { .. }) => Path::HostStep,
        _ if queue.is_synchronous => {
            match from == Side::Pageable || extent.bytes() <= MAX_ON_CALLER {
                true => Path::CallerIfIdle,
                false => Path::Stream,
            }
        }
        (Side::Device, Side::Device | Side::Pinned) | (Side::Pinned, Side::Device) => Path::Stream,
        (Side::Device, Side::Pageable) if is_inline => Path::Inline,
        (Side::Device, Side::Pageable) => Path::StagedUpload,
        (Side::Pageable, Side::Device) => Path::StagedDownload,
        (Side::Device, _) | (_, Side::Device) => Path::Bounced,
        _ => Path::HostStep,
    };
    let is_large = extent.bytes() > MAX_WITHOUT_WAITING;
    let waits_for_source = is_large && path != Path::Inline;
    let waits_for_destination = queue.traits.completes_pageable_downloads
        || from == Side::Hidden { completes_downloads: true }
        || path == Path::StagedDownload && (is_large || queue.is_private);
    let waits =
        from == Side::Pageable && waits_for_source || to == Side::Pageable && waits_for_destination;
    Route { path, waits }
}

#[cfg(test)]
mod tests {
    use super::Path::*;
    use super::Side::*;
    use super::*;

    #[test]
    fn copies_take_the_documented_routes() {
        let cuda = DeviceTraits {
            completes_pageable_downloads: true,
            max_inline_upload: 4096,
            ..Default::default()
        };
        let on_host = DeviceTraits { memory_is_host_memory: true, ..Default::default() };
        let plain = DeviceTraits::default();
        let carrier =
            |traits, is_synchronous, is_private| Carrier { traits, is_synchronous, is_private };
        let (cuda, cpu) = (carrier(&cuda, false, false), carrier(&on_host, true, false));
        let (gpu, private) = (carrier(&plain, false, false), carrier(&plain, false, true));
        let [on_cuda, on_gpu] = [true, false].map(|it| Hidden { completes_downloads: it });
        let (small, limit, large) = ((8, 1), (4 << 20, 1), ((4 << 20) + 1, 1));
        #[rustfmt::skip]
        let table = [
            // queue  to        from      extent          path            waits
            (cuda,    Device,   Device,   large,          Stream,         false),
            (cuda,    Device,   Pinned,   large,          Stream,         false),
            (cuda,    Pinned,   Device,   large,          Stream,         false),
            (cuda,    Pinned,   Pinned,   large,          HostStep,       false),
            (cuda,    Device,   Pageable, (4096, 1),      Inline,         false),
            (cuda,    Device,   Pageable, (4097, 1),      StagedUpload,   false),
            (cuda,    Device,   Pageable, (8, 2),         StagedUpload,   false),
            (cuda,    Device,   Pageable, limit,          StagedUpload,   false),
            (cuda,    Device,   Pageable, large,          StagedUpload,   true),
            (cuda,    Pageable, Device,   small,          StagedDownload, true),
            (cuda,    Pageable, Pinned,   small,          HostStep,       true),
            (cuda,    Pinned,   Pageable, limit,          HostStep,       false),
            (cuda,    Pinned,   Pageable, large,          HostStep,       true),
            (cuda,    Device,   HostOnly, large,          Bounced ,       false),
            (cuda,    Device,   on_gpu,   large,          Bounced ,       false),
            (cuda,    Pinned,   on_gpu,   large,          HostStep,       false),
            (gpu,     Device,   Pageable, small,          StagedUpload,   false),
            (gpu,     Pageable, Device,   limit,          StagedDownload, false),
            (gpu,     Pageable, Device,   large,          StagedDownload, true),
            (gpu,     Pageable, Pinned,   large,          HostStep,       false),
            (gpu,     HostOnly, Device,   small,          Bounced ,       false),
            (private, Pageable, Device,   small,          StagedDownload, true),
            (cpu,     Device,   Device,   (64 << 10, 1),  CallerIfIdle,   false),
            (cpu,     Device,   Device,   (64 << 10, 2),  Stream,         false),
            (cpu,     Device,   HostOnly, large,          Stream,         false),
            (cpu,     Device,   Pageable, limit,          CallerIfIdle,   false),
            (cpu,     Device,   Pageable, large,          CallerIfIdle,   true),
            (cpu,     Pageable, Device,   large,          Stream,         false),
            (cpu,     Device,   on_cuda,  small,          HostStep,       false),
            (cpu,     Pageable, on_cuda,  small,          HostStep,       true),
            (cpu,     Pageable, on_gpu,   small,          HostStep,       false),
            (cpu,     on_gpu,   Pageable, large,          HostStep,       true),
        ];
        for (row, (queue, to, from, (width, height), path, waits)) in table.into_iter().enumerate()
        {
            let found = route(to, from, Extent { width, height }, queue);
            assert_eq!(found, Route { path, waits }, "row {row}: {from:?} to {to:?}");
        }
    }
}
