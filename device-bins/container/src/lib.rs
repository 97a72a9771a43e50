//! The containers that carry device code for several targets: LLVM's OffloadBinary, and the
//! bundles of `clang-offload-bundler`, compressed or not.
//!
//! A container's labels say what its writer was told. Whether a member suits a device is judged
//! from the member's own bytes, by the device's plugin.

mod bundle;
mod compressed;
mod offload_binary;
mod reader;

use std::borrow::Cow;
use std::collections::HashMap;

use offload_plugin_sdk::{Result, ensure};

pub use offload_binary::write;

/// The most members that a container may have.
pub const MAX_MEMBERS: usize = 4096;
/// The longest label of a member, in bytes.
pub const MAX_LABEL: usize = 1024;
/// The most bytes that a compressed bundle may expand to.
pub const MAX_EXPANDED: usize = 1 << 30;

/// The most bytes of any image.
const MAX_IMAGE: u64 = 4 << 30;

/// The code for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// Such as `nvptx64-nvidia-cuda`.
    pub triple: String,
    /// Such as `sm_90` or `gfx90a:xnack+`. It may be empty.
    pub arch: String,
    /// Never empty, and not aligned.
    pub bytes: Cow<'a, [u8]>,
}

/// The members in their order, without the empty ones, or `None` if `image` is no container.
///
/// A damaged container, or one past a limit, is `INVALID_BINARY`. So is any image of more than 4 GiB.
pub fn members(image: &[u8]) -> Result<Option<Vec<Member<'_>>>> {
    ensure!(
        image.len() as u64 <= MAX_IMAGE,
        INVALID_BINARY,
        "the image has {} bytes; the limit is {MAX_IMAGE}",
        image.len()
    );
    let mut members = if image.starts_with(offload_binary::MAGIC) {
        offload_binary::read(image)?
    } else if image.starts_with(bundle::MAGIC) {
        bundle::read(image)?
    } else if image.starts_with(compressed::MAGIC) {
        compressed::read(image)?
    } else {
        return Ok(None);
    };
    members.retain(|member| !member.bytes.is_empty());
    Ok(Some(members))
}

/// Refuses a container that holds several programs for one device, of which only one would load.
/// Joining containers makes such a one. `ranks` tell how well each member suits the device.
///
/// Members that differ in their label or their rank are taken for builds of the same program.
pub fn check_one_program(members: &[Member], ranks: &[Result<u32>]) -> Result<()> {
    let mut seen = HashMap::new();
    for (at, (Member { triple, arch, bytes }, rank)) in members.iter().zip(ranks).enumerate() {
        let Ok(rank) = rank else { continue };
        let first = *seen.entry((triple, arch, rank)).or_insert(at);
        ensure!(
            first == at || members[first].bytes == *bytes,
            INVALID_BINARY,
            "members {} and {} of the container are different programs for {}; load each by itself \
             or link their sources into one",
            first + 1,
            at + 1,
            format!("{triple} {arch}").trim_end()
        );
    }
    Ok(())
}

fn check_member_count(count: u64) -> Result<()> {
    ensure!(
        count <= MAX_MEMBERS as u64,
        INVALID_BINARY,
        "the container has {count} members or more; the limit is {MAX_MEMBERS}"
    );
    Ok(())
}

/// Each member is read in full, so members that share their bytes would multiply the work.
fn check_overlap<'a>(members: Vec<Member<'a>>, container: &[u8]) -> Result<Vec<Member<'a>>> {
    let total: u64 = members.iter().map(|member| member.bytes.len() as u64).sum();
    ensure!(
        total <= container.len() as u64,
        INVALID_BINARY,
        "the container is damaged: it has {} bytes, but its members overlap and have {total}",
        container.len()
    );
    Ok(members)
}

fn label(bytes: &[u8]) -> Result<String> {
    ensure!(
        bytes.len() <= MAX_LABEL,
        INVALID_BINARY,
        "a member of the container has a label of more than {MAX_LABEL} bytes"
    );
    Ok(String::from_utf8_lossy(bytes).into_owned())
}
