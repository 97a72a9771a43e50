//! The plugin's own kernels. They are loaded when the device is opened, because loading waits for
//! running work.

use std::ffi::CStr;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Errc, Launch, Result, error};

use crate::context::Context;
use crate::kernel::with_packed;
use crate::module::CudaModule;
use crate::sys::{KernelNode, RawFunction};

pub const NOTE_IMAGE: &[u8] = include_bytes!("note.ptx");

pub struct Helpers {
    pub fill: Helper,
    pub note: Helper,
}

/// A driver without its compiler has none of them, and can still do all else.
pub struct Helper(Result<(CudaModule, RawFunction)>);

impl Helpers {
    pub fn load(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            fill: Helper::load(context, include_bytes!("fill.ptx"), c"fill")?,
            note: Helper::load(context, NOTE_IMAGE, c"note")?,
        })
    }

    /// Lends a launch that stores `number` in a word of pinned memory.
    pub fn with_note<R>(
        &self,
        counter: Address,
        number: u32,
        take: impl FnOnce(&KernelNode) -> Result<R>,
    ) -> Result<R> {
        let mut arguments = [0; 12];
        arguments[..8].copy_from_slice(&counter.to_ne_bytes());
        arguments[8..].copy_from_slice(&number.to_ne_bytes());
        with_packed(self.note.function()?, &Launch::new([1; 3], [1; 3], &arguments), take)
    }
}

impl Helper {
    fn load(context: &Arc<Context>, image: &[u8], name: &CStr) -> Result<Self> {
        let loaded = CudaModule::load(context, image).and_then(|module| {
            let missing = || error!(BACKEND_FAILURE, "the kernel {name:?} is missing");
            module.function(name)?.ok_or_else(missing).map(|function| (module, function))
        });
        match loaded {
            Err(error)
                if ![Errc::HOST_TOOL_NOT_FOUND, Errc::COMPILE_FAILURE].contains(&error.code()) =>
            {
                Err(error)
            }
            loaded => Ok(Self(loaded)),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.0.is_ok()
    }

    pub fn function(&self) -> Result<RawFunction> {
        self.0.as_ref().map(|&(_, function)| function).map_err(Clone::clone)
    }
}
