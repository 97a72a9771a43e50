//! `printf` in kernels.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    from_each_work_item: Alone,
    conversions: Alone,
    all_conversions: Alone,
    texts_in_every_memory: Alone,
    simple_calls: Alone,
    floats_are_widened_exactly: Alone,
    integers_are_rounded_to_doubles: Alone,
    before_a_failure: Alone,
    with_many_parameters: Alone,
    from_constructors_and_destructors: Alone,
    in_order_and_complete_at_each_event: Alone,
    in_order_across_queues: Alone,
    from_many_queues_at_once: Alone,
    before_a_host_function: Alone,
    full_buffer_loses_whole_calls_and_recovers: Alone,
];

fn needs_all_of_c(d: &Device) {
    if d.is_cuda() {
        skip("CUDA's printf has only a part of C's");
    }
}

fn steps(range: Range<u32>) -> String {
    range.map(|step| format!("step {step}\n")).collect()
}

fn from_each_work_item(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&PRINT));
    queue.launch(program.kernel("print_ids"), shape(3, 10), &[]);
    queue.sync();
    let mut lines: Vec<_> = standard_output().lines().map(String::from).collect();
    lines.sort();
    assert_eq!(lines, Vec::from_iter((0..30).map(|i| format!("group {} item {}", i / 10, i % 10))));
}

fn conversions(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&PRINT));
    queue.launch(program.kernel("print_values"), ONE, &args![42i32, 0x1234_5678_9abc_u64, 2.5f64]);
    queue.event().sync();
    assert_eq!(standard_output(), "42|  -42|123456789abc|2.500|x|text|100%\nno conversions\n");
}

fn all_conversions(d: &Device) {
    needs_all_of_c(d);
    d.program(&PRINT).kernel("print_all_conversions").run(ONE, &args![1i32, 0u64]);
    let expected = "x%1 1 -1 -2 18446744073709551615 10000000000 -3 10\n\
        1 0.500000 1.000000e+100 1E-10 0x1.8p+1|-0001.25|0XFF| 7\n   \
        1|2  |0.8|   te|whole|\n\
        |exactly8|abc|abcd|more tha|  %d%n|0x1234|(null)\n\
        0x10 chosen\n";
    assert_eq!(standard_output(), expected);
}

fn texts_in_every_memory(d: &Device) {
    needs_all_of_c(d);
    let (program, text) = (d.program(&PRINT), d.upload("-on the device, é\0".as_bytes()));
    program.kernel("print_texts").run(ONE, &args![&text, 1u32]);
    assert_eq!(standard_output(), "on the device, é|bcdefghij|DEFGHIJKL|abcdefghij\n!b|!E\n");
}

fn simple_calls(d: &Device) {
    let (program, text) = (d.program(&PRINT), d.upload(b"b%d\0"));
    program.kernel("print_simply").run(ONE, &args![&text]);
    assert_eq!(standard_output(), "abb%d\n");
}

fn floats_are_widened_exactly(d: &Device) {
    let (least, most) = (f32::from_bits(1), f32::from_bits(0x7f_ffff));
    let mut values = vec![0.0, -0.0, 1.0, -0.1, f32::MAX, f32::MIN_POSITIVE, least, -most];
    values.extend([f32::INFINITY, f32::NEG_INFINITY, f32::NAN]);
    let mut random = fastrand::Rng::with_seed(1);
    values.extend((0..200).map(|_| f32::from_bits(random.u32(..))).filter(|x| !x.is_nan()));
    let (program, given) = (d.program(&PRINT), d.upload(&values));
    program.kernel("print_floats").run(ONE, &args![&given, values.len() as u32]);
    let output = standard_output();
    assert_eq!(output.lines().count(), values.len());
    for ((i, x), line) in (0..).zip(values).zip(output.lines()) {
        let found = line.split(' ').map(|number| number.parse::<f64>().unwrap());
        let x = f64::from(x);
        let expected = [x, x.abs(), [-3.0, 0.5][i % 2], (i % 8) as f64, 1.0 - i as f64, 0.1];
        assert_eq!(format!("{:?}", Vec::from_iter(found)), format!("{expected:?}"), "{line}");
    }
}

fn integers_are_rounded_to_doubles(d: &Device) {
    let mut values = vec![0, 1, 1 << 63, u64::MAX, i64::MAX as u64];
    // Ties, and their neighbours.
    values.extend((0..8).flat_map(|low| [1 << 54 | low, 1 << 63 | low << 9, 1 << 63 | 1024 | low]));
    let (program, given) = (d.program(&PRINT), d.upload(&values));
    program.kernel("print_wide_integers_as_doubles").run(ONE, &args![&given, values.len() as u32]);
    let line = |&x: &u64| format!("{:.0} {:.0}\n", x as f64, x as i64 as f64);
    assert_eq!(standard_output(), String::from_iter(values.iter().map(line)));
}

fn before_a_failure(d: &Device) {
    let program = d.program(&PRINT);
    program.kernel("print_then_fail").try_run(ONE, &args![3u32]).fails_with(Errc::DEVICE_ASSERT);
    assert_eq!(standard_output(), "last words 3\n");
}

fn with_many_parameters(d: &Device) {
    let words: Vec<_> = (100..126u32).flat_map(u32::to_ne_bytes).collect();
    d.program(&PRINT).kernel("print_many_parameters").run(ONE, &words);
    assert_eq!(standard_output(), "100 125\n");
}

fn from_constructors_and_destructors(d: &Device) {
    let program = d.program(&PRINT_LIFETIME);
    assert_eq!(standard_output(), "hello 42\n");
    program.global::<i32>("answer").write(&[7]);
    program.destroy();
    assert_eq!(standard_output(), "hello 42\ngoodbye 7\n");
}

/// Later launches may be running while the text of earlier ones is read.
fn in_order_and_complete_at_each_event(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&PRINT));
    let round = |round: u32| {
        for step in 30 * round..30 * (round + 1) {
            queue.launch(program.kernel("print_step"), ONE, &args![step]);
        }
        queue.event()
    };
    for (done, event) in (1..).zip(Vec::from_iter((0..20).map(round))) {
        event.sync();
        assert!(standard_output().starts_with(&steps(0..30 * done)), "after {done} rounds");
    }
    assert_eq!(standard_output(), steps(0..600));
}

fn in_order_across_queues(d: &Device) {
    if d.is_cuda() {
        skip("CUDA does not say in which order it prints");
    }
    let (queues, program) = ([d.queue(), d.queue()], d.program(&PRINT));
    for step in 0..40u32 {
        let [this, other] = [step, step + 1].map(|turn| &queues[turn as usize % 2]);
        this.wait(&[&other.event()]);
        this.launch(program.kernel("print_step"), ONE, &args![step]);
    }
    queues[1].sync();
    assert_eq!(standard_output(), steps(0..40));
}

fn from_many_queues_at_once(d: &Device) {
    let program = d.program(&PRINT);
    let kernel = program.kernel("print_step");
    on_threads(4, |thread| {
        let queue = d.queue();
        for step in (0..25).map(|step| 25 * thread as u32 + step) {
            queue.launch(kernel, ONE, &args![step]);
            queue.sync();
            assert!(standard_output().contains(&steps(step..step + 1)), "{step}");
        }
    });
    assert_eq!(standard_output().len(), steps(0..100).len());
}

fn before_a_host_function(d: &Device) {
    if d.is_cuda() {
        skip("CUDA prints only when it is synchronised");
    }
    let (queue, program, (sender, seen)) = (d.queue(), d.program(&PRINT), mpsc::channel());
    queue.launch(program.kernel("print_step"), ONE, &args![0u32]);
    queue.call(move || sender.send(standard_output()).unwrap());
    assert_eq!(seen.recv().unwrap(), steps(0..1));
}

/// Each flood leaves the ring at another place, so records also lie across its end.
fn full_buffer_loses_whole_calls_and_recovers(d: &Device) {
    if d.kind() != "vulkan" {
        skip("it counts on the size of the Vulkan plugin's buffer");
    }
    if !d.has(Feature::ConcurrentQueues) && !d.has(Feature::WaitingKernels) {
        skip("lavapipe before 26 would end the loops over long texts early");
    }
    let (queue, program) = (d.queue(), d.program(&PRINT));
    let (mut first, mut printed, mut said) = (0, 0, String::new());
    // Short records and long ones take different ways, and the last one would never fit.
    for (length, calls) in [(1000, 4608), (9000, 512), (10, 64), (4 << 20, 1)] {
        let dots = ".".repeat(length);
        let (text, results) = (d.upload(format!("{dots}\0").as_bytes()), d.zeros::<i32>(calls));
        let size = calls.min(64) as u32;
        let arguments = args![&text, first, &results];
        queue.launch(program.kernel("print_flood"), shape(calls as u32 / size, size), &arguments);
        queue.sync();

        let results = results.read();
        let kept = (first..).zip(&results).filter(|(_, result)| **result == 0).map(|(id, _)| id);
        let output = standard_output();
        let id = |line: &str| line.strip_prefix(&dots).unwrap().parse::<u32>().unwrap();
        let mut ids = Vec::from_iter(output[printed..].lines().map(id));
        ids.sort_unstable();
        assert_same(&ids, &Vec::from_iter(kept));
        // The record's length, the format, the text and the number.
        let room = (4 << 20) / (8 + 8 + (length + 1).next_multiple_of(8) + 8);
        assert_eq!(ids.len(), room.min(calls));
        let lost = results.iter().filter(|&&result| result == -1).count();
        assert_eq!(ids.len() + lost, calls);
        if lost > 0 {
            said += &format!(
                "offload: {lost} calls of printf were lost, because the buffer was full\n"
            );
        }
        let reports = standard_error();
        assert!(
            reports.lines().filter(|line| line.contains("printf")).eq(said.lines()),
            "{reports}"
        );
        (first, printed) = (first + calls as u32, output.len());
    }
}
