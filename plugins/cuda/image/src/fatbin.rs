//! Fatbins: a header, then members that each have a header and a payload. NVIDIA does not document
//! the layout; it is that which `fatbinary` of CUDA 12 and 13 writes.
//!
//! ```text
//! header  0: magic   4: u16 version   6: u16 header size   8: u64 size of the members
//! member  0: u16 kind   4: u32 header size   8: u64 payload size   16: u32 compressed size
//!         28: u32 sm   40: u64 flags   56: u64 expanded size
//! ```

use std::borrow::Cow;
use std::io::Read;

use offload_plugin_sdk::image::check_alone;
use offload_plugin_sdk::{Result, ensure, error};
use ruzstd::decoding::StreamingDecoder;

use crate::arch::{Arch, Code, Features};
use crate::field;

pub(crate) const MAGIC: &[u8] = b"\x50\xed\x55\xba";
const HEADER_SIZE: u64 = 16;
const MEMBER_HEADER_SIZE: u64 = 64;

const MAX_MEMBERS: usize = 4096;
const MAX_EXPANDED: u64 = 1 << 30;
/// No LZ4 block expands by more.
const MAX_LZ4_RATIO: usize = 255;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub(crate) struct Member<'a> {
    pub code: Code,
    pub arch: Arch,
    stored: &'a [u8],
    /// The method and the expanded size.
    compression: Option<(Method, u64)>,
}

#[derive(Clone, Copy)]
enum Method {
    Lz4,
    Zstd,
}

/// The cubins and PTX, of which there is at least one. The driver loads no other kind of member.
pub(crate) fn members(image: &[u8]) -> Result<Vec<Member<'_>>> {
    let version = field::<2>(image, 4)?;
    ensure!(version == 1, INVALID_BINARY, "the fatbin has version {version}; only 1 is known");
    let (mut rest, after) = payload(image, field::<2>(image, 6)?, HEADER_SIZE)?;
    check_alone("fatbin", image, image.len() - after.len())?;

    let mut members = Vec::new();
    while !rest.is_empty() {
        let (stored, after) = payload(rest, field::<4>(rest, 4)?, MEMBER_HEADER_SIZE)?;
        members.extend(Member::parse(rest, stored)?);
        ensure!(
            members.len() <= MAX_MEMBERS,
            INVALID_BINARY,
            "the fatbin has more than {MAX_MEMBERS} members, which is the limit"
        );
        rest = after;
    }
    ensure!(
        !members.is_empty(),
        INVALID_BINARY,
        "the fatbin holds neither a cubin nor PTX; code for link-time optimization has to be linked \
         first"
    );
    Ok(members)
}

/// What follows a header of either kind, and what follows that.
fn payload(record: &[u8], header_size: u64, least: u64) -> Result<(&[u8], &[u8])> {
    ensure!(
        header_size >= least,
        INVALID_BINARY,
        "the fatbin is damaged: a header has {header_size} bytes, not {least} or more"
    );
    let size = field::<8>(record, 8)?;
    let rest = record.get(header_size as usize..);
    rest.and_then(|rest| rest.split_at_checked(size.try_into().ok()?)).ok_or_else(|| {
        error!(
            INVALID_BINARY,
            "the fatbin is cut short or damaged: a header calls for {} bytes, and {} are left",
            header_size.saturating_add(size),
            record.len()
        )
    })
}

/// Refuses to expand these members if that would take too much.
pub(crate) fn check_expanded_size(members: &[Member]) -> Result<()> {
    let sizes = members.iter().filter_map(|member| member.compression).map(|(_, size)| size);
    let total = sizes.fold(0, u64::saturating_add);
    ensure!(
        total <= MAX_EXPANDED,
        INVALID_BINARY,
        "the fatbin expands to {total} bytes; the limit is {MAX_EXPANDED}"
    );
    Ok(())
}

impl<'a> Member<'a> {
    fn parse(header: &[u8], mut stored: &'a [u8]) -> Result<Option<Self>> {
        let code = match field::<2>(header, 0)? {
            KIND_PTX => Code::Ptx,
            KIND_CUBIN => Code::Cubin,
            _ => return Ok(None),
        };
        let flags = field::<8>(header, 40)?;
        let features = match flags & (FLAG_SPECIFIC | FLAG_FAMILY) {
            0 => Features::Baseline,
            FLAG_FAMILY => Features::Family,
            _ => Features::Specific,
        };
        let arch = Arch { sm: field::<4>(header, 28)? as u32, features };

        let method = match flags & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => return Ok(Some(Self { code, arch, stored, compression: None })),
            FLAG_LZ4 => Method::Lz4,
            _ => Method::Zstd,
        };
        stored = stored.get(..field::<4>(header, 16)? as usize).ok_or_else(|| {
            error!(INVALID_BINARY, "the fatbin is damaged: its {arch} {code} overruns its place")
        })?;
        let compression = Some((method, field::<8>(header, 56)?));
        Ok(Some(Self { code, arch, stored, compression }))
    }

    pub fn uncompressed(&self) -> Option<&'a [u8]> {
        self.compression.is_none().then_some(self.stored)
    }

    pub fn bytes(&self) -> Result<Cow<'a, [u8]>> {
        let Self { code, arch, stored, compression } = *self;
        let Some((method, size)) = compression else { return Ok(stored.into()) };
        check_expanded_size(std::slice::from_ref(self))?;
        // Memory follows the input or the output, so a false size costs nothing.
        let expanded = match method {
            Method::Lz4 => {
                let room = (size as usize).min(stored.len() * MAX_LZ4_RATIO);
                lz4_flex::block::decompress(stored, room).map_err(|cause| cause.to_string())
            }
            Method::Zstd => expand_zstd(stored, size + 1).map_err(|cause| cause.to_string()),
        };
        let cause = match expanded {
            Ok(expanded) if expanded.len() as u64 == size => return Ok(expanded.into()),
            Ok(_) => format!("it does not expand to the {size} bytes that it states"),
            Err(cause) => cause,
        };
        Err(error!(INVALID_BINARY, "the fatbin's compressed {arch} {code} is damaged: {cause}"))
    }
}

fn expand_zstd(stream: &[u8], limit: u64) -> std::io::Result<Vec<u8>> {
    let mut expanded = Vec::new();
    let decoder = StreamingDecoder::new(stream).map_err(std::io::Error::other)?;
    decoder.take(limit).read_to_end(&mut expanded)?;
    Ok(expanded)
}
