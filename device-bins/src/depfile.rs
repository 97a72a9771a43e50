//! Reads the rules of dependencies that compilers write for make.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The prerequisites in a compiler's one rule.
pub fn read(rule: &[u8]) -> Vec<PathBuf> {
    let start = rule.windows(2).position(|pair| matches!(pair, [b':', b' ' | b'\n']));
    let mut rest = start.map_or(&[][..], |colon| &rule[colon + 1..]);
    let mut names = vec![Vec::new()];
    while !rest.is_empty() {
        let name = names.last_mut().expect("there is always a name under way");
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (kept, letter, length) = match rest[slashes..] {
            // Backslashes are doubled only before a blank.
            [blank @ (b' ' | b'\t'), ..] => (slashes / 2, (slashes % 2 == 1).then_some(blank), 1),
            [b'\n', ..] => (slashes.saturating_sub(1), None, 1),
            [b'#', ..] => (slashes.saturating_sub(1), Some(b'#'), 1),
            [b'$', b'$', ..] => (slashes, Some(b'$'), 2),
            [letter, ..] => (slashes, Some(letter), 1),
            [] => (slashes, None, 0),
        };
        name.extend(std::iter::repeat_n(b'\\', kept).chain(letter));
        if letter.is_none() {
            names.push(Vec::new());
        }
        rest = &rest[slashes + length..];
    }
    names.retain(|name| !name.is_empty());
    names.into_iter().map(|name| OsString::from_vec(name).into()).collect()
}
