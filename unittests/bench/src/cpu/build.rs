//! Builds the kernels and the loops, and the table of how long building the kernels takes.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use offload_abi::{ProgramHandle, SymbolHandle};
use offload_cpu_image::Image;

use super::{KERNELS, apps, open};
use crate::Options;
use crate::client::Client;
use crate::table::{Row, Table, time_each};

pub const TABLE: Table = Table {
    name: "cpu-build",
    title: "Building for the CPU device",
    contenders: &["clang-22", "gcc"],
    rows: || {
        vec![
            Row::timed("the 14 kernels of kernels.c", None),
            Row::timed(format!("the {} kernels of apps.cpp", apps::COUNT), None),
        ]
    },
    prepare: |options, _| open(options)?.describe(),
    start: |_, folder, compiler| {
        Command::new(compiler).arg("--version").output().context("it is not installed")?;
        let (folder, compiler) = (folder.to_owned(), compiler.to_owned());
        Ok(Box::new(move |row| {
            let source = [KERNELS, apps::KERNELS][row];
            time_each(1, || image(&folder, source, &compiler).map(drop)).map(Some)
        }))
    },
    mean: None,
};

#[derive(Clone, Copy)]
pub struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! source {
    ($name:literal) => {
        Source { name: $name, text: include_str!($name) }
    };
}
pub(super) use source;

impl Source {
    fn write(self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(self.name);
        fs::write(&path, self.text)?;
        Ok(path)
    }
}

/// The highest level of an image's builds to use, and the same for the loops.
pub type Instructions = (u8, &'static str);
pub const NATIVE: Instructions = (u8::MAX, "-march=native");
pub const AVX2: Instructions = (3, "-march=x86-64-v3");

/// What `offload cc --target host` makes.
fn image(folder: &Path, source: Source, compiler: &str) -> Result<Vec<u8>> {
    let mut build = offload_device_bins::Options::default();
    build.host_compiler = Some(compiler.into());
    Ok(offload_device_bins::build(&source.write(folder)?, &["host".parse()?], &build)?.bytes)
}

/// Puts an image of each source into the folder, or else those of `--image`.
pub fn images(
    options: &Options,
    folder: &Path,
    sources: &[Source],
    compiler: &str,
    (level, _): Instructions,
) -> Result<()> {
    let read = |path: &PathBuf| fs::read(path).with_context(|| path.display().to_string());
    let images: Result<Vec<_>> = match &options.image[..] {
        [] => sources.iter().map(|&source| image(folder, source, compiler)).collect(),
        given => given.iter().map(read).collect(),
    };
    for (index, bytes) in images?.iter().enumerate() {
        let mut image = Image::read(bytes)?;
        image.builds.retain(|build| build.level <= level);
        fs::write(image_path(folder, index), image.write())?;
    }
    Ok(())
}

fn image_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("image-{index}"))
}

/// Builds `loops.so`, and `reference.so` without OpenMP and without vectors.
pub fn loops(folder: &Path, source: Source, compiler: &str, (_, flag): Instructions) -> Result<()> {
    let source = source.write(folder)?;
    let mut fast = vec!["-O3", flag, "-mprefer-vector-width=512", "-fno-math-errno", "-fopenmp"];
    fast.extend(compiler.starts_with("clang").then_some("-fveclib=libmvec"));
    for (library, flags) in [("loops.so", &fast[..]), ("reference.so", &["-O1"])] {
        let mut command = Command::new(compiler);
        command.args(flags).args(["-shared", "-fPIC"]).arg(&source).args(["-lm", "-o"]);
        let output = command.arg(folder.join(library)).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}

/// What [`images`] put into a folder.
pub struct Programs(Vec<ProgramHandle>);

impl Programs {
    pub fn load(client: &Client, folder: &Path) -> Result<Self> {
        let paths = (0..).map(|index| image_path(folder, index)).take_while(|path| path.exists());
        paths.map(|path| client.load(&fs::read(path)?)).collect::<Result<_>>().map(Self)
    }

    /// `None` if the images of `--image` lack it.
    pub fn kernel(&self, client: &Client, name: &CStr) -> Option<SymbolHandle> {
        self.0.iter().find_map(|&program| client.kernel(program, name).ok())
    }
}
