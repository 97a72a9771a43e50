//! What only Vulkan has: the conventions for shader languages, C by way of Slang, and two addresses
//! for host memory.

mod drivers;
mod failures;
mod graphs;

use std::collections::BTreeMap;

use drivers::*;
use failures::each_call_fails_in_turn;
use graphs::*;

use crate::harness::rig;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    c_means_the_same_as_on_the_cpu,
    math_functions,
    math_functions_at_their_edges,
    math_functions_keep_their_digits_near_zero,
    locks_order_plain_accesses,
    work_items_end_between_barriers,
    only_parting_work_items_cost_shared_memory,
    rectangles_of_many_rows,
    image_of_the_first_release_runs,
    glsl_kernel,
    fixed_group_size_is_enforced,
    slang_kernels,
    host_pointers_in_arguments_reach_the_device,
    what_the_device_lacks_is_refused,
    batches_run_without_a_sync,
    devices_are_listed_only_where_needed: Alone,
    each_call_fails_in_turn: Alone,
    only_launches_known_to_be_brief_share_a_submission: Alone,
    graphs_replay_every_kind_of_command: Alone,
    replayed_graphs_print_and_assert: Alone,
    replayed_graphs_overlap_and_are_updated: Alone,
    replayed_graphs_follow_a_new_registration: Alone,
    a_refused_launch_costs_a_graph_no_other_command,
    graphs_keep_submissions_short: Alone,
    lanes_are_fixed_where_a_kernel_can_tell: Alone,
    hidden_gpus_are_not_listed: Alone,
    threads_leave_signals_to_the_program: Alone,
    debug_information_with_forward_references_loads,
    image_too_large_for_the_memory_is_refused: Alone,
];

fn c_means_the_same_as_on_the_cpu(d: &Device) {
    const ITEMS: usize = 512;
    const RESULTS: usize = 128;
    let Some(cpu) = devices().into_iter().find(Device::is_cpu) else {
        skip("the CPU device, which gives the expected results, is not listed");
    };
    let edges = [0, 1, 2, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0x7fff_ffff, 1 << 31, 1 << 32, 1 << 63];
    let edges = [&edges[..], &[u32::MAX.into(), i64::MAX as u64, !1, !0]].concat();
    let mut inputs: Vec<u64> =
        edges.iter().flat_map(|&a| edges.iter().flat_map(move |&b| [a, b])).collect();
    let mut random = fastrand::Rng::with_seed(1);
    inputs.resize_with(2 * ITEMS, || random.u64(..) >> random.u32(..48));

    let programs = [d, &cpu].map(|d| (d, d.program(&LANGUAGE)));
    let mut wrong = BTreeMap::new();
    for name in ["integers", "floats", "branches", "memory", "remainders", "atomics"] {
        let [found, expected] = programs.each_ref().map(|(d, program)| {
            let (inputs, results) = (d.upload(&inputs), d.zeros::<u64>(RESULTS * ITEMS));
            program.kernel(name).run(shape(ITEMS as u32 / 32, 32), &args![&inputs, &results]);
            results.read()
        });
        assert!(expected.iter().any(|&result| result != 0), "{name}");
        for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            let (result, operands) = (index % RESULTS, &inputs[index / RESULTS * 2..][..2]);
            if found != expected {
                let example = || format!("{found:#x}, not {expected:#x}, for {operands:x?}");
                wrong.entry((name, result)).or_insert_with(example);
            }
        }
    }
    assert!(wrong.is_empty(), "by kernel and result: {wrong:#?}");
}

fn math_functions(d: &Device) {
    let inputs = [-1.5f32, -0.25, 0.0, 1.0, 1.75];
    let (program, results) = (d.program(&LANGUAGE), d.zeros::<f32>(8 * inputs.len()));
    let given = d.upload(&inputs);
    program.kernel("functions").run(shape(1, inputs.len() as u32), &args![&given, &results]);
    for (x, found) in inputs.into_iter().zip(results.read().chunks(8)) {
        let (ln, root, power) = ((x + 2.0).ln(), (x + 2.0).sqrt(), 2.5f32.powf(x));
        let expected = [x.sin(), x.exp(), ln, x.powi(3), root, x.atan2(2.0), x.tanh(), power];
        let is_close =
            found.iter().zip(expected).all(|(found, right)| (found - right).abs() < 1e-3);
        assert!(is_close, "for {x}: {found:?}, not {expected:?}");
    }
}

fn math_functions_at_their_edges(d: &Device) {
    let inputs = [0f32, -0.0, 1.0, -1.0, -2.5, 3.0, 100.0, -1e30];
    let (program, count) = (d.program(&LANGUAGE), inputs.len());
    let (given, results) = (d.upload(&inputs), d.zeros::<f32>(5 * count * count));
    let size = count as u32;
    program.kernel("edge_functions").run(shape(size, size), &args![&given, &results]);
    for (index, found) in results.read().chunks(5).enumerate() {
        let [x, y] = [index % count, index / count].map(|at| f64::from(inputs[at]));
        let expected = [x.powf(y), x.atan2(y), x.tanh(), x.asinh(), (1.0 + x.abs()).acosh()];
        let is_close =
            found.iter().zip(expected.map(|right| right as f32)).all(|(&found, right)| {
                found == right
                    || found.is_nan() && right.is_nan()
                    || ((found - right) / right.abs().max(1.0)).abs() < 1e-3
            });
        assert!(is_close, "for {x} and {y}: {found:?}, not {expected:?}");
    }
}

fn math_functions_keep_their_digits_near_zero(d: &Device) {
    let inputs = [0f32, 1e-30, 1.5e-6, -1e-3, 0.124, -0.126, 0.7];
    let (given, results) = (d.upload(&inputs), d.zeros::<f32>(4 * inputs.len()));
    let (program, size) = (d.program(&LANGUAGE), inputs.len() as u32);
    program.kernel("odd_functions").run(shape(1, size), &args![&given, &results]);
    for (x, found) in inputs.map(f64::from).into_iter().zip(results.read().chunks(4)) {
        let expected = [x.sinh(), x.tanh(), x.asinh(), x.atanh()].map(|right| right as f32);
        let is_close = |(found, right): (&f32, f32)| (found - right).abs() <= 2e-5 * right.abs();
        assert!(found.iter().zip(expected).all(is_close), "for {x}: {found:?}, not {expected:?}");
    }
}

fn locks_order_plain_accesses(d: &Device) {
    // A GPU's kernels can wait for each other, though not for the host.
    if d.info::<DeviceType>(DeviceInfo::TYPE) == DeviceType::CPU {
        d.needs(Feature::WaitingKernels);
    }
    let (program, lock, counts) = (d.program(&LANGUAGE), d.zeros::<u32>(1), d.zeros::<u32>(5));
    program.kernel("take_turns").run(shape(64, 1), &args![&lock, &counts]);
    assert_eq!(counts.read(), [512, 128, 128, 128, 128]);
}

fn work_items_end_between_barriers(d: &Device) {
    let (program, results) = (d.program(&LANGUAGE), d.zeros::<u32>(64));
    program.kernel("leave_in_turn").run(shape(1, 64), &args![&results, 4u32]);
    let turns = Vec::from_iter((0..64u32).map(|item| if item < 32 { 0 } else { item % 5 }));
    let gone_after = |round| turns.iter().filter(|&&turn| turn <= round).count() as u32;
    let result = |&turn: &u32| if turn < 4 { 1000 + turn } else { (0..4).map(gone_after).sum() };
    assert_eq!(results.read(), Vec::from_iter(turns.iter().map(result)));
}

/// The extra word shows which kernels take the slower way through their barriers.
fn only_parting_work_items_cost_shared_memory(d: &Device) {
    let program = d.program(&LANGUAGE);
    let size = |name| {
        info::<u32, _>(program.kernel(name).handle, SymbolInfo::KERNEL_STATIC_BLOCK_MEM_SIZE)
    };
    assert_eq!(size("leave_in_turn"), 8 + 4);
    assert_eq!(size("leave_together"), 8);
}

/// A kernel moves these, by words or by bytes. The last takes two launches.
fn rectangles_of_many_rows(d: &Device) {
    let queue = d.queue();
    for (offset, gap, width, height) in
        [(0, 4, 12, 17), (4, 8, 24, 300), (1, 4, 12, 40), (0, 5, 12, 40), (2, 1, 252, 34_000)]
    {
        let (pitch, data) = (width + gap, noise(width * height));
        let mut expected = vec![0xaa; offset + pitch * height];
        let (buffer, packed) = (d.upload(&expected), d.alloc::<u8>(HOST, data.len()));
        let mut check = |rows: &[u8]| {
            queue.sync();
            for (to, from) in expected[offset..].chunks_mut(pitch).zip(rows.chunks(width)) {
                to[..width].copy_from_slice(from);
            }
            assert_same(&buffer.read(), &expected);
        };
        packed.poke(&data);
        let (to, from) = (buffer.at(offset), packed.at(0));
        ok!(olMemcpy2D(*queue, to, pitch, d.handle, from, width, host(), width, height));
        check(&data);
        for period in if height < 1000 { 1..=4 } else { 3..=3 } {
            let pattern = &[1u8, 2, 3, 4][..period];
            ok!(olMemFill2D(*queue, to, pitch, period, source(pattern), width, height));
            check(&pattern.repeat(data.len() / period));
        }
    }
}

fn image_of_the_first_release_runs(d: &Device) {
    let program = d.load(include_bytes!("../../kernels/vulkan/manifest1.spv")).unwrap();
    let data = d.upload(&[1u32, 2, 3, 4]);
    let arguments = |padding: u8| [&args![&data][..], &[padding; 96]].concat();
    program.kernel("reverse").run(shape(1, 4), &arguments(1));
    assert_eq!(data.read(), [16, 13, 10, 7]);
    assert_eq!(program.global::<u32>("offset").read(), [4]);
    program.kernel("reverse").try_run(shape(1, 4), &arguments(0)).fails_with(Errc::DEVICE_ASSERT);
}

fn glsl_kernel(d: &Device) {
    let program = d.program(&GLSL);
    let (groups, added) = (program.global::<u32>("groups"), program.global::<f32>("added"));
    assert_eq!((groups.read(), added.read()), (vec![0], vec![0.0; 2]));
    added.write(&[9.0, 0.5]);
    for size in [3, 100] {
        let values: Vec<_> = (0..2 * size).map(|i| i as f32).collect();
        let data = d.upload(&values);
        program.kernel("main").run(with_shared(2, size as u32, 4 * size), &args![2f32, &data]);
        let reversed = values.chunks(size).flat_map(|group| group.iter().rev());
        assert_eq!(data.read(), reversed.map(|x| 2.0 * x + 0.5).collect::<Vec<_>>());
    }
    assert_eq!(groups.read(), [4]);
    let short = program.kernel("main").try_run(ONE, &args![2f32]);
    short.fails_with(Errc::INVALID_ARGUMENT).mentions(&["main", "16"]);
}

fn fixed_group_size_is_enforced(d: &Device) {
    let (program, data) = (d.program(&GLSL_FIXED), d.upload(&[1f32, 2.0, 3.0, 4.0]));
    let run = |size| program.kernel("main").try_run(with_shared(1, size, 16), &args![1f32, &data]);
    run(2).fails_with(Errc::INVALID_ARGUMENT).mentions(&["main", "4", "2"]);
    assert!(run(8).is_err());
    run(4).unwrap();
    assert_eq!(data.read(), [4.0, 3.0, 2.0, 1.0]);
}

fn slang_kernels(d: &Device) {
    // Pinned, so that pointers within structs may have to be translated.
    let (queue, program, data) = (d.queue(), d.program(&SLANG), d.alloc::<u32>(HOST, 8));
    data.poke(&[0; 8]);
    queue.launch(program.kernel("count_up"), shape(2, 4), &args![&data, 6u64, 494u32]);
    let squares = (0..500u32).flat_map(|i| (i * i).to_ne_bytes());
    queue.launch(
        program.kernel("look_up"),
        shape(1, 8),
        &squares.chain(args![&data]).collect::<Vec<_>>(),
    );
    queue.sync();
    assert_eq!(data.peek(), [494, 495, 496, 497, 498, 499, 0, 0].map(|i| i * i));
}

fn host_pointers_in_arguments_reach_the_device(d: &Device) {
    let (program, seen) = (d.program(&LANGUAGE), d.zeros::<usize>(1));
    let count_back = |start: usize| {
        program.kernel("count_back").run(ONE, &args![5u32, start + 4, start + 16, &seen]);
        seen.read()[0] - 4
    };
    let pinned = d.alloc::<u32>(HOST, 4);
    pinned.poke(&[0; 4]);
    let has_one_address = count_back(pinned.address()) == pinned.address();
    assert_eq!(pinned.peek(), [0, 7, 6, 5]);
    assert_eq!(has_one_address, d.managed() == MANAGED);
    assert!(!(has_one_address && rig().name == "split"), "the rig does not split addresses");
    if !has_one_address {
        fails!(UNSUPPORTED, olMemAlloc(d.handle, MANAGED, 8, unused())).mentions(&["addresses"]);
    }

    d.needs(Feature::MappedRegistrations);
    let mut words = [0u32; 4];
    let pin = d.register(&mut words);
    assert_eq!(count_back(target(&mut words) as usize), pin.device_address);
    assert_eq!(words, [0, 7, 6, 5]);
}

fn what_the_device_lacks_is_refused(d: &Device) {
    const OP_CAPABILITY: u32 = 2 << 16 | 17;
    for (capability, reason) in [(4472u32, "RayQueryKHR"), (6, "OpenCL")] {
        let mut image = d.image(&BASIC);
        image.splice(20..20, [OP_CAPABILITY, capability].into_iter().flat_map(u32::to_le_bytes));
        assert!(!d.is_valid(&image));
        d.load(&image).unwrap_err().mentions(&[reason]);
    }
}

/// More launches than fill a batch, and no call after the last.
fn batches_run_without_a_sync(d: &Device) {
    let (queue, program, last) = (d.queue(), d.program(&BASIC), d.alloc::<u32>(HOST, 1));
    last.poke(&[0]);
    for count in [2u32, 30, 3000] {
        (1..=count)
            .for_each(|i| queue.launch(program.kernel("store"), ONE, &args![&last, count + i]));
        eventually(|| last.peek() == [2 * count]);
    }
}

fn devices_are_listed_only_where_needed(_: &Device) {
    ok!(olShutDown());
    set_variable("OFFLOAD_PLUGINS", "");
    ok!(olInit());
    let (vulkan, native): (Vec<_>, Vec<_>) =
        devices().into_iter().partition(|d| d.backend == PlatformBackend::VULKAN);
    let is_gpu = |d: &Device| d.info::<DeviceType>(DeviceInfo::TYPE) == DeviceType::GPU;
    let vendor = |d: &Device| d.info::<u32>(DeviceInfo::VENDOR_ID);
    for d in &vulkan {
        assert!(
            is_gpu(d) && !native.iter().any(|other| is_gpu(other) && vendor(other) == vendor(d)),
            "{d:?}"
        );
    }
    assert!(native.iter().any(Device::is_cpu));
}
