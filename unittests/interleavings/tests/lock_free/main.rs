//! The handle table and the symbol index, each under thousands of random schedules.
//! Shuttle explores interleavings, not weak memory orderings.

#![allow(dead_code, unused_imports, reason = "the tests use only part of the runtime's modules")]

extern crate std as parking_lot;

macro_rules! thread_local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {$(
        static $name: std::LocalKey<$type> = {
            std::shuttle::thread_local!(static INNER: $type = $value);
            std::LocalKey(&INNER)
        };
    )*};
}

#[path = "../../../../offload-api/runtime/src/base/handle/mod.rs"]
mod handle;
#[path = "../../../../offload-api/runtime/src/program/index.rs"]
mod index;

mod base {
    pub(crate) use crate::handle;

    pub mod patience {
        pub fn wait_until(mut is_done: impl FnMut() -> bool) {
            while !is_done() {
                std::thread::yield_now();
            }
        }
    }
}

mod lock {
    pub type Mutex<T> = std::Mutex<T>;
}

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use handle::{Kind, Table};
use offload_abi::SymbolKind;
use offload_test_support::{Outcome, run, trials};

fn main() -> ExitCode {
    run(trials![
        no_reader_outlasts_its_object,
        one_of_two_removers_wins,
        a_name_that_was_added_is_found,
    ])
}

fn explore(scenario: fn()) -> Outcome {
    // The modules' statics cannot serve two schedulers at once.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    std::shuttle::check_random(scenario, 3000);
    Ok(())
}

fn open_table<T>() -> Arc<Table<T>> {
    Arc::new(Table::new(Kind::Event))
}

fn no_reader_outlasts_its_object() -> Outcome {
    explore(|| {
        let table = open_table();
        let is_removed = Arc::new(AtomicBool::new(false));
        let handle = table.insert(is_removed.clone()).unwrap();
        let readers = [(); 2].map(|()| {
            let table = table.clone();
            thread::spawn(move || {
                table.peek(handle, |is_removed| assert!(!is_removed.load(SeqCst)))
            })
        });
        table.remove(handle).unwrap();
        is_removed.store(true, SeqCst);
        // It takes the same slot, and must never be seen through the old handle.
        assert_ne!(table.insert(Arc::new(AtomicBool::new(true))).unwrap(), handle);
        readers.into_iter().for_each(|reader| _ = reader.join().unwrap());
    })
}

fn one_of_two_removers_wins() -> Outcome {
    explore(|| {
        let table = open_table();
        let handle = table.insert(Arc::new(7)).unwrap();
        let removers = [(); 2].map(|()| {
            let table = table.clone();
            thread::spawn(move || table.remove(handle).ok().map(|object| *object))
        });
        let taken: Vec<_> = removers.into_iter().filter_map(|it| it.join().unwrap()).collect();
        assert_eq!(taken, [7]);
    })
}

fn a_name_that_was_added_is_found() -> Outcome {
    explore(|| {
        // The ninth name makes the table grow.
        let name = |number: usize| format!("kernel_{number}").into_bytes();
        let shared = Arc::new((index::Index::default(), AtomicUsize::new(7)));
        (0..7).for_each(|number| _ = shared.0.push(&name(number), SymbolKind::KERNEL));
        let reader = thread::spawn({
            let shared = shared.clone();
            move || {
                let mut added = 0;
                while added < 10 {
                    added = shared.1.load(SeqCst);
                    let find = |number| shared.0.find_if_open(&name(number), SymbolKind::KERNEL);
                    assert_eq!([find(0), find(added - 1)], [Some(0), Some(added - 1)]);
                    assert!(find(added).is_none_or(|number| number == added));
                }
            }
        });
        for number in 7..10 {
            shared.0.push(&name(number), SymbolKind::KERNEL);
            shared.1.store(number + 1, SeqCst);
        }
        reader.join().unwrap();
    })
}
