//! Asks early for the memory that the processor would not see coming.

use super::chunks::ROUNDS_IN_A_TURN;
use super::code::{put, value};
use super::{Variable, Writer};
use crate::host::lockstep::graph::{I64, Id};
use crate::host::lockstep::{Layout, estimate};

const CACHE_LINE: u64 = 64;

impl Writer<'_> {
    /// For a load or store whose lanes take `bytes` from `base` on. A wrong address does no harm.
    pub(super) fn prefetch(&mut self, id: Id, base: &str, bytes: u64) {
        if estimate::global_address(&self.plan.kernel, id).is_none() || bytes > 8 * CACHE_LINE {
            return;
        }
        let innermost = self.region().places[self.block].loops.last();
        let distance = if innermost.is_some_and(|head| self.turns().contains(head)) {
            // The chunk's next turn will be as far on as its rounds have been apart.
            let now = value!(self, "ptrtoint ptr {base} to i64");
            let before = value!(self, "freeze i64 {}", self.read(Variable::Previous(id), &I64));
            self.assign(Variable::Previous(id), &I64, &now);
            value!(self, "mul i64 {}, {ROUNDS_IN_A_TURN}", value!(self, "sub i64 {now}, {before}"))
        } else if self.version.variant.layout == Layout::WholeRows && self.plan.has_rows {
            // A tile has too many rows to follow. Those of the next groups usually lie beside them.
            (2 * bytes).to_string()
        } else {
            return;
        };
        let ahead = value!(self, "getelementptr i8, ptr {base}, i64 {distance}");
        for offset in (0..bytes).step_by(CACHE_LINE as usize) {
            let line = value!(self, "getelementptr i8, ptr {ahead}, i64 {offset}");
            put!(self, "call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)");
        }
    }
}
