//! Finding programs.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The program of this name on `PATH`.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    find_all(name).next()
}

/// Also those that the first one hides.
pub(crate) fn find_all(name: &str) -> impl Iterator<Item = PathBuf> {
    let dirs = env::var_os("PATH").map(|path| env::split_paths(&path).collect::<Vec<_>>());
    let paths =
        dirs.into_iter().flatten().filter_map(move |dir| std::path::absolute(dir.join(name)).ok());
    paths.filter(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
