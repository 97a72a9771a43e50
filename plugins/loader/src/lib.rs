//! Finds the plugins on `OFFLOAD_PLUGIN_PATH`, and adapts their C tables to the SDK's traits.
//!
//! A plugin is named by its file, so it is opened only when its devices are asked for.
//!
//! # Safety
//! A plugin is trusted to keep to `OffloadPlugin.h`, and the adapters here pass on what the runtime
//! promises the traits. Answers that are easy to get wrong, and that the runtime would rely on, are
//! checked.

mod device;
mod library;
mod module;
mod stream;
mod table;

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use offload_plugin_sdk::{Adapter, PlatformInfo, Plugin, Result, error};

/// `OFFLOAD_PLUGIN_PATH`, which a set-user-id program must not heed.
pub fn search_path() -> OsString {
    // SAFETY: getauxval has no preconditions.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    env::var_os("OFFLOAD_PLUGIN_PATH").filter(|_| !is_privileged).unwrap_or_default()
}

/// The plugins on a path with their names: its entries in order, and a folder's by file name.
/// Whatever cannot be one is listed too, and gives its reason instead of adapters.
pub fn find<'a>(
    path: &OsStr,
    built_in: impl IntoIterator<Item = &'a str>,
) -> Vec<(String, Box<dyn Plugin>)> {
    let mut owners: Vec<_> = built_in
        .into_iter()
        .map(|name| (name.to_owned(), PathBuf::from("a built-in plugin")))
        .collect();
    let mut plugins = Vec::new();
    let mut add = |name: String, file| {
        let plugin = LoadablePlugin { name: name.clone(), file, platform: OnceLock::new() };
        plugins.push((name, Box::new(plugin) as _));
    };
    for entry in env::split_paths(path).filter(|entry| entry != Path::new("")) {
        let files = files_in(&entry).unwrap_or_else(|cause| {
            let reason = error!(HOST_IO, "cannot read this entry of OFFLOAD_PLUGIN_PATH: {cause}");
            add(entry.display().to_string(), Err(reason));
            Vec::new()
        });
        for file in files {
            let name = name_of(&file);
            match owners.iter().find(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
                Some((_, owner)) if *owner == file => {}
                Some((_, owner)) => {
                    let (file, owner) = (file.display(), owner.display());
                    add(name, Err(error!(UNSUPPORTED, "{file} has the same name as {owner}")));
                }
                None => {
                    owners.push((name.clone(), file.clone()));
                    add(name, Ok(file));
                }
            }
        }
    }
    plugins
}

/// The paths are absolute, since the program may change its folder before they are opened.
fn files_in(entry: &Path) -> io::Result<Vec<PathBuf>> {
    let entry = path::absolute(entry)?;
    if !fs::metadata(&entry)?.is_dir() {
        return Ok(vec![entry]);
    }
    let files = fs::read_dir(entry)?.map(|file| Ok(file?.path()));
    let mut files = files.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "so"));
    files.sort();
    Ok(files)
}

/// `acme` for `libacme.so`.
fn name_of(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".so").filter(|stem| !stem.is_empty()).unwrap_or(&name);
    stem.strip_prefix("lib").filter(|rest| !rest.is_empty()).unwrap_or(stem).into()
}

struct LoadablePlugin {
    name: String,
    file: Result<PathBuf>,
    platform: OnceLock<PlatformInfo>,
}

impl Plugin for LoadablePlugin {
    fn platform(&self) -> PlatformInfo {
        self.platform.get().cloned().unwrap_or_default()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        self.list(None)
    }

    fn default_adapters(&self, served_vendors: &[u32]) -> Result<Vec<Box<dyn Adapter>>> {
        self.list(Some(served_vendors))
    }
}

impl LoadablePlugin {
    fn list(&self, served_vendors: Option<&[u32]>) -> Result<Vec<Box<dyn Adapter>>> {
        let table = library::open(&self.file.clone()?)?;
        let (platform, adapters) = device::discover(table, &self.name, served_vendors)?;
        self.platform.get_or_init(|| platform);
        Ok(adapters)
    }
}
