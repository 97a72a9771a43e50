//! Contexts, each thread's stack of them, and waiting for a whole device.

use crate::hardware::{PRINT_BUFFER_BYTES, PRINT_HEADER_BYTES, PRINT_SLOT_BYTES, STREAM_BATCH};
use crate::locks::{self, Stops};
use crate::memory::{Kind, Owner, Region};
use crate::objects::{Handle, OBJECTS};
use crate::status::{Result, Status};
use crate::stream::{self, Stream};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Indices of [`Context::limits`].
pub const STACK_LIMIT: usize = 0;
pub const PRINT_LIMIT: usize = 1;

pub struct Context {
    pub handle: Handle,
    pub device: usize,
    pub default_stream: Arc<Stream>,
    /// The contexts whose device memory kernels may touch.
    pub peers: Mutex<Vec<Handle>>,
    /// The stack, printf buffer and heap sizes. The last is only remembered.
    pub limits: Mutex<[usize; 3]>,
    pub output: Mutex<Output>,
    /// The buffer for printf has been made, and keeps its size.
    pub has_printed: AtomicBool,
    /// How many streams it can hold before creating one waits for the device.
    pub stream_capacity: AtomicUsize,
    pub instantiated_nodes: AtomicUsize,
    /// What kernels have allocated.
    pub heap: Mutex<Vec<Arc<Region>>>,
}

/// What kernels have written since the last synchronisation.
#[derive(Default)]
pub struct Output {
    printed: Vec<u8>,
    slots: usize,
    pub assertions: String,
}

thread_local! {
    // Without a destructor it stays usable from exit handlers.
    pub static STACK: RefCell<ManuallyDrop<Vec<Handle>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn current_handle() -> Option<Handle> {
    STACK.with_borrow(|stack| stack.last().copied())
}

pub fn current() -> Result<Arc<Context>> {
    let handle = current_handle().ok_or(Status::INVALID_CONTEXT)?;
    OBJECTS.lock().contexts.get(&handle).cloned().ok_or(Status::CONTEXT_IS_DESTROYED)
}

fn wait_for_device(device: usize) -> Result {
    stream::tails(|stream| stream.owner.device == device).iter().try_for_each(stream::Mark::wait)
}

/// Also waits for work that is submitted meanwhile.
pub fn wait_until_idle(device: usize) -> Result {
    let tails = || stream::tails(|stream| stream.owner.device == device);
    while let Some(tail) = tails().into_iter().find(|tail| tail.query().is_err()) {
        tail.wait()?;
    }
    Ok(())
}

/// Waits with the driver's lock held.
pub fn wait_for_device_exclusively(device: usize) -> Result {
    locks::while_stopping(device, Stops::CreatingAndSubmitting, || wait_for_device(device))
}

impl Context {
    pub fn new(handle: Handle, device: usize) -> Arc<Self> {
        Arc::new(Self {
            handle,
            device,
            default_stream: Stream::new(Owner { device, context: handle }, stream::Role::Default),
            peers: Mutex::default(),
            limits: Mutex::new([1 << 10, PRINT_BUFFER_BYTES, 8 << 20]),
            output: Mutex::default(),
            has_printed: false.into(),
            stream_capacity: STREAM_BATCH.into(),
            instantiated_nodes: 0.into(),
            heap: Mutex::default(),
        })
    }

    pub fn owner(&self) -> Owner {
        Owner { device: self.device, context: self.handle }
    }

    pub fn reaches(&self, region: &Region) -> bool {
        match region.kind {
            Kind::Device => {
                region.owner.context == self.handle
                    || self.peers.lock().contains(&region.owner.context)
            }
            _ => region.alias.get().is_none(),
        }
    }

    /// One call of printf. If the buffer is full, nothing tells that the text is lost. The `cut`
    /// bytes of strings take room although they are not shown.
    pub fn print(&self, text: &[u8], cut: usize) {
        self.has_printed.store(true, Ordering::Relaxed);
        let capacity = self.limits.lock()[PRINT_LIMIT] / PRINT_SLOT_BYTES;
        let mut output = self.output.lock();
        let slots = (PRINT_HEADER_BYTES + text.len() + cut).div_ceil(PRINT_SLOT_BYTES);
        if output.slots + slots <= capacity {
            output.slots += slots;
            output.printed.extend(text);
        }
    }

    pub fn flush_output(&self) {
        unsafe extern "C" {
            static mut stdout: *mut libc::FILE;
        }
        let mut output = self.output.lock();
        let Output { printed, assertions, .. } = std::mem::take(&mut *output);
        if !printed.is_empty() {
            // SAFETY: the buffer holds that many bytes, and the C library keeps `stdout` valid.
            unsafe {
                libc::fwrite(printed.as_ptr().cast(), 1, printed.len(), stdout);
                libc::fflush(stdout);
            }
        }
        // Like the driver, it has nowhere to report a closed stderr.
        let _ = std::io::stderr().write_all(assertions.as_bytes());
    }
}
