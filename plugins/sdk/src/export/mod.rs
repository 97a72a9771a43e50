//! Serves the C table from the traits, inside a loadable plugin.
//!
//! # Safety
//! Every function here relies on the runtime keeping to `OffloadPlugin.h`: pointers are valid for
//! the call, and a handle is a live one of its type. A handle is a `Box` of the type that its
//! function names.

mod device;
mod module;
mod stream;

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use offload_abi::plugin::{PluginError, PluginTable, VERSION};

use crate::convert::bytes;
use crate::{Errc, Plugin, Result, error};

/// Makes a `cdylib` crate a loadable plugin. The expression gives the [`Plugin`](crate::Plugin),
/// and is evaluated when the runtime first lists its devices.
///
/// A panic in the plugin does not leave it: the call fails with `BACKEND_FAILURE` and the panic's
/// message.
///
/// ```
/// use offload_plugin_sdk::{Adapter, PlatformInfo, Plugin, Result, bail, export_plugin};
///
/// struct Acme;
///
/// impl Plugin for Acme {
///     fn platform(&self) -> PlatformInfo {
///         PlatformInfo { name: "Acme".into(), ..Default::default() }
///     }
///
///     fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
///         bail!(UNSUPPORTED, "no Acme card is plugged in")
///     }
/// }
///
/// export_plugin!(Acme);
/// ```
#[macro_export]
macro_rules! export_plugin {
    ($plugin:expr) => {
        #[unsafe(export_name = "olGetPluginTable")]
        extern "C" fn __offload_get_plugin_table(_: u32) -> *const ::std::ffi::c_void {
            $crate::__table_of(|| ::std::boxed::Box::new($plugin))
        }
    };
}

type Handle = *mut c_void;
type Create = fn() -> Box<dyn Plugin>;

/// Each shared library has its own copy of this crate, and so of these.
static CREATE: OnceLock<Create> = OnceLock::new();
static PLUGIN: OnceLock<Box<dyn Plugin>> = OnceLock::new();

#[doc(hidden)]
pub fn table_of(create: Create) -> *const c_void {
    CREATE.get_or_init(|| create);
    prepare_spawning();
    (&raw const TABLE).cast()
}

/// The first spawn in each copy of `std` calls `dlsym`. On a worker, that would wait for a `dlopen`
/// whose constructor waits for the worker. This one does the look-up and then fails for want of a stack.
fn prepare_spawning() {
    drop(std::thread::Builder::new().stack_size(isize::MAX as usize / 2).spawn(|| ()));
}

fn plugin() -> &'static dyn Plugin {
    PLUGIN.get_or_init(CREATE.get().expect("the table was asked for")).as_ref()
}

static TABLE: PluginTable = PluginTable {
    size: size_of::<PluginTable>() as u32,
    version: VERSION,
    list_adapters: Some(device::list_adapters),
    describe_adapter: Some(device::describe_adapter),
    check_image: Some(device::check_image),
    allocate: Some(device::allocate),
    deallocate: Some(device::deallocate),
    copy: Some(stream::copy),
    load: Some(module::load),
    unload: Some(release::<Box<dyn crate::Module>>),
    find_kernel: Some(module::find_kernel),
    launch: Some(stream::launch),
    describe_platform: Some(device::describe_platform),
    release_adapter: Some(release::<device::ListedAdapter>),
    open_device: Some(device::open_device),
    close_device: Some(release::<Box<dyn crate::Device>>),
    native_context: Some(device::native_context),
    pin: Some(device::pin),
    unpin: Some(device::unpin),
    locate: Some(device::locate),
    find_global: Some(module::find_global),
    list_symbols: Some(module::list_symbols),
    find_constructor: Some(module::find_constructor),
    find_destructor: Some(module::find_destructor),
    release_kernel: Some(release::<module::FoundKernel>),
    best_group_size: Some(module::best_group_size),
    max_cooperative_groups: Some(module::max_cooperative_groups),
    create_stream: Some(stream::create_stream),
    destroy_stream: Some(release::<Box<dyn crate::Stream>>),
    fill: Some(stream::fill),
    prefetch: Some(stream::prefetch),
    is_idle: Some(stream::is_idle),
    mark: Some(stream::mark),
    wait_for: Some(stream::wait_for),
    is_reached: Some(stream::is_reached),
    wait: Some(stream::wait),
    milliseconds_between: Some(stream::milliseconds_between),
    release_marker: Some(release::<std::sync::Arc<dyn crate::Marker>>),
    native_stream: Some(stream::native_stream),
    hold: Some(stream::hold),
    release_hold: Some(release::<Box<dyn crate::Hold>>),
    list_default_adapters: Some(device::list_default_adapters),
    is_captured: Some(stream::is_captured),
    wait_for_all_streams: Some(device::wait_for_all_streams),
    await_quiet: Some(device::await_quiet),
    renew_quiet_waits: Some(device::renew_quiet_waits),
    free_at_once: Some(device::free_at_once),
    available_memory: Some(device::available_memory),
    get_limit: Some(device::get_limit),
    set_limit: Some(device::set_limit),
};

fn into_handle<T>(object: T) -> Handle {
    Box::into_raw(Box::new(object)).cast()
}

/// # Safety
/// The handle came from [`into_handle`] for a `T`, and stays live for `'a`.
unsafe fn object<'a, T>(handle: Handle) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*handle.cast() }
}

unsafe extern "C" fn release<T>(handle: Handle) {
    // SAFETY: the table pairs each `T` with the function that made it, and this is its last use.
    or_default(|| drop(unsafe { Box::from_raw(handle.cast::<T>()) }));
}

/// The body of a function that cannot fail. The panic hook has told the cause.
fn or_default<T: Default>(body: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

/// The body of a function that can fail.
///
/// # Safety
/// `report` is the function's last parameter.
#[inline]
unsafe fn answer(report: *mut PluginError, body: impl FnOnce() -> Result<()>) -> Errc {
    let error = match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return Errc::SUCCESS,
        Ok(Err(error)) => error,
        Err(panic) => {
            let literal = panic.downcast_ref::<&str>().copied();
            let message = literal.or(panic.downcast_ref::<String>().map(String::as_str));
            error!(BACKEND_FAILURE, "the plugin panicked: {}", message.unwrap_or("no message"))
        }
    };
    // SAFETY: the runtime provides the room, which always holds at least the NUL.
    unsafe {
        let PluginError { details, capacity } = *report;
        let length = error.details().floor_char_boundary(capacity - 1);
        details.copy_from(error.details().as_ptr().cast(), length);
        details.add(length).write(0);
    }
    // An error with that code must not pass for a result.
    if error.code() == Errc::SUCCESS { Errc::BACKEND_FAILURE } else { error.code() }
}
