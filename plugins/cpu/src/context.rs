//! What one thread needs to run kernels, and the calls between it and compiled code.
//!
//! Kernels never run on the calling thread's stack, whose size is unknown. Each of the team's
//! helpers has a context of its own. Other threads borrow one for a launch at a time, so they keep
//! nothing and may end at any moment.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use offload_cpu_image::{MAX_SHARED, OVERREACH};
use offload_plugin_sdk::assert_log::AssertFailure;
use offload_plugin_sdk::{Address, Result, error};

use crate::faults::{self, Catcher, Fault};
use crate::launch::Grid;
use crate::mapping::{Mapping, page_size};
use crate::watchdog::{Seat, Seats};
use crate::{arch, lock};

/// For kernels whose work-items run one after another.
const STACK_SIZE: usize = 8 << 20;

/// For each work-item of a kernel with barriers. An odd number of pages spreads the stacks over
/// the sets of the TLB.
const ITEM_STACK_PAGES: usize = 67;

/// `struct __offload_launch` in device-bins/include/cpu/offload/abi.h.
#[repr(C)]
struct Call {
    groups: [u32; 3],
    group_size: [u32; 3],
    arguments: *const u8,
    first_group: u64,
    end_group: u64,
    first_item: [u32; 3],
    item_stack_size: u32,
    item_stacks: [Address; 2],
    stack: [Address; 2],
    group_memory: [Address; 2],
    stopped: *const AtomicBool,
    report: unsafe extern "C" fn(&Frame<'_>, &Report),
    leave: unsafe extern "C" fn(&Frame<'_>) -> !,
}

/// `struct __offload_report` in the same header.
#[repr(C)]
struct Report {
    /// Null for a trap.
    expression: *const c_char,
    file: *const c_char,
    function: *const c_char,
    line: u32,
    group: [u32; 3],
    item: [u32; 3],
}

/// Compiled code gets a pointer to `call` and hands it back.
#[repr(C)]
struct Frame<'a> {
    call: UnsafeCell<Call>,
    grid: &'a Grid<'a>,
    catcher: Catcher,
    left_early: Cell<bool>,
}

pub struct Contexts {
    /// There are as many of these as other threads have ever run kernels at once.
    idle: Mutex<Vec<Context>>,
    of_helpers: Box<[Mutex<Option<Context>>]>,
    pub seats: Seats,
}

impl Contexts {
    pub fn new(cores: usize) -> Self {
        let of_helpers = (1..cores).map(|_| Mutex::default()).collect();
        Self { idle: Mutex::default(), of_helpers, seats: Seats::default() }
    }

    /// Runs the ranges of groups that `claim` yields on this thread. Errors go to the grid.
    ///
    /// # Safety
    /// The launch fits the kernel, whose module is loaded, and the arguments are valid for it. A
    /// helper's number always comes with the same thread, which ends before the contexts do.
    pub unsafe fn run(
        &self,
        grid: &Grid<'_>,
        helper: Option<usize>,
        claim: &mut dyn FnMut() -> Option<Range<u64>>,
    ) {
        let new = || Context {
            seat: self.seats.add(),
            is_helpers: helper.is_some(),
            ..Context::default()
        };
        let Some(first) = claim() else { return };
        let run = |context: &mut Context| {
            match context.prepare(grid) {
                // SAFETY: the caller's promise is the same.
                Ok(()) => unsafe {
                    context.run(grid, [first].into_iter().chain(std::iter::from_fn(claim)));
                },
                Err(error) => grid.stop(error),
            }
            context.check_item_stacks(grid);
        };
        if let Some(helper) = helper {
            return run(lock(&self.of_helpers[helper]).get_or_insert_with(new));
        }
        let idle = lock(&self.idle).pop();
        let mut context = idle.unwrap_or_else(new);
        run(&mut context);
        lock(&self.idle).push(context);
    }
}

/// Aligned so that helpers write no common cache line.
#[derive(Default)]
#[repr(align(64))]
struct Context {
    seat: Arc<Seat>,
    /// Its thread keeps the signal stack, since changing that takes a lock of the whole process.
    is_helpers: bool,
    stack: Mapping,
    signal_stack: Mapping,
    item_stacks: Mapping,
    /// A page for [`arch::GroupMemory`], the group's variables, then a guard page.
    group_memory: Mapping,
}

impl Context {
    fn prepare(&mut self, grid: &Grid<'_>) -> Result<()> {
        let page = page_size();
        if self.stack.range().is_empty() {
            self.signal_stack = Mapping::new(faults::SIGNAL_STACK_SIZE, "a signal stack")?;
            self.stack = Mapping::new(STACK_SIZE, "a kernel's stack")?;
            self.stack.guard(0);
            if self.is_helpers {
                // SAFETY: the signal stack is this thread's, which ends before it does.
                std::mem::forget(unsafe { faults::install(&self.signal_stack) });
            }
        }
        let size =
            (grid.kernel.group_memory + MAX_SHARED as usize + OVERREACH).next_multiple_of(page);
        if self.group_memory.range().len() < size + 2 * page {
            self.group_memory = Mapping::new(size + 2 * page, "shared memory")?;
            self.group_memory.guard(size + page);
        }
        let items = grid.launch.group_size.iter().product::<u32>().next_power_of_two() as usize;
        let stride = ITEM_STACK_PAGES * page;
        if grid.kernel.needs_stacks && self.item_stacks.range().len() < items * stride {
            self.item_stacks = Mapping::new(items * stride, "the work-items' stacks")?;
            self.item_stacks.guard(0);
            self.item_stacks.guard_or_watch((1..items).map(|item| item * stride));
        }
        Ok(())
    }

    /// Finds an overflow that met no guard page. Compiled code touches each page of its stack.
    fn check_item_stacks(&mut self, grid: &Grid<'_>) {
        let items = grid.launch.group_size.iter().product::<u32>() as usize;
        if grid.kernel.needs_stacks
            && let Some(address) =
                self.item_stacks.touched_guard(items * ITEM_STACK_PAGES * page_size())
        {
            self.stop(grid, Fault { signal: libc::SIGSEGV, address });
            self.item_stacks = Mapping::default();
        }
    }

    fn stop(&self, grid: &Grid<'_>, fault: Fault) {
        let (kernel, fault) = (&grid.kernel.name, self.describe(fault));
        grid.stop(error!(DEVICE_ASSERT, "kernel '{kernel}' trapped: {fault}"));
    }

    /// # Safety
    /// As for [`Contexts::run`], and the context is prepared for this grid.
    unsafe fn run(&mut self, grid: &Grid<'_>, ranges: impl Iterator<Item = Range<u64>>) {
        let bounds = |mapping: &Mapping| [mapping.range().start, mapping.range().end];
        let group_memory = self.group_memory.range().start + page_size();
        let call = Call {
            groups: grid.launch.groups,
            group_size: grid.launch.group_size,
            arguments: grid.launch.arguments.as_ptr(),
            first_group: 0,
            end_group: 0,
            first_item: [0; 3],
            item_stack_size: (ITEM_STACK_PAGES * page_size()) as u32,
            item_stacks: bounds(&self.item_stacks),
            stack: bounds(&self.stack),
            group_memory: bounds(&self.group_memory),
            stopped: &grid.stopped,
            report,
            leave,
        };
        let catcher = Catcher { code: grid.kernel.code.clone(), ..Catcher::default() };
        let frame = Frame { call: call.into(), grid, catcher, left_early: Cell::new(false) };
        // SAFETY: the signal stack and the group memory are this thread's until it returns.
        let _installed = unsafe {
            let stack = &self.signal_stack;
            let signals = (!self.is_helpers).then(|| faults::install(stack));
            (frame.catcher.arm(stack), signals, arch::GroupMemory::install(group_memory))
        };
        let _seated = grid.watchdog.watch(&self.seat);
        for groups in ranges {
            // SAFETY: compiled code is not running, so nothing else refers to the call.
            let call = unsafe { &mut *frame.call.get() };
            (call.first_group, call.end_group) = (groups.start, groups.end);
            call.first_item = [0; 3];
            // A work-item that exits from within a loop leaves its successor's place in the call.
            loop {
                if grid.stopped.load(Ordering::Relaxed) {
                    return;
                }
                let argument = (&raw const frame).cast();
                let top = self.stack.range().end;
                // SAFETY: the entry takes a `Call`, and the stack is mapped and unused.
                unsafe { arch::enter(&frame.catcher.exit, top, grid.kernel.entry, argument) };
                if let Some(fault) = frame.catcher.fault.take() {
                    // After an interrupt the launch has its error already.
                    return self.stop(grid, fault);
                }
                if !frame.left_early.take() {
                    break;
                }
            }
        }
    }

    fn describe(&self, Fault { signal, address }: Fault) -> String {
        let overflow = |size: usize| format!("it overflowed its stack of {} KiB", size >> 10);
        match signal {
            libc::SIGFPE => "an integer division by zero, or one that overflowed".into(),
            libc::SIGILL | libc::SIGTRAP => "an illegal instruction".into(),
            _ if self.stack.range().contains(&address) => overflow(STACK_SIZE),
            _ if self.item_stacks.range().contains(&address) => {
                overflow((ITEM_STACK_PAGES - 3) * page_size())
            }
            _ => format!("an invalid memory access at {address:#x}"),
        }
    }
}

/// Records a failed assert or a trap.
unsafe extern "C" fn report(frame: &Frame<'_>, report: &Report) {
    let &Report { expression, file, function, line, group, item } = report;
    let kernel = &frame.grid.kernel.name;
    if expression.is_null() {
        let ([gx, gy, gz], [x, y, z]) = (group, item);
        return frame.grid.stop(error!(
            DEVICE_ASSERT,
            "kernel '{kernel}' trapped in group ({gx}, {gy}, {gz}), work-item ({x}, {y}, {z})"
        ));
    }
    let mut is_first = false;
    frame.grid.first_error.get_or_init(|| {
        is_first = true;
        // SAFETY: assert.h passes string literals.
        let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned();
        let [expression, file, function] = [expression, file, function].map(text);
        AssertFailure { expression, file, line, function, group, item }.into_error(kernel)
    });
    if is_first {
        frame.grid.watchdog.note_assert();
    }
}

/// Abandons the kernel's stack frames, and returns from [`arch::enter`].
unsafe extern "C" fn leave(frame: &Frame<'_>) -> ! {
    frame.left_early.set(true);
    // SAFETY: only compiled code calls this, within `enter`. Its frames own nothing.
    unsafe { arch::leave(&frame.catcher.exit) }
}
