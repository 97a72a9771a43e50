//! The binary bundles of `clang-offload-bundler`, which hipcc writes:
//!
//! ```text
//! header  magic, u64 entry count
//! entry   u64 offset, u64 size, u64 length of the id, the id
//! ```

use offload_plugin_sdk::image::check_alone;
use offload_plugin_sdk::{Result, ensure};

use crate::reader::Reader;
use crate::{Member, check_member_count, check_overlap, label};

pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const FORMAT: &str = "offload bundle";

pub(crate) fn read(image: &[u8]) -> Result<Vec<Member<'_>>> {
    let mut reader = Reader::new(FORMAT, image);
    ensure!(
        reader.take(MAGIC.len() as u64)? == MAGIC,
        INVALID_BINARY,
        "the compressed offload bundle holds something other than a bundle"
    );
    let count = reader.number::<8>()?;
    check_member_count(count)?;
    let mut end = 0;
    let members = (0..count)
        .map(|_| {
            let (offset, size) = (reader.number::<8>()?, reader.number::<8>()?);
            let id_length = reader.number::<8>()?;
            let (triple, arch) = split_id(&label(reader.take(id_length)?)?);
            let bytes = reader.at(offset).take(size)?.into();
            end = end.max(offset + size);
            Ok(Member { triple, arch, bytes })
        })
        .collect::<Result<_>>()?;
    check_alone(FORMAT, image, end.max(reader.position) as usize)?;
    check_overlap(members, image)
}

/// Splits `KIND-ARCH-VENDOR-OS-ENVIRONMENT-PROCESSOR` into a triple and a processor. Either of the
/// last two fields may be empty, and older bundlers leave the environment out altogether.
fn split_id(id: &str) -> (String, String) {
    let mut fields = id.splitn(5, '-').skip(1);
    let mut triple: Vec<_> = fields.by_ref().take(3).collect();
    let rest = fields.next().unwrap_or_default();
    let (environment, processor) = if rest.starts_with("gfx") || rest.starts_with("sm_") {
        ("", rest)
    } else {
        rest.split_once('-').unwrap_or((rest, ""))
    };
    if !matches!(environment, "" | "unknown") {
        triple.push(environment);
    }
    (triple.join("-"), processor.into())
}
