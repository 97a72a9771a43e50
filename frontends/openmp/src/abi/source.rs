//! The texts that name a construct's place and its items. A program has them if it was built with
//! `-g` or `-gline-tables-only`.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;

const UNKNOWN: &str = "unknown";

/// Fields between semicolons. Only the compiler makes one, and it lasts as long as the construct.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SourceText(*const c_char);

/// A text's fields. What the first two are depends on who wrote it, and for what.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub first: &'a str,
    pub second: &'a str,
    pub line: u32,
    pub column: u32,
}

impl SourceText {
    pub const NONE: Self = Self(std::ptr::null());

    pub fn get(&self) -> Option<Cow<'_, str>> {
        // SAFETY: it is null or the compiler's C string.
        Some(unsafe { CStr::from_ptr(self.0.as_ref()?) }.to_string_lossy())
    }

    /// The source's spelling of a list item.
    pub fn item(self) -> Option<String> {
        Fields::of(&self.get()?).item().map(String::from)
    }
}

impl<'a> Fields<'a> {
    /// A text without fields is a symbol's name.
    pub fn of(text: &'a str) -> Self {
        let mut fields = text.strip_prefix(';').unwrap_or(text).split(';');
        let mut text = || fields.next().filter(|field| !field.is_empty()).unwrap_or(UNKNOWN);
        let (first, second) = (text(), text());
        let [line, column] = [text(), text()].map(|number| number.parse().unwrap_or(0));
        Self { first, second, line, column }
    }

    /// clang writes an item's name and then its file, and flang the other way round.
    pub fn item(self) -> Option<&'a str> {
        const FORTRAN: [&str; 8] = ["f", "for", "fpp", "f77", "f90", "f95", "f03", "f08"];
        let ending = self.first.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_fortran = FORTRAN.iter().any(|known| known.eq_ignore_ascii_case(ending));
        let is_swapped = self.first.starts_with('/') || is_fortran && !self.second.contains('.');
        Some(if is_swapped { self.second } else { self.first }).filter(|&name| name != UNKNOWN)
    }
}

/// `ident_t`: where a construct is.
#[repr(C)]
pub struct Location {
    reserved: [i32; 4],
    text: SourceText,
}

pub struct Place {
    pub file: String,
    pub function: String,
    /// Zero if the program does not tell.
    pub line: u32,
    pub column: u32,
}

impl Place {
    /// What LLVM gives where no construct is the cause.
    pub fn of_runtime() -> Self {
        Self { file: "libomptarget".into(), ..Self::of(None) }
    }

    pub fn of(location: Option<&Location>) -> Self {
        let text = location.and_then(|location| location.text.get()).unwrap_or_default();
        let Fields { first, second, line, column } = Fields::of(&text);
        Self { file: first.into(), function: second.into(), line, column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str("at a construct that was compiled without -g"),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}
