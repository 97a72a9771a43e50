//! Tells whether the loader has the tables that this adapter fills.
//!
//! oneAPI's releases add and drop entries under one version number, and a getter is not told its
//! table's size. But a loader exports a function for each published entry, and keeps its tables
//! side by side, so those names and the tables' addresses tell the layout.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use object::{Object, ObjectSymbol, ReadCache};

use super::{ApiVersion, NAMES};
use crate::Address;

const LOADER: &CStr = c"libur_loader.so.0";
/// The names of what a loader does by itself start so.
const OWN: [&str; 3] = ["urLoader", "urPrint", "urDeviceGetSelected"];

/// `start` is where the loader's tables begin if this one is in its place. The loader asks for the
/// first table first. If the answer is no, the user is told, once.
pub fn is_known(version: ApiVersion, start: Address, is_first: bool) -> bool {
    static START: AtomicUsize = AtomicUsize::new(0);
    static WAS_TOLD: AtomicBool = AtomicBool::new(false);
    let outcome = match is_first {
        true => check(version).map(|()| START.store(start, Relaxed)),
        false if START.load(Relaxed) == start => Ok(()),
        false => Err("the loader's tables have other sizes".into()),
    };
    if let Err(cause) = &outcome
        && !WAS_TOLD.swap(true, Relaxed)
    {
        eprintln!("offload: this SYCL adapter is for Intel's oneAPI 2025.3, but {cause}");
    }
    outcome.is_ok()
}

fn check(version: ApiVersion) -> Result<(), String> {
    if version != ApiVersion::CURRENT {
        let (major, minor) = (version.0 >> 16, version.0 & 0xffff);
        return Err(format!("the loader asks for version {major}.{minor} of Unified Runtime"));
    }
    let path = path().ok_or_else(|| format!("the process has no {}", LOADER.to_string_lossy()))?;
    let name = path.display();
    let theirs = exports(&path).map_err(|cause| format!("{name} cannot be read: {cause}"))?;
    let ours = NAMES.iter().flat_map(|(getter, functions)| functions.iter().chain([getter]));
    let ours = BTreeSet::from_iter(ours.filter(|it| it.starts_with("ur")).map(|it| it.to_string()));
    match (ours.difference(&theirs).next(), theirs.difference(&ours).next()) {
        (None, None) => Ok(()),
        (Some(missing), _) => Err(format!("{name} has other tables, without {missing}")),
        (_, Some(added)) => Err(format!("{name} has other tables, with {added}")),
    }
}

fn path() -> Option<PathBuf> {
    // SAFETY: nothing is loaded, and the name that dladdr gives is copied while the library is open.
    unsafe {
        let library =
            libc::dlopen(LOADER.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let mut place: libc::Dl_info = std::mem::zeroed();
        let is_found =
            libc::dladdr(libc::dlsym(library, c"urLoaderInit".as_ptr()), &mut place) != 0;
        let name = is_found.then(|| CStr::from_ptr(place.dli_fname));
        let path = name.map(|name| OsStr::from_bytes(name.to_bytes()).into());
        libc::dlclose(library);
        path
    }
}

fn exports(path: &Path) -> Result<BTreeSet<String>, Box<dyn std::error::Error>> {
    let cache = ReadCache::new(File::open(path)?);
    let file = object::File::parse(&cache)?;
    let defined = file.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let names = defined.filter_map(|symbol| symbol.name().ok());
    let is_entry =
        |name: &&str| name.starts_with("ur") && !OWN.iter().any(|own| name.starts_with(own));
    Ok(names.filter(is_entry).map(String::from).collect())
}
