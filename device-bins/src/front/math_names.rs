//! The names of the dialect's `<math.h>`, which a source may also use for helpers of its own.

const MATH_HEADER: &str = include_str!("../../include/gpu/math.h");

pub(crate) fn is_in_math_header(word: &str) -> bool {
    let stems = [Some(word), word.strip_suffix('f')].into_iter().flatten();
    stems.filter(|stem| stem.len() > 2).any(|stem| {
        [format!("({stem}, "), format!("NAME({stem})")].iter().any(|it| MATH_HEADER.contains(it))
    })
}
