//! Plugins that are built against the installed SDK, and the installed suite on their devices.

use offload_exported_plugins::copy_into;
use offload_test_support::{Outcome, Trial, tool, trials};
use serde_json::Value;

use crate::prefix::Workshop;

pub fn trials() -> Vec<Trial> {
    trials![
        rust_example_conforms_with_images_from_a_folder,
        c_example_conforms_with_a_compile_command,
        cpu_plugin_conforms_through_the_table,
        cuda_plugin_conforms_through_the_table,
        client_runs_a_kernel_on_the_toy,
        info_orders_selects_and_explains_plugins,
        failing_compile_command_fails_the_trial,
    ]
}

const COPY_EXAMPLES: &str = r#"SDK="$P/share/offload/sdk"; cp -r "$SDK/plugins/examples" ."#;
const BUILD_C: &str = r#"mkdir plugins; export OFFLOAD_PLUGIN_PATH=plugins
    cc -Wall -Werror -shared -fPIC -I"$P/include" examples/c/toy.c -o plugins/libtoy.so"#;
const TOY_LACKS: &str = "--without asserts,constructors,cxx,lanes,memory-faults,printf,traps";
/// They take most of the time, and the C example runs them.
const SKIP_LONG: &str = "--skip ::random:: --skip ::leaks::";

/// Runs `offload conformance`, and checks that it did not skip the trials that matter.
fn assert_conforms(workshop: &Workshop, setup: &str, options: &str, among: &[&str]) -> Outcome {
    // What the whole test run requires, such as a CPU device, need not be listed here.
    let run = "env -u OFFLOAD_TEST_REQUIRE offload conformance --format json";
    let printed = workshop.shell(&format!("{setup}\n{run} {options}"))?;
    let lines = printed.lines().skip_while(|line| !line.contains(r#""type": "suite""#));
    let events: Vec<Value> = lines.map(serde_json::from_str).collect::<Result<_, _>>()?;
    assert_eq!(events.last().unwrap()["failed"], 0);
    for name in among {
        let is_passed = |event: &Value| event["name"] == *name && event["event"] == "ok";
        assert!(events.iter().any(is_passed), "{name} did not pass:\n{printed}");
    }
    Ok(())
}

const TOY_PASSES: [&str; 5] = [
    "toy0::launch::struct_by_value",
    "toy0::symbol::kernel_sees_a_copy",
    "toy0::fill::common_patterns",
    "toy0::register::copy_crosses_the_edges",
    "toy0::introspection::static_shared_memory",
];

fn toy_workshop() -> Outcome<Workshop> {
    tool("python3").and(tool("nm"))?;
    Workshop::new()
}

fn c_example_conforms_with_a_compile_command() -> Outcome {
    let setup = format!("{COPY_EXAMPLES}; {BUILD_C}; export OFFLOAD_PLUGINS=toy");
    let options = format!("{TOY_LACKS} --compile examples/toy/toycc");
    assert_conforms(&toy_workshop()?, &setup, &options, &TOY_PASSES)
}

fn rust_example_conforms_with_images_from_a_folder() -> Outcome {
    // The registry's crates stay built from one run to the next.
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/plugin-example");
    let setup = format!(
        r#"{COPY_EXAMPLES}; export CARGO_TARGET_DIR='{target}' CARGO_NET_OFFLINE=true
        (cd examples/rust; cargo add offload-plugin-sdk --path "$SDK/plugins/sdk"; cargo build)
        offload conformance --sources images
        make -k -C images COMPILE=../examples/toy/toycc TARGET=toy || true
        export OFFLOAD_PLUGIN_PATH="$CARGO_TARGET_DIR/debug" OFFLOAD_PLUGINS=toy,host"#
    );
    let options = format!("toy0 {TOY_LACKS} {SKIP_LONG} --images images");
    assert_conforms(&toy_workshop()?, &setup, &options, &TOY_PASSES)
}

fn cpu_plugin_conforms_through_the_table() -> Outcome {
    let workshop = Workshop::new()?;
    copy_into(workshop.0.path(), "table_cpu")?;
    let setup = "export OFFLOAD_PLUGIN_PATH=. OFFLOAD_PLUGINS=table_cpu";
    let passes = [
        "cpu0::asserts::failure_is_described",
        "cpu0::constructors::destructors_run_by_priority",
        "cpu0::launch_with_args::cooperative_groups_meet",
    ];
    assert_conforms(&workshop, setup, &format!("cpu0 {SKIP_LONG}"), &passes)
}

/// Its streams have timelines, markers, holds and assert logs.
fn cuda_plugin_conforms_through_the_table() -> Outcome {
    tool("clang-22").and(tool("ptxas"))?;
    let workshop = Workshop::new()?;
    copy_into(workshop.0.path(), "table_cuda")?;
    let setup = r#"export OFFLOAD_PLUGIN_PATH=. OFFLOAD_PLUGINS=table_cuda
        export LD_LIBRARY_PATH="$SIMULATED_CUDA""#;
    let others = "handles container cost faults leaks nvidia_images process random work_group";
    let skips: String = others.split(' ').map(|group| format!(" --skip {group}::")).collect();
    let passes = [
        "cuda0::asserts::failure_is_described",
        "cuda0::interop::foreign_work_is_ordered_with_ours",
    ];
    assert_conforms(&workshop, setup, &format!("cuda0::{skips}"), &passes)
}

fn client_runs_a_kernel_on_the_toy() -> Outcome {
    let script = format!(
        r#"{COPY_EXAMPLES}; {BUILD_C}; examples/toy/toycc examples/toy/squares.c -o squares.bin
        cc examples/toy/hello.c -o hello -I"$P/include" -L"$P/lib" -loffload -Wl,-rpath,"$P/lib"
        ./hello squares.bin"#
    );
    assert_eq!(toy_workshop()?.shell(&script)?, "Toy accelerator: 0 1 4 9 16 25 36 49\n");
    Ok(())
}

fn info_orders_selects_and_explains_plugins() -> Outcome {
    let workshop = Workshop::new()?;
    workshop.shell(&format!("{COPY_EXAMPLES}; {BUILD_C}; echo text >plugins/libbroken.so"))?;
    let info = |selection: &str, flags: &str| {
        workshop.shell(&format!(
            r#"export OFFLOAD_PLUGIN_PATH=plugins LD_LIBRARY_PATH="$SIMULATED_CUDA"
            OFFLOAD_PLUGINS={selection} offload info {flags}"#
        ))
    };
    let listed = |selection| -> Outcome<String> {
        let report: Value = serde_json::from_str(&info(selection, "--json")?)?;
        let devices = report["devices"].as_array().unwrap().iter();
        Ok(devices.map(|device| device["plugin"].as_str().unwrap()).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(listed("host,toy,broken,cuda")?, "cuda cuda toy host");
    assert_eq!(listed("TOY")?, "toy");
    assert_eq!(listed("host")?, "host");
    let text = info("", "")?;
    let reason = text.lines().find(|line| line.starts_with("no broken devices: "));
    assert!(reason.is_some_and(|line| line.contains("libbroken.so: it is not a 64-bit")), "{text}");
    assert!(text.contains("Toy accelerator (GPU)"), "{text}");
    Ok(())
}

fn failing_compile_command_fails_the_trial() -> Outcome {
    let script = format!(
        r#"{COPY_EXAMPLES}; {BUILD_C}; mkdir 'a $b'; export TMPDIR="$PWD"/'a $b'
        compile='f() {{ echo "$OFFLOAD_TARGET: $# from $1"; test -f "$2" && exit 7; }}; f'
        offload conformance toy0::program::image_is_copied --compile "$compile" || echo "status $?"
        offload conformance toy0::program::image_is_copied --compile true || echo "status $?""#
    );
    let printed = Workshop::new()?.shell(&script)?;
    for text in ["toy: 4 from -DBIAS=1", "exit status: 7", "'true' wrote no image"] {
        assert!(printed.contains(text), "{text:?} is not in:\n{printed}");
    }
    assert_eq!(printed.matches("\nstatus 1\n").count(), 2, "{printed}");
    Ok(())
}
