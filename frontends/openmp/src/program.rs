//! Loads a library's image on a device, and connects its globals to the host's.

use std::ffi::CStr;
use std::sync::Arc;

use crate::abi::DeviceEnvironment;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::observe::{info, tool};
use crate::ol::{self, AllocType, Allocation, PlatformBackend};
use crate::registry::{Library, Symbol};
use crate::settings::settings;
use crate::{Address, devices, image};

/// The heap of clang 19's device runtime on GPUs whose driver has no `malloc`. It is as large
/// as LLVM's, since freed memory is never used again.
const HEAP_BYTES: usize = 512 << 20;
/// No GPU keeps more warps on a compute unit.
const MAX_WARPS_PER_UNIT: u64 = 64;

pub struct Program {
    pub library: Arc<Library>,
    pub handle: ol::Program,
    /// What the image's globals point to. Destructors may use it, so it is dropped last.
    allocations: Vec<Allocation>,
}

impl Program {
    /// `None` if the library has no image for the device.
    pub fn load(device: &Device, library: Arc<Library>) -> Result<Option<Self>> {
        // Another thread may close the library while this one loads.
        let copy = |image: &[u8]| (image.as_ptr().addr(), image.to_vec());
        let Some((address, mut image)) = library.with_image(device.handle, copy)? else {
            return Ok(None);
        };
        if device.is_cpu {
            image::bind_device_routines(&mut image, device.number);
        }
        let handle = device.handle.load(&image)?;
        tool::loaded(device.number, library.id, address, image.len());
        let mut program = Self { library, handle, allocations: Vec::new() };
        program.map_variables(device)?;
        let functions = program.map_indirect_functions(device)?;
        if !device.is_cpu {
            program.describe_device(device, &functions)?;
        }
        Ok(Some(program))
    }

    /// A variable that the device's linker has dropped is mapped like any other, when it is used.
    fn map_variables(&self, device: &Device) -> Result {
        for variable in &self.library.variables {
            let Some(global) = self.handle.global(&variable.name)? else { continue };
            ensure!(
                global.len() == variable.size,
                "{:?} has {} bytes on the host and {} on the device",
                variable.name,
                variable.size,
                global.len()
            );
            if device.shares_memory() && variable.name.to_bytes().ends_with(b"_decl_tgt_ref_ptr") {
                // SAFETY: the compiler gives this name to a pointer to the host's variable.
                let pointer = unsafe { &*(variable.host as *const Address) };
                device.handle.immediate().write(global.start, pointer)?;
            }
            device.table.lock().declare(self.library.id, variable, global.start);
        }
        Ok(())
    }

    /// Returns the pairs of a host and a device address that device code looks up to make a call.
    fn map_indirect_functions(&self, device: &Device) -> Result<Vec<[Address; 2]>> {
        let device_address = |symbol: &Symbol| -> Result<Option<Address>> {
            let Some(holder) = self.handle.global(&symbol.name)? else { return Ok(None) };
            let name = symbol.name.to_str().ok();
            info::copy(device.number, false, symbol.host, holder.start, holder.len(), name);
            // SAFETY: any bytes are an address.
            Ok(Some(unsafe { device.handle.immediate().read(holder.start) }?))
        };
        let mut pairs = Vec::new();
        for function in &self.library.indirect_functions {
            let Some(address) = device_address(function)? else { continue };
            // So a region that captures a pointer to it gets the device's function.
            device.table.lock().declare(self.library.id, function, address);
            pairs.push([function.host, address]);
        }
        for table in &self.library.virtual_tables {
            let Some(address) = device_address(table)? else { continue };
            let slots = (0..table.size).step_by(size_of::<Address>());
            pairs.extend(slots.map(|slot| [table.host + slot, address + slot]));
        }
        pairs.sort_unstable();
        Ok(pairs)
    }

    fn describe_device(&mut self, device: &Device, functions: &[[Address; 2]]) -> Result {
        let is_nvidia = device.backend == PlatformBackend::CUDA;
        let mut environment = DeviceEnvironment {
            debug_flags: settings().device_debug,
            device_count: devices::all().count() as u32,
            device_number: device.number as u32,
            dynamic_shared: settings().shared_bytes,
            clock_hertz: device.handle.info(ol::DeviceInfo::TIMER_FREQUENCY)?,
            indirect_functions: 0,
            indirect_function_count: functions.len() as u64,
            resident_warps: u64::from(device.compute_units) * MAX_WARPS_PER_UNIT,
        };
        if !functions.is_empty() {
            environment.indirect_functions = self.allocate(device, size_of_val(functions))?;
            device.handle.immediate().write(environment.indirect_functions, functions)?;
        }
        self.set(device, c"__omp_rtl_device_environment", |_| Ok(environment))?;
        if is_nvidia {
            return Ok(());
        }
        self.set(device, c"__omp_rtl_device_memory_pool", |program| {
            let size = settings().heap_bytes.unwrap_or(HEAP_BYTES);
            let heap = program.allocate(device, size.max(1));
            Ok([heap.map_err(|error| error.within("no heap of LIBOMPTARGET_HEAP_SIZE"))?, size])
        })
    }

    /// Sets a global of the device runtime, which the linker keeps only if something reads it.
    fn set<T>(
        &mut self,
        device: &Device,
        name: &CStr,
        value: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result {
        let Some(global) = self.handle.global(name)? else { return Ok(()) };
        let (found, known) = (global.len(), size_of::<T>());
        ensure!(
            found == known,
            "{name:?} has {found} bytes, and only a form with {known} is known"
        );
        Ok(device.handle.immediate().write(global.start, &value(self)?)?)
    }

    fn allocate(&mut self, device: &Device, size: usize) -> Result<Address> {
        Ok(self.allocations.push_mut(device.handle.allocate(AllocType::DEVICE, size)?).address())
    }
}
