use std::fs;
use std::os::unix::fs::symlink;

use offload_test_support::{Outcome, output_of, tool};

use crate::{Sandbox, assert_fails};

const SOURCE: &str = "#include <gpuintrin.h>\n__gpu_kernel void k(int *p) { *p = 1; }\n";

/// The lines of `offload inspect` that start as given.
pub fn inspected(sandbox: &Sandbox, start: &str) -> Outcome<Vec<String>> {
    let listing = output_of(&mut sandbox.offload("inspect out"))?;
    Ok(listing
        .lines()
        .filter(|line| line.starts_with(start))
        .map(|line| line.trim().into())
        .collect())
}

pub fn targets_and_source_come_in_any_order() -> Outcome {
    tool("clang-22")?;
    for arguments in [
        "--target sm_80 sm_90 k.c -o out",
        "--target sm_80,sm_90 -o out k.c",
        "k.c -o out --target=sm_80 --target sm_90",
        "-oout --target sm_80 ./k.c --target sm_90,sm_80",
    ] {
        let sandbox = Sandbox::with("k.c", SOURCE)?;
        output_of(&mut sandbox.offload(&format!("cc --emit ptx {arguments}")))?;
        assert_eq!(inspected(&sandbox, "sm_")?, ["sm_80 (PTX)", "sm_90 (PTX)"]);
        assert_eq!(sandbox.files(), ["k.c", "out"]);
    }
    Ok(())
}

pub fn compiler_options_are_spelled_as_usual() -> Outcome {
    tool("clang-22")?;
    let source = "#include <a.h>\nchar n[A * B * C], standard[__cplusplus / 100 % 100], s[__OPTIMIZE_SIZE__];";
    let sandbox = Sandbox::with("k.cpp", source)?;
    fs::create_dir(sandbox.path("=headers"))?;
    fs::write(sandbox.path("=headers/a.h"), "#define A 2")?;
    let arguments = "-I =headers -DB=3 -D C=5 -O1 -Os -g -std=c++20 --emit=ptx";
    output_of(&mut sandbox.offload(&format!("cc --target sm_90 k.cpp -o out {arguments}")))?;
    let expected = ["global n: 30 bytes", "global s: 1 byte", "global standard: 20 bytes"];
    assert_eq!(inspected(&sandbox, "  global")?, expected);
    Ok(())
}

pub fn a_leading_dash_stays_a_file_name() -> Outcome {
    tool("clang-22")?;
    let sandbox = Sandbox::with("-std=k.c", SOURCE)?;
    output_of(&mut sandbox.offload("cc --target sm_90 --emit ptx -o out -- -std=k.c"))?;
    assert_eq!(inspected(&sandbox, "  kernel")?, ["kernel k"]);
    Ok(())
}

pub fn a_failed_build_leaves_the_output_alone() -> Outcome {
    tool("clang-22")?;
    let sandbox = Sandbox::with("k.c", "#if __CUDA_ARCH__ == 900\n#error not here\n#endif")?;
    let mut build = sandbox.offload("cc --target sm_80 sm_90 --emit ptx k.c -o out");
    build.env("TMPDIR", sandbox.path(""));
    assert_fails(&mut build, 1, "compiling for sm_90 failed:\nk.c:2:2: error: not here");
    assert_eq!(sandbox.files(), ["k.c"]);

    fs::write(sandbox.path("out"), "before")?;
    assert_fails(&mut build, 1, "not here");
    assert_eq!(fs::read(sandbox.path("out"))?, b"before");

    let mut nowhere = sandbox.offload("cc --target sm_80 --emit ptx k.c -o absent/out");
    assert_fails(&mut nowhere, 1, "cannot write 'absent/out': No such file");
    Ok(())
}

pub fn the_source_is_never_overwritten() -> Outcome {
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    symlink("k.c", sandbox.path("soft"))?;
    fs::hard_link(sandbox.path("k.c"), sandbox.path("hard"))?;
    for output in ["k.c", "./k.c", "soft", "hard"] {
        let mut build = sandbox.offload(&format!("cc --target sm_90 k.c -o {output}"));
        assert_fails(&mut build, 1, "is the source itself");
    }
    assert_eq!(fs::read_to_string(sandbox.path("k.c"))?, SOURCE);
    Ok(())
}

pub fn the_output_may_be_a_stream_or_a_link() -> Outcome {
    tool("clang-22")?;
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    let build = |to| output_of(sandbox.offload("cc --target sm_90 --emit ptx k.c -o").arg(to));
    let ptx = build("-")?;
    assert!(ptx.contains(".entry k("));
    assert_eq!(build("/dev/stdout")?, ptx);

    fs::write(sandbox.path("real"), "before")?;
    symlink("real", sandbox.path("link"))?;
    build("link")?;
    assert_eq!(fs::read_to_string(sandbox.path("real"))?, ptx);
    assert_eq!(sandbox.files(), ["k.c", "link", "real"]);
    Ok(())
}

pub fn a_missing_clang_says_what_to_install() -> Outcome {
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    let mut build = sandbox.offload("cc --target sm_90 k.c -o out");
    assert_fails(build.env("PATH", sandbox.path("")), 1, "install clang 22");
    Ok(())
}

pub fn without_ptxas_the_image_is_ptx() -> Outcome {
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    symlink(tool("clang-22")?, sandbox.path("clang"))?;
    fs::write(sandbox.path("sine.c"), "#include <math.h>\nfloat f(float x) { return sinf(x); }")?;
    let without_cuda = |arguments| {
        let mut command = sandbox.offload(arguments);
        command.envs(["PATH", "CUDA_HOME", "CUDA_PATH"].map(|name| (name, sandbox.path(""))));
        command
    };

    let output = without_cuda("cc --target sm_90 k.c -o out").output()?;
    assert!(output.status.success() && output.stderr.starts_with(b"note: no ptxas for sm_90"));
    assert_eq!(inspected(&sandbox, "sm_")?, ["sm_90 (PTX)"]);

    assert_fails(&mut without_cuda("cc --target sm_90 --emit cubin k.c -o out"), 1, "CUDA toolkit");
    assert_fails(&mut without_cuda("cc --target sm_90 sine.c -o out"), 1, "libdevice");
    Ok(())
}

/// The arguments for each kind of target, which all have to agree.
const TARGETS: &str = "cc --target host sm_90 gfx1100 vulkan --cpu x86-64 --emit ptx -o out";

/// Builds for every kind of target, and gives the sizes of the globals.
pub fn globals_everywhere(sandbox: &Sandbox, arguments: &str) -> Outcome<Vec<String>> {
    ["clang-22", "ld.lld-22", "slangc"].into_iter().try_for_each(|name| tool(name).map(drop))?;
    output_of(&mut sandbox.offload(&format!("{TARGETS} {arguments}")))?;
    let mut globals = inspected(sandbox, "  global")?;
    globals.sort();
    let agreed = globals.chunk_by(|a, b| a == b).map(|same| {
        assert_eq!(same.len(), 4, "{globals:?}");
        same[0].replace("global ", "").replace(" bytes", "")
    });
    Ok(agreed.collect())
}

pub fn macros_are_defined_and_undefined_in_order() -> Outcome {
    let source =
        "#if defined GONE || defined CALL || defined __VERSION__\n#error\n#endif\nchar n[BACK];";
    let arguments =
        "k.c -DGONE=1 -DBACK=2 -DCALL(x)=x -U GONE -UBACK -DBACK=3 -UCALL -U__VERSION__";
    assert_eq!(globals_everywhere(&Sandbox::with("k.c", source)?, arguments)?, ["n: 3"]);
    Ok(())
}

pub fn headers_come_from_include_and_isystem() -> Outcome {
    let sandbox = Sandbox::with("k.c", "#include <library.h>\nchar n[SECOND * LIBRARY];")?;
    fs::write(sandbox.path("first.h"), "enum { FIRST = 2 };")?;
    fs::write(sandbox.path("second.h"), "enum { SECOND = FIRST + 1 };")?;
    fs::create_dir(sandbox.path("system"))?;
    // A system header's warnings are not shown.
    let library = "#define LIBRARY 5\nstatic inline void f(void) { int unused; }";
    fs::write(sandbox.path("system/library.h"), library)?;
    let arguments = "k.c -include first.h -includesecond.h -isystem system -Wall -Werror";
    assert_eq!(globals_everywhere(&sandbox, arguments)?, ["n: 15"]);
    Ok(())
}

pub fn warning_and_feature_options_reach_the_compilers() -> Outcome {
    let source = "#include <assert.h>\n#include <gpuintrin.h>\n#include <math.h>\n\
                  enum e { A };\nchar n[sizeof(enum e) + 1], fast[__FAST_MATH__ + 1];\n\
                  __gpu_kernel void k(float *p) { assert(p); p[0] = expf(p[1]) / p[2] + p[3]; }\n";
    let sandbox = Sandbox::with("k.c", source)?;
    let arguments = "k.c -fshort-enums -ffast-math -fPIC -Wall -Wextra -Wpedantic -Werror";
    assert_eq!(globals_everywhere(&sandbox, arguments)?, ["fast: 2", "n: 2"]);
    for compiler in [tool("gcc")?, tool("clang-19")?] {
        let mut build = sandbox.offload(&format!("cc --target host -o out {arguments}"));
        output_of(build.env("CC", compiler))?;
        // That function of crtfastmath.o would make the whole process flush denormals.
        let image = fs::read(sandbox.path("out"))?;
        assert!(!image.windows(13).any(|name| name == b"set_fast_math"));
    }

    fs::write(sandbox.path("k.c"), "int f(void) { int idle; return 0; }")?;
    for target in ["host", "sm_90 --emit ptx", "gfx1100", "vulkan"] {
        let build = |flags| sandbox.offload(&format!("cc k.c -o out --target {target} {flags}"));
        let said = |flags| build(flags).output().map(|it| String::from_utf8(it.stderr).unwrap());
        assert_eq!(said("")?, "");
        assert_eq!(said("-Wall")?.matches("warning: unused variable").count(), 1, "{target}");
        assert_eq!(said("-Wall -w")?, "");
        assert_fails(&mut build("-Werror=unused-variable"), 1, "error: unused variable");
    }
    Ok(())
}

pub fn options_that_break_the_dialect_are_refused() -> Outcome {
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    for flag in [
        "-Wl,-z,now",
        "-Wp,-MD,k.d",
        "-fexceptions",
        "-flto=thin",
        "-fsanitize=address",
        "-fopenmp",
        "-fstack-protector-strong",
        "-fvisibility=hidden",
    ] {
        let mut build = sandbox.offload(&format!("cc --target host k.c -o out {flag}"));
        assert_fails(&mut build, 1, &format!("cannot use '{flag}': "));
    }
    assert_eq!(sandbox.files(), ["k.c"]);
    Ok(())
}

pub fn each_source_gets_its_language_and_standard() -> Outcome {
    let sandbox = Sandbox::with("a.txt", "char a[__cplusplus / 100 % 100];")?;
    fs::write(sandbox.path("b.c"), "char b[__STDC_VERSION__ / 100 % 100];")?;
    let globals = |flags| globals_everywhere(&sandbox, &format!("-x c++ a.txt -xnone b.c {flags}"));
    assert_eq!(globals("-std=c++14 -std=c11 -std=c++20")?, ["a: 20", "b: 11"]);
    assert_eq!(globals("-std=c++20")?, ["a: 20", "b: 17"]);
    Ok(())
}

pub fn a_source_may_be_a_stream() -> Outcome {
    tool("clang-22")?;
    let sandbox = Sandbox::with("size.h", "#define SIZE 6")?;
    let feed = |name, source: &str| -> Outcome<_> {
        let mut build = sandbox.offload(&format!("cc -x c --target host sm_90 {name} -o out"));
        let (reader, mut writer) = std::io::pipe()?;
        std::io::Write::write_all(&mut writer, source.as_bytes())?;
        build.args(["-I.", "--emit=ptx"]).stdin(reader);
        Ok(build)
    };
    for name in ["-", "/dev/stdin"] {
        output_of(&mut feed(name, "#include \"size.h\"\nchar n[SIZE];")?)?;
        assert_eq!(inspected(&sandbox, "  global")?, ["global n: 6 bytes"; 2]);
    }
    assert_fails(&mut feed("-", "\nint x = y;")?, 1, "<stdin>:2:9: error");
    Ok(())
}

pub fn one_instruction_set_may_be_chosen() -> Outcome {
    tool("cc")?;
    let sandbox = Sandbox::with("k.c", SOURCE)?;
    let levels = |flags: &str| -> Outcome<Vec<u8>> {
        output_of(&mut sandbox.offload(&format!("cc --target host k.c -o out {flags}")))?;
        let bytes = fs::read(sandbox.path("out"))?;
        let image = offload_cpu_image::Image::read(&bytes).expect("it is a CPU image");
        Ok(image.builds.iter().map(|build| build.level).collect())
    };
    assert_eq!(levels("")?, [1, 3, 4]);
    assert_eq!(levels("--cpu x86-64")?, [1]);
    assert_eq!(levels("--cpu x86-64 -march=x86-64-v4")?, [4]);
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let has = |flag| cpuinfo.split_whitespace().any(|word| word == flag);
    let best = [("avx512vl", 4), ("avx2", 3)].into_iter().find(|(flag, _)| has(*flag));
    assert_eq!(levels("-march=native")?, [best.map_or(1, |(_, level)| level)]);
    Ok(())
}
