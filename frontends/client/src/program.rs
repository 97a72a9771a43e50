//! Loaded images, and their globals.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;

use offload_abi::{Errc, ProgramHandle, SymbolHandle, SymbolInfo, SymbolKind};

use crate::{Address, Device, Kernel, Result};

/// Dropping it runs its destructors. Work that is already enqueued still runs.
#[derive(Debug)]
pub struct Program(ProgramHandle);

impl Device {
    /// Whether the image has a format and a target that the device loads.
    pub fn accepts(self, image: &[u8]) -> Result<bool> {
        get!(olIsValidBinary(self.0, image.as_ptr().cast(), image.len()))
    }

    pub fn load(self, image: &[u8]) -> Result<Program> {
        get!(olCreateProgram(self.0, image.as_ptr().cast(), image.len())).map(Program)
    }
}

impl Program {
    pub fn handle(&self) -> ProgramHandle {
        self.0
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        get!(olGetSymbol(self.0, name.as_ptr(), SymbolKind::KERNEL)).map(Kernel)
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        self.names(SymbolKind::KERNEL)
    }

    pub fn global_names(&self) -> Result<Vec<CString>> {
        self.names(SymbolKind::GLOBAL_VARIABLE)
    }

    fn names(&self, kind: SymbolKind) -> Result<Vec<CString>> {
        unsafe extern "C" fn collect(symbol: SymbolHandle, list: *mut c_void) -> bool {
            // SAFETY: the pointer is the one that is passed below.
            unsafe { (*list.cast::<Vec<SymbolHandle>>()).push(symbol) };
            true
        }
        let mut symbols = Vec::<SymbolHandle>::new();
        call!(olIterateSymbols(self.0, kind, Some(collect), (&raw mut symbols).cast()))?;
        let name = |symbol| query!(olGetSymbolInfo, olGetSymbolInfoSize, symbol, SymbolInfo::NAME);
        symbols.into_iter().map(name).collect()
    }

    /// Where a variable is on the device, if the program has it.
    pub fn global(&self, name: &CStr) -> Result<Option<Range<Address>>> {
        let symbol: SymbolHandle =
            match get!(olGetSymbol(self.0, name.as_ptr(), SymbolKind::GLOBAL_VARIABLE)) {
                Err(error) if error.code == Errc::NOT_FOUND => return Ok(None),
                found => found?,
            };
        let ask = |property| query!(olGetSymbolInfo, olGetSymbolInfoSize, symbol, property);
        let start: Address = ask(SymbolInfo::GLOBAL_VARIABLE_ADDRESS)?;
        Ok(Some(start..start + ask(SymbolInfo::GLOBAL_VARIABLE_SIZE)?))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // At exit the driver may be gone already.
        let _ = call!(olDestroyProgram(self.0));
    }
}
