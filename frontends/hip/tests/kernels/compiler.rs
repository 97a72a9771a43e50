//! The command line. These sources leave out hip_runtime.h where they can, which makes them quick to build.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use offload_test_support::{Outcome, output_of, tool};

use crate::common::{CRATE, Rig, WORK, hipcc};

const KERNEL: &str = "#include <hip/hip_runtime_api.h>\n__global__ void k(int *p) { *p = 1; }\n";

fn project(name: &str, files: &[(&str, &str)]) -> Outcome<PathBuf> {
    let folder = WORK.join(name);
    fs::create_dir(&folder)?;
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    Ok(folder)
}

/// The arguments are split at spaces.
fn in_folder(folder: &Path, arguments: &str) -> Outcome<Command> {
    let mut command = hipcc()?;
    command.current_dir(folder).env_remove("OFFLOAD_HIP_TARGETS").args(arguments.split(' '));
    Ok(command)
}

/// Each source has a static kernel of one name, and reads what it wrote.
fn source_with_own_kernel(function: &str, body: &str) -> String {
    format!(
        "#include <hip/hip_runtime_api.h>
        static __device__ int result;
        static __global__ void kernel() {{ {body} }}
        int {function}() {{
          int got = 0;
          kernel<<<1, 1>>>();
          hipMemcpyFromSymbol(&got, result, sizeof got);
          return got;
        }}\n"
    )
}

pub fn cmake_builds_a_project_in_three_languages() -> Outcome {
    let lists = "cmake_minimum_required(VERSION 3.21)
        project(three C CXX HIP)
        find_package(hip 6.0 REQUIRED)
        add_library(first SHARED first.cpp)
        add_executable(program main.cpp second.hip plain.c)
        target_compile_definitions(first PRIVATE VALUE=4)
        target_link_libraries(program first hip::host)";
    let main = r#"extern "C" int plain(), printf(const char *, ...);
        int first(), second();
        int main() { printf("%d %d %d", first(), second(), plain()); }"#;
    let folder = project(
        "cmake",
        &[
            ("CMakeLists.txt", lists),
            ("first.cpp", &source_with_own_kernel("first", "result = VALUE;")),
            ("second.hip", &source_with_own_kernel("second", "result = 5;")),
            ("plain.c", "int plain(void) { return 6; }"),
            ("main.cpp", main),
        ],
    )?;
    // CMake refuses a compiler with "hipcc" anywhere in its path.
    let names = tempfile::tempdir()?;
    for name in ["hipcc", "hip++"] {
        symlink(hipcc()?.get_program(), names.path().join(name))?;
    }
    let root = WORK.join("lib/offload/hip");
    fs::create_dir_all(root.join("lib"))?;
    output_of(
        Command::new(tool("cp")?)
            .arg("-r")
            .arg(Path::new(CRATE).join("cmake"))
            .arg(root.join("lib")),
    )?;
    for arguments in ["-DCMAKE_BUILD_TYPE=Debug .", "--build ."] {
        let mut cmake = Command::new(tool("cmake")?);
        cmake.env("CXX", names.path().join("hipcc")).env("HIPCXX", names.path().join("hip++"));
        cmake.envs(["CXXFLAGS", "HIPFLAGS"].map(|name| (name, "-march=x86-64")));
        cmake.env("CMAKE_PREFIX_PATH", &root).env("OFFLOAD_PLUGINS", "host");
        output_of(cmake.current_dir(&folder).args(arguments.split(' ')))?;
    }
    assert_eq!(output_of(&mut Rig::Cpu.command(&folder.join("program"))?)?, "4 5 6");
    Ok(())
}

pub fn relocatable_code_links_through_an_archive() -> Outcome {
    let library = "__device__ int base = 20; __device__ int twice(int x) { return 2 * x; }\n";
    let main = r#"extern __device__ int base;
        __device__ int twice(int);
        int other();"#;
    let print = r#"extern "C" int printf(const char *, ...);
        int main() { printf("%d %d", own(), other()); }"#;
    let folder = project(
        "relocatable",
        &[
            ("other.hip", &[library, &source_with_own_kernel("other", "result = base;")].concat()),
            (
                "main.hip",
                &[main, "\n", &source_with_own_kernel("own", "result = twice(base);"), print]
                    .concat(),
            ),
            ("options", "--target host,sm_90 '--cpu' native -fgpu-rdc -g -MMD"),
        ],
    )?;
    output_of(&mut in_folder(&folder, "@options -c other.hip")?)?;
    for arguments in [["rc", "libother.a", "other.o"], ["rcT", "thin.a", "other.o"]] {
        output_of(Command::new(tool("ar")?).current_dir(&folder).args(arguments))?;
    }
    output_of(&mut in_folder(&folder, "@options main.hip -L. -lother -lamdhip64 -o program")?)?;
    assert!(fs::read_to_string(folder.join("program.d"))?.starts_with("program: \\\n  main.hip"));
    for rig in [Rig::Cpu, Rig::Nvidia] {
        assert_eq!(output_of(&mut rig.command(&folder.join("program"))?)?, "40 20");
    }
    output_of(&mut in_folder(&folder, "--target host -fgpu-rdc -c main.hip")?)?;
    for library in ["-L . -l:libother.a", "-Wl,--whole-archive,thin.a,--no-whole-archive"] {
        output_of(&mut in_folder(&folder, &format!("@options main.o {library} -o program"))?)?;
        assert_eq!(output_of(&mut Rig::Cpu.command(&folder.join("program"))?)?, "40 20");
    }
    let said = in_folder(&folder, "@options main.o")?.output()?.stderr;
    assert!(String::from_utf8_lossy(&said).contains("'_Z5twicei', which no source"));
    Ok(())
}

pub fn make_knows_the_headers_of_every_pass() -> Outcome {
    let source = r#"#ifdef __OFFLOAD_HIP_CPU__
        #include "cpu only.h"
        #elif defined __HIP_DEVICE_COMPILE__ && defined __CLANG_RDC__
        #include "relocatable.h"
        #elif defined __HIP_DEVICE_COMPILE__
        #include "gpu.h"
        #elif defined NO_HOST
        #error this is a module
        #else
        #include "host.h"
        #endif
        #ifndef _OPENMP
        #include "serial.h"
        #endif
        int main() {}"#;
    let headers = ["cpu only.h", "gpu.h", "host.h", "relocatable.h", "serial.h"];
    let files = [&headers.map(|name| (name, ""))[..], &[("k.hip", &[KERNEL, source].concat())]];
    let folder = project("rules", &files.concat())?;
    for (options, target, unread) in [
        ("-MD -c -fgpu-rdc -fopenmp", "k.o", &["gpu.h"][..]),
        ("-Wp,-MMD,k.d -o program", "program", &["relocatable.h"]),
        ("-MMD --genco -DNO_HOST", "k.co", &["host.h", "relocatable.h"]),
        ("-MM -o k.d -MTown", "own", &["relocatable.h"]),
    ] {
        let arguments = format!("--target host,sm_90 --cpu native -MP {options} k.hip");
        output_of(&mut in_folder(&folder, &arguments)?)?;
        fs::write(folder.join(target), "")?;
        fs::write(folder.join("Makefile"), format!("include k.d\n{target}:; @echo $<"))?;
        for changed in headers.into_iter().chain(["k.hip"]) {
            let mut make = Command::new(tool("make")?);
            let said = output_of(make.current_dir(&folder).args(["-s", target, "-W", changed]))?;
            let expected = if unread.contains(&changed) { "" } else { "k.hip\n" };
            assert_eq!(said, expected, "{options}, after a change of {changed}");
        }
        fs::remove_file(folder.join("k.d"))?;
    }
    Ok(())
}

pub fn mistakes_are_named() -> Outcome {
    let kernel = |before: &str, value: &str| {
        before.to_owned() + &KERNEL.replace("= 1", &format!("= {value}"))
    };
    let folder = project(
        "mistakes",
        &[
            ("k.hip", KERNEL),
            ("elsewhere.hip", &kernel("__device__ int far();\n", "far()")),
            ("host_only.hip", &kernel("int near() { return 1; }\n", "near()")),
            ("doubles.hip", &kernel("", "sin(1.0 * *p)")),
        ],
    )?;
    tool("slangc")?;
    for (arguments, reason) in [
        ("--target sm_9 k.hip", "unknown target 'sm_9'"),
        ("--target host k.hip -o k.hip", "is the source itself"),
        ("--target host -c k.hip doubles.hip -o k.o", "-o names one file"),
        ("--target host absent.hip", "cannot read 'absent.hip'"),
        ("--target host k.hip -mwavefrontsize64", "only gfx9 GPUs have 64 lanes"),
        ("--target host k.hip -I", "-I needs a value"),
        ("--target host -c elsewhere.hip", "'_Z3farv', which this source does not define"),
        ("--target host -c host_only.hip", "host_only.hip:3:"),
        ("--target vulkan -c doubles.hip", "compiling for vulkan failed"),
    ] {
        let output = in_folder(&folder, arguments)?.output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(reason), "{arguments}: {said}");
    }
    assert_eq!(fs::read_dir(&folder)?.count(), 4);
    Ok(())
}

pub fn options_choose_the_targets() -> Outcome {
    tool("ld.lld-22")?;
    let folder = project("targets", &[("k.hip", KERNEL)])?;
    let mut build = in_folder(&folder, "--genco --offload-arch=gfx90a k.hip")?;
    output_of(build.env("OFFLOAD_HIP_TARGETS", "gfx1100"))?;
    let listing =
        output_of(Command::new(build.get_program()).arg("inspect").arg(folder.join("k.co")))?;
    let targets: Vec<_> =
        listing.lines().filter_map(|line| line.split_once(" (code")).map(|it| it.0).collect();
    assert_eq!(targets, ["gfx1100", "gfx90a"]);
    Ok(())
}
