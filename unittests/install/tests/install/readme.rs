//! The README's program, taken from the README itself and built by the commands that it gives.

use std::fs;

use offload_test_support::{Outcome, Trial, tool, trials};

use crate::prefix::{Workshop, repository};

/// `y + 2 * x` for the program's arrays.
const RESULT: &str = "12 24 36\n";

pub fn trials() -> Vec<Trial> {
    trials![readme_program_prints_its_result, readme_program_runs_on_a_simulated_gpu]
}

/// The text of each fenced block in a language.
fn blocks(language: &str) -> Outcome<Vec<String>> {
    let readme = fs::read_to_string(repository().join("README.md"))?;
    let fenced = readme.split("```").skip(1).step_by(2);
    let texts = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    Ok(texts.map(str::to_owned).collect())
}

/// Saves each block of C under the name in its first comment, and runs the README's session.
fn follow_the_readme() -> Outcome<Workshop> {
    tool("pkg-config")?;
    let workshop = Workshop::new()?;
    for source in blocks("c")? {
        let name = source.lines().next().and_then(|line| line.strip_prefix("// "));
        fs::write(workshop.0.path().join(name.expect("a block names its file")), &source)?;
    }
    let session = blocks("console")?.concat();
    let (commands, shown): (Vec<_>, Vec<_>) =
        session.split_inclusive('\n').partition(|line| line.starts_with("$ "));
    let script: String = commands.iter().map(|line| &line[2..]).collect();
    assert_eq!(shown.concat(), RESULT);
    assert_eq!(workshop.shell(&script)?, RESULT);
    Ok(workshop)
}

fn readme_program_prints_its_result() -> Outcome {
    follow_the_readme().map(drop)
}

/// Unlike the CPU device, it faults if the kernel or the host touches the other's memory.
fn readme_program_runs_on_a_simulated_gpu() -> Outcome {
    tool("clang-22")?;
    let script = r#"offload cc --target sm_90 --emit ptx saxpy.c -o saxpy.ptx
        LD_LIBRARY_PATH="$SIMULATED_CUDA" OFFLOAD_PLUGINS=cuda ./app < saxpy.ptx"#;
    assert_eq!(follow_the_readme()?.shell(script)?, RESULT);
    Ok(())
}
