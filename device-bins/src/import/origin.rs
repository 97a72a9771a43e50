//! What a module says that it was made for. clang replaces that when it reads the module.

use crate::Target;
use crate::target::TargetKind;

/// Each is empty if the module does not say.
#[derive(Default)]
pub(super) struct Origin {
    triple: String,
    layout: String,
}

impl Origin {
    pub fn of(module: &[u8]) -> Self {
        let mut origin = Self::default();
        if let Some(stream) = bitstream(module) {
            origin.read_bitcode(Bits { bytes: stream, at: 0 });
            return origin;
        }
        for line in String::from_utf8_lossy(module).lines() {
            let mut parts = line.split('"');
            let key: String = parts.next().into_iter().flat_map(str::split_whitespace).collect();
            match (&*key, parts.next()) {
                ("targettriple=", Some(value)) => origin.triple = value.into(),
                ("targetdatalayout=", Some(value)) => origin.layout = value.into(),
                _ => {}
            }
        }
        origin
    }

    pub fn is_native(&self, target: Target) -> bool {
        match target.0 {
            TargetKind::Nvidia(_) => self.triple.starts_with("nvptx64"),
            TargetKind::Amd(_) => self.triple.starts_with("amdg"),
            TargetKind::Cpu | TargetKind::Vulkan => false,
        }
    }

    /// Sizes and offsets that were computed for another layout would be wrong.
    pub fn check(&self) -> Result<(), String> {
        let is_foreign = |part: &str| match part.split(':').collect::<Vec<_>>()[..] {
            ["E"] => true,
            ["p" | "p0", bits, ..] => bits != "64",
            _ => false,
        };
        match self.layout.split('-').find(|part| is_foreign(part)) {
            Some(part) => Err(format!(
                "its data layout has '{part}', but devices are little-endian with 64-bit pointers"
            )),
            None => Ok(()),
        }
    }

    /// Both records come before the module's first abbreviation, where this stops.
    fn read_bitcode(&mut self, mut bits: Bits) -> Option<()> {
        const ENTER_BLOCK: u64 = 1;
        const PLAIN_RECORD: u64 = 3;
        const MODULE_BLOCK: u64 = 8;
        const TRIPLE: u64 = 2;
        const LAYOUT: u64 = 3;

        let mut id_width = 2;
        loop {
            match bits.fixed(id_width)? {
                ENTER_BLOCK => {
                    let (block, inner_width) = (bits.variable(8)?, bits.variable(4)?);
                    bits.at = bits.at.next_multiple_of(32);
                    let words = bits.fixed(32)?;
                    if block == MODULE_BLOCK {
                        id_width = inner_width.min(32);
                    } else {
                        bits.at += 32 * words;
                    }
                }
                PLAIN_RECORD => {
                    let (code, length) = (bits.variable(6)?, bits.variable(6)?);
                    let letters = (0..length).map(|_| bits.variable(6).map(|it| it as u8 as char));
                    match (code, letters.collect::<Option<String>>()?) {
                        (TRIPLE, text) => self.triple = text,
                        (LAYOUT, text) => self.layout = text,
                        _ => {}
                    }
                }
                _ => return None,
            }
        }
    }
}

/// What follows the magic number of bitcode, which may have a wrapper around it.
fn bitstream(file: &[u8]) -> Option<&[u8]> {
    let start = match *file {
        [0xde, 0xc0, 0x17, 0x0b, _, _, _, _, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        _ => 0,
    };
    file.get(start as usize..)?.strip_prefix(b"BC\xc0\xde")
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: u64,
}

impl Bits<'_> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        let start = self.at;
        self.at += width;
        (start..self.at).rev().try_fold(0, |value, at| {
            Some(value << 1 | u64::from(self.bytes.get(at as usize / 8)? >> (at % 8) & 1))
        })
    }

    /// A number in chunks, whose top bit says that another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (mut value, more) = (0, 1 << (width - 1));
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }
}
