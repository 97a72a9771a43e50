//! Sources in memory, several sources, and LLVM IR. The conformance suite runs such images.

mod ir;

use std::fs;
use std::process::ExitCode;

use offload_device_bins::{
    Emit, Error, Image, InstructionSet, Language, Options, Source, build_sources,
};
use offload_test_support::{Outcome, missing, run, trials};

const TARGETS: [&str; 4] = ["sm_90", "gfx1100", "vulkan", "host"];

fn main() -> ExitCode {
    run(trials![
        a_source_in_memory_goes_by_its_name,
        a_source_in_memory_builds_as_its_file_would,
        files_read_are_sources_and_headers,
        a_name_is_defined_once,
        unusable_lists_of_sources_are_refused,
        ir::bitcode_builds_as_its_text_does,
        ir::clangs_own_ir_builds,
        ir::native_ir_is_for_its_gpu_alone,
        ir::what_breaks_the_conventions_is_named,
        ir::declarations_must_match_definitions,
        ir::the_manuals_example_builds,
        ir::strings_are_not_taken_for_code,
    ])
}

/// The outer result is a skip for lack of a tool.
fn attempt(
    sources: &[Source],
    target: &str,
    mut options: Options,
) -> Outcome<Result<Image, Error>> {
    options.emit = options.emit.or(Some(Emit::Ptx));
    options.cpu = Some(InstructionSet::X86_64);
    match build_sources(sources, &[target.parse()?], &options) {
        Err(error @ Error::ToolMissing { .. }) => Err(missing("images", error)),
        built => Ok(built),
    }
}

fn built(sources: &[Source], target: &str) -> Outcome<Image> {
    Ok(attempt(sources, target, Options::default())??)
}

#[track_caller]
fn assert_refused(sources: &[Source], target: &str, reason: &str) -> Outcome {
    let Err(error) = attempt(sources, target, Options::default())? else {
        panic!("{target} took what is to be refused with: {reason}");
    };
    let error = error.to_string();
    assert!(error.contains(reason) && !error.contains("offload-cc-"), "not {reason:?}: {error}");
    Ok(())
}

fn holds(image: &Image, text: &str) -> bool {
    image.bytes.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

fn a_source_in_memory_goes_by_its_name() -> Outcome {
    const NAME: &str = "no such/\"odd\" \\ ??- é.txt";
    let source = |text: &str| [Source::memory(NAME, text).with_language(Language::Cxx)];
    let checked = format!(
        "\u{feff}static_assert(__LINE__ == 1 && __builtin_strcmp(__FILE__, R\"({NAME})\") == 0);\n\
         #warning mind this"
    );
    for target in TARGETS {
        let said = built(&source(&checked), target)?.diagnostics.concat();
        assert!(said.contains(&format!("{NAME}:2:2: warning: ")), "{said}");
        assert_refused(&source("\n\nint x = y;"), target, &format!("{NAME}:3:9: error"))?;
        assert_refused(&[Source::memory("k.ll", "\nnonsense")], target, "k.ll:2:1: error")?;
    }
    Ok(())
}

fn a_source_in_memory_builds_as_its_file_would() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("k.c");
    let text = "#include <assert.h>\n#include <gpuintrin.h>\n#include \"beside.h\"\n\
                __gpu_kernel void k(int *p) { assert(*p == VALUE); }";
    fs::write(folder.path().join("beside.h"), "#define VALUE 7")?;
    for target in TARGETS {
        let in_memory = built(&[Source::memory(&path, text)], target)?;
        let mut debug = Options::default();
        debug.debug = true;
        assert!(!holds(&attempt(&[Source::memory(&path, text)], target, debug)??, "offload-cc-"));
        fs::write(&path, text)?;
        let from_file = built(&[Source::file(&path)], target)?;
        fs::remove_file(&path)?;
        // The CPU's symbol table names the file that the compiler read.
        let same = in_memory.bytes == from_file.bytes;
        assert!(same || target == "host" && holds(&in_memory, &path.to_string_lossy()), "{target}");
    }
    Ok(())
}

fn files_read_are_sources_and_headers() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [source, header, odd] = ["k.c", "a.h", "b $1 #2: c.h"].map(|name| folder.path().join(name));
    fs::write(&source, "#include <gpuintrin.h>\n#include \"a.h\"")?;
    fs::write(&header, "")?;
    fs::write(&odd, "")?;
    let other = format!("#include {header:?}\n#include {odd:?}");
    let sources = [Source::memory("other.cpp", other), Source::file(&source)];
    for target in TARGETS {
        let mut options = Options::default();
        options.omit_system_headers = true;
        let files = attempt(&sources, target, options)??.files_read;
        assert_eq!(files, [&*source, &header, &odd], "{target}");
        let all = built(&sources, target)?.files_read;
        assert!(all.len() > 3 && all.iter().all(|file| file.exists()), "{all:?}");
    }
    Ok(())
}

fn a_name_is_defined_once() -> Outcome {
    let shared =
        "inline int both(int x) { static int calls; return x + ++calls; }\nstatic int own;\n";
    let first =
        Source::memory("a.cpp", format!("{shared}int twice = 1; int f() {{ return both(own); }}"));
    let second =
        |rest| Source::memory("b.cpp", format!("{shared}int g() {{ return both(own); }} {rest}"));
    for target in TARGETS {
        built(&[first.clone(), second("extern int twice;")], target)?;
        let reason = "'twice' is defined twice: in a.cpp and in b.cpp";
        assert_refused(&[first.clone(), second("int twice;")], target, reason)?;
        let caller =
            "#include <gpuintrin.h>\nint absent(); __gpu_kernel void k(int *p) { *p = absent(); }";
        assert_refused(&[first.clone(), Source::memory("c.c", caller)], target, "absent")?;
    }
    Ok(())
}

fn unusable_lists_of_sources_are_refused() -> Outcome {
    assert_refused(&[], "host", "no source")?;
    assert_refused(&[Source::memory("k", "")], "host", "cannot tell the language of 'k'")?;
    let mixed = [Source::memory("k.c", ""), Source::memory("k.comp", "")];
    assert_refused(&mixed, "vulkan", "cannot link 'k.comp'")?;
    let mut options = Options::default();
    options.compiler_flags = vec!["-o".into()];
    let refusal = attempt(&mixed[..1], "host", options)?.unwrap_err().to_string();
    assert!(refusal.contains("cannot use '-o'"), "{refusal}");
    Ok(())
}
