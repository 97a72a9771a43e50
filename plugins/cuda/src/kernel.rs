//! Kernels: their limits, occupancy and launch.

use std::any::Any;
use std::ffi::c_int;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_plugin_sdk::{Address, Kernel, KernelInfo, Launch, Parameter, Result, error};
use smallvec::SmallVec;

use crate::context::{Context, Current};
use crate::status::Failure;
use crate::sys::{self, KernelNode, LaunchConfig, RawFunction, RawStream, api, cuda, cuda_output};

/// What holds for all kernels of a module.
#[derive(Clone, Copy, Default)]
pub struct ModuleFacts {
    /// The last parameter is an `AssertSink`, which callers do not see.
    pub logs_asserts: bool,
    pub may_print: bool,
    /// Callers may lay out a kernel's arguments otherwise than the driver does.
    pub moves_parameters: bool,
}

/// A larger cluster has to be asked for.
const MAX_PORTABLE_CLUSTER: u32 = 8;

pub struct CudaKernel {
    context: Arc<Context>,
    function: RawFunction,
    info: KernelInfo,
    has_opted_in: AtomicBool,
    moves_parameters: bool,
    pub may_print: bool,
}

impl CudaKernel {
    pub fn new(
        context: &Arc<Context>,
        function: RawFunction,
        mut parameters: Option<Vec<Parameter>>,
        required_group_size: Option<[u32; 3]>,
        ModuleFacts { logs_asserts, may_print, moves_parameters }: ModuleFacts,
    ) -> Result<Self> {
        if logs_asserts {
            let sink = parameters.as_mut().and_then(Vec::pop).filter(|sink| sink.size == 16);
            sink.ok_or_else(|| {
                error!(INVALID_BINARY, "a kernel lacks its module's assert parameter")
            })?;
        }
        let current = context.enter()?;
        // SAFETY: the context is current and the function's module loaded.
        let get = |which| unsafe { cuda_output!(cuFuncGetAttribute(which, function)) };
        let static_shared = get(sys::FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as u32;
        // The driver's limit ignores a required size.
        let max_group_size = get(sys::FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32;
        let has_clusters = context.hardware.capability.major >= 9;
        let info = KernelInfo {
            parameters,
            static_shared,
            max_dynamic_shared: context.hardware.max_shared.saturating_sub(static_shared),
            max_group_size: required_group_size.map_or(max_group_size, volume).min(max_group_size),
            required_group_size: required_group_size.unwrap_or_default(),
            cluster_size: if has_clusters { cluster_size(&current, function)? } else { [1; 3] },
            registers: get(sys::FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            private_memory: get(sys::FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as u32,
            logs_asserts,
            ..KernelInfo::default()
        };
        Ok(Self {
            context: context.clone(),
            function,
            info,
            has_opted_in: false.into(),
            moves_parameters,
            may_print,
        })
    }

    #[inline]
    pub fn of(kernel: &dyn Kernel) -> &Self {
        (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's")
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::launch`].
    #[inline]
    pub unsafe fn launch(
        &self,
        current: &Current,
        stream: RawStream,
        launch: &Launch,
    ) -> Result<()> {
        // SAFETY: the context is current, and the caller vouches for the rest.
        self.with_node(current, launch, |node| unsafe {
            if !launch.cooperative {
                return launch_node(current, stream, node);
            }
            let KernelNode { groups: [gx, gy, gz], group_size: [x, y, z], .. } = *node;
            let KernelNode { function, dynamic_shared: shared, pointers, .. } = *node;
            Ok(cuda!(cuLaunchCooperativeKernel(
                function, gx, gy, gz, x, y, z, shared, stream, pointers
            ))?)
        })
    }

    /// Lends a launch in the driver's form.
    #[inline]
    pub fn with_node<R>(
        &self,
        current: &Current,
        launch: &Launch,
        take: impl FnOnce(&KernelNode) -> Result<R>,
    ) -> Result<R> {
        self.allow_shared(current, launch.dynamic_shared)?;
        if !launch.cooperative && launch.assert_sink.is_none() && !self.moves_parameters {
            return with_packed(self.function, launch, take);
        }
        let undescribed = || error!(UNSUPPORTED, "the image does not describe the kernel");
        let parameters = self.info.parameters.as_ref().ok_or_else(undescribed)?;
        let own = parameters.iter().map(|each| launch.arguments.as_ptr() as Address + each.offset);
        let sink = launch.assert_sink.as_ref().map(|sink| &raw const *sink as Address);
        let pointers: SmallVec<[Address; 128]> = own.chain(sink).collect();
        take(&KernelNode {
            pointers: pointers.as_ptr(),
            ..without_arguments(self.function, launch)
        })
    }

    /// More than the default amount of shared memory has to be asked for, once.
    #[inline]
    fn allow_shared(&self, _: &Current, dynamic_shared: u32) -> Result<(), Failure> {
        let is_large =
            self.info.static_shared + dynamic_shared > self.context.hardware.default_shared;
        if is_large && !self.has_opted_in.load(Ordering::Acquire) {
            let (attribute, most) =
                (sys::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, self.info.max_dynamic_shared);
            // SAFETY: the context is current.
            unsafe { cuda!(cuFuncSetAttribute(self.function, attribute, most as c_int)) }?;
            self.has_opted_in.store(true, Ordering::Release);
        }
        Ok(())
    }
}

fn volume(size: [u32; 3]) -> u32 {
    size.into_iter().fold(1, u32::saturating_mul)
}

/// Finds [`KernelInfo::cluster_size`], and makes such clusters launchable.
fn cluster_size(current: &Current, function: RawFunction) -> Result<[u32; 3]> {
    // SAFETY: the context is current and the function's module loaded.
    let get = |which| unsafe { cuda_output!(cuFuncGetAttribute(which, function)) };
    let [width, height, depth] = sys::FUNC_ATTRIBUTE_REQUIRED_CLUSTER_SIZE;
    let size = match get(width)? {
        // A launch would have to choose the size, which the API has no way to say.
        0 if get(sys::FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0 => return Ok([0; 3]),
        0 => return Ok([1; 3]),
        x => [x, get(height)?, get(depth)?].map(|extent| extent as u32),
    };
    if volume(size) <= MAX_PORTABLE_CLUSTER {
        return Ok(size);
    }
    let allowed = sys::FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    // SAFETY: as above.
    unsafe { cuda!(cuFuncSetAttribute(function, allowed, 1)) }?;
    Ok(if max_clusters(current, function, size, 1, 0)? > 0 { size } else { [0; 3] })
}

/// How many clusters can run at the same time.
fn max_clusters(
    _: &Current,
    function: RawFunction,
    cluster: [u32; 3],
    group_size: u32,
    dynamic_shared: u32,
) -> Result<u32> {
    const NAME: &str = "cuOccupancyMaxActiveClusters";
    let missing = || error!(UNSUPPORTED, "the driver is too old for clusters: it lacks {NAME}");
    let count_clusters = api().cuOccupancyMaxActiveClusters.ok_or_else(missing)?;
    let (group_size, mut count) = ([group_size, 1, 1], 0);
    let config = LaunchConfig { groups: cluster, group_size, dynamic_shared, ..Default::default() };
    // SAFETY: the context is current and the function's module loaded.
    unsafe { count_clusters(&mut count, function, &config) }.check(NAME)?;
    Ok(count as u32)
}

#[inline]
fn without_arguments(function: RawFunction, launch: &Launch) -> KernelNode {
    let Launch { groups, group_size, dynamic_shared, .. } = *launch;
    KernelNode { function, groups, group_size, dynamic_shared, pointers: null(), extra: null() }
}

/// Lends a launch whose arguments are one buffer.
#[inline]
pub fn with_packed<R>(
    function: RawFunction,
    launch: &Launch,
    take: impl FnOnce(&KernelNode) -> R,
) -> R {
    let size = launch.arguments.len();
    let extra = [
        sys::LAUNCH_PARAM_BUFFER_POINTER,
        launch.arguments.as_ptr() as usize,
        sys::LAUNCH_PARAM_BUFFER_SIZE,
        &raw const size as usize,
        sys::LAUNCH_PARAM_END,
    ];
    let extra = if size == 0 { null() } else { extra.as_ptr() };
    take(&KernelNode { extra, ..without_arguments(function, launch) })
}

/// # Safety
/// As for [`offload_plugin_sdk::Stream::launch`], and the node is still lent.
#[inline]
pub unsafe fn launch_node(_: &Current, stream: RawStream, node: &KernelNode) -> Result<()> {
    let KernelNode { groups: [gx, gy, gz], group_size: [x, y, z], .. } = *node;
    let KernelNode { function, dynamic_shared: shared, pointers, extra, .. } = *node;
    // SAFETY: the context is current, and the driver consumes the arguments before it returns.
    Ok(unsafe {
        cuda!(cuLaunchKernel(function, gx, gy, gz, x, y, z, shared, stream, pointers, extra))
    }?)
}

impl Kernel for CudaKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn best_group_size(&self, dynamic_shared: u32) -> Result<u32> {
        if self.info.required_group_size != [0; 3] {
            return Ok(volume(self.info.required_group_size));
        }
        let current = self.context.enter()?;
        self.allow_shared(&current, dynamic_shared)?;
        let (mut groups, mut size, shared) = (0, 0, dynamic_shared as usize);
        // SAFETY: the context is current. Zero stands for no callback and for no limit.
        unsafe {
            cuda!(cuOccupancyMaxPotentialBlockSize(
                &mut groups,
                &mut size,
                self.function,
                0,
                shared,
                0
            ))
        }?;
        Ok(size as u32)
    }

    fn max_cooperative_groups(&self, group_size: u32, dynamic_shared: u32) -> Result<u32> {
        let current = self.context.enter()?;
        self.allow_shared(&current, dynamic_shared)?;
        // A cluster's groups must share one part of the GPU, so some multiprocessors stay empty.
        match self.info.cluster_size {
            [1, 1, 1] => {}
            [0, 0, 0] => return Ok(0),
            size => {
                let count =
                    max_clusters(&current, self.function, size, group_size, dynamic_shared)?;
                return Ok(count * volume(size));
            }
        }
        let (size, shared) = (group_size as c_int, dynamic_shared as usize);
        // SAFETY: the context is current.
        let each = unsafe {
            cuda_output!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.function, size, shared))
        }?;
        Ok(each as u32 * self.context.hardware.multiprocessors)
    }
}
