use std::fs;
use std::process::Command;

use offload_device_bins::{Emit, Options, Source};
use offload_test_support::{Outcome, output_of, tool};

use crate::{TARGETS, assert_refused, attempt, built, holds};

const KERNEL: &str = "source_filename = \"k\"\ndeclare i32 @__gpu_thread_id_x()\n\
                      define spir_kernel void @numbered(ptr %out) {\n\
                      %id = call i32 @__gpu_thread_id_x()\nstore i32 %id, ptr %out\nret void\n}";

fn ir(text: &str) -> Source {
    Source::memory("k.ll", text)
}

/// What a tool of LLVM makes of a text.
fn converted(program: &str, flags: &str, text: &str) -> Outcome<Source> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("in"), text)?;
    let mut command = Command::new(tool(program)?);
    output_of(
        command.current_dir(&folder).args(flags.split_whitespace()).args(["in", "-o", "out"]),
    )?;
    Ok(Source::memory("k.bc", fs::read(folder.path().join("out"))?))
}

fn from_clang(flags: &str, text: &str) -> Outcome<Source> {
    converted("clang-22", &format!("-nostdlibinc -nogpulib -emit-llvm {flags} -x c"), text)
}

pub fn bitcode_builds_as_its_text_does() -> Outcome {
    let bitcode = converted("llvm-as-22", "", KERNEL)?;
    for target in TARGETS {
        let image = built(std::slice::from_ref(&bitcode), target)?;
        assert!(holds(&image, "numbered") && image.diagnostics.is_empty(), "{target}");
        assert_eq!(image.bytes.len(), built(&[ir(KERNEL)], target)?.bytes.len(), "{target}");
    }
    for layout in ["e-p:32:32", "E-i64:64"] {
        let text = format!("target datalayout = \"{layout}\"\n{KERNEL}");
        assert_refused(&[ir(&text)], "sm_90", "little-endian with 64-bit pointers")?;
        assert_refused(&[converted("llvm-as-22", "", &text)?], "sm_90", "k.bc: its data layout")?;
    }
    assert_refused(&[Source::memory("k.bc", b"BC\xc0\xde\x35\x14")], "sm_90", "k.bc")
}

/// With the attributes, debug information and calling conventions that a real front end adds.
pub fn clangs_own_ir_builds() -> Outcome {
    let source = "unsigned __gpu_thread_id_x(void);\nstruct Wide { int v[40]; };\n\
                  __attribute__((address_space(3))) int tile[8];\n\
                  __attribute__((noinline)) int pick(struct Wide w, int i) { return w.v[i]; }\n\
                  __attribute__((device_kernel)) void picked(struct Wide w, int *out) {\n\
                  tile[*out] = pick(w, __gpu_thread_id_x()); out[1] = tile[2]; }";
    let helper = from_clang("-c -O0 -g -fstack-protector-all", "int f(int x) { return x + 1; }")?;
    for flags in ["-O0 -g -S", "-O2 -g -c"] {
        let portable = from_clang(&format!("--target=spirv64-unknown-unknown {flags}"), source)?;
        for (target, debug) in TARGETS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut options = Options::default();
            (options.debug, options.emit) = (debug, Some(Emit::Cubin));
            let image = attempt(&[portable.clone(), helper.clone()], target, options)??;
            assert!(holds(&image, "picked"), "{target}");
            assert_eq!(image.diagnostics, [""; 0], "{target}");
        }
    }
    Ok(())
}

pub fn native_ir_is_for_its_gpu_alone() -> Outcome {
    let source = "#include <gpuintrin.h>\nfloat expf(float);\n__gpu_local float tile[8];\n\
                  __gpu_kernel void own(float *p) { __asm__ volatile(\"\"); \
                  tile[__gpu_thread_id(0)] = expf(*p); __gpu_sync_threads(); *p = tile[1]; }";
    let nvidia = "--target=nvptx64-nvidia-cuda -march=sm_80 --cuda-feature=+ptx73";
    for format in ["-S -O0", "-c -O2"] {
        let nvidia = [from_clang(&format!("{nvidia} {format}"), source)?];
        let amd =
            [from_clang(&format!("--target=amdgcn-amd-amdhsa -mcpu=gfx1100 {format}"), source)?];
        assert!(holds(&built(&nvidia, "sm_90")?, ".entry own("));
        assert!(holds(&built(&amd, "gfx1100")?, "own.kd"));
        assert_refused(&amd, "gfx90a", "was made for gfx1100, not for gfx90a")?;
        assert_refused(&nvidia, "vulkan", "only in IR whose triple is that of the GPU")?;
    }
    Ok(())
}

pub fn what_breaks_the_conventions_is_named() -> Outcome {
    let calling = |declaration: &str, call: &str| {
        format!("declare {declaration}\ndefine spir_kernel void @k() {{\ncall {call}\nret void\n}}")
    };
    let function = |head: &str| format!("define {head} {{\nret void\n}}");
    for (text, reason) in [
        (function("spir_kernel void @k(<4 x i8> %v)"), "@k has a parameter of type <4 x i8>"),
        (function("spir_kernel void @k(ptr addrspace(3) %p)"), "of type ptr addrspace(3)"),
        (function("internal spir_kernel void @k()"), "@k is a kernel with local linkage"),
        (function("spir_kernel void @a.b()"), "@a.b is exported"),
        (function("void @f(...)"), "@f is variadic"),
        (function("void @f() personality ptr null"), "@f handles exceptions"),
        (function("void @f(ptr addrspace(4) %p)"), "@f uses address space 4"),
        ("@s = addrspace(3) global i32 1".into(), "@s is in shared memory"),
        ("@s = external addrspace(3) global [4 x i32]".into(), "@s is only declared"),
        ("@t = thread_local global i32 0".into(), "@t is thread_local"),
        (calling("void @f()", "void asm \"\", \"\"()"), "@k has inline assembly"),
        (calling("void @f()", "void @k()"), "@k calls the kernel @k"),
        (
            calling("void @llvm.x86.sse2.pause()", "void @llvm.x86.sse2.pause()"),
            "an intrinsic that",
        ),
        (calling("void @absent()", "void @absent()"), "k.ll: @absent is not defined"),
        (calling("void @\"a();b\"()", "void @\"a();b\"()"), "it has none of that name"),
        (calling("i32 @__gpu_thread_id()", "i32 @__gpu_thread_id()"), "too few arguments"),
        (calling("i32 @__gpu_lane_mask()", "i32 @__gpu_lane_mask()"), "loses integer precision"),
        (calling("void @f(i128)", "void @f(i128 0)"), "only scalars and plain pointers"),
        (
            "define i32 @f() {\n%a = add i32 %b, 1\n%b = add i32 1, 1\nret i32 %a\n}".into(),
            "dominate",
        ),
    ] {
        for target in TARGETS {
            assert_refused(&[ir(&text)], target, reason)?;
        }
    }
    Ok(())
}

pub fn declarations_must_match_definitions() -> Outcome {
    let c = Source::memory(
        "c.c",
        "int plain; int f(int x) { return x; } int g(long); int h(void) { return g(1); }",
    );
    for (text, reason) in [
        (
            "declare i32 @f(i64)",
            "k.ll: @f is declared as i32 (i64), but c.c defines it as i32 (i32)",
        ),
        ("define float @g(i64) {\nret float 0.0\n}", "c.c: @g is declared as i32 (i64), but k.ll"),
        ("@f = external global i32", "@f is declared as a variable"),
        ("@plain = external addrspace(3) global i32", "@plain is in shared memory either"),
    ] {
        for target in TARGETS {
            assert_refused(&[ir(text), c.clone()], target, reason)?;
        }
    }
    Ok(())
}

pub fn the_manuals_example_builds() -> Outcome {
    let manual = include_str!("../../../docs/kernels.md");
    let example = manual.split("```").find_map(|block| block.strip_prefix("llvm")).unwrap();
    for target in TARGETS {
        assert!(holds(&built(&[ir(example)], target)?, "swap_and_exp"), "{target}");
    }
    Ok(())
}

pub fn strings_are_not_taken_for_code() -> Outcome {
    let text =
        "; @__gpu_thread_id_x( spir_func  asm addrspace(3) addrspace(7) %a = alloca byval(i8) {";
    let module = format!("{KERNEL}\n@text = global [{} x i8] c\"{text}\"\n", text.len());
    for target in TARGETS {
        let image = built(&[ir(&module)], target)?;
        let in_ptx: Vec<_> = text.bytes().map(|byte| byte.to_string()).collect();
        let in_manifest: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        let spellings = [text, &in_ptx.join(", "), &in_manifest];
        assert!(spellings.iter().any(|spelling| holds(&image, spelling)), "{target}");
    }
    Ok(())
}
