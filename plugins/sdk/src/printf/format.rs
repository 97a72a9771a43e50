//! Prints one record.
//!
//! The C library formats each conversion by itself. It never sees the kernel's own format, only one
//! that is rebuilt here to fit the value passed.

use std::ffi::{CString, c_int, c_longlong, c_void};
use std::slice::Iter;

use libc::{FILE, fprintf};

/// What may stand between `%` and the conversion. Kernels read formats the same way.
const MODIFIERS: &[u8] = b"-+ #.0123456789*hlLjzt";
/// The C library would take gigabytes for a width or precision that is garbage.
const MAX_FIELD: u32 = 1 << 16;

/// # Safety
/// `out` is an open stream.
pub unsafe fn print_to(record: &[u64], out: *mut FILE) {
    let mut words = record.iter();
    let format = text(&mut words);
    let mut rest = format.as_bytes();
    while !rest.is_empty() {
        let plain = rest.iter().position(|&byte| byte == b'%').unwrap_or(rest.len());
        let modifiers = rest.iter().skip(plain + 1).take_while(|byte| MODIFIERS.contains(byte));
        let length = rest.len().min(plain + modifiers.count() + 2);
        // SAFETY: the caller's promise.
        unsafe {
            write(&rest[..plain], out);
            convert(&rest[plain..length], &mut words, out);
        }
        rest = &rest[length..];
    }
}

/// Prints a conversion such as `%-5ld`, or if it is unknown or unfinished, its text.
unsafe fn convert(conversion: &[u8], words: &mut Iter<u64>, out: *mut FILE) {
    let [b'%', modifiers @ .., kind] = conversion else {
        // SAFETY: the caller's promise.
        return unsafe { write(conversion, out) };
    };
    let mut layout = String::from("%");
    for &modifier in modifiers.iter().filter(|modifier| !modifier.is_ascii_alphabetic()) {
        match (modifier == b'*').then(|| number(words) as i32) {
            None => layout.push(modifier.into()),
            // A negative precision counts as none.
            Some(..0) if layout.ends_with('.') => _ = layout.pop(),
            Some(number) => layout += &number.to_string(),
        }
    }
    // The kernel has cut a text to its precision, which may well be `INT_MAX`.
    let end = layout.find('.').filter(|_| *kind == b's').unwrap_or(layout.len());
    let layout = bounded(&layout[..end]);
    let format = |size: &str| {
        CString::new(format!("{layout}{size}{}", char::from(*kind))).expect("it has no NUL")
    };
    let is_wide = modifiers.iter().any(|modifier| b"lLjzt".contains(modifier));
    let halves = modifiers.iter().filter(|&&modifier| modifier == b'h').count().min(2);
    // SAFETY: each format has one conversion, for the type that is passed.
    unsafe {
        match kind {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_wide => {
                fprintf(out, format("ll").as_ptr(), number(words) as c_longlong)
            }
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                fprintf(out, format(&"hh"[..halves]).as_ptr(), number(words) as c_int)
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                fprintf(out, format("").as_ptr(), f64::from_bits(number(words)))
            }
            b'c' => fprintf(out, format("").as_ptr(), number(words) as c_int),
            b'p' => fprintf(out, format("").as_ptr(), number(words) as *const c_void),
            b's' => fprintf(out, format("").as_ptr(), text(words).as_ptr()),
            b'%' => libc::fputc(c_int::from(b'%'), out),
            _ => {
                words.next();
                write(conversion, out);
                0
            }
        };
    }
}

/// The layout with no number above [`MAX_FIELD`].
fn bounded(layout: &str) -> String {
    let mut bounded = String::new();
    let mut rest = layout;
    // A leading zero is a flag.
    while let Some(start) = rest.find(|c| matches!(c, '1'..='9')) {
        let after = rest[start..].trim_start_matches(|c: char| c.is_ascii_digit());
        let number = rest[start..rest.len() - after.len()].parse().unwrap_or(MAX_FIELD);
        bounded += &format!("{}{}", &rest[..start], number.min(MAX_FIELD));
        rest = after;
    }
    bounded + rest
}

unsafe fn write(bytes: &[u8], out: *mut FILE) {
    // SAFETY: the caller promises a stream.
    unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), out) };
}

fn number(words: &mut Iter<u64>) -> u64 {
    words.next().copied().unwrap_or(0)
}

/// Takes the words up to the one with a NUL.
fn text(words: &mut Iter<u64>) -> CString {
    let bytes = words.flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    CString::new(Vec::from_iter(bytes)).expect("it ends before a NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(text: &str) -> Vec<u64> {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
        bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    }

    fn printed(format: &str, arguments: &[u64]) -> String {
        let mut buffer = vec![0_u8; 1 << 17];
        // SAFETY: the stream writes into the buffer, and is closed before that is read.
        unsafe {
            let out = libc::fmemopen(buffer.as_mut_ptr().cast(), buffer.len(), c"w".as_ptr());
            print_to(&[&packed(format), arguments].concat(), out);
            libc::fclose(out);
        }
        std::ffi::CStr::from_bytes_until_nul(&buffer).unwrap().to_str().unwrap().into()
    }

    #[test]
    fn values_have_the_size_that_the_format_gives() {
        let minus_one = u64::from(u32::MAX);
        assert_eq!(printed("%d %ld %hhu %hx", &[minus_one; 4]), "-1 4294967295 255 ffff");
        assert_eq!(printed("%+.2Lf|%-3c|", &[1.5_f64.to_bits(), 65]), "+1.50|A  |");
    }

    #[test]
    fn stars_take_numbers() {
        let minus_three = u64::from(-3_i32 as u32);
        assert_eq!(
            printed("%*.*d|%*d|%.*d", &[5, 3, 7, minus_three, 8, minus_three, 9]),
            "  007|8  |9"
        );
    }

    #[test]
    fn fields_are_bounded() {
        let int_max = i32::MAX as u64;
        assert_eq!(printed("%.*f", &[int_max, 0]), format!("0.{}", "0".repeat(65536)));
        assert_eq!(printed("%099999999999d", &[7]), format!("{}7", "0".repeat(65535)));
        assert_eq!(printed("%*c", &[int_max + 1, 65]), format!("A{}", " ".repeat(65535)));
        let long = "a".repeat(70_000);
        assert_eq!(printed("%.*s", &[vec![int_max], packed(&long)].concat()), long);
    }

    #[test]
    fn texts_stay_text() {
        let arguments = [packed("%s%n%s%n"), vec![4]].concat();
        assert_eq!(printed("%s %d%%", &arguments), "%s%n%s%n 4%");
    }

    #[test]
    fn unknown_and_unfinished_conversions_are_printed_as_they_are() {
        assert_eq!(printed("%n %1$s %d %", &[1, 2, 3]), "%n %1$s 3 %");
        assert_eq!(printed("%-5l", &[]), "%-5l");
    }

    #[test]
    fn a_short_record_reads_as_zeros() {
        assert_eq!(printed("%d[%s]", &[]), "0[]");
    }
}
