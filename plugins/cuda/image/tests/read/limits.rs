//! Images that would take too much, or that describe what no launch could satisfy.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::{fixture, image, ptx, refusal, sm};

const MAX_NAME: usize = 1 << 20;

/// The sample, with a name of this length for the symbols that are `wanted`.
fn cubin_with_name(length: usize, wanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let original = fixture("cuda13_sm90.cubin");
    let file = ElfFile64::<Endianness>::parse(&*original).unwrap();
    let [symbols, names] = [".symtab", ".strtab"].map(|name| file.section_by_name(name).unwrap());
    let mut cubin = [&original, names.data().unwrap(), &vec![b'a'; length], &[0]].concat();

    let header = file.elf_header().e_shoff.get(file.endian()) as usize + 64 * names.index().0;
    let place = [original.len(), cubin.len() - original.len()].map(usize::to_le_bytes);
    cubin[header + 24..][..16].copy_from_slice(place.as_flattened());
    for symbol in file.symbols().filter(|symbol| wanted(symbol.name().unwrap())) {
        let at = symbols.file_range().unwrap().0 as usize + 24 * symbol.index().0;
        cubin[at..][..4].copy_from_slice(&(names.size() as u32).to_le_bytes());
    }
    cubin
}

#[test]
fn names_are_limited() {
    let formats: [fn(usize) -> Vec<u8>; 2] = [
        |length| cubin_with_name(length, |name| name == "counter"),
        |length| ptx::module("sm_90", &format!(".global .u8 {};", "a".repeat(length))),
    ];
    for with_name in formats {
        let globals = image::contents(&with_name(MAX_NAME), sm(90)).unwrap().globals;
        assert!(globals.iter().any(|global| global.name.len() == MAX_NAME));
        let details = refusal(image::check(&with_name(MAX_NAME + 1), sm(90)));
        assert!(details.contains("the limit is 1048576"), "{details}");
    }
}

#[test]
fn symbols_cannot_multiply_a_name() {
    assert!(refusal(image::inspect(&cubin_with_name(100_000, |_| true))).contains("overlap"));
}

#[test]
fn misplaced_parameters_count_as_undescribed() {
    let mut cubin = fixture("cuda13_sm90.cubin");
    // The record of parameter 1, at offset 8.
    let record = [4, 0x17, 12, 0, 0, 0, 0, 0, 1, 0, 8, 0];
    let at = cubin.windows(record.len()).position(|bytes| bytes == record).unwrap();
    cubin[at + 10] = 200;
    let kernels = image::contents(&cubin, sm(90)).unwrap().kernels;
    assert_eq!(kernels.iter().find(|kernel| kernel.name == "fill").unwrap().parameters, None);
}

#[test]
fn a_fatbin_has_at_most_4096_members() {
    let fatbin = |count: usize| {
        // An empty cubin.
        let member = [&[2, 0, 0, 0, 64][..], &[0; 59]].concat();
        let header = b"\x50\xed\x55\xba\x01\0\x10\0";
        [&header[..], &(64 * count).to_le_bytes(), &member.repeat(count)].concat()
    };
    assert!(refusal(image::check(&fatbin(4096), sm(90))).contains("the image holds sm_0 cubin"));
    assert!(refusal(image::check(&fatbin(4097), sm(90))).contains("more than 4096 members"));
}

#[test]
fn a_declaration_is_limited_but_not_its_braces() {
    let check = |text: String| image::check(&ptx::module("sm_90", &text), sm(90));
    assert!(refusal(check("[".repeat((1 << 20) + 1))).contains("more than 1048576 tokens"));
    assert!(check(format!(".entry k {}{}", "{".repeat(1 << 18), "}".repeat(1 << 18))).is_ok());

    // The most that a driver takes.
    let list = vec![".param .align 1 .b8 p[1]"; 32_764].join(",");
    assert!(check(format!(".entry k({list}) {{ ret; }}")).is_ok());
}
