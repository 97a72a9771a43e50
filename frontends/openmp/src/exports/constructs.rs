//! What the compiler calls for a construct.
//!
//! With `nowait` or `depend` it wraps the call in a task of libomp's. So the `nowait` forms' further
//! parameters, for dependences, are never used.

use std::ffi::c_void;

use crate::abi::{
    Convention, Item, ItemArrays, KernelArguments, Location, MapType, Mapper, SourceText,
};
use crate::error::Result;
use crate::job::{self, Construct, Job};
use crate::observe::Kind;
use crate::{Address, devices, exports};

/// What is passed for the teams of a region that has no `teams` construct.
pub(super) const NO_TEAMS: i32 = -1;

/// Runs a job unless the construct falls back to the host, and says whether it did.
#[inline]
fn on_device(construct: Construct, number: i64, start: impl FnOnce(&mut Job) -> Result) -> bool {
    let run = || {
        let Some(device) = devices::for_construct(number)? else { return Ok(false) };
        let mut job = Job::new(device, construct)?;
        start(&mut job)?;
        job.finish().map(|()| true)
    };
    run().unwrap_or_else(|error| construct.fail(error))
}

/// # Safety
/// The arrays and their count are the compiler's.
pub(super) unsafe fn data(construct: Construct, number: i64, count: u32, arrays: ItemArrays) {
    // SAFETY: the caller's promise is the same.
    on_device(construct, number, |job| unsafe { job.start_data(&arrays, count) });
}

/// A result other than zero makes the program run the region on the host.
///
/// # Safety
/// The arguments are the compiler's for this region.
#[inline]
pub(super) unsafe fn region(
    location: Option<&'static Location>,
    number: i64,
    teams: i32,
    id: Address,
    arguments: *const KernelArguments,
) -> i32 {
    // SAFETY: the arguments always start with their version, and then have the known form.
    let known = unsafe { Convention::of_version(*arguments.cast()).map(|_| &*arguments) };
    let is_nowait = known.as_ref().is_ok_and(|known| known.flags & KernelArguments::NOWAIT != 0);
    let construct = Construct { kind: Kind::Region, is_nowait, location };
    // SAFETY: the caller's promise is the same.
    let has_run = on_device(construct, number, |job| unsafe {
        job.start_region(id, teams != NO_TEAMS, known?)
    });
    (!has_run).into()
}

macro_rules! data_constructs {
    ($($name:ident: $kind:ident, $is_nowait:literal;)*) => {
        exports! {$(
            fn $name(
                location: Option<&'static Location>,
                number: i64,
                count: u32,
                bases: *mut Address,
                starts: *const Address,
                sizes: *const usize,
                kinds: *const MapType,
                names: *const SourceText,
                mappers: *const Option<Mapper>,
            ) {
                let construct = Construct { kind: Kind::$kind, is_nowait: $is_nowait, location };
                let arrays = ItemArrays { bases, starts, sizes, kinds, names, mappers };
                // SAFETY: the compiler is the caller.
                unsafe { data(construct, number, count, arrays) };
            }
        )*}
    };
}

data_constructs! {
    __tgt_target_data_begin_mapper: Enter, false;
    __tgt_target_data_begin_nowait_mapper: Enter, true;
    __tgt_target_data_end_mapper: Exit, false;
    __tgt_target_data_end_nowait_mapper: Exit, true;
    __tgt_target_data_update_mapper: Update, false;
    __tgt_target_data_update_nowait_mapper: Update, true;
}

macro_rules! regions {
    ($($name:ident)*) => {
        exports! {$(
            fn $name(
                location: Option<&'static Location>,
                number: i64,
                teams: i32,
                _threads: i32,
                id: Address,
                arguments: *const KernelArguments,
            ) -> i32 {
                // SAFETY: the compiler is the caller.
                unsafe { region(location, number, teams, id, arguments) }
            }
        )*}
    };
}

regions!(__tgt_target_kernel __tgt_target_kernel_nowait);

exports! {
    fn __tgt_target_nowait_query(place: &mut *mut c_void) {
        // SAFETY: libomp passes the place that a job has filled, from one thread at a time.
        unsafe { job::poll(place) };
    }

    fn __tgt_mapper_num_components(items: &Vec<Item>) -> usize {
        items.len()
    }

    fn __tgt_push_mapper_component(
        items: &mut Vec<Item>,
        base: Address,
        start: Address,
        size: usize,
        kind: MapType,
        name: SourceText,
    ) {
        items.push(Item { base, start, size, kind, name });
    }
}
