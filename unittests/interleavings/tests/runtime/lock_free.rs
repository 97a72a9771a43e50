//! The handle table and the symbol index.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use offload_abi::SymbolKind;
use offload_test_support::{Outcome, Trial, trials};

use crate::base::handle::{Kind, Table};
use crate::explore;
use crate::program::Index;

pub fn all() -> Vec<Trial> {
    trials![no_reader_outlasts_its_object, one_of_two_removers_wins, a_name_that_was_added_is_found]
}

fn open_table<T>() -> Arc<Table<T>> {
    Arc::new(Table::new(Kind::Event))
}

fn no_reader_outlasts_its_object() -> Outcome {
    explore(3000, || {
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
    explore(3000, || {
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
    explore(1500, || {
        // The ninth name makes the table grow.
        let name = |number: usize| format!("kernel_{number}").into_bytes();
        let shared = Arc::new((Index::default(), AtomicUsize::new(7)));
        (0..7).for_each(|number| _ = shared.0.push(&name(number), SymbolKind::KERNEL));
        let reader = thread::spawn({
            let shared = shared.clone();
            move || {
                let mut added = 0;
                while added < 10 {
                    thread::yield_now();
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
