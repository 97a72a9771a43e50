//! Runs `offload cc` and `offload inspect` as a user would.

mod build_systems;
mod cc;
mod compilers;
mod inspect;
mod signals;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use offload_test_support::{Outcome, run, trials};
use tempfile::TempDir;

fn main() -> ExitCode {
    run(trials![
        help_succeeds_and_a_wrong_command_line_exits_with_2,
        bash_completes_subcommands_and_options,
        cc::targets_and_source_come_in_any_order,
        cc::compiler_options_are_spelled_as_usual,
        cc::a_leading_dash_stays_a_file_name,
        cc::a_failed_build_leaves_the_output_alone,
        cc::the_source_is_never_overwritten,
        cc::the_output_may_be_a_stream_or_a_link,
        cc::a_missing_clang_says_what_to_install,
        cc::without_ptxas_the_image_is_ptx,
        cc::macros_are_defined_and_undefined_in_order,
        cc::headers_come_from_include_and_isystem,
        cc::warning_and_feature_options_reach_the_compilers,
        cc::options_that_break_the_dialect_are_refused,
        cc::each_source_gets_its_language_and_standard,
        cc::a_source_may_be_a_stream,
        cc::one_instruction_set_may_be_chosen,
        build_systems::make_rebuilds_what_a_header_affects,
        build_systems::ninja_rebuilds_what_a_header_affects,
        build_systems::the_rule_takes_the_shape_asked_for,
        build_systems::shaders_list_their_headers,
        build_systems::a_rule_overwrites_no_input,
        compilers::every_target_builds_with_clang_23,
        compilers::a_clang_without_lld_is_passed_over_for_amd,
        compilers::an_incomplete_clang_is_passed_over,
        compilers::ir_for_the_cpu_needs_clang,
        compilers::a_plain_clang_counts_by_its_version,
        inspect::prints_kernels_and_globals,
        inspect::reads_amd_code_objects,
        inspect::prints_json,
        inspect::names_the_method_of_a_cpu_kernel,
        inspect::escapes_what_the_file_says,
        inspect::explains_what_it_cannot_read,
        inspect::a_closed_pipe_is_no_failure,
        signals::an_interrupted_build_leaves_no_file_and_no_compiler,
        signals::an_ignored_signal_stays_ignored,
        signals::a_build_that_runs_out_of_memory_leaves_no_file,
        signals::an_interrupted_pack_leaves_no_file,
    ])
}

/// A working directory for the command.
struct Sandbox(TempDir);

impl Sandbox {
    fn with(name: &str, contents: impl AsRef<[u8]>) -> Outcome<Self> {
        let sandbox = Self(tempfile::tempdir()?);
        fs::write(sandbox.path(name), contents)?;
        Ok(sandbox)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The arguments are split at spaces.
    fn offload(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_offload"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[track_caller]
fn assert_fails(command: &mut Command, status: i32, reason: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && said.contains(reason),
        "{command:?}: {output:?}"
    );
    assert_eq!(output.stdout, b"");
}

fn help_succeeds_and_a_wrong_command_line_exits_with_2() -> Outcome {
    let sandbox = Sandbox::with("k.c", "")?;
    for (arguments, text) in [("--help", "inspect"), ("cc --help", "--emit"), ("-V", "offload 0.")]
    {
        assert!(offload_test_support::output_of(&mut sandbox.offload(arguments))?.contains(text));
    }
    let help = offload_test_support::output_of(&mut sandbox.offload("conformance --help"))?;
    assert!(
        help.contains("--skip") && !help.contains("libtest") && !help.contains("bench"),
        "{help}"
    );
    for (arguments, reason) in [
        ("", "Usage"),
        ("inspect", "<IMAGE>"),
        ("inf", "similar subcommand"),
        ("completions csh", "possible values: bash"),
        ("cc k.c -o out", "--target"),
        ("cc --target host k.c", "--output"),
        ("cc --target host -o out", "no source"),
        ("cc --target k.c -o out", "no target"),
        ("cc --target host - -o out", "name its language"),
        ("cc --target host -x c - - -o out", "only once"),
        ("cc --target host k.c -x c++ -o out", "for the sources after it"),
        ("cc --target host -x rust k.c -o out", "possible values: c, c++, ir"),
        ("cc --target host k.c -march=pentium -o out", "possible values: x86-64,"),
        ("cc --target host k.c -MF k.d -o out", "need -MD"),
        ("cc --target host k.c -MD -o -", "needs -MF and -MT"),
        ("cc --target host,sm90 k.c -o out", "unknown target 'sm90'"),
        ("cc --target host k.c -O7 -o out", "level '7'"),
        ("cc --target host k.c --emit elf -o out", "format 'elf'"),
    ] {
        assert_fails(&mut sandbox.offload(arguments), 2, reason);
    }
    assert_eq!(sandbox.files(), ["k.c"]);
    Ok(())
}

fn bash_completes_subcommands_and_options() -> Outcome {
    let mut bash = Command::new(offload_test_support::tool("bash")?);
    let script = r#"source <("$0" completions bash)
        offer() {
            COMP_WORDS=(offload "$@") COMP_CWORD=$#
            _offload offload "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[*]}"
        }
        offer in; offer cc --ta; offer completions z; offer cc --cpu n; offer cc -x i; offer cc --MM"#;
    bash.args(["-c", script, env!("CARGO_BIN_EXE_offload")]);
    assert_eq!(
        offload_test_support::output_of(&mut bash)?,
        "info inspect\n--target\nzsh\nnative\nir\n--MMD\n"
    );
    Ok(())
}
