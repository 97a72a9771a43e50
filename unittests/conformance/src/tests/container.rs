//! Images for several targets.

use offload_container::Member;

use super::program::{bias_of, refusal_of};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    from_offload_cc,
    from_llvm_offload_binary,
    from_clang_offload_bundler,
    member_is_found_among_others,
    no_match_lists_both_sides,
    truncated_container_is_refused,
    joined_containers_are_not_half_read,
    joined_bundles_are_not_half_read,
    joined_images_are_not_half_read,
];

pub fn container_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let member = |&(target, bytes): &(&str, &[u8])| Member {
        triple: triple(target),
        arch: if target == HOST_TARGET { "" } else { target }.into(),
        bytes: bytes.to_vec().into(),
    };
    offload_container::write(&Vec::from_iter(members.iter().map(member)))
}

fn check(d: &Device, image: &[u8], bias: u32) {
    assert!(d.is_valid(image));
    assert_eq!(bias_of(d, &d.load(image).unwrap()), bias);
}

fn from_offload_cc(d: &Device) {
    check(d, &d.image(&BASIC_PORTABLE), 0);
}

fn from_llvm_offload_binary(d: &Device) {
    check(d, &d.image(&BASIC_OFFLOAD_BINARY), 0);
}

fn from_clang_offload_bundler(d: &Device) {
    check(d, &d.image(&BASIC_BUNDLE), 0);
}

/// PTX for a GPU that does not exist.
fn future_ptx() -> Vec<u8> {
    WRITTEN_PTX.replace("sm_50", "sm_990").into()
}

fn member_is_found_among_others(d: &Device) {
    let (target, image, future) = (d.target(), d.image(&BASIC_BIASED), future_ptx());
    // The junk is labelled as this device's, but a member is judged by its bytes.
    let mut members = [(&*target, &image[..]), ("sm_990", &future), (&target, &noise(99))];
    for _ in 0..members.len() {
        check(d, &container_of(&members), 1);
        members.rotate_left(1);
    }
}

fn no_match_lists_both_sides(d: &Device) {
    let image = container_of(&[("sm_990", &future_ptx()), ("gfx999", &noise(99))]);
    refusal_of(d, &image).mentions(&["sm_990", "gfx999", &d.target()]);
}

fn truncated_container_is_refused(d: &Device) {
    let image = container_of(&[(&d.target(), &d.image(&BASIC))]);
    let mut page_end = Fenced::new(image.len());
    for size in (0..200).chain([image.len() / 2, image.len() - 1]) {
        refusal_of(d, page_end.hold(&image[..size]));
    }
}

fn joined_containers_are_not_half_read(d: &Device) {
    let [first, second] =
        [&BASIC_BIASED, &BASIC].map(|it| container_of(&[(&d.target(), &d.image(it))]));
    refusal_of(d, &[&first[..], &second].concat()).mentions(&["members 1 and 2"]);
    check(d, &first.repeat(2), 1);
}

fn joined_bundles_are_not_half_read(d: &Device) {
    let mut bundle = d.image(&BASIC_BUNDLE);
    bundle.resize(bundle.len().next_multiple_of(4096), 0);
    check(d, &bundle, 0);
    refusal_of(d, &bundle.repeat(2)).mentions(&["followed by", &bundle.len().to_string()]);
}

fn joined_images_are_not_half_read(d: &Device) {
    if d.target().parse::<offload_device_bins::Target>().is_err() {
        skip("the format is the plugin's own");
    }
    refusal_of(d, &[d.image(&BASIC), d.image(&BASIC_BIASED)].concat()).mentions(&["followed by"]);
}
