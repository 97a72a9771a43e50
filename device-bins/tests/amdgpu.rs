//! Builds sources for AMD GPUs and reads the images back. The conformance suite runs them.

use std::fs;
use std::process::{Command, ExitCode};

use offload_device_bins::{Error, Optimization, Options, Target, build};
use offload_plugin_sdk::image::Contents;
use offload_test_support::{Outcome, missing, output_of, run, tool, trials};

fn main() -> ExitCode {
    run(trials![
        targets_parse_and_print,
        the_whole_dialect_builds_for_every_family,
        parameters_lie_as_in_a_c_struct,
        a_template_has_the_parameters_of_a_plain_kernel,
        only_kernels_that_assert_or_print_ask_for_services,
        a_barrier_waits_for_earlier_stores,
        atomics_are_those_that_pcie_carries,
        unoptimized_code_copies_whole_registers,
        math_functions_come_from_the_device_libraries,
        failures_carry_the_reason,
    ])
}

/// Builds C++ `text`, after `#include <gpuintrin.h>`. Success has to be silent.
fn attempt(text: &str, targets: &str, options: &Options) -> Outcome<Result<Vec<u8>, Error>> {
    tool("clang-22")?;
    tool("ld.lld-22")?;
    let source = tempfile::Builder::new().prefix("a \"b\" @c").suffix(".cpp").tempfile()?;
    fs::write(&source, format!("#include <gpuintrin.h>\n{text}\n"))?;
    let targets = targets.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    Ok(build(source.path(), &targets, options).map(|image| {
        assert_eq!(image.diagnostics, [""; 0]);
        image.bytes
    }))
}

fn inspect(image: &[u8]) -> Contents {
    offload_amdgpu_image::inspect(image).unwrap().unwrap().remove(0)
}

/// What an LLVM tool prints for the gfx1100 image of `text`.
fn dump(text: &str, options: &Options, program: &str, option: &str) -> Outcome<String> {
    let image = tempfile::NamedTempFile::new()?;
    fs::write(&image, attempt(text, "gfx1100", options)??)?;
    output_of(Command::new(tool(program)?).arg(option).arg(image.path()))
}

fn targets_parse_and_print() -> Outcome {
    for name in ["gfx900", "gfx90a:xnack+", "gfx1100", "gfx11-generic", "gfx9-4-generic:sramecc-"] {
        assert_eq!(name.parse::<Target>()?.to_string(), name);
    }
    assert_eq!("gfx942:xnack-:sramecc+".parse::<Target>()?.to_string(), "gfx942:sramecc+:xnack-");
    let wrong =
        ["gfx", "gfx803", "gfx90A", "gfx0900", "gfx9ü", "gfx90a:", "gfx90a:xnack", "gfx-generic"];
    for name in wrong.into_iter().chain(["gfx90a:xnack+:xnack-"]) {
        assert!(name.parse::<Target>().is_err(), "{name}");
    }
    Ok(())
}

fn the_whole_dialect_builds_for_every_family() -> Outcome {
    let source = r#"#include <cassert>
        #include <cmath>
        #include <cstdio>
        #include <cstring>
        volatile int g;
        __gpu_constant short table[3] = {1, 2, 3};
        struct Base { virtual void f() = 0; Base() { g = 1; } ~Base() { g = 2; } };
        struct Object : Base { void f() override {} } one, many[3];
        __gpu_local int tile[4];
        __gpu_local float real;
        __gpu_local int *__gpu_local cursor;
        template <class T> __gpu_local T each[2];
        extern "C" __gpu_kernel void k(float *p, unsigned n) {
            tile[g] = each<int>[g] = real = *p;
            cursor = tile + g;
            __gpu_sync_threads();
            memmove(p, p + 1, n);
            std::printf("%f %d\n", sqrt(real), *cursor + each<int>[1] + table[n]);
            assert(n);
        }"#;
    let targets = "gfx906,gfx90a:xnack+,gfx942,gfx10-3-generic,gfx1100,gfx12-generic";
    let mut unoptimized = Options::default();
    (unoptimized.optimization, unoptimized.debug) = (Optimization::O0, true);
    for options in [Options::default(), unoptimized] {
        let image = attempt(source, targets, &options)??;
        let mut found = Vec::new();
        for member in offload_container::members(&image)?.unwrap() {
            let Contents { target, kernels, globals, .. } = inspect(&member.bytes);
            assert_eq!((&*member.triple, &member.arch), ("amdgcn-amd-amdhsa", &target));
            assert_eq!((kernels.len(), &*kernels[0].name), (1, "k"));
            assert!(kernels[0].static_shared >= Some(32));
            let globals = Vec::from_iter(globals.iter().map(|global| (&*global.name, global.size)));
            assert_eq!(globals, [("g", 4), ("many", 24), ("one", 8), ("table", 6)]);
            found.push(target);
        }
        assert_eq!(found.join(","), targets);
    }
    Ok(())
}

fn parameters_lie_as_in_a_c_struct() -> Outcome {
    let source = r#"struct odd { char c[3]; }; struct one { short s; }; struct line { alignas(32) char c; };
        struct wide { alignas(16) float f[4]; };
        extern "C" __gpu_kernel void k(bool, double, odd, one, wide, char, line, int *,
            __int128, char, _BitInt(128)) {}"#;
    let contents = inspect(&attempt(source, "gfx942", &Options::default())??);
    let places = contents.kernels[0].parameters.iter().flatten().map(|p| (p.offset, p.size));
    let expected = [
        (0, 1),
        (8, 8),
        (16, 3),
        (20, 2),
        (32, 16),
        (48, 1),
        (64, 32),
        (96, 8),
        (112, 16),
        (128, 1),
        (136, 16),
    ];
    assert_eq!(Vec::from_iter(places), expected);
    Ok(())
}

fn a_template_has_the_parameters_of_a_plain_kernel() -> Outcome {
    let types = "struct Empty {}; struct One { float x; }; struct alignas(32) Wide { char c; };
        struct [[gnu::packed]] Packed { char c; int i; }; struct Nested { One a[2]; Packed b; };
        typedef float Vector [[clang::ext_vector_type(3)]];";
    let parameters =
        "(char, Empty, One, bool, Packed, Wide, Vector, Nested, _Float16, int &, Empty, __int128)";
    let plain = format!("{types} __gpu_kernel void k{parameters} {{}}");
    let template = format!(
        "{types} template <int> __gpu_kernel void k{parameters} {{}} template void k<1>{parameters};"
    );
    for optimization in [Optimization::O0, Optimization::O3] {
        let mut options = Options::default();
        options.optimization = optimization;
        let parameters_of = |source| -> Outcome<_> {
            Ok(inspect(&attempt(source, "gfx1100", &options)??).kernels.remove(0).parameters)
        };
        assert_eq!(parameters_of(&template)?, parameters_of(&plain)?);
        assert!(!dump(&template, &options, "llvm-readelf-22", "--sections")?.contains(".debug"));
    }
    Ok(())
}

fn only_kernels_that_assert_or_print_ask_for_services() -> Outcome {
    let source = r#"#include <cassert>
        #include <cstdio>
        [[gnu::noinline]] void check(int n) { assert(n); }
        extern "C" {
        __gpu_kernel void asserts(int n) { check(n); }
        __gpu_kernel void innocent(int *p) { *p = __gpu_num_threads(0); }
        __gpu_kernel void prints() { printf("x"); }
        }"#;
    let notes = dump(source, &Options::default(), "llvm-readelf-22", "--notes")?;
    let asking = notes.split("- .args:").skip(1).map(|kernel| kernel.contains("hidden_hostcall"));
    assert_eq!(Vec::from_iter(asking), [true, false, true]);
    Ok(())
}

/// No simulator shows this: it takes a store that is still on its way.
fn a_barrier_waits_for_earlier_stores() -> Outcome {
    let source = "__gpu_local int flag;
        __gpu_kernel void k(int *p) { flag = *p = p[1]; __gpu_sync_threads(); p[2] = flag; }";
    let code = dump(source, &Options::default(), "llvm-objdump-22", "-d")?;
    let before_barrier = code.split_once("s_barrier").unwrap().0;
    for (store, wait) in [("ds_store", "lgkmcnt(0)"), ("global_store", "s_waitcnt_vscnt")] {
        assert!(before_barrier.rsplit_once(store).unwrap().1.contains(wait), "{code}");
    }
    Ok(())
}

fn atomics_are_those_that_pcie_carries() -> Outcome {
    let atomics = |attribute: &str| -> Outcome<Vec<String>> {
        let source = format!(
            "__gpu_kernel void k(int *p, float *f) {{ {attribute} {{
                __atomic_fetch_add(p + __gpu_thread_id(0), 1, __ATOMIC_RELAXED);
                __atomic_fetch_xor(p + __gpu_thread_id(1), 1, __ATOMIC_RELAXED);
                __atomic_fetch_add(f + __gpu_thread_id(2), 1, __ATOMIC_RELAXED);
            }} }}"
        );
        let code = dump(&source, &Options::default(), "llvm-objdump-22", "-d")?;
        let names = code.split_whitespace().filter_map(|word| word.strip_prefix("global_atomic_"));
        Ok(names.map(String::from).collect())
    };
    assert_eq!(atomics("")?, ["add_u32", "cmpswap_b32", "cmpswap_b32"]);
    let device_only = "[[clang::atomic(no_remote_memory, no_fine_grained_memory)]]";
    assert_eq!(atomics(device_only)?, ["add_u32", "xor_b32", "add_f32"]);
    Ok(())
}

fn unoptimized_code_copies_whole_registers() -> Outcome {
    let mut options = Options::default();
    options.optimization = Optimization::O0;
    let source = "__gpu_kernel void k(uint64_t *p) { *p = __builtin_bswap64(*p); }";
    let code = dump(source, &options, "llvm-objdump-22", "-d")?;
    assert!(code.contains("v_perm_b32") && !code.contains("v_mov_b16"), "{code}");
    Ok(())
}

fn math_functions_come_from_the_device_libraries() -> Outcome {
    let source = "#include <math.h>
        #define CALL(name, shape) { float __x = f[0], __y = f[1]; int __n = f[2];       \\
                                    *f++ = name##f __OFFLOAD_ARGUMENTS_##shape; }       \\
                                  { double __x = d[0], __y = d[1]; int __n = d[2];      \\
                                    *d++ = name __OFFLOAD_ARGUMENTS_##shape; }
        __gpu_kernel void k(float *f, double *d) { __OFFLOAD_FUNCTIONS(CALL) }";
    for target in ["gfx90a", "gfx11-generic"] {
        let contents = match attempt(source, target, &Options::default())? {
            Err(error @ Error::ToolMissing { .. }) => return Err(missing("ocml", error)),
            result => inspect(&result?),
        };
        assert_eq!((contents.kernels.len(), contents.globals), (1, vec![]));
    }
    Ok(())
}

fn failures_carry_the_reason() -> Outcome {
    for (source, target, reason) in [
        ("int x = ;", "gfx1100", ":2:9: error: expected expression"),
        ("int f(); __gpu_kernel void k(int *p) { *p = f(); }", "gfx1100", "symbol: f()"),
        ("extern int v; __gpu_kernel void k() { v = 1; }", "gfx1100", "symbol: v"),
        (
            "__gpu_local int t = 5; __gpu_kernel void k(int *p) { *p = t; }",
            "gfx1100",
            "initializer",
        ),
        ("__gpu_launch_bounds(0) __gpu_kernel void k() {}", "gfx1100", "a positive number"),
        ("__gpu_launch_bounds(-4) __gpu_kernel void k() {}", "gfx1100", "a positive number"),
        ("__gpu_launch_bounds(1, 2, 3) __gpu_kernel void k() {}", "gfx1100", "a positive number"),
        ("__gpu_launch_bounds(64) void f() {}", "gfx1100", "has launch bounds, but is no kernel"),
        ("__gpu_kernel void a(); __gpu_kernel void b() { a(); }", "gfx1100", "must define it"),
        (
            "template <class T> __gpu_kernel T k() { return 1; } template int k();",
            "gfx1100",
            "returns void",
        ),
        (
            "template <class T> __gpu_kernel void k() {} void f() { struct L {}; (void)k<L>; }",
            "gfx1100",
            "local to its source",
        ),
        (
            "struct S { S(const S &); int x; };
            template <class T> __gpu_kernel void k(T, int *) {} template void k(S, int *);",
            "gfx1100",
            "trivially copyable",
        ),
        (
            "void f(int *p) { if (*p) __gpu_exit(); f(p + 1); f(p + 2); }
            __gpu_kernel void k(int *p) { f(p); }",
            "gfx1100",
            "'_Z1fPi' may call __gpu_exit",
        ),
        (
            "void f() { __gpu_exit(); } void (*g)() = f; __gpu_kernel void k() { g(); }",
            "gfx1100",
            "'_Z1fv' may call __gpu_exit",
        ),
        // The error that remains is the source's own.
        (
            "#include <cmath>\nstatic float rsqrtf(float x) { return y; }",
            "gfx1100",
            "undeclared identifier 'y'",
        ),
        ("#include <cmath>\nfloat x = rsqrtf(1, 2);", "gfx1100", "no matching function"),
        ("", "gfx1199", "gfx1199"),
        ("", "gfx1100:xnack+", "invalid target ID"),
    ] {
        match attempt(source, target, &Options::default())? {
            Err(Error::CompileFailed { output, .. }) => {
                assert!(output.contains(reason), "{output}")
            }
            other => panic!("{source}: {:?}", other.map(drop)),
        }
    }
    Ok(())
}
