//! Rules of dependencies, read by the real make and ninja.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use offload_test_support::{Outcome, output_of, tool};

use crate::cc::inspected;
use crate::{Sandbox, assert_fails};

const BUILD: &str = "cc --target host sm_90 --cpu x86-64 --emit ptx a.c b.cpp -o out";
const ODD: &str = "odd #1 $x.h";
const HEADERS: [&str; 3] = [ODD, "cpu.h", "gpu.h"];

/// Each header is read by one source only, and two of them for one target only.
fn project() -> Outcome<Sandbox> {
    tool("clang-22")?;
    let sandbox = Sandbox::with("a.c", format!("#include <gpuintrin.h>\n#include \"{ODD}\""))?;
    let by_target = "#ifdef __NVPTX__\n#include \"gpu.h\"\n#else\n#include \"cpu.h\"\n#endif";
    fs::write(sandbox.path("b.cpp"), by_target)?;
    HEADERS.iter().try_for_each(|header| fs::write(sandbox.path(header), ""))?;
    Ok(sandbox)
}

/// Dates files instead of waiting for the clock to move.
fn date(sandbox: &Sandbox, name: &str, time: SystemTime) -> Outcome {
    Ok(File::open(sandbox.path(name))?.set_modified(time)?)
}

fn follows_headers(sandbox: &Sandbox, program: &str, idle: &str) -> Outcome {
    let mut command = Command::new(tool(program)?);
    command.current_dir(sandbox.path("")).env("OFFLOAD", env!("CARGO_BIN_EXE_offload"));
    command.env("LC_ALL", "C");
    let mut rebuilds = || output_of(&mut command).map(|said| !said.contains(idle));
    let hour = Duration::from_secs(3600);
    assert!(rebuilds()?);
    for header in HEADERS {
        assert!(!rebuilds()?, "{header}");
        date(sandbox, header, SystemTime::now() + hour)?;
        assert!(rebuilds()?, "{header}");
        date(sandbox, header, SystemTime::now() - hour)?;
    }

    fs::remove_file(sandbox.path(ODD))?;
    fs::write(sandbox.path("a.c"), "char n[4];")?;
    assert!(rebuilds()?);
    assert_eq!(inspected(sandbox, "  global")?, ["global n: 4 bytes"; 2]);
    Ok(())
}

pub fn make_rebuilds_what_a_header_affects() -> Outcome {
    let sandbox = project()?;
    let makefile = format!("out:\n\t\"$$OFFLOAD\" {BUILD} -MD -MP\n-include out.d\n");
    fs::write(sandbox.path("Makefile"), makefile)?;
    follows_headers(&sandbox, "make", "is up to date")
}

pub fn ninja_rebuilds_what_a_header_affects() -> Outcome {
    let sandbox = project()?;
    let rules = format!(
        "rule cc\n command = \"$$OFFLOAD\" {BUILD} -MD -MP -MT $out -MF $out.dep\n \
         depfile = $out.dep\n deps = gcc\nbuild out: cc\n"
    );
    fs::write(sandbox.path("build.ninja"), rules)?;
    follows_headers(&sandbox, "ninja", "no work to do")
}

pub fn the_rule_takes_the_shape_asked_for() -> Outcome {
    let sandbox = project()?;
    let rule = |flags| output_of(&mut sandbox.offload(&format!("{BUILD} -MF - {flags}")));
    let files = " \\\n  a.c \\\n  b.cpp \\\n  odd\\ \\#1\\ $$x.h \\\n  cpu.h \\\n  gpu.h\n";
    assert_eq!(rule("-MD -MMD")?, format!("out:{files}"));
    assert_eq!(rule("-MMD -MT $(A) -MQ$(B)")?, format!("$(A) $$(B):{files}"));
    assert_eq!(rule("-MMD -MP")?, format!("out:{files}odd\\ \\#1\\ $$x.h:\ncpu.h:\ngpu.h:\n"));
    let all = rule("-MD")?;
    assert!(all.contains("/stdint.h") && !all.contains("offload-cc-"), "{all}");
    Ok(())
}

pub fn shaders_list_their_headers() -> Outcome {
    ["slangc", "glslangValidator"].into_iter().try_for_each(|name| tool(name).map(drop))?;
    let sandbox = Sandbox::with("the size.h", "#define SIZE 4\n")?;
    let glsl = "#version 450\n#extension GL_GOOGLE_include_directive : require\n\
                #include \"the size.h\"\nlayout(local_size_x = SIZE) in;\nvoid main() {}\n";
    let slang =
        "#include \"the size.h\"\n[shader(\"compute\")] [numthreads(SIZE, 1, 1)] void k() {}";
    for (name, language, text) in [("k.comp", "glsl", glsl), ("k.slang", "slang", slang)] {
        fs::write(sandbox.path(name), text)?;
        let build = |source: &str| -> Outcome<Vec<String>> {
            let mut build =
                sandbox.offload(&format!("cc --target vulkan -o out -MD -MF - {source}"));
            let rule = output_of(build.stdin(File::open(sandbox.path(name))?))?;
            let file = |line: &str| line.trim_end().rsplit('/').next().unwrap().trim().to_owned();
            Ok(rule.split(" \\\n").skip(1).map(file).collect())
        };
        assert_eq!(build(name)?, [name, "the\\ size.h"]);
        assert_eq!(build(&format!("-x {language} -"))?, ["the\\ size.h"]);
    }
    assert_fails(&mut sandbox.offload("cc --target vulkan k.comp -Wall -o out"), 1, "'-Wall'");
    Ok(())
}

pub fn a_rule_overwrites_no_input() -> Outcome {
    let sandbox = project()?;
    for (file, reason) in [("a.c", "the source itself"), ("gpu.h", "a header"), ("out", "both")] {
        assert_fails(&mut sandbox.offload(&format!("{BUILD} -MD -MF {file}")), 1, reason);
    }
    assert_eq!(fs::read(sandbox.path("gpu.h"))?, b"");
    assert!(!sandbox.path("out").exists());
    Ok(())
}
