//! Chooses a clang for a target: the newest on `PATH` that has all that the target needs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::{Error, Job, Target, tool};

/// How far to look for `clang-N`.
const NEWEST: u32 = 40;

const INSTALL: &str =
    "install clang 22 or newer (the clang-22 package on Debian and Ubuntu) and put it on PATH";
const INSTALL_LLD: &str =
    "install the lld that goes with your clang (the lld-22 package on Debian and Ubuntu)";

pub(crate) struct Needs {
    pub oldest: u32,
    /// As `clang -print-targets` has it.
    pub back_end: Option<&'static str>,
    pub lld: bool,
}

/// Calls `build` with the chosen clang.
///
/// Asking a clang what it has takes as long as compiling a small source, so most is asked only
/// once a build has failed. If the clang was at fault, the next one gets its turn.
pub(crate) fn build_with<T>(
    job: &Job,
    needs: &Needs,
    build: impl Fn(PathBuf) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut first_lack = None;
    for clang in installed("clang", needs.oldest) {
        let (lack, install) = if needs.lld && !has_lld(&clang) {
            ("ld.lld", INSTALL_LLD)
        } else {
            let built = build(clang.clone());
            match built.is_err().then(|| lack(&clang, needs)).flatten() {
                Some(lack) => (lack, INSTALL),
                None => {
                    job.remark(format_args!("the compiler is {}", clang.display()));
                    return built;
                }
            }
        };
        job.remark(format_args!("passing over {}: the build needs {lack}", clang.display()));
        first_lack.get_or_insert(job.missing(lack, install));
    }
    Err(first_lack.unwrap_or_else(|| job.missing("a recent clang", INSTALL)))
}

/// The newest clang of the right version and with a linker, for work that cannot be tried again.
pub(crate) fn newest(target: Target, needs: &Needs) -> Result<PathBuf, Error> {
    let all = installed("clang", needs.oldest);
    let (tool, install) =
        if all.is_empty() { ("a recent clang", INSTALL) } else { ("ld.lld", INSTALL_LLD) };
    let found = all.into_iter().find(|clang| !needs.lld || has_lld(clang));
    found.ok_or(Error::ToolMissing { target, tool, install })
}

/// Each `DRIVER-N` and `DRIVER`, such as `clang`, on `PATH` from the version `oldest` on, the newest first.
pub(crate) fn installed(driver: &str, oldest: u32) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for version in 1..=NEWEST {
        let name = format!("{driver}-{version}");
        found.extend(tool::find_all(&name).map(|path| (version, path.canonicalize().ok(), path)));
    }
    for path in tool::find_all(driver) {
        let file = path.canonicalize().ok();
        if found.iter().all(|(_, known, _)| *known != file) {
            let version = tool::ask(&path, "-dumpversion");
            let major = version.split('.').next().and_then(|major| major.parse().ok());
            found.extend(major.map(|major| (major, file, path)));
        }
    }
    found.retain(|&(version, ..)| version >= oldest);
    found.sort_by_key(|&(version, ..)| Reverse(version));
    // /bin is often /usr/bin.
    found.dedup_by(|a, b| (a.0, &a.1) == (b.0, &b.1));
    found.into_iter().map(|(.., path)| path).collect()
}

fn has_lld(clang: &Path) -> bool {
    Path::new(&tool::ask(clang, "-print-prog-name=ld.lld")).is_absolute()
}

fn lack(clang: &Path, needs: &Needs) -> Option<&'static str> {
    if !Path::new(&tool::ask(clang, "-print-resource-dir")).join("include/stddef.h").is_file() {
        return Some("a clang that runs and has its headers");
    }
    let back_end = needs.back_end?;
    let has_back_end =
        tool::ask(clang, "-print-targets").split_whitespace().any(|it| it == back_end);
    (!has_back_end).then_some("a clang that has this target's back end")
}
