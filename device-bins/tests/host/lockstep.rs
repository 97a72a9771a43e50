//! Optimised builds rewrite kernels and reorder their work-items. Unoptimised ones run them as they
//! are written, and so tell what the results must be.

use offload_device_bins::{Optimization, Options};
use offload_host_image::Image;
use offload_test_support::Outcome;

use crate::groups::SHAPES;
use crate::harness::{Compiler, Source, assert_each, pointer, programs, word};

pub fn c_kernels_keep_their_results(compiler: Compiler) -> Outcome {
    compare(compiler, ("lockstep.c", include_str!("kernels/lockstep.c")))
}

pub fn cxx_kernels_keep_their_results(compiler: Compiler) -> Outcome {
    compare(compiler, ("lockstep.cpp", include_str!("kernels/lockstep.cpp")))
}

fn compare(compiler: Compiler, source: Source) -> Outcome {
    let mut options = Options::default();
    options.optimization = Optimization::O0;
    let as_written = programs(&compiler.attempt(source, options)??.bytes)?.remove(0);
    let image = compiler.image(source)?;
    let optimized = programs(&image)?;
    let mut input: Vec<_> = (0..5432u32).map(|index| index * index % 997).collect();
    let arguments = [pointer(&mut input), word(5432)];
    for kernel in Image::read(&image)?.kernels {
        let name = &kernel.name;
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
