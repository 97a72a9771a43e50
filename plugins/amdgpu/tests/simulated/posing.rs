//! Other GPUs and newer releases of ROCr, as far as their answers go. Nothing runs here.

use std::sync::OnceLock;

use offload_plugin_amdgpu::AmdgpuPlugin;
use offload_plugin_sdk::{Errc, MemoryKind, Plugin};
use offload_test_support::Outcome;

use crate::common::clang;
use crate::gpu::Gpu;
use crate::stand_in::{self, answer};

/// A GPU with wavefronts of 64, and four SIMDs of 8 wavefronts in each compute unit.
fn gfx9(target: &str, units: u32, function: &str, arguments: &[usize; 8]) -> bool {
    let [_, attribute, output, ..] = *arguments;
    match (function, attribute as u32) {
        ("hsa_isa_get_info_alt", _) => {
            let name = format!("amdgcn-amd-amdhsa--{target}\0");
            name.bytes().enumerate().all(|(index, byte)| answer(output + index, byte))
        }
        ("hsa_agent_get_info", 6) => answer(output, 64_u32),
        ("hsa_agent_get_info", 0xa002 | 0xa014) => answer(output, units),
        ("hsa_agent_get_info", 0xa00a) => answer(output, 32_u32),
        ("hsa_agent_get_info", 0xa00b) => answer(output, 4_u32),
        // ROCr knows that the code is not for its GPU.
        _ => function.starts_with("hsa_executable"),
    }
}

fn cooperative_groups(statement: &str) -> Outcome<u32> {
    let gpu = Gpu::with(&format!("__gpu_kernel void k(void) {{ {statement}; }}"))?;
    Ok(gpu.kernel(c"k").max_cooperative_groups(256, 0)?)
}

/// With 107 scalar registers and the trap handler's 16, a SIMD's 800 hold 6 wavefronts.
pub fn the_trap_handler_s_registers_limit_cooperative_groups() -> Outcome {
    stand_in::install(|name, arguments| gfx9("gfx942:sramecc+:xnack-", 304, name, arguments))?;
    assert_eq!(cooperative_groups(r#"__asm__ volatile("" ::: "s100")"#)?, 6 * 304);
    Ok(())
}

/// ROCr says 96 for an MI250X only under HSA_COOP_CU_COUNT=1.
pub fn not_all_units_of_a_gfx90a_are_cooperative() -> Outcome {
    stand_in::install(|name, arguments| gfx9("gfx90a:sramecc+:xnack-", 110, name, arguments))?;
    assert_eq!(cooperative_groups("")?, 8 * 96);
    Ok(())
}

/// Pieces of a buffer as ROCr 7 describes them: each with its size, but without its start.
pub fn memory_that_is_mapped_in_pieces_is_located() -> Outcome {
    const START: usize = 0x1000_0000_3000;
    const PIECES: [usize; 4] = [2 << 20, 12288, 20 << 20, 4096];
    static OWNER: OnceLock<usize> = OnceLock::new();
    stand_in::install(|name, &[address, info, ..]| {
        let mut piece = START..START;
        name == "hsa_amd_pointer_info"
            && PIECES.into_iter().any(|size| {
                piece = piece.end..piece.end + size;
                piece.contains(&address)
            })
            && answer(info + 4, 6_u32)
            && answer(info + 8, [address, address, piece.len(), 0, *OWNER.get().unwrap()])
    })?;
    let gpu = Gpu::with("")?;
    OWNER.set(gpu.adapter.info().native_handle.unwrap()).unwrap();
    let buffer = START..START + PIECES.iter().sum::<usize>();
    for address in [START, START + 77, START + (2 << 20) + 5000, START + (9 << 20), buffer.end - 1]
    {
        let found = gpu.device.locate(address).unwrap();
        assert_eq!((found.kind, found.range), (MemoryKind::Device, buffer.clone()));
    }
    assert!([START - 1, buffer.end].iter().all(|&outside| gpu.device.locate(outside).is_none()));
    Ok(())
}

/// Generic code counts on loads that leave half of a register alone, which they do not under ECC.
pub fn a_gfx906_with_ecc_takes_no_generic_code() -> Outcome {
    stand_in::install(|name, arguments| gfx9("gfx906:sramecc+:xnack-", 60, name, arguments))?;
    let adapter = AmdgpuPlugin.adapters()?.remove(0);
    adapter.open()?;
    adapter.check_image(&clang(&[""], "-mcpu=gfx906")?)?;
    let refusal = adapter.check_image(&clang(&[""], "-mcpu=gfx9-generic")?).unwrap_err();
    assert!(
        refusal.code() == Errc::INVALID_BINARY && refusal.details().contains("ECC"),
        "{refusal}"
    );
    Ok(())
}
