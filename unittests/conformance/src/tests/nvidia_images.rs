//! PTX in its variants, fatbins, and what nvcc builds.

use super::constructors::check_lifetime;
use super::container::container_of;
use super::introspection::{names_in, parameters_of};
use super::program::{bias_of, refusal_of};
use super::symbol::check_initial_values;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    ptx_with_a_closing_nul,
    ptx_without_a_closing_nul,
    ptx_with_any_line_ends,
    ptx_is_described,
    ptx_globals,
    ptx_constructors,
    ptx_error_carries_the_log,
    ptx_with_an_undefined_function,
    ptx_for_a_newer_gpu,
    newest_ptx_of_a_container,
    cubin_comes_before_ptx,
    cubin_without_its_last_byte,
    fatbin,
    nvcc_cubin,
    nvcc_fatbin,
];

const ONLY_ELF: &str = "it cannot destroy a program that is no ELF file";

/// Checks a program like written.ptx.
fn check(d: &Device, image: &[u8]) {
    assert!(is_llvm() || d.is_valid(image));
    let program = d.load(image).unwrap();
    assert_eq!(bias_of(d, &program), 100);
    program.global("bias").write(&[7u32]);
    assert_eq!(bias_of(d, &program), 7);
}

fn ptx_with_a_closing_nul(d: &Device) {
    llvm_defect(ONLY_ELF);
    check(d, format!("{WRITTEN_PTX}\0").as_bytes());
}

fn ptx_without_a_closing_nul(d: &Device) {
    llvm_defect(ONLY_ELF);
    let text = WRITTEN_PTX.trim_end().as_bytes();
    check(d, Fenced::new(text.len()).hold(text));
    check(d, &[text, b"junk"].concat()[..text.len()]);
}

fn ptx_with_any_line_ends(d: &Device) {
    llvm_defect(ONLY_ELF);
    for text in [
        WRITTEN_PTX.replace('\n', "\r\n"),
        WRITTEN_PTX.replace('\n', "\r"),
        format!("\u{feff}{WRITTEN_PTX}"),
    ] {
        check(d, text.as_bytes());
    }
}

fn ptx_is_described(d: &Device) {
    needs_additions();
    let program = d.load(WRITTEN_PTX.as_bytes()).unwrap();
    assert_eq!(
        [names_in(&program, KERNEL), names_in(&program, GLOBAL)],
        [["write_index"], ["bias"]]
    );
    assert_eq!(parameters_of(program.kernel("write_index")), [(0, 8)]);
}

fn ptx_globals(d: &Device) {
    llvm_defect(ONLY_ELF);
    check_initial_values(&d.load(&[d.image(&GLOBALS_PTX), vec![0]].concat()).unwrap());
}

fn ptx_constructors(d: &Device) {
    llvm_defect("it runs no constructors of PTX");
    check_lifetime(d, d.program(&LIFETIME_PTX));
}

fn ptx_error_carries_the_log(d: &Device) {
    llvm_defect("it reports a compile error as UNKNOWN");
    let broken = WRITTEN_PTX.replace("add.s32", "frobnicate.s32");
    assert!(d.is_valid(broken.as_bytes()));
    d.load(broken.as_bytes()).fails_with(Errc::COMPILE_FAILURE).mentions(&["frobnicate"]);
    check(d, WRITTEN_PTX.as_bytes());
}

fn ptx_with_an_undefined_function(d: &Device) {
    llvm_defect("it reports a link error as UNKNOWN");
    let declared =
        WRITTEN_PTX.replace(".visible .entry", ".extern .func absent();\n.visible .entry");
    let failure =
        d.load(declared.replace("ret;", "call absent, ();\nret;").as_bytes()).unwrap_err();
    // The driver's compiler and its linker are one program.
    assert!([Errc::LINK_FAILURE, Errc::COMPILE_FAILURE].contains(&failure.code), "{failure:?}");
    failure.mentions(&["absent"]);
}

fn ptx_for_a_newer_gpu(d: &Device) {
    llvm_defect("it hands a foreign image to the driver, and reports UNKNOWN");
    refusal_of(d, WRITTEN_PTX.replace("sm_50", "sm_990").as_bytes())
        .mentions(&["sm_990", &d.target()]);
}

fn newest_ptx_of_a_container(d: &Device) {
    needs_additions();
    let ptx = |sm: &str| {
        WRITTEN_PTX.replace("sm_50", &format!("sm_{sm}")).replace("= 100", &format!("= {sm}"))
    };
    let texts = ["50", "52", "990"].map(ptx);
    let mut members = texts.each_ref().map(|text| ("sm_50", text.as_bytes()));
    for _ in 0..members.len() {
        assert_eq!(bias_of(d, &d.load(&container_of(&members)).unwrap()), 52);
        members.rotate_left(1);
    }
}

fn cubin_comes_before_ptx(d: &Device) {
    needs_additions();
    let (target, cubin) = (d.target(), d.image(&BASIC_BIASED));
    if !cubin.starts_with(b"\x7fELF") {
        Err(missing("ptxas", "there is no ptxas to make a cubin")).or_stop()
    }
    let image = container_of(&[("sm_50", WRITTEN_PTX.as_bytes()), (&target, &cubin)]);
    assert_eq!(bias_of(d, &d.load(&image).unwrap()), 1);
}

/// As CuPy keeps them.
fn cubin_without_its_last_byte(d: &Device) {
    needs_additions();
    let cubin = d.image(&BASIC_BIASED);
    if !cubin.starts_with(b"\x7fELF") {
        Err(missing("ptxas", "there is no ptxas to make a cubin")).or_stop()
    }
    let short = &cubin[..cubin.len() - 1];
    assert!(d.is_valid(short));
    assert_eq!(bias_of(d, &d.load(Fenced::new(short.len()).hold(short)).unwrap()), 1);
}

fn fatbin(d: &Device) {
    llvm_defect(ONLY_ELF);
    check(d, &d.image(&WRITTEN_FATBIN));
}

fn nvcc_cubin(d: &Device) {
    check(d, &d.image(&NVCC_CUBIN));
}

fn nvcc_fatbin(d: &Device) {
    llvm_defect(ONLY_ELF);
    check(d, &d.image(&NVCC_FATBIN));
}
