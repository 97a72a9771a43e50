//! NVIDIA's image formats: cubins, PTX and fatbins.
//!
//! The driver is given an address and no size, and believes whatever the image says about its own
//! extent. So an image that is cut short must be caught here.

mod alignment;
mod arch;
mod cubin;
mod fatbin;
mod printf;
mod ptx;
mod ptx_lexer;

use std::borrow::Cow;

use offload_plugin_sdk::image::{self, Contents};
use offload_plugin_sdk::{Error, Result, bail, error};

pub use alignment::{ALIGNMENT_PREFIX, BUFFER_ALIGNMENT, alignment_symbol, place_as_in_a_struct};
use arch::Code;
pub use arch::{Arch, Capability, Features};
use cubin::Cubin;
use fatbin::Member;
pub use printf::{PRINT_COUNTERS_SYMBOL, PrintCounters, count_prints};
use ptx::Ptx;

/// In a module that defines this, every kernel's last parameter is the hidden `AssertSink`.
pub const ASSERT_SYMBOL: &str = "__offload_assert_v1";
/// How LLVM starts the names of the kernels that run constructors and destructors.
pub const LIFETIME_PREFIX: &str = "nvptx$device$";

/// How well the image suits the device; higher is better. It decompresses nothing.
pub fn check(image: &[u8], device: Capability) -> Result<u32> {
    let image = cubin::restored(image);
    match Image::parse(&image)?.ok_or_else(|| foreign(&image, device))? {
        Image::Single(single) => single.rank(device),
        Image::Fatbin(members) => {
            let (rank, member) = best_member(&members, device)?;
            if let Some(bytes) = member.uncompressed() {
                Single::parse_member(bytes)?.rank(device)?;
            }
            Ok(rank)
        }
    }
}

/// What to hand to the driver for an image that passed [`check`].
pub fn loadable(image: &[u8]) -> Cow<'_, [u8]> {
    if ptx::is_ptx(image) { ptx::as_c_string(image) } else { cubin::restored(image) }
}

/// The code that the device would run, in which the names of its symbols can be searched for.
/// `None` where decompressing it would cost more than a search can save.
pub fn searchable(image: &[u8], device: Capability) -> Option<Cow<'_, [u8]>> {
    const MAX_COMPRESSED: usize = 1 << 20;
    if !image.starts_with(fatbin::MAGIC) {
        return Some(image.into());
    }
    let members = fatbin::members(image).ok()?;
    let (_, member) = best_member(&members, device).ok()?;
    (member.uncompressed().is_some() || image.len() <= MAX_COMPRESSED)
        .then(|| member.bytes().ok())?
}

/// Every symbol of the code that the device would run, in the image's own order.
pub fn contents(image: &[u8], device: Capability) -> Result<Contents> {
    let image = cubin::restored(image);
    match Image::parse(&image)?.ok_or_else(|| foreign(&image, device))? {
        Image::Single(single) => single.rank(device).and_then(|_| single.contents()),
        Image::Fatbin(members) => member_contents(best_member(&members, device)?.1),
    }
}

/// The program's own kernels and globals, sorted by name, for each target in the image. `None`
/// means that the image is in none of NVIDIA's formats.
pub fn inspect(image: &[u8]) -> Result<Option<Vec<Contents>>> {
    let image = cubin::restored(image);
    let all = match Image::parse(&image)? {
        None => return Ok(None),
        Some(Image::Single(single)) => vec![single.contents()?],
        Some(Image::Fatbin(members)) => {
            fatbin::check_expanded_size(&members)?;
            members.iter().map(member_contents).collect::<Result<_>>()?
        }
    };
    Ok(Some(all.into_iter().map(without_internals).collect()))
}

/// The same as [`is_internal`] for a kernel. SYCL's are named as their types' information would be.
pub fn is_internal_kernel(name: &str) -> bool {
    !name.starts_with("_ZTS") && is_internal(name)
}

/// Whether a compiler or `offload cc` made this symbol, and not the program's author.
pub fn is_internal(name: &str) -> bool {
    const PREFIXES: &[&str] = &[
        // Constructors and destructors.
        LIFETIME_PREFIX,
        "__init_array_",
        "__fini_array_",
        // Literals and tables of nvcc and its math library.
        "$",
        "__unnamed_",
        "__cudart_",
    ];
    // LLVM names what it makes with dots (`.str`, `__const.f.table`), which PTX spells so.
    image::is_internal(name)
        || name.contains("_$_")
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

enum Image<'a> {
    Single(Single<'a>),
    Fatbin(Vec<Member<'a>>),
}

impl<'a> Image<'a> {
    fn parse(image: &'a [u8]) -> Result<Option<Self>> {
        if image.starts_with(fatbin::MAGIC) {
            return Ok(Some(Self::Fatbin(fatbin::members(image)?)));
        }
        Ok(Single::parse(image)?.map(Self::Single))
    }
}

/// The code for one target.
enum Single<'a> {
    Cubin(Cubin<'a>),
    Ptx(Ptx<'a>),
}

impl<'a> Single<'a> {
    fn parse(image: &'a [u8]) -> Result<Option<Self>> {
        Ok(if cubin::is_cubin(image) {
            Some(Self::Cubin(Cubin::parse(image)?))
        } else if ptx::is_ptx(image) {
            Some(Self::Ptx(Ptx::parse(image)?))
        } else {
            None
        })
    }

    fn parse_member(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes)?.ok_or_else(|| {
            error!(INVALID_BINARY, "the fatbin is damaged: a member is neither a cubin nor PTX")
        })
    }

    fn rank(&self, device: Capability) -> Result<u32> {
        let (code, arch) = match self {
            Self::Cubin(cubin) => (Code::Cubin, cubin.arch),
            Self::Ptx(ptx) => (Code::Ptx, ptx.arch),
        };
        arch.rank(code, device).ok_or_else(|| mismatch([(code, arch)], device))
    }

    fn contents(&self) -> Result<Contents> {
        match self {
            Self::Cubin(cubin) => cubin.contents(),
            Self::Ptx(ptx) => ptx.contents(),
        }
    }
}

fn member_contents(member: &Member) -> Result<Contents> {
    let contents = Single::parse_member(&member.bytes()?)?.contents()?;
    // Only the fatbin records that a cubin is for a family.
    Ok(Contents { target: member.arch.to_string(), ..contents })
}

/// The driver's choice: machine code before PTX, and the newest of either.
fn best_member<'a, 'b>(
    members: &'a [Member<'b>],
    device: Capability,
) -> Result<(u32, &'a Member<'b>)> {
    let ranked = members.iter().filter_map(|m| Some((m.arch.rank(m.code, device)?, m)));
    ranked
        .rev()
        .max_by_key(|&(rank, _)| rank)
        .ok_or_else(|| mismatch(members.iter().map(|member| (member.code, member.arch)), device))
}

fn mismatch(held: impl IntoIterator<Item = (Code, Arch)>, device: Capability) -> Error {
    let held: Vec<_> = held.into_iter().map(|(code, arch)| format!("{arch} {code}")).collect();
    error!(INVALID_BINARY, "the image holds {}, but {}", held.join(", "), device.needs())
}

/// The error for an image that is in none of NVIDIA's formats.
fn foreign(image: &[u8], device: Capability) -> Error {
    let what = match image {
        [] => "empty",
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            "LLVM bitcode, which has to be compiled to PTX or a cubin first"
        }
        [0xb1, 0x43, 0x62, 0x46, ..] => {
            "the wrapper that points to a fatbin, not the fatbin itself"
        }
        [0x7f, b'E', b'L', b'F', ..] => "an ELF file, but no whole cubin",
        _ => "not a cubin, PTX or a fatbin",
    };
    error!(INVALID_BINARY, "the image is {what}; {}", device.needs())
}

fn without_internals(mut contents: Contents) -> Contents {
    if contents.globals.iter().any(|global| global.name == ASSERT_SYMBOL) {
        for parameters in contents.kernels.iter_mut().flat_map(|kernel| &mut kernel.parameters) {
            parameters.pop();
        }
    }
    for kernel in &mut contents.kernels {
        let parameters = kernel.parameters.as_deref_mut().unwrap_or_default();
        place_as_in_a_struct(&kernel.name, parameters, &contents.globals);
    }
    contents.kernels.retain(|kernel| !is_internal_kernel(&kernel.name));
    contents.globals.retain(|global| !is_internal(&global.name));
    contents.kernels.sort_by(|a, b| a.name.cmp(&b.name));
    contents.globals.sort_by(|a, b| a.name.cmp(&b.name));
    contents
}

/// The little-endian field of `N` bytes at `offset`.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<u64> {
    let Some(field) = bytes.get(offset..).and_then(<[u8]>::first_chunk::<N>) else {
        bail!(
            INVALID_BINARY,
            "the image is cut short or damaged: a record ends after {} bytes",
            bytes.len()
        )
    };
    Ok(field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
