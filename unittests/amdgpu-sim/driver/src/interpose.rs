//! The functions of libc and libdrm through which ROCr reaches the kernel.
//!
//! `open` and `ioctl` are variadic, but Linux passes their last argument as it does a fixed one.
//! Each function's safety contract is that of the one it replaces. None looks that one up with
//! `dlsym`, which would wait for the loader's lock while a library's constructor uses the GPU.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::os::fd::BorrowedFd;

use rustix::io::Errno;

use crate::{gpu, kfd, topology};

fn with_errno(result: Result<c_int, Errno>) -> c_int {
    result.unwrap_or_else(|error| {
        // SAFETY: the location is this thread's errno.
        unsafe { *libc::__errno_location() = error.raw_os_error() };
        -1
    })
}

/// # Safety
/// `path` is null or a C string that outlives the result.
unsafe fn text<'a>(path: *const c_char) -> &'a str {
    // SAFETY: by the contract.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    path.and_then(|path| path.to_str().ok()).unwrap_or_default()
}

fn redirected(path: &str) -> Option<CString> {
    let rest = path.strip_prefix(topology::SYSFS_FOLDER)?;
    CString::new(format!("{}{rest}", topology::FOLDER)).ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the caller passes a path.
    let name = unsafe { text(path) };
    if name == "/dev/kfd" {
        return with_errno(kfd::driver().open());
    }
    // Before ROCr has opened the driver, a render node is some graphics library's business.
    if let Some(Ok(minor)) = name.strip_prefix("/dev/dri/renderD").map(str::parse)
        && kfd::started_driver().is_some()
    {
        return drmOpenRender(minor);
    }
    // SAFETY: this is what `open` does with its arguments.
    unsafe { libc::openat(libc::AT_FDCWD, path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: with 64 bits, the two are the same.
    unsafe { open(path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: the caller passes a path.
    if let Some(text) = topology::linked_text(unsafe { text(path) }) {
        // ROCr reads these few small files once. The stream needs the text until it is closed.
        let text = text.leak();
        // SAFETY: the text lives for ever, and the mode is the caller's.
        return unsafe { libc::fmemopen(text.as_mut_ptr().cast(), text.len(), mode) };
    }
    // SAFETY: the caller's arguments, perhaps with one path in place of another.
    unsafe { libc::fopen64(redirected(text(path)).as_deref().map_or(path, CStr::as_ptr), mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut libc::DIR {
    let flags = libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC;
    // SAFETY: as in `fopen`.
    unsafe {
        let folder = open(redirected(text(path)).as_deref().map_or(path, CStr::as_ptr), flags, 0);
        if folder < 0 { std::ptr::null_mut() } else { libc::fdopendir(folder) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let is_kfd = (request >> 8) as u8 == b'K' && file >= 0;
    // SAFETY: the file is open during the call, and the argument is what the request calls for.
    unsafe {
        match kfd::started_driver() {
            Some(driver) if is_kfd && driver.owns(BorrowedFd::borrow_raw(file)) => {
                with_errno(driver.ioctl(request as u32, argument).map(|()| 0))
            }
            _ => libc::syscall(libc::SYS_ioctl, file, request, argument) as c_int,
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    with_errno(kfd::driver().open_render_node(minor as u64))
}

/// A device handle is the render node's file number.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    file: c_int,
    major: &mut u32,
    minor: &mut u32,
    handle: &mut usize,
) -> c_int {
    (*major, *minor, *handle) = (3, 57, file as usize);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_handle: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(handle: usize) -> c_int {
    // ROCr closes its own file once it has this one.
    // SAFETY: duplicating a file number touches no memory.
    unsafe { libc::fcntl(handle as c_int, libc::F_DUPFD_CLOEXEC, 0) }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_handle: usize) -> *const c_char {
    c"Simulated gfx1100".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_handle: usize, info: &mut [u32; 104]) -> c_int {
    const FAMILY_ID: usize = 3;
    const COUNTER_KILOHERTZ: usize = 18;
    const FAMILY_GC_11_0_0: u32 = 145;
    info.fill(0);
    info[FAMILY_ID] = FAMILY_GC_11_0_0;
    info[COUNTER_KILOHERTZ] = (gpu::CLOCK_HERTZ / 1000) as u32;
    0
}
