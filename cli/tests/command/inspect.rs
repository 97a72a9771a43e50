use offload_container::{Member, write};
use offload_test_support::{Outcome, output_of, tool};
use serde_json::{Value, json};

use crate::{Sandbox, assert_fails};

const CUBIN: &[u8] = include_bytes!("../../../plugins/cuda/image/tests/fixtures/cuda13_sm90.cubin");
const PTX: &[u8] = b".version 8.0 .target sm_80 .global .u8 flag; .entry k(.param .u32 n) { ret; }";

fn container(members: &[(&str, &str, &[u8])]) -> Vec<u8> {
    let members = members.iter().map(|&(triple, arch, bytes)| Member {
        triple: triple.into(),
        arch: arch.into(),
        bytes: bytes.into(),
    });
    write(&members.collect::<Vec<_>>())
}

fn inspect(image: &[u8], options: &str) -> Outcome<String> {
    output_of(&mut Sandbox::with("image", image)?.offload(&format!("inspect image {options}")))
}

pub fn prints_kernels_and_globals() -> Outcome {
    let cubin = "\
sm_90 (cubin)
  kernel _Z7nothingv
    parameters: none
  kernel fill
    parameters (bytes at offset): 1 at 0, 8 at 8, 2 at 16, 3 at 18
    static shared memory: 32 bytes
  global counter: 20 bytes
  global scale: 4 bytes
  global unused: 8 bytes
";
    assert_eq!(inspect(CUBIN, "")?, cubin);
    let image = container(&[("nvptx64-nvidia-cuda", "sm_90", CUBIN), ("a-b-c", "d", b"?")]);
    assert_eq!(inspect(&image, "")?, format!("{cubin}\na-b-c d (unknown format)\n"));
    Ok(())
}

pub fn reads_amd_code_objects() -> Outcome {
    let image = include_bytes!("../../../plugins/amdgpu/transfer/gfx90a.co");
    let kernel = |name| format!("  kernel {name}\n    parameters (bytes at offset): 64 at 0\n");
    let expected = format!("gfx90a (code object v6)\n{}{}", kernel("copy"), kernel("fill"));
    assert_eq!(inspect(image, "")?, expected);
    Ok(())
}

pub fn prints_json() -> Outcome {
    let image = container(&[("nvptx64-nvidia-cuda", "sm_80", PTX), ("a-b-c", "", b"?")]);
    let expected = json!({ "version": 1, "code": [
        {
            "label": { "triple": "nvptx64-nvidia-cuda", "arch": "sm_80" },
            "format": "PTX",
            "target": "sm_80",
            "kernels": [{
                "name": "k", "parameters": [{ "offset": 0, "size": 4 }], "static_shared": null,
                "method": null, "reason": null,
            }],
            "globals": [{ "name": "flag", "size": 1 }],
        },
        {
            "label": { "triple": "a-b-c", "arch": "" },
            "format": null, "target": null, "kernels": null, "globals": null,
        },
    ]});
    assert_eq!(serde_json::from_str::<Value>(&inspect(&image, "--json")?)?, expected);
    Ok(())
}

pub fn names_the_method_of_a_cpu_kernel() -> Outcome {
    let source = "#include <gpuintrin.h>\n__gpu_kernel void k(void) { __gpu_thread_suspend(); }";
    let sandbox = Sandbox::with("k.c", source)?;
    let mut build = sandbox.offload("cc -v --target host k.c -o image");
    let said = String::from_utf8(build.env("CC", tool("clang-22")?).output()?.stderr)?;
    let method = "stacks (it calls __gpu_thread_suspend)";
    assert!(said.contains(&format!("kernel 'k': {method}\n")), "{said}");
    let printed = output_of(&mut sandbox.offload("inspect image"))?;
    assert!(printed.contains(&format!("    method: {method}\n")), "{printed}");
    let json: Value =
        serde_json::from_str(&output_of(&mut sandbox.offload("inspect image --json"))?)?;
    let kernel = &json["code"][0]["kernels"][0];
    assert_eq!([&kernel["method"], &kernel["reason"]], ["stacks", "it calls __gpu_thread_suspend"]);
    Ok(())
}

pub fn escapes_what_the_file_says() -> Outcome {
    let image = container(&[("\x1b[2J\n", "", b"?"), ("\x1b[2Jx\ny", "", b"?")]);
    let printed = inspect(&image, "")?;
    assert!(printed.ends_with("\n\\u{1b}[2Jx\\ny (unknown format)\n") && !printed.contains('\x1b'));
    Ok(())
}

pub fn explains_what_it_cannot_read() -> Outcome {
    let whole = container(&[("a", "", PTX), ("b", "", &CUBIN[..999])]);
    for (image, reason) in [
        (&b""[..], "'image': the file is empty"),
        (b"hello", "no device image"),
        (b"BC\xc0\xde", "LLVM bitcode"),
        (&CUBIN[..999], "the cubin of 999 bytes is cut short"),
        (&whole, "member 2: the cubin"),
        (&whole[..100], "container is cut short"),
        (&container(&[("a", "", b"")]), "holds no code"),
    ] {
        assert_fails(
            &mut Sandbox::with("image", image)?.offload("inspect --json image"),
            1,
            reason,
        );
    }
    assert_fails(
        &mut Sandbox::with("image", "")?.offload("inspect absent"),
        1,
        "cannot read 'absent'",
    );
    Ok(())
}

pub fn a_closed_pipe_is_no_failure() -> Outcome {
    let sandbox = Sandbox::with("image", CUBIN)?;
    for (arguments, status) in [("inspect image", 0), ("inspect --json image", 0), ("inspect x", 1)]
    {
        let (_, closed) = std::io::pipe()?;
        let mut command = sandbox.offload(arguments);
        command.stdout(closed.try_clone()?).stderr(closed);
        assert_eq!(command.status()?.code(), Some(status), "{arguments}");
    }
    Ok(())
}
