//! Programs that were built for LLVM 22's library, run on the compatibility library.

use offload_test_support::{Outcome, Trial, llvm_offload, tool, trials};

use crate::packaging::{BUILD_IMAGE, RIGHT_SUM};
use crate::prefix::Workshop;

const ON_COMPAT: &str = r#"export LD_LIBRARY_PATH="$P/lib/offload/compat" OFFLOAD_PLUGINS=host"#;

pub fn trials() -> Vec<Trial> {
    trials![
        client_built_for_llvm_runs_without_a_warning,
        llvms_device_info_runs,
        exports_are_those_of_llvm,
        cpu_device_is_hidden_beside_a_gpu,
        cuda_is_left_as_llvm_leaves_it,
        both_libraries_share_a_runtime_in_either_order,
    ]
}

fn client_built_for_llvm_runs_without_a_warning() -> Outcome {
    let include = llvm_offload("include/offload")?.display().to_string();
    let library = llvm_offload("lib/libLLVMOffload.so.22.1")?.display().to_string();
    let script = format!(
        "{BUILD_IMAGE}; cc client.c -o client -I{include} {library}
        {ON_COMPAT}; ./client squares.bin"
    );
    assert_eq!(Workshop::new()?.shell(&script)?, RIGHT_SUM);
    Ok(())
}

fn device_info(environment: &str) -> Outcome<String> {
    let program = llvm_offload("bin/llvm-offload-device-info")?;
    Workshop::new()?.shell(&format!("{ON_COMPAT}; {environment} {}", program.display()))
}

fn llvms_device_info_runs() -> Outcome {
    let printed = device_info("")?;
    assert!(printed.starts_with("Liboffload Version"), "{printed}");
    assert!(
        printed.contains("Num Devices: 2") && printed.contains("Platform Name: CPU"),
        "{printed}"
    );
    Ok(())
}

fn cpu_device_is_hidden_beside_a_gpu() -> Outcome {
    let with_gpus = r#"LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$SIMULATED_CUDA""#;
    let by_default = device_info(&format!("{with_gpus} OFFLOAD_PLUGINS="))?;
    assert!(by_default.contains("Name: CUDA") && !by_default.contains("Name: CPU"), "{by_default}");
    let named = device_info(&format!("{with_gpus} OFFLOAD_PLUGINS=cuda,host"))?;
    assert!(named.contains("Name: CUDA") && named.contains("Name: CPU"), "{named}");
    Ok(())
}

fn cuda_is_left_as_llvm_leaves_it() -> Outcome {
    let script = format!(
        r#"name=libLLVMOffload.so.22.1; {ON_COMPAT}
        cc cuda_client.c -o client -I"$P/include/offload/compat/$name" "$P/lib/offload/compat/$name"
        LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$SIMULATED_CUDA" OFFLOAD_PLUGINS=cuda ./client"#
    );
    let expected = "listing 0\nallocation 1\nallocation 0\nfill 1\nholds 7\n";
    assert_eq!(Workshop::new()?.shell(&script)?, expected);
    Ok(())
}

fn exports_are_those_of_llvm() -> Outcome {
    tool("nm")?;
    let workshop = Workshop::new()?;
    let functions =
        |library: &str| workshop.shell(&format!("nm -D {library} | sed -n 's/.* T //p'"));
    let theirs = functions(&llvm_offload("lib/libLLVMOffload.so.22.1")?.display().to_string())?;
    assert_eq!(theirs.lines().filter(|name| name.ends_with("@@VERS1.0")).count(), 70);
    assert_eq!(functions(r#""$P/lib/offload/compat/libLLVMOffload.so.22.1""#)?, theirs);
    Ok(())
}

fn both_libraries_share_a_runtime_in_either_order() -> Outcome {
    let script = r#"cc two_libraries.c -o two -I"$P/include/offload" -ldl
        export OFFLOAD_PLUGINS=host
        own="$P/lib/liboffload.so" compat="$P/lib/offload/compat/libLLVMOffload.so.22.1"
        ./two "$own" "$compat"; ./two "$compat" "$own""#;
    assert_eq!(Workshop::new()?.shell(script)?, "12345\n12345\n");
    Ok(())
}
