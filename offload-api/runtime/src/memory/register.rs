//! Registered host memory.
//!
//! *Registrations* are what users made: counted, and per device. *Pins* are what the driver was
//! asked for: per group of peers, never overlapping, and together covering the registrations.
//!
//! # Threading
//! A copy holds the pins that it uses until it is enqueued. A pin is undone only if no copy has
//! taken it since before a wait for the queues. No lock is held during that wait.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use offload_plugin_sdk::{Address, Extent, MemoryKind, Result, bail, ensure, error};

use super::Memory;
use super::place::{Access, Owned};
use super::ranges::Ranges;
use crate::base::lock::{OUTER, RwLock};
use crate::base::patience;
use crate::device::{Device, Devices};
use crate::queue::Busy;

/// A copy that holds a pin may be waiting for the unregistering thread, which then has to find out.
const PATIENCE_WITH_COPY: Duration = Duration::from_millis(10);

struct Registration {
    device_address: Address,
    references: usize,
    /// Its device's peer group, unless the memory was pinned already.
    pinned_for: Option<usize>,
    /// An allocation must stay mapped for as long as it is registered.
    _memory: Option<Owned>,
}

pub struct Pin {
    pub range: Range<Address>,
    pub device: Arc<Device>,
    device_address: Address,
    /// False if the plugin does not pin. The memory is then only copied in queue order.
    pub is_mapped: bool,
    /// False once no registration overlaps it.
    is_wanted: AtomicBool,
    uses: AtomicU64,
}

struct Table {
    /// By device.
    registrations: Ranges<Registration>,
    /// By peer group.
    pins: Ranges<Arc<Pin>>,
    /// Likewise the device's addresses of the pins that lie elsewhere there, with the host's start.
    aliases: Ranges<Address>,
    devices: Arc<Devices>,
}

pub struct Registry {
    table: RwLock<Table, OUTER>,
    /// A copy has used a pin on another plugin's queue, so any queue may be using one.
    has_crossed: AtomicBool,
}

impl Memory {
    /// # Safety
    /// The range stays mapped until it is unregistered.
    pub unsafe fn register(
        &self,
        device: &Arc<Device>,
        address: Address,
        size: usize,
    ) -> Result<Address> {
        device.ensure_real()?;
        let access = Access::new("Ptr", address, size, Extent { width: size, height: 1 })?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.registry.register(device, access, access.in_own_memory(self)?) }
    }
}

impl Registry {
    pub fn new(devices: Arc<Devices>) -> Self {
        let (registrations, pins, aliases) = Default::default();
        Self {
            table: RwLock::new(Table { registrations, pins, aliases, devices }),
            has_crossed: false.into(),
        }
    }

    /// `memory` is that of the runtime's own which the range lies in.
    ///
    /// # Safety
    /// The range stays mapped until it is unregistered.
    unsafe fn register(
        &self,
        device: &Arc<Device>,
        access: Access,
        mut memory: Option<Owned>,
    ) -> Result<Address> {
        let (Access { address, length: size, .. }, range) = (access, access.range());
        device.pinning.begin();

        let mut table = self.table.write();
        let owner = device.handle.0;
        let overlapped = table.registrations.overlapping(owner, &range).next();
        if let Some(registered) = overlapped.map(|(registered, _)| registered) {
            ensure!(
                registered.start <= range.start && range.end <= registered.end,
                INVALID_ARGUMENT,
                "the {size} bytes at {address:#x} overlap the {} registered at {:#x}",
                registered.len(),
                registered.start
            );
            let registration = table.registrations.at(owner, registered.start);
            registration.references += 1;
            return Ok(registration.device_address + (address - registered.start));
        }

        let group = device.peer_group();
        if memory.is_none() && table.pins.overlapping(group, &range).next().is_none() {
            memory = access.in_foreign_memory(&table.devices, device)?;
        }
        let (device_address, pinned_for) = match &memory {
            Some(memory) if memory.kind == MemoryKind::Device => {
                return Err(access.refuse("is device memory"));
            }
            Some(memory) if device.reaches(&memory.device) => (address, None),
            // SAFETY: the caller keeps the range mapped.
            _ => (unsafe { table.pin(device, &range) }?, Some(group)),
        };
        let registration =
            Registration { device_address, references: 1, pinned_for, _memory: memory };
        table.registrations.insert(owner, range, registration);
        Ok(device_address)
    }

    pub fn unregister(&self, busy: &Busy, device: &Device, address: Address) -> Result<()> {
        device.ensure_real()?;
        let may_wait = busy.ensure_waitable(self.users_of(device.peer_group()));

        let mut table = self.table.write();
        let owner = device.handle.0;
        let range = table.registered_range(device, address).ok_or_else(|| {
            error!(INVALID_ARGUMENT, "{address:#x} is not registered on {device}")
        })?;
        let registration = table.registrations.at(owner, range.start);
        if registration.references > 1 {
            registration.references -= 1;
            return Ok(());
        }
        let pinned_for = registration.pinned_for;
        if pinned_for.is_some() {
            may_wait?;
        }
        let removed = table.registrations.remove(owner, range.start);
        drop(table);
        let (Some(group), Some(registration)) = (pinned_for, removed) else { return Ok(()) };
        self.undo_surplus_pins(busy, group, &range).unwrap_or_else(|refusal| {
            // The wait has become impossible meanwhile, so the range stays registered.
            let mut table = self.table.write();
            if table.registrations.overlapping(owner, &range).next().is_none() {
                table.registrations.insert(owner, range.clone(), registration);
                table.surplus_pins(group, &range);
            }
            Err(refusal)
        })
    }

    /// Outlasts the copies that have taken those pins, and their work. The outer error is a refused
    /// wait, after which the pins are still there.
    fn undo_surplus_pins(
        &self,
        busy: &Busy,
        group: usize,
        range: &Range<Address>,
    ) -> Result<Result<()>> {
        // The pins whose work has been waited for, with their uses until then. Other threads may
        // replace a pin during the wait, so a count alone does not tell.
        let mut outlasted: Vec<(Weak<Pin>, u64)> = Vec::new();
        loop {
            let mut table = self.table.write();
            let surplus = table.surplus_pins(group, range);
            let is_held = surplus.iter().any(|pin| Arc::strong_count(pin) > 2);
            let uses = |pin: &Pin| pin.uses.load(Ordering::Relaxed);
            let is_outlasted = |pin: &Arc<Pin>| {
                let is_it = |old: &Weak<Pin>| old.as_ptr() == Arc::as_ptr(pin);
                outlasted.iter().any(|(old, count)| is_it(old) && *count == uses(pin))
            };
            if surplus.iter().all(is_outlasted) {
                return Ok(table.replace_pins(group, surplus));
            }
            outlasted = surplus.iter().map(|pin| (Arc::downgrade(pin), uses(pin))).collect();
            drop((surplus, table));
            if is_held {
                let is_let_go = || outlasted.iter().all(|(pin, _)| pin.strong_count() <= 1);
                patience::wait_for(PATIENCE_WITH_COPY, || is_let_go().then_some(()));
                outlasted.clear();
            }
            busy.wait_for(self.users_of(group))?;
        }
    }

    /// Chooses the devices whose queues may be using the pins of a peer group.
    fn users_of(&self, group: usize) -> impl Fn(&Device) -> bool {
        let has_crossed = self.has_crossed.load(Ordering::Relaxed);
        move |device| has_crossed || device.peer_group() == group
    }

    /// The memory of another library that `access` starts in. The driver cannot tell that from our own
    /// pins, which may be coming or going.
    #[inline]
    pub fn foreign(
        &self,
        devices: &Devices,
        access: Access,
        asked: &Device,
    ) -> Result<Option<Owned>> {
        let found = access.in_foreign_memory(devices, asked);
        let is_certain =
            matches!(&found, Ok(it) if it.as_ref().is_none_or(|it| it.kind != MemoryKind::Pinned));
        if is_certain || !asked.pinning.has_begun() {
            return found;
        }
        let table = self.table.read();
        match table.pins_at(access.address).next().is_some() {
            true => Ok(None),
            false => access.in_foreign_memory(devices, asked),
        }
    }

    /// The pins of a device and its peers that overlap `range`, in order.
    #[inline]
    pub fn pins_in(&self, device: &Device, range: &Range<Address>) -> Vec<Arc<Pin>> {
        if !device.pinning.has_begun() {
            return Vec::new();
        }
        let table = self.table.read();
        table
            .pins
            .overlapping(device.peer_group(), range)
            .filter_map(|(_, pin)| pin.take())
            .collect()
    }

    /// The same for the devices that `device` does not reach, one peer group after the other.
    #[inline]
    pub fn pins_beyond(&self, device: &Device, range: &Range<Address>) -> Vec<Arc<Pin>> {
        if !device.pinning.has_begun() {
            return Vec::new();
        }
        let table = self.table.read();
        let others = table.pins.owners().filter(|&group| group != device.peer_group());
        let pins = others.flat_map(|group| table.pins.overlapping(group, range));
        let pins = pins.filter_map(|(_, pin)| pin.take());
        pins.inspect(|_| self.has_crossed.store(true, Ordering::Relaxed)).collect()
    }

    /// The pin of a chosen device that holds `address`, be it the host's address or the device's. The
    /// second result is the host's.
    pub fn pin_at(
        &self,
        address: Address,
        chosen: impl Fn(&Device) -> bool,
    ) -> Option<(Arc<Pin>, Address)> {
        let table = self.table.read();
        let mut pins = table.pins_at(address).filter(|(pin, _)| chosen(&pin.device));
        pins.find_map(|(pin, on_host)| Some((pin.take()?, on_host)))
    }

    /// A pin that a copy took earlier, unless its memory has been unregistered since.
    pub fn take_again(&self, pin: &Weak<Pin>) -> Option<Arc<Pin>> {
        let _table = self.table.read();
        pin.upgrade()?.take()
    }

    /// Of the registrations on a device and its peers that hold `address`, the one that ends last.
    pub fn furthest_reaching(&self, device: &Device, address: Address) -> Option<Range<Address>> {
        let table = self.table.read();
        let peers = table.devices.all().filter(|peer| device.reaches(peer));
        let holders = peers.filter_map(|peer| table.registrations.holding(peer.handle.0, address));
        holders.map(|(range, _)| range).max_by_key(|range| range.end)
    }
}

impl Drop for Table {
    /// The runtime has waited for all work.
    fn drop(&mut self) {
        self.pins.values().for_each(|pin| pin.undo());
    }
}

impl Pin {
    pub fn device_address_of(&self, address: Address) -> Address {
        self.device_address + (address - self.range.start)
    }

    fn take(self: &Arc<Self>) -> Option<Arc<Self>> {
        self.is_wanted.load(Ordering::Relaxed).then(|| {
            self.uses.fetch_add(1, Ordering::Relaxed);
            self.clone()
        })
    }

    fn undo(&self) {
        if let Some(driver) = self.device.opened().filter(|_| self.is_mapped) {
            // SAFETY: the range is pinned, and the callers have waited for the work that used it.
            unsafe { driver.unpin(self.range.clone()) };
        }
    }
}

impl Table {
    /// The registration that holds `address`, be it the host's address or the device's.
    fn registered_range(&self, device: &Device, address: Address) -> Option<Range<Address>> {
        let holding = |address| self.registrations.holding(device.handle.0, address);
        let by_device = || holding(self.unalias(device.peer_group(), address)?);
        holding(address).or_else(by_device).map(|(range, _)| range)
    }

    /// The host's address for one that only the devices of a peer group use.
    fn unalias(&self, group: usize, address: Address) -> Option<Address> {
        self.aliases.holding(group, address).map(|(range, start)| start + (address - range.start))
    }

    /// The pins that hold the host's or the device's `address`, each with the host's.
    fn pins_at(&self, address: Address) -> impl Iterator<Item = (&Arc<Pin>, Address)> {
        self.pins.owners().flat_map(move |group| {
            let on_host = [Some(address), self.unalias(group, address)].into_iter().flatten();
            on_host.filter_map(move |at| Some((self.pins.holding(group, at)?.1, at)))
        })
    }

    fn add_pin(&mut self, group: usize, pin: Pin) {
        let Pin { range, device_address: alias, .. } = &pin;
        if *alias != range.start {
            self.aliases.insert(group, *alias..alias + range.len(), range.start);
        }
        self.pins.insert(group, range.clone(), Arc::new(pin));
    }

    /// Does nothing if no pin starts there.
    fn undo_pin(&mut self, group: usize, start: Address) {
        if let Some(pin) = self.pins.remove(group, start) {
            self.aliases.remove(group, pin.device_address);
            pin.undo();
        }
    }

    /// Pins what is not pinned yet, and gives the device's address of the start.
    ///
    /// # Safety
    /// The range stays mapped until it is unpinned.
    unsafe fn pin(&mut self, device: &Arc<Device>, range: &Range<Address>) -> Result<Address> {
        let group = device.peer_group();
        let (mut gaps, mut next) = (Vec::new(), range.start);
        for (pinned, pin) in self.pins.overlapping(group, range) {
            pin.is_wanted.store(true, Ordering::Relaxed);
            gaps.push(next..pinned.start);
            next = pinned.end;
        }
        gaps.push(next..range.end);
        gaps.retain(|gap| !gap.is_empty());

        let outcome = gaps.iter().try_for_each(|gap| {
            // SAFETY: the caller keeps the range mapped, and no pin overlaps a gap.
            let mapped = device.call(|driver| unsafe { driver.pin(gap.clone()) })?;
            let pin = Pin {
                range: gap.clone(),
                device: device.clone(),
                device_address: mapped.unwrap_or(gap.start),
                is_mapped: mapped.is_some(),
                is_wanted: true.into(),
                uses: 0.into(),
            };
            self.add_pin(group, pin);
            Ok(())
        });
        outcome.and_then(|()| self.device_address(group, range)).inspect_err(|_| {
            gaps.iter().for_each(|gap| self.undo_pin(group, gap.start));
        })
    }

    fn device_address(&self, group: usize, range: &Range<Address>) -> Result<Address> {
        let shift = |(_, pin): (_, &Arc<Pin>)| pin.device_address.wrapping_sub(pin.range.start);
        let mut shifts = self.pins.overlapping(group, range).map(shift);
        match shifts.next() {
            Some(first) if shifts.all(|other| other == first) => {
                Ok(range.start.wrapping_add(first))
            }
            _ => bail!(
                UNSUPPORTED,
                "the range at {:#x} partly overlaps one that is registered on another device, and \
                 the driver cannot join the two",
                range.start
            ),
        }
    }

    /// The parts of `range` that the registrations of a peer group need, in order and apart.
    fn needed(&self, group: usize, range: &Range<Address>) -> Vec<Range<Address>> {
        let peers = self.devices.all().filter(|device| device.peer_group() == group);
        let mut parts: Vec<_> = peers
            .flat_map(|peer| self.registrations.overlapping(peer.handle.0, range))
            .filter(|(_, registration)| registration.pinned_for.is_some())
            .map(|(part, _)| part.start.max(range.start)..part.end.min(range.end))
            .collect();
        parts.sort_by_key(|part| part.start);
        parts.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            if joins {
                earlier.end = earlier.end.max(later.end);
            }
            joins
        });
        parts
    }

    /// The pins in `range` that cover more than is registered. Copies stop using those that cover
    /// nothing.
    fn surplus_pins(&self, group: usize, range: &Range<Address>) -> Vec<Arc<Pin>> {
        let surplus = self.pins.overlapping(group, range).filter(|(pinned, pin)| {
            let needed = self.needed(group, pinned);
            pin.is_wanted.store(!needed.is_empty(), Ordering::Relaxed);
            needed.first() != Some(pinned)
        });
        surplus.map(|(_, pin)| pin.clone()).collect()
    }

    /// Undoes pins, since their memory may be unmapped next, and pins again what is still needed.
    fn replace_pins(&mut self, group: usize, pins: Vec<Arc<Pin>>) -> Result<()> {
        let mut outcome = Ok(());
        for pin in pins {
            self.undo_pin(group, pin.range.start);
            for part in self.needed(group, &pin.range) {
                // SAFETY: the part is registered, so it stays mapped.
                outcome = outcome.and(unsafe { self.pin(&pin.device, &part) }.map(drop));
            }
        }
        outcome
    }
}
