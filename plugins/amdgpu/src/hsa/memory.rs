use std::ops::Range;
use std::ptr;

use offload_plugin_sdk::{Address, Error, Result, error};

use super::sys::*;
use super::{Agent, Answer, api, call, collect, fault};

/// A kind of memory that an agent owns.
#[derive(Clone, Copy)]
pub struct Pool(u64);

impl Pool {
    pub fn all_of(agent: Agent) -> Result<Vec<Self>> {
        // SAFETY: the callback and its data belong together.
        let iterate = |visit, data| unsafe {
            call!(hsa_amd_agent_iterate_memory_pools(agent.0, visit, data))
        };
        Ok(collect(iterate)?.into_iter().map(Self).collect())
    }

    pub fn info(self, attribute: u32) -> Result<u64> {
        // SAFETY: the answer fits.
        let query =
            |value| unsafe { call!(hsa_amd_memory_pool_get_info(self.0, attribute, value)) };
        Ok(Answer::of(query)?.number())
    }

    /// Whether this memory can be opened to an agent.
    pub fn is_reachable_from(self, agent: Agent) -> Result<bool> {
        let access = HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
        // SAFETY: the answer fits.
        let query = |value| unsafe {
            call!(hsa_amd_agent_memory_pool_get_info(agent.0, self.0, access, value))
        };
        Ok(Answer::of(query)?.number() != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED.into())
    }

    /// Whether every link between an agent and this memory carries 64-bit atomics.
    pub fn takes_atomics_from(self, agent: Agent) -> Result<bool> {
        // SAFETY: each answer below fits.
        let query = |attribute, value| unsafe {
            call!(hsa_amd_agent_memory_pool_get_info(agent.0, self.0, attribute, value))
        };
        let hops = Answer::of(|value| query(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, value))?;
        let mut links = vec![hsa_amd_memory_pool_link_info_t::default(); hops.number() as usize];
        if !links.is_empty() {
            query(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, links.as_mut_ptr().cast())?;
        }
        Ok(links.iter().all(|link| link.atomic_support_64bit))
    }

    /// Allocates whole pages, which only the pool's owner and the `guests` can reach.
    pub fn allocate(self, size: usize, guests: &[Agent]) -> Result<Buffer> {
        let mut address = 0;
        // SAFETY: the output is valid.
        unsafe { call!(hsa_amd_memory_pool_allocate(self.0, size, 0, &mut address)) }.map_err(
            |cause| Error::new(cause.code(), format!("cannot allocate {size} bytes: {cause}")),
        )?;
        let buffer = Buffer(address);
        if !guests.is_empty() {
            allow_access(address, guests)?;
        }
        Ok(buffer)
    }

    /// Pins host memory for all GPUs, with this pool's coherence, and returns their address for it.
    ///
    /// # Safety
    /// The range stays mapped until it is unlocked.
    pub unsafe fn lock(self, range: Range<Address>) -> Result<Address> {
        let (start, size, mut alias) = (range.start, range.len(), 0);
        // SAFETY: no list of agents means all of them, and the output is valid.
        unsafe {
            call!(hsa_amd_memory_lock_to_pool(start, size, ptr::null(), 0, self.0, 0, &mut alias))
        }
        .map_err(|cause| {
            let what = format!("the {size} bytes at {start:#x}");
            if is_writable(&range) {
                Error::new(cause.code(), format!("cannot pin {what}: {cause}"))
            } else {
                error!(INVALID_ARGUMENT, "{what} are not all mapped and writable: {cause}")
            }
        })?;
        Ok(alias)
    }
}

/// ROCr has one status for all reasons why memory cannot be locked.
fn is_writable(range: &Range<Address>) -> bool {
    // SAFETY: populating changes no byte, and the kernel checks the range.
    unsafe {
        let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(start as *mut _, range.end - start, libc::MADV_POPULATE_WRITE) == 0
    }
}

/// Takes the GPUs' address. By the host's, ROCr finds neither of two locks that start together.
///
/// # Safety
/// [`Pool::lock`] gave this address, and no unfinished work uses it.
pub unsafe fn unlock(alias: Address) {
    // SAFETY: the caller's promise. This happens after a fault too, since the memory is the user's.
    unsafe { (api().hsa_amd_memory_unlock)(alias) };
}

/// # Safety
/// The address is that of a leaked [`Buffer`], which nothing uses any more.
pub unsafe fn free(address: Address) {
    drop(Buffer(address));
}

/// Copies between any memory that ROCr knows, on a queue of its own, and waits.
///
/// # Safety
/// Both ranges are valid, and no kernel uses them.
pub unsafe fn copy_now(to: Address, from: Address, size: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(hsa_memory_copy(to, from, size)) }
}

/// Lets exactly these GPUs, and its owner, reach the allocation that starts at an address.
pub(super) fn allow_access(address: Address, agents: &[Agent]) -> Result<()> {
    let (count, agents) = (agents.len() as u32, agents.as_ptr().cast());
    // SAFETY: an `Agent` is its handle, the flags are reserved, and ROCr checks the address.
    unsafe { call!(hsa_amd_agents_allow_access(count, agents, ptr::null(), address)) }
}

pub struct Buffer(Address);

impl Buffer {
    pub fn address(&self) -> Address {
        self.0
    }

    pub fn leak(self) -> Address {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if fault::check().is_ok() {
            // SAFETY: this is the allocation's only owner.
            fault::while_freeing(|| _ = unsafe { (api().hsa_amd_memory_pool_free)(self.0) });
        }
    }
}
