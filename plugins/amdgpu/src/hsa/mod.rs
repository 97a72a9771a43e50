//! The HSA runtime: checked calls, and objects that release themselves.
//!
//! The runtime starts once and is never shut down. Its fault handler cannot be taken back, and other
//! libraries in the process may be using it.

mod executable;
pub mod fault;
mod memory;
mod pointer;
mod progress;
mod queue;
mod signal;
pub mod sys;

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;
use offload_plugin_sdk::{Errc, Error, Result, bail, error};

pub use executable::Executable;
pub use memory::{Buffer, Pool, copy_now, free, unlock};
pub use pointer::{allocation_at, open_to};
pub use progress::Progress;
pub use queue::{PACKETS, Packet, Queue};
pub use signal::Signal;
use sys::*;

const DRIVER_NODE: &str = "/dev/kfd";
const WSL_DRIVER_NODE: &str = "/dev/dxg";
const LIBRARY: &str = "libhsa-runtime64.so.1";
/// ROCm's packages do not always add this to the loader's path.
const ROCM_LIBRARY: &str = "/opt/rocm/lib/libhsa-runtime64.so.1";

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// Calls a function that returns a status, and makes an error of a failure.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::hsa::check(($crate::hsa::api().$function)($($argument),*), stringify!($function))
    };
}
use call;

/// Must succeed before anything else here is used, and is called once.
pub fn start() -> Result<()> {
    // Loading ROCr takes milliseconds, which a machine without the driver should not pay.
    let open_node = |node| File::options().read(true).write(true).open(node);
    if let Err(cause) = open_node(DRIVER_NODE)
        && open_node(WSL_DRIVER_NODE).is_err()
    {
        bail!(UNSUPPORTED, "the amdgpu driver's {DRIVER_NODE} cannot be opened: {cause}");
    }
    // SAFETY: loading ROCr has no preconditions.
    let open = |name| unsafe { Library::new(name) };
    let library =
        open(LIBRARY).or_else(|first| open(ROCM_LIBRARY).or(Err(first))).map_err(|cause| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            error!(UNSUPPORTED, "ROCm's runtime cannot be loaded: {cause}")
        })?;
    // SAFETY: that is the HSA runtime's name.
    let functions = unsafe { Functions::find(library) }
        .map_err(|name| error!(UNSUPPORTED, "{LIBRARY} is too old: it has no {name}"))?;
    // SAFETY: hsa_init has no preconditions.
    let status = unsafe { (FUNCTIONS.get_or_init(|| functions).hsa_init)() };
    if status == HSA_STATUS_ERROR_OUT_OF_RESOURCES {
        bail!(UNSUPPORTED, "ROCm's runtime finds no driver that it can use");
    }
    check(status, "hsa_init")?;
    fault::watch()
}

#[inline]
fn api() -> &'static Functions {
    FUNCTIONS.get().expect("the HSA runtime has been started")
}

fn check(status: u32, function: &str) -> Result<()> {
    let code = match status {
        HSA_STATUS_SUCCESS => return Ok(()),
        HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION => {
            Errc::OUT_OF_RESOURCES
        }
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
        | HSA_STATUS_ERROR_INVALID_ISA
        | HSA_STATUS_ERROR_INVALID_ISA_NAME
        | HSA_STATUS_ERROR_INVALID_SYMBOL_NAME
        | HSA_STATUS_ERROR_INVALID_CODE_OBJECT => Errc::INVALID_BINARY,
        HSA_STATUS_ERROR_VARIABLE_UNDEFINED => Errc::LINK_FAILURE,
        _ => Errc::BACKEND_FAILURE,
    };
    fault::check()?;
    Err(Error::new(code, format!("{function} failed: {}", describe(status))))
}

fn describe(status: u32) -> String {
    let mut text = ptr::null();
    // SAFETY: on success the runtime points `text` at a static string.
    unsafe {
        match (api().hsa_status_string)(status, &mut text) {
            HSA_STATUS_SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => format!("status {status:#x}"),
        }
    }
}

/// The answer to a query, whose type depends on the attribute.
#[repr(C, align(8))]
pub struct Answer([u8; 256]);

impl Answer {
    /// No attribute that sys.rs names has a longer answer than this holds.
    fn of(query: impl FnOnce(*mut c_void) -> Result<()>) -> Result<Self> {
        let mut answer = Self([0; _]);
        query(answer.0.as_mut_ptr().cast()).map(|()| answer)
    }

    /// An unsigned integer of any width, a truth value or a handle.
    pub fn number(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }

    pub fn text(&self) -> String {
        let text = CStr::from_bytes_until_nul(&self.0).unwrap_or_default();
        text.to_string_lossy().trim().to_owned()
    }
}

pub fn system_info(attribute: u32) -> Result<u64> {
    // SAFETY: the answer fits.
    Ok(Answer::of(|value| unsafe { call!(hsa_system_get_info(attribute, value)) })?.number())
}

/// A CPU socket or a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(u64);

impl Agent {
    pub fn all_of_type(device_type: u32) -> Result<Vec<Self>> {
        // SAFETY: the callback and its data belong together.
        let handles = collect(|visit, data| unsafe { call!(hsa_iterate_agents(visit, data)) })?;
        let mut agents = Vec::new();
        for agent in handles.into_iter().map(Self) {
            if agent.info(HSA_AGENT_INFO_DEVICE)?.number() == device_type.into() {
                agents.push(agent);
            }
        }
        Ok(agents)
    }

    pub fn handle(self) -> u64 {
        self.0
    }

    pub fn info(self, attribute: u32) -> Result<Answer> {
        // SAFETY: the answer fits.
        Answer::of(|value| unsafe { call!(hsa_agent_get_info(self.0, attribute, value)) })
    }

    /// Such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub fn isa_name(self) -> Result<String> {
        let isa = self.info(HSA_AGENT_INFO_ISA)?.number();
        // SAFETY: the answer fits.
        let query = |value| unsafe { call!(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, value)) };
        Ok(Answer::of(query)?.text())
    }
}

type Visitor = unsafe extern "C" fn(u64, *mut c_void) -> u32;

/// The handles that an iterating function visits.
fn collect(iterate: impl FnOnce(Visitor, *mut c_void) -> Result<()>) -> Result<Vec<u64>> {
    unsafe extern "C" fn push(handle: u64, handles: *mut c_void) -> u32 {
        // SAFETY: the data is the vector below.
        unsafe { (*handles.cast::<Vec<u64>>()).push(handle) };
        HSA_STATUS_SUCCESS
    }
    let mut handles = Vec::new();
    iterate(push, (&raw mut handles).cast())?;
    Ok(handles)
}
