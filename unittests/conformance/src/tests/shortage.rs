//! A simulated GPU whose memory has all been freed, but is held by a host function's queue.

use crate::prelude::*;

pub const TESTS: &[Test] =
    tests![Library: allocation_names_the_host_function_that_holds_memory: Alone];

fn allocation_names_the_host_function_that_holds_memory() {
    needs_additions();
    ok!(olInit());
    let d = &devices()[0];
    let (queue, most) = (d.queue(), d.info::<u64>(DeviceInfo::GLOBAL_MEM_SIZE) as usize / 4 * 3);
    let (gate, doomed) = (queue.block(), d.alloc::<u8>(DEVICE, most));
    queue.fill(&doomed.slice(0, 1), &[0xee]);
    doomed.free();
    fails!(OUT_OF_RESOURCES, olMemAlloc(d.handle, DEVICE, most, unused()))
        .mentions(&["host function"]);

    gate.open();
    queue.sync();
    let again = d.alloc::<u8>(DEVICE, most);
    // A host function that ends in time is waited for.
    queue.call(|| thread::sleep(Duration::from_millis(500)));
    queue.fill(&again.slice(0, 1), &[0xee]);
    again.free();
    let last = d.alloc::<u8>(DEVICE, most);
    last.slice(0, 1).write(&[1]);
    queue.sync();
    assert_eq!(last.slice(0, 1).read(), [1]);
}
