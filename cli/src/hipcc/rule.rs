//! The rule of dependencies for make and ninja, which `-M` and its kin ask for.
//!
//! clang's own would have only the headers of one pass. So each pass lists what it reads, and the
//! rule is written here.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use offload_device_bins::hip::Listing;

use super::invocation::Invocation;
use super::options::Use;
use crate::Result;
use crate::cc::{self, depfile};

#[derive(Default)]
pub struct Rule {
    pub listing: Listing,
    /// It is all that the command makes.
    pub replaces_output: bool,
    shape: depfile::Arguments,
}

impl Rule {
    /// `None` if the command wants no rule.
    pub fn of(invocation: &Invocation) -> Option<Self> {
        let (mut rule, mut is_wanted) = (Self::default(), false);
        for option in invocation.options(&[Use::Rule]) {
            let passed_on = option[0].as_bytes().strip_prefix(b"-Wp,");
            let mut words = match passed_on {
                Some(list) => list.split(|&byte| byte == b',').map(OsStr::from_bytes).collect(),
                None => Vec::from_iter(option.iter().map(OsStr::new)),
            }
            .into_iter();
            while let Some(word) = words.next() {
                let name = word.to_string_lossy();
                let mut value = || match &word.as_bytes()[3..] {
                    [] => words.next(),
                    joined => Some(OsStr::from_bytes(joined)),
                };
                match &*name {
                    "-MP" => rule.shape.empty_rules = true,
                    "-MG" => rule.listing.has_missing_headers = true,
                    _ if name.starts_with("-MF") => rule.shape.file = value().map(PathBuf::from),
                    _ if name.starts_with("-MT") => {
                        rule.shape.written_targets.extend(value().map(OsStr::to_owned));
                    }
                    _ if name.starts_with("-MQ") => {
                        rule.shape.quoted_targets.extend(value().map(PathBuf::from));
                    }
                    "-M" | "-MM" | "-MD" | "-MMD" => {
                        is_wanted = true;
                        rule.replaces_output |= !name.ends_with('D');
                        rule.listing.has_system_headers = !name.starts_with("-MM");
                        // The preprocessor's own -MD takes the file's name.
                        if passed_on.is_some() && name.ends_with('D') {
                            rule.shape.file = words.next().map(PathBuf::from);
                        }
                    }
                    _ => {}
                }
            }
        }
        is_wanted.then_some(rule)
    }

    /// What makes clang list the files of host code, given `-MF`.
    pub fn host_flags(&self) -> impl Iterator<Item = &'static str> {
        let kind = match (self.replaces_output, self.listing.has_system_headers) {
            (true, true) => "-M",
            (true, false) => "-MM",
            (false, true) => "-MD",
            (false, false) => "-MMD",
        };
        [kind, "-MT", "rule"].into_iter().chain(self.listing.has_missing_headers.then_some("-MG"))
    }

    /// Says that `target` is made of `files`, which start with a source.
    pub fn write(&self, invocation: &Invocation, target: &Path, mut files: Vec<PathBuf>) -> Result {
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.clone()));
        let is_source =
            |file: &Path| invocation.sources().any(|it| cc::is_same_file(&it.path, file));
        let default = match self.replaces_output {
            true => invocation.output.clone().unwrap_or("-".into()),
            false => target.with_extension("d"),
        };
        let text = self.shape.rule(target, &files, is_source)?;
        cc::write(self.shape.file.as_ref().unwrap_or(&default), &text, &mut io::stdout())
    }
}
