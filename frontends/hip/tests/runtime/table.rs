//! Checks the headers, which are the table of the library, against the docs and against AMD's.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use offload_test_support::{Outcome, missing, output_of, tool};

use crate::common::{CRATE, WORK};
use crate::header::{self, Item};

const HEADERS: [&str; 5] =
    ["errors.h", "execution_types.h", "device_types.h", "memory_types.h", "left_out.h"];

/// HIP 6 changed these, and Debian has 5.2.
const CHANGED: &[&str] = &[
    "hipDeviceProp_t",
    "hipMemoryType",
    "hipPointerAttribute_t",
    "HIP_MEMCPY3D",
    "hipErrorTbd",
    "hipDeviceLmemResizeToMax",
    "hipMemPoolProps",
    "hipIpcMemLazyEnablePeerAccess",
];

pub fn docs_list_the_functions() -> Outcome {
    let page = fs::read_to_string(Path::new(CRATE).join("../../docs/hip.md"))?;
    for file in ["functions.h", "left_out.h"] {
        let mut table = String::from("|---|---|\n");
        for row in header::functions(file).chunk_by(|one, next| one.topic == next.topic) {
            let names = row.iter().map(|it| &it.head.name).filter(|name| !name.starts_with('_'));
            let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
            table += &format!("| {} | {} |\n", row[0].topic, names.join(", "));
        }
        assert!(
            page.contains(&format!("{table}\n")),
            "docs/hip.md should have this table:\n{table}"
        );
    }
    Ok(())
}

pub fn headers_suit_other_compilers() -> Outcome {
    for (compiler, language, standard) in [("gcc", "c", "-std=c99"), ("g++", "c++", "-std=c++11")] {
        let mut command = Command::new(tool(compiler)?);
        command.current_dir(CRATE).args(["-x", language, standard, "-Iinclude", "-fsyntax-only"]);
        command.args(["-Wall", "-Wextra", "-Werror", "-DHIP_API_PER_THREAD_DEFAULT_STREAM"]);
        output_of(command.args(["-include", "hip/hip_runtime_api.h", "/dev/null"]))?;
    }
    Ok(())
}

/// Prints each value, size and offset that both have, with one set of headers and with the other.
pub fn headers_agree_with_amds() -> Outcome {
    const VARIABLE: &str = "OFFLOAD_TEST_AMD_HIP";
    let theirs =
        env::var(VARIABLE).map_err(|_| missing("amd-hip", format!("{VARIABLE} is not set")))?;
    let compiler = |headers: &str| {
        let mut command = Command::new(tool("gcc")?);
        command.current_dir(&*WORK).args(["-I", headers, "-D__HIP_PLATFORM_AMD__", "-w"]);
        command.args(["-include", "hip/hip_runtime_api.h", "-include", "stdio.h"]);
        Outcome::Ok(command)
    };
    let text = output_of(compiler(&theirs)?.args(["-E", "-dD", "-xc", "/dev/null"]))?;
    let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let is_common = |name: &String| words.contains(&**name) && !CHANGED.contains(&&**name);

    let mut facts = Vec::new();
    for item in HEADERS.into_iter().flat_map(header::items) {
        match item {
            Item::Define { name, .. } if is_common(&name) => facts.push(name),
            Item::Enum { name, members } if is_common(&name) => {
                facts.extend(members.into_iter().map(|it| it.0).filter(is_common));
            }
            Item::Struct { name, fields } if is_common(&name) => {
                facts.push(format!("sizeof({name})"));
                let whole =
                    fields.iter().filter(|it| !it.suffix.starts_with(':') && is_common(&it.name));
                facts.extend(whole.map(|field| format!("offsetof({name}, {})", field.name)));
            }
            _ => {}
        }
    }
    assert!(facts.len() > 400, "only {} facts were found", facts.len());
    let print = |fact| format!("printf(\"{fact} %lld\\n\", (long long)({fact}));\n");
    let body: String = facts.iter().map(print).collect();
    let program = format!("int main() {{\n{body}}}\n");
    fs::write(WORK.join("facts.c"), program)?;
    let listing = |headers: &str| {
        output_of(compiler(headers)?.args(["facts.c", "-o", "facts"]))?;
        output_of(&mut Command::new(WORK.join("facts")))
    };
    let (ours, theirs) = (listing(&format!("{CRATE}/include"))?, listing(&theirs)?);
    let differences: Vec<_> = ours.lines().zip(theirs.lines()).filter(|(a, b)| a != b).collect();
    assert!(differences.is_empty(), "ours and AMD's: {differences:#?}");
    Ok(())
}
