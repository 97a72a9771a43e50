//! Initialisation, error texts, device queries and the leak report.

use super::{Device, Out, write_text};
use crate::dispatch::entry_points;
use crate::memory::Kind;
use crate::objects::OBJECTS;
use crate::status::{Result, Status, require_valid};
use crate::{LiveObjects, hardware, lifetime};
use std::ffi::c_char;

fn uuid(device: Device) -> Result<[u8; 16]> {
    let mut uuid = *b"offload-cudasim0";
    uuid[15] += device.index()? as u8;
    Ok(uuid)
}

entry_points! { Nothing:
    fn cuGetErrorName(status: Status, name: Out<*const c_char>) {
        name.set(std::ptr::null())?;
        name.set(status.describe().ok_or(Status::INVALID_VALUE)?.0.as_ptr())
    }

    fn cuGetErrorString(status: Status, text: Out<*const c_char>) {
        text.set(std::ptr::null())?;
        text.set(status.describe().ok_or(Status::INVALID_VALUE)?.1.as_ptr())
    }
}

entry_points! { ClientThread:
    fn cuInit(flags: u32) {
        require_valid(flags == 0).map(|()| lifetime::start())
    }

    fn cuDriverGetVersion(version: Out<i32>) {
        version.set(hardware::DRIVER_VERSION)
    }
}

entry_points! { Init:
    fn cuDeviceGetCount(count: Out<i32>) {
        count.set(hardware::DEVICES as i32)
    }

    fn cuDeviceGet(device: Out<Device>, ordinal: Device) {
        ordinal.index().and_then(|_| device.set(ordinal))
    }

    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: Device) {
        device.index()?;
        require_valid(!name.is_null() && capacity > 0)?;
        // SAFETY: the caller gives the buffer's capacity.
        unsafe { write_text(name, capacity as usize, "NVIDIA H100 (simulated)") };
        Ok(())
    }

    fn cuDeviceGetUuid(out: Out<[u8; 16]>, device: Device) {
        out.set(uuid(device)?)
    }

    fn cuDeviceGetUuid_v2(out: Out<[u8; 16]>, device: Device) {
        out.set(uuid(device)?)
    }

    fn cuDeviceGetPCIBusId(text: *mut u8, capacity: i32, device: Device) {
        let id = format!("0000:{:02X}:00.0", hardware::pci_bus(device.index()?));
        require_valid(!text.is_null() && capacity > 0)?;
        // SAFETY: the caller gives the buffer's capacity.
        unsafe { write_text(text, capacity as usize, &id) };
        Ok(())
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: Device) {
        device.index().and_then(|_| bytes.set(hardware::MEMORY_BYTES))
    }

    fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: Device) {
        value.set(hardware::attribute(device.index()?, attribute).ok_or(Status::INVALID_VALUE)?)
    }

    fn cuDeviceCanAccessPeer(can_access: Out<i32>, device: Device, peer: Device) {
        can_access.set((device.index()? != peer.index()?).into())
    }
}

#[unsafe(no_mangle)]
extern "C" fn offloadCudaSimLiveObjects(out: Out<LiveObjects>) {
    let objects = OBJECTS.lock();
    let registrations = objects
        .regions
        .values()
        .filter(|region| matches!(region.kind, Kind::Registered { .. }))
        .count();
    let created_contexts =
        objects.contexts.keys().filter(|&&handle| !objects.is_primary(handle)).count();
    out.set_if_given(LiveObjects {
        allocations: (objects.regions.len() - registrations) as u64,
        registrations: registrations as u64,
        streams: objects.streams.len() as u64,
        events: objects.events.len() as u64,
        modules: objects.modules.len() as u64,
        context_references: created_contexts as u64
            + objects.primaries.iter().map(|primary| primary.references).sum::<u64>(),
    });
}
