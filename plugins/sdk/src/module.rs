use std::any::Any;
use std::ffi::{CStr, CString};

use crate::{Address, KernelInfo, Parameter, Result, bail, ensure};

/// A loaded image. It is dropped after its kernels, once the work that uses it has finished.
///
/// The runtime caches what it finds, so each symbol is asked for once.
pub trait Module: Send + Sync {
    /// Finds a kernel and makes it ready, so that no launch has to wait for it to load.
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>>;

    /// Finds a global variable.
    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let _ = name;
        Ok(None)
    }

    /// The program's own kernels, without those that a compiler added.
    fn kernel_names(&self) -> Result<Vec<CString>> {
        bail!(UNSUPPORTED, "the device cannot list kernels")
    }

    /// The program's own globals, without those that a compiler added.
    fn global_names(&self) -> Result<Vec<CString>> {
        bail!(UNSUPPORTED, "the device cannot list globals")
    }

    /// A kernel that the runtime launches as one work-item before the program is handed out.
    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(None)
    }

    /// The same for the program's end. It is asked for right after loading.
    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(None)
    }
}

/// A variable of a module, in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    pub address: Address,
    pub size: usize,
}

/// A kernel. Streams only see kernels of their own device, and may downcast them.
pub trait Kernel: Any + Send + Sync {
    fn info(&self) -> &KernelInfo;

    /// The group size that keeps the device fullest, given the dynamic shared bytes per group.
    fn best_group_size(&self, dynamic_shared: u32) -> Result<u32> {
        let _ = dynamic_shared;
        bail!(UNSUPPORTED, "the device cannot calculate occupancy")
    }

    /// How many groups can run at the same time, which bounds a cooperative launch.
    fn max_cooperative_groups(&self, group_size: u32, dynamic_shared: u32) -> Result<u32> {
        let _ = (group_size, dynamic_shared);
        bail!(UNSUPPORTED, "the device cannot launch cooperatively")
    }
}

impl KernelInfo {
    /// Checks a launch's shape against what the kernel called `name` was compiled for.
    #[inline]
    #[doc(hidden)]
    pub fn check_fixed_shape(&self, name: &str, groups: [u32; 3], size: [u32; 3]) -> Result<()> {
        let (required, cluster) = (self.required_group_size, self.cluster_size);
        ensure!(
            required == [0; 3] || required == size,
            INVALID_SIZE,
            "GroupSize is {size:?}, but the kernel '{name}' was compiled for {required:?}"
        );
        if cluster == [1; 3] {
            return Ok(());
        }
        ensure!(
            !cluster.contains(&0),
            UNSUPPORTED,
            "the kernel '{name}' needs clusters, but their size is open or too large for the device"
        );
        ensure!(
            (0..3).all(|axis| groups[axis].is_multiple_of(cluster[axis])),
            INVALID_SIZE,
            "NumGroups is {groups:?}, but the kernel '{name}' runs in clusters of {cluster:?} groups"
        );
        Ok(())
    }
}

impl Parameter {
    /// The offset just behind it.
    pub fn end(self) -> usize {
        self.offset + self.size
    }
}
