//! The table of processors, against clang.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use object::{Object, ObjectSection};
use offload_amdgpu_image::{Family, PROCESSORS, Registers};
use offload_device_bins::{Options, build};
use offload_test_support::{Outcome, tool};

use crate::common::clang;

fn families() -> impl Iterator<Item = &'static Family> {
    BTreeMap::from_iter(PROCESSORS.iter().map(|p| (p.family.target, p.family))).into_values()
}

pub fn machine_numbers_are_those_of_clang() -> Outcome {
    let processors = PROCESSORS.iter().map(|processor| (processor.name, processor.machine));
    for (name, machine) in processors.chain(families().map(|f| (f.target, f.machine))) {
        let object = clang(&[""], &format!("-c -mcpu={name}"))?;
        assert_eq!(object[48], machine, "{name}");
    }
    Ok(())
}

pub fn register_files_give_the_occupancy_that_clang_reports() -> Outcome {
    // Enough that the registers are the limit, and chosen to tell the granules apart.
    let used = [97_u32, 113, 129, 137, 161, 193, 201, 256];
    let kernel =
        |count| format!("__gpu_kernel void k{count}() {{ asm(\"\" ::: \"v{}\"); }}", count - 1);
    let source = format!(
        "#define __gpu_kernel [[clang::amdgpu_flat_work_group_size(1, 64)]] \
                          __attribute__((amdgpu_kernel))\n{}",
        used.map(kernel).concat()
    );
    for processor in PROCESSORS {
        let name = processor.name;
        let listing = String::from_utf8(clang(&[&source], &format!("-S -mcpu={name}"))?)?;
        let reported = listing.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
        let reported = reported.map(str::parse).collect::<Result<Vec<u32>, _>>()?;

        let Registers { count, granule } = processor.registers;
        let scale = if listing.contains(".wavefront_size: 32") { 2 } else { 1 };
        let expected = used.map(|used| scale * count / used.next_multiple_of(scale * granule));
        assert_eq!(reported, expected, "{name}");
    }
    Ok(())
}

pub fn transfer_kernels_are_built_from_their_source() -> Outcome {
    tool("clang-22")?;
    tool("ld.lld-22")?;
    // The rest names the compiler's exact version.
    let essence = |image: &[u8]| {
        let file = object::File::parse(image).unwrap();
        [".text", ".rodata", ".note"]
            .map(|name| file.section_by_name(name).unwrap().data().unwrap().to_vec())
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("transfer");
    for target in families().map(|family| family.target).chain(["gfx906"]) {
        let image =
            build(&folder.join("transfer.c"), &[target.parse()?], &Options::default())?.bytes;
        let file = folder.join(format!("{target}.co"));
        if env::var_os("OFFLOAD_TEST_BLESS").is_some() {
            fs::write(file, image)?;
        } else {
            assert!(
                essence(&image) == essence(&fs::read(file)?),
                "{target}.co is stale: see transfer.c"
            );
        }
    }
    Ok(())
}
