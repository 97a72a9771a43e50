//! A CUDA driver that fails, lacks a function, or runs out of memory.
//!
//! The simulator reads its orders once, so each case runs in a child of a process that has not
//! called it yet.

use std::fs;

use crate::client::cuda::{driver, simulated_objects};
use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Library:
    each_call_fails_in_turn: Alone,
    each_call_runs_out_of_memory_in_turn: Alone,
    each_function_is_missing_in_turn: Alone,
    memory_is_exhausted_and_comes_back: Alone,
    allocation_waits_for_freed_memory: Alone,
];

const DEFECT: &str = "it reports a driver's failures as UNKNOWN, and leaks";

/// Releases what a tour created, in the opposite order, also after a failure.
#[derive(Default)]
struct Releases(Vec<Box<dyn FnOnce() -> Status>>);

impl Releases {
    fn push(&mut self, release: impl FnOnce() -> Status + 'static) {
        self.0.push(Box::new(release));
    }
}

/// Uses each sort of object and of work, and checks the values. Gives the first failure.
fn tour(d: &Device, image: &[u8]) -> Status {
    // These outlive whatever work a failure leaves queued.
    let (plain, back) = (Box::leak(Box::new([3u32; 8])), Box::leak(Box::new([0u32; 8])));
    let mut releases = Releases::default();
    let toured = try_tour(d, image, [plain, back], &mut releases);
    releases.0.into_iter().rev().fold(toured, |first, release| first.and(release()))
}

fn try_tour(
    d: &Device,
    image: &[u8],
    [plain, back]: [&mut [u32; 8]; 2],
    releases: &mut Releases,
) -> Status {
    let (device, host) = (d.handle, host());
    let mut program = null_handle();
    ol!(olCreateProgram(device, source(image), image.len(), &mut program))?;
    releases.push(move || ol!(olDestroyProgram(program)));
    let (mut kernel, mut global) = Default::default();
    ol!(olGetSymbol(program, c"write_table".as_ptr(), KERNEL, &mut kernel))?;
    ol!(olGetSymbol(program, c"table".as_ptr(), GLOBAL, &mut global))?;
    let table = try_info::<usize, _>(global, SymbolInfo::GLOBAL_VARIABLE_ADDRESS)? as *mut c_void;
    ol!(olCalculateOptimalOccupancy(device, kernel, 0, unused()))?;

    let mut blocks = [null_mut(); 3];
    for (kind, block) in KINDS.into_iter().zip(&mut blocks) {
        ol!(olMemAlloc(device, kind, 32, block))?;
        let block = *block;
        releases.push(move || ol!(olMemFree(block)));
    }
    let ([pinned, hidden, managed], registered) = (blocks, target(plain));
    ol!(olMemRegister(device, registered, 32, 0, unused()))?;
    releases.push(move || ol!(olMemUnregister(device, registered)));
    let mut queues = [null_handle(); 2];
    for queue in &mut queues {
        ol!(olCreateQueue(device, queue))?;
        let queue = *queue;
        releases.push(move || ol!(olDestroyQueue(queue)));
    }
    let [first, second] = queues;
    let mut timed_event = |queue| {
        let mut event = null_handle();
        ol!(olCreateEventWithFlags(queue, EventFlags::ENABLE_PROFILING, &mut event))?;
        releases.push(move || ol!(olDestroyEvent(event)));
        Ok(event)
    };
    extern "C" fn nothing(_: *mut c_void) {}
    let word = |index: usize| hidden.wrapping_byte_add(4 * index);

    let start = timed_event(first)?;
    Kernel { handle: kernel, device }.launch(first, shape(1, 8), &[])?;
    ol!(olMemcpy(first, hidden, device, table, device, 32))?;
    ol!(olMemFill(first, word(0), 4, source(&[1u32]), 4))?;
    ol!(olMemFill2D(first, word(1), 8, 3, source(&[9u8, 0, 0]), 3, 2))?;
    ol!(olMemcpy(first, word(4), device, source(&[5u32]), host, 4))?;
    ol!(olMemcpy2D(first, word(5), 8, device, registered, 4, host, 4, 2))?;
    let mut middle = timed_event(first)?;
    ol!(olWaitEvents(second, &mut middle, 1))?;
    ol!(olMemcpy(second, pinned, host, hidden, device, 32))?;
    ol!(olLaunchHostFunction(second, Some(nothing), null_mut()))?;
    ol!(olMemcpy(second, managed, device, pinned, host, 32))?;
    ol!(olMemPrefetch(second, 1, &mut managed.cast_const(), &32, 1))?;
    if d.is_cuda() {
        try_info::<usize, _>(first, QueueInfo::NATIVE_HANDLE)?;
        ol!(olLaunchHostFunction(first, Some(nothing), null_mut()))?;
        let (large, mut cooperative) = (Shape { dyn_shared_memory: 64 << 10, ..shape(1, 8) }, true);
        let properties = [
            (KernelLaunchPropType::IS_COOPERATIVE, (&raw mut cooperative).cast()),
            (KernelLaunchPropType::NONE, null_mut()),
        ]
        .map(|(kind, data)| KernelLaunchProp { kind, data });
        let properties = properties.as_ptr();
        ol!(olLaunchKernelWithArgs(
            first,
            device,
            kernel,
            &large,
            properties,
            0,
            null_mut(),
            null()
        ))?;
    }
    ol!(olMemFill(first, table, 1, source(&[1u8]), 4))?;
    ol!(olMemFill(first, table, 2, source(&[1u16]), 4))?;
    ol!(olSyncQueue(first))?;
    ol!(olSyncQueue(second))?;
    ol!(olGetEventElapsedTime(start, middle, unused()))?;
    ol!(olMemcpy(null_handle(), target(back), host, managed, device, 32))?;
    assert_eq!(*back, [1, 9, 4, 9, 5, 3, 12, 3]);
    Ok(())
}

/// An image that both kinds of device take. The library has not been loaded yet.
pub fn portable_image() -> Vec<u8> {
    let [cubin, native] =
        ["sm_90", HOST_TARGET].map(|target| fs::read(GLOBALS.path(target)).unwrap());
    super::container::container_of(&[("sm_90", &cubin), (HOST_TARGET, &native)])
}

/// Tours the first GPU twice and then each other device, and shuts down. Gives the failures.
pub fn tour_all(image: &[u8]) -> Vec<(String, Failure)> {
    ok!(olInit());
    let devices = devices();
    assert!(devices.iter().any(Device::is_cpu));
    let tours = devices[..1].iter().chain(&devices).map(|d| (d.name.clone(), tour(d, image)));
    let mut results: Vec<_> = tours.collect();
    results.push(("olShutDown".into(), ol!(olShutDown())));
    results.into_iter().filter_map(|(name, status)| Some((name, status.err()?))).collect()
}

/// How often [`tour_all`] calls each function of a driver that works.
fn calls_of_a_tour(image: &[u8]) -> Vec<(String, usize)> {
    llvm_defect(DEFECT);
    set_variable("OFFLOAD_PLUGINS", "cuda,host");
    let counts = tempfile::NamedTempFile::new().unwrap();
    in_child("without a failure", || {
        set_variable("OFFLOAD_CUDA_SIM_COUNTS", counts.path());
        assert_eq!(tour_all(image), []);
        assert_eq!(simulated_objects(), Some([0; 6]));
    });
    let text = fs::read_to_string(counts).unwrap();
    let lines = text.lines().map(|line| line.split_once(' ').unwrap());
    let calls: Vec<_> =
        lines.map(|(name, count)| (name.to_owned(), count.parse().unwrap())).collect();
    assert!(calls.len() > 20, "{calls:?}");
    calls
}

/// `cuMemAlloc` for `cuMemAlloc_v2`.
fn plain_name(function: &str) -> &str {
    function.split('_').next().unwrap()
}

fn fail_in_turn(code: u32, expected: &[Errc]) {
    let image = portable_image();
    for (function, count) in calls_of_a_tour(&image) {
        // Later calls repeat the first tour's, or poll.
        for call in 1..=count.min(soak(4, 100)) {
            let rule = format!("{function}:{call}={code}");
            in_child(&rule, || {
                set_variable("OFFLOAD_CUDA_SIM_FAIL", &rule);
                let failures = tour_all(&image);
                for (index, (subject, failure)) in failures.iter().enumerate() {
                    let is_explained = expected.contains(&failure.code)
                        && failure.details.contains(plain_name(&function));
                    // One failed call costs one tour, or else one device.
                    let is_contained = subject != "cpu0"
                        && (index == 0
                            || (failure.code == Errc::DEVICE_LOST && *subject == failures[0].0));
                    assert!(is_explained && is_contained, "{rule}: {failures:#?}");
                }
                // Nothing can be done about a reference that the driver refuses to drop.
                if plain_name(&function) != "cuDevicePrimaryCtxRelease" {
                    assert_eq!(simulated_objects(), Some([0; 6]), "{rule} leaks");
                }
            });
        }
    }
}

fn each_call_fails_in_turn() {
    const UNKNOWN: u32 = 999;
    fail_in_turn(UNKNOWN, &[Errc::BACKEND_FAILURE, Errc::DEVICE_LOST]);
}

fn each_call_runs_out_of_memory_in_turn() {
    const OUT_OF_MEMORY: u32 = 2;
    fail_in_turn(OUT_OF_MEMORY, &[Errc::OUT_OF_RESOURCES, Errc::DEVICE_LOST]);
}

/// Spoils an export's name in this process's copy of the simulator, so that `dlsym` misses it.
fn hide(function: &str) {
    let name = export_info(driver(), function).dli_sname.cast_mut();
    // SAFETY: the name lies in a private mapping of the simulator, which nothing is using.
    unsafe {
        let page = name.map_addr(|at| at - at % libc::sysconf(libc::_SC_PAGESIZE) as usize);
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        assert_eq!(libc::mprotect(page.cast(), name as usize - page as usize + 1, access), 0);
        name.write(b'x' as _);
        assert!(driver().get::<*const c_void>(function).is_err());
    }
}

fn each_function_is_missing_in_turn() {
    let image = portable_image();
    for (function, _) in calls_of_a_tour(&image) {
        in_child(&function, || {
            hide(&function);
            // Either the GPUs are not listed, or only what needs the function is refused.
            for (subject, failure) in tour_all(&image) {
                let is_explained = failure.code == Errc::UNSUPPORTED
                    && failure.details.contains(plain_name(&function));
                assert!(
                    is_explained && subject != "cpu0",
                    "without {function}: {subject}: {failure:?}"
                );
            }
        });
    }
}

/// The first GPU, and as many blocks of this size as it holds.
fn exhaust(size: usize) -> (Device, Vec<Buffer<u8>>) {
    let d = devices().swap_remove(0);
    let (mut blocks, mut address) = (Vec::new(), null_mut());
    let failure = loop {
        match ol!(olMemAlloc(d.handle, DEVICE, size, &mut address)) {
            Ok(()) => blocks.push(d.adopt(address, size)),
            Err(failure) => break failure,
        }
    };
    assert_eq!(failure.code, Errc::OUT_OF_RESOURCES, "{}", failure.details);
    failure.mentions(&[&size.to_string()]);
    let memory: usize = d.info(DeviceInfo::GLOBAL_MEM_SIZE);
    assert!(
        (blocks.len() + 2) * size > memory / 4 * 3,
        "only {} blocks of {size} fit",
        blocks.len()
    );
    (d, blocks)
}

fn memory_is_exhausted_and_comes_back() {
    llvm_defect(DEFECT);
    let image = portable_image();
    ok!(olInit());
    // What a pool keeps of one size has to be given up for the next.
    for size in [32 << 20, 1 << 30, 48 << 20] {
        let (_, _blocks) = exhaust(size);
        for other in &devices()[1..] {
            assert_eq!(tour(other, &image), Ok(()));
        }
    }
    assert_eq!(tour(&devices()[0], &image), Ok(()));
}

fn allocation_waits_for_freed_memory() {
    llvm_defect(DEFECT);
    ok!(olInit());
    let queue = devices()[0].queue();
    let (d, mut blocks) = exhaust(1 << 30);
    let (doomed, has_run) = (blocks.pop().unwrap(), Arc::new(AtomicBool::new(false)));
    let flag = has_run.clone();
    queue.call(pause);
    queue.call(move || flag.store(true, SeqCst));
    queue.fill(&doomed.slice(0, 4), &[1]);
    doomed.free();
    let _next = d.alloc::<u8>(DEVICE, 1 << 30);
    assert!(has_run.load(SeqCst));
}
