//! printf, from the kernel's packing to the standard output.

use std::fs;
use std::process::Command;

use offload_plugin_sdk::Launch;
use offload_test_support::{Outcome, output_of, tool};

use crate::gpu::{Gpu, one};
use crate::{child, simulator};

const CALLS: &str = r#"
    static const char unended[4] = {'a', 'b', 'c', 'd'};
    printf("");
    printf("12345678");
    printf("%c%%%hhd %hu %d %ld %llu %zx %jd %to\n", 'x', 257, 65537, -1, -2L, ~0ULL, (size_t)1 << 40,
           (intmax_t)-3, (ptrdiff_t)8);
    printf("%i %f %d %e %G %a %Lf|%+08.2f|%#X|% d\n", 1, .5, 2, 1e100, 1e-10, 3., 2.5L, -1.005, 255, 7);
    printf("%*d|%-*d|%.*f|%*.*s|%.*s|\n", 4, 1, 3, 2, 1, .25, 5, 2, "text", -1, "whole");
    printf("%s|%s|%.3s|%.4s|%10s|%p\n", "", "exactly8", unended, unended, "%d%n", (void *)0x1234);
"#;

pub fn print_formats() -> Outcome {
    let gpu = Gpu::with(&format!("#include <stdio.h>\n__gpu_kernel void k(void) {{ {CALLS} }}"))?;
    let queue = gpu.queue();
    queue.launch(gpu.kernel(c"k"), one(), &[])?;
    Ok(queue.sync()?)
}

pub fn formats_as_the_c_library_does() -> Outcome {
    let printed = output_of(&mut child(&simulator()?, "print::print_formats")?)?;
    let dir = tempfile::tempdir()?;
    let includes = "#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>";
    fs::write(dir.path().join("main.c"), format!("{includes}\nint main(void) {{ {CALLS} }}"))?;
    output_of(Command::new(tool("cc")?).args(["main.c", "-o", "main"]).current_dir(&dir))?;
    assert_eq!(printed, output_of(&mut Command::new(dir.path().join("main")))?);
    Ok(())
}

/// A record has its length, 16 words of format and 61 values, so the ring holds 6,721.
const VALUES: usize = 61;
const ROOM: usize = (1 << 19) / (1 + 16 + VALUES);
const FLOOD: usize = 7 * 1024;
const LATER: usize = 1024;

pub fn print_floods() -> Outcome {
    let (format, values) = ("%c".repeat(VALUES - 1), "'.', ".repeat(VALUES - 1));
    let gpu = Gpu::with(&format!(
        r#"#include <stdio.h>
        __gpu_kernel void k(uint64_t first) {{
            printf("{format}%u\n", {values} (int)first + 1024 * __gpu_block_id(0) + __gpu_thread_id(0));
        }}"#
    ))?;
    let queue = gpu.queue();
    for (first, calls) in [(0, FLOOD), (FLOOD, LATER)] {
        let shape = Launch::new([calls as u32 / 1024, 1, 1], [1024, 1, 1], &[]);
        queue.launch(gpu.kernel(c"k"), shape, &[first])?;
        queue.sync()?;
    }
    Ok(())
}

pub fn a_full_ring_loses_whole_calls_and_recovers() -> Outcome {
    let output = child(&simulator()?, "print::print_floods")?.output()?;
    let [printed, said] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{said}");
    let dots = ".".repeat(VALUES - 1);
    let id = |line: &str| line.strip_prefix(&dots).unwrap().parse::<usize>().unwrap();
    let mut ids = Vec::from_iter(printed.lines().map(id));
    ids.sort();
    ids.dedup();
    assert_eq!(ids[ROOM..], Vec::from_iter(FLOOD..FLOOD + LATER));
    assert!(said.contains(&format!(" {} calls of printf were lost", FLOOD - ROOM)), "{said}");
    Ok(())
}

/// Learns from a word, and not from the queue, that the call has been made.
pub fn print_and_exit() -> Outcome {
    let gpu = Gpu::with(
        r#"#include <stdio.h>
        __gpu_kernel void k(volatile uint32_t *done) { printf("last words"); *done = 1; }"#,
    )?;
    let done = gpu.word();
    gpu.queue().launch(gpu.kernel(c"k"), one(), &[done.address()])?;
    while done.get() == 0 {
        std::thread::yield_now();
    }
    Ok(())
}

pub fn output_that_nobody_waited_for_is_printed_at_exit() -> Outcome {
    assert_eq!(output_of(&mut child(&simulator()?, "print::print_and_exit")?)?, "last words");
    Ok(())
}

/// The kernel takes a place in the ring as a call would, and dies before filling it.
pub fn print_and_die() -> Outcome {
    let gpu = Gpu::with(
        r#"#include <stdio.h>
        __gpu_kernel void k(void) {
            printf("before");
            ((struct __offload_ring *)__offload_get_services()->__print_ring)->__reserved += 2;
            printf("behind");
            __builtin_trap();
        }"#,
    )?;
    let queue = gpu.queue();
    assert!(queue.launch(gpu.kernel(c"k"), one(), &[]).and_then(|()| queue.sync()).is_err());
    Ok(())
}

pub fn output_behind_a_dead_kernel_s_call_is_reported_lost() -> Outcome {
    let output = child(&simulator()?, "print::print_and_die")?.output()?;
    let said = String::from_utf8(output.stderr)?;
    assert!(output.status.success() && output.stdout == b"before", "{said}");
    assert_eq!(said.matches("output of printf was lost").count(), 1, "{said}");
    Ok(())
}
