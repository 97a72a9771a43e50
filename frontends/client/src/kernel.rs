//! Kernels and their launches.

use offload_abi::{
    KernelLaunchProp, KernelLaunchPropType, KernelLaunchSizeArgs, SymbolHandle, SymbolInfo,
};

use crate::{Address, Device, Property, Queue, Result};

/// It lives as long as its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(pub SymbolHandle);

#[inline]
pub fn shape(groups: [u32; 3], group: [u32; 3], dynamic_shared: usize) -> KernelLaunchSizeArgs {
    KernelLaunchSizeArgs {
        dimensions: 3,
        num_groups: groups.into(),
        group_size: group.into(),
        dyn_shared_memory: dynamic_shared,
    }
}

impl Kernel {
    pub fn info<T: Property>(self, property: SymbolInfo) -> Result<T> {
        query!(olGetSymbolInfo, olGetSymbolInfoSize, self.0, property)
    }

    /// The group size that keeps the device fullest.
    pub fn best_group_size(self, device: Device, dynamic_shared: usize) -> Result<usize> {
        get!(olCalculateOptimalOccupancy(device.0, self.0, dynamic_shared))
    }

    /// How many groups of this shape the device runs at once.
    pub fn resident_groups(self, device: Device, shape: &KernelLaunchSizeArgs) -> Result<u32> {
        get!(olGetKernelMaxCooperativeGroupCount(device.0, self.0, shape))
    }
}

impl Queue {
    /// # Safety
    /// The arguments are what the kernel expects, laid out as a C struct of its parameters.
    #[inline]
    pub unsafe fn launch<T: ?Sized>(
        self,
        kernel: Kernel,
        shape: &KernelLaunchSizeArgs,
        arguments: &T,
    ) -> Result {
        let (bytes, size) = (std::ptr::from_ref(arguments).cast(), size_of_val(arguments));
        call!(olLaunchKernel(self.handle, self.device.0, kernel.0, bytes, size, shape))
    }

    /// Launches with the address and the size of each argument.
    ///
    /// # Safety
    /// Each address leads to so many bytes, which are what the kernel expects.
    #[inline]
    pub unsafe fn launch_each(
        self,
        kernel: Kernel,
        shape: &KernelLaunchSizeArgs,
        mut is_cooperative: bool,
        arguments: &[Address],
        sizes: &[usize],
    ) -> Result {
        assert_eq!(arguments.len(), sizes.len());
        let data = (&raw mut is_cooperative).cast();
        let properties = [KernelLaunchPropType::IS_COOPERATIVE, KernelLaunchPropType::NONE]
            .map(|kind| KernelLaunchProp { kind, data });
        call!(olLaunchKernelWithArgs(
            self.handle,
            self.device.0,
            kernel.0,
            shape,
            properties.as_ptr(),
            arguments.len(),
            arguments.as_ptr().cast_mut().cast(),
            sizes.as_ptr()
        ))
    }
}
