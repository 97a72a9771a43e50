//! Finds the end of an image, which HIP gives only by its address.

use std::ffi::CStr;

use crate::abi::*;
use crate::error::Result;

/// # Safety
/// The address is null, or that of a whole image or of text, which lives as long as the result.
pub unsafe fn at(address: Address) -> Result<&'static [u8]> {
    ensure!(address != 0, hipErrorInvalidValue);
    let size = Image(address as *const u8).size();
    ensure!(size <= u64::from(u32::MAX), hipErrorInvalidImage);
    // SAFETY: the caller vouches for the image, and so for the size that it tells.
    Ok(unsafe { std::slice::from_raw_parts(address as *const u8, size as usize) })
}

/// It reads only what the format says is there.
#[derive(Clone, Copy)]
struct Image(*const u8);

impl Image {
    fn skip(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes as usize))
    }

    fn number(self, offset: u64, bytes: u64) -> u64 {
        // SAFETY: the caller of `at` vouches for the image.
        (0..bytes)
            .rev()
            .fold(0, |sum, at| sum << 8 | u64::from(unsafe { *self.skip(offset + at).0 }))
    }

    /// Stops at the first difference, and so within a shorter text.
    fn starts_with(self, magic: &[u8]) -> bool {
        magic.iter().zip(0..).all(|(&byte, at)| self.number(at, 1) == byte.into())
    }

    fn size(self) -> u64 {
        const BINARY: &[u8] = b"\x10\xff\x10\xad";
        if self.starts_with(BINARY) {
            // `offload hipcc` ends the row of binaries with zeros.
            let mut end: u64 = 0;
            while end < 1 << 32 && self.skip(end).starts_with(BINARY) && self.number(end + 8, 8) > 0
            {
                end = end.saturating_add(self.number(end + 8, 8));
            }
            end
        } else if self.starts_with(b"\x7fELF\x02") {
            self.elf_size()
        } else if self.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") {
            self.bundle_size()
        } else if self.starts_with(b"CCOB") {
            // A compressed bundle, whose third version has a wider size.
            self.number(8, if self.number(4, 2) < 3 { 4 } else { 8 })
        } else if self.starts_with(b"\x50\xed\x55\xba") {
            // NVIDIA's fatbin: a header, and what follows it.
            self.number(6, 2).saturating_add(self.number(8, 8))
        } else {
            // SAFETY: what is in no other format is PTX, which ends in a NUL.
            unsafe { CStr::from_ptr(self.0.cast()) }.count_bytes() as u64
        }
    }

    fn elf_size(self) -> u64 {
        const NO_BITS: u64 = 8;
        let table = |start: u64, at: u64| {
            (self.number(start, 8), self.number(at, 2), self.number(at + 2, 2))
        };
        let mut end = 64;
        for ((start, step, count), offset_at) in [(table(32, 54), 8), (table(40, 58), 24)] {
            end = end.max(start.saturating_add(step * count));
            for entry in (0..count).map(|index| self.skip(start).skip(index * step)) {
                let is_section = offset_at == 24;
                if !(is_section && entry.number(4, 4) == NO_BITS) {
                    end = end.max(entry.number(offset_at, 8).saturating_add(entry.number(32, 8)));
                }
            }
        }
        end
    }

    fn bundle_size(self) -> u64 {
        let (mut entry, mut end) = (self.skip(32), 32);
        for _ in 0..self.number(24, 8) {
            end = end.max(entry.number(0, 8).saturating_add(entry.number(8, 8)));
            entry = entry.skip(24).skip(entry.number(16, 8));
        }
        end
    }
}
