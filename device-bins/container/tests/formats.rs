//! Containers put together by hand: the versions that LLVM 22 does not write, damage, and limits.

use offload_container::{
    MAX_EXPANDED, MAX_LABEL, MAX_MEMBERS, Member, check_one_program, members, write,
};
use offload_plugin_sdk::{Errc, error};

fn member(triple: &str, arch: &str, bytes: &'static [u8]) -> Member<'static> {
    Member { triple: triple.into(), arch: arch.into(), bytes: bytes.into() }
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Every entry holds the same four bytes.
fn bundle(ids: &[&str]) -> Vec<u8> {
    let code_offset = 32 + ids.iter().map(|id| 24 + id.len() as u64).sum::<u64>();
    let mut bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &words(&[ids.len() as u64])].concat();
    for id in ids {
        bundle.extend(words(&[code_offset, 4, id.len() as u64]));
        bundle.extend(id.bytes());
    }
    bundle.extend(b"code");
    bundle
}

/// Version 1, with zlib.
fn compress(data: &[u8], stated_size: usize) -> Vec<u8> {
    let stream = miniz_oxide::deflate::compress_to_vec_zlib(data, 6);
    [&b"CCOB\x01\0\0\0"[..], &(stated_size as u32).to_le_bytes(), &[0; 8], &stream].concat()
}

/// Two entries that share a triple, and one of metadata with no image.
fn version_2() -> Vec<u8> {
    let (entries, strings, texts) = (32, 152, 224);
    let (triple_key, arch_key, values, images) = (texts, texts + 7, texts + 12, texts + 24);
    [
        &b"\x10\xff\x10\xad\x02\0\0\0"[..],
        &words(&[images + 8, entries, 3]),
        &words(&[1, strings, 2, images, 3]),
        &words(&[1, strings + 24, 2, images + 3, 5]),
        &words(&[1 << 32, strings, 0, images + 8, 0]),
        &words(&[arch_key, values + 5, 3, triple_key, values, 5, arch_key, values + 8, 4]),
        b"triple\0arch\0a-b-conelast",
        b"123five!",
    ]
    .concat()
}

#[track_caller]
fn assert_refused(image: &[u8], reason: &str) {
    let error = members(image).unwrap_err();
    assert_eq!(error.code(), Errc::INVALID_BINARY);
    assert!(error.details().contains(reason), "{error}");
}

#[test]
fn other_files_are_no_containers() {
    for image in [&b""[..], b"\x10\xff", b"\x7fELF\x02\x01", b".version 8.0"] {
        assert_eq!(members(image), Ok(None));
    }
}

#[test]
fn binaries_are_read_at_any_alignment_and_across_padding() {
    let expected = vec![member("a-b-c", "", b"first"), member("d-e-f", "g", b"second")];
    for padding in 0..9 {
        let zeros = vec![0; padding];
        let image =
            [&zeros[..], &write(&expected[..1]), &zeros, &write(&expected[1..]), &zeros].concat();
        assert_eq!(members(&image[padding..]).unwrap().unwrap(), expected);
    }
    assert_refused(&[&write(&expected), &b"and more"[..]].concat(), "followed by other data");
}

#[test]
fn version_2_holds_several_entries() {
    let expected = vec![member("a-b-c", "one", b"123"), member("a-b-c", "last", b"five!")];
    assert_eq!(members(&version_2()), Ok(Some(expected)));
}

#[test]
fn bundle_ids_of_every_age_are_split() {
    for (id, triple, arch) in [
        ("hip-amdgcn-amd-amdhsa-gfx906", "amdgcn-amd-amdhsa", "gfx906"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", "amdgcn-amd-amdhsa", "gfx90a:xnack-"),
        ("hip-amdgcn-amd-amdhsa-unknown-gfx11-generic", "amdgcn-amd-amdhsa", "gfx11-generic"),
        ("openmp-nvptx64-nvidia-cuda-sm_80", "nvptx64-nvidia-cuda", "sm_80"),
        ("host-x86_64-unknown-linux-gnu-", "x86_64-unknown-linux-gnu", ""),
        ("host-x86_64-unknown-linux", "x86_64-unknown-linux", ""),
        ("", "", ""),
    ] {
        let plain = bundle(&[id]);
        let expected = Ok(Some(vec![member(triple, arch, b"code")]));
        assert_eq!(members(&plain), expected);
        assert_eq!(members(&compress(&plain, plain.len())), expected);
    }
}

fn samples() -> [Vec<u8>; 4] {
    let plain = bundle(&["hip-a-b-c--gfx1", "hip-a-b-c--gfx2"]);
    [write(&[member("a-b-c", "d", b"code")]), version_2(), compress(&plain, plain.len()), plain]
}

#[test]
fn containers_in_a_row_are_refused_unless_all_are_offload_binaries() {
    for (at, first) in samples().iter().enumerate() {
        for padding in [&[][..], &[0; 4096]] {
            assert_eq!(members(&[first, padding].concat()), members(first));
            for second in &samples()[if at < 2 { 2 } else { 0 }..] {
                let place = format!("at offset {}", first.len() + padding.len());
                assert_refused(&[first, padding, second].concat(), &place);
            }
        }
    }
    let joined = bundle(&["a"]).repeat(2);
    assert_refused(&compress(&joined, joined.len()), "followed by an offload bundle");
}

#[test]
fn a_large_zlib_stream_is_expanded_whole() {
    let code = Vec::from_iter((0..100_000_u32).flat_map(|n| (n / 3).to_le_bytes()));
    let mut plain = bundle(&["a"]);
    plain[40..48].copy_from_slice(&words(&[4 + code.len() as u64]));
    plain.extend(&code);
    let compressed = compress(&plain, plain.len());
    assert!(members(&compressed).unwrap().unwrap()[0].bytes[4..] == code);
    assert_refused(&compressed.repeat(2), &format!("at offset {};", compressed.len()));
}

#[test]
fn two_programs_for_one_device_are_told_from_two_builds() {
    let check = |second: Member<'static>, rank| {
        check_one_program(&[member("a-b-c", "d", b"one"), second], &[Ok(1), rank])
    };
    let refusal = check(member("a-b-c", "d", b"two"), Ok(1)).unwrap_err();
    assert!(refusal.details().contains("members 1 and 2"), "{refusal}");
    assert_eq!(check(member("a-b-c", "d", b"one"), Ok(1)), Ok(()));
    assert_eq!(check(member("a-b-c", "e", b"two"), Ok(1)), Ok(()));
    assert_eq!(check(member("a-b-c", "d", b"two"), Ok(2)), Ok(()));
    assert_eq!(check(member("a-b-c", "d", b"two"), Err(error!(INVALID_BINARY, "no"))), Ok(()));
}

#[test]
fn a_container_cut_at_any_byte_is_refused() {
    for image in samples() {
        for length in 0..image.len() {
            assert!(!matches!(members(&image[..length]), Ok(Some(_))), "cut to {length}");
        }
    }
}

#[test]
fn any_value_in_any_field_gives_an_answer_and_no_panic() {
    for image in samples() {
        for index in 0..image.len() - 8 {
            for value in [0, 1, image.len() as u64, 1 << 31, 1 << 63, u64::MAX - 7, u64::MAX] {
                let mut damaged = image.clone();
                damaged[index..][..8].copy_from_slice(&value.to_le_bytes());
                if let Err(error) = members(&damaged) {
                    assert_eq!(error.code(), Errc::INVALID_BINARY);
                }
            }
        }
    }
}

#[test]
fn unknown_versions_are_named() {
    let [mut binary, _, mut compressed, _] = samples();
    (binary[4], compressed[4]) = (9, 9);
    assert_refused(&binary, "version 9");
    assert_refused(&compressed, "version 9");
}

#[test]
fn limits_are_exact() {
    let many = vec![member("a", "", b"x"); MAX_MEMBERS + 1];
    assert_eq!(members(&write(&many[1..])).unwrap().unwrap().len(), MAX_MEMBERS);
    assert_refused(&write(&many), "the limit is 4096");
    assert_refused(&bundle(&vec!["a"; MAX_MEMBERS + 1]), "the limit is 4096");

    let long = "a".repeat(MAX_LABEL + 1);
    assert!(members(&write(&[member(&long[1..], "", b"x")])).is_ok());
    assert_refused(&write(&[member(&long, "", b"x")]), "more than 1024 bytes");
    assert_refused(&bundle(&[&long]), "more than 1024 bytes");
}

#[test]
fn a_compressed_bundle_has_to_be_what_it_states() {
    let plain = bundle(&["a"]);
    assert_refused(&compress(&plain, MAX_EXPANDED + 1), "the limit is");
    for stated_size in [0, plain.len() - 1, plain.len() + 1, MAX_EXPANDED] {
        assert_refused(&compress(&plain, stated_size), "damaged");
    }
    let twice = compress(&plain, plain.len());
    assert_refused(&compress(&twice, twice.len()), "other than a bundle");
}

#[test]
fn a_zstd_window_cannot_hoard_output() {
    // A window of 2 TiB, and blocks that each repeat a byte 128 Ki times: 8 GiB in all.
    let frame = [&b"\x28\xb5\x2f\xfd\0\xf8"[..], &b"\x02\0\x10x".repeat(1 << 16)].concat();
    let header = [&b"CCOB\x01\0\x01\0"[..], &100_u32.to_le_bytes(), &[0; 8]].concat();
    assert_refused(&[header, frame].concat(), "window");
}

#[test]
fn members_cannot_multiply_their_bytes() {
    let (mut plain, mut binary) = (bundle(&["", ""]), version_2());
    // The offset and size of each member become those of the whole.
    for (image, places) in [(&mut plain, [32, 56]), (&mut binary, [56, 96])] {
        let whole = words(&[0, image.len() as u64]);
        places.into_iter().for_each(|at| image[at..][..16].copy_from_slice(&whole));
    }
    for image in [compress(&plain, plain.len()), plain, binary] {
        assert_refused(&image, "overlap");
    }
}

#[test]
fn an_image_has_at_most_4_gib() {
    let (size, flags) = ((4 << 30) + 1, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new and is never removed. Pages that are only read take no memory.
    let zeros = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts(start.cast(), size)
    };
    assert_eq!(members(&zeros[1..]), Ok(None));
    assert_refused(zeros, "the limit is 4294967296");
}
