//! A kernel on one device: its attributes, its occupancy and its launches.

use std::sync::Arc;

use offload_client::{self as ol, Errc, KernelLaunchSizeArgs, SymbolInfo};
use parking_lot::Mutex;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::module::Program;
use crate::registry::KERNELS;
use crate::stream::Stream;

pub struct Kernel {
    pub module: hipModule_t,
    /// Two of them can be set. They limit nothing: any launch may have all the device's shared memory.
    pub attributes: Mutex<hipFuncAttributes>,
    pub most_dynamic_shared: usize,
    device: &'static Device,
    ol: ol::Kernel,
    /// `None` if the image does not describe the parameters.
    sizes: Option<Vec<usize>>,
    _program: Arc<Program>,
}

pub enum Arguments<'a> {
    /// The address of each.
    Each(Ptr<Address>),
    Packed(&'a [u8]),
}

impl Kernel {
    /// `key` is its address on the host, or a `hipFunction_t`.
    #[inline]
    pub fn get(device: &'static Device, key: Address) -> Result<Arc<Self>> {
        device.kernels.get(key).or_else(|_| Self::load(device, key))
    }

    #[cold]
    fn load(device: &'static Device, key: Address) -> Result<Arc<Self>> {
        let symbol = KERNELS.get(key).ok_or(Error(hipErrorInvalidDeviceFunction))?;
        let program = symbol.module.built_for(device)?;
        let found = program.ol.kernel(&symbol.name).map_err(Error::from);
        let ol = found.recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
        let number = |property| ol.info::<u32>(property).map(|value| value as usize);
        let properties = device.properties()?;
        let static_shared = number(SymbolInfo::KERNEL_STATIC_BLOCK_MEM_SIZE)?;
        let version = 10 * properties.major + properties.minor;
        let attributes = hipFuncAttributes {
            binaryVersion: version,
            ptxVersion: version,
            localSizeBytes: number(SymbolInfo::KERNEL_PRIVATE_MEM_SIZE)?,
            maxDynamicSharedSizeBytes: properties.sharedMemPerBlock.saturating_sub(static_shared)
                as i32,
            maxThreadsPerBlock: number(SymbolInfo::KERNEL_MAX_THREADS)? as i32,
            numRegs: number(SymbolInfo::KERNEL_NUM_REGISTERS)? as i32,
            preferredShmemCarveout: -1,
            sharedSizeBytes: static_shared,
            ..Default::default()
        };
        let kernel = Self {
            module: symbol.module.handle,
            attributes: Mutex::new(attributes),
            most_dynamic_shared: number(SymbolInfo::KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE)?,
            device,
            ol,
            sizes: ol.info(SymbolInfo::KERNEL_PARAM_SIZES).ok(),
            _program: program,
        };
        Ok(device.kernels.get_or_insert(key, kernel))
    }

    /// HIP's caller promises that the arguments are those which the kernel expects.
    #[inline]
    pub fn launch(
        &self,
        stream: &Stream,
        shape: &KernelLaunchSizeArgs,
        arguments: Arguments,
    ) -> Result {
        match arguments {
            Arguments::Each(addresses) => self.launch_each(stream, shape, addresses, false),
            Arguments::Packed(bytes) => stream.submit(|queue| {
                // SAFETY: see above.
                unsafe { queue.launch(self.ol, shape, bytes) }.map_err(|it| self.refusal(it, shape))
            }),
        }
    }

    #[inline]
    fn launch_each(
        &self,
        stream: &Stream,
        shape: &KernelLaunchSizeArgs,
        addresses: Ptr<Address>,
        is_cooperative: bool,
    ) -> Result {
        let sizes = self.sizes.as_ref().ok_or(Error(hipErrorNotSupported))?;
        let addresses = addresses.slice(sizes.len())?;
        stream.submit(|queue| {
            // SAFETY: as for `launch`.
            unsafe { queue.launch_each(self.ol, shape, is_cooperative, addresses, sizes) }
                .map_err(|error| self.refusal(error, shape))
        })
    }

    #[cold]
    fn refusal(&self, error: ol::Error, shape: &KernelLaunchSizeArgs) -> Error {
        match error.code {
            Errc::INVALID_SIZE if shape.dyn_shared_memory <= self.most_dynamic_shared => {
                Error(hipErrorInvalidConfiguration)
            }
            Errc::OUT_OF_RESOURCES => Error(hipErrorLaunchOutOfResources),
            _ => error.into(),
        }
    }

    pub fn launch_cooperatively(
        &self,
        stream: &Stream,
        shape: &KernelLaunchSizeArgs,
        addresses: Ptr<Address>,
    ) -> Result {
        ensure!(
            shape.dyn_shared_memory <= self.most_dynamic_shared,
            hipErrorCooperativeLaunchTooLarge
        );
        let room =
            self.ol.resident_groups(self.device.ol, shape).map_err(|it| self.refusal(it, shape))?;
        let groups: u128 = <[u32; 3]>::from(shape.num_groups).map(u128::from).iter().product();
        ensure!(groups <= room.into(), hipErrorCooperativeLaunchTooLarge);
        in_cooperative_turn(stream, || self.launch_each(stream, shape, addresses, true))
    }

    /// How many such blocks a multiprocessor holds at once, which is 0 if they cannot run.
    pub fn blocks_per_unit(&self, threads: u32, shared: usize) -> Result<i32> {
        let properties = self.device.properties()?;
        let by_threads = properties.maxThreadsPerMultiProcessor / threads as i32;
        let most = by_threads.min(properties.maxBlocksPerMultiProcessor);
        let fits = threads as i32 <= self.attributes.lock().maxThreadsPerBlock;
        if !fits || shared > self.most_dynamic_shared {
            return Ok(0);
        }
        match self.ol.resident_groups(self.device.ol, &ol::shape([1; 3], [threads, 1, 1], shared)) {
            Ok(groups) => Ok((groups as i32 / properties.multiProcessorCount).min(most).max(1)),
            Err(error) if error.code == Errc::INVALID_SIZE => Ok(0),
            Err(error) if error.code == Errc::UNSUPPORTED => Ok(most),
            Err(error) => Err(error.into()),
        }
    }

    /// The blocks that fill the device, and their size. A `limit` of 0 is none.
    pub fn best_shape(&self, shared: usize, limit: i32) -> Result<(i32, i32)> {
        let best = match self.ol.best_group_size(self.device.ol, shared) {
            Ok(best) => best as i32,
            Err(error) if error.code == Errc::INVALID_SIZE => return Ok((0, 0)),
            Err(error) if error.code == Errc::UNSUPPORTED => {
                self.attributes.lock().maxThreadsPerBlock
            }
            Err(error) => return Err(error.into()),
        };
        let threads = if limit > 0 { best.min(limit) } else { best };
        let units = self.device.properties()?.multiProcessorCount;
        Ok((self.blocks_per_unit(threads as u32, shared)? * units, threads))
    }
}

/// A grid's barrier is one counter in its image, so the cooperative launches of a device take turns.
pub fn in_cooperative_turn<T>(stream: &Stream, launch: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(capture) = stream.capture.get() {
        capture.contents.lock().has_cooperative_launches = true;
        return launch();
    }
    let mut latest = stream.device.cooperative.lock();
    if let Some(end) = &*latest {
        stream.submit(|queue| queue.wait_for(end))?;
    }
    let launched = launch()?;
    *latest = Some(stream.queue().record()?);
    Ok(launched)
}
