//! What a frontend adds to the timeline of `OFFLOAD_PROFILE`.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;

use offload_abi::CodeLocation;

use crate::Result;

/// Starts the timeline, unless one is being written.
pub fn start_profile(path: &CStr) -> Result {
    call!(olStartProfile(path.as_ptr()))
}

/// A place in the user's source.
pub struct SourcePlace {
    pub function: CString,
    pub file: CString,
    pub line: u32,
    pub column: u32,
}

/// A slice on this thread's track, which ends when this is dropped.
pub struct Range(PhantomData<*const ()>);

impl Range {
    pub fn push(name: &CStr, details: &CStr, place: Option<&SourcePlace>) -> Result<Self> {
        let mut location = place.map(|place| CodeLocation {
            function_name: place.function.as_ptr(),
            source_file: place.file.as_ptr(),
            line_number: place.line,
            column_number: place.column,
        });
        let location = location.as_mut().map_or(std::ptr::null_mut(), std::ptr::from_mut);
        call!(olPushRangeWithCodeLoc(name.as_ptr(), details.as_ptr(), location))?;
        Ok(Self(PhantomData))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // It fails only in a child of `fork`, which has no profile.
        let _ = call!(olPopRange());
    }
}
