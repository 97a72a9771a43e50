//! The calls that are made of liboffload, with Rust's types. The library is never shut down.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::LazyLock;

pub use offload_abi::{AllocType, DeviceInfo, KernelLaunchSizeArgs, PlatformBackend, SymbolInfo};
use offload_abi::{
    DeviceHandle, DeviceType, Errc, EventHandle, Library, MemInfo, PlatformHandle, PlatformInfo,
    ProgramHandle, QueueHandle, QueueInfo, RawResult, SymbolHandle, SymbolKind,
};

use crate::Address;
use crate::error::{Result, error};

const LIBRARY: &str = "liboffload.so.1";

static OL: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: the name is that of the library whose API the bindings describe.
    let library = unsafe { Library::open(LIBRARY) }.unwrap_or_else(|cause| {
        let cause = std::error::Error::source(&cause).unwrap_or(&cause);
        error!("cannot open {LIBRARY}: {cause}").abort()
    });
    // SAFETY: it has no parameters.
    check(unsafe { library.olInit() }).unwrap_or_else(|error| error.abort());
    library
});

#[inline]
fn check(result: RawResult) -> Result {
    // SAFETY: a result is null, or an error with details that lives as long as the process.
    unsafe {
        let Some(failure) = result.as_ref() else { return Ok(()) };
        Err(error!("{} ({:?})", CStr::from_ptr(failure.details).to_string_lossy(), failure.code))
    }
}

/// Calls a function whose pointers are references, or addresses that liboffload checks.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: handles are checked, and each use passes pointers as the macro requires.
        check(unsafe { OL.$function($($argument),*) })
    };
}

/// The same for a function whose last parameter is its output.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut output = Default::default();
        call!($function($($argument,)* &mut output)).map(|()| output)
    }};
}

fn as_output<T>(value: &mut T) -> (usize, *mut c_void) {
    (size_of::<T>(), std::ptr::from_mut(value).cast())
}

/// Asks for a property. Its type is a number, a handle or an address, and its size is checked.
macro_rules! query {
    ($function:ident($subject:expr, $property:expr)) => {{
        let mut value = Default::default();
        let (size, output) = as_output(&mut value);
        call!($function($subject, $property, size, output)).map(|()| value)
    }};
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(DeviceHandle);

/// The devices that run kernels, and the one that stands for process memory.
static DEVICES: LazyLock<(Vec<Device>, Device)> = LazyLock::new(|| {
    unsafe extern "C" fn collect(device: DeviceHandle, list: *mut c_void) -> bool {
        // SAFETY: the pointer is the one that is passed below.
        unsafe { (*list.cast::<Vec<Device>>()).push(Device(device)) };
        true
    }
    let mut devices = Vec::<Device>::new();
    call!(olIterateDevices(Some(collect), (&raw mut devices).cast()))
        .unwrap_or_else(|error| error.abort());
    let host = devices.pop().expect("the Host device is listed last");
    (devices, host)
});

impl Device {
    pub fn all() -> &'static [Self] {
        &DEVICES.0
    }

    pub fn host() -> Self {
        DEVICES.1
    }

    pub fn number(self, property: DeviceInfo) -> Result<u32> {
        query!(olGetDeviceInfo(self.0, property))
    }

    pub fn timer_hertz(self) -> Result<u64> {
        query!(olGetDeviceInfo(self.0, DeviceInfo::TIMER_FREQUENCY))
    }

    pub fn native(self, property: DeviceInfo) -> Result<Address> {
        query!(olGetDeviceInfo(self.0, property))
    }

    pub fn text(self, property: DeviceInfo) -> Result<CString> {
        let mut bytes = vec![0_u8; get!(olGetDeviceInfoSize(self.0, property))?];
        call!(olGetDeviceInfo(self.0, property, bytes.len(), bytes.as_mut_ptr().cast()))?;
        Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().into())
    }

    pub fn is_cpu(self) -> Result<bool> {
        self.number(DeviceInfo::TYPE).map(|kind| DeviceType(kind) == DeviceType::CPU)
    }

    pub fn backend(self) -> Result<PlatformBackend> {
        let platform: PlatformHandle = query!(olGetDeviceInfo(self.0, DeviceInfo::PLATFORM))?;
        query!(olGetPlatformInfo(platform, PlatformInfo::BACKEND))
    }

    pub fn accepts(self, image: &[u8]) -> Result<bool> {
        get!(olIsValidBinary(self.0, image.as_ptr().cast(), image.len()))
    }

    pub fn load(self, image: &[u8]) -> Result<Program> {
        get!(olCreateProgram(self.0, image.as_ptr().cast(), image.len())).map(Program)
    }

    pub fn allocate(self, kind: AllocType, size: usize) -> Result<Allocation> {
        let address: *mut c_void = get!(olMemAlloc(self.0, kind, size))?;
        Ok(Allocation(address as Address))
    }

    pub fn pin(self, host: Address, size: usize) -> Result {
        get!(olMemRegister(self.0, host as *mut _, size, 0)).map(|_: *mut c_void| ())
    }

    pub fn unpin(self, host: Address) -> Result {
        call!(olMemUnregister(self.0, host as *mut _))
    }

    pub fn create_queue(self) -> Result<Queue> {
        get!(olCreateQueue(self.0)).map(|queue| Queue { device: self, queue })
    }

    /// Does each call's work before it returns; the CPU device uses the calling thread.
    pub fn immediate(self) -> Queue {
        Queue { device: self, queue: QueueHandle::NULL }
    }
}

/// Work that is already enqueued may use it after it is dropped.
pub struct Allocation(Address);

impl Allocation {
    pub fn address(&self) -> Address {
        self.0
    }

    pub fn leak(self) -> Address {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // It fails only if the program has freed it itself.
        let _ = free(self.0);
    }
}

pub fn free(address: Address) -> Result {
    call!(olMemFree(address as *mut _))
}

/// Whether the range lies in a pinned or managed allocation.
pub fn is_shared(address: Address, size: usize) -> bool {
    let describe = || -> Result<(AllocType, Address, usize)> {
        let pointer = address as *const c_void;
        let kind = query!(olGetMemInfo(pointer, MemInfo::TYPE))?;
        let base = query!(olGetMemInfo(pointer, MemInfo::BASE))?;
        Ok((kind, base, query!(olGetMemInfo(pointer, MemInfo::SIZE))?))
    };
    describe()
        .is_ok_and(|(kind, base, all)| kind != AllocType::DEVICE && size <= base + all - address)
}

pub struct Program(ProgramHandle);

impl Program {
    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        get!(olGetSymbol(self.0, name.as_ptr(), SymbolKind::KERNEL)).map(Kernel)
    }

    pub fn global(&self, name: &CStr) -> Result<Option<Range<Address>>> {
        let (mut symbol, kind) = (SymbolHandle::NULL, SymbolKind::GLOBAL_VARIABLE);
        // SAFETY: the pointers are references, and a result is null or lives for ever.
        unsafe {
            let result = OL.olGetSymbol(self.0, name.as_ptr(), kind, &mut symbol);
            if result.as_ref().is_some_and(|failure| failure.code == Errc::NOT_FOUND) {
                return Ok(None);
            }
            check(result)?;
        }
        let start: Address = query!(olGetSymbolInfo(symbol, SymbolInfo::GLOBAL_VARIABLE_ADDRESS))?;
        let size: usize = query!(olGetSymbolInfo(symbol, SymbolInfo::GLOBAL_VARIABLE_SIZE))?;
        Ok(Some(start..start + size))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // At exit the driver may be gone already.
        let _ = call!(olDestroyProgram(self.0));
    }
}

#[derive(Clone, Copy)]
pub struct Kernel(SymbolHandle);

impl Kernel {
    pub fn max_threads(self) -> Result<u32> {
        query!(olGetSymbolInfo(self.0, SymbolInfo::KERNEL_MAX_THREADS))
    }

    /// How many groups of this shape the device runs at once, if it can tell.
    pub fn resident_groups(self, device: Device, shape: &KernelLaunchSizeArgs) -> Option<u32> {
        get!(olGetKernelMaxCooperativeGroupCount(device.0, self.0, shape)).ok()
    }
}

pub struct Event(EventHandle);

impl Drop for Event {
    fn drop(&mut self) {
        // The handle is live, so this cannot fail.
        let _ = call!(olDestroyEvent(self.0));
    }
}

/// Rows of memory, `pitch` bytes apart.
#[derive(Clone, Copy)]
pub struct Rows {
    pub device: Device,
    pub start: Address,
    pub pitch: usize,
}

/// An order of work on a device. It is a handle: queues are reused, and rarely destroyed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue {
    pub device: Device,
    queue: QueueHandle,
}

impl Queue {
    pub fn is_immediate(self) -> bool {
        self.queue.is_null()
    }

    pub fn sync(self) -> Result {
        if self.is_immediate() { Ok(()) } else { call!(olSyncQueue(self.queue)) }
    }

    pub fn record(self) -> Result<Event> {
        get!(olCreateEvent(self.queue)).map(Event)
    }

    pub fn wait_for(self, event: &Event) -> Result {
        let mut handle = event.0;
        call!(olWaitEvents(self.queue, &mut handle, 1))
    }

    pub fn native(self) -> Result<Address> {
        query!(olGetQueueInfo(self.queue, QueueInfo::NATIVE_HANDLE))
    }

    pub fn destroy(self) -> Result {
        call!(olDestroyQueue(self.queue))
    }

    /// # Safety
    /// Host rows are valid until the queue has been synced.
    pub unsafe fn copy(self, to: Rows, from: Rows, width: usize, height: usize) -> Result {
        let (target, source) = (to.start as *mut c_void, from.start as *const c_void);
        if height == 1 {
            return call!(olMemcpy(self.queue, target, to.device.0, source, from.device.0, width));
        }
        call!(olMemcpy2D(
            self.queue,
            target,
            to.pitch,
            to.device.0,
            source,
            from.pitch,
            from.device.0,
            width,
            height
        ))
    }

    /// The value is consumed before this returns.
    pub fn write<T: ?Sized>(self, address: Address, value: &T) -> Result {
        let (to, from) = (address as *mut c_void, std::ptr::from_ref(value).cast());
        call!(olMemcpy(self.queue, to, self.device.0, from, Device::host().0, size_of_val(value)))
    }

    /// # Safety
    /// The device memory holds a valid `T`.
    pub unsafe fn read<T>(self, address: Address) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        let (to, from) = (value.as_mut_ptr().cast(), address as *const c_void);
        call!(olMemcpy(self.queue, to, Device::host().0, from, self.device.0, size_of::<T>()))?;
        // SAFETY: the copy has finished, and the caller vouches for what it read.
        self.sync().map(|()| unsafe { value.assume_init() })
    }

    pub fn fill(self, address: Address, byte: u8, size: usize) -> Result {
        call!(olMemFill(self.queue, address as *mut _, 1, (&raw const byte).cast(), size))
    }

    /// # Safety
    /// The arguments are what the kernel expects.
    pub unsafe fn launch(
        self,
        kernel: Kernel,
        shape: &KernelLaunchSizeArgs,
        arguments: &[Address],
    ) -> Result {
        let (bytes, size) = (arguments.as_ptr().cast(), size_of_val(arguments));
        call!(olLaunchKernel(self.queue, self.device.0, kernel.0, bytes, size, shape))
    }
}
