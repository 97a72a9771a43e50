//! Builds with clang, by way of its IR.
//!
//! The sources become one module, in which the dialect's functions are only declared. All that
//! calls them is inlined, and the module optimised. Each kernel then gets an entry: in
//! [`lockstep`] where that is proved right, and otherwise one that runs it as it is written.

mod convergence;
mod edits;
mod imported;
mod spins;
mod symbols;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;

use object::{Object, ObjectSymbol};
use offload_cpu_image::Method;

use super::arch::{self, Level};
use super::compiler::Compiler;
use super::lockstep::{Entry, Lockstep, Machine};
use super::outline::{self, Instance, Outline};
use super::source::tokens::{Refusal, Tokens, narrow};
use super::source::{self, Source, functions, kernels};
use super::{Compiled, dialect};
use crate::front::{self, Front};
use crate::ir::{Module, Operand, Types, Value};
use crate::{Error, Job, Language, Optimization, import, parallel};
use symbols::Symbols;

/// One work-item's code is to be simple, since vectors will be made across work-items. Loops stay
/// loops or go altogether, and their counters stay narrow. No value is copied into both arms of a
/// branch, after which it would seem to differ.
const TUNING: &[&str] = &[
    "inline-threshold=5000",
    "unroll-threshold=400",
    "unroll-runtime=false",
    "unroll-allow-partial=false",
    "unroll-allow-peeling=false",
    "indvars-widen-indvars=false",
    "jump-threading-threshold=0",
    "enable-pre=false",
    "enable-scalar-pre=false",
    "instcombine-code-sinking=false",
];
#[rustfmt::skip]
const SIMPLIFY: &[&str] = &[
    "-O2", "-fno-vectorize", "-fno-slp-vectorize", "-Wno-pass-failed",
    // LLVM does not list this one.
    "-mllvm", "-disable-loop-idiom-all",
];
/// The vectors have been made by then.
const FINISH: &[&str] = &["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];

struct Kernel {
    instance: Instance,
    /// The function that runs one work-item.
    call: String,
    lockstep: Option<Lockstep>,
}

pub fn compile(job: &Job, compiler: &Compiler, sources: &[Source]) -> Result<Compiled, Error> {
    let front = compiler.front();
    let optimizes = job.options.optimization != Optimization::O0;
    let text = edits::set_own_math_apart(&front.link(modules(&front, compiler, sources)?)?);
    let unreadable = || job.failed("cannot find the kernels in the compiler's output");
    let symbols = Symbols::new(&text);
    let module = Module::parse(&text, Types::All).map_err(|cause| job.failed(cause))?;
    let outlines = outlines(&module, &symbols).ok_or_else(unreadable)?;

    let flags = if optimizes { simplifying_flags(job, compiler)? } else { Vec::new() };
    let text =
        front.optimize(&edits::before_optimizing(&text, &symbols, &outlines, optimizes), &flags)?;
    let text = spins::add_turns(&front::floats::in_hexadecimal(&text));
    let symbols = Symbols::new(&text);
    let module = Module::parse(&text, Types::All).map_err(|cause| job.failed(cause))?;
    let plan = |(number, found)| plan(&module, &symbols, number, found, optimizes);
    let kernels: Vec<_> = outlines.into_iter().enumerate().map(plan).collect();

    let replaced = kernels.iter().filter(|it| it.lockstep.is_some()).map(|it| it.call.as_str());
    let rest = edits::before_finishing(&text, &replaced.collect());
    let vector_math = vector_math(job, compiler)?;
    let finish = |level: &Level| {
        let machine = Machine { level: level.number, vector_math: &vector_math };
        let mut command =
            front.compile(&(rest.clone() + &entries(&kernels, &symbols, &machine)))?;
        command.args(FINISH.iter().filter(|_| optimizes)).args(level.flags);
        command.args(["-w", "-fno-verbose-asm", "-S", "-o", "-"]);
        Ok(vec![command])
    };
    let to_assembly = arch::levels(job.options).map(finish).collect::<Result<_, Error>>()?;
    let instances = kernels.into_iter().map(|kernel| kernel.instance).collect();
    Ok(Compiled { instances, to_assembly, needs_runner: true, amend: None })
}

/// LLVM renames its options at will. These change only speed, so those that it lacks are left out.
fn simplifying_flags(job: &Job, compiler: &Compiler) -> Result<Vec<OsString>, Error> {
    let ask = ["-fsyntax-only", "-x", "c", "/dev/null", "-mllvm", "-help-hidden"];
    let help = job.run(compiler.command().args(ask))?;
    let help = String::from_utf8_lossy(&help);
    let words: HashSet<_> = help.split([' ', '=']).filter_map(|it| it.strip_prefix("--")).collect();
    let known = TUNING.iter().filter(|it| it.split('=').any(|name| words.contains(name)));
    let tuning = known.flat_map(|option| ["-mllvm".into(), format!("-{option}").into()]);
    Ok(SIMPLIFY.iter().map(OsString::from).chain(tuning).collect())
}

/// The unoptimised modules of the sources in C and C++, and of those that are IR already.
fn modules(
    front: &Front,
    compiler: &Compiler,
    sources: &[Source],
) -> Result<Vec<front::Module>, Error> {
    let job = front.job;
    let mut translated = translate(job, compiler, sources)?;
    let own = translated.pop_if(|_| sources[0].unit.is_generated);
    let mut modules = import::complete(front, translated, |unit| {
        let source = source::read_more(job, compiler, unit)?;
        Ok(translate(job, compiler, &[source])?.remove(0).text)
    })?;
    for (unit, module) in job.sources.iter().zip(&mut modules) {
        if unit.language == Language::Ir {
            let fitted = imported::fit(&module.text, unit.number);
            module.text =
                fitted.map_err(|cause| job.failed(format!("{}: {cause}", module.name)))?;
        }
    }
    modules.extend(own);
    Ok(modules)
}

/// Makes unoptimised IR of each source.
fn translate(
    job: &Job,
    compiler: &Compiler,
    sources: &[Source],
) -> Result<Vec<front::Module>, Error> {
    let wrap = |source: &Source| -> Result<String, Refusal> {
        let mut tokens = Tokens::new(&source.text)?;
        let functions = functions::find(&tokens);
        for definition in kernels::prepare(&mut tokens, &functions, source.unit.number << 20)? {
            definition.add_entry(&mut tokens, source.unit.language, false);
        }
        Ok(tokens.render())
    };
    let translate = |source: &Source| {
        let unit = source.unit;
        let text = wrap(source).map_err(|refusal| compiler.refuse(unit, refusal))?;
        let mut command = compiler.for_rewritten(source);
        command.args(["-D__OFFLOAD_IR=1", "-fconvergent-functions"]).args(arch::LEVELS[0].flags);
        command.args(compiler.debug_flags()).args(front::NO_PASSES).args([
            "-S",
            "-emit-llvm",
            "-o",
            "-",
        ]);
        command.arg(job.write(&format!("source{}", unit.number), narrow(&text))?);
        let text = job.run(&mut command).map_err(|error| compiler.explain(unit, error))?;
        let name = unit.name.display().to_string();
        Ok(front::Module { name, text: String::from_utf8_lossy(&text).into() })
    };
    parallel::map(sources, translate).into_iter().collect()
}

/// A kernel's name, the function that runs one of its work-items, and its outline.
type Found = (String, String, Outline);

fn outlines(module: &Module, symbols: &Symbols) -> Option<Vec<Found>> {
    fn flatten(operand: &Operand, words: &mut Vec<u64>, call: &mut String) {
        match &operand.value {
            Value::Aggregate(parts) => parts.iter().for_each(|part| flatten(part, words, call)),
            &Value::Bits(word) => words.push(word),
            value => {
                if let Value::Global(name) = value {
                    call.clone_from(name);
                }
                words.resize(words.len() + operand.ty.size() as usize / 8, 0);
            }
        }
    }
    let variables: HashMap<_, _> =
        module.variables.iter().map(|it| (it.name.as_str(), it)).collect();
    let find = |kernel: &str| {
        let is_outline = |name: &&str| name.contains(outline::VARIABLE);
        let variable = variables.get(symbols.reached_from([kernel]).find(is_outline)?)?;
        let (mut words, mut call) = (Vec::new(), String::new());
        flatten(variable.initial.as_ref()?, &mut words, &mut call);
        Some((kernel.to_owned(), call, Outline::read(&words)?))
    };
    symbols.users_of(outline::LINK).map(find).collect()
}

fn plan(
    module: &Module,
    symbols: &Symbols,
    number: usize,
    found: Found,
    optimizes: bool,
) -> Kernel {
    let (name, call, outline) = found;
    let reached: HashSet<_> = symbols.reached_from([call.as_str()]).collect();
    let shared = module.variables.iter().filter(|it| it.is_thread_local);
    let shared: Vec<_> = shared.filter(|it| reached.contains(it.name.as_str())).collect();
    let has_shared =
        !shared.is_empty() || symbols.may_use_anywhere(|name| symbols.is_thread_local(name));
    let lockstep = match optimizes {
        true => module.function(&call).and_then(|it| Lockstep::plan(&it, symbols, has_shared)),
        false => Err("was built with -O0".into()),
    };
    let (method, reason) = match &lockstep {
        Ok(lockstep) => (Method::Lockstep { width: lockstep.width() }, lockstep.describe()),
        Err(reason) => {
            let waits = |name: &str| dialect::WAITS.contains(&name) || name == dialect::SPIN;
            let waits = symbols.may_reach(&call, waits);
            (if waits { Method::Stacks } else { Method::Loop }, format!("it {reason}"))
        }
    };
    // Dynamic shared memory is only declared.
    let static_shared =
        shared.iter().filter(|it| it.initial.is_some()).map(|it| it.ty.size()).sum();
    let entry = format!("__offload_entry{number}");
    let instance = Instance { name, entry, outline, static_shared, method, reason };
    Kernel { instance, call, lockstep: lockstep.ok() }
}

/// The IR of all kernels' entries.
fn entries(kernels: &[Kernel], symbols: &Symbols, machine: &Machine) -> String {
    let (mut text, mut declarations) = (String::new(), BTreeSet::new());
    for Kernel { instance, call, lockstep } in kernels {
        let entry = Entry {
            name: &instance.entry,
            argument_bytes: instance.outline.argument_bytes(),
            argument_align: instance.outline.alignment,
            subprogram: symbols.subprogram(call),
        };
        let (runner, functions, multiple) = match lockstep {
            Some(lockstep) => {
                let (code, versions) = lockstep.write(&entry, machine, &mut declarations);
                text += &code;
                (
                    if lockstep.has_long_rows() { "rows" } else { "groups" },
                    versions,
                    lockstep.width(),
                )
            }
            None => {
                let runner = if instance.method == Method::Stacks { "stacks" } else { "loop" };
                (runner, [(); 2].map(|()| symbols.spelling(call).to_owned()), 1)
            }
        };
        declarations.insert(format!("declare hidden void @__offload_run_{runner}(ptr, ptr, ptr)"));
        let (Entry { name, argument_bytes: bytes, argument_align: align, .. }, [usual, other]) =
            (entry, functions);
        // The offsets are those of `struct __offload_launch`.
        text += &format!(
            "define hidden void @{name}(ptr %launch) nounwind uwtable {{
  %arguments = alloca [{bytes} x i8], align {align}
  %given.at = getelementptr i8, ptr %launch, i64 24
  %given = load ptr, ptr %given.at
  call void @llvm.memcpy.p0.p0.i64(ptr %arguments, ptr %given, i64 {bytes}, i1 false)
  %size.at = getelementptr i8, ptr %launch, i64 12
  %size = load i32, ptr %size.at
  %rest = urem i32 %size, {multiple}
  %is_usual = icmp eq i32 %rest, 0
  %function = select i1 %is_usual, ptr {usual}, ptr {other}
  call void @__offload_run_{runner}(ptr %launch, ptr %function, ptr %arguments)
  ret void
}}
"
        );
    }
    declarations.into_iter().map(|line| line + "\n").chain([text]).collect()
}

/// What the C library that this compiler links has in `libmvec`. glibc 2.35 added most of it.
fn vector_math(job: &Job, compiler: &Compiler) -> Result<HashSet<String>, Error> {
    let path = job.run(compiler.command().arg("-print-file-name=libmvec.so.1"))?;
    let library = std::fs::read(String::from_utf8_lossy(&path).trim_end()).unwrap_or_default();
    let Ok(library) = object::File::parse(&*library) else { return Ok(HashSet::new()) };
    Ok(library.dynamic_symbols().filter_map(|symbol| Some(symbol.name().ok()?.into())).collect())
}
