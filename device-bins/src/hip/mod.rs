//! Builds the device side of single-source HIP, for `offload hipcc`.
//!
//! clang reads a source once for each target, and what it makes of the device code is [`adapt`]ed
//! to the conventions for LLVM IR. From there on the build is that of `offload cc`. The HIP headers
//! only declare the dialect's functions, so they are supplied as they are to any other language.
//!
//! clang has no HIP mode for the CPU or for Vulkan. Those take the IR for NVIDIA's triple, which
//! has the host's types and passes structs as the conventions ask; the headers then use nothing
//! that only NVIDIA's GPUs have.

mod adapt;
mod arithmetic;
mod relocatable;
mod volatile;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use offload_amdgpu_image::TargetId;
use offload_cuda_image::Arch;
pub use relocatable::Relocatable;

use crate::clang::{self, Needs};
use crate::front::{self, Module};
use crate::target::TargetKind;
use crate::{
    Error, Image, Options, Source, Target, amdgpu, depfile, nvidia, parallel, passed, tool,
};

const OLDEST_CLANG: u32 = 22;

/// Gives every source the attributes and the device's C library.
const PRELUDE: &str = "hip/device/prelude.h";

/// What clang is told that the CPU and Vulkan are.
const STAND_IN: &str = "sm_70";

/// The clang that reads HIP, and what it builds for.
pub struct Toolchain {
    clang: PathBuf,
    headers: PathBuf,
    targets: Vec<Target>,
    wrappers: OnceLock<PathBuf>,
}

/// The device code of one source, as a module of IR for each of its targets.
pub struct DeviceCode {
    modules: Vec<(Target, Module)>,
}

/// What a source's device code is for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Purpose {
    /// Other sources may use its functions and variables: `-fgpu-rdc`.
    pub is_relocatable: bool,
    /// No host code goes with it, so the image has to hold the initial values of managed variables.
    pub is_module: bool,
}

/// Which headers belong in a list of the files that a source needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    pub has_system_headers: bool,
    /// Those that are not found are taken to be generated, and are no error: `-MG`.
    pub has_missing_headers: bool,
}

impl Toolchain {
    /// `headers` is the folder that has the folder `hip`.
    pub fn find(headers: PathBuf, targets: &[Target]) -> Result<Self, Error> {
        let targets = crate::distinct(targets.iter().copied());
        let first = *targets.first().ok_or_else(|| Error::Invalid("no target was given".into()))?;
        // No back end can read the IR of a newer clang than its own.
        let amd = targets.iter().copied().find(|it| matches!(it.0, TargetKind::Amd(_)));
        let needs = Needs { oldest: OLDEST_CLANG, back_end: None, lld: amd.is_some() };
        Ok(Self {
            clang: clang::newest(amd.unwrap_or(first), &needs)?,
            headers,
            targets,
            wrappers: OnceLock::new(),
        })
    }

    /// clang as the driver of C++, which finds our headers before any of ROCm.
    pub fn clang(&self) -> Command {
        let mut command = Command::new(&self.clang);
        command.args(["--driver-mode=g++", "--start-no-unused-arguments", "-I"]).arg(&self.headers);
        command.arg("--end-no-unused-arguments");
        command
    }

    /// clang, ready to read the host code of a HIP source.
    pub fn clang_for_host(&self) -> Command {
        let is_wide = |it: &Target| matches!(it.0, TargetKind::Amd(gfx) if amd_lanes(gfx) == 64);
        let mut command = self.clang_for_hip();
        // clang would warn of each option that is only for device code.
        command.args(["--offload-host-only", "-Wno-unused-command-line-argument"]);
        command.arg(lanes_flag(if self.targets.iter().all(is_wide) { 64 } else { 32 }));
        command
    }

    fn clang_for_hip(&self) -> Command {
        let mut command = self.clang();
        command.args(["-nogpuinc", "-nogpulib", "--no-offload-new-driver"]);
        // These give `new`, `std::complex` and a few others to device code.
        let find = || {
            Path::new(&tool::ask(&self.clang, "-print-resource-dir")).join("include/cuda_wrappers")
        };
        command.arg("-isystem").arg(self.wrappers.get_or_init(find));
        command.arg("-include").arg(self.headers.join(PRELUDE));
        command
    }

    fn clang_for_device(&self, target: Target, flags: &[OsString], purpose: Purpose) -> Command {
        let mut command = self.clang_for_hip();
        // C's own way to multiply and divide would call a library.
        command.args(target_flags(target)).arg("-fcomplex-arithmetic=improved").args(flags);
        // The host's pass gives the warnings. With errno, std::sin(float) and its kin call
        // functions by their names in C, which the headers have.
        command.args(["-w", "-fmath-errno", "-fno-crash-diagnostics", "--offload-device-only"]);
        command.args(purpose.is_relocatable.then_some("-fgpu-rdc"));
        command
    }

    /// The files that [`Self::translate`] would read, for one target after the other.
    pub fn files_read(
        &self,
        source: &Path,
        flags: &[OsString],
        purpose: Purpose,
        listing: Listing,
    ) -> Result<Vec<PathBuf>, Error> {
        // clang's driver does not pass -M on for device code.
        let mut rule = vec!["-dependency-file", "-", "-MT", "rule"];
        rule.extend(listing.has_system_headers.then_some("-sys-header-deps"));
        rule.extend(listing.has_missing_headers.then_some("-MG"));
        let list = |&target: &Target| {
            let mut command = self.clang_for_device(target, flags, purpose);
            command.args(rule.iter().flat_map(|flag| ["-Xclang", flag]));
            let output =
                tool::run(command.args(["-E", "-o", "/dev/null", "-x", "hip"]).arg(source))?;
            match output.status.success() {
                true => Ok(depfile::read(&output.stdout)),
                false => Err(Error::CompileFailed { target, output: complaint(&output, target) }),
            }
        };
        let lists = parallel::map(&self.targets, list).into_iter();
        Ok(lists.collect::<Result<Vec<_>, Error>>()?.concat())
    }

    /// Reads the device code of a source. `flags` are the user's options for clang.
    pub fn translate(
        &self,
        source: &Path,
        flags: &[OsString],
        purpose: Purpose,
    ) -> Result<DeviceCode, Error> {
        let translate = |&target: &Target| {
            let mut command = self.clang_for_device(target, flags, purpose);
            command.args(front::NO_PASSES).args(front::TO_TEXT).args(["-x", "hip"]).arg(source);
            let output = tool::run(&mut command)?;
            let name = source.display().to_string();
            let text = match output.status.success() {
                true => adapt::adapt(&String::from_utf8_lossy(&output.stdout), target, purpose)
                    .map_err(|cause| format!("{name}: {cause}")),
                false => Err(complaint(&output, target)),
            };
            let text = text.map_err(|output| Error::CompileFailed { target, output })?;
            Ok((target, Module { name, text }))
        };
        let modules = parallel::map(&self.targets, translate).into_iter();
        Ok(DeviceCode { modules: modules.collect::<Result<_, Error>>()? })
    }

    /// Makes a container with an image for each target that all the sources were read for.
    pub fn link(&self, sources: &[DeviceCode], options: &Options) -> Result<Image, Error> {
        check_complete(sources)?;
        let mut options = options.clone();
        // CC and CXX may well name this very command.
        options.host_compiler = Some(self.clang.display().to_string());
        // The IR says which operations may be fused.
        options.compiler_flags.push("-ffp-contract=fast-honor-pragmas".into());

        let targets = sources.iter().take(1).flat_map(|code| &code.modules).map(|it| it.0);
        let programs = targets.filter_map(|target| {
            let sources = sources.iter().map(|code| code.source_for(target));
            Some((target, sources.collect::<Option<Vec<_>>>()?))
        });
        let programs: Vec<_> = programs.collect();
        if programs.is_empty() {
            return Err(Error::Invalid("the objects have no target in common".into()));
        }
        let programs = programs.iter().map(|(target, sources)| (*target, &sources[..]));
        crate::build_each(&programs.collect::<Vec<_>>(), &options, true)
    }
}

impl DeviceCode {
    /// Whether the source is all host code.
    pub fn is_empty(&self) -> bool {
        let is_empty = |text| !front::symbols::of(text).any(|symbol| symbol.is_defined);
        self.modules.iter().all(|(_, module)| is_empty(&module.text))
    }

    fn source_for(&self, target: Target) -> Option<Source> {
        let (_, Module { name, text }) = self.modules.iter().find(|it| it.0 == target)?;
        Some(Source::memory(name, text.as_str()).with_language(crate::Language::Ir))
    }
}

/// Later steps would take a missing function of C++ for one of the dialect.
fn check_complete(sources: &[DeviceCode]) -> Result<(), Error> {
    let modules = || sources.iter().flat_map(|code| &code.modules).map(|it| &it.1);
    let symbols = modules().flat_map(|module| front::symbols::of(&module.text));
    let defined: HashSet<_> = symbols.filter(|it| it.is_defined).map(|it| it.name).collect();
    for Module { name, text } in modules() {
        let is_missing = |symbol: &&str| symbol.starts_with("_Z") && !defined.contains(symbol);
        let functions = text.lines().filter(|line| line.starts_with("declare "));
        if let Some(symbol) = functions.flat_map(front::symbols::undefined).find(is_missing) {
            return Err(Error::Invalid(format!(
                "device code in {name} uses '{symbol}', which no source that was built with \
                 -fgpu-rdc defines"
            )));
        }
    }
    Ok(())
}

/// Whether an option `-f...` makes sense for host code alone.
pub fn is_for_host_only(flag: &str) -> bool {
    // Both sides have to lay structs out alike.
    !flag.starts_with("-fpack-struct") && passed::check(flag).is_err()
}

fn complaint(output: &Output, target: Target) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    match said.trim_end() {
        "" => format!("clang ended with {}", output.status),
        said => {
            said.replace(&format!("compiling for {STAND_IN}."), &format!("compiling for {target}."))
        }
    }
}

fn target_flags(target: Target) -> Vec<String> {
    let as_nvidia = |sm: Arch, more: &[&str]| {
        let version = format!("+ptx{}", nvidia::ptx_version(sm));
        let triple = format!("--offload-targets={}", nvidia::TRIPLE);
        let arch = format!("--offload-arch={sm}");
        // Programs take that macro for a sign of CUDA's headers.
        let flags = ["--offload-new-driver", &triple, &arch, "-U__CUDA_ARCH__"];
        let feature = ["-Xclang", "-target-feature", "-Xclang", &version];
        [&flags[..], &feature, more].concat().into_iter().map(String::from).collect()
    };
    let as_stand_in = |more: &[&str]| {
        let sm = Arch::parse(STAND_IN).expect("it is a GPU");
        as_nvidia(sm, &[&["-U__NVPTX__", "-U__PTX__", "-fno-builtin-printf"], more].concat())
    };
    match target.0 {
        TargetKind::Cpu => as_stand_in(&["-D__OFFLOAD_HIP_CPU__", &lanes_flag(32)]),
        TargetKind::Vulkan => {
            // LLVM would turn loops into calls of these.
            as_stand_in(&["-D__OFFLOAD_HIP_VULKAN__", "-fno-builtin-strlen", "-fno-builtin-wcslen"])
        }
        TargetKind::Nvidia(sm) => {
            as_nvidia(sm, &[&format!("-D__OFFLOAD_HIP_SM__={}", sm.sm), &lanes_flag(32)])
        }
        TargetKind::Amd(gfx) => {
            let own = [format!("--offload-arch={gfx}"), lanes_flag(amd_lanes(gfx))];
            let others = ["-fno-builtin-printf", "-fvisibility=protected"];
            let others = others.into_iter().chain(amdgpu::ATOMICS_ON_HOST_MEMORY);
            own.into_iter().chain(others.map(String::from)).collect()
        }
    }
}

fn amd_lanes(gfx: TargetId) -> u32 {
    if gfx.major < 10 { 64 } else { 32 }
}

fn lanes_flag(lanes: u32) -> String {
    format!("-D__OFFLOAD_HIP_LANES__={lanes}")
}
