//! Finding and running programs. Every one that a build needs is started by [`run`].

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::Error;

/// Runs a program to its end, and leaves it to the caller to judge how that went.
pub(crate) fn run(command: &mut Command) -> Result<Output, Error> {
    let tool = command.get_program().display().to_string();
    command.output().map_err(Error::io(format!("run '{tool}'")))
}

/// What a program prints for an option such as `--help`, or nothing if it fails.
pub(crate) fn ask(program: &Path, option: &str) -> String {
    let output = run(Command::new(program).arg(option)).ok().filter(|it| it.status.success());
    String::from_utf8_lossy(&output.map(|it| it.stdout).unwrap_or_default()).trim_end().to_owned()
}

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
