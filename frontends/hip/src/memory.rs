//! What HIP knows of an address. liboffload checks bounds and lifetimes; this map adds flags,
//! pools, variables and registered ranges, and lets a reset find everything.
//!
//! A block enters the map after it is allocated and leaves before it is freed, so that a thread
//! which gets the same address never meets the old entry.

use std::collections::BTreeMap;
use std::ops::Range;

use offload_client::{self as ol, AllocType};
use parking_lot::{Mutex, RwLock};

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::{advice, handles, lent, pool};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// A registered range. Some devices reach it at another address, which has a block too.
    Registered {
        host: Address,
    },
}

#[derive(Clone, Copy)]
pub struct Block {
    pub start: Address,
    pub size: usize,
    pub kind: Kind,
    pub device: &'static Device,
    /// Those that it was allocated with.
    pub flags: u32,
    pub id: usize,
    pub pool: hipMemPool_t,
    /// It belongs to a module, and the program cannot free it.
    pub is_variable: bool,
}

static BLOCKS: RwLock<BTreeMap<Address, Block>> = RwLock::new(BTreeMap::new());

/// The devices on which each registered range is pinned, and where they reach it.
type Pins = BTreeMap<Address, Vec<(&'static Device, Address)>>;
static PINS: Mutex<Pins> = Mutex::new(BTreeMap::new());

impl Block {
    pub fn new(device: &'static Device, kind: Kind, start: Address, size: usize) -> Self {
        Self {
            start,
            size,
            kind,
            device,
            flags: 0,
            id: handles::fresh(),
            pool: 0,
            is_variable: false,
        }
    }

    pub fn range(&self) -> Range<Address> {
        self.start..self.start + self.size
    }

    pub fn holds(&self, address: Address, size: usize) -> bool {
        self.range().contains(&address) && size <= self.range().end - address
    }

    pub fn is_registered(&self) -> bool {
        matches!(self.kind, Kind::Registered { .. })
    }

    pub fn enter(self) -> Address {
        BLOCKS.write().insert(self.start, self);
        self.start
    }

    /// Where the host reaches one of its addresses, if it does.
    pub fn on_host(&self, address: Address) -> Option<Address> {
        match self.kind {
            Kind::Device => None,
            Kind::Pinned | Kind::Managed => Some(address),
            Kind::Registered { host } => Some(host + (address - self.start)),
        }
    }

    /// Where a device's kernels reach one of its addresses. A registered range is pinned for that.
    pub fn on_device(&self, device: &'static Device, address: Address) -> Result<Address> {
        let Kind::Registered { host } = self.kind else { return Ok(address) };
        let mut pins = PINS.lock();
        let pins = pins.get_mut(&host).ok_or(Error(hipErrorInvalidValue))?;
        let start = match pins.iter().find(|pin| pin.0 == device) {
            Some(&(_, start)) => start,
            None => {
                let start = device.ol.pin(host, self.size)?;
                pins.push((device, start));
                if start == host { start } else { Self { start, ..*self }.enter() }
            }
        };
        Ok(start + (address - self.start))
    }
}

#[inline]
pub fn find(address: Address) -> Option<Block> {
    overlapping(&BLOCKS.read(), address..address.checked_add(1)?)
}

pub fn is_any_known(range: Range<Address>) -> bool {
    overlapping(&BLOCKS.read(), range).is_some()
}

fn overlapping(blocks: &BTreeMap<Address, Block>, range: Range<Address>) -> Option<Block> {
    let (_, last) = blocks.range(..range.end).next_back()?;
    (last.range().end > range.start).then_some(*last)
}

/// Allocates on the current device. No bytes give a null pointer.
pub fn allocate(kind: Kind, size: usize, flags: u32) -> Result<Address> {
    let device = Device::current()?;
    if size == 0 {
        return Ok(0);
    }
    let place = match kind {
        Kind::Device => AllocType::DEVICE,
        Kind::Managed => AllocType::MANAGED,
        Kind::Pinned | Kind::Registered { .. } => AllocType::HOST,
    };
    // Advice and prefetches are for whole pages, which programs count from the start.
    let start = match kind == Kind::Managed && size >= advice::PAGE {
        true => device.ol.allocate_aligned(place, size, advice::PAGE)?.leak(),
        false => device.ol.allocate(place, size)?.leak(),
    };
    Ok(Block { flags, ..Block::new(device, kind, start, size) }.enter())
}

/// Takes an allocation out of the map. `release` frees it, unless it is a graph's.
pub fn free(start: Address, release: impl FnOnce(Address) -> ol::Result) -> Result {
    let mut blocks = BLOCKS.write();
    let is_allocation = |it: &Block| !it.is_variable && !it.is_registered();
    ensure!(blocks.get(&start).is_some_and(is_allocation), hipErrorInvalidValue);
    let block = blocks.remove(&start).expect("it was just found");
    drop(blocks);
    if block.kind == Kind::Managed {
        advice::forget(block.range());
    }
    pool::note_free(&block);
    if lent::take_back(start) { Ok(()) } else { Ok(release(start)?) }
}

pub fn forget(start: Address) {
    BLOCKS.write().remove(&start);
}

pub fn register(host: Address, size: usize, flags: u32) -> Result {
    let device = Device::current()?;
    ensure!(is_mapped(host, size), hipErrorInvalidValue);
    let block = Block { flags, ..Block::new(device, Kind::Registered { host }, host, size) };
    {
        let mut blocks = BLOCKS.write();
        match overlapping(&blocks, block.range()).map(|other| other.kind) {
            Some(Kind::Registered { .. }) => {
                return Err(Error(hipErrorHostMemoryAlreadyRegistered));
            }
            Some(_) => return Err(Error(hipErrorInvalidValue)),
            None => blocks.insert(host, block),
        };
    }
    PINS.lock().insert(host, Vec::new());
    block.on_device(device, host).map(drop).or_else(|error| unregister(host).and(Err(error)))
}

/// Not every driver looks at the range before a kernel does.
fn is_mapped(start: Address, size: usize) -> bool {
    let page = start & !(advice::PAGE - 1);
    let Some(end) = start.checked_add(size) else { return false };
    // SAFETY: with this flag it only checks that the pages exist.
    unsafe { libc::msync(page as *mut _, end - page, libc::MS_ASYNC) == 0 }
}

pub fn unregister(host: Address) -> Result {
    let pins = PINS.lock().remove(&host).ok_or(Error(hipErrorHostMemoryNotRegistered))?;
    let unpin = |&(device, start): &(&Device, Address)| {
        if start != host {
            forget(start);
        }
        Ok(device.ol.unpin(host)?)
    };
    let outcome = pins.iter().map(unpin).fold(Ok(()), Result::and);
    forget(host);
    outcome
}

pub fn release_all(device: &Device) {
    let own: Vec<_> = BLOCKS.read().values().filter(|it| it.device == device).copied().collect();
    for block in own {
        // Variables refuse, and another thread may have been first.
        let _ = match block.kind {
            Kind::Registered { host } => unregister(host),
            _ => free(block.start, ol::free),
        };
    }
}
