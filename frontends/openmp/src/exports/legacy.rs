//! The entry points of older compilers, which generators of code and programs that map memory by
//! hand still call. As under LLVM, the `nowait` forms wait.

use std::ptr::null;

use super::constructs::{NO_TEAMS, data, region};
use crate::abi::{ItemArrays, KernelArguments, Location, MapType, Mapper, SourceText};
use crate::job::Construct;
use crate::observe::Kind;
use crate::{Address, exports};

macro_rules! data_constructs {
    ($($name:ident: $kind:ident;)*) => {
        exports! {$(
            fn $name(
                number: i64,
                count: u32,
                bases: *mut Address,
                starts: *const Address,
                sizes: *const usize,
                kinds: *const MapType,
            ) {
                let construct = Construct { kind: Kind::$kind, is_nowait: false, location: None };
                let arrays = ItemArrays { bases, starts, sizes, kinds, names: null(), mappers: null() };
                // SAFETY: the caller keeps the compiler's contract.
                unsafe { data(construct, number, count, arrays) };
            }
        )*}
    };
}

data_constructs! {
    __tgt_target_data_begin: Enter;
    __tgt_target_data_begin_nowait: Enter;
    __tgt_target_data_end: Exit;
    __tgt_target_data_end_nowait: Exit;
    __tgt_target_data_update: Update;
    __tgt_target_data_update_nowait: Update;
}

/// The parameters in brackets are those that only some forms have.
macro_rules! regions {
    ($([$($location:ident $names:ident $mappers:ident)?] [$($teams:ident $threads:ident)?] $name:ident;)*) => {
        exports! {$(
            fn $name(
                $($location: Option<&'static Location>,)?
                number: i64,
                id: Address,
                count: u32,
                bases: *mut Address,
                starts: *const Address,
                sizes: *const usize,
                kinds: *const MapType,
                $($names: *const SourceText, $mappers: *const Option<Mapper>,)?
                $($teams: i32, $threads: i32,)?
            ) -> i32 {
                let (location, names, mappers) =
                    [$(($location, $names, $mappers),)? (None, null(), null())][0];
                let (teams, threads) = [$(($teams, $threads),)? (NO_TEAMS, 0)][0];
                let arguments = KernelArguments {
                    version: KernelArguments::WITHOUT_ENVIRONMENT,
                    count,
                    items: ItemArrays { bases, starts, sizes, kinds, names, mappers },
                    trip_count: 0,
                    flags: 0,
                    teams: [teams, 1, 1],
                    threads: [threads, 1, 1],
                    dynamic_shared: 0,
                };
                // SAFETY: the caller keeps the compiler's contract.
                unsafe { region(location, number, teams, id, &arguments) }
            }
        )*}
    };
}

regions! {
    [] [] __tgt_target;
    [] [] __tgt_target_nowait;
    [location names mappers] [] __tgt_target_mapper;
    [location names mappers] [] __tgt_target_nowait_mapper;
    [] [teams threads] __tgt_target_teams;
    [] [teams threads] __tgt_target_teams_nowait;
    [location names mappers] [teams threads] __tgt_target_teams_mapper;
    [location names mappers] [teams threads] __tgt_target_teams_nowait_mapper;
}

exports! {
    // A trip count is only a hint, which LLVM ignores in this form too.
    fn __kmpc_push_target_tripcount(_number: i64, _count: u64) {}

    fn __kmpc_push_target_tripcount_mapper(_location: Address, _number: i64, _count: u64) {}

    // As in LLVM, only the requirements in a program's offload entries count.
    fn __tgt_register_requires(_mask: i64) {}
}
