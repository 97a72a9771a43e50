//! The images and small C programs that tests need. Their sources are embedded; each is taken from
//! a packed folder, or else built when it is first asked for.
//!
//! # Threading
//! Workers share the cache. A lock file per entry lets one of them build it, and a rename publishes it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, slice};

use offload_device_bins::{Emit, Error, Options, Source, Target};
use offload_test_support::{Outcome, Stop, missing, output_of, tool};

use crate::features::Feature;
use crate::harness::{self, OrStop, Rig};

pub const HOST_TARGET: &str = "host";

pub struct Artifact {
    name: &'static str,
    /// A file's name and text.
    source: (&'static str, &'static str),
    recipe: Recipe,
    /// What a device must have in order to run it.
    pub needs: &'static [Feature],
}

#[derive(Clone, Copy, Debug)]
enum Recipe {
    /// `offload cc` with these macros.
    Kernel(&'static [&'static str]),
    /// The same for GLSL or Slang, which only Vulkan takes.
    Shader(&'static [&'static str]),
    /// `offload cc` for Vulkan, and for the CPU device that it is compared with.
    Compared,
    /// `offload cc`, and never a plugin's own compiler, which need not have the whole dialect.
    Dialect,
    /// `offload cc` with more sources, in memory, and these macros.
    Linked(&'static [(&'static str, &'static str)], &'static [&'static str]),
    /// The same for the part of the source that this macro selects.
    DialectPart(&'static str),
    /// `offload cc --emit ptx`
    Ptx,
    /// `offload cc` for the target and for another kind of device.
    Portable,
    /// The kernel's image, wrapped by `llvm-offload-binary`.
    OffloadBinary,
    /// The kernel's image, wrapped by `clang-offload-bundler`.
    Bundle,
    /// PTX, wrapped by `fatbinary`.
    Fatbin,
    /// `nvcc` with this flag for the format.
    Nvcc(&'static str),
    /// `cc` with these flags, for this machine.
    Client(&'static [&'static str]),
}

// `kernels` and `include` are links, so that their files are packaged with this crate.
macro_rules! artifacts {
    ($($name:ident = $folder:literal $file:literal, $recipe:expr $(, $needs:ident)*;)*) => {
        $(pub const $name: Artifact = Artifact {
            name: stringify!($name),
            source: ($file, include_str!(concat!("../", $folder, "/", $file))),
            recipe: $recipe,
            needs: &[$(Feature::$needs),*],
        };)*
        const ALL: &[Artifact] = &[$($name),*];
    };
}

artifacts! {
    ASSERTS = "kernels" "asserts.c", Recipe::Kernel(&[]), Asserts;
    ASSERTS_NDEBUG = "kernels" "asserts.c", Recipe::Kernel(&["NDEBUG"]), Asserts;
    BASIC = "kernels" "basic.c", Recipe::Kernel(&[]);
    BASIC_BIASED = "kernels" "basic.c", Recipe::Kernel(&["BIAS=1"]);
    BASIC_BUNDLE = "kernels" "basic.c", Recipe::Bundle;
    BASIC_OFFLOAD_BINARY = "kernels" "basic.c", Recipe::OffloadBinary;
    BASIC_PORTABLE = "kernels" "basic.c", Recipe::Portable;
    FAILING_CONSTRUCTOR = "kernels" "failing_lifetime.c", Recipe::Kernel(&[]), Asserts, Constructors;
    FAILING_DESTRUCTOR = "kernels" "failing_lifetime.c", Recipe::Kernel(&["IN_DESTRUCTOR"]), Asserts, Constructors;
    GLOBALS = "kernels" "globals.c", Recipe::Kernel(&[]);
    GLOBALS_PTX = "kernels" "globals.c", Recipe::Ptx;
    GROUPS = "kernels" "groups.c", Recipe::Kernel(&[]);
    LANES = "kernels" "lanes.c", Recipe::Kernel(&[]), Lanes;
    LIFETIME = "kernels" "lifetime.c", Recipe::Kernel(&[]), Constructors;
    LIFETIME_PTX = "kernels" "lifetime.c", Recipe::Ptx;
    MANGLED = "kernels" "mangled.cpp", Recipe::Kernel(&[]), Cxx, Constructors;
    NVCC_CUBIN = "kernels" "nvcc.cu", Recipe::Nvcc("-cubin");
    NVCC_FATBIN = "kernels" "nvcc.cu", Recipe::Nvcc("-fatbin");
    POINTERS = "kernels" "pointers.c", Recipe::Kernel(&[]);
    PRINT = "kernels" "print.c", Recipe::Kernel(&[]), Printf, Asserts;
    PRINT_LIFETIME = "kernels" "print_lifetime.c", Recipe::Kernel(&[]), Printf, Constructors;
    TRAP = "kernels" "trap.c", Recipe::Kernel(&[]), Traps;
    WAITING = "kernels" "waiting.c", Recipe::Kernel(&[]), WaitingKernels;
    WIDE_ARGUMENTS = "kernels" "wide_arguments.c", Recipe::Kernel(&[]), WideArguments;
    WRITTEN_FATBIN = "kernels" "written.ptx", Recipe::Fatbin;
    EXITS = "kernels/dialect" "exits.c", Recipe::Dialect;
    LANE_EXTREMES = "kernels/dialect" "lane_sets.c", Recipe::DialectPart("EXTREMES"), Lanes;
    LANE_MOVES = "kernels/dialect" "lane_sets.c", Recipe::DialectPart("MOVES"), Lanes;
    LANE_OTHERS_32 = "kernels/dialect" "lane_sets.c", Recipe::DialectPart("INTEGER=u32"), Lanes;
    LANE_OTHERS_64 = "kernels/dialect" "lane_sets.c", Recipe::DialectPart("INTEGER=u64"), Lanes;
    LANE_SUMS = "kernels/dialect" "lane_sets.c", Recipe::DialectPart("SUMS"), Lanes;
    LANE_VOTES = "kernels/dialect" "lane_sets.c", Recipe::Dialect, Lanes;
    LIBRARY = "kernels/dialect" "library.cpp", Recipe::Dialect, Cxx;
    MATH = "kernels/dialect" "math.c", Recipe::Dialect;
    BOUNDS = "kernels/dialect" "bounds.c", Recipe::Dialect;
    OWN_NAMES_C = "kernels/dialect" "own_names.c", Recipe::Dialect;
    OWN_NAMES_CXX = "kernels/dialect" "own_names.cpp", Recipe::Dialect, Cxx;
    TEMPLATES = "kernels/dialect" "templates.cpp", Recipe::Dialect, Cxx;
    GLSL = "kernels/vulkan" "reverse.comp", Recipe::Shader(&[]);
    GLSL_FIXED = "kernels/vulkan" "reverse.comp", Recipe::Shader(&["FIXED=4"]);
    LANE_COUNT = "kernels/vulkan" "lane_count.c", Recipe::Shader(&[]);
    LANGUAGE = "kernels/vulkan" "language.c", Recipe::Compared;
    SLANG = "kernels/vulkan" "look_up.slang", Recipe::Shader(&[]);
    LINKED = "kernels/linked" "helpers.c", Recipe::Linked(&[OBJECTS], &[]), Cxx, Constructors, Asserts;
    LINKED_IR = "kernels/linked" "portable.ll", Recipe::Linked(&[LINKED.source, OBJECTS], &["WITH_IR"]), Cxx, Constructors, Asserts;
    PRINT_IR = "kernels/linked" "print.ll", Recipe::Linked(&[], &[]), Printf;
    ALLOCATION_COUNTER = "clients" "allocation_counter.c", Recipe::Client(&["-shared"]);
    BROKEN_DRIVER = "clients" "broken_driver.c", Recipe::Client(&["-shared", "-Wl,-soname,libcuda.so.1"]);
    LATE_USER = "clients" "late_user.c", Recipe::Client(&[]);
    LOADER = "clients" "loader.c", Recipe::Client(&[]);
    STATIC_USER = "clients" "static_user.c", Recipe::Client(&["-shared"]);
}

const OBJECTS: (&str, &str) = ("objects.cpp", include_str!("../kernels/linked/objects.cpp"));

pub const WRITTEN_PTX: &str = WRITTEN_FATBIN.source.1;

const HEADER: &str = include_str!("../include/offload/OffloadAPI.h");

/// Each artifact with each of these targets that it exists for.
pub fn all_for(targets: &[String]) -> impl Iterator<Item = (&'static Artifact, &str)> {
    ALL.iter().flat_map(move |artifact| {
        let targets = targets.iter().map(String::as_str);
        let targets: Vec<_> = match artifact.recipe {
            Recipe::Client(_) => vec![HOST_TARGET],
            Recipe::Ptx | Recipe::Fatbin | Recipe::Nvcc(_) => {
                targets.filter(|t| is_nvidia(t)).collect()
            }
            Recipe::Shader(_) => targets.filter(|&t| t == "vulkan").collect(),
            Recipe::Compared => targets.filter(|t| ["vulkan", HOST_TARGET].contains(t)).collect(),
            _ => targets.collect(),
        };
        targets.into_iter().map(move |target| (artifact, target))
    })
}

/// Writes the sources of the portable kernels, and a Makefile that names their images.
pub fn write_kernel_sources(folder: &Path) -> io::Result<()> {
    let mut makefile = String::from(
        "# make -k COMPILE=COMMAND TARGET=NAME builds this folder into one for --images.\n\
         $(if $(and $(COMPILE),$(TARGET)),,$(error set COMPILE and TARGET))\nall:\n",
    );
    fs::create_dir_all(folder)?;
    for artifact in ALL {
        let Recipe::Kernel(defines) = artifact.recipe else { continue };
        let (image, (source, text)) = (artifact.file_name("$(TARGET)"), artifact.source);
        let flags: String = defines.iter().map(|define| format!("-D{define} ")).collect();
        makefile += &format!("\nall: {image}\n{image}: {source}\n\t$(COMPILE) {flags}$< -o $@\n");
        fs::write(folder.join(source), text)?;
    }
    fs::write(folder.join("Makefile"), makefile)
}

fn is_nvidia(target: &str) -> bool {
    target.starts_with("sm_")
}

/// How containers label a target's code.
pub fn triple(target: &str) -> String {
    match target {
        HOST_TARGET => format!("{}-unknown-linux-gnu", env::consts::ARCH),
        _ if is_nvidia(target) => "nvptx64-nvidia-cuda".into(),
        _ if target.starts_with("gfx") => "amdgcn-amd-amdhsa".into(),
        _ => "spirv-unknown-vulkan".into(),
    }
}

impl Artifact {
    /// The test skips if this machine cannot build it.
    pub fn path(&self, target: &str) -> PathBuf {
        harness::store().get(self, target).or_stop()
    }

    /// The number of the line in its source that holds `text`.
    pub fn line_of(&self, text: &str) -> usize {
        1 + self.source.1.lines().position(|line| line.contains(text)).unwrap()
    }

    pub fn file_name(&self, target: &str) -> String {
        format!("{}.{target}.bin", self.name.to_lowercase())
    }

    fn build(&self, target: &str, compiler: Option<&str>, folder: &Path) -> Outcome<PathBuf> {
        let (source, built) = (folder.join(self.source.0), folder.join("built"));
        fs::write(&source, self.source.1)?;
        let mut sources = vec![Source::file(&source)];
        if let Recipe::Linked(others, _) = self.recipe {
            sources.extend(others.iter().map(|&(name, text)| Source::memory(name, text)));
        }
        let compiler = compiler.filter(|_| target.parse::<Target>().is_err());
        let compile = |to: &Path, targets: &[&str], defines: &[&str], emit| match compiler {
            None => Ok(fs::write(to, offload_cc(&sources, targets, defines, emit)?)?),
            Some(_) if targets.len() > 1 => Err(Stop::Skip(format!("offload cc lacks '{target}'"))),
            Some(compiler) => own_compiler(compiler, target, defines, &source, to),
        };
        let command = |program: PathBuf, arguments: &[&str]| {
            output_of(Command::new(program).current_dir(folder).args(arguments)).map(drop)
        };
        let arch = if target == HOST_TARGET { "" } else { target };
        match self.recipe {
            Recipe::Dialect | Recipe::DialectPart(_) | Recipe::Linked(..) if compiler.is_some() => {
                return Err(Stop::Skip(format!("offload cc lacks '{target}'")));
            }
            Recipe::Kernel(defines) | Recipe::Shader(defines) | Recipe::Linked(_, defines) => {
                compile(&built, &[target], defines, None)?
            }
            Recipe::Compared | Recipe::Dialect => compile(&built, &[target], &[], None)?,
            Recipe::DialectPart(part) => compile(&built, &[target], &[part], None)?,
            Recipe::Ptx => compile(&built, &[target], &[], Some(Emit::Ptx))?,
            Recipe::Portable => {
                let other = if target == HOST_TARGET { "sm_80" } else { HOST_TARGET };
                compile(&built, &[other, target], &[], None)?;
            }
            Recipe::OffloadBinary => {
                let packager = llvm_tool("llvm-offload-binary")?;
                compile(&folder.join("member.o"), slice::from_ref(&target), &[], None)?;
                let arch = if arch.is_empty() { "generic" } else { arch };
                let image = format!("--image=file=member.o,triple={},arch={arch}", triple(target));
                command(packager, &[&image, "-o", "built"])?;
            }
            Recipe::Bundle => {
                let bundler = llvm_tool("clang-offload-bundler")?;
                compile(&folder.join("member"), slice::from_ref(&target), &[], None)?;
                let host = triple(HOST_TARGET);
                let separator = if target == HOST_TARGET { "-" } else { "--" };
                let targets =
                    format!("--targets=host-{host}-,openmp-{}{separator}{arch}", triple(target));
                let inputs = ["--input=/dev/null", "--input=member"];
                command(bundler, &["--type=bc", &targets, inputs[0], inputs[1], "--output=built"])?;
            }
            Recipe::Fatbin => {
                let image = format!("--image3=kind=ptx,sm=50,file={}", self.source.0);
                command(tool("fatbinary")?, &["--create=built", "-64", &image])?;
            }
            Recipe::Nvcc(format) => {
                let (nvcc, arch) = (tool("nvcc")?, format!("-arch={target}"));
                // Parts of the toolkit are packaged alone, with an nvcc that cannot compile.
                command(nvcc.clone(), &[&arch, "-E", "-x", "cu", "/dev/null"])
                    .map_err(|_| missing("nvcc", format!("nvcc cannot compile for {target}")))?;
                command(nvcc, &[format, &arch, "-lineinfo", self.source.0, "-o", "built"])?;
            }
            Recipe::Client(flags) => {
                fs::write(folder.join("OffloadAPI.h"), HEADER)?;
                let common = ["-O1", "-fPIC", self.source.0, "-o", "built", "-ldl"];
                command(tool("cc")?, &[flags, &common].concat())?;
            }
        }
        Ok(built)
    }
}

fn llvm_tool(name: &str) -> Outcome<PathBuf> {
    tool(&format!("{name}-22")).or_else(|_| tool(name))
}

/// The paths reach the command as arguments, so the shell leaves them alone.
fn own_compiler(
    compiler: &str,
    target: &str,
    defines: &[&str],
    source: &Path,
    image: &Path,
) -> Outcome {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(r#"{} "$@""#, compiler.trim_end())).arg("sh");
    shell.args(defines.iter().map(|define| format!("-D{define}")));
    output_of(shell.arg(source).arg("-o").arg(image).env("OFFLOAD_TARGET", target))?;
    match image.exists() {
        true => Ok(()),
        false => Err(Stop::Fail(format!("'{compiler}' wrote no image where -o said"))),
    }
}

fn offload_cc(
    sources: &[Source],
    targets: &[&str],
    defines: &[&str],
    emit: Option<Emit>,
) -> Outcome<Vec<u8>> {
    let mut options = Options::default();
    options.defines = defines.iter().map(|&define| define.into()).collect();
    options.emit = emit;
    // With line tables a cubin carries its PTX, which is what a simulated driver runs.
    options.debug = targets.iter().any(|target| is_nvidia(target));
    let parse = |target: &&str| {
        let reason =
            format!("offload cc cannot build for '{target}': name a --compile command or --images");
        target.parse().map_err(|_| missing("images", reason))
    };
    let targets = targets.iter().map(parse).collect::<Outcome<Vec<Target>>>()?;
    match offload_device_bins::build_sources(sources, &targets, &options) {
        Ok(image) => Ok(image.bytes),
        Err(error @ Error::ToolMissing { .. }) => Err(missing("images", error)),
        Err(error) => Err(error.into()),
    }
}

pub struct Store {
    pub packed: Option<PathBuf>,
    pub compiler: Option<String>,
    pub cache: PathBuf,
}

impl Store {
    pub fn of(rig: &Rig) -> Self {
        Self {
            packed: rig.images.clone(),
            compiler: rig.compiler.clone(),
            cache: rig.cache.clone().expect("the runner sets it"),
        }
    }

    pub fn get(&self, artifact: &Artifact, target: &str) -> Outcome<PathBuf> {
        let name = artifact.file_name(target);
        if let Some(packed) = self.packed.as_ref().map(|dir| dir.join(&name)).filter(|p| p.exists())
        {
            return Ok(std::path::absolute(packed)?);
        }
        // This program holds the sources, the recipes and the builder; PATH picks the compilers.
        let mut key = DefaultHasher::new();
        (fs::metadata(env::current_exe()?)?.modified()?, env::var_os("PATH"), &self.compiler)
            .hash(&mut key);
        let key = key.finish().to_string();

        fs::create_dir_all(&self.cache)?;
        let (path, stamp) = (self.cache.join(&name), self.cache.join(format!("{name}.key")));
        let lock = File::options().append(true).create(true).open(&stamp)?;
        lock.lock()?;
        if !path.exists() || fs::read_to_string(&stamp)? != key {
            let folder = tempfile::tempdir_in(&self.cache)?;
            fs::rename(artifact.build(target, self.compiler.as_deref(), folder.path())?, &path)?;
            fs::write(&stamp, key)?;
        }
        Ok(path)
    }
}
