use std::borrow::Cow;

use crate::{fixture, globals, image, layout, refusal, sm};

pub fn module(target: &str, declarations: &str) -> Vec<u8> {
    format!(".version 8.0\n.target {target}\n.address_size 64\n{declarations}").into()
}

fn inspect(declarations: &str) -> offload_plugin_sdk::image::Contents {
    image::inspect(&module("sm_80", declarations)).unwrap().unwrap().remove(0)
}

#[test]
fn a_suffix_narrows_the_devices() {
    for (target, expected) in [
        ("sm_90", &[90, 100, 103, 120][..]),
        ("texmode_unified, compute_90, debug", &[90, 100, 103, 120]),
        ("sm_90a", &[90]),
        ("sm_100f", &[100, 103]),
        ("sm_103f", &[103]),
    ] {
        let suits = |device: &&u32| image::check(&module(target, ""), sm(**device)).is_ok();
        let devices: Vec<_> = crate::DEVICES.iter().filter(suits).copied().collect();
        assert_eq!(devices, expected, "{target}");
    }
    assert!(refusal(image::check(b".version 8.0\n", sm(90))).contains(".target"));
}

#[test]
fn every_spelling_of_the_text_reaches_the_driver_the_same() {
    let plain = String::from_utf8(fixture("cuda13_sm80.ptx")).unwrap();
    let expected = format!("{plain}\0");
    for line_end in ["\n", "\r\n", "\r"] {
        for mark in ["", "\u{feff}"] {
            for tail in ["", "\0", "\0\0\0", "\0left over {"] {
                let text = format!("{mark}{}{tail}", plain.replace('\n', line_end));
                assert_eq!(image::loadable(text.as_bytes()), expected.as_bytes());
                assert_eq!(image::inspect(text.as_bytes()), image::inspect(plain.as_bytes()));
            }
        }
    }
    assert!(matches!(image::loadable(expected.as_bytes()), Cow::Borrowed(_)));
}

#[test]
fn text_cut_inside_any_statement_is_refused() {
    let statements = [
        ".file 1 \"a \\\" {.cu\"",
        "/* a } comment */",
        ".visible .global .b8 table[3] = {1, 2, 3};",
        ".entry k(.param .u32 n) .maxntid 8, 1, 1\n{ { ret; } // }\n}",
    ];
    for statement in statements {
        // One slash is not yet a comment.
        for length in 2..statement.len() {
            let details = refusal(image::check(&module("sm_80", &statement[..length]), sm(80)));
            assert!(details.contains("cut short"), "{:?}: {details}", &statement[..length]);
        }
    }
    assert_eq!(inspect(&statements.join("\n")).kernels.len(), 1);
}

/// A cut between statements does not show, but it never leaves part of one, or text with no end.
#[test]
fn real_text_cut_at_any_byte_is_refused_or_whole() {
    let text = fixture("cuda13_sm80.ptx");
    let whole = image::contents(&text, sm(80)).unwrap();
    for cut in (0..text.len()).map(|length| &text[..length]) {
        let Ok(contents) = image::contents(cut, sm(80)) else { continue };
        assert!(whole.kernels.starts_with(&contents.kernels), "{contents:?}");
        assert!(whole.globals.starts_with(&contents.globals), "{contents:?}");
        let count = |brace| cut.iter().filter(|&&byte| byte == brace).count();
        assert_eq!(count(b'{'), count(b'}'));
        assert_eq!(image::loadable(cut), [cut, b"\0"].concat());
    }
}

#[test]
fn mistakes_are_left_to_the_compiler() {
    for mistake in [".entry k() { no such instruction; }", "this is not PTX", ".global .q7 x[y];"] {
        assert!(image::contents(&module("sm_80", mistake), sm(80)).is_ok(), "{mistake}");
    }
}

#[test]
fn globals_have_their_declared_sizes() {
    let contents = inspect(
        ".global .u8 a, b[3] = {1, 2}, c = 4;
         .visible .const .align 16 .v4 .f32 d[2][0x10];
         .weak .global .attribute(.managed) .align 8 .f64 e = 1.5;
         .global.s16 f[][2] = {{1, 2}, {3, 4}, {5, 6}};
         .common .global .u64 g[010];
         .global .u64 h = generic(a) + 1;
         .extern .global .u32 elsewhere;
         .shared .u32 tile[4];
         .global .texref texture;
         // .global .u32 commented;
         .func f1() { .global .u32 inner; ret; }",
    );
    let sizes =
        [("a", 1), ("b", 3), ("c", 1), ("d", 512), ("e", 8), ("f", 12), ("g", 64), ("h", 8)];
    assert_eq!(contents.globals, globals(&sizes));
}

#[test]
fn parameters_are_laid_out_as_a_struct() {
    let contents = inspect(
        ".entry a { ret; }
         .visible .entry b(.param .u8 p, .param .u64 .ptr .global .align 1 q,
                           .param.u16 r, .param .align 16 .b8 s[48], .param .f32 t);
         .visible .entry b(.param .u8 p, .param .u64 .ptr .global .align 1 q,
                           .param.u16 r, .param .align 16 .b8 s[48], .param .f32 t) { ret; }
         .entry c(.param .texref p) .pragma \"nounroll\"; { ret; }
         .extern .entry elsewhere();
         .visible .func (.param .u32 r) no_kernel() { ret; }",
    );
    let found: Vec<_> = contents.kernels.iter().map(|k| (&*k.name, k.parameters.clone())).collect();
    let b = layout(&[(0, 1), (8, 8), (16, 2), (32, 48), (80, 4)]);
    assert_eq!(found, [("a", layout(&[])), ("b", b), ("c", None)]);
}

#[test]
fn only_inspect_hides_the_assert_sink_and_internal_symbols() {
    let declarations = ".visible .global .u32 __offload_assert_v1 = 1;
        .const .u64 __init_array_object_f_1_65535;
        .global .b8 _$_str[2];
        .global .u32 mine;
        .entry k(.param .u8 c, .param .align 8 .b8 sink[16]) { ret; }
        .weak .entry nvptx$device$init(.param .align 8 .b8 sink[16]) { ret; }";
    let shown = inspect(declarations);
    assert_eq!(shown.globals, globals(&[("mine", 4)]));
    assert_eq!(shown.kernels.len(), 1);
    assert_eq!(shown.kernels[0].parameters, layout(&[(0, 1)]));

    let all = image::contents(&module("sm_80", declarations), sm(80)).unwrap();
    assert_eq!((all.globals.len(), all.kernels.len()), (4, 2));
    assert_eq!(all.kernels[0].parameters, layout(&[(0, 1), (8, 16)]));
}

#[test]
fn a_kernel_may_have_the_name_of_type_information() {
    let shown = inspect(".global .b8 _ZTS1A[3]; .weak .entry _ZTS1B() { ret; }");
    assert_eq!((shown.globals.len(), &*shown.kernels[0].name), (0, "_ZTS1B"));
}

#[test]
fn required_group_sizes_are_read_as_ptxas_reads_them() {
    for name in ["fixed_size.ptx", "fixed_size.cubin"] {
        let kernels = image::inspect(&fixture(name)).unwrap().unwrap().remove(0).kernels;
        let sizes: Vec<_> = kernels.iter().map(|kernel| kernel.required_group_size).collect();
        assert_eq!(sizes, [None, Some([128, 1, 1]), Some([16, 4, 1])], "{name}");
    }
}

#[test]
fn only_calls_of_the_driver_s_printf_are_counted() {
    let declaration = ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);";
    let kernel = ".entry k() { call (r), vprintf, (f, v); call my_vprintf; }";
    let text = module("sm_80", &format!("// vprintf;\n{declaration}\n{kernel}"));
    let counted = String::from_utf8(image::count_prints(&text).unwrap()).unwrap();
    let lines: Vec<_> = counted.lines().collect();
    assert!(lines[4].starts_with(declaration) && lines[4].contains(image::PRINT_COUNTERS_SYMBOL));
    assert_eq!(lines[5..], [kernel.replacen("vprintf", "__offload_vprintf", 1)]);

    let own_function = module("sm_80", ".extern .func other(); .func vprintf();");
    for unchanged in [counted.into_bytes(), own_function, fixture("cuda12_sm80.cubin")] {
        assert_eq!(image::count_prints(&unchanged), None);
    }
}
