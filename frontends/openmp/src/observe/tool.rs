//! OMPT's device callbacks. libomp starts the tool and keeps what it has registered.
//!
//! A tool gets the `_emi` form of a callback if it has asked for that, and otherwise the plain one.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Action, Kind, Operation};
use crate::device::Device;
use crate::{Address, libomp};

/// `ompt_data_t`, or an id.
type Data = *mut u64;
type Lookup = unsafe extern "C" fn(*const c_char) -> *mut c_void;

const BEGIN: i32 = 1;
const END: i32 = 2;

/// What libomp offers once a tool is running.
struct Connection {
    lookup: Lookup,
    get_callback: unsafe extern "C" fn(i32, *mut *mut c_void) -> i32,
    get_task_data: unsafe extern "C" fn() -> Data,
    get_target_task_data: unsafe extern "C" fn() -> Data,
}

static CONNECTION: OnceLock<Connection> = OnceLock::new();

/// Defines a function for each event, which gives the tool's callback for it.
macro_rules! callbacks {
    ($($name:ident = $code:literal: ($($parameter:ty),*);)*) => {$(
        fn $name() -> Option<unsafe extern "C" fn($($parameter),*)> {
            let mut callback = null_mut();
            // SAFETY: the type is that of omp-tools.h for this code, and null is `None`.
            unsafe {
                (CONNECTION.get()?.get_callback)($code, &mut callback);
                std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($parameter),*)>>(callback)
            }
        }
    )*};
}

callbacks! {
    on_target = 8: (i32, i32, i32, Data, u64, Address);
    on_operation = 9: (u64, u64, i32, Address, i32, Address, i32, usize, Address);
    on_submit = 10: (u64, u64, u32);
    on_initialize = 12: (i32, *const c_char, *const Device, Lookup, *const c_char);
    on_finalize = 13: (i32);
    on_load = 14: (i32, *const c_char, i64, Address, usize, Address, Address, u64);
    on_unload = 15: (i32, u64);
    on_target_emi = 33: (i32, i32, i32, Data, Data, Data, Address);
    on_operation_emi = 34: (i32, Data, Data, Data, i32, Address, i32, Address, i32, usize, Address);
    on_submit_emi = 35: (i32, Data, Data, u32);
}

#[inline]
pub fn is_connected() -> bool {
    CONNECTION.get().is_some()
}

/// Has libomp call back if it has a tool. It has none yet while the tool itself starts.
fn connect() {
    /// `ompt_start_tool_result_t`
    #[repr(C)]
    struct Peer(unsafe extern "C" fn(Lookup, i32, Data) -> i32, extern "C" fn(Data), AtomicU64);

    /// # Safety
    /// `F` is the type of a pointer to that function.
    unsafe fn find<F>(lookup: Lookup, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise is the same, and null is `None`.
        unsafe { std::mem::transmute_copy(&lookup(name.as_ptr())) }
    }

    unsafe extern "C" fn start(lookup: Lookup, _host: i32, _data: Data) -> i32 {
        // SAFETY: the types are those of libomp's functions with these names.
        let connection = || unsafe {
            Some(Connection {
                lookup,
                get_callback: find(lookup, c"ompt_get_callback")?,
                get_task_data: find(lookup, c"ompt_get_task_data")?,
                get_target_task_data: find(lookup, c"ompt_get_target_task_data")?,
            })
        };
        connection().map(|connection| CONNECTION.get_or_init(|| connection)).is_some().into()
    }

    // By then the tool has ended.
    extern "C" fn end(_data: Data) {}

    static PEER: Peer = Peer(start, end, AtomicU64::new(0));
    // SAFETY: that is the function's type, and libomp may keep the pointer.
    unsafe {
        let connect = libomp::optional::<unsafe extern "C" fn(&Peer)>(c"ompt_libomp_connect");
        if let Some(connect) = connect {
            connect(&PEER);
        }
    }
}

/// Introduces a device, unless the tool knows it.
pub fn initialize(device: &'static Device) {
    if !is_connected() {
        connect();
    }
    let Some(Connection { lookup, .. }) = CONNECTION.get() else { return };
    if !device.is_known_to_tool.swap(true, Ordering::Relaxed)
        && let Some(callback) = on_initialize()
    {
        // SAFETY: here and below, the arguments are what the specification gives the callback.
        unsafe { callback(device.number as i32, device.target.as_ptr(), device, *lookup, null()) };
    }
}

pub fn finalize(device: &Device) {
    if device.is_known_to_tool.swap(false, Ordering::Relaxed)
        && let Some(callback) = on_finalize()
    {
        // SAFETY: as above.
        unsafe { callback(device.number as i32) };
    }
}

/// The image is in no file of its own, and its place on the device is not known.
pub fn loaded(device: usize, module: usize, image: Address, size: usize) {
    if let Some(callback) = on_load() {
        // SAFETY: as above.
        unsafe { callback(device as i32, null(), 0, 0, size, image, 0, module as u64) };
    }
}

pub fn unloaded(device: usize, module: usize) {
    if let Some(callback) = on_unload() {
        // SAFETY: as above.
        unsafe { callback(device as i32, module as u64) };
    }
}

fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// Where the call into this library returns to.
fn return_address() -> Address {
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _etext: u8;
    }
    let own = (&raw const __ehdr_start).addr()..(&raw const _etext).addr();
    let mut frames = [null_mut(); 32];
    // SAFETY: the count is the array's.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let addresses = frames[..count as usize].iter().map(|frame| frame.addr());
    // A sanitizer's wrapper of `backtrace` may come first.
    addresses.skip_while(|it| !own.contains(it)).find(|it| !own.contains(it)).unwrap_or(0)
}

/// A construct or a routine. The tool keeps pointers into it, so it must not move after `begin`.
pub struct Target {
    code: Address,
    /// The kind and the device of a construct.
    construct: Cell<(i32, i32)>,
    /// Those of the task that met the construct, and of its target task.
    tasks: Cell<[Data; 2]>,
    data: Cell<u64>,
    operation_id: Cell<u64>,
}

/// An operation or a submission, which ends when this is dropped.
pub struct Scope<'a> {
    target: &'a Target,
    event: Event,
}

#[derive(Clone, Copy)]
enum Event {
    Operation(Operation),
    Submit(u32),
}

impl Target {
    /// `None` unless a tool wants to hear of constructs.
    pub fn new() -> Option<Self> {
        let is_wanted = on_target().is_some()
            || on_target_emi().is_some()
            || on_operation().is_some()
            || on_operation_emi().is_some()
            || on_submit().is_some()
            || on_submit_emi().is_some();
        is_wanted.then(|| Self {
            code: return_address(),
            construct: Cell::default(),
            tasks: Cell::default(),
            data: Cell::new(0),
            operation_id: Cell::new(0),
        })
    }

    pub fn begin(&self, kind: Kind, device: usize) {
        let Some(libomp) = CONNECTION.get() else { return };
        // SAFETY: they have no parameters.
        self.tasks.set(unsafe { [(libomp.get_task_data)(), (libomp.get_target_task_data)()] });
        self.construct.set((kind as i32, device as i32));
        if on_target_emi().is_none() {
            self.data.set(next_id());
        }
        self.report(BEGIN);
    }

    pub fn end(&self) {
        self.report(END);
    }

    fn report(&self, endpoint: i32) {
        let ((kind, device), [task, target_task]) = (self.construct.get(), self.tasks.get());
        // SAFETY: as above.
        unsafe {
            if let Some(callback) = on_target_emi() {
                callback(kind, endpoint, device, task, target_task, self.data.as_ptr(), self.code);
            } else if let Some(callback) = on_target() {
                callback(kind, endpoint, device, task, self.data.get(), self.code);
            }
        }
    }

    pub fn operation(&self, operation: Operation) -> Scope<'_> {
        Scope::begin(self, Event::Operation(operation))
    }

    pub fn submit(&self, teams: u32) -> Scope<'_> {
        Scope::begin(self, Event::Submit(teams))
    }
}

impl<'a> Scope<'a> {
    fn begin(target: &'a Target, event: Event) -> Self {
        target.operation_id.set(0);
        let scope = Self { target, event };
        scope.report(BEGIN);
        scope
    }

    pub fn set_result(&mut self, address: Address) {
        if let Event::Operation(operation) = &mut self.event {
            operation.to.0 = address;
        }
    }

    fn report(&self, endpoint: i32) {
        let Target { code, tasks, data, operation_id, .. } = self.target;
        let (target, id) = (data.as_ptr(), operation_id.as_ptr());
        // SAFETY: as above.
        unsafe {
            match self.event {
                Event::Operation(Operation { action, from, to, size }) => {
                    // An allocation's one plain callback is of more use when it has the address.
                    let only_at = if action == Action::Allocate { END } else { BEGIN };
                    let (task, kind) = (tasks.get()[1], action as i32);
                    if let Some(callback) = on_operation_emi() {
                        callback(
                            endpoint, task, target, id, kind, from.0, from.1, to.0, to.1, size,
                            *code,
                        );
                    } else if let Some(callback) = on_operation().filter(|_| endpoint == only_at) {
                        let target = data.get();
                        callback(target, next_id(), kind, from.0, from.1, to.0, to.1, size, *code);
                    }
                }
                Event::Submit(teams) => {
                    if let Some(callback) = on_submit_emi() {
                        callback(endpoint, target, id, teams);
                    } else if let Some(callback) = on_submit().filter(|_| endpoint == BEGIN) {
                        callback(data.get(), next_id(), teams);
                    }
                }
            }
        }
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.report(END);
    }
}
