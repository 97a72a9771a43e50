//! Memory that a graph allocates and does not free. Each launch lends it to the program, at the same
//! address, and the program's free only gives it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use offload_client as ol;
use parking_lot::Mutex;

use crate::abi::Address;
use crate::memory::Block;
use crate::pool;

/// It is freed once neither a graph nor the program has it.
pub struct Lent(Block);

static WITH_PROGRAM: Mutex<BTreeMap<Address, Arc<Lent>>> = Mutex::new(BTreeMap::new());

impl Lent {
    /// The program has the block already, from the capture.
    pub fn new(block: Block) -> Arc<Self> {
        let lent = Arc::new(Self(block));
        WITH_PROGRAM.lock().insert(block.start, lent.clone());
        lent
    }

    pub fn lend(self: &Arc<Self>) {
        if WITH_PROGRAM.lock().insert(self.0.start, self.clone()).is_none() {
            pool::note_use(&self.0);
            self.0.enter();
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let _ = ol::free(self.0.start);
    }
}

/// Whether it was a graph's.
pub fn take_back(start: Address) -> bool {
    let lent = WITH_PROGRAM.lock().remove(&start);
    lent.is_some()
}
