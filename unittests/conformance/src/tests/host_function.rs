//! Host functions in a queue.

use std::sync::Barrier;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    runs_on_another_thread,
    runs_without_a_sync,
    fourteen_run_in_order,
    sees_earlier_work_and_holds_back_later_work,
    caller_goes_on_while_it_blocks,
    bad_arguments,
    queues_block_independently,
    has_the_stack_of_a_thread,
    may_call_the_library,
    may_enqueue_on_and_destroy_its_own_queue,
    cannot_wait_for_itself,
];

/// Runs `function` in the queue, and gives its result.
fn evaluate<T: Send + 'static>(queue: &Queue, function: impl FnOnce() -> T + Send + 'static) -> T {
    queue.ask(function).recv().unwrap()
}

fn runs_on_another_thread(d: &Device) {
    assert_ne!(evaluate(&d.queue(), || thread::current().id()), thread::current().id());
}

fn runs_without_a_sync(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.alloc::<u32>(HOST, 1));
    let view = *result;
    queue.launch(program.kernel("store"), ONE, &args![&result, 7u32]);
    assert_eq!(evaluate(&queue, move || view.peek()), [7]);
    queue.sync();
}

fn fourteen_run_in_order(d: &Device) {
    let (queue, order) = (d.queue(), Arc::new(Mutex::new(Vec::new())));
    for number in 0..14 {
        let order = order.clone();
        queue.call(move || {
            if number == 0 {
                pause();
            }
            order.lock().push(number);
        });
    }
    queue.sync();
    assert_eq!(*order.lock(), indices(14));
}

fn sees_earlier_work_and_holds_back_later_work(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.alloc::<u32>(d.managed(), 1));
    let store = program.kernel("store");
    queue.launch(store, ONE, &args![&result, 1u32]);
    let ((arrive, arrived), (open, opened)) = (mpsc::channel(), mpsc::channel());
    queue.call(move || arrive.send(()).map(|()| opened.recv().unwrap()).unwrap());
    queue.launch(store, ONE, &args![&result, 2u32]);
    arrived.recv().unwrap();
    pause();
    assert_eq!(result.peek(), [1]);
    open.send(()).unwrap();
    queue.sync();
    assert_eq!(result.peek(), [2]);
}

fn caller_goes_on_while_it_blocks(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&BASIC));
    let step = program.kernel("fibonacci");
    let gate = queue.block();
    let sequence = d.alloc::<u32>(d.managed(), 3);
    queue.fill(&sequence, &[4]);
    queue.launch(step, ONE, &args![2u32, &sequence]);
    let event = queue.event();
    queue.destroy();
    gate.open();
    event.sync();
    assert_eq!(sequence.peek(), [4, 4, 8]);
}

fn bad_arguments(d: &Device) {
    fails!(INVALID_NULL_HANDLE, olLaunchHostFunction(null_handle(), None, null_mut()));
    fails!(INVALID_NULL_POINTER, olLaunchHostFunction(*d.queue(), None, null_mut()));
}

/// More of them than there are cores, and none returns until all have started.
fn queues_block_independently(d: &Device) {
    llvm_defect("it leaves host functions to the driver, which may serialise them");
    let count = 2 * thread::available_parallelism().map_or(1, usize::from).min(32) + 1;
    let (queues, barrier) =
        (Vec::from_iter((0..count).map(|_| d.queue())), Arc::new(Barrier::new(count)));
    let leaders = Arc::new(AtomicUsize::new(0));
    for queue in &queues {
        let (barrier, leaders) = (barrier.clone(), leaders.clone());
        queue.call(move || _ = leaders.fetch_add(barrier.wait().is_leader().into(), SeqCst));
    }
    queues.iter().for_each(Queue::sync);
    assert_eq!(leaders.load(SeqCst), 1);
}

fn has_the_stack_of_a_thread(d: &Device) {
    llvm_defect("it leaves host functions to the driver's threads");
    let last = evaluate(&d.queue(), || {
        let mut large = [0u8; 3 << 20];
        std::hint::black_box(&mut large).fill(7);
        large[large.len() - 1]
    });
    assert_eq!(last, 7);
}

fn may_call_the_library(d: &Device) {
    llvm_defect("it leaves host functions to the driver, which they may not call");
    let (device, image) = (d.clone(), d.image(&BASIC));
    let values = evaluate(&d.queue(), move || {
        let (queue, program) = (device.queue(), device.load(&image).unwrap());
        let sequence = device.upload(&[5u32, 8, 0]);
        queue.launch(program.kernel("fibonacci"), ONE, &args![2u32, &sequence]);
        queue.event().sync();
        queue.sync();
        sequence.read()
    });
    assert_eq!(values, [5, 8, 13]);
}

fn may_enqueue_on_and_destroy_its_own_queue(d: &Device) {
    llvm_defect("it leaves host functions to the driver, which they may not call");
    let (queue, buffer) = (d.queue(), d.zeros::<u32>(1));
    let (view, (give, take)) = (*buffer, mpsc::channel::<Queue>());
    let (sender, receiver) = mpsc::channel();
    queue.call(move || {
        let own = take.recv().unwrap();
        own.fill(&view, &[7]);
        let event = own.event();
        assert!(!event.is_complete());
        own.destroy();
        sender.send(event).unwrap();
    });
    give.send(queue).unwrap();
    receiver.recv().unwrap().sync();
    assert_eq!(buffer.read(), [7]);
}

fn cannot_wait_for_itself(d: &Device) {
    llvm_defect("it leaves host functions to the driver, which they may not call");
    let (queue, dependent) = (Arc::new(d.queue()), d.queue());
    let (own, device) = (queue.clone(), d.clone());
    let with_destructors = d.has(Feature::Constructors).then(|| d.program(&LIFETIME).leak());
    let codes = evaluate(&queue, move || {
        let (event, buffer, mut plain) = (own.event(), device.zeros::<u8>(8), vec![0u8; 8]);
        dependent.wait(&[&event]);
        let codes = [own.try_sync(), event.try_sync(), dependent.try_sync(), ol!(olShutDown())];

        // These may be served some other way, but must not hang.
        let pin = std::mem::ManuallyDrop::new(device.register(&mut plain));
        let unregistered = ol!(olMemUnregister(device.handle, target(&mut plain)));
        let pageable = Box::leak(Box::new([0u8; 8]));
        let downloaded =
            ol!(olMemcpy(**own, target(pageable), host(), buffer.at(0), device.handle, 8));
        let destroyed = with_destructors.map_or(Ok(()), |program| ol!(olDestroyProgram(program)));
        for status in [&unregistered, &downloaded, &destroyed] {
            assert!([Errc::SUCCESS, Errc::UNSUPPORTED].contains(&status.code()), "{status:?}");
        }
        (codes.map(|status| status.code()), unregistered.is_err().then_some((pin, plain)))
    });
    queue.sync();
    assert_eq!(codes.0, [Errc::UNSUPPORTED; 4]);
    if let Some((pin, _memory)) = codes.1 {
        drop(std::mem::ManuallyDrop::into_inner(pin));
    }
}
