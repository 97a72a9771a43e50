//! Which memory a device's kernels can use.

use offload_plugin_sdk::{Address, Errc, MemoryKind, Result};

use super::{Access, Memory, Owned};
use crate::base::callback::ensure_not_held;
use crate::device::Device;

impl Memory {
    /// `length` is not zero.
    pub fn is_accessible(&self, device: &Device, address: Address, length: usize) -> Result<bool> {
        if address.checked_add(length).is_none() {
            return Ok(false);
        }
        device.opened().map_or_else(ensure_not_held, |_| Ok(()))?;
        match self.reaches(device, Access { name: "Ptr", address, length }) {
            // It is freed, or leaves its allocation.
            Err(error) if matches!(error.code(), Errc::INVALID_ARGUMENT | Errc::INVALID_SIZE) => {
                Ok(false)
            }
            answer => answer,
        }
    }

    fn reaches(&self, device: &Device, access: Access) -> Result<bool> {
        let mut owned = access.in_own_memory(self)?;
        if owned.is_none() && !device.is_placeholder() {
            owned = self.registry.foreign(&self.devices, access, device)?;
        }
        if let Some(owned @ Owned { device: owner, kind, .. }) = &owned {
            let is_shared = match kind {
                MemoryKind::Device => device.can_access(owner),
                MemoryKind::Pinned | MemoryKind::Managed => device.reaches(owner),
            };
            if is_shared || owner.handle == device.handle || !owned.is_host_visible() {
                return Ok(is_shared || owner.handle == device.handle);
            }
        }
        Ok(device.reaches_pageable_memory() || self.is_pinned_in_place(device, access))
    }

    /// Whether pins cover it, which the device reaches at the host's addresses.
    fn is_pinned_in_place(&self, device: &Device, access: Access) -> bool {
        let mut next = access.address;
        for pin in self.registry.pins_in(device, &access.range()) {
            if pin.range.contains(&next) && pin.is_mapped && pin.device_address_of(next) == next {
                next = pin.range.end;
            }
        }
        next >= access.range().end
    }
}
