//! What is needed of LLVM's host runtime, which owns the control variables and the tasks.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{LazyLock, OnceLock};

use libloading::os::unix::{Library, RTLD_LAZY};

use crate::Address;
use crate::error::error;

/// Debian's name for it, and LLVM's own.
const NAMES: [&str; 2] = ["libomp.so.5", "libomp.so"];

/// The one that the program uses, since a second would have tasks and control variables of its own.
fn find_library() -> Result<Library, libloading::Error> {
    let [first, second] = NAMES;
    // SAFETY: the program was built to run with this library.
    let open = |name, flags| unsafe { Library::open(Some(name), RTLD_LAZY | flags) };
    let open_either = |flags| open(first, flags).or_else(|_| open(second, flags));
    open_either(libc::RTLD_NOLOAD).or_else(|_| open_either(0))
}

/// `kmp_depend_info_t`, which an `omp_depend_t` points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dependence {
    address: Address,
    length: usize,
    flags: u8,
}

type Work = Box<dyn FnOnce() + Send>;
type Routine = unsafe extern "C" fn(i32, *mut Task) -> i32;
type Ident = *const c_void;

/// `kmp_task_t`
#[repr(C)]
struct Task {
    shareds: *mut Work,
    routine_and_part: [usize; 2],
    /// Of its private C++ objects. It is uninitialised unless a flag has libomp call it.
    destructors: MaybeUninit<Routine>,
    priority: usize,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            library: Library,
        }

        fn open() -> Result<Functions, libloading::Error> {
            let library = find_library()?;
            // SAFETY: the types are kmp.h's.
            unsafe {
                $(let $name = *library.get(stringify!($name))?;)*
                Ok(Functions { $($name,)* library })
            }
        }
    };
}

functions! {
    omp_get_default_device() -> i32;
    omp_get_level() -> i32;
    omp_in_final() -> i32;
    __kmpc_global_num_threads(Ident) -> i32;
    __kmpc_omp_has_task_team(i32) -> bool;
    __kmpc_omp_get_target_async_handle_ptr(i32) -> *mut *mut c_void;
    __kmpc_get_target_offload() -> i32;
    __kmpc_global_thread_num(Ident) -> i32;
    __kmpc_omp_task_alloc(Ident, i32, i32, usize, usize, Routine) -> *mut Task;
    __kmpc_omp_task_begin_if0(Ident, i32, *mut Task);
    __kmpc_omp_task_complete_if0(Ident, i32, *mut Task);
    __kmpc_omp_target_task_alloc(Ident, i32, i32, usize, usize, Routine, i64) -> *mut Task;
    __kmpc_omp_task_with_deps(Ident, i32, *mut Task, i32, *mut Dependence, i32, Ident) -> i32;
    __kmpc_omp_taskwait(Ident, i32) -> i32;
    __kmpc_omp_wait_deps(Ident, i32, i32, *mut Dependence, i32, Ident);
}

static LIBOMP: LazyLock<Functions> = LazyLock::new(|| {
    open().unwrap_or_else(|cause| {
        let cause = std::error::Error::source(&cause).unwrap_or(&cause);
        error!("cannot use LLVM's libomp: {cause}").abort()
    })
});

/// The value of `OMP_TARGET_OFFLOAD`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Disabled,
    Default,
    Mandatory,
}

/// The first call starts libomp. That starts a tool, which asks for the devices and so calls this.
pub fn policy() -> Policy {
    const NOT_ASKED: i32 = -1;
    static POLICY: AtomicI32 = AtomicI32::new(NOT_ASKED);
    if POLICY.load(Ordering::Relaxed) == NOT_ASKED {
        // SAFETY: it has no parameters.
        POLICY.store(unsafe { (LIBOMP.__kmpc_get_target_offload)() }, Ordering::Relaxed);
    }
    match POLICY.load(Ordering::Relaxed) {
        0 => Policy::Disabled,
        2 => Policy::Mandatory,
        _ => Policy::Default,
    }
}

/// A function that some builds of libomp lack.
///
/// # Safety
/// `F` is the type of a pointer to it.
pub unsafe fn optional<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise is the same.
    unsafe { LIBOMP.library.get::<F>(name) }.ok().map(|function| *function)
}

/// Whether libomp will call `__tgt_target_nowait_query` for a task that is not finished.
static POLLS_TASKS: OnceLock<bool> = OnceLock::new();

/// libomp looks for that function once, when it starts. So it misses this library if that comes
/// later, with `dlopen`. Call this from the first constructor, when such a library is not yet
/// in the global scope.
pub fn note_whether_it_polls() {
    if POLLS_TASKS.get().is_none() {
        // SAFETY: the symbol is not used, and the count of threads needs no location.
        let (is_global, has_started) = unsafe {
            let query = Library::this().get::<*const ()>(c"__tgt_target_nowait_query");
            (query.is_ok(), (LIBOMP.__kmpc_global_num_threads)(null()) > 0)
        };
        POLLS_TASKS.get_or_init(|| is_global || !has_started);
    }
}

/// Where a task keeps its unfinished work. libomp passes the place to `__tgt_target_nowait_query`
/// until it is null again, and only then lets the task's successors run.
pub type Place = *mut *mut c_void;

/// `None` if libomp cannot tell.
fn is_in_explicit_task() -> Option<bool> {
    type Question = unsafe extern "C" fn() -> i32;
    // SAFETY: the type is omp.h's.
    static IS_EXPLICIT: LazyLock<Option<Question>> =
        LazyLock::new(|| unsafe { optional(c"omp_in_explicit_task") });
    // SAFETY: it has no parameters.
    IS_EXPLICIT.map(|ask| unsafe { ask() } != 0)
}

/// The end of the program is a barrier for its tasks, but libomp waits for them only after the
/// images have gone.
pub fn finish_initial_tasks() {
    // SAFETY: these are the calls that a compiler makes for `taskwait`.
    unsafe {
        let has_helpers = (LIBOMP.__kmpc_global_num_threads)(null()) > 1;
        if has_helpers && (LIBOMP.omp_get_level)() == 0 && is_in_explicit_task() == Some(false) {
            (LIBOMP.__kmpc_omp_taskwait)(null(), (LIBOMP.__kmpc_global_thread_num)(null()));
        }
    }
}

/// That of the current task, if it may return before its work is done.
pub fn place_for_unfinished_work() -> Option<Place> {
    // SAFETY: the thread's number is libomp's, and the place is in its current task.
    unsafe {
        let thread = (LIBOMP.__kmpc_global_thread_num)(null());
        let can_be_resumed = POLLS_TASKS.get() == Some(&true)
            && (LIBOMP.__kmpc_omp_has_task_team)(thread)
            && is_in_explicit_task()?
            && (LIBOMP.omp_in_final)() == 0;
        let place = can_be_resumed.then(|| (LIBOMP.__kmpc_omp_get_target_async_handle_ptr)(thread));
        place.filter(|place| place.as_ref().is_some_and(|work| work.is_null()))
    }
}

extern "C" fn do_nothing(_thread: i32, _task: *mut Task) -> i32 {
    0
}

/// From a task's place to the task. It depends on libomp's build, so an empty task measures it.
static PLACE_TO_TASK: LazyLock<isize> = LazyLock::new(|| {
    const TIED: i32 = 1;
    // SAFETY: these are the calls that a compiler makes for `task if(0)`.
    unsafe {
        let thread = (LIBOMP.__kmpc_global_thread_num)(null());
        let task =
            (LIBOMP.__kmpc_omp_task_alloc)(null(), thread, TIED, size_of::<Task>(), 0, do_nothing);
        (LIBOMP.__kmpc_omp_task_begin_if0)(null(), thread, task);
        let place = (LIBOMP.__kmpc_omp_get_target_async_handle_ptr)(thread);
        let distance = task.byte_offset_from(place);
        (LIBOMP.__kmpc_omp_task_complete_if0)(null(), thread, task);
        distance
    }
});

/// libomp would destroy an unfinished task's `firstprivate` objects after every query. This keeps
/// their destructors from it until it is dropped.
pub struct WithheldDestructors(*mut Task, MaybeUninit<Routine>);

impl WithheldDestructors {
    /// # Safety
    /// The place is the current task's, and the result is dropped while that task runs or is queried.
    pub unsafe fn of(place: Place) -> Self {
        // SAFETY: the two lie in one allocation, which only the task's thread uses.
        unsafe {
            let task = place.byte_offset(*PLACE_TO_TASK).cast::<Task>();
            Self(task, (&raw mut (*task).destructors).replace(MaybeUninit::new(do_nothing)))
        }
    }
}

impl Drop for WithheldDestructors {
    fn drop(&mut self) {
        // SAFETY: its maker has promised that the task is still there.
        unsafe { (*self.0).destructors = self.1 };
    }
}

pub fn default_device() -> i32 {
    // SAFETY: it has no parameters.
    unsafe { (LIBOMP.omp_get_default_device)() }
}

/// Runs `work` as a target task, after the sibling tasks that it depends on.
pub fn spawn(mut dependences: Vec<Dependence>, work: impl FnOnce() + Send + 'static) {
    unsafe extern "C" fn run(_thread: i32, task: *mut Task) -> i32 {
        // SAFETY: `spawn` stored the work there, and a task runs once.
        unsafe { (*task).shareds.read()() };
        0
    }
    let (count, list) = (dependences.len() as i32, dependences.as_mut_ptr());
    let (task_size, shareds_size) = (size_of::<Task>(), size_of::<Work>());
    // SAFETY: libomp gives the task room for its shared data, and consumes the list in the call.
    unsafe {
        let thread = (LIBOMP.__kmpc_global_thread_num)(null());
        let allocate = LIBOMP.__kmpc_omp_target_task_alloc;
        let task = allocate(null(), thread, 0, task_size, shareds_size, run, -1);
        (*task).shareds.write(Box::new(work));
        (LIBOMP.__kmpc_omp_task_with_deps)(null(), thread, task, count, list, 0, null());
    }
}

/// Waits for the sibling tasks that a task with these dependences would wait for.
pub fn wait_for(dependences: &[Dependence]) {
    let mut list = dependences.to_vec();
    // SAFETY: the count is the list's.
    unsafe {
        let thread = (LIBOMP.__kmpc_global_thread_num)(null());
        let count = list.len() as i32;
        (LIBOMP.__kmpc_omp_wait_deps)(null(), thread, count, list.as_mut_ptr(), 0, null());
    }
}
