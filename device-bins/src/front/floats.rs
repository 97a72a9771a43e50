//! From version 23 on, LLVM spells out NaNs and infinities, and writes a `half` in decimal. This
//! turns such numbers back into their bits.

use crate::import::text::{masked, splice};

/// The bits of a type, and how many of them are its fraction.
type Format = (u32, u32);
const HALF: Format = (16, 10);

pub(crate) fn in_hexadecimal(module: &str) -> String {
    let code = masked(module);
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_.$-+%@!".contains(c);
    let (mut edits, mut format, mut at) = (Vec::new(), None, 0);
    for word in code.split(|c| !is_in_word(c)) {
        let (start, mut end) = (at, at + word.len());
        at = end + 1;
        // A number has the type that was named last.
        match word {
            "half" => format = Some(HALF),
            "float" => format = Some((32, 23)),
            "double" => format = Some((64, 52)),
            "bfloat" | "x86_fp80" | "fp128" => format = None,
            _ => {}
        }
        if word.ends_with("nan") && code[end..].starts_with("(0x") {
            end += code[end..].find(')').map_or(0, |last| last + 1);
        }
        if let Some(format) = format
            && let Some(bits) = bits_of(&code[start..end], format)
        {
            edits.push((start..end, format!("f0x{bits:00$X}", format.0 as usize / 4)));
        }
    }
    splice(module, edits)
}

fn bits_of(number: &str, format @ (size, fraction): Format) -> Option<u64> {
    let sign = u64::from(number.starts_with('-')) << (size - 1);
    let infinity = u64::MAX >> (65 - size) >> fraction << fraction;
    let quiet = 1 << (fraction - 1);
    let payload = |text: &str| u64::from_str_radix(text.strip_suffix(')')?, 16).ok();
    let named = number.strip_prefix(['+', '-']).map(|it| it.split_once("(0x").unwrap_or((it, "")));
    let magnitude = match named {
        Some(("inf", _)) => infinity,
        Some(("qnan", _)) => infinity | quiet,
        Some(("nan", rest)) => infinity | quiet | payload(rest)?,
        Some(("snan", rest)) => infinity | payload(rest)?,
        _ if format == HALF && number.contains('.') => {
            nearest_half(number.parse::<f64>().ok()?.abs())
        }
        _ => return None,
    };
    Some(sign | magnitude)
}

/// Rounding up may carry into the exponent, and subnormal numbers share the lowest.
fn nearest_half(size: f64) -> u64 {
    let exponent = (size.log2().floor() as i32).max(-14);
    (((exponent + 14) as u64) << 10) + (size * 2f64.powi(10 - exponent)).round() as u64
}

#[cfg(test)]
mod tests {
    use super::in_hexadecimal;

    #[test]
    fn numbers_become_their_bits() {
        for (spelled, bits) in [
            ("fadd float %inf, +qnan", "fadd float %inf, f0x7FC00000"),
            ("[float -nan(0x5), float +snan(0x7)]", "[float f0xFFC00005, float f0x7F800007]"),
            ("f(double -inf, half +inf)", "f(double f0xFFF0000000000000, half f0x7C00)"),
            ("phi half [ 1.099610e+00, %a.1 ]", "phi half [ f0x3C66, %a.1 ]"),
            ("half 6.550400e+04, half -5.960460e-08", "half f0x7BFF, half f0x8001"),
            ("half 0.000000e+00, half 1.220700e-04", "half f0x0000, half f0x0800"),
        ] {
            assert_eq!(in_hexadecimal(spelled), bits);
        }
    }

    #[test]
    fn the_rest_stays() {
        let text = r#"half 0xH3C00, i32 -1, float 1.500000e+00, c"float +qnan" ; half 1.0"#;
        assert_eq!(in_hexadecimal(text), text);
    }
}
