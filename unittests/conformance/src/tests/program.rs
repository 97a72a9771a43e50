//! Creating, checking and destroying programs.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    image_is_copied,
    image_may_be_misaligned,
    programs_with_the_same_names,
    programs_have_their_own_globals,
    template_statics_are_not_shared,
    threads_load_at_once,
    bad_arguments,
    validity,
    junk_is_invalid,
    foreign_image_is_invalid,
    truncated_image_is_never_overrun,
    destroyed_program_outlives_queued_work,
];

/// What basic.c's `write_index`, or a kernel like it, adds to each index.
#[track_caller]
pub fn bias_of(d: &Device, program: &Program) -> u32 {
    let result = d.zeros::<u32>(32);
    program.kernel("write_index").run(shape(1, 32), &args![&result]);
    let values = result.read();
    assert_eq!(values, Vec::from_iter(values[0]..values[0] + 32));
    values[0]
}

/// Both calls have to agree.
#[track_caller]
pub fn refusal_of(d: &Device, image: &[u8]) -> Failure {
    assert!(!d.is_valid(image));
    d.load(image).fails_with(Errc::INVALID_BINARY)
}

fn image_is_copied(d: &Device) {
    let mut image = d.image(&BASIC_BIASED);
    let program = d.load(&image).unwrap();
    image.fill(0xff);
    assert_eq!(bias_of(d, &program), 1);
}

fn image_may_be_misaligned(d: &Device) {
    let shifted = [&[0], &d.image(&BASIC_BIASED)[..]].concat();
    assert!(is_llvm() || d.is_valid(&shifted[1..]));
    assert_eq!(bias_of(d, &d.load(&shifted[1..]).unwrap()), 1);
}

fn programs_with_the_same_names(d: &Device) {
    let (plain, biased) = (d.program(&BASIC), d.program(&BASIC_BIASED));
    assert_ne!(plain.kernel("write_index").handle, biased.kernel("write_index").handle);
    assert_eq!([bias_of(d, &plain), bias_of(d, &biased)], [0, 1]);
    plain.destroy();
    assert_eq!(bias_of(d, &biased), 1);
}

fn programs_have_their_own_globals(d: &Device) {
    let (first, second) = (d.program(&GLOBALS), d.program(&GLOBALS));
    first.kernel("write_table").run(shape(1, 64), &[]);
    first.global("initialised").write(&[0u32; 4]);
    assert_eq!(first.global::<u32>("table").read()[63], 126);
    assert_eq!(second.global::<u32>("table").read(), [0; 64]);
    first.destroy();
    // This one may well get the memory of the first.
    let third = d.program(&GLOBALS);
    assert_eq!(third.global::<u32>("table").read(), [0; 64]);
    assert_eq!(third.global::<u32>("initialised").read(), [2, 3, 5, 7]);
}

fn template_statics_are_not_shared(d: &Device) {
    let (programs, result) = ([d.program(&MANGLED), d.program(&MANGLED)], d.zeros::<u32>(1));
    for (which, expected) in [(0, 41), (0, 42), (1, 41)] {
        programs[which].kernel("tally").run(ONE, &args![&result]);
        assert_eq!(result.read(), [expected]);
    }
}

fn threads_load_at_once(d: &Device) {
    llvm_defect("loading and destroying programs on several threads crashes it");
    let images = [d.image(&BASIC), d.image(&BASIC_BIASED)];
    on_threads(4, |thread| {
        for _ in 0..5 {
            assert_eq!(bias_of(d, &d.load(&images[thread % 2]).unwrap()), thread as u32 % 2);
        }
    });
}

fn bad_arguments(d: &Device) {
    let image = source(&[0u8; 8]);
    fails!(INVALID_NULL_HANDLE, olCreateProgram(null_handle(), null(), 8, null_mut()));
    fails!(INVALID_NULL_POINTER, olCreateProgram(d.handle, null(), 8, unused()));
    fails!(INVALID_NULL_POINTER, olCreateProgram(d.handle, image, 8, null_mut()));
    fails!(INVALID_NULL_HANDLE, olIsValidBinary(null_handle(), null(), 8, null_mut()));
    fails!(INVALID_NULL_POINTER, olIsValidBinary(d.handle, null(), 8, unused()));
    fails!(INVALID_NULL_POINTER, olIsValidBinary(d.handle, image, 8, null_mut()));
    fails!(INVALID_NULL_HANDLE, olDestroyProgram(null_handle()));
}

fn validity(d: &Device) {
    let image = d.image(&BASIC);
    if !image.starts_with(b"\x7fELF") {
        llvm_defect("it calls PTX invalid");
    }
    assert!(d.is_valid(&image));
    assert!(!d.is_valid(&image[..0]));
    assert!(!d.is_valid(&noise(4096)));
}

fn junk_is_invalid(d: &Device) {
    llvm_defect("it hands junk to the driver, and reports UNKNOWN");
    let nothing = &[0_u8][..0];
    for junk in
        [nothing, &[0; 4096], &noise(4096), b"\x7fELF", b"some text\n", b"BC\xc0\xde\x35\x14"]
    {
        refusal_of(d, junk);
    }
    // An ELF file, but no image.
    refusal_of(d, &std::fs::read(LOADER.path(HOST_TARGET)).unwrap());
}

fn foreign_image_is_invalid(d: &Device) {
    llvm_defect("it hands a foreign image to the driver, and reports UNKNOWN");
    let image = match d.is_cuda() {
        true => std::fs::read(BASIC.path(HOST_TARGET)).unwrap(),
        false => WRITTEN_PTX.into(),
    };
    refusal_of(d, &image);
}

fn truncated_image_is_never_overrun(d: &Device) {
    llvm_defect("it lets the driver read past an image's end");
    let image = d.image(&BASIC);
    let mut page_end = Fenced::new(image.len());
    let step = image.len().div_ceil(150);
    for size in (0..130).chain((130..image.len()).step_by(step)).chain([image.len() - 1]) {
        // `nvidia_images` has a trial for this.
        if d.is_cuda() && size == image.len() - 1 {
            continue;
        }
        let cut = page_end.hold(&image[..size]);
        // Only an ELF file says how long it is. Text may be cut between two kernels.
        if image.starts_with(b"\x7fELF") || !d.is_valid(cut) {
            refusal_of(d, cut);
        }
    }
    assert_eq!(bias_of(d, &d.load(page_end.hold(&image)).unwrap()), 0);
}

fn destroyed_program_outlives_queued_work(d: &Device) {
    llvm_defect("it unloads programs with no regard for queued work");
    let (queue, program) = (d.queue(), d.program(&GLOBALS));
    let [by_kernel, by_copy] = [(); 2].map(|()| d.zeros::<u32>(64));
    let [write, read] = ["write_table", "read_table"].map(|name| program.kernel(name));
    let table = program.global("table");
    let gate = queue.block();
    queue.launch(write, shape(1, 64), &[]);
    queue.launch(read, shape(1, 64), &args![&by_kernel]);
    queue.copy(&by_copy, &table);
    program.destroy();
    gate.open();
    queue.sync();
    let doubled: Vec<_> = (0..64).map(|i| 2 * i).collect();
    assert_eq!((by_kernel.read(), by_copy.read()), (doubled.clone(), doubled));
}
