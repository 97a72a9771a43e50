//! What ROCr knows of an address, whichever library allocated it.

use std::ops::Range;
use std::{ptr, slice};

use offload_plugin_sdk::{Address, Result, ensure};

use super::memory::allow_access;
use super::sys::*;
use super::{Agent, api, call};

/// A piece that was mapped into reserved addresses, as `hipMallocAsync` does. The name is in the
/// headers from ROCr 7 on, and older releases do not know such memory.
const HSA_EXT_POINTER_TYPE_HSA_VMEM: u32 = 6;
const PAGE: usize = 4096;

fn empty_info() -> hsa_amd_pointer_info_t {
    let size = size_of::<hsa_amd_pointer_info_t>() as u32;
    hsa_amd_pointer_info_t { size, ..Default::default() }
}

fn info_at(address: Address) -> Option<hsa_amd_pointer_info_t> {
    let (mut info, no_count, no_agents) = (empty_info(), ptr::null_mut(), ptr::null_mut());
    // SAFETY: the address is not followed, and no list of agents is asked for.
    let status =
        unsafe { (api().hsa_amd_pointer_info)(address, &mut info, None, no_count, no_agents) };
    (status == HSA_STATUS_SUCCESS).then_some(info)
}

/// The allocation around an address, and its owner.
pub fn allocation_at(address: Address) -> Option<(Range<Address>, Agent)> {
    let info = info_at(address)?;
    let range = match info.r#type {
        HSA_EXT_POINTER_TYPE_HSA | HSA_EXT_POINTER_TYPE_IPC => {
            info.agentBaseAddress..info.agentBaseAddress + info.sizeInBytes
        }
        HSA_EXT_POINTER_TYPE_HSA_VMEM => mapped_around(address, info.agentOwner),
        _ => return None,
    };
    range.contains(&address).then_some((range, Agent(info.agentOwner)))
}

/// The owner's adjoining pieces, since one buffer may span several. ROCr gives a piece's size, but
/// for its start only the address that it was asked about, so both ends have to be searched for.
fn mapped_around(address: Address, owner: u64) -> Range<Address> {
    let pages_of_piece = |page: usize| {
        let info = info_at(page.checked_mul(PAGE)?)?;
        let is_same = info.r#type == HSA_EXT_POINTER_TYPE_HSA_VMEM && info.agentOwner == owner;
        is_same.then_some(info.sizeInBytes.div_ceil(PAGE).max(1))
    };
    let last_page = |direction: isize| {
        let mut page = address / PAGE;
        let mut stride = pages_of_piece(page).unwrap_or(0);
        // Whole pieces until a step leaves the mapping, and then ever shorter steps.
        let mut is_near_end = false;
        while stride > 0 {
            let next = page.wrapping_add_signed(direction * stride as isize);
            match pages_of_piece(next) {
                Some(_) if is_near_end => page = next,
                Some(pages) => (page, stride) = (next, pages),
                None => (is_near_end, stride) = (true, stride / 2),
            }
        }
        page
    };
    last_page(-1) * PAGE..(last_page(1) + 1) * PAGE
}

/// Makes sure that a GPU reaches the memory at an address, which may be another GPU's.
pub fn open_to(agent: Agent, address: Address) -> Result<()> {
    let (mut info, mut count, mut list) = (empty_info(), 0, ptr::null_mut());
    // SAFETY: the address is not followed. A list has that many handles, and is ours to free.
    let mut guests = unsafe {
        call!(hsa_amd_pointer_info(address, &mut info, Some(libc::malloc), &mut count, &mut list))?;
        let guests =
            (!list.is_null()).then(|| slice::from_raw_parts(list.cast::<Agent>(), count as usize));
        let guests = guests.unwrap_or_default().to_vec();
        libc::free(list.cast());
        guests
    };
    if info.agentOwner == agent.0 || guests.contains(&agent) {
        return Ok(());
    }
    ensure!(
        info.r#type == HSA_EXT_POINTER_TYPE_HSA,
        UNSUPPORTED,
        "another library has not opened the memory at {address:#x} to this GPU; copy it on a queue \
         of the GPU that holds it"
    );
    guests.push(agent);
    allow_access(info.agentBaseAddress, &guests)
}
