//! Reads images that NVIDIA's tools made from `../fixtures/sample.cu`, and PTX written by hand.

mod limits;
mod ptx;

use std::path::Path;

use offload_cuda_image::{self as image, Capability};
use offload_plugin_sdk::image::{Contents, GlobalEntry, KernelEntry};
use offload_plugin_sdk::{Errc, Parameter, Result};

const BINARIES: &[&str] = &[
    "cuda12_sm80.cubin",
    "cuda12_sm90a.cubin",
    "cuda12_sm100a.cubin",
    "cuda13_sm90.cubin",
    "cuda13_sm90a.cubin",
    "cuda12_lz4.fatbin",
    "cuda13_plain.fatbin",
    "cuda13_zstd.fatbin",
];
const DEVICES: &[u32] = &[75, 80, 86, 89, 90, 100, 103, 120];

fn fixture(name: &str) -> Vec<u8> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::read(fixtures.join(name)).unwrap()
}

fn sm(number: u32) -> Capability {
    Capability { major: number / 10, minor: number % 10 }
}

fn layout(parameters: &[(usize, usize)]) -> Option<Vec<Parameter>> {
    Some(parameters.iter().map(|&(offset, size)| Parameter { offset, size }).collect())
}

fn globals(sizes: &[(&str, u64)]) -> Vec<GlobalEntry> {
    sizes.iter().map(|&(name, size)| GlobalEntry { name: name.into(), size }).collect()
}

/// The details of an error that has to be `INVALID_BINARY`.
#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.code(), Errc::INVALID_BINARY);
    error.details().into()
}

/// What `sample.cu` declares.
fn sample(format: &str, target: &str) -> Contents {
    let kernel = |name: &str, parameters, shared| KernelEntry {
        method: None,
        required_group_size: None,
        name: name.into(),
        parameters: layout(parameters),
        static_shared: (format == "cubin").then_some(shared),
    };
    Contents {
        format: format.into(),
        target: target.into(),
        kernels: vec![
            kernel("_Z7nothingv", &[], 0),
            kernel("fill", &[(0, 1), (8, 8), (16, 2), (18, 3)], 32),
        ],
        globals: globals(&[("counter", 20), ("scale", 4), ("unused", 8)]),
    }
}

#[test]
fn every_format_shows_what_the_source_declares() {
    let cubin = |target| sample("cubin", target);
    let ptx = |target| sample("PTX", target);
    for (name, mut expected) in [
        ("cuda12_sm80.cubin", vec![cubin("sm_80")]),
        ("cuda12_sm90a.cubin", vec![cubin("sm_90a")]),
        ("cuda12_sm100a.cubin", vec![cubin("sm_100a")]),
        ("cuda13_sm90.cubin", vec![cubin("sm_90")]),
        ("cuda13_sm90a.cubin", vec![cubin("sm_90a")]),
        ("cuda13_sm80.ptx", vec![ptx("sm_80")]),
        ("cuda12_lz4.fatbin", vec![cubin("sm_80"), ptx("sm_80")]),
        ("cuda13_plain.fatbin", vec![cubin("sm_90"), ptx("sm_90")]),
        (
            "cuda13_zstd.fatbin",
            vec![cubin("sm_80"), cubin("sm_86"), cubin("sm_90a"), cubin("sm_100f"), ptx("sm_80")],
        ),
    ] {
        let mut found = image::inspect(&fixture(name)).unwrap().unwrap();
        for list in [&mut found, &mut expected] {
            list.sort_by_key(|contents| (contents.format.clone(), contents.target.clone()));
        }
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn code_suits_the_devices_that_can_run_it() {
    for (name, expected) in [
        ("cuda12_sm80.cubin", &[80, 86, 89][..]),
        ("cuda13_sm90.cubin", &[90]),
        ("cuda12_sm100a.cubin", &[100]),
        ("cuda13_sm80.ptx", &[80, 86, 89, 90, 100, 103, 120]),
        ("cuda13_plain.fatbin", &[90, 100, 103, 120]),
    ] {
        let bytes = fixture(name);
        let suits = |device: &&u32| image::check(&bytes, sm(**device)).is_ok();
        assert_eq!(DEVICES.iter().filter(suits).copied().collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn machine_code_outranks_ptx_and_newer_outranks_older() {
    let rank = |bytes: &[u8], device| image::check(bytes, sm(device)).unwrap();
    let on_sm86 = [
        rank(&ptx::module("sm_50", ""), 86),
        rank(&ptx::module("sm_86", ""), 86),
        rank(&fixture("cuda12_sm80.cubin"), 86),
        rank(&fixture("cuda13_zstd.fatbin"), 86),
    ];
    let on_sm90 = [
        rank(&ptx::module("sm_90", ""), 90),
        rank(&ptx::module("sm_90a", ""), 90),
        rank(&fixture("cuda13_sm90.cubin"), 90),
        rank(&fixture("cuda13_sm90a.cubin"), 90),
    ];
    for ranks in [on_sm86, on_sm90] {
        assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
    }
}

#[test]
fn a_fatbin_shows_the_member_that_the_device_would_run() {
    let fatbin = fixture("cuda13_zstd.fatbin");
    for (device, expected) in [
        (80, "sm_80 cubin"),
        (89, "sm_86 cubin"),
        (90, "sm_90a cubin"),
        (103, "sm_100f cubin"),
        (120, "sm_80 PTX"),
    ] {
        let contents = image::contents(&fatbin, sm(device)).unwrap();
        assert_eq!(format!("{} {}", contents.target, contents.format), expected);
        assert!(contents.globals.iter().any(|global| global.name == "$str"), "{contents:?}");
    }
}

#[test]
fn names_are_searched_for_in_the_expanded_member() {
    let fatbin = fixture("cuda12_lz4.fatbin");
    assert_eq!(image::searchable(&fatbin, sm(80)).unwrap(), fixture("cuda12_sm80.cubin"));
    assert_eq!(image::searchable(&fatbin, sm(75)), None);
}

#[test]
fn a_mismatch_names_both_sides() {
    assert_eq!(
        refusal(image::check(&fixture("cuda13_plain.fatbin"), sm(86))),
        "the image holds sm_90 cubin, sm_90 PTX, but the device is sm_86 and needs a cubin for \
         sm_80 to sm_86, or PTX for sm_86 or older"
    );
}

#[test]
fn other_files_are_refused_for_what_they_are() {
    let this_test = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for (bytes, reason) in [
        (&b""[..], "is empty"),
        (b"BC\xc0\xde\x35\x14\0\0", "LLVM bitcode"),
        (b"\xb1\x43\x62\x46\x01\0\0\0", "wrapper"),
        (b"// a comment\nint main() {}", "not a cubin, PTX or a fatbin"),
        (&this_test, "an ELF file"),
    ] {
        let details = refusal(image::check(bytes, sm(90)));
        assert!(details.contains(reason) && details.contains("sm_90"), "{details}");
        assert_eq!(image::inspect(bytes), Ok(None));
    }
    let relocatable = fixture("cuda12_relocatable.cubin");
    assert!(refusal(image::check(&relocatable, sm(80))).contains("nvlink"));
}

#[test]
fn a_binary_cut_short_is_refused() {
    for name in BINARIES {
        let bytes = fixture(name);
        let suited = |device: &Capability| image::check(&bytes, *device).is_ok();
        let device = DEVICES.iter().copied().map(sm).find(suited).unwrap();
        assert_eq!(image::loadable(&bytes), bytes);
        // A cubin may lack its last byte.
        for length in 0..bytes.len() - usize::from(name.ends_with(".cubin")) {
            let cut = &bytes[..length];
            assert!(image::check(cut, device).is_err(), "{name} cut to {length}");
            assert!(!matches!(image::inspect(cut), Ok(Some(_))), "{name} cut to {length}");
        }
    }
}

#[test]
fn a_cubin_from_cupy_reaches_the_driver_whole() {
    let hash = b"da39a3ee5e6b4b0d3255bfef95601890afd80709";
    for name in BINARIES.iter().filter(|name| name.ends_with(".cubin")) {
        let whole = fixture(name);
        let short = &whole[..whole.len() - 1];
        for kept in [short.to_vec(), [hash, short].concat(), [hash, &whole[..]].concat()] {
            assert_eq!(image::loadable(&kept), whole, "{name}");
            assert_eq!(image::inspect(&kept).unwrap(), image::inspect(&whole).unwrap());
            for device in DEVICES.iter().copied().map(sm) {
                assert_eq!(image::check(&kept, device), image::check(&whole, device));
                assert_eq!(image::contents(&kept, device), image::contents(&whole, device));
            }
        }
    }
}

#[test]
fn images_in_a_row_are_refused_and_padding_is_not() {
    let mut images = Vec::from_iter(BINARIES.iter().map(|name| fixture(name)));
    images.push([fixture("cuda13_sm80.ptx"), vec![0]].concat());
    for first in &images {
        for padding in [&[][..], &[0; 13]] {
            for second in &images {
                let details = refusal(image::inspect(&[first, padding, second].concat()));
                let place = format!("at offset {};", first.len() + padding.len());
                assert!(details.contains("followed by") && details.contains(&place), "{details}");
            }
            let padded = [first, padding, b"junk"].concat();
            assert_eq!(image::inspect(&padded).unwrap(), image::inspect(first).unwrap());
        }
    }
    let twice = fixture("cuda13_sm80.ptx").repeat(2);
    assert!(refusal(image::check(&twice, sm(80))).contains("followed by more PTX"));
}

#[test]
fn a_damaged_byte_gives_an_answer_and_no_panic() {
    for (name, device, step) in [
        ("cuda13_sm90a.cubin", 90, 1),
        ("cuda13_sm80.ptx", 80, 3),
        ("cuda12_lz4.fatbin", 80, 3),
        ("cuda13_zstd.fatbin", 80, 29),
    ] {
        let mut bytes = fixture(name);
        for index in (0..96).chain((96..bytes.len()).step_by(step)) {
            bytes[index] ^= 0xff;
            if let Err(error) = image::contents(&bytes, sm(device)) {
                assert_eq!(error.code(), Errc::INVALID_BINARY, "{name} at {index}");
            }
            bytes[index] ^= 0xff;
        }
    }
}

#[test]
fn a_false_expanded_size_is_refused() {
    /// Of the first member.
    const EXPANDED_SIZE: usize = 16 + 56;
    for name in ["cuda12_lz4.fatbin", "cuda13_zstd.fatbin"] {
        let mut bytes = fixture(name);
        for (size, reason) in [(u64::MAX, "the limit is"), (1 << 29, "damaged"), (100, "damaged")] {
            bytes[EXPANDED_SIZE..][..8].copy_from_slice(&size.to_le_bytes());
            let details = refusal(image::inspect(&bytes));
            assert!(details.contains(reason), "{name}: {details}");
        }
    }
}

#[test]
fn an_image_is_read_at_any_alignment() {
    for name in BINARIES {
        let bytes = fixture(name);
        let shifted = [&[0], &bytes[..]].concat();
        assert_eq!(image::inspect(&shifted[1..]).unwrap(), image::inspect(&bytes).unwrap());
    }
}
