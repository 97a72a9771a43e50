//! Reading the CPU device's two formats: cuts, damage and limits.

use std::fs;
use std::process::{Command, ExitCode};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use offload_cpu_image::{Build, Global, Image, Kernel, Parameter, Role};
use offload_plugin_cpu::inspect;
use offload_plugin_sdk::Errc;
use offload_plugin_sdk::image::GlobalEntry;
use offload_test_support::{Outcome, output_of, run, tool, trials};

const LIMIT: usize = 1 << 20;

fn main() -> ExitCode {
    run(trials![
        an_openmp_image_cut_at_any_byte_is_refused,
        openmp_names_are_limited,
        a_table_has_to_make_sense,
    ])
}

/// It passes for an OpenMP image by its kernel's name.
fn shared_object(more: &str) -> Outcome<Vec<u8>> {
    let dir = tempfile::tempdir()?;
    let source = format!("int counts[5]; void __omp_offloading_k(void) {{}} {more}");
    fs::write(dir.path().join("k.c"), source)?;
    let arguments = ["-shared", "-fPIC", "-nostdlib", "k.c", "-o", "k.so"];
    output_of(Command::new(tool("cc")?).current_dir(&dir).args(arguments))?;
    Ok(fs::read(dir.path().join("k.so"))?)
}

#[track_caller]
fn assert_refused(image: &[u8], reason: &str) {
    let Err(error) = inspect(image) else { panic!("it is not refused for {reason:?}") };
    assert!(error.code() == Errc::INVALID_BINARY && error.details().contains(reason), "{error}");
}

fn an_openmp_image_cut_at_any_byte_is_refused() -> Outcome {
    const ELF_HEADER: usize = 64;
    let image = shared_object("")?;
    let contents = inspect(&image)?.unwrap().remove(0);
    assert_eq!(Vec::from_iter(contents.kernels.iter().map(|k| &k.name)), ["__omp_offloading_k"]);
    assert_eq!(contents.globals, [GlobalEntry { name: "counts".into(), size: 20 }]);
    assert_refused(&image.repeat(2), &format!("an ELF file at offset {};", image.len()));
    (0..ELF_HEADER).for_each(|length| assert_eq!(inspect(&image[..length]), Ok(None)));
    (ELF_HEADER..image.len()).for_each(|length| assert_refused(&image[..length], "cut short"));
    Ok(())
}

fn openmp_names_are_limited() -> Outcome {
    assert_refused(&shared_object(&format!("int {};", "a".repeat(LIMIT + 1)))?, "limit is 1048576");

    let long = "a".repeat(LIMIT);
    let others: String = (0..20).map(|index| format!("int v{index};")).collect();
    let mut image = shared_object(&format!("int {long}; {others}"))?;
    assert!(inspect(&image)?.unwrap()[0].globals.iter().any(|global| global.name == long));

    let file = ElfFile64::<Endianness>::parse(&*image)?;
    let [symbols, names] = [".dynsym", ".dynstr"].map(|name| file.section_by_name(name).unwrap());
    let name = names.data()?.windows(4).position(|text| text == b"aaaa").unwrap() as u32;
    let (start, size) = symbols.file_range().unwrap();
    for symbol in image[start as usize..][..size as usize].chunks_mut(24) {
        symbol[..4].copy_from_slice(&name.to_le_bytes());
    }
    assert_refused(&image, "overlap");
    Ok(())
}

fn a_table_has_to_make_sense() -> Outcome {
    let object = shared_object("")?;
    let image = |kernel: &str, global: &str, places: &[(u32, u32)], object| {
        let kernel = Kernel {
            name: kernel.into(),
            role: Role::User,
            parameters: places.iter().map(|&(offset, size)| Parameter { offset, size }).collect(),
            static_shared: 0,
            max_group_size: 1,
            method: offload_cpu_image::Method::Loop,
            reason: String::new(),
            prints: false,
        };
        let build = Build { level: 1, entries: vec![0], globals: vec![0], group_memory: 0, object };
        let (kernels, globals) = (vec![kernel], vec![Global { name: global.into(), size: 4 }]);
        Image { architecture: "x86_64", kernels, globals, builds: vec![build] }.write()
    };
    let long = "a".repeat(LIMIT + 1);
    assert!(inspect(&image(&long[1..], &long[1..], &[(0, LIMIT as u32)], &object))?.is_some());
    assert_refused(&image(&long, "g", &[], &object), "name of 1048577 bytes");
    assert_refused(&image("k", &long, &[], &object), "name of 1048577 bytes");
    assert_refused(&image("k", "g", &[(1, LIMIT as u32)], &object), "1048577 bytes of arguments");
    assert_refused(&image("k", "g", &[(8, 8), (0, 4)], &object), "out of order");
    assert_refused(&image("k", "g", &[], &object[..600]), "its code is unreadable");
    Ok(())
}
