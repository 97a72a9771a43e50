//! One end of a copy or a fill: finding whose memory it is, and how a device sees it.

use std::sync::Arc;

use offload_plugin_sdk::{Address, Extent, MemoryKind, Region, Result, Space, ensure};

use super::route::Side;
use crate::base::rows::{Rows, Window};
use crate::device::Device;
use crate::memory::{Access, Memory, Owned, Pin};

/// A pointer as the caller gave it, and the device whose memory it is said to be.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: &'static str,
    pub address: Address,
    pub pitch: usize,
    pub device: &'a Arc<Device>,
}

#[derive(Clone)]
pub struct End {
    /// As the host sees them: pageable if it may touch them, and otherwise a device's.
    pub rows: Rows,
    backing: Backing,
}

#[derive(Clone)]
pub enum Backing {
    Owned(Owned),
    Registered(Arc<Pin>),
    Pageable,
}

impl Argument<'_> {
    /// Finds the memory, and the pins within it: those of `executor` first, and then by peer group.
    ///
    /// # Safety
    /// Memory that neither the runtime nor a driver knows is valid, as [`Rows::new`] asks.
    #[inline]
    pub(super) unsafe fn resolve(
        self,
        memory: &Memory,
        extent: Extent,
        executor: &Device,
    ) -> Result<(End, Vec<Arc<Pin>>)> {
        let (side, registry) = (&**self.device, &memory.registry);
        let mut access = Access::new(self.name, self.address, self.pitch, extent)?;
        let mut owned = access.in_own_memory(memory)?;
        let mut pins = Vec::new();
        if owned.as_ref().is_none_or(|owned| !executor.reaches(&owned.device)) {
            pins = registry.pins_in(executor, &access.range());
        }
        let starts_in_pin = pins.first().is_some_and(|pin| pin.range.contains(&access.address));
        if owned.is_none() && !starts_in_pin {
            let asked = if side.is_placeholder() { executor } else { side };
            if !asked.is_placeholder() {
                owned = registry.foreign(&memory.devices, access, asked)?;
            }
            if owned.is_none() && !side.is_placeholder() {
                let pinned = registry.pin_at(access.address, |device| side.reaches(device));
                let unknown = || access.refuse(format!("is in no allocation of {side}"));
                access.address = pinned.ok_or_else(unknown)?.1;
                pins = registry.pins_in(executor, &access.range());
            }
        }
        if let Some(owned) = &owned
            && owned.kind == MemoryKind::Device
            && owned.device.handle != side.handle
            && !(side.is_placeholder() && owned.is_host_visible())
        {
            return Err(access.refuse(format!("is memory of {}, not of {side}", owned.device)));
        }
        if owned.is_none() && !executor.is_placeholder() {
            pins.extend(registry.pins_beyond(executor, &access.range()));
        }
        let backing = owned.map_or(Backing::Pageable, Backing::Owned);
        // SAFETY: known memory has been bounds-checked, and the caller vouches for the rest.
        Ok((unsafe { End::new(access.address, self.pitch, extent, backing) }, pins))
    }
}

impl End {
    /// # Safety
    /// The rectangle lies in the backing, or is pageable memory as [`Rows::new`] asks.
    #[inline]
    pub unsafe fn new(address: Address, pitch: usize, extent: Extent, backing: Backing) -> Self {
        let is_hidden = matches!(&backing, Backing::Owned(owned) if !owned.is_host_visible());
        let space = if is_hidden { Space::Device } else { Space::Pageable };
        // SAFETY: a backing outlives the work that is enqueued while it is held.
        Self { rows: unsafe { Rows::new(Region { address, pitch, space }, extent) }, backing }
    }

    pub fn pageable(rows: Rows) -> Self {
        Self { rows, backing: Backing::Pageable }
    }

    pub fn backing(&self) -> &Backing {
        &self.backing
    }

    pub fn window(&self, window: Window) -> Self {
        Self { rows: self.rows.window(window), backing: self.backing.clone() }
    }

    /// Cuts it into windows that each lie in one pin or in none. Where the pins of several peer
    /// groups overlap, the first counts.
    pub fn cut_at(&self, pins: &[Arc<Pin>]) -> Vec<(Window, Self)> {
        let whole = (Window { row: 0, column: 0, extent: self.rows.extent() }, self.clone());
        let groups = pins.chunk_by(|one, next| one.device.reaches(&next.device));
        groups.fold(vec![whole], |parts, pins| {
            let cut = |(outer, part): (Window, Self)| {
                let is_pinned = matches!(part.backing, Backing::Registered(_));
                let inner = part.cut_at_disjoint(if is_pinned { &[] } else { pins }).into_iter();
                inner.map(move |(it, part)| {
                    (
                        Window { row: outer.row + it.row, column: outer.column + it.column, ..it },
                        part,
                    )
                })
            };
            parts.into_iter().flat_map(cut).collect()
        })
    }

    fn cut_at_disjoint(&self, pins: &[Arc<Pin>]) -> Vec<(Window, Self)> {
        let (span, extent) = (self.rows.span(), self.rows.extent());
        let offset = |address: Address| address.saturating_sub(span.start).min(span.len());
        let (mut stretches, mut next) = (Vec::new(), 0);
        for pin in pins {
            let pinned = offset(pin.range.start)..offset(pin.range.end);
            stretches.push((next..pinned.start, self.backing.clone()));
            next = pinned.end;
            stretches.push((pinned, Backing::Registered(pin.clone())));
        }
        stretches.push((next..span.len(), self.backing.clone()));
        let parts = stretches.into_iter().flat_map(|(offsets, backing)| {
            Window::covering(offsets, self.rows.region().pitch, extent).map(move |window| {
                (window, Self { rows: self.rows.window(window), backing: backing.clone() })
            })
        });
        parts.collect()
    }

    /// What it is to `device`, and its rows as that device's streams name them.
    #[inline]
    pub fn seen_from(&self, device: &Device) -> (Side, Rows) {
        let Region { address, pitch, .. } = self.rows.region();
        let (side, address, space) = match &self.backing {
            Backing::Owned(owned) if device.reaches(&owned.device) => match owned.kind {
                MemoryKind::Pinned => (Side::Pinned, address, Space::Pinned),
                MemoryKind::Device | MemoryKind::Managed => (Side::Device, address, Space::Device),
            },
            Backing::Registered(pin) if pin.is_mapped && device.reaches(&pin.device) => {
                (Side::Pinned, pin.device_address_of(address), Space::Pinned)
            }
            Backing::Owned(owned) if !owned.is_host_visible() => {
                let completes_downloads = owned.device.traits().completes_pageable_downloads;
                return (Side::Hidden { completes_downloads }, self.rows);
            }
            Backing::Owned(_) | Backing::Registered(_) => return (Side::HostOnly, self.rows),
            Backing::Pageable => return (Side::Pageable, self.rows),
        };
        // SAFETY: they are the same bytes, where the device reaches them.
        (side, unsafe { Rows::new(Region { address, pitch, space }, self.rows.extent()) })
    }

    /// The device through which alone it can be reached.
    pub fn hidden_on(&self) -> Option<&Arc<Device>> {
        match &self.backing {
            Backing::Owned(owned) if !owned.is_host_visible() => Some(&owned.device),
            _ => None,
        }
    }

    #[inline]
    pub fn ensure_writable(&self) -> Result<()> {
        ensure!(
            !matches!(self.backing, Backing::Owned(Owned { is_const: true, .. })),
            INVALID_ARGUMENT,
            "the destination is a const global, whose first value the compiler may have folded into \
             the kernels; declare it without const"
        );
        Ok(())
    }

    pub fn is_pageable(&self) -> bool {
        matches!(self.backing, Backing::Pageable)
    }

    /// Whether some plugin would take it for pageable, because only a driver knows it, or none.
    pub fn may_pass_for_pageable(&self) -> bool {
        match &self.backing {
            Backing::Owned(owned) => owned._holder.is_none() && owned.is_host_visible(),
            Backing::Registered(_) => false,
            Backing::Pageable => true,
        }
    }

    /// The same end for a host step, whose ticket keeps the memory alive. It holds no allocation,
    /// since a step may be dropped under a queue's lock, and no pin.
    pub fn detached(&self) -> Self {
        let backing = match &self.backing {
            Backing::Owned(owned) if !owned.is_host_visible() => {
                Backing::Owned(Owned { _holder: None, ..owned.clone() })
            }
            _ => Backing::Pageable,
        };
        Self { rows: self.rows, backing }
    }
}
