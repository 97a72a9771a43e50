//! What `offload cc --target host` writes and the CPU device loads.
//!
//! An image is a header, then an [`Image`] in postcard's encoding:
//!
//! | offset | size | field |
//! |---|---|---|
//! | 0 | 8 | `OFFLDCPU` |
//! | 8 | 4 | [`VERSION`] |
//! | 12 | 4 | the CRC-32 of the rest |
//! | 16 | 8 | the length of the rest |
//!
//! The version also covers how compiled code and the device call each other, which
//! `device-bins/include/cpu/offload/abi.h` describes.

mod contents;
pub mod openmp;
mod segments;
mod version1;

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

pub use contents::{inspect, parameters, read};
pub use segments::{Segment, segments};

/// The name that `offload cc --target` takes, and that the device reports.
pub const TARGET: &str = "host";

pub const VERSION: u32 = 2;
const MAGIC: &[u8; 8] = b"OFFLDCPU";

/// The most shared memory that one group may use, static and dynamic together.
pub const MAX_SHARED: u32 = 256 << 10;

/// How far code may read, and write back, beyond either end of a group's memory.
pub const OVERREACH: usize = 1 << 10;

/// The most work-items in a group.
pub const MAX_GROUP_SIZE: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image<'a, K = Kernel> {
    /// As [`std::env::consts::ARCH`] spells it.
    pub architecture: &'a str,
    pub kernels: Vec<K>,
    pub globals: Vec<Global>,
    /// The same program for each instruction set, the most widely usable first.
    #[serde(borrow)]
    pub builds: Vec<Build<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub role: Role,
    pub parameters: Vec<Parameter>,
    pub static_shared: u32,
    pub max_group_size: u32,
    pub method: Method,
    /// Why it has that method, for people to read.
    pub reason: String,
    /// It may write to the standard output.
    pub prints: bool,
}

/// How a group's work-items run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// From barrier to barrier, this many at a time.
    Lockstep { width: u32 },
    /// One after another, each to its end.
    Loop,
    /// Each on a stack of its own, which the device provides.
    Stacks,
    /// In lockstep or in a loop: version 1 does not tell which.
    WithoutStacks,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lockstep { width: 1 } => "scalar lockstep",
            Self::Lockstep { .. } => "lockstep",
            Self::Loop => "loop",
            Self::Stacks => "stacks",
            Self::WithoutStacks => "lockstep or loop",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    User,
    Constructor,
    Destructor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    pub size: u64,
}

/// A shared object, and where the kernels and globals lie from its load address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build<'a> {
    /// The micro-architecture level that it needs: 3 stands for x86-64-v3.
    pub level: u8,
    /// In the order of [`Image::kernels`].
    pub entries: Vec<u64>,
    /// In the order of [`Image::globals`].
    pub globals: Vec<u64>,
    /// The bytes of group memory that precede dynamic shared memory.
    pub group_memory: u32,
    #[serde(serialize_with = "as_bytes")]
    pub object: &'a [u8],
}

fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the image is not for the CPU device; build one with `offload cc --target host`")]
    Foreign,
    #[error("the CPU image has format version {0}, but this runtime reads versions 1 to {VERSION}")]
    Version(u32),
    #[error("the CPU image is cut short: it has {actual} bytes and needs {needed}")]
    Truncated { actual: usize, needed: u64 },
    #[error("the CPU image is damaged: {0}")]
    Damaged(&'static str),
}

impl<'a> Image<'a> {
    /// Bytes after the image's end, such as padding, are ignored.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::read_with_size(bytes).map(|(image, _)| image)
    }

    fn read_with_size(bytes: &'a [u8]) -> Result<(Self, usize), Error> {
        const HEADER: u64 = 24;
        let truncated = |needed| Error::Truncated { actual: bytes.len(), needed };
        let rest = bytes.strip_prefix(MAGIC).ok_or(Error::Foreign)?;
        let (version, rest) = rest.split_first_chunk().ok_or(truncated(HEADER))?;
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            return Err(Error::Version(version));
        }
        let (checksum, rest) = rest.split_first_chunk().ok_or(truncated(HEADER))?;
        let (length, rest) = rest.split_first_chunk().ok_or(truncated(HEADER))?;
        let length = u64::from_le_bytes(*length);
        let body = usize::try_from(length).ok().and_then(|length| rest.get(..length));
        let body = body.ok_or(truncated(length.saturating_add(HEADER)))?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(Error::Damaged("its checksum does not match"));
        }
        let image: Self =
            if version == 1 { version1::read(body) } else { postcard::from_bytes(body) }
                .map_err(|_| Error::Damaged("its table is unreadable"))?;
        let is_complete = |build: &Build| {
            build.entries.len() == image.kernels.len() && build.globals.len() == image.globals.len()
        };
        if !image.builds.iter().all(is_complete) {
            return Err(Error::Damaged("its table and its code list different symbols"));
        }
        Ok((image, HEADER as usize + body.len()))
    }

    pub fn write(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("every field has an encoding");
        let checksum = crc32fast::hash(&body).to_le_bytes();
        let length = (body.len() as u64).to_le_bytes();
        [&MAGIC[..], &VERSION.to_le_bytes(), &checksum, &length, &body].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Image<'static> {
        let build = Build {
            level: 1,
            entries: vec![],
            globals: vec![64],
            group_memory: 0,
            object: b"code",
        };
        let globals = vec![Global { name: "counter".into(), size: 4 }];
        Image { architecture: "x86_64", kernels: vec![], globals, builds: vec![build] }
    }

    #[test]
    fn reads_what_it_wrote_despite_padding() {
        let mut bytes = sample().write();
        bytes.extend([0; 7]);
        assert_eq!(Image::read(&bytes), Ok(sample()));
    }

    #[test]
    fn refuses_every_prefix_and_every_flipped_bit() {
        let bytes = sample().write();
        for index in 0..bytes.len() {
            assert!(Image::read(&bytes[..index]).is_err(), "{index} bytes");
            for bit in 0..8 {
                let mut bytes = bytes.clone();
                bytes[index] ^= 1 << bit;
                assert!(Image::read(&bytes).is_err(), "byte {index}, bit {bit}");
            }
        }
    }

    #[test]
    fn names_an_unknown_version() {
        let mut bytes = sample().write();
        bytes[8] = 9;
        assert_eq!(Image::read(&bytes), Err(Error::Version(9)));
    }
}
