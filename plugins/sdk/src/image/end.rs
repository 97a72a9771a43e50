//! Where an image ends, and what may come after it.

use crate::{Result, bail};

/// How the images and containers of every format start.
const SIGNATURES: [(&[u8], &str); 11] = [
    (b"\x7fELF", "an ELF file"),
    (b"\x50\xed\x55\xba", "a fatbin"),
    (b".version", "PTX"),
    (b"//", "PTX"),
    (b"OFFLDCPU", "a CPU image"),
    (b"\x03\x02\x23\x07", "a SPIR-V module"),
    (b"\x07\x23\x02\x03", "a SPIR-V module"),
    (b"BC\xc0\xde", "LLVM bitcode"),
    (b"\x10\xff\x10\xad", "an OffloadBinary container"),
    (b"__CLANG_OFFLOAD_BUNDLE__", "an offload bundle"),
    (b"CCOB", "a compressed offload bundle"),
];

/// Refuses an image that another one follows, since the second one's kernels would go missing.
///
/// A linker leaves images in a row, one for each source file, with zeros between them. Other bytes
/// after `end` are ignored, as drivers ignore them.
pub fn check_alone(format: &str, image: &[u8], end: usize) -> Result<()> {
    let after = image.get(end..).unwrap_or_default();
    let padding = after.iter().take_while(|&&byte| byte == 0 || byte.is_ascii_whitespace()).count();
    let starts = |(signature, _): &&(&[u8], _)| after[padding..].starts_with(signature);
    let Some((_, next)) = SIGNATURES.iter().find(starts) else { return Ok(()) };
    bail!(
        INVALID_BINARY,
        "the {format} is followed by {next} at offset {}; images in a row are separate programs, so \
         load each by itself or link their sources into one",
        end + padding
    )
}

/// Where the header's two tables end in a 64-bit little-endian ELF file. That is past the end of one
/// that is cut short.
pub fn elf_tables_end(file: &[u8]) -> usize {
    let table_end = |offset_at, sizes_at| {
        let size = field::<2>(file, sizes_at) * field::<2>(file, sizes_at + 2);
        field::<8>(file, offset_at).saturating_add(size)
    };
    table_end(32, 54).max(table_end(40, 58))
}

/// Where such a file's tables and sections end.
pub fn elf_end(file: &[u8]) -> usize {
    const NOBITS: usize = 8;
    // Some of the types that NVIDIA has above this take no room in the file either.
    const LOPROC: usize = 0x7000_0000;
    let table = file.get(field::<8>(file, 40)..).unwrap_or_default();
    let headers = table.chunks_exact(64).take(field::<2>(file, 60));
    let stored = headers
        .filter(|header| matches!(field::<4>(header, 4), kind @ ..=LOPROC if kind != NOBITS));
    let ends = stored.map(|header| field::<8>(header, 24).saturating_add(field::<8>(header, 32)));
    ends.fold(elf_tables_end(file), usize::max)
}

/// A little-endian field of `N` bytes, or zero if there is none.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> usize {
    let field = bytes.get(offset..offset + N).unwrap_or_default();
    field.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}
