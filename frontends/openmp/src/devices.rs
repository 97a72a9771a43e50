//! The devices that can run the registered images, and their numbers.
//!
//! # Threading
//! Devices are only ever added. Drivers, libomp and tools may take the dynamic loader's lock or
//! call back, so `ADDING` is held across none of their calls.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::{Result, ensure, error, warn_once};
use crate::image::Target;
use crate::libomp::{self, Policy};
use crate::ol::{self, PlatformBackend};
use crate::registry::{self, Library};
use crate::settings::settings;

/// Those that OpenMP compilers build for, in the order of `offload info`.
const BACKENDS: [(PlatformBackend, &str); 3] = [
    (PlatformBackend::CUDA, "NVIDIA GPUs"),
    (PlatformBackend::AMDGPU, "AMD GPUs"),
    (PlatformBackend::CPU, "the CPU device"),
];

/// In the order of their numbers, which never change.
static DEVICES: boxcar::Vec<Device> = boxcar::Vec::new();
/// The generation that `DEVICES` is complete for.
static LISTED: AtomicU64 = AtomicU64::new(0);
static WANTS_ALL: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn all() -> &'static boxcar::Vec<Device> {
    if LISTED.load(Ordering::Acquire) != registry::generation() {
        list().unwrap_or_else(|error| error.abort());
    }
    &DEVICES
}

/// Those that have been found so far.
pub fn listed() -> impl Iterator<Item = &'static Device> {
    DEVICES.iter().map(|(_, device)| device)
}

/// OpenMP gives the host the number after the last device's.
pub fn host_number() -> i32 {
    all().count() as i32
}

/// From now on, devices are listed even without an image for them.
pub fn want_all() {
    WANTS_ALL.store(true, Ordering::Relaxed);
    registry::advance();
}

#[cold]
pub fn list() -> Result {
    static ADDING: Mutex<()> = Mutex::new(());
    let (generation, libraries) = (registry::generation(), registry::libraries());
    if libomp::policy() != Policy::Disabled {
        if let Some(path) = &settings().profile {
            let started = ol::start_profile(&CString::new(path.as_bytes()).unwrap_or_default());
            started.map_err(|error| error!("LIBOMPTARGET_PROFILE: {error}"))?;
        }
        for handle in wanted(&libraries)? {
            let mut device = Device::new(handle)?;
            let _adding = ADDING.lock();
            if listed().all(|other| other.handle != handle) {
                device.number = DEVICES.count();
                DEVICES.push(device);
            }
        }
    }
    LISTED.fetch_max(generation, Ordering::Release);
    Ok(())
}

fn wanted(libraries: &[Arc<Library>]) -> Result<Vec<ol::Device>> {
    let mut wanted = Vec::new();
    for library in libraries {
        for candidate in candidates(&library.targets)? {
            wanted.extend(library.with_image(candidate, |_| ())?.map(|()| candidate));
        }
    }
    if WANTS_ALL.load(Ordering::Relaxed) {
        wanted.extend(candidates(&BACKENDS.map(|(backend, _)| Target::Backend(backend)))?);
    }
    Ok(wanted)
}

/// The devices that may accept such images. No other driver is started.
fn candidates(targets: &[Target]) -> Result<Vec<ol::Device>> {
    if targets.contains(&Target::Other) {
        return Ok(ol::Device::all()?.to_vec());
    }
    let mut found = Vec::new();
    for (backend, _) in BACKENDS {
        if targets.contains(&Target::Backend(backend)) {
            found.extend(ol::Device::of_backend(backend)?);
        }
    }
    Ok(found)
}

/// The device that a routine's argument names, with all images loaded and its CUDA context
/// current. `None` is the host.
#[inline]
pub fn get(number: i64) -> Result<Option<&'static Device>> {
    const INITIAL_DEVICE: i64 = -1;
    let (devices, count) = (all(), DEVICES.count());
    if number == INITIAL_DEVICE || number == count as i64 {
        return Ok(None);
    }
    let device = devices.get(number as usize).ok_or_else(|| match count {
        0 => error!("there is no device {number}; only the host is available, as number 0"),
        _ => error!(
            "there is no device {number}; the last is {}, and the host is {count}",
            count - 1
        ),
    })?;
    device.load_images()?;
    device.make_current().map(|()| Some(device))
}

/// The same for a construct, where -1 means that it has no `device` clause.
#[inline]
pub fn for_construct(number: i64) -> Result<Option<&'static Device>> {
    if all().is_empty() {
        return fall_back_to_host().map(|()| None);
    }
    get(if number == -1 { libomp::default_device().into() } else { number })
}

fn fall_back_to_host() -> Result {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    const PROBLEM: &str = "no device can run the program's images";
    let policy = libomp::policy();
    ensure!(
        policy != Policy::Mandatory,
        "OMP_TARGET_OFFLOAD is MANDATORY, but {PROBLEM}: {}",
        why_images_are_refused()
    );
    if policy == Policy::Default && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        warn_once(PROBLEM, || {
            format!("{PROBLEM}, so its regions run on the host: {}", why_images_are_refused())
        });
    }
    Ok(())
}

#[cold]
fn why_images_are_refused() -> String {
    let mut reasons = Vec::new();
    for library in registry::libraries() {
        for (index, &target) in library.targets.iter().enumerate() {
            let reason = why_refused(target, &library.copy_of_image(index).unwrap_or_default());
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
    }
    if reasons.is_empty() { "it has registered none".into() } else { reasons.join("; ") }
}

fn why_refused(target: Target, image: &[u8]) -> String {
    if target == Target::Bitcode {
        return "one is LLVM bitcode, which this runtime does not compile; \
                build without -fopenmp-target-jit"
            .into();
    }
    let known = BACKENDS.iter().find(|(backend, _)| target == Target::Backend(*backend));
    let Some((_, kind)) = known else { return "one has an unknown format".into() };
    let first = candidates(&[target]).ok().and_then(|devices| devices.first().copied());
    match first.and_then(|device| device.load(image).err()) {
        Some(refusal) => refusal.details.to_string_lossy().into(),
        None => format!("one is for {kind}, and `offload info` says why there is no such device"),
    }
}
