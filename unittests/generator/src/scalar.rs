//! The scalar types and C's arithmetic on them.
//!
//! A value is a `u64`: an integer extended by its sign or by zeros, or the bits of an `f64`.

/// Why a launch has no single right result.
pub type Invalid = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    Pointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Ty {
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::Pointer => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn unsigned(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            Self::I32 => Self::U32,
            Self::I64 => Self::U64,
            other => other,
        }
    }

    /// The integer of this type that has the same low bits.
    pub fn wrap(self, value: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((value << spare) as i64 >> spare) as u64
        } else {
            value << spare >> spare
        }
    }

    pub fn number(self, value: u64) -> i128 {
        if self.is_signed() { (value as i64).into() } else { value.into() }
    }

    /// The value whose bytes in memory are the low ones of `bits`.
    pub fn decode(self, bits: u64) -> u64 {
        match self {
            Self::F32 => f64::from(f32::from_bits(bits as u32)).to_bits(),
            _ => self.wrap(bits),
        }
    }

    pub fn encode(self, value: u64) -> u64 {
        match self {
            Self::F32 => (f64::from_bits(value) as f32).to_bits().into(),
            _ => value,
        }
    }

    /// Accepts multiples of 1/256 that are too small for rounding, so that fusing changes nothing.
    pub fn exact(self, number: f64) -> Result<u64, Invalid> {
        let limit = if self == Self::F32 { 1u64 << 16 } else { 1 << 36 };
        let is_exact = number.abs() < limit as f64 && (number * 256.0).fract() == 0.0;
        is_exact.then(|| number.to_bits()).ok_or("a floating-point result may be rounded")
    }

    pub fn convert(self, value: u64, to: Self) -> Result<u64, Invalid> {
        let float = f64::from_bits(value);
        match (self.is_float(), to) {
            (true, Self::Bool) => Ok((float != 0.0).into()),
            (false, Self::Bool) => Ok((value != 0).into()),
            (true, Self::F32 | Self::F64) => to.exact(float),
            (false, Self::F32 | Self::F64) => to.exact(self.number(value) as f64),
            (true, _) => to.holding(float as i128).ok_or("a conversion is out of range"),
            (false, _) => Ok(to.wrap(value)),
        }
    }

    fn holding(self, number: i128) -> Option<u64> {
        Some(self.wrap(number as u64)).filter(|&value| self.number(value) == number)
    }
}

impl Op {
    /// Types narrower than `int` wrap, since their arithmetic is done in a wider one.
    pub fn apply(self, ty: Ty, a: u64, b: u64) -> Result<u64, Invalid> {
        match self {
            Self::Min => return Ok(if Relation::Lt.holds(ty, a, b) { a } else { b }),
            Self::Max => return Ok(if Relation::Gt.holds(ty, a, b) { a } else { b }),
            _ if ty.is_float() => {
                return ty.exact(self.float(f64::from_bits(a), f64::from_bits(b)));
            }
            _ => {}
        }
        let (a, b) = (ty.number(a), ty.number(b));
        let result = match self {
            Self::Div | Self::Rem if b == 0 => return Err("a division by zero"),
            Self::Rem if ty.holding(a / b).is_none() => return Err("a signed overflow"),
            Self::Shl | Self::Shr if !(0..ty.bits().into()).contains(&b) => {
                return Err("a shift is too long");
            }
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << b,
            Self::Shr => a >> b,
            Self::Min | Self::Max => unreachable!(),
        };
        match ty {
            Ty::I32 | Ty::I64 => ty.holding(result).ok_or("a signed overflow"),
            _ => Ok(ty.wrap(result as u64)),
        }
    }

    fn float(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            _ => panic!("{self:?} is not generated for floating-point types"),
        }
    }
}

impl Relation {
    pub fn holds(self, ty: Ty, a: u64, b: u64) -> bool {
        let order = if ty.is_float() {
            f64::from_bits(a).partial_cmp(&f64::from_bits(b)).expect("exact values are numbers")
        } else {
            ty.number(a).cmp(&ty.number(b))
        };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }
}
