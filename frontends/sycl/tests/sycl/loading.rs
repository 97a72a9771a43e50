//! The adapters as a loader meets them.

use std::fs;
use std::process::Command;

use offload_test_support::{Outcome, output_of, tool};

use crate::layout::table_names;
use crate::rig::{Gpu, WORK, command, dpcpp};

fn listing(gpu: Option<Gpu>) -> Outcome<Vec<String>> {
    let output = command(&dpcpp("bin/sycl-ls")?, gpu)?.output()?;
    let [listed, complaints] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && !complaints.contains("offload"), "{complaints}");
    let is_ours = |line: &&str| line.starts_with("[cuda") || line.starts_with("[hip");
    Ok(listed.lines().filter(is_ours).map(String::from).collect())
}

pub fn sycl_ls_lists_the_gpus() -> Outcome {
    for (gpu, backend, rest) in [
        (Gpu::Nvidia, "cuda", "NVIDIA CUDA BACKEND, NVIDIA H100 (simulated) 9.0 [CUDA 12.8]"),
        (Gpu::Amd, "hip", "AMD HIP BACKEND, "),
    ] {
        let lines = listing(Some(gpu))?;
        assert_eq!(lines.len(), 2, "{lines:?}");
        for (index, line) in lines.iter().enumerate() {
            assert!(
                line.starts_with(&format!("[{backend}:gpu][{backend}:{index}] {rest}")),
                "{line}"
            );
        }
    }
    Ok(())
}

pub fn no_gpu_is_no_platform() -> Outcome {
    assert_eq!(listing(None)?, [""; 0]);
    Ok(())
}

/// Asks an adapter for its first table, and for the second at a given place. It prints the last
/// result, and how many entries were written.
const CLIENT: &str = r#"
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int count, char **arguments) {
      dlopen(arguments[1], RTLD_NOW);
      void *adapter = dlopen("libur_adapter_cuda.so.0", RTLD_NOW), *tables[64] = {0};
      int (*first)(int, void **) = dlsym(adapter, "urGetAdapterProcAddrTable");
      int (*second)(int, void **) = dlsym(adapter, "urGetPlatformProcAddrTable");
      int version = atoi(arguments[2]), written = 0;
      first(version, tables);
      int result = second(version, tables + atoi(arguments[3]));
      for (int i = 0; i < 64; i++) written += tables[i] != 0;
      printf("%d %d", result, written);
    }"#;

pub fn other_loaders_are_refused() -> Outcome {
    let compile = |name: &str, source: &str, flags: &[&str]| -> Outcome<_> {
        let (file, output) = (WORK.join(format!("{name}.c")), WORK.join(name));
        fs::write(&file, source)?;
        output_of(Command::new(tool("cc")?).args(flags).arg(file).arg("-o").arg(&output))?;
        Ok(output)
    };
    let loader = |name, without: &str, with: &str| {
        let names =
            table_names().into_iter().filter(|&it| it != without).chain([with, "urLoaderInit"]);
        let source = String::from_iter(names.map(|name| format!("void {name}(void) {{}}\n")));
        compile(name, &source, &["-shared", "-fPIC", "-Wl,-soname,libur_loader.so.0"])
    };
    let (client, real) = (compile("client", CLIENT, &[])?, dpcpp("lib/libur_loader.so.0")?);
    let fewer = loader("fewer", "urKernelSetArgLocal", "urPrintIt")?;
    // 43 is UR_RESULT_ERROR_UNSUPPORTED_VERSION.
    for (loader, version_and_place, expected, cause) in [
        (real.clone(), ["12", "7"], "0 13", ""),
        (real.clone(), ["12", "8"], "43 7", "other sizes"),
        (real, ["13", "7"], "43 0", "version 0.13"),
        (fewer, ["12", "7"], "43 0", "without urKernelSetArgLocal"),
        (loader("more", "", "urKernelNew")?, ["12", "7"], "43 0", "with urKernelNew"),
        ("absent".into(), ["12", "7"], "43 0", "has no libur_loader.so.0"),
    ] {
        let output = command(&client, None)?.arg(loader).args(version_and_place).output()?;
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{message}");
        assert!(message.contains(cause) && message.is_empty() == cause.is_empty(), "{message}");
    }
    Ok(())
}
