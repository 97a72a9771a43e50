//! Packing the suite for a machine without compilers.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use offload_test_support::Stop;

use crate::artifacts::{self, Store};

pub const LIBRARY: &str = "liboffload.so.1";
pub const IMAGES: &str = "images";

pub fn pack(
    folder: &Path,
    program: &Path,
    library: &Path,
    targets: &[String],
) -> Result<(), Box<dyn Error>> {
    for target in targets {
        target.parse::<offload_device_bins::Target>()?;
    }
    let copy = |from: &Path, to: PathBuf| {
        // Copying a file onto itself would empty it.
        if fs::canonicalize(from).is_ok_and(|from| fs::canonicalize(&to).is_ok_and(|to| from == to))
        {
            return Ok(0);
        }
        fs::copy(from, &to)
            .map_err(|error| format!("cannot copy {} to {}: {error}", from.display(), to.display()))
    };
    // The images take a while, so this mistake is told first.
    fs::metadata(library).map_err(|error| format!("cannot copy {}: {error}", library.display()))?;
    let mut files = vec![
        (library.to_owned(), folder.join(LIBRARY)),
        (program.to_owned(), folder.join(program.file_name().unwrap_or_default())),
    ];

    let cache = tempfile::tempdir()?;
    let store = Store { packed: None, compiler: None, cache: cache.path().into() };
    for (artifact, target) in artifacts::all_for(targets) {
        let name = artifact.file_name(target);
        match store.get(artifact, target) {
            Ok(built) => files.push((built, folder.join(IMAGES).join(name))),
            Err(Stop::Skip(reason)) => eprintln!("left out {name}: {reason}"),
            Err(Stop::Fail(message)) => return Err(message.into()),
        }
    }
    // Half a pack would run, and skip the trials whose images it lacks.
    offload_supervisor::uninterrupted(|| {
        fs::create_dir_all(folder.join(IMAGES))?;
        for (from, to) in files {
            copy(&from, to)?;
        }
        Ok(())
    })
}
