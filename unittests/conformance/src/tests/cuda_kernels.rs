//! NVIDIA kernels that fix their group or cluster size, and those that print more than fits.

use super::interop::Primary;
use super::launch_with_args::{cooperative, launch_with, most_groups};
use crate::client::cuda::{compute_capability, cu};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    fixed_group_size_is_advised,
    clusters_bound_cooperative_launches,
    wrong_shapes_are_refused_at_the_call,
    more_is_printed_than_the_driver_s_own_buffer_holds: Alone,
    lost_output_is_reported: Alone,
    long_strings_are_not_lost_in_silence: Alone,
];

/// A kernel that counts its work-items, with these directives.
fn counter(d: &Device, directives: &str) -> (Program, Kernel) {
    needs_additions();
    let has_clusters = directives.contains("cluster");
    if has_clusters && compute_capability(d.ordinal) < 90 {
        skip("the GPU has no clusters");
    }
    let sm = if has_clusters { 90 } else { 50 };
    let text = format!(
        ".version 7.8\n.target sm_{sm}\n.address_size 64
        .visible .entry count(.param .u64 total) {directives} {{
            .reg .b64 %total; .reg .b32 %old;
            ld.param.u64 %total, [total];
            atom.add.u32 %old, [%total], 1;
            ret;
        }}"
    );
    let program = d.load(text.as_bytes()).unwrap();
    let kernel = program.kernel("count");
    (program, kernel)
}

fn fixed_group_size_is_advised(d: &Device) {
    for (directive, size) in [(".reqntid 96", [96, 1, 1]), (".reqntid 8, 4, 2", [8, 4, 2])] {
        let ((_program, kernel), total) = (counter(d, directive), d.zeros::<u32>(1));
        let items: u32 = size.iter().product();
        let advised = output!(usize, olCalculateOptimalOccupancy(d.handle, kernel.handle, 0));
        let limit: u32 = info(kernel.handle, SymbolInfo::KERNEL_MAX_THREADS);
        assert_eq!((advised as u32, limit), (items, items));
        kernel.run(shape_3d([2, 1, 1], size), &args![&total]);
        assert_eq!(total.read(), [2 * items]);
    }
}

fn clusters_bound_cooperative_launches(d: &Device) {
    for cluster in [2, 8, 16] {
        let directives = format!(".explicitcluster .reqnctapercluster {cluster}");
        let ((_program, kernel), total) = (counter(d, &directives), d.zeros::<u32>(1));
        let most = most_groups(kernel, shape(1, 128)).unwrap();
        assert!(most > 0 && most.is_multiple_of(cluster), "{most} groups in clusters of {cluster}");
        let launch = |groups| {
            let (shape, arguments) = (shape(groups, 128), [args![&total]]);
            launch_with(null_handle(), kernel, shape, &cooperative(&true), &arguments)
        };
        launch(most).unwrap();
        launch(most + cluster).fails_with(Errc::INVALID_SIZE);
        kernel.run(shape(2 * cluster, 32), &args![&total]);
        assert_eq!(total.read(), [most * 128 + 2 * cluster * 32]);
    }
}

fn wrong_shapes_are_refused_at_the_call(d: &Device) {
    let (queue, total) = (d.queue(), d.zeros::<u32>(1));
    for (directives, shape, code, words) in [
        (".reqntid 96", shape(1, 64), Errc::INVALID_SIZE, "96"),
        (".reqntid 8, 4", shape(1, 32), Errc::INVALID_SIZE, "[8, 4, 1]"),
        (".reqnctapercluster 2", shape(5, 32), Errc::INVALID_SIZE, "clusters of [2, 1, 1]"),
        (".reqnctapercluster 2, 2", shape(4, 32), Errc::INVALID_SIZE, "clusters of [2, 2, 1]"),
        (".reqnctapercluster 32", shape(32, 32), Errc::UNSUPPORTED, "clusters"),
        (".explicitcluster", shape(2, 32), Errc::UNSUPPORTED, "clusters"),
    ] {
        let (_program, kernel) = counter(d, directives);
        // Behind a host function the driver sees the launch only after the call has returned.
        let gate = queue.block();
        kernel.launch(*queue, shape, &args![&total]).fails_with(code).mentions(&[words]);
        gate.open();
        queue.sync();
    }
    assert_eq!(total.read(), [0]);
}

/// Each work-item prints an empty line. No tool of ours has touched it.
const PRINTER: &CStr = c".version 6.0\n.target sm_50\n.address_size 64
    .extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);
    .global .b8 line[2] = {10, 0};
    .visible .entry print() {
        .reg .b64 %text;
        cvta.global.u64 %text, line;
        { .param .b64 format; .param .b64 values; .param .b32 result;
        st.param.b64 [format], %text;
        st.param.b64 [values], 0;
        call (result), vprintf, (format, values); }
        ret;
    }";

fn more_is_printed_than_the_driver_s_own_buffer_holds(d: &Device) {
    // That of an H100 holds 33,792 calls.
    const GROUPS: u32 = 140;
    needs_additions();
    d.load(PRINTER.to_bytes()).unwrap().kernel("print").run(shape(GROUPS, 256), &[]);
    assert_eq!(standard_output().lines().count(), GROUPS as usize * 256);
    assert!(!standard_error().contains("printf"));
}

/// Has another library print first, which fixes the size of the buffer.
fn print_with_a_small_buffer() {
    let (mut module, mut function) = (0, 0);
    cu!(cuCtxSetLimit(PRINTF_LIMIT => u32, 64 << 10 => usize));
    cu!(cuModuleLoadData(&mut module => *mut usize, PRINTER.as_ptr().cast() => *const u8));
    cu!(cuModuleGetFunction(&mut function => *mut usize, module => usize, c"print".as_ptr().cast() => *const u8));
    cu!(cuLaunchKernel(function => usize, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 0 => u32, 0 => usize, 0 => usize, 0 => usize));
    cu!(cuCtxSynchronize());
}

const PRINTF_LIMIT: u32 = 1;

fn buffer_bytes() -> usize {
    let mut bytes = 0;
    cu!(cuCtxGetLimit(&mut bytes => *mut usize, PRINTF_LIMIT => u32));
    bytes
}

fn lost_output_is_reported(d: &Device) {
    needs_additions();
    let _primary = Primary::enter(d);
    print_with_a_small_buffer();
    let (ours, foreign) = (d.program(&PRINT), d.load(PRINTER.to_bytes()).unwrap());
    let (room, mut lines, mut reports) = (buffer_bytes() / 256, 1, String::new());
    let (flood, few) = (room / 64 + 3, 1);
    for groups in [flood, few, flood] {
        for kernel in [ours.kernel("print_ids"), foreign.kernel("print")] {
            kernel.run(shape(groups as u32, 64), &[]);
            let calls = groups * 64;
            lines += calls.min(room);
            if calls > room {
                let lost = calls - room;
                reports += &format!(
                    "offload: {lost} calls of printf were lost, because the buffer was full\n"
                );
            }
            assert_eq!(standard_output().lines().count(), lines);
            assert_eq!(standard_error(), reports);
        }
    }
}

fn long_strings_are_not_lost_in_silence(d: &Device) {
    const LENGTH: usize = 1000;
    needs_additions();
    let _primary = Primary::enter(d);
    print_with_a_small_buffer();
    let (program, dots) = (d.program(&PRINT), ".".repeat(LENGTH));
    let text = d.upload(format!("{dots}\0").as_bytes());
    let calls = (buffer_bytes() / LENGTH + 1).next_multiple_of(32);
    let results = d.zeros::<i32>(calls);
    let arguments = args![&text, &results];
    program.kernel("print_text_last").run(shape(calls as u32 / 32, 32), &arguments);

    let lost = results.read().iter().filter(|&&result| result == -1).count();
    // The kernel passes the text twice, and the driver keeps both whole.
    let fills_half = (calls - lost) * 2 * LENGTH > buffer_bytes() / 2;
    assert!(lost > 0 && fills_half, "{lost} of {calls} were lost");
    let line = format!("1 2.0% 3 4   x ... {dots}\n");
    assert!(standard_output() == format!("\n{}", line.repeat(calls - lost)));
    assert!(standard_error().contains(&format!("{lost} calls of printf were lost")));
}
