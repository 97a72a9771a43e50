//! The simulated GPU, through the SDK's traits. Each body has a process, so nothing is released.

use std::ffi::CStr;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, slice};

use offload_device_bins::{Options, build};
use offload_plugin_amdgpu::AmdgpuPlugin;
use offload_plugin_sdk::assert_log::{AssertLog, AssertSink};
use offload_plugin_sdk::{
    Adapter, Device, Kernel, Launch, MemoryKind, Module, Plugin, Result, Stream, Timeline,
};
use offload_test_support::Outcome;

/// Far longer than any body takes.
const TIME_LIMIT_SECONDS: u32 = 240;

/// Turns a hang of this process into a failure.
pub fn limit_time() {
    // SAFETY: it only sets a timer.
    unsafe { libc::alarm(TIME_LIMIT_SECONDS) };
}

/// What `offload cc` builds from C.
pub fn image(source: &str, targets: &[&str]) -> Outcome<Vec<u8>> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    fs::write(&file, format!("#include <gpuintrin.h>\n{source}\n"))?;
    let targets =
        targets.iter().map(|target| target.parse()).collect::<std::result::Result<Vec<_>, _>>()?;
    Ok(build(file.path(), &targets, &Options::default())?.bytes)
}

/// What `work` says in a child of `fork`. A panic there, or any other end, is one here.
pub fn in_child(case: &str, work: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    // SAFETY: the child runs only `work`, and the status is valid.
    unsafe {
        if libc::fork() == 0 {
            limit_time();
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).map_or(2, i32::from));
        }
        assert!(libc::wait(&mut status) > 0);
    }
    let status = ExitStatus::from_raw(status);
    assert!(matches!(status.code(), Some(0 | 1)), "{case}: {status}");
    !status.success()
}

pub struct Gpu {
    pub adapter: Box<dyn Adapter>,
    pub device: &'static dyn Device,
    pub module: &'static dyn Module,
    assert_log: usize,
}

impl Gpu {
    /// Opens the GPU with a program, which `offload cc` builds from C.
    pub fn with(source: &str) -> Outcome<Self> {
        Self::numbered(0, source)
    }

    pub fn numbered(number: usize, source: &str) -> Outcome<Self> {
        limit_time();
        let adapter = AmdgpuPlugin.adapters()?.remove(number);
        let device = &*Box::leak(adapter.open()?);
        let module = Box::leak(device.load(&image(source, &[&adapter.info().target])?)?);
        let assert_log = device.allocate(MemoryKind::Pinned, size_of::<AssertLog>())?;
        Ok(Self { adapter, device, module, assert_log })
    }

    pub fn kernel(&self, name: &CStr) -> &'static dyn Kernel {
        Box::leak(self.module.kernel(name).unwrap().unwrap())
    }

    pub fn queue(&self) -> Queue {
        Queue { stream: Box::leak(self.device.create_stream().unwrap()), log: self.assert_log }
    }

    /// Pinned zeros.
    pub fn bytes(&self, count: usize) -> &'static mut [u8] {
        let address = self.device.allocate(MemoryKind::Pinned, count).unwrap();
        // SAFETY: the allocation is that long, and is never freed.
        let bytes = unsafe { slice::from_raw_parts_mut(address as *mut u8, count) };
        bytes.fill(0);
        bytes
    }

    /// A pinned zero.
    pub fn word(&self) -> Word {
        // SAFETY: the bytes are aligned, and nothing else refers to them.
        Word(unsafe { AtomicU32::from_ptr(self.bytes(4).as_mut_ptr().cast()) })
    }
}

#[derive(Clone, Copy)]
pub struct Word(&'static AtomicU32);

impl Word {
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn get(self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }

    pub fn set(self, value: u32) {
        self.0.store(value, Ordering::SeqCst);
    }
}

#[derive(Clone, Copy)]
pub struct Queue {
    pub stream: &'static dyn Stream,
    log: usize,
}

pub fn one() -> Launch<'static> {
    Launch::new([1; 3], [1; 3], &[])
}

impl Queue {
    /// Every parameter is 64 bits wide.
    pub fn launch(self, kernel: &dyn Kernel, shape: Launch, arguments: &[usize]) -> Result<()> {
        let arguments = Vec::from_iter(arguments.iter().flat_map(|word| word.to_le_bytes()));
        let mut launch = shape;
        launch.arguments = &arguments;
        launch.assert_sink =
            kernel.info().logs_asserts.then_some(AssertSink { log: self.log, ticket: 1 });
        // SAFETY: the tests pass what their kernels take, and release nothing.
        unsafe { self.stream.launch(kernel, &launch) }
    }

    pub fn timeline(self) -> &'static dyn Timeline {
        self.stream.timeline().unwrap()
    }

    pub fn sync(self) -> Result<()> {
        self.timeline().mark(false)?.wait()
    }
}
