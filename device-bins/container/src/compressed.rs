//! A compressed bundle:
//!
//! ```text
//! magic, u16 version, u16 method, file size (from v2), expanded size, u64 hash, the stream
//! ```
//!
//! The sizes have 32 bits up to version 2 and 64 bits in version 3.

use std::io::Read;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use offload_plugin_sdk::image::check_alone;
use offload_plugin_sdk::{Result, bail, ensure, error};
use ruzstd::decoding::StreamingDecoder;

use crate::reader::Reader;
use crate::{MAX_EXPANDED, Member, bundle};

pub(crate) const MAGIC: &[u8] = b"CCOB";
const FORMAT: &str = "compressed offload bundle";
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

pub(crate) fn read(image: &[u8]) -> Result<Vec<Member<'static>>> {
    let expanded = expand(image)?;
    let members = bundle::read(&expanded)?;
    let own =
        |Member { triple, arch, bytes }| Member { triple, arch, bytes: bytes.to_vec().into() };
    Ok(members.into_iter().map(own).collect())
}

fn expand(image: &[u8]) -> Result<Vec<u8>> {
    let mut header = Reader::new(FORMAT, image).at(MAGIC.len() as u64);
    let (version, method) = (header.number::<2>()?, header.number::<2>()?);
    let (file_size, size) = match version {
        1 => (image.len() as u64, header.number::<4>()?),
        2 => (header.number::<4>()?, header.number::<4>()?),
        3 => (header.number::<8>()?, header.number::<8>()?),
        _ => {
            bail!(INVALID_BINARY, "the {FORMAT} has version {version}; versions 1 to 3 can be read")
        }
    };
    let _hash = header.take(8)?;
    check_size(size)?;
    let mut stream = header.take(file_size.saturating_sub(header.position))?;

    // Memory grows with the output, so a false size costs nothing.
    let expanded = match method {
        ZLIB => expand_zlib(&mut stream, size + 1),
        ZSTD => expand_zstd(&mut stream, size + 1).map_err(|cause| cause.to_string()),
        _ => bail!(INVALID_BINARY, "the {FORMAT} uses method {method}, neither zlib nor zstd"),
    };
    let expanded =
        expanded.map_err(|cause| error!(INVALID_BINARY, "the {FORMAT} is damaged: {cause}"))?;
    ensure!(
        expanded.len() as u64 == size,
        INVALID_BINARY,
        "the {FORMAT} is damaged: it does not expand to the {size} bytes that it states"
    );
    // Only the stream tells where version 1 ends.
    let unread = if version == 1 { stream.len() } else { 0 };
    check_alone(FORMAT, image, header.position as usize - unread)?;
    Ok(expanded)
}

/// Stops soon after `limit` bytes. Like [`expand_zstd`], it leaves in `stream` what follows its end.
fn expand_zlib(stream: &mut &[u8], limit: u64) -> Result<Vec<u8>, String> {
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let (mut expanded, mut piece) = (Vec::new(), vec![0; 1 << 16]);
    while (expanded.len() as u64) < limit {
        let step = inflate(&mut state, stream, &mut piece, MZFlush::None);
        *stream = &stream[step.bytes_consumed..];
        expanded.extend_from_slice(&piece[..step.bytes_written]);
        match step.status {
            Ok(MZStatus::Ok) => {}
            Ok(MZStatus::StreamEnd) => break,
            _ => return Err("its zlib stream is cut short or invalid".into()),
        }
    }
    Ok(expanded)
}

fn expand_zstd(stream: &mut &[u8], limit: u64) -> std::io::Result<Vec<u8>> {
    let mut expanded = Vec::new();
    let decoder = StreamingDecoder::new(stream).map_err(std::io::Error::other)?;
    decoder.take(limit).read_to_end(&mut expanded)?;
    Ok(expanded)
}

fn check_size(size: u64) -> Result<()> {
    ensure!(
        size <= MAX_EXPANDED as u64,
        INVALID_BINARY,
        "the {FORMAT} expands to {size} bytes; the limit is {MAX_EXPANDED}"
    );
    Ok(())
}
