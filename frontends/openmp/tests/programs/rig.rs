//! Builds a program for a device, and sets up the libraries that it runs on.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::{env, fs};

use amdgpu_sim::Simulator;
use offload_test_support::{Outcome, clang_23, llvm_offload, missing, output_of, tool};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
const X86: &str = "-fopenmp-targets=x86_64-pc-linux-gnu";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Cpu,
    /// LLVM's own library on x86-64, which checks the cases.
    Llvm,
    Nvidia,
    Amd,
}

/// A device, and the release of LLVM whose compiler builds for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rig(pub Device, pub u32);

pub const CPU: Rig = Rig(Device::Cpu, 22);
pub const CPU_19: Rig = Rig(Device::Cpu, 19);
pub const CPU_23: Rig = Rig(Device::Cpu, 23);
pub const LLVM: Rig = Rig(Device::Llvm, 22);
pub const NVIDIA: Rig = Rig(Device::Nvidia, 22);
pub const NVIDIA_19: Rig = Rig(Device::Nvidia, 19);
pub const AMD: Rig = Rig(Device::Amd, 22);
pub const AMD_19: Rig = Rig(Device::Amd, 19);

pub fn path(program: &str) -> PathBuf {
    Path::new(SOURCES).join(program)
}

pub fn source(program: &str) -> String {
    fs::read_to_string(path(program)).unwrap()
}

/// Holds the libraries as `make install` lays them out, and what has been built in this run.
pub static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openmp");
    if work.exists() {
        fs::remove_dir_all(&work).unwrap();
    }
    fs::create_dir_all(work.join("lib/offload/compat")).unwrap();
    let install = |built: &str, installed: &str| {
        symlink(env::current_exe().unwrap().with_file_name(built), work.join(installed)).unwrap();
    };
    install("liboffload_capi.so", "lib/liboffload.so.1");
    for release in [19, 22, 23] {
        let installed = format!("lib/offload/compat/libomptarget.so.{release}.1");
        install(&format!("libomptarget{release}.so"), &installed);
    }
    work
});

pub fn drop_in(release: u32) -> PathBuf {
    WORK.join(format!("lib/offload/compat/libomptarget.so.{release}.1"))
}

/// Has the first trial that needs a file or folder make it, while others wait.
fn once(path: PathBuf, make: impl FnOnce(&Path) -> Outcome) -> Outcome<PathBuf> {
    static MADE: Mutex<BTreeMap<PathBuf, Arc<Mutex<bool>>>> = Mutex::new(BTreeMap::new());
    let entry = MADE.lock().unwrap().entry(path.clone()).or_default().clone();
    let mut is_made = entry.lock().unwrap_or_else(PoisonError::into_inner);
    if !*is_made {
        fs::create_dir_all(path.parent().expect("it is in the work folder"))?;
        make(&path)?;
        *is_made = true;
    }
    Ok(path)
}

fn folder_in(variable: &str, need: &str) -> Outcome<String> {
    env::var(variable).map_err(|_| missing(need, format!("{variable} is not set")))
}

impl Rig {
    pub fn label(self) -> String {
        let device = match self.0 {
            Device::Cpu => "cpu",
            Device::Llvm => "llvm",
            Device::Nvidia => "nvidia",
            Device::Amd => "amd",
        };
        format!("{device}{}", self.1)
    }

    pub fn is_gpu(self) -> bool {
        matches!(self.0, Device::Nvidia | Device::Amd)
    }

    pub fn command(self, program: &str) -> Outcome<Command> {
        if program == "loading.c" {
            self.build("plugin.c", "libplugin.so", &["-shared", "-fPIC"])?;
        }
        self.run(&self.build(program, &program.replace('.', "_"), &[])?)
    }

    pub fn run(self, executable: &Path) -> Outcome<Command> {
        let compat = WORK.join("lib/offload/compat");
        let (mut libraries, plugins) = match self.0 {
            Device::Cpu => (vec![compat], "host"),
            Device::Llvm => (vec![llvm_offload("lib")?], ""),
            Device::Nvidia => (vec![compat, offload_cuda_sim::library_dir()], "cuda"),
            Device::Amd => (vec![compat], "amdgpu"),
        };
        let mut command = Command::new(executable);
        command.env_clear().env("OFFLOAD_PLUGINS", plugins);
        if self.0 == Device::Amd {
            let simulator = Simulator::find().map_err(|reason| missing("rocr", reason))?;
            libraries.push(simulator.rocr_prefix().join("lib"));
            command.envs(simulator.environment());
        }
        libraries.push(self.folder());
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
        // Spinning threads would starve the other trials.
        command.env("KMP_BLOCKTIME", "0");
        Ok(command)
    }

    fn folder(self) -> PathBuf {
        WORK.join(if self == LLVM { CPU } else { self }.label())
    }

    /// The flags come after the usual ones.
    pub fn build(self, program: &str, output: &str, flags: &[&str]) -> Outcome<PathBuf> {
        once(self.folder().join(output), |output| {
            let (driver, is_fortran) = match program.rsplit('.').next() {
                Some("c") => ("clang", false),
                Some("f90") => ("flang", true),
                _ => ("clang++", false),
            };
            let common = ["-O2", "-fopenmp", "-fopenmp-version=52"];
            // Line tables name the items in messages, and keep the PTX that the simulator runs.
            // flang fails with them.
            let lines = "-gline-tables-only";
            let (mut linker, object) = (self.linker(driver)?, output.with_extension("o"));
            linker.current_dir(SOURCES).args(common).arg(lines).args(flags);
            if !is_fortran && self.1 != 23 {
                return output_of(linker.args([program, "-o"]).arg(output)).map(drop);
            }
            let mut compiler = if is_fortran { self.flang()? } else { clang_23_on_x86(driver)? };
            compiler.current_dir(SOURCES).args(common).args((!is_fortran).then_some(lines));
            compiler.args(flags);
            output_of(compiler.args(["-c", program, "-o"]).arg(&object))?;
            linker.arg(object);
            if is_fortran {
                linker.arg(llvm_offload(FORTRAN_RUNTIME)?).args(["-lm", "-fuse-ld=lld"]);
                // A cubin keeps its PTX only if some of that has lines.
                linker.args(if self == NVIDIA { &["-xc", "plugin.c"][..] } else { &[] });
            }
            output_of(linker.arg("-o").arg(output)).map(drop)
        })
    }

    fn flang(self) -> Outcome<Command> {
        let mut flang = Command::new(tool("flang-22")?);
        flang.arg("-module-dir").arg(self.folder());
        match self.0 {
            // flang has no -foffload-lto, and this is the other way to get bitcode for the device.
            Device::Nvidia => flang
                .args(["--offload-arch=sm_90", "-nogpulib", "-emit-llvm"])
                .args(["-Xflang", "-target-feature", "-Xflang", "+ptx80"]),
            Device::Amd => flang.args(["--offload-arch=gfx1100", "-nogpulib"]),
            Device::Cpu | Device::Llvm => flang.arg(X86),
        };
        Ok(flang)
    }

    /// It also compiles, except for clang 23, which comes without the tools that link offloading
    /// code, and for flang, which cannot be told where they are.
    fn linker(self, driver: &str) -> Outcome<Command> {
        let driver = if driver == "flang" { "clang++" } else { driver };
        let release = self.1.min(22);
        tool(&format!("clang-linker-wrapper-{release}"))?;
        let mut clang = Command::new(tool(&format!("{driver}-{release}"))?);
        match self.1 {
            19 => {
                // Debian's libomp-19-dev cannot be installed beside LLVM 22's.
                let llvm = folder_in("OFFLOAD_TEST_LIBOMP_19", "libomp-19")?;
                clang.arg(format!("-idirafter{llvm}/lib/clang/19/include"));
                clang.arg(format!("-L{llvm}/lib"));
            }
            22 => _ = llvm_offload("lib/libomptarget.so")?,
            _ => {
                let libomp = clang_23()?.join("../lib/libomp.so");
                once(self.folder().join("libomp.so"), |link| Ok(symlink(libomp, link)?))?;
                once(self.folder().join("libomptarget.so"), |it| Ok(symlink(drop_in(23), it)?))?;
                clang.arg("-L").arg(self.folder());
            }
        }
        match self.0 {
            Device::Cpu | Device::Llvm => clang.arg(X86),
            Device::Amd => {
                tool(&format!("ld.lld-{release}"))?;
                // That leaves out ROCm's maths library, and also OpenMP's own, which is added again.
                clang.args(["--offload-arch=gfx1100", "-nogpulib"])
            }
            // Linking before code generation leaves one PTX file, which the simulator needs.
            Device::Nvidia => clang
                .args(["--offload-arch=sm_90", "-foffload-lto", "-Wno-unknown-cuda-version"])
                .arg(format!("--cuda-path={}", cuda_toolkit()?.display())),
        };
        if self == AMD_19 {
            clang.arg("-lomptarget.devicertl");
        } else if self.is_gpu() && self.1 == 22 {
            let folder = self.device_runtime_22()?.with_file_name("");
            clang.args(["-nogpuinc", "-Xoffload-linker", "-lompdevice", "-Xoffload-linker"]);
            clang.arg(format!("-L{}", folder.display()));
        }
        Ok(clang)
    }

    fn device_runtime_22(self) -> Outcome<PathBuf> {
        let folder = folder_in("OFFLOAD_TEST_OMPDEVICE_22", "ompdevice-22")?;
        let target = if self.0 == Device::Amd { "amdgpu" } else { "nvptx" };
        once(self.folder().join("libompdevice.a"), |archive| {
            let object = archive.with_extension("o");
            fs::copy(format!("{folder}/libomptarget-{target}.bc"), &object)?;
            output_of(Command::new(tool("llvm-ar-22")?).arg("rcs").arg(archive).arg(object))
                .map(drop)
        })
    }
}

const FORTRAN_RUNTIME: &str = "lib/clang/22/lib/x86_64-pc-linux-gnu/libflang_rt.runtime.a";

fn clang_23_on_x86(driver: &str) -> Outcome<Command> {
    let mut clang = Command::new(clang_23()?.join(driver));
    clang.arg(X86).arg("-B").arg(llvm_offload("bin")?);
    clang.arg("-idirafter").arg(clang_23()?.join("../include"));
    Ok(clang)
}

pub fn cuda_toolkit() -> Outcome<PathBuf> {
    once(WORK.join("cuda"), |folder| offload_test_support::cuda_toolkit(folder).map(drop))
}
