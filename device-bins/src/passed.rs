//! The options that go to the compilers as they are: `-W...`, `-w` and `-f...`.

use crate::Error;

/// Why some are refused, and which. A name that ends in `*` stands for all that start so.
const REFUSED: &[(&str, &[&str])] = &[
    ("the linker and the assembler take no options", &["-Wl,*", "-Wa,*", "-fuse-ld*"]),
    (
        "it would take the next option for its value",
        &[
            "-fdebug-compilation-dir",
            "-filelist",
            "-fmodule-implementation-of",
            "-force_load",
            "-framework",
        ],
    ),
    ("give the preprocessor's options directly, such as -D or -MD", &["-Wp,*"]),
    (
        "kernels have no exceptions and no RTTI",
        &["-fexceptions", "-fcxx-exceptions", "-fnon-call-exceptions", "-frtti"],
    ),
    (
        "the sources are always linked into one program",
        &["-flto*", "-fwhole-program*", "-fembed-bitcode*", "-ffat-lto-objects"],
    ),
    (
        "it needs a run-time library that devices lack",
        &[
            "-fsanitize*",
            "-fprofile-*",
            "-fcs-profile-*",
            "-fmemory-profile*",
            "-fcoverage-mapping",
            "-ftest-coverage",
            "-finstrument-function*",
            "-fxray-*",
            "-fstack-protector*",
            "-fsplit-stack",
            "-fthreadsafe-statics",
            "-fgnu-tm",
            "-ftree-parallelize-loops*",
        ],
    ),
    (
        "kernels are written with gpuintrin.h, and no other model of parallelism",
        &["-fopenmp", "-fopenmp=*", "-fopenmp-targets*", "-fopenacc", "-fsycl*", "-foffload*"],
    ),
    (
        "the devices load only one layout of code and symbols",
        &[
            "-fvisibility=*",
            "-fno-pic",
            "-fno-PIC",
            "-fpie",
            "-fPIE",
            "-fno-pie",
            "-fno-PIE",
            "-fcommon",
            "-fsemantic-interposition",
            "-ftls-model*",
            "-femulated-tls",
            "-fleading-underscore",
            "-fno-use-cxa-atexit",
            "-fno-use-init-array",
            "-fpatchable-function-entry*",
        ],
    ),
    (
        "work-items on the CPU switch between small stacks",
        &[
            "-fcf-protection",
            "-fcf-protection=full",
            "-fcf-protection=branch",
            "-fcf-protection=return",
            "-fhardened",
            "-fno-stack-clash-protection",
            "-fcall-*",
            "-ffixed-*",
        ],
    ),
    (
        "the dialect's headers depend on the opposite",
        &["-fpack-struct*", "-fno-convergent-functions", "-fno-asm", "-fno-gnu-keywords"],
    ),
    (
        "it changes the steps of the build",
        &[
            "-fsyntax-only",
            "-fdriver-only",
            "-fpreprocessed",
            "-fdirectives-only",
            "-fmodules*",
            "-fdiscard-value-names",
            "-fno-integrated-as",
        ],
    ),
];

pub(crate) fn check(flag: &str) -> Result<(), Error> {
    let is_passed = flag == "-w" || flag.starts_with("-W") || flag.starts_with("-f");
    let names =
        |name: &&str| name.strip_suffix('*').map_or(flag == *name, |it| flag.starts_with(it));
    let reason = match REFUSED.iter().find(|(_, refused)| refused.iter().any(names)) {
        Some((reason, _)) => reason,
        None if is_passed => return Ok(()),
        None => "only -W..., -w and -f... are passed to the compilers",
    };
    Err(Error::Invalid(format!("cannot use '{flag}': {reason}")))
}
