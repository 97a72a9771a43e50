//! Loads and stores whose addresses or values differ among lanes.

use super::Writer;
use super::code::{constants, element, integer, length, mangled, put, value, widened};
use super::lines::{Line, Precision};
use super::masks::ALL;
use crate::cpu::lockstep::graph::{I32, Id, Kind, POINTER, root};
use crate::cpu::lockstep::shape::offset_stride;
use crate::cpu::lockstep::{Layout, estimate};
use crate::ir::Type;

/// Lanes up to this many values and bytes apart are loaded with the gaps between them.
const WIDEST_SPREAD: u64 = 8;
const WIDEST_STRIDE: u64 = 32;
const CACHE_LINE: u64 = 64;

impl Writer<'_> {
    /// Whole vectors reach past the ends of a variable, so LLVM must not know which it is.
    pub(super) fn shared_address(&mut self, variable: &str) -> String {
        let address =
            self.prepare("", format!("call ptr @llvm.threadlocal.address.p0(ptr {variable})"));
        self.prepare("", format!(r#"call ptr asm "", "=r,0"(ptr {address}) nounwind memory(none)"#))
    }

    /// That of the chunk's first lane. Chunks that run to their end one by one share the memory.
    pub(super) fn local_address(&mut self, number: usize) -> String {
        let local = &self.plan.kernel.locals[number];
        let ty = format!("[{} x i8]", local.size * u64::from(self.width));
        let is_kept = self.plan.has_barriers() || self.takes_turns;
        let (copies, align) = (if is_kept { self.most_chunks() } else { 1 }, local.align.max(64));
        let all = self.prepare(
            &format!("local {number}"),
            format!("alloca [{copies} x {ty}], align {align}"),
        );
        if is_kept {
            value!(self, "getelementptr {ty}, ptr {all}, i64 {}", self.chunk.index)
        } else {
            all
        }
    }

    pub(super) fn load(&mut self, id: Id, align: u64) -> String {
        let (ty, address) = (&self.nodes[id].ty, self.nodes[id].args[0]);
        let (wide, size, mask) = (widened(ty, self.width), ty.stored_size(), self.mask.clone());
        let is_spread = |stride: u64| {
            stride.is_multiple_of(size) && stride / size <= WIDEST_SPREAD && stride <= WIDEST_STRIDE
        };
        let is_whole = mask == ALL || self.may_overreach(address, ty);
        let is_masked = !is_whole && self.has_masked_access(ty);
        let may_be_full = !self.is_partial;
        let suits = |stride: i64| match u64::try_from(stride) {
            Ok(0) => true,
            Ok(stride) if stride == size && (is_whole || is_masked) => true,
            Ok(stride) => may_be_full && (stride == size || is_spread(stride)),
            Err(_) => false,
        };
        let Some(Line { base, stride, mut holds }) = self.address_line(address, ty, suits) else {
            return self.gather(id, align);
        };
        if mask != ALL && stride != 0 && !(stride as u64 == size && (is_whole || is_masked)) {
            let is_full = value!(self, "icmp eq i{} {mask}, {ALL}", self.width);
            holds = self.both(&holds, &is_full);
        }
        if stride != 0 {
            self.prefetch(id, &base, stride as u64 * u64::from(self.width));
        }
        let together = |this: &mut Self| match stride as u64 / size {
            0 => {
                let value = value!(this, "load {ty}, ptr {base}, align {align}");
                this.splat(ty, &value)
            }
            1 if is_masked => value!(
                this,
                "call {wide} @llvm.masked.load.{}.p0(ptr {base}, i32 {}, {}, {wide} zeroinitializer)",
                mangled(&wide),
                common_alignment(align, size),
                this.mask_operand(ty, &mask)
            ),
            1 => value!(this, "load {wide}, ptr {base}, align {}", common_alignment(align, size)),
            spread => this.load_spread(ty, &base, spread),
        };
        // The loop is less code than a gather.
        let is_rare = self.is_nearly_linear(address);
        self.usually(&holds, &wide, together, |this| {
            if is_rare { this.for_each_lane(id) } else { this.gather(id, align) }
        })
    }

    /// Takes every so many values from two loads, which end at the first lane's and the last's.
    fn load_spread(&mut self, ty: &Type, base: &str, spread: u64) -> String {
        let (width, count) = (u64::from(self.width), length(ty));
        let (half, skipped) = (width * spread / 2, spread - 1);
        let part = Type::Vector(half * count, element(ty).clone().into());
        let middle = value!(
            self,
            "getelementptr i8, ptr {base}, i64 {}",
            (half - skipped) * ty.stored_size()
        );
        let [low, high] = [base, &middle].map(|at| value!(self, "load {part}, ptr {at}, align 1"));
        let places =
            (0..width).map(|lane| lane * spread + if lane < width / 2 { 0 } else { skipped });
        self.shuffle(&part, &low, &high, places.flat_map(|at| at * count..(at + 1) * count))
    }

    pub(super) fn store(&mut self, id: Id, align: u64) -> String {
        let [address, stored] = self.nodes[id].args[..] else {
            unreachable!("a store has two operands")
        };
        let ty = &self.nodes[stored].ty;
        let (wide, size, mask) = (widened(ty, self.width), ty.stored_size(), self.mask.clone());
        if self.shapes[address].is_uniform() {
            let value = self.in_last_lane(stored);
            let address = self.scalar(address);
            return self.on_scalars(id, &[address, value], true);
        }
        let (may_overreach, has_masked) =
            (self.may_overreach(address, ty), self.has_masked_access(ty));
        let may_be_one = may_overreach || has_masked || !self.is_partial;
        let suits =
            |stride| if stride == size as i64 { may_be_one } else { mask == ALL && stride != 0 };
        let Some(Line { base, stride, mut holds }) = self.address_line(address, ty, suits) else {
            return self.scatter(id, align);
        };
        let (values, common) = (self.vector(stored), common_alignment(align, size));
        if stride != size as i64 {
            let apart = |this: &mut Self| this.store_apart(ty, &values, &base, stride, align);
            return self.usually(&holds, &Type::Void, apart, |this| this.for_each_lane(id));
        }
        self.prefetch(id, &base, size * u64::from(self.width));
        let place = format!("ptr {base}, align {common}");
        let whole =
            |this: &mut Self| this.result(&Type::Void, &format!("store {wide} {values}, {place}"));
        let masked = |this: &mut Self| {
            let (name, lanes) = (mangled(&wide), this.mask_operand(ty, &mask));
            put!(
                this,
                "call void @llvm.masked.store.{name}.p0({wide} {values}, ptr {base}, i32 {common}, {lanes})"
            );
            String::new()
        };
        let merged = |this: &mut Self| {
            // LLVM would make a masked store of a plain load here.
            let old = value!(this, "load volatile {wide}, {place}");
            put!(this, "store {wide} {}, {place}", this.blend(ty, &mask, &values, &old));
            String::new()
        };
        let is_full = if mask == ALL {
            "true".into()
        } else {
            value!(self, "icmp eq i{} {mask}, {ALL}", self.width)
        };
        if !may_overreach && !has_masked {
            holds = self.both(&holds, &is_full);
        }
        let together = |this: &mut Self| match this.machine.level {
            _ if mask == ALL || (!may_overreach && !has_masked) => whole(this),
            4 if has_masked => masked(this),
            _ if may_overreach => merged(this),
            _ if this.is_partial => masked(this),
            _ => this.usually(&is_full, &Type::Void, whole, masked),
        };
        self.usually(&holds, &Type::Void, together, |this| this.scatter(id, align))
    }

    /// A tile has too many rows for the processor to follow. Those of the next groups usually lie
    /// beside them, and a wrong address does no harm.
    fn prefetch(&mut self, id: Id, base: &str, bytes: u64) {
        let is_tile = self.version.variant.layout == Layout::WholeRows && self.plan.has_rows;
        if is_tile
            && bytes <= 2 * CACHE_LINE
            && estimate::global_address(&self.plan.kernel, id).is_some()
        {
            for offset in (2 * bytes..3 * bytes).step_by(CACHE_LINE as usize) {
                let line = value!(self, "getelementptr i8, ptr {base}, i64 {offset}");
                put!(self, "call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 3, i32 1)");
            }
        }
    }

    /// Stores every lane's value by itself, without a loop.
    fn store_apart(
        &mut self,
        ty: &Type,
        values: &str,
        base: &str,
        stride: i64,
        align: u64,
    ) -> String {
        let (wide, count) = (widened(ty, self.width), length(ty));
        for lane in 0..u64::from(self.width) {
            let value = match ty {
                Type::Vector(..) => {
                    self.shuffle(&wide, values, "poison", lane * count..(lane + 1) * count)
                }
                _ => value!(self, "extractelement {wide} {values}, i64 {lane}"),
            };
            let place = value!(
                self,
                "getelementptr i8, ptr {base}, i64 {}",
                stride.wrapping_mul(lane as i64)
            );
            put!(self, "store {ty} {value}, ptr {place}, align {align}");
        }
        String::new()
    }

    /// The line of an address, if its stride is one that `suits`.
    fn address_line(
        &mut self,
        address: Id,
        ty: &Type,
        suits: impl Fn(i64) -> bool,
    ) -> Option<Line> {
        let is_plain = element(ty).scalar().bits().is_power_of_two() && ty.scalar().bits() >= 8;
        self.version.strides[address].filter(|&stride| is_plain && suits(stride))?;
        let origin = self.origin(address).filter(|_| self.shapes[address].stride().is_none());
        let precision = if origin.is_some() { Precision::Low32 } else { Precision::All };
        let mut line = self.line(address, precision).filter(|line| suits(line.stride))?;
        if let Some(origin) = origin {
            let origin = self.scalar(origin);
            let [to, from] =
                [&line.base, &origin].map(|it| value!(self, "ptrtoint ptr {it} to i32"));
            line.base = value!(
                self,
                "getelementptr i8, ptr {origin}, i32 {}",
                value!(self, "sub i32 {to}, {from}")
            );
        }
        Some(line)
    }

    /// The shared or local variable that an address is in. The offset into that fits 32 bits.
    fn origin(&self, mut address: Id) -> Option<Id> {
        while let Kind::Offset(_) = self.nodes[address].kind {
            address = self.nodes[address].args[0];
        }
        matches!(self.nodes[address].kind, Kind::Shared(_) | Kind::Local(_)).then_some(address)
    }

    /// Whether what lies under the inactive lanes of a line is memory that no other thread uses.
    fn may_overreach(&self, address: Id, ty: &Type) -> bool {
        match *root(self.nodes, address) {
            Kind::Shared(_) => {
                ty.stored_size() * u64::from(self.width) <= offload_cpu_image::OVERREACH as u64
            }
            Kind::Local(local) => {
                let element = self.plan.kernel.locals[local].element.map(|size| size as i64);
                element.is_some() && element == self.shapes[address].stride()
            }
            _ => false,
        }
    }

    fn has_masked_access(&self, ty: &Type) -> bool {
        match self.machine.level {
            4 => ty.scalar().bits() <= 64,
            3 => matches!(ty.scalar().bits(), 32 | 64),
            _ => false,
        }
    }

    fn has_gather(&self, ty: &Type) -> bool {
        self.machine.level >= 3
            && !matches!(ty, Type::Vector(..))
            && matches!(ty.scalar().bits(), 32 | 64)
    }

    fn gather(&mut self, id: Id, align: u64) -> String {
        let (ty, address) = (&self.nodes[id].ty, self.nodes[id].args[0]);
        if !self.has_gather(ty) {
            return self.for_each_lane(id);
        }
        let (wide, width) = (widened(ty, self.width), self.width);
        value!(
            self,
            "call {wide} @llvm.masked.gather.{}.v{width}p0({}, i32 {align}, {}, {wide} zeroinitializer)",
            mangled(&wide),
            self.addresses(address),
            self.mask_operand(ty, &self.mask.clone())
        )
    }

    fn scatter(&mut self, id: Id, align: u64) -> String {
        let [address, stored] = self.nodes[id].args[..] else {
            unreachable!("a store has two operands")
        };
        let ty = &self.nodes[stored].ty;
        if self.machine.level < 4 || !self.has_gather(ty) || self.is_nearly_linear(address) {
            return self.for_each_lane(id);
        }
        let (wide, width) = (widened(ty, self.width), self.width);
        put!(
            self,
            "call void @llvm.masked.scatter.{}.v{width}p0({wide} {}, {}, i32 {align}, {})",
            mangled(&wide),
            self.vector(stored),
            self.addresses(address),
            self.mask_operand(ty, &self.mask.clone())
        );
        String::new()
    }

    /// Every lane's address, with the type. With offsets of 32 bits, a gather takes twice as many.
    fn addresses(&mut self, address: Id) -> String {
        let pointers = widened(&POINTER, self.width);
        let (mut at, offsets_type) = (address, widened(&I32, self.width));
        let mut terms = Vec::new();
        while let (&Kind::Offset(bytes), true) =
            (&self.nodes[at].kind, self.known.deferred.contains_key(&at))
        {
            terms.push((
                self.nodes[at].args[1],
                offset_stride(&self.plan.kernel, at, bytes, self.width),
            ));
            at = self.nodes[at].args[0];
        }
        let (Some(_), Some(stride)) = (self.origin(address), self.shapes[at].stride()) else {
            return format!("{pointers} {}", self.vector(address));
        };
        let steps =
            constants("i32", (0..self.width).map(|lane| stride.wrapping_mul(lane.into()) as i32));
        let mut offsets = value!(self, "add {steps}, zeroinitializer");
        for (index, bytes) in terms {
            let index = self.vector(index);
            let index = value!(
                self,
                "trunc {} {index} to {offsets_type}",
                widened(&integer(64), self.width)
            );
            let term = value!(self, "mul {offsets_type} {index}, splat (i32 {})", bytes as i32);
            offsets = value!(self, "add {offsets_type} {offsets}, {term}");
        }
        // The sum so far may be far from the variable, so the offsets are taken from that.
        let origin = self.scalar(self.origin(address).expect("it has just been found"));
        let [to, from] =
            [self.scalar(at), origin.clone()].map(|it| value!(self, "ptrtoint ptr {it} to i32"));
        let start = value!(self, "sub i32 {to}, {from}");
        let offsets = value!(self, "add {offsets_type} {offsets}, {}", self.splat(&I32, &start));
        format!(
            "{pointers} {}",
            value!(self, "getelementptr i8, ptr {origin}, {offsets_type} {offsets}")
        )
    }
}

/// What a line's first address is aligned to, if an active lane's is aligned to `align`.
fn common_alignment(align: u64, stride: u64) -> u64 {
    align.min(1 << stride.trailing_zeros())
}
