//! Builds `gpuintrin.h` sources in C or C++, and modules of LLVM IR, into an image for one or several targets.
//!
//! ```no_run
//! use offload_device_bins::{Options, Target, build};
//!
//! let targets: [Target; 2] = ["host".parse()?, "sm_90".parse()?];
//! let image = build("saxpy.c".as_ref(), &targets, &Options::default())?;
//! std::fs::write("saxpy.bin", image.bytes)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amdgpu;
mod clang;
mod cpu;
pub mod depfile;
mod error;
mod front;
mod gpu;
pub mod hip;
mod import;
mod ir;
mod job;
mod nvidia;
mod options;
mod parallel;
mod passed;
mod source;
mod target;
mod tool;
mod unit;
mod vulkan;

use std::collections::HashSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::ptr;

use offload_container::Member;

pub use error::Error;
use job::{Job, Report};
pub use options::{Emit, InstructionSet, Optimization, Options};
pub use source::{Language, Source};
pub use target::Target;
use target::TargetKind;
use unit::Unit;

/// What [`build`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    /// What `olCreateProgram` takes.
    pub bytes: Vec<u8>,
    /// The compilers' warnings, and notes about the build, each once.
    pub diagnostics: Vec<String>,
    /// How the build was done, such as which compiler each target got. `offload cc -v` prints them.
    pub remarks: Vec<String>,
    /// The source files and then their headers, each once. A build script watches these.
    pub files_read: Vec<PathBuf>,
}

/// Compiles one file, whose extension tells its language. See [`build_sources`].
pub fn build(source: &Path, targets: &[Target], options: &Options) -> Result<Image, Error> {
    build_sources(&[Source::file(source)], targets, options)
}

/// Compiles sources, and links them into one image.
///
/// One target gives that target's own format; several give an OffloadBinary container. A target
/// named twice counts once.
///
/// ```no_run
/// use offload_device_bins::{Options, Source, Target, build_sources};
///
/// let scale = Source::memory("scale.c", "float scale(float x) { return 2 * x; }");
/// let sources = [Source::file("kernels.cpp"), scale];
/// let image = build_sources(&sources, &[Target::HOST], &Options::default())?;
/// # Ok::<(), offload_device_bins::Error>(())
/// ```
pub fn build_sources(
    sources: &[Source],
    targets: &[Target],
    options: &Options,
) -> Result<Image, Error> {
    let targets = distinct(targets.iter().copied());
    if targets.is_empty() {
        return Err(Error::Invalid("no target was given".into()));
    } else if sources.is_empty() {
        return Err(Error::Invalid("no source was given".into()));
    }
    let programs: Vec<_> = targets.iter().map(|&target| (target, sources)).collect();
    build_each(&programs, options, targets.len() > 1)
}

/// Builds each target from its own sources. `portable` asks for a container.
fn build_each(
    programs: &[(Target, &[Source])],
    options: &Options,
    portable: bool,
) -> Result<Image, Error> {
    options.check()?;
    // Targets that have the same sources share the copies, since a pipe can be read only once.
    let (mut copies, mut units) = (Vec::new(), Vec::<(&[Source], _)>::new());
    for &(_, sources) in programs {
        if !units.iter().any(|(known, _)| ptr::eq(*known, sources)) {
            let directory = job::scratch()?;
            units.push((sources, Unit::all(sources, options, directory.path())?));
            copies.push(directory);
        }
    }
    let job = |&(target, sources): &(Target, &[Source])| {
        let own = units.iter().find(|(known, _)| ptr::eq(*known, sources));
        Job::new(&own.expect("all sources have units").1, target, options)
    };
    let jobs = programs.iter().map(job).collect::<Result<Vec<_>, _>>()?;

    let mut members = Vec::new();
    for (job, images) in jobs.iter().zip(parallel::map(&jobs, |job| compile(job, portable))) {
        members.extend(images?.into_iter().map(|bytes| Member {
            triple: job.target.triple(),
            arch: job.target.arch(),
            bytes: bytes.into(),
        }));
    }
    let bytes = if portable {
        offload_container::write(&members)
    } else {
        members.swap_remove(0).bytes.into_owned()
    };

    let reports: Vec<Report> = jobs.into_iter().map(Job::into_report).collect();
    let units = units.iter().flat_map(|(_, units)| units);
    let files = units.filter(|unit| !unit.is_copy).map(|unit| &unit.name);
    Ok(Image {
        bytes,
        diagnostics: distinct(reports.iter().flat_map(|it| &it.diagnostics).cloned()),
        remarks: reports.iter().flat_map(|it| &it.remarks).cloned().collect(),
        files_read: distinct(files.chain(reports.iter().flat_map(|it| &it.headers)).cloned()),
    })
}

fn compile(job: &Job, portable: bool) -> Result<Vec<Vec<u8>>, Error> {
    Ok(match job.target.0 {
        TargetKind::Cpu => vec![cpu::compile(job)?],
        TargetKind::Nvidia(sm) => nvidia::compile(job, sm, portable)?,
        TargetKind::Amd(gfx) => vec![amdgpu::compile(job, gfx)?],
        TargetKind::Vulkan => vec![vulkan::compile(job)?],
    })
}

/// The first of each value, in order.
fn distinct<T: Clone + Eq + Hash>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    values.filter(|value| seen.insert(value.clone())).collect()
}
