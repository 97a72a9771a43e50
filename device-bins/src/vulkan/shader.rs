//! Builds GLSL and Slang, each with its own compiler.

use std::ffi::OsString;
use std::process::Command;

use super::{OUTPUT, slangc};
use crate::unit::{Unit, as_operand};
use crate::{Error, Job, tool};

pub(super) fn compile_slang(job: &Job, source: &Unit) -> Result<Vec<u8>, Error> {
    let mut command = slangc(job)?;
    command.args(job.options.debug.then_some("-g1")).args(include_flags(job, source)?);
    // slangc has no -U, and a definition that a later one cancels is not in the list.
    command.args(job.options.defines.iter().map(|define| format!("-D{define}")));
    command.arg("-depfile").arg(job.depfile(source));
    job.run(command.args(["-lang", "slang"]).arg(&source.path))?;
    job.read(OUTPUT)
}

pub(super) fn compile_glsl(job: &Job, source: &Unit) -> Result<Vec<u8>, Error> {
    let glslang =
        ["glslang", "glslangValidator"].into_iter().find_map(tool::find).ok_or_else(|| {
            job.missing("glslang", "install it (the glslang-tools package on Debian and Ubuntu)")
        })?;
    let mut command = Command::new(glslang);
    command.args(["--quiet", "--target-env", "vulkan1.2", "-S", "comp"]);
    command.args(job.options.debug.then_some("-g")).args(include_flags(job, source)?);
    command.args(job.options.macro_flags()).arg("--depfile").arg(job.depfile(source));
    command.arg("-o").arg(job.scratch(OUTPUT)).arg(&source.path);
    let mut output = tool::run(&mut command)?;
    // Its messages are on the standard output, and the first line is the file's name.
    if !output.status.success() || output.stdout.trim_ascii().contains(&b'\n') {
        output.stderr.splice(..0, output.stdout.drain(..));
    }
    job.accept(&command, output)?;
    job.read(OUTPUT)
}

/// Each `-I`, joined to its value.
fn include_flags(job: &Job, source: &Unit) -> Result<Vec<OsString>, Error> {
    let options = job.options;
    let for_c = options.includes.first().map(|_| "-include");
    if let Some(flag) = for_c.or(options.compiler_flags.first().map(String::as_str)) {
        return Err(Error::Invalid(format!(
            "cannot use '{flag}' for '{}': the compilers of GLSL and Slang lack that option",
            source.name.display()
        )));
    }
    let own = source.is_copy.then(|| source.directory());
    let given = options.include_dirs.iter().chain(&options.system_include_dirs);
    let dirs = own.into_iter().chain(given.map(|dir| as_operand(dir)));
    Ok(dirs.map(|dir| OsString::from_iter(["-I".as_ref(), dir.as_os_str()])).collect())
}
