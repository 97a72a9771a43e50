//! The launches of CUDA source that is built with `-foffload-via-llvm`. As under LLVM they go to
//! device 0 and wait for the kernel, and there are no streams.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use crate::abi::array;
use crate::error::{Result, error};
use crate::job::Construct;
use crate::observe::{Kind, Observer};
use crate::ol::{self, SymbolInfo};
use crate::{Address, devices, exports};

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Dim3([u32; 3]);

impl Dim3 {
    /// LLVM's header leaves the axes that are not given at zero.
    fn sizes(self) -> [u32; 3] {
        let [x, y, z] = self.0;
        [x, y.max(1), z.max(1)]
    }
}

/// What stands between `<<<` and `>>>`.
type Configuration = (Dim3, Dim3, usize, Address);

thread_local! {
    /// A launch's arguments may launch too. It is never dropped, as a static destructor may launch.
    static PUSHED: RefCell<ManuallyDrop<SmallVec<[Configuration; 4]>>> =
        const { RefCell::new(ManuallyDrop::new(SmallVec::new_const())) };
}

/// A compiler's form of a kernel's arguments.
pub trait Arguments {
    /// # Safety
    /// They are the compiler's for this kernel.
    unsafe fn launch(
        &self,
        queue: ol::Queue,
        kernel: ol::Kernel,
        shape: &ol::KernelLaunchSizeArgs,
    ) -> ol::Result;
}

/// clang 22's: a struct of the values.
#[repr(C)]
pub struct Packed {
    size: usize,
    bytes: *const u8,
}

impl Arguments for Packed {
    unsafe fn launch(
        &self,
        queue: ol::Queue,
        kernel: ol::Kernel,
        shape: &ol::KernelLaunchSizeArgs,
    ) -> ol::Result {
        // SAFETY: the caller's promise is the same.
        unsafe { queue.launch(kernel, shape, array(self.bytes, self.size)) }
    }
}

/// clang 23's: the address of each value.
#[repr(C)]
pub struct Listed {
    count: u32,
    addresses: *const Address,
}

impl Arguments for Listed {
    unsafe fn launch(
        &self,
        queue: ol::Queue,
        kernel: ol::Kernel,
        shape: &ol::KernelLaunchSizeArgs,
    ) -> ol::Result {
        let mut sizes: Vec<usize> = kernel.info(SymbolInfo::KERNEL_PARAM_SIZES)?;
        // The library refuses another count.
        sizes.resize(self.count as usize, 0);
        // SAFETY: the caller's promise is the same.
        unsafe {
            queue.launch_each(kernel, shape, false, array(self.addresses, sizes.len()), &sizes)
        }
    }
}

/// `llvmLaunchKernel`. The compiler ignores its result, so a failure ends the process.
///
/// # Safety
/// The arguments are the compiler's for this kernel.
pub unsafe fn launch(
    id: Address,
    grid: Dim3,
    block: Dim3,
    arguments: &impl Arguments,
    shared: usize,
) {
    let construct = Construct { kind: Kind::Region, is_nowait: false, location: None };
    let run = || -> Result {
        let device = devices::for_construct(0)?.ok_or_else(|| error!("there is no device"))?;
        let (kernel, shape) = (device.kernel(id)?, ol::shape(grid.sizes(), block.sizes(), shared));
        let observer = Observer::of_construct(device, construct, &[]);
        let (shown, observed) = (observer.show(), observer.launch(&kernel, &shape, grid.0[0]));
        // SAFETY: the caller's promise is the same.
        unsafe { arguments.launch(device.handle.immediate(), kernel.handle, &shape) }?;
        drop((observed, shown));
        observer.end();
        Ok(())
    };
    run().unwrap_or_else(|error| error.within("cannot launch a CUDA kernel").abort());
}

exports! {
    fn __llvmPushCallConfiguration(grid: Dim3, block: Dim3, shared: usize, stream: Address) -> u32 {
        PUSHED.with_borrow_mut(|pushed| pushed.push((grid, block, shared, stream)));
        0
    }

    fn __llvmPopCallConfiguration(
        grid: *mut Dim3,
        block: *mut Dim3,
        shared: *mut usize,
        stream: *mut Address,
    ) -> u32 {
        let last = PUSHED.with_borrow_mut(|pushed| pushed.pop()).unwrap_or_default();
        // SAFETY: the compiler passes its variables.
        unsafe { (*grid, *block, *shared, *stream) = last };
        0
    }
}
