//! Traps, memory faults and queue errors, which ROCr would answer by aborting the process.
//!
//! The first one loses every AMD GPU for the rest of the process. ROCr reports only one memory
//! fault, so after it a second on any GPU would be a hang.
//!
//! Nothing is released after that. Work on other queues may still be running.
//!
//! Memory faults and resets are reported to every user of ROCr in the process, and do not name a
//! queue. One on a GPU where we have no unfinished work is not ours, so ROCr gets to print it and
//! abort. Otherwise the library that caused it would wait for ever.
//!
//! # Threading
//! ROCr's own thread records the fault and then wakes all sleepers. A sleeper lists its signal and
//! then looks for a fault, so one of the two sees the other.

use std::cell::Cell;
use std::ffi::c_void;
use std::io::{self, Write};
use std::ptr;
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::{Errc, Error, Result};
use parking_lot::Mutex;

use super::sys::*;
use super::{Agent, Progress, api, call, describe};

static FAULT: OnceLock<Error> = OnceLock::new();
static SLEPT_ON: Mutex<Vec<u64>> = Mutex::new(Vec::new());

thread_local! {
    static IS_FREEING: Cell<bool> = const { Cell::new(false) };
}

/// A fault below this comes from a null pointer and an offset.
const NEAR_NULL: u64 = 1 << 20;

/// Ends a wait on the host, but not that of a barrier packet, which needs zero.
const ABANDONED: i64 = -1;

#[inline]
pub fn check() -> Result<()> {
    FAULT.get().map_or(Ok(()), |fault| Err(fault.clone()))
}

pub(super) fn watch() -> Result<()> {
    // SAFETY: the handler lives as long as the process, and takes no data.
    unsafe { call!(hsa_amd_register_system_event_handler(on_system_event, ptr::null_mut())) }
}

/// Runs `sleep`, unless there has been a fault. A fault makes the signal negative meanwhile.
pub(super) fn sleep_on(signal: u64, sleep: impl FnOnce()) -> Result<()> {
    SLEPT_ON.lock().push(signal);
    if check().is_ok() {
        sleep();
    }
    let mut signals = SLEPT_ON.lock();
    if let Some(own) = signals.iter().position(|&other| other == signal) {
        signals.swap_remove(own);
    }
    check()
}

/// Runs `free`, during which ROCr reports memory that is still in use as an event on this thread.
pub(super) fn while_freeing(free: impl FnOnce()) {
    IS_FREEING.set(true);
    free();
    IS_FREEING.set(false);
}

fn record(cause: String) {
    FAULT.get_or_init(|| Error::new(Errc::DEVICE_LOST, cause));
    for &signal in SLEPT_ON.lock().iter() {
        // SAFETY: a sleeper keeps its signal alive while it is listed.
        unsafe { (api().hsa_signal_store_screlease)(signal, ABANDONED) };
    }
}

pub(super) extern "C" fn on_queue_error(status: u32, _: *mut hsa_queue_t, _: *mut c_void) {
    record(match status {
        HSA_STATUS_ERROR_EXCEPTION => "a kernel trapped (HSA_STATUS_ERROR_EXCEPTION)".into(),
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => "there is no memory for a kernel's stacks".into(),
        _ => format!("a queue stopped: {}", describe(status)),
    });
}

/// Success tells ROCr not to abort.
unsafe extern "C" fn on_system_event(event: *const hsa_amd_event_t, _: *mut c_void) -> u32 {
    // SAFETY: the runtime passes an event.
    let is_ours = match unsafe { (*event).event_type } {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: an event of this type has that member.
            let fault = unsafe { (*event).memory_fault };
            let busy = Progress::busy_on(Agent(fault.agent));
            lose_gpus(memory_fault(fault, &busy), &busy)
        }
        HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            // SAFETY: an event of this type names its agent there.
            let busy = Progress::busy_on(Agent(unsafe { (*event).memory_fault.agent }));
            lose_gpus("the GPU was reset after a hang or an error".into(), &busy)
        }
        HSA_AMD_GPU_MEMORY_ERROR_EVENT => IS_FREEING.get(),
        _ => false,
    };
    if is_ours { HSA_STATUS_SUCCESS } else { HSA_STATUS_ERROR }
}

/// Tells whether the event may come from our work, of which `busy` is what the GPU had.
fn lose_gpus(cause: String, busy: &[Arc<Progress>]) -> bool {
    if !busy.is_empty() {
        // Another library's queues have stopped too, and its threads may never ask us why.
        let _ = writeln!(io::stderr(), "offload: all work on an AMD GPU has stopped: {cause}");
    }
    record(cause);
    !busy.is_empty()
}

fn memory_fault(fault: hsa_amd_gpu_memory_fault_info_t, busy: &[Arc<Progress>]) -> String {
    let reasons = [
        (HSA_AMD_MEMORY_FAULT_DRAMECC | HSA_AMD_MEMORY_FAULT_SRAMECC, ": an ECC error"),
        (HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, ": the GPU has no memory at that address"),
        (HSA_AMD_MEMORY_FAULT_READ_ONLY, ": the page is read-only"),
        (HSA_AMD_MEMORY_FAULT_NX, ": the page holds no code"),
    ];
    let reason = reasons.iter().find(|(bits, _)| fault.fault_reason_mask & bits != 0);
    let reason = reason.map_or("", |(_, text)| text);
    let (culprit, page) =
        (if busy.is_empty() { "another library" } else { "a kernel" }, fault.virtual_address);
    let notes = busy.iter().filter(|_| page < NEAR_NULL).filter_map(|queue| queue.current_note());
    let notes = String::from_iter(notes.map(|note| format!("; {note}")));
    format!("{culprit} caused a memory fault in the page at {page:#x}{reason}{notes}")
}
