//! Parameters that are aligned to more than 16 bytes.
//!
//! ptxas aligns parameters within a constant bank, where the first starts at no rounder an address
//! than a multiple of 16 (0x210 on sm_90). So a wider one lies elsewhere than in a C struct. A cubin
//! does not tell alignments, so `offload cc` adds a global for each such parameter, whose size does.

use offload_plugin_sdk::Parameter;
use offload_plugin_sdk::image::GlobalEntry;

/// Up to this alignment, the driver's layout is that of a C struct.
pub const BUFFER_ALIGNMENT: usize = 16;
pub const ALIGNMENT_PREFIX: &str = "__offload_align_v1_";

/// The name of the global that is as large as a parameter's alignment.
pub fn alignment_symbol(kernel: &str, index: usize) -> String {
    format!("{ALIGNMENT_PREFIX}{index}_{kernel}")
}

/// Moves a kernel's parameters to their offsets in a C struct. Returns whether any is wide.
pub fn place_as_in_a_struct(
    kernel: &str,
    parameters: &mut [Parameter],
    globals: &[GlobalEntry],
) -> bool {
    let marks: Vec<_> = globals.iter().filter(|it| it.name.starts_with(ALIGNMENT_PREFIX)).collect();
    let (mut end, mut shift, mut is_any_wide) = (0usize, 0usize, false);
    for (index, parameter) in parameters.iter_mut().enumerate().filter(|_| !marks.is_empty()) {
        let name = alignment_symbol(kernel, index);
        let alignment =
            marks.iter().find(|it| it.name == name).and_then(|it| u16::try_from(it.size).ok());
        if let Some(offset) = alignment.and_then(|it| end.checked_next_multiple_of(it.into())) {
            // It is a multiple of 16, so the narrower ones that follow stay aligned.
            (shift, is_any_wide) = (offset.wrapping_sub(parameter.offset), true);
        }
        parameter.offset = parameter.offset.wrapping_add(shift);
        end = parameter.offset.saturating_add(parameter.size);
    }
    is_any_wide
}
