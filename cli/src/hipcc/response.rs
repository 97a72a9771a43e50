//! Files of options, as in `@objects.rsp`, which build systems write for long command lines.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::Result;

const MAX_DEPTH: usize = 16;

pub fn expand(mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    for _ in 0..MAX_DEPTH {
        if !arguments.iter().any(|word| word.as_bytes().starts_with(b"@")) {
            return Ok(arguments);
        }
        for word in std::mem::take(&mut arguments) {
            match word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes) {
                None => arguments.push(word),
                Some(path) => arguments.extend(split(
                    &fs::read(path)
                        .map_err(|cause| format!("cannot read '{}': {cause}", path.display()))?,
                )),
            }
        }
    }
    Err(format!("files of options name each other more than {MAX_DEPTH} deep").into())
}

/// Blanks end a word, unless they are in quotes or follow a backslash.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
