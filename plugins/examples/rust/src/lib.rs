//! A plugin for the toy accelerator, in Rust. ../toy/toy.h describes its images.
//!
//! The runtime supplies queues, events, callbacks, fills and copies of rectangles.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use offload_plugin_sdk::{
    Adapter, Address, Device, DeviceInfo, Global, Kernel, KernelInfo, Launch, MemoryKind, Module,
    Parameter, PlatformInfo, Plugin, Result, Stream, Transfer, ensure, error, export_plugin,
};

const MAX_GROUP_SIZE: u32 = 256;
const SHARED_BYTES: u32 = 32 << 10;

/// The toy has no state, so one type is its plugin, its device and its streams.
struct Toy;

export_plugin!(Toy);

impl Plugin for Toy {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo { name: "Toy".into(), ..Default::default() }
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        Ok(vec![Box::new(ToyAdapter(DeviceInfo {
            name: "Toy accelerator".into(),
            target: "toy".into(),
            global_memory: 1 << 30,
            shared_memory: SHARED_BYTES.into(),
            max_group_size: MAX_GROUP_SIZE,
            max_group_size_per_dimension: [MAX_GROUP_SIZE; 3],
            ..Default::default()
        }))])
    }
}

struct ToyAdapter(DeviceInfo);

impl Adapter for ToyAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        code_of(image).map(|_| 0)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        Ok(Box::new(Toy))
    }
}

fn code_of(image: &[u8]) -> Result<&[u8]> {
    let rest = image.strip_prefix(b"TOYIMAGE").and_then(<[u8]>::split_first_chunk);
    let (length, rest) =
        rest.ok_or_else(|| error!(INVALID_BINARY, "the image is not from toycc"))?;
    let code = rest.get(..u64::from_ne_bytes(*length) as usize);
    code.ok_or_else(|| error!(INVALID_BINARY, "the image is cut short"))
}

impl Device for Toy {
    /// All kinds of memory are the process's.
    fn allocate(&self, _kind: MemoryKind, size: usize) -> Result<Address> {
        let mut memory = std::ptr::null_mut();
        // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
        let status = unsafe { libc::posix_memalign(&mut memory, 256, size) };
        ensure!(status == 0, OUT_OF_RESOURCES, "the toy lacks {size} bytes");
        Ok(memory as Address)
    }

    unsafe fn free(&self, _kind: MemoryKind, address: Address, _size: usize) {
        // SAFETY: it came from posix_memalign.
        unsafe { libc::free(address as *mut _) }
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        let file = memory_file(code_of(image)?)
            .map_err(|cause| error!(HOST_IO, "cannot store the image: {cause}"))?;
        let unlinked = |cause| error!(LINK_FAILURE, "cannot link the image: {cause:?}");
        // SAFETY: running an image's code is what the user asks for, and toycc makes such a table.
        unsafe {
            let path = format!("/proc/thread-self/fd/{}", file.as_raw_fd());
            let library = libloading::Library::new(path).map_err(unlinked)?;
            let first = *library.get::<*const Symbol>("toy_symbols").map_err(unlinked)?;
            let symbols = (0..).map(|index| &*first.add(index));
            let symbols = symbols.take_while(|symbol| !symbol.name.is_null());
            let symbols = symbols.map(|symbol| (CStr::from_ptr(symbol.name).into(), symbol.read()));
            Ok(Box::new(ToyModule { symbols: symbols.collect(), _library: library, _file: file }))
        }
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Toy))
    }
}

fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let mut file = unsafe {
        match libc::memfd_create(c"toy-image".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(contents).map(|()| file)
}

/// Without a timeline, each call returns when its work is done.
impl Stream for Toy {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel: &ToyKernel = (kernel as &dyn Any).downcast_ref().expect("it is this device's");
        let launch = ToyLaunch(launch.groups, launch.group_size, launch.arguments.as_ptr());
        // SAFETY: the runtime has checked the launch, and keeps the module loaded.
        let status = unsafe { (kernel.run)(&launch) };
        ensure!(status == 0, OUT_OF_RESOURCES, "no memory to run the kernel");
        Ok(())
    }

    /// A real device picks its engine by the `space` of each side.
    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the runtime has checked both regions, and the host reaches all the toy's memory.
        unsafe { transfer.copy_on_host() };
        Ok(())
    }
}

/// `struct toy_launch`
#[repr(C)]
struct ToyLaunch([u32; 3], [u32; 3], *const u8);

type Run = unsafe extern "C" fn(&ToyLaunch) -> c_int;

/// `struct toy_symbol`
#[repr(C)]
struct Symbol {
    name: *const c_char,
    run: Option<Run>,
    address: *const [usize; 2],
    size: usize,
    static_shared: u32,
}

enum Entry {
    Kernel(ToyKernel),
    Global(Global),
}

impl Symbol {
    /// # Safety
    /// It is in the table of a loaded image.
    unsafe fn read(&self) -> Entry {
        let Some(run) = self.run else {
            return Entry::Global(Global { address: self.address as Address, size: self.size });
        };
        // SAFETY: a kernel's symbol points to that many parameters.
        let places = unsafe { std::slice::from_raw_parts(self.address, self.size) };
        let info = KernelInfo {
            // With these the runtime checks each launch's arguments.
            parameters: Some(
                places.iter().map(|&[offset, size]| Parameter { offset, size }).collect(),
            ),
            static_shared: self.static_shared,
            max_dynamic_shared: SHARED_BYTES,
            ..Default::default()
        };
        Entry::Kernel(ToyKernel { run, info })
    }
}

struct ToyModule {
    symbols: HashMap<CString, Entry>,
    _library: libloading::Library,
    /// It is closed last, since dlopen takes two files with one path for the same.
    _file: File,
}

impl ToyModule {
    fn names(&self, is_wanted: fn(&Entry) -> bool) -> Vec<CString> {
        let wanted = self.symbols.iter().filter(|(_, entry)| is_wanted(entry));
        wanted.map(|(name, _)| name.clone()).collect()
    }
}

/// All but `kernel` are optional.
impl Module for ToyModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let Some(Entry::Kernel(kernel)) = self.symbols.get(name) else { return Ok(None) };
        Ok(Some(Box::new(kernel.clone())))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let Some(&Entry::Global(global)) = self.symbols.get(name) else { return Ok(None) };
        Ok(Some(global))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(self.names(|entry| matches!(entry, Entry::Kernel(_))))
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(self.names(|entry| matches!(entry, Entry::Global(_))))
    }
}

#[derive(Clone)]
struct ToyKernel {
    run: Run,
    info: KernelInfo,
}

impl Kernel for ToyKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}
