//! A buffer's bytes: a copy on each device that has used it, and which of those are current.
//!
//! libsycl orders the commands that conflict, but takes a context for one place. So a command first
//! fetches its buffers from a device that has them. They move whole.
//!
//! # Threading
//! A command holds the locks of its buffers from before it fetches them until its event is noted,
//! so that no other fetch misses its writes. It takes them in the order of their addresses. A
//! context of one device needs none of this.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use crate::Address;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ol::{self, AllocType, Rows};
use crate::queue::Event;

pub struct Storage {
    pub size: usize,
    /// By the device's index.
    copies: Vec<OnceLock<ol::Allocation>>,
    /// In a context of several devices, the same for the state of each copy.
    states: Option<Mutex<Vec<State>>>,
}

#[derive(Default)]
struct State {
    is_current: bool,
    /// The last command that fetched it, which those on other lanes must wait for too.
    arrival: Option<Ref<Event>>,
    /// The last command of each lane that wrote it. Sub-buffers are written side by side.
    writers: Vec<Ref<Event>>,
}

/// A byte of a buffer.
#[derive(Clone)]
pub struct View {
    pub storage: Arc<Storage>,
    pub offset: usize,
}

/// The same without keeping the memory, for the arguments that a cached kernel remembers.
#[derive(Clone)]
pub struct WeakView(Weak<Storage>, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Every byte is written, and none is read.
    Replace,
    Read,
    Write,
}

pub type Use = (Arc<Storage>, Access);

impl Storage {
    pub fn new(context: &Context, size: usize) -> Arc<Self> {
        let states = || Mutex::new(Device::all().map(|_| State::default()).collect());
        let copies = Device::all().map(|_| OnceLock::new()).collect();
        Arc::new(Self { size, copies, states: (context.devices.len() > 1).then(states) })
    }

    /// Notes that a copy was given the first contents.
    pub fn start_on(&self, device: &Device) {
        if let Some(states) = &self.states {
            states.lock()[device.index].is_current = true;
        }
    }

    /// It stays the same for as long as the buffer lives.
    #[inline]
    pub fn address_on(&self, device: &Device) -> Result<Address> {
        let copy = &self.copies[device.index];
        if copy.get().is_none() {
            let allocation = super::allocate(device, AllocType::DEVICE, self.size)?;
            copy.get_or_init(|| allocation);
        }
        Ok(copy.wait().address())
    }
}

impl View {
    pub fn address_on(&self, device: &Device) -> Result<Address> {
        Ok(self.storage.address_on(device)? + self.offset)
    }

    pub fn downgrade(&self) -> WeakView {
        WeakView(Arc::downgrade(&self.storage), self.offset)
    }
}

impl WeakView {
    pub fn upgrade(&self) -> Option<View> {
        Some(View { storage: self.0.upgrade()?, offset: self.1 })
    }
}

/// The buffers that a command uses, of those that can move.
pub struct Claims<'a>(SmallVec<[Claim<'a>; 4]>);

struct Claim<'a> {
    storage: &'a Storage,
    access: Access,
    states: MutexGuard<'a, Vec<State>>,
    was_fetched: bool,
}

impl<'a> Claims<'a> {
    #[inline]
    pub fn take(uses: &'a [Use]) -> Self {
        let movable = uses.iter().filter(|(storage, _)| storage.states.is_some());
        let mut sorted: SmallVec<[_; 4]> = movable.map(|(it, access)| (&**it, *access)).collect();
        sorted.sort_unstable_by_key(|&(storage, _)| &raw const *storage);
        let same = sorted.chunk_by(|one, next| std::ptr::eq(one.0, next.0));
        let claim = |uses: &[(&'a Storage, Access)]| {
            let (storage, first) = uses[0];
            let is_mixed = uses.iter().any(|&(_, access)| access != first);
            let access = if is_mixed { Access::Write } else { first };
            Some(Claim {
                storage,
                access,
                states: storage.states.as_ref()?.lock(),
                was_fetched: false,
            })
        };
        Self(same.filter_map(claim).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes the copies on `device` current for what `lane` gets next.
    pub fn fetch(&mut self, device: &Device, lane: ol::Queue) -> Result {
        self.0.iter_mut().try_for_each(|claim| claim.fetch(device, lane))
    }

    /// `event` is that of the command.
    pub fn note(self, device: &Device, event: &Ref<Event>) {
        for Claim { access, mut states, was_fetched, .. } in self.0 {
            if access != Access::Read {
                states.iter_mut().for_each(|state| state.is_current = false);
                let writers = &mut states[device.index].writers;
                writers.retain(|earlier| !earlier.precedes(event) && !earlier.is_known_complete());
                writers.push(event.clone());
            }
            let own = &mut states[device.index];
            own.is_current |= was_fetched || access != Access::Read;
            if was_fetched {
                own.arrival = Some(event.clone());
            }
        }
    }
}

impl Claim<'_> {
    fn fetch(&mut self, device: &Device, lane: ol::Queue) -> Result {
        let wait_for = |event: &Ref<Event>| lane.wait_for(&event.end);
        let own = &mut self.states[device.index];
        own.arrival.take_if(|arrival| arrival.is_known_complete());
        own.arrival.iter().try_for_each(wait_for)?;
        if own.is_current || self.access == Access::Replace {
            return Ok(());
        }
        // Without a current copy, nothing has been written yet.
        let mut current = Device::all().zip(&*self.states).filter(|(_, state)| state.is_current);
        let Some((source, state)) = current.next() else { return Ok(()) };
        state.arrival.iter().chain(&state.writers).try_for_each(wait_for)?;
        let rows = |on: &Device| self.storage.address_on(on).map(|start| Rows::one(on.ol, start));
        // SAFETY: neither side is the host's.
        unsafe { lane.copy(rows(device)?, rows(source)?, self.storage.size, 1) }?;
        self.was_fetched = true;
        Ok(())
    }
}
