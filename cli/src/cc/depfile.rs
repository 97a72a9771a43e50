//! The rule of dependencies that `-MD` writes for make and ninja.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;

use super::{is_standard_stream, usage};
use crate::Result;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Dependencies (each also with one dash, as -MD)")]
#[group(id = "depfile")]
pub struct Arguments {
    /// Also write a rule for make or ninja that lists the files read
    #[arg(long = "MD", overrides_with_all = ["all", "own"])]
    all: bool,

    /// Like --MD, without system headers
    #[arg(long = "MMD", overrides_with_all = ["all", "own"])]
    pub own: bool,

    /// Where to write the rule [default: the image's name with the extension .d]
    #[arg(long = "MF", value_name = "FILE", overrides_with = "file")]
    pub file: Option<PathBuf>,

    /// A target of the rule, as it is to be written [default: the image]
    #[arg(long = "MT", value_name = "TARGET")]
    pub written_targets: Vec<OsString>,

    /// Like --MT, with the characters escaped that are special to make
    #[arg(long = "MQ", value_name = "TARGET")]
    pub quoted_targets: Vec<PathBuf>,

    /// Add an empty rule for each header, so that make goes on when one is deleted
    #[arg(long = "MP", overrides_with = "empty_rules")]
    pub empty_rules: bool,
}

impl Arguments {
    /// Where the rule goes, if one is wanted.
    pub fn path(&self, image: &Path) -> Result<Option<PathBuf>> {
        let lacks = |message| Err(usage(ErrorKind::MissingRequiredArgument, message).into());
        let has_targets = !self.written_targets.is_empty() || !self.quoted_targets.is_empty();
        if !self.all && !self.own {
            let is_shaped = self.file.is_some() || has_targets || self.empty_rules;
            return if is_shaped {
                lacks("-MF, -MT, -MQ and -MP need -MD or -MMD")
            } else {
                Ok(None)
            };
        }
        if is_standard_stream(image) && !(self.file.is_some() && has_targets) {
            return lacks("with -o -, the image has no name, so -MD needs -MF and -MT");
        }
        Ok(Some(self.file.clone().unwrap_or_else(|| image.with_extension("d"))))
    }

    pub fn rule(
        &self,
        image: &Path,
        files: &[PathBuf],
        is_source: impl Fn(&Path) -> bool,
    ) -> Result<Vec<u8>> {
        let mut targets: Vec<_> =
            self.written_targets.iter().map(|it| it.as_encoded_bytes().to_vec()).collect();
        for target in &self.quoted_targets {
            targets.push(quote(target)?);
        }
        if targets.is_empty() {
            targets.push(quote(image)?);
        }
        let (mut rule, mut empty_rules) = (targets.join(&b' '), Vec::new());
        rule.push(b':');
        for file in files {
            let name = quote(file)?;
            rule.extend([b" \\\n  ", &name[..]].concat());
            if self.empty_rules && !is_source(file) {
                empty_rules.extend([&name[..], b":\n"].concat());
            }
        }
        Ok([rule, empty_rules].join(&b'\n'))
    }
}

/// Spells a file's name so that make and ninja read it as one word.
fn quote(name: &Path) -> Result<Vec<u8>> {
    let (mut quoted, mut slashes) = (Vec::new(), 0);
    for &byte in name.as_os_str().as_encoded_bytes() {
        match byte {
            b' ' | b'\t' | b'#' | b':' => quoted.extend(std::iter::repeat_n(b'\\', slashes + 1)),
            b'$' => quoted.push(b'$'),
            b'\n' | b'\r' => {
                return Err(format!(
                    "cannot name {name:?} in a rule of dependencies: make has no way to spell a line break"
                ).into());
            }
            _ => {}
        }
        slashes = if byte == b'\\' { slashes + 1 } else { 0 };
        quoted.push(byte);
    }
    Ok(quoted)
}
