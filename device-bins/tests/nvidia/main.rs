//! Builds sources for NVIDIA GPUs and reads the images back. The conformance suite runs them.

mod assert_log;
mod asserts;

use std::fs;
use std::process::{Command, ExitCode};

use offload_device_bins::{Emit, Error, Image, Optimization, Options, Target, build};
use offload_plugin_sdk::image::Contents;
use offload_test_support::{Outcome, missing, output_of, run, tool, trials};

fn main() -> ExitCode {
    run(trials![
        targets_parse_and_print,
        parameters_lie_where_the_host_compiler_puts_them,
        a_long_parameter_list_assembles,
        globals_survive,
        constructors_and_destructors_get_kernels,
        every_generation_gets_a_ptx_version_that_fits,
        intrinsics_follow_the_target,
        the_standard_headers_need_no_library,
        math_functions_come_from_libdevice,
        options_reach_the_compiler,
        debug_builds_assemble,
        odd_file_names_stay_text,
        several_targets_make_a_container,
        builds_are_reproducible,
        failures_carry_the_reason,
        unusable_input_is_refused,
        asserts::no_live_assert_leaves_no_trace,
        asserts::every_kernel_takes_the_sink,
        asserts::only_kernels_that_call_an_assert_pay_shared_memory,
        asserts::ndebug_is_read_at_each_include,
        assert_log::the_host_reads_what_the_header_writes,
    ])
}

fn options(emit: Emit) -> Options {
    let mut options = Options::default();
    options.emit = Some(emit);
    options
}

/// Builds `text` as the file `name`, after `#include <gpuintrin.h>`.
fn attempt(
    name: &str,
    text: &str,
    targets: &str,
    options: &Options,
) -> Outcome<Result<Image, Error>> {
    tool("clang-22")?;
    if options.emit != Some(Emit::Ptx) {
        tool("ptxas")?;
    }
    let dir = tempfile::tempdir()?;
    let source = dir.path().join(name);
    fs::write(&source, format!("#include <gpuintrin.h>\n{text}\n"))?;
    let targets = targets.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    Ok(build(&source, &targets, options))
}

/// The image of a build that succeeds without a word.
fn compile(name: &str, text: &str, targets: &str, options: &Options) -> Outcome<Vec<u8>> {
    let image = attempt(name, text, targets, options)??;
    assert_eq!(image.diagnostics, [""; 0]);
    Ok(image.bytes)
}

fn ptx(name: &str, text: &str) -> Outcome<String> {
    Ok(String::from_utf8(compile(name, text, "sm_90", &options(Emit::Ptx))?)?)
}

fn cubin(name: &str, text: &str) -> Outcome<Contents> {
    Ok(inspect(compile(name, text, "sm_90", &options(Emit::Cubin))?))
}

fn inspect(image: impl AsRef<[u8]>) -> Contents {
    offload_cuda_image::inspect(image.as_ref()).unwrap().unwrap().remove(0)
}

fn layout(contents: &Contents, kernel: &str) -> Vec<(usize, usize)> {
    let kernel = contents.kernels.iter().find(|entry| entry.name == kernel).unwrap();
    kernel.parameters.iter().flatten().map(|parameter| (parameter.offset, parameter.size)).collect()
}

fn globals(contents: &Contents) -> Vec<(&str, u64)> {
    contents.globals.iter().map(|global| (&*global.name, global.size)).collect()
}

const EMPTY_KERNEL: &str = "__gpu_kernel void k(void) {}";

fn targets_parse_and_print() -> Outcome {
    for name in ["host", "sm_50", "sm_90", "sm_90a", "sm_100f", "sm_121a"] {
        assert_eq!(name.parse::<Target>()?.to_string(), name);
    }
    for name in ["", "sm_", "sm_35", "sm_80a", "sm_90f", "sm_90aa", "sm_090", "sm_+90", "SM_90"] {
        let message = name.parse::<Target>().unwrap_err().to_string();
        assert!(message.contains(&format!("unknown target '{name}'")), "{message}");
    }
    Ok(())
}

fn parameters_lie_where_the_host_compiler_puts_them() -> Outcome {
    let types = [
        "char",
        "double",
        "_Bool",
        "short",
        "struct odd",
        "int *",
        "unsigned char",
        "struct mixed",
        "float",
        "struct wide",
        "enum mode",
        "long long",
        "union either",
        "__int128",
        "char",
        "struct line",
        "short",
        "struct page",
        "double",
    ];
    let prelude = "struct odd { char c[3]; }; struct mixed { char c; double d; short s; };
        struct wide { _Alignas(16) float f[4]; }; enum mode { ON }; union either { int i; char c[6]; };
        struct line { _Alignas(32) char c; }; struct page { _Alignas(128) char c; };";
    let names = || types.iter().enumerate().map(|(index, ty)| format!("{ty} p{index}"));

    let dir = tempfile::tempdir()?;
    let fields: String = names().map(|field| field + ";").collect();
    let prints: String = (0..types.len())
        .map(|i| format!(r#"printf("(%zu, %zu), ", offsetof(struct all, p{i}), sizeof all.p{i});"#))
        .collect();
    let program = format!(
        "#include <stddef.h>\n#include <stdio.h>\n{prelude} struct all {{ {fields} }} all;
         int main(void) {{ {prints} }}"
    );
    fs::write(dir.path().join("layout.c"), program)?;
    output_of(Command::new(tool("cc")?).args(["layout.c", "-o", "layout"]).current_dir(&dir))?;
    let expected = output_of(&mut Command::new(dir.path().join("layout")))?;
    let expected = format!("[{}]", expected.trim_end_matches(", "));

    let source =
        format!("{prelude} __gpu_kernel void k({}) {{}}", Vec::from_iter(names()).join(","));
    assert_eq!(format!("{:?}", layout(&inspect(ptx("k.c", &source)?), "k")), expected);
    assert_eq!(format!("{:?}", layout(&cubin("k.c", &source)?, "k")), expected);
    Ok(())
}

fn a_long_parameter_list_assembles() -> Outcome {
    let source = "struct big { char c[20000]; };
        __gpu_kernel void k(char *p, struct big b, int n) { *p = b.c[n]; }";
    assert_eq!(layout(&cubin("k.c", source)?, "k"), [(0, 8), (8, 20000), (20008, 4)]);
    Ok(())
}

fn globals_survive() -> Outcome {
    let source = "char c; int zeros[5]; float unused = 1; extern const double fixed[5] = {1, 2};
        __gpu_constant short table[3] = {1, 2, 3};
        namespace space { long inner; }
        template <class T> T each = 1; template int each<int>;
        __gpu_local int tile[4];";
    let expected = [
        ("_Z4eachIiE", 4),
        ("_ZN5space5innerE", 8),
        ("c", 1),
        ("fixed", 40),
        ("table", 6),
        ("unused", 4),
        ("zeros", 20),
    ];
    assert_eq!(globals(&inspect(ptx("k.cpp", source)?)), expected);
    assert_eq!(globals(&cubin("k.cpp", source)?), expected);
    Ok(())
}

fn constructors_and_destructors_get_kernels() -> Outcome {
    let kernels = |ptx: &str| ["init", "fini"].map(|k| ptx.contains(&format!("nvptx$device${k}(")));
    assert_eq!(kernels(&ptx("k.cpp", EMPTY_KERNEL)?), [false, false]);

    let function =
        ptx("k.c", "volatile int g; [[gnu::constructor(200)]] void first(void) { g = 1; }")?;
    assert_eq!(kernels(&function), [true, false]);
    assert!(function.contains("_200 = first;"), "{function}");

    let objects = "volatile int g;
        struct Base { virtual void f() = 0; Base() { g = 1; } ~Base() { g = 2; } };
        struct Object : Base { void f() override {} } one, many[3];";
    assert_eq!(kernels(&ptx("k.cpp", objects)?), [true, true]);
    assert_eq!(globals(&cubin("k.cpp", objects)?), [("g", 4), ("many", 24), ("one", 8)]);
    Ok(())
}

fn every_generation_gets_a_ptx_version_that_fits() -> Outcome {
    // The back end refuses a version too old for the target, or for alloca.
    let source = "__gpu_kernel void k(int n) { *(volatile int *)__builtin_alloca(n) = n; }";
    for target in [
        "sm_52", "sm_75", "sm_86", "sm_87", "sm_88", "sm_89", "sm_90", "sm_90a", "sm_100",
        "sm_100a", "sm_103", "sm_110", "sm_120", "sm_120a", "sm_121",
    ] {
        assert_eq!(inspect(compile("k.c", source, target, &options(Emit::Ptx))?).target, target);
    }
    Ok(())
}

fn intrinsics_follow_the_target() -> Outcome {
    let source = "__gpu_kernel void k(uint64_t *p) {
        *p = __gpu_match_any_u32(__gpu_lane_mask(), *p);
        __gpu_thread_suspend();
    }";
    for (target, has_instructions) in [("sm_60", false), ("sm_70", true)] {
        let ptx = String::from_utf8(compile("k.c", source, target, &options(Emit::Ptx))?)?;
        assert_eq!(["match.any", "nanosleep"].map(|op| ptx.contains(op)), [has_instructions; 2]);
    }
    Ok(())
}

fn the_standard_headers_need_no_library() -> Outcome {
    let names = ["assert", "float", "limits", "math", "stddef", "stdint", "stdio", "string"];
    let c = names.map(|name| format!("#include <{name}.h>\n")).concat() + "#include <stdbool.h>\n";
    let cxx = names.map(|name| format!("#include <c{name}>\n")).concat()
        + "using std::printf, std::memcpy, std::sqrt, std::uint8_t, std::size_t;
           static_assert(sizeof sqrt(1.f) == 4 && sizeof sqrt(1) == 8 && sizeof std::fmin(1.f, 1) == 8);";
    let kernel = r#"struct big { int a[1000]; };
        static_assert(INT_MAX == INT32_MAX && FLT_RADIX == 2, "limits");
        __gpu_kernel void k(struct big *p, size_t n, bool b, uint8_t u) {
            struct big zero = {{0}};
            p[0] = p[1];
            p[2] = zero;
            memcpy(p + 3, p + 4, n);
            memmove(p + 3, p + 4, n);
            memset(p + 5, u, n);
            printf("plain\n");
            printf("%d %f %s\n", b, sqrtf(n) + fma(n, u, 1) + isnan(1.0 / n), "text");
            assert(p != NULL);
        }"#;
    for emit in [Emit::Ptx, Emit::Cubin] {
        for (name, includes) in [("k.c", &c), ("k.cpp", &cxx)] {
            for optimization in [Optimization::O0, Optimization::O3] {
                let mut options = options(emit);
                options.optimization = optimization;
                let image = compile(name, &format!("{includes}{kernel}"), "sm_90", &options)?;
                assert!(image.windows(7).any(|word| word == b"vprintf"));
                assert_eq!(globals(&inspect(image)), []);
            }
        }
    }
    Ok(())
}

fn math_functions_come_from_libdevice() -> Outcome {
    let source = "#include <math.h>
        #define CALL(name, shape) { float __x = f[0], __y = f[1]; int __n = f[2];       \\
                                    *f++ = name##f __OFFLOAD_ARGUMENTS_##shape; }       \\
                                  { double __x = d[0], __y = d[1]; int __n = d[2];      \\
                                    *d++ = name __OFFLOAD_ARGUMENTS_##shape; }
        __gpu_kernel void k(float *f, double *d) { __OFFLOAD_FUNCTIONS(CALL) }";
    let image = match attempt("k.c", source, "sm_90", &options(Emit::Cubin))? {
        Err(error @ Error::ToolMissing { .. }) => return Err(missing("libdevice", error)),
        result => result?,
    };
    let contents = inspect(image.bytes);
    assert_eq!((layout(&contents, "k"), globals(&contents)), (vec![(0, 8), (8, 8)], vec![]));
    Ok(())
}

fn options_reach_the_compiler() -> Outcome {
    let headers = tempfile::tempdir()?;
    fs::write(headers.path().join("size.h"), "#define FROM_HEADER 3")?;
    let source = "#include <size.h>
        char header[FROM_HEADER], text[sizeof TEXT], flag[FLAG], standard[__STDC_VERSION__ / 100 % 100];
        #ifndef __OPTIMIZE__
        char unoptimized;
        #endif";
    let mut options = options(Emit::Ptx);
    options.include_dirs = vec![headers.path().into()];
    options.defines = vec!["FLAG".into(), r#"TEXT="$(a) 'b'""#.into()];
    options.standard = Some("c11".into());
    options.optimization = Optimization::O0;
    assert_eq!(
        globals(&inspect(compile("k.c", source, "sm_90", &options)?)),
        [("flag", 1), ("header", 3), ("standard", 11), ("text", 9), ("unoptimized", 1)]
    );
    Ok(())
}

fn debug_builds_assemble() -> Outcome {
    for (optimization, section) in
        [(Optimization::O0, ".debug_info"), (Optimization::O3, ".debug_line")]
    {
        let mut options = options(Emit::Cubin);
        (options.debug, options.optimization) = (true, optimization);
        let image = compile("k.cpp", asserts::SOURCE, "sm_90", &options)?;
        assert!(String::from_utf8_lossy(&image).contains(section));
        assert_eq!(layout(&inspect(image), "direct"), [(0, 1), (8, 8), (16, 2)]);
    }
    Ok(())
}

fn odd_file_names_stay_text() -> Outcome {
    let source = "#include <assert.h>
        char name[sizeof __FILE_NAME__];
        volatile int g; int early = g;
        __gpu_kernel void k(int n) { assert(n); }";
    for emit in [Emit::Ptx, Emit::Cubin] {
        let mut options = options(emit);
        options.debug = true;
        for name in ["-o x.cpp", "a \"b\" 'c' $(d) {e; \\.cpp", "größe\n.entry x() {.cpp"] {
            let contents = inspect(compile(name, source, "sm_90", &options)?);
            assert!(globals(&contents).contains(&("name", name.len() as u64 + 1)), "{name}");
            assert_eq!(contents.kernels.len(), 1);
        }
    }
    Ok(())
}

fn several_targets_make_a_container() -> Outcome {
    let members = |targets, options: &Options| -> Outcome<Option<Vec<String>>> {
        let image = compile("k.c", EMPTY_KERNEL, targets, options)?;
        let describe = |member: offload_container::Member| {
            let Contents { format, target, .. } = inspect(member.bytes);
            assert_eq!((&*member.triple, &member.arch), ("nvptx64-nvidia-cuda", &target));
            format!("{target} {format}")
        };
        Ok(offload_container::members(&image)?.map(|all| all.into_iter().map(describe).collect()))
    };
    assert_eq!(members("sm_80,sm_80", &options(Emit::Ptx))?, None);
    assert_eq!(members("sm_80,sm_90", &options(Emit::Ptx))?.unwrap(), ["sm_80 PTX", "sm_90 PTX"]);
    assert_eq!(
        members("sm_80,sm_90", &options(Emit::Cubin))?.unwrap(),
        ["sm_80 cubin", "sm_90 cubin"]
    );
    assert_eq!(
        members("sm_80,sm_90a", &Options::default())?.unwrap(),
        ["sm_80 cubin", "sm_80 PTX", "sm_90a cubin", "sm_90a PTX"]
    );
    Ok(())
}

fn builds_are_reproducible() -> Outcome {
    tool("clang-22")?;
    tool("ptxas")?;
    let source = tempfile::Builder::new().suffix(".cpp").tempfile()?;
    fs::write(&source, format!("#include <gpuintrin.h>\n{}", asserts::SOURCE))?;
    let mut options = Options::default();
    options.debug = true;
    let targets = ["sm_80".parse()?, "sm_90".parse()?];
    let [first, second] = [(); 2].map(|()| build(source.path(), &targets, &options));
    assert!(first?.bytes == second?.bytes);
    Ok(())
}

fn failures_carry_the_reason() -> Outcome {
    for (source, reason) in [
        ("int x = ;", "k.c:2:9: error: expected expression"),
        ("int f(void); extern int v; __gpu_kernel void k(void) { v = f(); }", "not defined: f, v"),
    ] {
        match attempt("k.c", source, "sm_90", &options(Emit::Ptx))? {
            Err(Error::CompileFailed { output, .. }) => {
                assert!(output.contains(reason), "{output}")
            }
            other => panic!("{other:?}"),
        }
    }
    let warned = attempt("k.c", "#warning careful", "sm_80,sm_90", &options(Emit::Ptx))??;
    assert_eq!(warned.diagnostics.iter().filter(|text| text.contains("careful")).count(), 1);
    Ok(())
}

fn unusable_input_is_refused() -> Outcome {
    let dir = tempfile::tempdir()?;
    fs::create_dir(dir.path().join("folder.c"))?;
    for name in ["k.c", "k.cu", "@k.c"] {
        fs::write(dir.path().join(name), "")?;
    }
    let sm_90 = ["sm_90".parse()?];
    for (name, targets, define, reason) in [
        ("k.c", &[][..], "A", "no target"),
        ("k.cu", &sm_90, "A", "cannot tell the language"),
        ("absent.c", &sm_90, "A", "No such file"),
        ("folder.c", &sm_90, "A", "is a directory"),
        ("@k.c", &sm_90, "A", "starts with @"),
        ("k.c", &sm_90, "@options", "NAME=VALUE"),
        ("k.c", &sm_90, "A=1\n#error", "on one line"),
    ] {
        let mut options = Options::default();
        options.defines = vec![define.into()];
        let message = build(&dir.path().join(name), targets, &options).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
    Ok(())
}
