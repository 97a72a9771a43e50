//! Runs the shared object that clang builds of an OpenMP program's regions.
//!
//! A kernel is an ordinary function whose parameters are words, and which forks libomp's teams
//! itself. So a launch is one call on the launching thread, and a fault in it ends the process.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

pub use offload_cpu_image::openmp::Image;
use offload_plugin_sdk::{Address, Global, Kernel, KernelInfo, Launch, Module, Result, ensure};

use crate::library::Library;

const WORD: usize = size_of::<usize>();
const REGISTER_WORDS: usize = 6;
const FEW_STACK_WORDS: usize = 16;
const MAX_WORDS: usize = 4096;

/// The dynamic loader runs the image's constructors and destructors.
pub fn load(Image { bytes, kernels, globals }: Image<'_>) -> Result<Box<dyn Module>> {
    Ok(Box::new(OpenMpModule { library: Library::load(bytes)?, kernels, globals }))
}

struct OpenMpModule {
    library: Library,
    kernels: BTreeMap<CString, u64>,
    globals: BTreeMap<CString, (u64, u64)>,
}

impl Module for OpenMpModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let Some(&offset) = self.kernels.get(name) else { return Ok(None) };
        let info = KernelInfo { max_group_size: 1, ..KernelInfo::default() };
        Ok(Some(Box::new(Region { info, entry: self.library.code_at(offset)? })))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let Some(&(offset, size)) = self.globals.get(name) else { return Ok(None) };
        Ok(Some(Global { address: self.library.data_at(offset, size)?, size: size as usize }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(self.kernels.keys().cloned().collect())
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(self.globals.keys().cloned().collect())
    }
}

pub struct Region {
    info: KernelInfo,
    entry: Address,
}

impl Kernel for Region {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

impl Region {
    /// # Safety
    /// The module is loaded, and the arguments are valid for the kernel.
    pub unsafe fn run(&self, launch: &Launch<'_>) -> Result<()> {
        let (groups, size) = (launch.groups, launch.arguments.len());
        ensure!(
            groups == [1; 3],
            INVALID_SIZE,
            "an OpenMP kernel forks its own teams, so it takes one group, not {groups:?}"
        );
        ensure!(
            size.is_multiple_of(WORD) && size <= MAX_WORDS * WORD,
            INVALID_ARGUMENT,
            "an OpenMP kernel takes up to {MAX_WORDS} arguments of {WORD} bytes, not {size} bytes"
        );
        // SAFETY: the caller's promise is the same, and the words fit.
        unsafe {
            if size <= (REGISTER_WORDS + FEW_STACK_WORDS) * WORD {
                self.call::<FEW_STACK_WORDS>(launch.arguments);
            } else {
                self.call::<MAX_WORDS>(launch.arguments);
            }
        }
        Ok(())
    }

    /// On x86-64 a large struct is passed on the stack just as that many further words would be,
    /// and a function ignores the words that it has no parameters for.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[inline(never)]
    unsafe fn call<const STACK_WORDS: usize>(&self, arguments: &[u8]) {
        #[repr(C)]
        struct Stack<const N: usize>([usize; N]);
        type Entry<const N: usize> =
            extern "C" fn(usize, usize, usize, usize, usize, usize, Stack<N>);

        let mut words = arguments.as_chunks().0.iter().copied().map(usize::from_ne_bytes);
        let [a, b, c, d, e, f] = [(); REGISTER_WORDS].map(|()| words.next().unwrap_or(0));
        let mut stack = Stack([0; STACK_WORDS]);
        stack.0.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
        // SAFETY: the address is that of a function which takes no more words than it is given.
        let entry = unsafe { std::mem::transmute::<Address, Entry<STACK_WORDS>>(self.entry) };
        entry(a, b, c, d, e, f, stack);
    }
}
