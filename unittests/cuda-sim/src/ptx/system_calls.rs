//! The functions that the driver gives to kernels: `vprintf`, `__assertfail`, `malloc` and `free`.

use super::address_space::{AddressSpace, Cell};
use super::program::{Signature, Space, SystemCall};
use super::thread::Thread;
use crate::memory::{Kind, Region};
use crate::status::{Result, Status};
use std::ffi::CString;

/// Reads a kernel's memory through generic addresses.
struct Reader<'r, 'l> {
    memory: &'r mut AddressSpace<'l>,
    stack: &'r mut [u8],
}

impl SystemCall {
    pub fn named(name: &str) -> Option<Self> {
        let calls = [
            ("vprintf", Self::Printf),
            ("__assertfail", Self::AssertFail),
            ("malloc", Self::Malloc),
            ("free", Self::Free),
        ];
        calls.into_iter().find(|call| call.0 == name).map(|call| call.1)
    }

    /// `variables` is the address of the caller's frame, which holds the arguments and takes the
    /// result.
    pub fn run(
        self,
        thread: &mut Thread,
        site: &Signature,
        variables: usize,
        memory: &mut AddressSpace,
    ) -> Result {
        let mut arguments = [0; 4];
        for (argument, slot) in arguments.iter_mut().zip(&site.parameters) {
            *argument = Cell::Private(&mut thread.stack[slot.range(variables)]).load();
        }
        let (context, [bx, by, bz], [tx, ty, tz]) = (memory.context, thread.group, thread.id());
        let mut reader = Reader { memory, stack: &mut thread.stack };
        let result = match self {
            Self::Printf if arguments[0] == 0 => u64::MAX,
            Self::Printf => {
                let (text, count, cut) = reader.format(arguments[0], arguments[1])?;
                context.print(&text, cut);
                count
            }
            Self::AssertFail => {
                let mut text = |index: usize| {
                    reader.string(arguments[index]).map(|text| text.to_string_lossy().into_owned())
                };
                let (condition, file, line, function) =
                    (text(0)?, text(1)?, arguments[2], text(3)?);
                context.output.lock().assertions += &format!(
                    "{file}:{line}: {function}: block: [{bx},{by},{bz}], thread: [{tx},{ty},{tz}] Assertion `{condition}` failed.\n"
                );
                return Err(Status::ASSERT);
            }
            Self::Malloc => {
                Region::allocate(Kind::Device, arguments[0] as usize, context.owner(), true)
                    .map_or(0, |region| context.heap.lock().push_mut(region).address)
            }
            Self::Free => {
                context.heap.lock().retain(|region| region.address != arguments[0]);
                0
            }
        };
        Cell::Private(&mut thread.stack[site.result.range(variables)]).store(result)
    }
}

/// Formats one value with the C library.
macro_rules! format_in_c {
    ($specification:expr, $value:expr) => {{
        let (specification, value) =
            (CString::new($specification).expect("it came from a C string"), $value);
        let mut text = Vec::<u8>::new();
        loop {
            // SAFETY: the length is the buffer's, and the one conversion in the specification takes
            // a `value`.
            let length = unsafe {
                libc::snprintf(text.as_mut_ptr().cast(), text.len(), specification.as_ptr(), value)
            };
            let length = usize::try_from(length).unwrap_or(0);
            if length < text.len() {
                text.truncate(length);
                break text;
            }
            text.resize(length + 1, 0);
        }
    }};
}

impl Reader<'_, '_> {
    fn load(&mut self, address: u64, size: usize) -> Result<u64> {
        Ok(self.memory.cell(self.stack, Space::Generic, address, size, 1)?.load())
    }

    fn string(&mut self, address: u64) -> Result<CString> {
        if address == 0 {
            return Ok(c"(null)".into());
        }
        let mut bytes = Vec::new();
        while let Some(byte) =
            std::num::NonZero::new(self.load(address + bytes.len() as u64, 1)? as u8)
        {
            bytes.push(byte);
        }
        Ok(bytes.into())
    }

    /// Returns the text and the number of arguments that it took.
    /// The last result is the bytes of strings that a precision cut off.
    fn format(&mut self, format: u64, mut arguments: u64) -> Result<(Vec<u8>, u64, usize)> {
        let (mut text, mut count, mut cut) = (Vec::new(), 0, 0);
        let mut next = |reader: &mut Self, size: usize| {
            let address = arguments.wrapping_add(size as u64 - 1) & !(size as u64 - 1);
            (arguments, count) = (address.wrapping_add(size as u64), count + 1);
            reader.load(address, size)
        };
        let mut bytes = self.string(format)?.into_bytes().into_iter();
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                text.push(byte);
                continue;
            }
            let (mut specification, mut is_long, mut shortening) = (String::from("%"), false, "");
            for letter in bytes.by_ref().map(char::from) {
                let converted = match letter {
                    '0'..='9' | '-' | '+' | ' ' | '#' | '.' => {
                        specification.push(letter);
                        continue;
                    }
                    '*' => {
                        specification += &(next(self, 4)? as i32).to_string();
                        continue;
                    }
                    'l' | 'z' | 'j' | 't' | 'h' => {
                        is_long = letter != 'h';
                        shortening = if shortening.is_empty() { "h" } else { "hh" };
                        continue;
                    }
                    'd' | 'i' | 'u' | 'o' | 'x' | 'X' if is_long => {
                        format_in_c!(format!("{specification}ll{letter}"), next(self, 8)?)
                    }
                    'd' | 'i' | 'u' | 'o' | 'x' | 'X' => format_in_c!(
                        format!("{specification}{shortening}{letter}"),
                        next(self, 4)? as u32
                    ),
                    'c' => format_in_c!(specification + "c", next(self, 4)? as u32),
                    'p' => format_in_c!(specification + "p", next(self, 8)? as *const u8),
                    'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => format_in_c!(
                        format!("{specification}{letter}"),
                        f64::from_bits(next(self, 8)?)
                    ),
                    's' => {
                        let string = next(self, 8).and_then(|address| self.string(address))?;
                        let shown: Vec<u8> = format_in_c!(specification + "s", string.as_ptr());
                        cut += string.count_bytes().saturating_sub(shown.len());
                        shown
                    }
                    '%' => b"%".into(),
                    _ => format!("{specification}{letter}").into(),
                };
                text.extend(converted);
                break;
            }
        }
        Ok((text, count, cut))
    }
}
