//! Reading code objects.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use offload_plugin_amdgpu::inspect;
use offload_plugin_sdk::image::{Contents, GlobalEntry, KernelEntry};
use offload_plugin_sdk::{Errc, Parameter};
use offload_test_support::Outcome;

use crate::common::clang;

const BUILT: &[u8] = include_bytes!("../../transfer/gfx90a.co");

const SOURCE: &str = r#"
    [[gnu::visibility("default")]] volatile int counts[5];
    volatile int hidden;
    [[clang::loader_uninitialized]] static __gpu_local int tile[12];
    struct odd { char c[3]; };
    [[gnu::constructor]] static void start(void) { hidden = 1; }
    __gpu_kernel void empty(void) {}
    __gpu_kernel void mixed(char c, int *p, short s, struct odd o) {
        tile[c] = __gpu_num_blocks(0);
        *p = tile[s];
    }"#;

fn read(image: &[u8]) -> Outcome<Contents> {
    Ok(inspect(image)?.unwrap().remove(0))
}

pub fn every_version_and_target_is_read() -> Outcome {
    let kernel = |name: &str, places: &[(usize, usize)], shared| KernelEntry {
        method: None,
        required_group_size: None,
        name: name.into(),
        parameters: Some(places.iter().map(|&(offset, size)| Parameter { offset, size }).collect()),
        static_shared: Some(shared),
    };
    for (target, version) in [
        ("gfx1100", 4),
        ("gfx1100", 5),
        ("gfx1100", 6),
        ("gfx90a", 5),
        ("gfx90a:sramecc+:xnack-", 6),
        ("gfx942:sramecc-", 5),
        ("gfx942:xnack+", 6),
        ("gfx9-4-generic", 6),
        ("gfx12-generic", 6),
        // No device of the plugin's, but it can be inspected.
        ("gfx803", 6),
    ] {
        let image = clang(&[SOURCE], &format!("-mcpu={target} -mcode-object-version={version}"))?;
        let expected = Contents {
            format: format!("code object v{version}"),
            target: target.into(),
            kernels: vec![
                kernel("empty", &[], 0),
                kernel("mixed", &[(0, 1), (8, 8), (16, 2), (18, 3)], 48),
            ],
            globals: vec![GlobalEntry { name: "counts".into(), size: 20 }],
        };
        assert_eq!(read(&image)?, expected);
        assert_eq!(read(&[&[0], &image[..]].concat()[1..])?, expected);
    }
    Ok(())
}

pub fn linked_objects_keep_all_their_kernels() -> Outcome {
    let image = clang(
        &[
            "[[gnu::weak]] __gpu_kernel void b() {}",
            "__gpu_kernel void a() {} __gpu_kernel void b() {}",
        ],
        "-mcpu=gfx942",
    )?;
    assert_eq!(Vec::from_iter(read(&image)?.kernels.into_iter().map(|k| k.name)), ["a", "b"]);
    Ok(())
}

pub fn unusable_code_objects_are_explained() -> Outcome {
    let changed = |at: usize, byte| [&BUILT[..at], &[byte], &BUILT[at + 1..]].concat();
    let huge = "struct huge { char c[1 << 21]; }; __gpu_kernel void k(struct huge h) {}";
    for (image, reason) in [
        (clang(&[SOURCE], "-c -mcpu=gfx1100")?, "not linked"),
        (clang(&[huge], "-mcpu=gfx1100")?, "the limits are 1048576"),
        (changed(7, 65), "not for HSA"),
        (changed(8, 1), "version 3"),
        (changed(8, 5), "version 7"),
    ] {
        assert_refused(&image, reason);
    }
    Ok(())
}

#[track_caller]
fn assert_refused(image: &[u8], reason: &str) {
    let Err(error) = inspect(image) else { panic!("it is not refused for {reason:?}") };
    assert!(error.code() == Errc::INVALID_BINARY && error.details().contains(reason), "{error}");
}

/// An image with other contents in a section, and that many more headers for it.
fn with_section(image: &[u8], name: &str, contents: &[u8], copies: u16) -> Vec<u8> {
    let file = ElfFile64::<Endianness>::parse(image).unwrap();
    let start = file.elf_header().e_shoff.get(file.endian()) as usize;
    let count = file.elf_header().e_shnum.get(file.endian());
    let mut headers = image[start..][..64 * usize::from(count)].to_vec();
    let header = &mut headers[64 * file.section_by_name(name).unwrap().index().0..][..64];
    header[24..40]
        .copy_from_slice([image.len(), contents.len()].map(usize::to_le_bytes).as_flattened());
    let more = header.repeat(copies.into());

    let mut changed = [image, contents, &headers, &more].concat();
    changed[40..48].copy_from_slice(&(image.len() + contents.len()).to_le_bytes());
    changed[60..62].copy_from_slice(&(count + copies).to_le_bytes());
    changed
}

fn note(metadata: &[u8]) -> Vec<u8> {
    let header = [7, metadata.len() as u32, 32].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), b"AMDGPU\0\0", metadata].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

pub fn names_are_limited() -> Outcome {
    let long = "a".repeat((1 << 20) + 1);
    let global = |name| format!("[[gnu::visibility(\"default\")]] int {name};");
    let kernel = |name| format!("__gpu_kernel void {name}() {{}}");
    let most = read(&clang(&[&kernel(&long[1..]), &global(&long[2..])], "-mcpu=gfx942")?)?;
    assert_eq!([most.kernels[0].name.len(), most.globals[0].name.len() + 1], [1 << 20; 2]);
    for source in [global(&long), kernel(&long)] {
        assert_refused(&clang(&[&source], "-mcpu=gfx942")?, "the limit is 1048576");
    }
    Ok(())
}

pub fn tables_cannot_multiply_their_bytes() -> Outcome {
    let notes = note(b"\x80").repeat(1000);
    assert_eq!(read(&with_section(BUILT, ".note", &notes, 0))?.kernels, []);
    assert_refused(&with_section(BUILT, ".note", &notes, 100), "overlap");

    let long_name = with_section(BUILT, ".dynstr", &[&[b'a'; 10_000][..], &[0]].concat(), 0);
    assert_refused(&with_section(&long_name, ".dynsym", &[0; 24 * 100], 0), "overlap");
    Ok(())
}

pub fn metadata_nests_at_most_32_deep() -> Outcome {
    // A map whose one value is lists within lists.
    let nested = |depth: usize| {
        let metadata = [&b"\x81\xa1x"[..], &vec![0x91; depth - 1], &[0]].concat();
        with_section(BUILT, ".note", &note(&metadata), 0)
    };
    assert_eq!(read(&nested(32))?.kernels, []);
    assert_refused(&nested(33), "more than 32 deep");
    Ok(())
}

pub fn every_truncation_is_refused() -> Outcome {
    for length in 0..BUILT.len() {
        match inspect(&BUILT[..length]) {
            Ok(contents) => assert!(contents.is_none() && length < 20, "{length}"),
            Err(error) => assert_eq!(error.code(), Errc::INVALID_BINARY),
        }
    }
    Ok(())
}

pub fn a_damaged_byte_gives_an_answer_and_no_panic() -> Outcome {
    let mut image = BUILT.to_vec();
    for at in 0..image.len() {
        for byte in [0, 0xdd, 0xff, BUILT[at]] {
            image[at] = byte;
            if let Err(error) = inspect(&image) {
                assert_eq!(error.code(), Errc::INVALID_BINARY);
            }
        }
    }
    Ok(())
}
