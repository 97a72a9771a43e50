//! Which method each kernel gets, and that its results do not depend on that.

use offload_cpu_image::{Image, Method};
use offload_device_bins::{Optimization, Options};
use offload_test_support::Outcome;

use crate::groups::SHAPES;
use crate::harness::{Compiler, Source, assert_each, line, pointer, programs, word};

const VECTORS: Method = Method::Lockstep { width: 32 };
const SHORT_VECTORS: Method = Method::Lockstep { width: 16 };
const SCALARS: Method = Method::Lockstep { width: 1 };

fn input() -> Vec<u32> {
    (0..5432u32).map(|index| index * index % 997).collect()
}

pub fn each_kernel_says_how_it_runs(compiler: Compiler) -> Outcome {
    // With clang, a part of the reason, and whether gcc needs stacks.
    let expected = [
        ("fused", VECTORS, "several groups", false),
        ("loop_on_shared_flag", VECTORS, "vectors of 32", true),
        ("rows", SHORT_VECTORS, "multiple of that", true),
        ("swap_loop", VECTORS, "vectors of 32", true),
        ("swap_loop_that_compares", VECTORS, "vectors of 32", true),
        ("lock", Method::Stacks, "loop that may wait", true),
        ("lock_by_way_of_memory", Method::Stacks, "loop that may wait", true),
        ("lock_and_lanes", Method::Stacks, "loop that may wait", true),
        ("counts_in_a_loop", VECTORS, "vectors of 32", false),
        ("library_lock", SCALARS, "'pthread_mutex_lock'", false),
        ("chases_pointers", SCALARS, "scattered accesses", false),
        ("two_barriers", Method::Stacks, "different barriers", true),
        ("suspends", Method::Stacks, "__gpu_thread_suspend", true),
        ("recursion", Method::Stacks, "'descend', which is not inlined", true),
        ("large_array", Method::Stacks, "bytes for each work-item", true),
        ("library_math", VECTORS, "several groups", false),
        ("lanes_in_different_rounds", Method::Stacks, "different rounds", true),
        ("lanes_in_unrolled_rounds", Method::Stacks, "different rounds", true),
        ("inner_loop_before_a_vote", VECTORS, "vectors of 32", true),
        ("own_errno", Method::Loop, "errno", false),
        ("strict_division", Method::Loop, "constrained", false),
        ("variable_array", Method::Loop, "variable-length array", false),
    ];
    let bytes = compiler.image(("methods.c", include_str!("kernels/methods.c")))?;
    let (image, programs, mut input) = (Image::read(&bytes)?, programs(&bytes)?, input());
    for (name, method, reason, waits) in expected {
        let kernel = image.kernels.iter().find(|kernel| kernel.name == name).unwrap();
        let as_written = (if waits { Method::Stacks } else { Method::Loop }, "needs clang 19");
        let (method, reason) = if compiler.gives_ir { (method, reason) } else { as_written };
        assert_eq!(kernel.method, method, "{name}: {}", kernel.reason);
        assert!(kernel.reason.contains(reason), "{name}: {}", kernel.reason);
        for (program, shape) in
            programs.iter().flat_map(|it| [(it, line(9, 64)), (it, line(3, 37))])
        {
            let out =
                program.words(name, shape, 1 + shape.total(), &[pointer(&mut input), word(5432)]);
            assert_eq!(out[0], shape.total(), "{name} {shape:?}");
        }
    }
    let bounded = programs[0].kernel("bounded");
    assert_eq!((bounded.info().max_group_size, bounded.best_group_size(0)?), (64, 64));
    Ok(())
}

pub fn meaning_does_not_depend_on_spelling(compiler: Compiler) -> Outcome {
    let sources = [
        ("meaning.c", include_str!("kernels/meaning.c")),
        ("meaning.cpp", include_str!("kernels/meaning.cpp")),
    ];
    for source in sources {
        for bytes in [compiler.image(source)?, unoptimized(compiler, source)?] {
            for program in programs(&bytes)? {
                for name in program.0.kernel_names()? {
                    let out = program.words(name.to_str()?, line(1, 64), 64, &[word(77)]);
                    assert_each(&out, &name, |item| item);
                }
            }
        }
    }
    Ok(())
}

pub fn c_kernels_keep_their_results(compiler: Compiler) -> Outcome {
    compare(compiler, ("lockstep.c", include_str!("kernels/lockstep.c")))
}

pub fn cxx_kernels_keep_their_results(compiler: Compiler) -> Outcome {
    compare(compiler, ("lockstep.cpp", include_str!("kernels/lockstep.cpp")))
}

pub fn unoptimized(compiler: Compiler, source: Source) -> Outcome<Vec<u8>> {
    let mut options = Options::default();
    options.optimization = Optimization::O0;
    let bytes = compiler.attempt(source, options)??.bytes;
    let is_as_written = |method| matches!(method, Method::Loop | Method::Stacks);
    assert!(Image::read(&bytes)?.kernels.iter().all(|kernel| is_as_written(kernel.method)));
    Ok(bytes)
}

/// An unoptimised build runs kernels as they are written, and so tells what the results must be.
fn compare(compiler: Compiler, source: Source) -> Outcome {
    let as_written = programs(&unoptimized(compiler, source)?)?.remove(0);
    let image = compiler.image(source)?;
    let (optimized, mut input) = (programs(&image)?, input());
    let arguments = [pointer(&mut input), word(5432)];
    for kernel in Image::read(&image)?.kernels {
        let name = &kernel.name;
        let is_in_lockstep = matches!(kernel.method, Method::Lockstep { .. });
        let should_be = compiler.gives_ir && !name.starts_with("stacks_");
        assert_eq!(is_in_lockstep, should_be, "{name}: {}", kernel.reason);
        let mut has_results = false;
        for shape in SHAPES {
            let expected = as_written.words(name, shape, 4 * shape.total(), &arguments);
            has_results |= expected.iter().any(|&word| word != 0);
            for program in &optimized {
                let actual = program.words(name, shape, 4 * shape.total(), &arguments);
                assert_each(&actual, (name, shape), |index| expected[index as usize]);
            }
        }
        assert!(has_results, "{name}");
    }
    Ok(())
}

/// Vectors take their math from glibc's `libmvec`, which promises 4 units in the last place.
pub fn math_is_accurate(compiler: Compiler) -> Outcome {
    type Reference = fn(f64) -> f64;
    let functions: [(&str, Reference); 8] = [
        ("exp", f64::exp),
        ("log", f64::ln),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tanh", f64::tanh),
        ("atan", f64::atan),
        ("cbrt", f64::cbrt),
        ("log1p", f64::ln_1p),
    ];
    let mut text = String::from("#include <gpuintrin.h>\n#include <math.h>\n");
    for (name, _) in functions {
        text += &format!(
            "__gpu_kernel void of_{name}(float *x, double *y, int n) {{
               int i = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
               if (i < n) x[i] = {name}f(x[i]), y[i] = {name}(y[i]);
             }}\n"
        );
    }
    let given: Vec<_> = (1..=1001).map(|step| step as f32 * 0.07).collect();
    for program in programs(&compiler.attempt(("math.c", &text), Options::default())??.bytes)? {
        for (name, reference) in functions {
            let (mut x, mut y) =
                (given.clone(), Vec::from_iter(given.iter().map(|&it| f64::from(it))));
            let arguments = [pointer(&mut x), pointer(&mut y), word(1001)];
            program.run(&format!("of_{name}"), line(11, 100), &arguments)?;
            for ((&given, x), y) in given.iter().zip(x).zip(y) {
                let exact = reference(given.into());
                let apart = [
                    (exact as f32).to_bits().abs_diff(x.to_bits()).into(),
                    exact.to_bits().abs_diff(y.to_bits()),
                ];
                assert!(apart.iter().all(|&units| units <= 4), "{name}({given}) is {x} and {y}");
            }
        }
    }
    Ok(())
}

pub fn images_of_version_1_run() -> Outcome {
    let bytes = include_bytes!("kernels/version1.bin");
    assert_eq!(bytes[8], 1);
    let method = |name| {
        Image::read(bytes).unwrap().kernels.iter().find(|it| it.name == name).unwrap().method
    };
    assert_eq!([method("check"), method("reverse")], [Method::WithoutStacks, Method::Stacks]);
    for program in programs(bytes)? {
        assert_each(&program.words("reverse", line(1, 64), 64, &[]), "reverse", |item| 163 - item);
        assert_eq!(program.0.global_names()?, [c"offset"]);
        let error = program.run("check", line(1, 1), &[pointer(&mut [0u32])]).unwrap_err();
        assert!(error.details().contains("version1.c:15"), "{error}");
    }
    Ok(())
}
