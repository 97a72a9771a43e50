//! Device code that is linked with the program: `-fgpu-rdc`.
//!
//! Each object carries its modules of IR in a section that the linker drops, and refers to an image
//! and to a handle for it under names of its own. At the link, all of those get one definition.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::{File, Object, ObjectSection, ObjectSymbol};
use offload_container::Member;

use super::DeviceCode;
use crate::Error;
use crate::front::Module;

/// Where clang's `-fembed-offload-object` puts its file.
const SECTION: &str = ".llvm.offloading";
/// The label of our members there, since OpenMP uses that section too. A change to what the
/// modules may assume needs a new version.
const TRIPLE: &str = "offload-hip-v1";
const IMAGE_SYMBOL: &str = "__hip_fatbin";
const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";

/// What the inputs of a link carry.
#[derive(Default)]
pub struct Relocatable {
    pub sources: Vec<DeviceCode>,
    symbols: Vec<String>,
}

impl DeviceCode {
    /// What to embed in the source's object.
    pub fn to_bytes(&self) -> Vec<u8> {
        let member = |(target, module): &(crate::Target, Module)| Member {
            triple: TRIPLE.into(),
            arch: target.to_string(),
            bytes: module.text.as_bytes().to_vec().into(),
        };
        offload_container::write(&self.modules.iter().map(member).collect::<Vec<_>>())
    }
}

impl Relocatable {
    /// Takes in an object, or all the objects of an archive. Other files are the linker's to judge.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let name = path.display().to_string();
        if let Some(archive) = bytes.strip_prefix(b"!<thin>\n") {
            // The linker reports a file that is missing.
            let read = |file| fs::read(path.with_file_name("").join(file)).unwrap_or_default();
            return files_of_thin(archive).try_for_each(|it| self.add_object(&name, &read(it)));
        }
        match bytes.strip_prefix(b"!<arch>\n") {
            Some(archive) => members(archive).try_for_each(|it| self.add_object(&name, it.1)),
            None => self.add_object(&name, bytes),
        }
    }

    fn add_object(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let Ok(object) = File::parse(bytes) else { return Ok(()) };
        let Some(section) = object.section_by_name(SECTION).and_then(|it| it.data().ok()) else {
            return Ok(());
        };
        let members = offload_container::members(section)
            .map_err(|cause| Error::Invalid(format!("cannot read '{name}': {cause}")))?;
        let first = self.sources.len();
        for member in members.into_iter().flatten().filter(|member| member.triple == TRIPLE) {
            let target = member.arch.parse()?;
            // `ld -r` joins the sections of several objects.
            if self.sources[first..].last().is_none_or(|code| code.modules[0].0 == target) {
                self.sources.push(DeviceCode { modules: Vec::new() });
            }
            let module =
                Module { name: name.into(), text: String::from_utf8_lossy(&member.bytes).into() };
            self.sources.last_mut().expect("one was added").modules.push((target, module));
        }
        let undefined = object.symbols().filter(ObjectSymbol::is_undefined);
        let is_wanted = |name: &&str| {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_plain && (name.starts_with(IMAGE_SYMBOL) || name.starts_with(HANDLE_SYMBOL))
        };
        self.symbols
            .extend(undefined.filter_map(|it| it.name().ok()).filter(is_wanted).map(String::from));
        Ok(())
    }

    /// Assembly that defines what the objects refer to. It includes the file `image`.
    pub fn definitions(&self, image: &str) -> String {
        let symbols = crate::distinct(self.symbols.iter());
        let labels = |start: &str| {
            symbols.iter().filter(|name| name.starts_with(start)).fold(
                String::new(),
                |mut text, name| {
                    let _ = writeln!(text, ".globl {name}\n.hidden {name}\n{name}:");
                    text
                },
            )
        };
        format!(
            ".section .hip_fatbin, \"a\"\n.balign 4096\n{}.incbin \"{image}\"\n\
             .bss\n.balign 8\n{}.zero 8\n.section .note.GNU-stack, \"\", @progbits\n",
            labels(IMAGE_SYMBOL),
            labels(HANDLE_SYMBOL)
        )
    }
}

/// A thin archive holds only its index and its list of names, each of which ends in a slash.
fn files_of_thin(archive: &[u8]) -> impl Iterator<Item = &OsStr> {
    let list = members(archive).take(2).filter(|(header, _)| header.starts_with(b"// "));
    let lines = list.flat_map(|(_, names)| names.split(|&byte| byte == b'\n'));
    lines.filter_map(|line| line.strip_suffix(b"/")).map(OsStr::from_bytes)
}

/// Each member of an archive has a header of 60 bytes, with its size in decimal, and an even place.
fn members(mut archive: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = archive.split_at_checked(60)?;
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim_end().parse().ok()?;
        archive = rest.get(size.next_multiple_of(2)..).unwrap_or_default();
        Some((header, rest.get(..size)?))
    })
}
