//! Memory pools. liboffload has one pool for each device, from which all of these draw, so a HIP
//! pool only keeps its settings and counts its use.

use std::sync::OnceLock;

use offload_client::AllocType;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::device::Device;
use crate::error::Result;
use crate::handles::Table;
use crate::memory::{Block, Kind};
use crate::stream::Stream;

pub struct Pool {
    pub device: &'static Device,
    limit: u64,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub used: u64,
    /// The two can be reset apart.
    pub most_used: u64,
    pub most_reserved: u64,
    pub release_threshold: u64,
    /// By attribute. Each kind of reuse is allowed unless it is here.
    pub reuse: FxHashMap<hipMemPoolAttr, i32>,
    /// By the number of another device.
    pub access: FxHashMap<i32, hipMemAccessFlags>,
}

pub static POOLS: Table<Pool> = Table::new(hipErrorInvalidValue, hipErrorInvalidValue);

/// A `limit` of 0 is none.
pub fn create(device: &'static Device, limit: usize) -> hipMemPool_t {
    let limit = if limit == 0 { u64::MAX } else { limit as u64 };
    POOLS.add(Pool { device, limit, state: Mutex::default() })
}

pub fn default_of(device: &Device) -> hipMemPool_t {
    static DEFAULTS: OnceLock<Vec<hipMemPool_t>> = OnceLock::new();
    let all = DEFAULTS.get_or_init(|| Device::found().iter().map(|it| create(it, 0)).collect());
    all[device.number as usize]
}

pub fn current_of(device: &Device) -> hipMemPool_t {
    device.settings.lock().pool.unwrap_or_else(|| default_of(device))
}

pub fn allocate(handle: hipMemPool_t, size: usize, stream: &Stream) -> Result<Address> {
    let pool = POOLS.get(handle)?;
    if size == 0 {
        return Ok(0);
    }
    ensure!(size as u64 <= pool.limit.saturating_sub(pool.state.lock().used), hipErrorOutOfMemory);
    let allocation = stream.submit(|queue| match pool.device == stream.device {
        true => queue.allocate(AllocType::DEVICE, size),
        false => pool.device.ol.allocate(AllocType::DEVICE, size),
    })?;
    let block = Block::new(pool.device, Kind::Device, allocation.leak(), size);
    let block = Block { pool: handle, ..block };
    note_use(&block);
    if let Some(capture) = stream.capture.get() {
        capture.allocated.lock().push(block);
    }
    Ok(block.enter())
}

pub fn note_use(block: &Block) {
    if let Ok(pool) = POOLS.get(block.pool) {
        let mut state = pool.state.lock();
        state.used += block.size as u64;
        state.most_used = state.most_used.max(state.used);
        state.most_reserved = state.most_reserved.max(state.used);
    }
}

/// Allocations outlive a pool that is destroyed.
pub fn note_free(block: &Block) {
    if let Ok(pool) = POOLS.get(block.pool) {
        pool.state.lock().used -= block.size as u64;
    }
}
