//! Turns the compilers' spellings of options into ones that clap can parse.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Long options that compilers write with one dash.
const SWITCHES: [&str; 3] = ["-MD", "-MMD", "-MP"];
/// The same, with a value that may be joined to them, and what clap calls each.
const WITH_VALUE: [(&str, &str); 7] = [
    ("-std=", "--std"),
    ("-march=", "--cpu"),
    ("-isystem", "--isystem"),
    ("-include", "--include"),
    ("-MF", "--MF"),
    ("-MT", "--MT"),
    ("-MQ", "--MQ"),
];

/// Takes the whole command line, and changes only that of `offload cc`.
pub fn respell(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    arguments.enumerate().scan(false, |in_options, (at, argument)| {
        *in_options = if at == 1 { argument == "cc" } else { *in_options && argument != "--" };
        Some(in_options.then(|| respelled(&argument)).flatten().unwrap_or(argument))
    })
}

fn respelled(argument: &OsStr) -> Option<OsString> {
    if SWITCHES.iter().any(|switch| argument == *switch) {
        return Some(OsString::from_iter(["-".as_ref(), argument]));
    } else if argument == "-W" {
        // Its old name, which must not take the next word for a value.
        return Some("-Wextra".into());
    }
    WITH_VALUE.iter().find_map(|(start, long)| {
        let value = OsStr::from_bytes(argument.as_bytes().strip_prefix(start.as_bytes())?);
        let is_joined = start.ends_with('=') || !value.is_empty();
        Some(OsString::from_iter([long.as_ref(), if is_joined { "=" } else { "" }.as_ref(), value]))
    })
}
