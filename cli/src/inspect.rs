//! `offload inspect`

use std::io::{self, Write};
use std::path::PathBuf;

use offload_plugin_sdk::image::{Contents, KernelEntry};
use serde_json::{Value, json};

use crate::Result;

/// Rises when a field of the JSON changes its meaning or goes away.
const JSON_VERSION: u32 = 1;

type Reader = fn(&[u8]) -> offload_plugin_sdk::Result<Option<Vec<Contents>>>;

/// Each reads its own formats, and answers `None` for the others.
const READERS: &[Reader] = &[
    offload_cuda_image::inspect,
    offload_amdgpu_image::inspect,
    offload_cpu_image::inspect,
    offload_vulkan_image::inspect,
];

#[derive(clap::Args)]
pub struct Arguments {
    /// An image or a container, from offload cc or another compiler
    image: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The code for one target.
struct Code {
    /// The triple and the architecture that a container files it under.
    label: Option<(String, String)>,
    /// `None` for a member of a container in a format that no plugin reads.
    contents: Option<Contents>,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result {
    let path = arguments.image.display();
    let image = std::fs::read(&arguments.image)
        .map_err(|cause| format!("cannot read '{path}': {cause}"))?;
    let code = list(&image).map_err(|cause| format!("'{path}': {cause}"))?;
    if arguments.json {
        let code: Vec<_> = code.iter().map(to_json).collect();
        writeln!(out, "{:#}", json!({ "version": JSON_VERSION, "code": code }))?;
    } else {
        for (index, code) in code.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            print(code, out)?;
        }
    }
    Ok(())
}

fn list(image: &[u8]) -> Result<Vec<Code>> {
    let Some(members) = offload_container::members(image)? else {
        let all = read(image)?.ok_or_else(|| unknown_format(image))?;
        return Ok(all.into_iter().map(|c| Code { label: None, contents: Some(c) }).collect());
    };
    if members.is_empty() {
        return Err("the container holds no code".into());
    }
    let mut code = Vec::new();
    for (number, member) in (1..).zip(members) {
        let all = read(&member.bytes).map_err(|cause| format!("member {number}: {cause}"))?;
        let all = all.map_or(vec![None], |all| all.into_iter().map(Some).collect());
        let label = Some((member.triple, member.arch));
        code.extend(all.into_iter().map(|contents| Code { label: label.clone(), contents }));
    }
    Ok(code)
}

fn read(image: &[u8]) -> offload_plugin_sdk::Result<Option<Vec<Contents>>> {
    READERS.iter().find_map(|read| read(image).transpose()).transpose()
}

fn unknown_format(image: &[u8]) -> &'static str {
    match image {
        [] => "the file is empty",
        [b'B', b'C', 0xc0, 0xde, ..] => "this is LLVM bitcode, which no device loads",
        [0x7f, b'E', b'L', b'F', ..] => "this is an ELF file, but no device image",
        _ => "this is no device image or container",
    }
}

/// Names come from the file, so they are escaped before they reach a terminal.
fn print(code: &Code, out: &mut impl Write) -> io::Result<()> {
    let Some(Contents { format, target, kernels, globals }) = &code.contents else {
        let (triple, arch) = code.label.clone().unwrap_or_default();
        let label = format!("{triple} {arch}");
        return writeln!(out, "{} (unknown format)", label.trim().escape_debug());
    };
    writeln!(out, "{} ({format})", target.escape_debug())?;
    for KernelEntry { name, parameters, static_shared, method, .. } in kernels {
        writeln!(out, "  kernel {}", name.escape_debug())?;
        match parameters.as_deref() {
            None => {}
            Some([]) => writeln!(out, "    parameters: none")?,
            Some(parameters) => {
                let places: Vec<_> =
                    parameters.iter().map(|p| format!("{} at {}", p.size, p.offset)).collect();
                writeln!(out, "    parameters (bytes at offset): {}", places.join(", "))?;
            }
        }
        if let Some(size @ 1..) = *static_shared {
            writeln!(out, "    static shared memory: {}", bytes(size.into()))?;
        }
        if let Some((method, reason)) = method {
            let reason = reason.escape_debug().to_string().replace("\\'", "'");
            writeln!(out, "    method: {method} ({reason})")?;
        }
    }
    for global in globals {
        writeln!(out, "  global {}: {}", global.name.escape_debug(), bytes(global.size))?;
    }
    if kernels.is_empty() && globals.is_empty() {
        writeln!(out, "  no kernels or globals")?;
    }
    Ok(())
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn to_json(Code { label, contents }: &Code) -> Value {
    let kernel = |KernelEntry { name, parameters, static_shared, method, .. }: &KernelEntry| {
        let parameters = parameters.as_ref().map(|parameters| {
            Value::from_iter(
                parameters.iter().map(|p| json!({ "offset": p.offset, "size": p.size })),
            )
        });
        json!({
            "name": name,
            "parameters": parameters,
            "static_shared": static_shared,
            "method": method.as_ref().map(|(method, _)| method),
            "reason": method.as_ref().map(|(_, reason)| reason),
        })
    };
    let globals = |contents: &Contents| {
        Value::from_iter(contents.globals.iter().map(|g| json!({ "name": g.name, "size": g.size })))
    };
    let contents = contents.as_ref();
    json!({
        "label": label.as_ref().map(|(triple, arch)| json!({ "triple": triple, "arch": arch })),
        "format": contents.map(|contents| &contents.format),
        "target": contents.map(|contents| &contents.target),
        "kernels": contents.map(|contents| Value::from_iter(contents.kernels.iter().map(kernel))),
        "globals": contents.map(globals),
    })
}
