//! The structs and enums that cross the C table. They are generated, with their conversions, from
//! `tablegen/tables/plugin.toml`, whose head says how to add a field.

use std::ops::Range;

use offload_abi::{DeviceFpCapabilityFlags, plugin as c};

use crate::assert_log::AssertSink;
use crate::convert::{Convert, Kept};
use crate::{
    Address, DeviceFpCapabilityFlag as Fp, DeviceType, Extent, More, PlatformBackend, Result, bail,
};

const LEAST_FP: u32 = Fp::ROUND_TO_NEAREST.0 | Fp::INF_NAN.0;

include!(concat!(env!("OUT_DIR"), "/types.rs"));

impl DeviceInfo {
    /// All floating-point capabilities of IEEE 754.
    pub const IEEE_754: u32 = Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT.0
        | Fp::ROUND_TO_NEAREST.0
        | Fp::ROUND_TO_ZERO.0
        | Fp::ROUND_TO_INF.0
        | Fp::INF_NAN.0
        | Fp::DENORM.0
        | Fp::FMA.0;
}
