//! What has to be known of clang's options, which are otherwise passed on unread.

use offload_device_bins::hip;

/// Which steps an option is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Everywhere,
    /// Compiling host code, and linking.
    Host,
    Linker,
    /// The rule of dependencies, which covers all steps.
    Rule,
}

/// Their value is the next word.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "--config", "--include", "--param", "--sysroot", "-B", "-D", "-F", "-I", "-L", "-MF", "-MJ",
    "-MQ", "-MT", "-T", "-U", "-Xarch_device", "-Xarch_host", "-Xassembler", "-Xclang", "-Xlinker",
    "-Xpreprocessor", "-e", "-idirafter", "-imacros", "-include", "-include-pch", "-iprefix",
    "-iquote", "-isysroot", "-isystem", "-iwithprefix", "-iwithprefixbefore", "-l", "-mllvm",
    "-rpath", "-target", "-u", "-z",
];

#[rustfmt::skip]
const LINKER: &[&str] = &[
    "--ld-path=*", "--rtlib=*", "--unwindlib=*", "-L*", "-T", "-Wl,*", "-Xlinker", "-e", "-fuse-ld=*",
    "-l*", "-no-pie", "-nodefaultlibs", "-nostartfiles", "-nostdlib", "-nostdlib++", "-pie", "-r",
    "-rdynamic", "-rpath", "-rtlib=*", "-s", "-shared", "-shared-libgcc", "-static*", "-u",
    "-unwindlib=*", "-z",
];

#[rustfmt::skip]
const HOST: &[&str] = &[
    "--coverage", "--save-temps*", "-H", "-MJ*", "-Wa,*", "-Xassembler", "-fPIC", "-fpic",
    "-ftime-trace*", "-gsplit-dwarf*", "-mllvm", "-pg", "-save-temps*", "-v",
];

const RULE: &[&str] =
    &["-M", "-MD", "-MF*", "-MG", "-MM", "-MMD", "-MP", "-MQ*", "-MT*", "-Wp,-M*"];

/// They tell ROCm's compiler of things that have no part here.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "--hip-device-lib-path=*", "--hip-link", "--hip-path=*", "--no-gpu-bundle-output",
    "--offload-compress", "--rocm-device-lib-path=*", "--rocm-path=*", "-lamdhip64", "-lhiprtc", "-no-hip-rt",
    "-parallel-jobs=*",
];

/// A name that ends in `*` stands for all that start so.
fn is_among(option: &str, names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| name.strip_suffix('*').map_or(option == *name, |it| option.starts_with(it)))
}

/// The usual spelling of an option that has a long one too.
pub fn short_form(option: &str) -> Option<&'static str> {
    Some(match option {
        "--dependencies" => "-M",
        "--user-dependencies" => "-MM",
        "--write-dependencies" => "-MD",
        "--write-user-dependencies" => "-MMD",
        "--print-missing-file-dependencies" => "-MG",
        _ => return None,
    })
}

pub fn takes_value(option: &str) -> bool {
    WITH_VALUE.contains(&option)
}

pub fn is_ignored(option: &str) -> bool {
    is_among(option, IGNORED)
}

pub fn use_of(option: &str) -> Use {
    if is_among(option, LINKER) {
        Use::Linker
    } else if is_among(option, RULE) {
        Use::Rule
    } else if is_among(option, HOST) || option.starts_with("-f") && hip::is_for_host_only(option) {
        Use::Host
    } else {
        Use::Everywhere
    }
}
