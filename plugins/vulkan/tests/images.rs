//! Building and reading SPIR-V, with no device. The conformance suite runs it.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use offload_device_bins::{Error, Options};
use offload_plugin_sdk::image::Contents;
use offload_plugin_sdk::{Errc, Parameter};
use offload_plugin_vulkan::inspect;
use offload_test_support::{Outcome, Stop, missing, output_of, run, tool, trial};
use offload_vulkan_image::{Capability, Image};

macro_rules! trials {
    ($($test:ident),* $(,)?) => { vec![$(trial(stringify!($test), $test)),*] };
}

fn main() -> ExitCode {
    run(trials![
        c_is_described_as_c_lays_it_out,
        program_may_have_only_globals,
        c_outside_the_subset_is_refused,
        parameters_must_be_trivially_copyable,
        printf_asks_no_more_of_a_device,
        glsl_is_described_by_its_types,
        shaders_that_break_the_conventions_are_refused,
        shaders_are_for_vulkan_alone,
        every_cut_is_refused,
        damage_never_panics,
        undeclared_capability_is_refused,
        other_byte_order_is_read,
        opencl_style_is_refused,
        later_manifest_is_refused,
        first_manifest_is_still_read,
        row_kernel_is_built_from_its_source,
    ])
}

/// The inner error is what the compilers said.
fn try_build(name: &str, text: &str, target: &str) -> Outcome<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join(name);
    fs::write(&source, text)?;
    match offload_device_bins::build(&source, &[target.parse()?], &Options::default()) {
        Err(error @ Error::ToolMissing { .. }) => Err(missing("images", error)),
        built => Ok(built.map(|image| image.bytes).map_err(|error| error.to_string())),
    }
}

fn build(name: &str, text: &str) -> Outcome<Vec<u8>> {
    try_build(name, text, "vulkan")?.map_err(Stop::Fail)
}

fn contents(image: &[u8]) -> Contents {
    inspect(image).unwrap().unwrap().remove(0)
}

fn refusal(image: &[u8]) -> String {
    let error = inspect(image).unwrap_err();
    assert_eq!(error.code(), Errc::INVALID_BINARY);
    error.to_string()
}

fn parameters(all: &[(usize, usize)]) -> Option<Vec<Parameter>> {
    Some(all.iter().map(|&(offset, size)| Parameter { offset, size }).collect())
}

fn globals(contents: &Contents) -> Vec<(&str, u64)> {
    let mut all: Vec<_> = contents.globals.iter().map(|g| (g.name.as_str(), g.size)).collect();
    all.sort_unstable();
    all
}

const C: &str = r#"
#include <assert.h>
#include <gpuintrin.h>
struct Pair { double first; char second; };
int counts[5] = {1};
short odd __asm__("odd \"name\"");
static volatile int hidden;
[[clang::loader_uninitialized]] static __gpu_local int tile[10];
__attribute__((constructor)) static void start() { hidden = 1; }
__gpu_kernel void mixed(char a, struct Pair b, short c, int *result) {
  tile[a] = c;
  __gpu_sync_threads();
  assert(b.second);
  *result = tile[c] + hidden;
}
__gpu_kernel void empty() {}
"#;

const GLSL: &str = "#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 8) in;
layout(buffer_reference) buffer Data { double at[]; };
layout(buffer_reference) buffer Globals { uint count; vec2 points[3]; };
layout(push_constant) uniform Arguments { uint index; Data data; Globals offload_globals; };
shared double tile[8];
void main() { tile[index] = offload_globals.count; barrier(); data.at[0] = tile[0]; }
";

fn c_is_described_as_c_lays_it_out() -> Outcome {
    let contents = contents(&build("k.c", C)?);
    let [mixed, empty] = &contents.kernels[..] else { panic!("{contents:?}") };
    assert_eq!((&*mixed.name, &*empty.name), ("mixed", "empty"));
    assert_eq!(mixed.parameters, parameters(&[(0, 1), (8, 16), (24, 2), (32, 8)]));
    assert_eq!(empty.parameters, parameters(&[]));
    assert_eq!((mixed.static_shared, empty.static_shared), (Some(40), Some(0)));
    assert_eq!(globals(&contents), [("counts", 20), ("odd \"name\"", 2)]);
    Ok(())
}

/// Its values also take more than one instruction of the manifest.
fn program_may_have_only_globals() -> Outcome {
    let contents = contents(&build("k.c", "int table[40000] = {[39999] = 7};")?);
    assert_eq!((contents.kernels.len(), globals(&contents)), (0, vec![("table", 160_000)]));
    Ok(())
}

fn c_outside_the_subset_is_refused() -> Outcome {
    let prefix = "#include <gpuintrin.h>\n#include <math.h>\n#include <stdio.h>\n\
        int elsewhere(int); extern __gpu_local long rest[];\n\
        static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n";
    for (body, reason) in [
        ("*p = fib(*p);", "'fib', which is recursive"),
        ("*p = elsewhere(1);", "'elsewhere', which is not defined"),
        ("(*(void (**)(void))p)();", "function pointer"),
        (
            "int __attribute__((vector_size(8))) v = {*p}; printf(\"%d\", v);",
            "no number or pointer",
        ),
        ("*p = sin(*p);", "sin for a double"),
        ("*p = lgammaf(*p);", "lgammaf"),
        ("((volatile char *)__builtin_alloca(*p))[1] = 2;", "variable-length array"),
        ("__atomic_fetch_add(rest, 1, __ATOMIC_RELAXED);", "64-bit atomic"),
        ("if (*p) goto b; a: p[1]++; b: p[2]++; if (p[3]) goto a;", "middle of a loop"),
    ] {
        let source = format!("{prefix}__gpu_kernel void k(volatile int *p) {{ {body} }}");
        let said = try_build("k.c", &source, "vulkan")?.expect_err(body);
        assert!(said.contains("kernel 'k'") && said.contains(reason), "{body}: {said}");
    }
    Ok(())
}

fn parameters_must_be_trivially_copyable() -> Outcome {
    for member in ["V(const V &);", "~V() {}"] {
        let source = format!(
            "#include <gpuintrin.h>\nstruct V {{ float x[3]; {member} }};
            __gpu_kernel void k(V v, float *p) {{ *p = v.x[2]; }}"
        );
        let said = try_build("k.cpp", &source, "vulkan")?.expect_err(member);
        assert!(said.contains("must be trivially copyable"), "{said}");
    }
    Ok(())
}

fn printf_asks_no_more_of_a_device() -> Outcome {
    let source = r#"
        #include <assert.h>
        #include <gpuintrin.h>
        #include <stdio.h>
        struct Words { unsigned at[26]; };
        int global;
        __gpu_kernel void quiet(struct Words w) { assert(w.at[25] != global); }
        __gpu_kernel void loud(struct Words w) { assert(w.at[25]); printf("%u\n", w.at[0]); }
        __gpu_kernel void floats(const char *text, float x, int i, unsigned long wide) {
          if (i > 3)
            printf("%s %f %f %f %f\n", text, x, -x, __builtin_fabsf(x), 0.1);
          printf("%f %f %f %f\n", i ? 1.f : 2.f, (float)(i & 7), (float)(wide % 4), i ? x : 0.f);
        }"#;
    let image = Image::read(&build("k.c", source)?)?;
    for capability in [Capability::Float64, Capability::Int64Atomics, Capability::Int8] {
        assert!(!image.capabilities().contains(&capability), "{capability:?}");
    }
    let [quiet, loud] = [0, 1].map(|index| image.kernels[index].push);
    assert_eq!((quiet.size, quiet.arguments, quiet.print_ring), (128, None, None));
    assert!(loud.size <= 128 && loud.print_ring.is_some(), "{loud:?}");
    Ok(())
}

fn glsl_is_described_by_its_types() -> Outcome {
    let contents = contents(&build("k.comp", GLSL)?);
    let [kernel] = &contents.kernels[..] else { panic!("{contents:?}") };
    assert_eq!((&*kernel.name, kernel.static_shared), ("main", Some(64)));
    assert_eq!(kernel.parameters, parameters(&[(0, 4), (8, 8)]));
    assert_eq!(globals(&contents), [("count", 4), ("points", 24)]);
    Ok(())
}

fn shaders_that_break_the_conventions_are_refused() -> Outcome {
    for (from, to, reason) in [
        (
            "shared double tile[8];",
            "layout(binding = 2) buffer T { double tile[8]; };",
            "binding 2",
        ),
        ("offload_globals; }", "offload_globals; uint late; }", "must come before"),
        ("offload_globals; }", "offload_globals; uint offload_assert_log; }", "instead of 8"),
        ("points[3]", "points[]", "known size"),
        ("barrier()", "barier()", "barier"),
    ] {
        let said = try_build("k.comp", &GLSL.replace(from, to), "vulkan")?.expect_err(to);
        assert!(said.contains(reason), "{to}: {said}");
    }
    let vertex = "[shader(\"vertex\")] float4 corner() : SV_Position { return 0; }";
    let said = try_build("k.slang", vertex, "vulkan")?.unwrap_err();
    assert!(said.contains("'corner' is a Vertex shader"), "{said}");
    Ok(())
}

fn shaders_are_for_vulkan_alone() -> Outcome {
    let said = try_build("k.comp", GLSL, "host")?.unwrap_err();
    assert!(said.contains("vulkan alone"), "{said}");
    Ok(())
}

fn every_cut_is_refused() -> Outcome {
    let image = build("k.comp", GLSL)?;
    for length in 4..image.len() {
        let said = refusal(&image[..length]);
        assert!(said.contains("cut short"), "{length} bytes: {said}");
    }
    assert_eq!(inspect(&image[..3]), Ok(None));
    Ok(())
}

/// Each word in turn becomes a nearby id, another opcode or length, and extreme values.
fn damage_never_panics() -> Outcome {
    let image = build("k.comp", GLSL)?;
    let mut refused = 0;
    for at in (4..image.len()).step_by(4) {
        let word = u32::from_le_bytes(*image[at..].first_chunk().unwrap());
        for wrong in [word ^ 1, word.wrapping_add(2), word ^ 8, word ^ 1 << 16, 0, u32::MAX] {
            let mut damaged = image.clone();
            damaged[at..at + 4].copy_from_slice(&wrong.to_le_bytes());
            refused += usize::from(inspect(&damaged).is_err());
        }
    }
    assert!(refused > image.len() / 4, "only {refused} were refused");
    Ok(())
}

fn undeclared_capability_is_refused() -> Outcome {
    let mut image = build("k.comp", GLSL)?;
    let float64 = [17, 0, 2, 0, 10, 0, 0, 0];
    let at = image.windows(8).position(|words| words == float64).unwrap();
    image.drain(at..at + 8);
    assert!(refusal(&image).contains("Float64"));
    Ok(())
}

fn other_byte_order_is_read() -> Outcome {
    let image = build("k.comp", GLSL)?;
    let swapped: Vec<u8> = image.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    assert_eq!(contents(&swapped), contents(&image));
    Ok(())
}

fn opencl_style_is_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let text = "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n\
        OpEntryPoint Kernel %k \"k\"\n%void = OpTypeVoid\n%type = OpTypeFunction %void\n\
        %k = OpFunction %void None %type\n%start = OpLabel\nOpReturn\nOpFunctionEnd";
    fs::write(folder.path().join("k.txt"), text)?;
    output_of(Command::new(tool("spirv-as")?).current_dir(&folder).args(["k.txt", "-o", "k.spv"]))?;
    assert!(refusal(&fs::read(folder.path().join("k.spv"))?).contains("OpenCL-style"));
    Ok(())
}

fn later_manifest_is_refused() -> Outcome {
    let mut image = build("k.c", "int x;")?;
    let at = image.windows(9).position(|text| text == b"offload2 ").unwrap();
    image[at + 7] = b'3';
    assert!(refusal(&image).contains("version 3"));
    Ok(())
}

fn first_manifest_is_still_read() -> Outcome {
    let mut image = build("k.c", "#include <gpuintrin.h>\n__gpu_kernel void k(char a, int b) {}")?;
    // It lacks the launch bounds.
    let bounds = br#","max_group_size":null"#;
    for (new, old) in [(&b"offload2 "[..], &b"offload1 "[..]), (bounds, &vec![b' '; bounds.len()])]
    {
        let at = image.windows(new.len()).position(|text| text == new).unwrap();
        image[at..at + new.len()].copy_from_slice(old);
    }
    let kernel = &offload_vulkan_image::Image::read(&image)?.kernels[0];
    assert_eq!((kernel.max_group_size, kernel.parameters.as_ref().unwrap()[1].offset), (None, 4));
    Ok(())
}

fn row_kernel_is_built_from_its_source() -> Outcome {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("rows/rows.spv");
    let built = build("rows.comp", include_str!("../rows/rows.comp"))?;
    if env::var_os("OFFLOAD_TEST_BLESS").is_some() {
        return Ok(fs::write(path, built)?);
    }
    // The header's third word names the compiler and its version.
    let kept = fs::read(path)?;
    if built[8..12] != kept[8..12] {
        return Err(missing("images", "rows.spv was built by another version of glslang"));
    }
    assert!(built == kept, "rows.spv is stale: see rows.comp");
    Ok(())
}
