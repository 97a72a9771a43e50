//! Fills of one, two and three dimensions.

use super::copies::{both_forms, rows, side};
use crate::abi::*;
use crate::error::{Error, Recode, Result};
use crate::transfer::{self, Side, Wait};

both_forms! {
    hipMemset, hipMemsetAsync(dst: Address, value: i32, size: usize)
        => linear(dst, &[value as u8], size);
    hipMemsetD8, hipMemsetD8Async(dst: Address, value: u8, count: usize)
        => linear(dst, &[value], count);
    hipMemsetD16, hipMemsetD16Async(dst: Address, value: u16, count: usize)
        => linear(dst, &value.to_ne_bytes(), count);
    hipMemsetD32, hipMemsetD32Async(dst: Address, value: i32, count: usize)
        => linear(dst, &value.to_ne_bytes(), count);
    hipMemset2D, hipMemset2DAsync(dst: Address, pitch: usize, value: i32, width: usize, height: usize)
        => rectangle(dst, pitch, &[value as u8], width, height);
    hipMemsetD2D8, hipMemsetD2D8Async(dst: Address, pitch: usize, value: u8, width: usize, height: usize)
        => rectangle(dst, pitch, &[value], width, height);
    hipMemsetD2D16, hipMemsetD2D16Async(dst: Address, pitch: usize, value: u16, width: usize, height: usize)
        => rectangle(dst, pitch, &value.to_ne_bytes(), width, height);
    hipMemsetD2D32, hipMemsetD2D32Async(dst: Address, pitch: usize, value: u32, width: usize, height: usize)
        => rectangle(dst, pitch, &value.to_ne_bytes(), width, height);
    hipMemset3D, hipMemset3DAsync(dst: hipPitchedPtr, value: i32, extent: hipExtent)
        => cuboid(dst, value as u8, extent);
}

fn linear(dst: Address, pattern: &[u8], count: usize, stream: hipStream_t, wait: Wait) -> Result {
    let size = count.checked_mul(pattern.len()).ok_or(Error(hipErrorInvalidValue))?;
    transfer::fill(Side::linear(dst), transfer::line(size), pattern, stream, wait)
}

fn rectangle(
    dst: Address,
    pitch: usize,
    pattern: &[u8],
    width: usize,
    height: usize,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let extent = hipExtent { width, height, depth: 1 };
    let side = rows(dst, pitch, extent).recode(hipErrorInvalidPitchValue, hipErrorInvalidValue)?;
    transfer::fill(side, extent, pattern, stream, wait)
}

fn cuboid(
    dst: hipPitchedPtr,
    value: u8,
    extent: hipExtent,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let side = side(dst, hipPos::default(), extent);
    let side = side.recode(hipErrorInvalidPitchValue, hipErrorInvalidValue)?;
    transfer::fill(side, extent, &[value], stream, wait)
}

pub fn hipStreamWriteValue32(stream: hipStream_t, dst: Address, value: u32, _flags: u32) -> Result {
    linear(dst, &value.to_ne_bytes(), 1, stream, Wait::IfPageable)
}

pub fn hipStreamWriteValue64(stream: hipStream_t, dst: Address, value: u64, _flags: u32) -> Result {
    linear(dst, &value.to_ne_bytes(), 1, stream, Wait::IfPageable)
}
