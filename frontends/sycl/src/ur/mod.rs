//! Unified Runtime's ABI, as oneAPI 2025.3 has it.
//!
//! The files in `declared` hold only declarations. Here they become Rust items, and in the test
//! `layout` assertions about `ur_api.h`. To follow another release, change them until that passes.

mod decode;
mod loader;
mod pointers;

use std::ffi::c_char;
use std::ops::{BitOr, RangeInclusive};
use std::sync::atomic::Ordering::Relaxed;

use crate::Address;
use crate::adapter::{ADAPTER, Adapter, Platform, VENDOR, Vendor};
use crate::command::{Command, Side, Window};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::graph::{CommandBuffer, CommandHandle};
use crate::kernel::{Argument, Kernel};
use crate::memory::{Access, Buffer, usm};
use crate::ol::AllocType;
use crate::program::Program;
use crate::queue::{Event, Queue, host_time};
use crate::value::Value;
use decode::{Appending, End, Ordered, buffer_side, rectangle};
use pointers::{Answer, Handle, In, Out, Text, bytes};

/// A `void *` that is not followed here.
type Pointer = Address;
/// A pointer or handle of any type, which makes no difference.
type Ignored = usize;
type Native = usize;
type Deleter = Option<unsafe extern "C" fn(Pointer)>;
type Logger = Option<unsafe extern "C" fn(LoggerLevel, *const c_char, Pointer)>;
type NativeCommand = Option<unsafe extern "C-unwind" fn(usize, Pointer)>;

macro_rules! values {
    ($($name:ident = $c_type:ident, $prefix:ident { $($value:ident = $number:expr,)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        #[allow(dead_code, reason = "only some are flags, and only some have ranges")]
        impl $name {
            $(pub const $value: Self = Self($number);)*

            /// Whether any of these flags is set.
            pub fn meets(self, flags: Self) -> bool {
                self.0 & flags.0 != 0
            }

            pub fn only(self, condition: bool) -> Self {
                if condition { self } else { Self(0) }
            }

            pub fn is_in(self, range: RangeInclusive<Self>) -> bool {
                (range.start().0..=range.end().0).contains(&self.0)
            }
        }

        impl BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl From<$name> for Value {
            fn from(value: $name) -> Self {
                value.0.into()
            }
        }
    )*};
}

macro_rules! structs {
    ($($name:ident = $c_type:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[repr(C)]
        #[allow(dead_code, non_snake_case, reason = "the fields are those of the header")]
        struct $name { $($field: $type,)* }
    )*};
}

/// Three runs of parameters recur at the end of a list, and each becomes one value: `answer` for a
/// query, `ordered` for a queue's command, and `appending` for a command buffer's.
///
/// A C++ exception from a native command passes through, so nothing is caught here.
macro_rules! functions {
    ($(
        $name:ident($($parameter:ident: $type:ty),*
            $(; answer $answer:ident)? $(; ordered $ordered:ident)? $(; appending $appending:ident)?
        ) => $body:expr;
    )*) => {$(
        #[allow(non_snake_case, unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C-unwind" fn $name(
            $($parameter: $type,)*
            $($answer: usize, value: Pointer, size: Out<usize>,)?
            $($ordered: u32, events: In<Handle<Event>>, event: Out<Handle<Event>>,)?
            $(
                $appending: u32, points: In<u32>, event_count: u32, _: Ignored,
                point: Out<u32>, signal: Out<Handle<Event>>, command: Out<Handle<CommandHandle>>,
            )?
        ) -> Status {
            // SAFETY: the caller's pointers and counts are as ur_api.h asks.
            let outcome: Result = (|| unsafe {
                $(let $answer = Answer::new($answer, value, size);)?
                $(let $ordered = Ordered::new(events.handles($ordered)?, event);)?
                $(
                    ensure!(event_count == 0 && !signal.is_wanted(), ERROR_UNSUPPORTED_FEATURE);
                    let $appending = Appending::new(points.list($appending)?, point, command);
                )?
                $body
            })();
            outcome.map_or_else(|error| ADAPTER.report(error), |()| Status::SUCCESS)
        }
    )*};
}

/// An entry of a table.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(*const ());

// SAFETY: it is the address of code.
unsafe impl Sync for Function {}

/// C's callers take their arguments away again, so this serves for any signature.
extern "C" fn unsupported() -> Status {
    Status::ERROR_UNSUPPORTED_FEATURE
}

macro_rules! entry {
    ($name:ident) => {
        Function($name as *const ())
    };
    ($name:ident unsupported) => {
        Function(unsupported as *const ())
    };
}

macro_rules! tables {
    ($($getter:ident { $($name:ident $(($lack:ident))?,)* })*) => {
        /// `ur_dditable_t`: all tables, one after another.
        pub static TABLES: &[Function] = &[$($(entry!($name $($lack)?),)*)*];

        /// Each table's getter, and its functions.
        const NAMES: &[(&str, &[&str])] = &[$((stringify!($getter), &[$(stringify!($name)),*])),*];

        /// Defines the functions by which the loader gets the tables, for a vendor's GPUs.
        #[macro_export]
        macro_rules! export_tables {
            ($vendor:expr) => {$(
                #[unsafe(no_mangle)]
                unsafe extern "C" fn $getter(version: u32, table: *mut usize) -> $crate::Status {
                    // SAFETY: the loader passes its table of that name.
                    unsafe { $crate::export_table($vendor, stringify!($getter), version, table) }
                }
            )*};
        }
    };
}

include!("declared/values.rs");
include!("declared/structs.rs");
include!("declared/objects.rs");
include!("declared/code.rs");
include!("declared/commands.rs");
include!("declared/tables.rs");

/// # Safety
/// The table is null, or is the calling loader's for that getter.
pub unsafe fn export_table(
    vendor: Vendor,
    getter: &str,
    version: u32,
    table: *mut usize,
) -> Status {
    if table.is_null() {
        return Status::ERROR_INVALID_NULL_POINTER;
    }
    let index = NAMES.iter().position(|&(name, _)| name == getter).expect("it is a getter");
    let start: usize = NAMES[..index].iter().map(|(_, functions)| functions.len()).sum();
    if !loader::is_known(ApiVersion(version), table.wrapping_sub(start) as Address, start == 0) {
        return Status::ERROR_UNSUPPORTED_VERSION;
    }
    VENDOR.get_or_init(|| vendor);
    let functions = &TABLES[start..][..NAMES[index].1.len()];
    // SAFETY: a loader with exactly our functions has a place for each of them.
    unsafe {
        table.cast::<Function>().copy_from_nonoverlapping(functions.as_ptr(), functions.len())
    };
    Status::SUCCESS
}
