//! Finding compilers.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Job};

/// The first clang that ships `gpuintrin.h`.
const OLDEST_CLANG: u32 = 20;
/// How far to look for `clang-N`.
const NEWEST_CLANG: u32 = 40;

/// The program of this name on `PATH`.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .filter_map(|dir| std::path::absolute(dir.join(name)).ok())
        .find(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A clang that has `gpuintrin.h`: the highest `clang-N` on `PATH`, or else plain `clang`.
pub(crate) fn gpu_clang(job: &Job) -> Result<PathBuf, Error> {
    let versioned = (OLDEST_CLANG..=NEWEST_CLANG).rev().map(|version| format!("clang-{version}"));
    versioned
        .chain(["clang".into()])
        .filter_map(|name| find(&name))
        .find(|clang| has_gpuintrin(clang))
        .inspect(|clang| job.remark(format_args!("the compiler is {}", clang.display())))
        .ok_or_else(|| {
            job.missing(
                "a clang that has gpuintrin.h",
                "install clang 22 or newer (the clang-22 package on Debian and Ubuntu) and put it \
                 on PATH",
            )
        })
}

fn has_gpuintrin(clang: &Path) -> bool {
    Command::new(clang).arg("-print-resource-dir").output().is_ok_and(|output| {
        let resources = String::from_utf8_lossy(&output.stdout);
        Path::new(resources.trim_end()).join("include/gpuintrin.h").is_file()
    })
}
