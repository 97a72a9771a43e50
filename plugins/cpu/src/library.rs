//! Loads a shared object from memory. The system's loader does that where it can be afforded, so that
//! debuggers and unwinders know the object like any other.

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use object::elf;
use offload_cpu_image::{Segment, segments};
use offload_plugin_sdk::{Address, Error, Result, ensure, error};

use crate::linker::Linked;
use crate::mapping::pages_of;
use crate::quota::{Quota, Ticket};

/// With so many, the system's loader takes twice as long for a further one as for the first.
static KNOWN_TO_THE_SYSTEM: Quota = Quota::new(256);

#[expect(dead_code, reason = "it is only kept")]
enum Loaded {
    BySystem(unix::Library, Option<Ticket>),
    Here(Linked),
}

pub struct Library {
    _loaded: Loaded,
    base: Address,
    code: Vec<Range<Address>>,
    data: Vec<Range<Address>>,
}

/// The start of `struct link_map` in link.h.
#[repr(C)]
struct LinkMap {
    base: Address,
    name: *const c_char,
}

impl Library {
    /// For what `offload cc` has built.
    pub fn load_kernels(object: &[u8]) -> Result<Self> {
        let (segments, ticket) = (segments(object)?, KNOWN_TO_THE_SYSTEM.take());
        match ticket.is_none().then(|| Linked::load(object)).flatten() {
            Some(linked) => Ok(Self::new(linked.base(), Loaded::Here(linked), &segments)),
            None => Self::open(object, &segments, ticket),
        }
    }

    /// For any shared object.
    pub fn load(object: &[u8]) -> Result<Self> {
        Self::open(object, &segments(object)?, None)
    }

    /// All of the object's data becomes writable, since the host may copy into a const global
    /// that the image does not mark as one.
    fn open(object: &[u8], segments: &[Segment], ticket: Option<Ticket>) -> Result<Self> {
        let (file, path) = memory_file(object).map_err(|cause| {
            error!(OUT_OF_RESOURCES, "cannot make a memory file for the program: {cause}")
        })?;
        // SAFETY: running an image's code is what the caller asks for.
        let handle = unsafe { unix::Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) };
        let raw = handle.map_err(|cause| load_error(&cause, &path))?.into_raw();
        drop(file);
        let mut map = std::ptr::null::<LinkMap>();
        // SAFETY: the handle is live, this request cannot fail on one, and the map lives as long.
        let (handle, base) = unsafe {
            libc::dlinfo(raw, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            (unix::Library::from_raw(raw), (*map).base)
        };
        for Segment { range, flags } in segments {
            if flags & (elf::PF_X | elf::PF_W) == 0 && range.start != 0 {
                make_writable(&(base + range.start..base + range.end))?;
            }
        }
        Ok(Self::new(base, Loaded::BySystem(handle, ticket), segments))
    }

    fn new(base: Address, loaded: Loaded, segments: &[Segment]) -> Self {
        let ranges = |is_code: bool| {
            let chosen = segments.iter().filter(|it| (it.flags & elf::PF_X != 0) == is_code);
            chosen.map(|it| base + it.range.start..base + it.range.end).collect()
        };
        Self { _loaded: loaded, base, code: ranges(true), data: ranges(false) }
    }

    pub fn data(&self) -> &[Range<Address>] {
        &self.data
    }

    /// From the start of the first segment of code to the end of the last.
    pub fn code(&self) -> Range<Address> {
        let start = self.code.iter().map(|code| code.start).min().unwrap_or(0);
        start..self.code.iter().map(|code| code.end).max().unwrap_or(0)
    }

    pub fn code_at(&self, offset: u64) -> Result<Address> {
        self.address(&self.code, offset, 1)
    }

    pub fn data_at(&self, offset: u64, size: u64) -> Result<Address> {
        self.address(&self.data, offset, size)
    }

    fn address(&self, segments: &[Range<Address>], offset: u64, size: u64) -> Result<Address> {
        let start = self.base.saturating_add(offset as usize);
        let end = start.saturating_add(size as usize);
        ensure!(
            segments.iter().any(|segment| segment.start <= start && end <= segment.end),
            INVALID_BINARY,
            "the CPU image is damaged: a symbol at {offset:#x} lies outside its segment"
        );
        Ok(start)
    }
}

/// The loader takes two objects with one path for the same, and descriptors are reused. So the
/// path also spells out the file's inode number, in steps that lead nowhere.
fn memory_file(contents: &[u8]) -> io::Result<(File, String)> {
    // SAFETY: the name is a C string.
    let descriptor: c_int =
        unsafe { libc::memfd_create(c"offload-program".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(contents)?;
    let inode = format!("{:b}", file.metadata()?.ino()).replace('0', "/").replace('1', "./");
    // A debugger would take a `self` for its own, and the main thread, whose descriptors the
    // process's folder shows, may have ended.
    let thread = std::fs::read_link("/proc/thread-self")?;
    let path = format!("/proc/{}/fd/{inode}{}", thread.display(), file.as_raw_fd());
    Ok((file, path))
}

fn load_error(cause: &libloading::Error, path: &str) -> Error {
    let text = std::error::Error::source(cause).map_or(cause.to_string(), ToString::to_string);
    let text = text.replace(&format!("{path}: "), "");
    if text.contains("failed to map") || text.contains("annot allocate") {
        return error!(OUT_OF_RESOURCES, "cannot load the program: {text}");
    }
    error!(LINK_FAILURE, "cannot link the program: {text}")
}

fn make_writable(range: &Range<Address>) -> Result<()> {
    let pages = pages_of(range);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the pages are a private mapping of the program's constants, and hold no code.
    let failed = unsafe { libc::mprotect(pages.start as *mut _, pages.len(), access) } != 0;
    let cause = io::Error::last_os_error();
    ensure!(!failed, OUT_OF_RESOURCES, "cannot make the program's data writable: {cause}");
    Ok(())
}
