//! The forms that a source may take.

use std::ffi::CStr;

use offload_device_bins::{Optimization, Options};
use offload_plugin_sdk::Parameter;
use offload_test_support::Outcome;

use crate::groups;
use crate::harness::{
    Compiler, Program, Source, assert_each, launch, line, pointer, programs, word,
};

const PARAMETERS: &str = include_str!("kernels/parameters.c");
const PORTABILITY: &str = include_str!("kernels/portability.c");
const TEMPLATES: Source = ("templates.cpp", include_str!("kernels/templates.cpp"));
const LIFETIME: Source = ("lifetime.cpp", include_str!("kernels/lifetime.cpp"));

fn in_both_languages(compiler: Compiler) -> Outcome<Vec<Program>> {
    let mut programs = compiler.programs(("parameters.c", PARAMETERS))?;
    programs.extend(compiler.programs(("parameters.cpp", PARAMETERS))?);
    Ok(programs)
}

pub fn parameters_arrive(compiler: Compiler) -> Outcome {
    let padded = |bytes: &[u8], size| [bytes, &vec![0; size - bytes.len()]].concat();
    let outer =
        [padded(&[4], 8), padded(&[5], 8), 3f64.to_ne_bytes().into(), padded(&[7 | 8 << 3], 8)];
    for program in in_both_languages(compiler)? {
        let (mut out, mut triple, mut array) = ([0f64; 14], [0u32, 0, 12], [0i32, 13]);
        let arguments = [
            vec![1],
            pointer(&mut out),
            2i16.to_ne_bytes().into(),
            word(7),
            outer.concat(),
            padded(&[9], 64),
            [0f32, 0.0, 0.0, 10.0].map(f32::to_ne_bytes).concat(),
            [0f64, 0.0, 11.0, 0.0].map(f64::to_ne_bytes).concat(),
            pointer(&mut triple),
            pointer(&mut array),
            vec![14],
        ];
        program.run("mixed", line(1, 1), &arguments)?;
        assert_eq!(out, [1, 2, 7, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14].map(f64::from));
        let parameters = program.kernel("mixed").info().parameters.clone().unwrap();
        let offsets: Vec<_> = parameters.iter().map(|&Parameter { offset, .. }| offset).collect();
        assert_eq!(offsets, [0, 8, 16, 20, 24, 64, 128, 160, 192, 200, 208]);
    }
    Ok(())
}

pub fn kernels_take_every_form(compiler: Compiler) -> Outcome {
    for program in in_both_languages(compiler)? {
        let names = [c"announced", c"atomics", c"mixed", c"nothing", c"store_float", c"store_int"];
        assert_eq!(program.0.kernel_names()?, names);
        assert_eq!(program.words("store_float", line(1, 1), 1, &[word(99)]), [99]);
        let letters = u32::from(u16::from_le_bytes(*b"af"));
        assert_eq!(program.words("announced", line(1, 1), 1, &[]), [letters]);
        program.run("nothing", line(3, 3), &[])?;
        let expected = [2 * 5000, 4999, 2500f32.to_bits(), 1f32.to_bits()];
        assert_eq!(program.words("atomics", line(100, 50), 4, &[]), expected);
    }
    Ok(())
}

pub fn gpu_habits_carry_over(compiler: Compiler) -> Outcome {
    for name in ["portability.c", "portability.cpp"] {
        for program in compiler.programs((name, PORTABILITY))? {
            assert_eq!(program.words("remove", line(1, 1), 2, &[word(7)]), [35, 12]);
            let counts = program.words("counts", line(300, 64), 4, &[word(0)]);
            assert_eq!(counts, [300 * 50, 0, 300 * 64 * 28, 0]);
            let n = 0x1234_5673_u32;
            let wide = [u64::from(n).reverse_bits() >> 40, u64::from(n).rotate_right(68)];
            let bits = [n.reverse_bits(), wide[0] as u32, n.rotate_left(29), wide[1] as u32];
            let words = program.words("builtins", line(1, 1), 6, &[word(n)]);
            assert_eq!(words, [&bits[..], &[106, 106]].concat());
        }
    }
    Ok(())
}

pub fn templates_and_namespaces_work(compiler: Compiler) -> Outcome {
    for program in compiler.programs(TEMPLATES)? {
        let one = |name, rest: &[Vec<u8>]| program.words(name, line(1, 1), 1, rest)[0];
        let pair = [1, 20, 300].map(word).concat();
        assert_eq!(one("_ZN5outer5inner10overloadedEPj4PairIcS2_IisEEi", &[pair, word(0)]), 321);
        assert_eq!(one("plain", &[]), 1000 + u32::from(b')'));
        assert_eq!(one("_Z5totalIJhjEEvPjDpT_", &[vec![5], word(600)]), 605);
        assert_eq!(one("_Z5totalIJbEEvPjDpT_", &[vec![1]]), 77);
        let reversed = program.words("_Z7reverseIjLi8EEvPT_", line(1, 8), 8, &[]);
        assert_each(&reversed, "reverse", |index| 7 - index);
        assert_eq!(program.words("_Z7reverseIhLi4EEvPT_", line(1, 4), 1, &[]), [0x00010203]);
        assert_eq!(program.words("hidden_effect", line(3, 50), 1, &[]), [150]);
    }
    Ok(())
}

pub fn programs_have_their_own_globals(compiler: Compiler) -> Outcome {
    let copies = [compiler.programs(TEMPLATES)?, compiler.programs(TEMPLATES)?];
    for round in 1..=2 {
        for program in copies.iter().flatten() {
            let sum = program.words("_ZN5outer5inner10overloadedEPj", line(1, 1), 1, &[]);
            assert_eq!(sum, [2 * round]);
            let names = [c"_ZN5outer5inner5tableE", c"_ZN7CounterIjE5valueE", c"calls"];
            assert_eq!(program.0.global_names()?, names);
        }
    }
    Ok(())
}

pub fn constructors_and_destructors_run_in_order(compiler: Compiler) -> Outcome {
    for program in compiler.programs(LIFETIME)? {
        let global = |name: &CStr| program.0.global(name).unwrap().unwrap();
        assert_eq!(program.0.global_names()?, [c"farewell", c"letters", c"order", c"unused"]);
        let (order, letters) = (global(c"order"), global(c"letters"));
        assert_eq!([order.size, letters.size, global(c"unused").size], [4, 5, 8]);
        let (mut address, mut farewell) = ([0usize], 0u32);
        program.run("address", line(1, 1), &[pointer(&mut address)])?;
        assert_eq!(address, [order.address]);
        launch(&*program.0.constructor()?.unwrap(), line(1, 1), &[], false)?;
        // SAFETY: the globals have these types, and the device makes constants writable.
        unsafe {
            assert_eq!(*(order.address as *const u32), 1234);
            *(letters.address as *mut u8) = b'x';
            assert_eq!(&*(letters.address as *const [u8; 5]), b"xbcd\0");
            *(global(c"farewell").address as *mut *mut u32) = &raw mut farewell;
        }
        launch(&*program.0.destructor()?.unwrap(), line(1, 1), &[], false)?;
        assert_eq!(farewell, 567);
    }
    assert!(compiler.programs(TEMPLATES)?[0].0.constructor()?.is_none());
    Ok(())
}

pub fn debug_builds_run(compiler: Compiler) -> Outcome {
    let mut options = Options::default();
    (options.optimization, options.debug) = (Optimization::O0, true);
    let image = compiler.attempt(("groups.cpp", groups::TEXT), options)??;
    for program in programs(&image.bytes)? {
        assert_each(&program.words("mirrors", line(1, 50), 50, &[]), "mirrors", |id| 49 - id);
    }
    Ok(())
}

pub fn mistakes_are_named(compiler: Compiler) -> Outcome {
    for (text, expected) in [
        ("__gpu_kernel void k(void) { nowhere = 1; }", "bad.c:2:"),
        ("__gpu_kernel void k(void) { {", "bad.c:2:"),
        ("__gpu_kernel int k(void) { return 1; }", "bad.c:2: error: a kernel must return void"),
        ("__gpu_kernel int x;", "applies to functions only"),
        ("__gpu_local int a, *b;", "apart from pointers"),
        ("__gpu_local int a = 1; __gpu_kernel void k(int *p) { *p = a++; }", "initial value"),
        ("__gpu_local char a[300000]; __gpu_kernel void k(int i) { a[i]++; }", "300000 bytes"),
        ("_Thread_local int own;", "bad.c:2: error: a work-item cannot have thread-local"),
        ("#include <threads.h>\nstatic thread_local int own;", "cannot have thread-local"),
        ("void absent(void); __gpu_kernel void k(void) { absent(); }", "absent"),
    ] {
        let text = format!("#include <gpuintrin.h>\n{text}\n");
        let built = compiler.attempt(("bad.c", &text), Options::default())?;
        let error = built.map(drop).expect_err(&text).to_string();
        assert!(error.contains(expected), "{text}{error}");
    }
    let text = "#include <gpuintrin.h>\n__gpu_kernel void k() { nowhere = 1; }\n";
    let error = compiler.attempt(("bad.cpp", text), Options::default())?.map(drop).unwrap_err();
    let error = error.to_string();
    assert!(error.contains("bad.cpp:2:") && !error.contains("builtins.h"), "{error}");
    Ok(())
}
