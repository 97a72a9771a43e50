//! Finds the static libraries that the linker's options name, since they may carry device code.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use super::options::Use;

pub fn named_by(invocation: &Invocation) -> Vec<PathBuf> {
    let mut words = Vec::new();
    for part in invocation.options(&[Use::Linker]).flatten().filter(|part| *part != "-Xlinker") {
        match part.as_bytes().strip_prefix(b"-Wl,") {
            Some(list) => words.extend(list.split(|&byte| byte == b',')),
            None => words.push(part.as_bytes()),
        }
    }
    let values = |option: &'static [u8]| {
        let value = |(at, word): (usize, &&[u8])| match word.strip_prefix(option)? {
            [] => words.get(at + 1).map(|next| OsStr::from_bytes(next).to_owned()),
            joined => Some(OsStr::from_bytes(joined).to_owned()),
        };
        words.iter().enumerate().filter_map(value).collect::<Vec<_>>()
    };
    let folders = values(b"-L");
    let find = |name: OsString| {
        let files = match name.as_bytes().strip_prefix(b":") {
            Some(file) => vec![OsStr::from_bytes(file).to_owned()],
            None => [".so", ".a"]
                .map(|end| OsString::from_iter(["lib".as_ref(), &*name, end.as_ref()]))
                .into(),
        };
        let paths = folders.iter().flat_map(|it| files.iter().map(|file| Path::new(it).join(file)));
        paths.into_iter().find(|path| path.is_file())
    };
    let is_input = |word: &&&[u8]| word.ends_with(b".a") || word.ends_with(b".o");
    let paths = words.iter().filter(is_input).map(|word| OsStr::from_bytes(word).into());
    values(b"-l").into_iter().filter_map(find).chain(paths).collect()
}
