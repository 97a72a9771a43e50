//! Modules, their symbols, and queries about functions.

use super::{Name, Out, write_text};
use crate::dispatch::entry_points;
use crate::memory::Owner;
use crate::objects::{Function, Handle, Module, OBJECTS, lookup, new_handle};
use crate::status::{Result, Status, require, require_valid};
use crate::{context, hardware, image, lifetime, ptx};
use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

/// The `CUjit_option`s that hold the logs' buffers. Each one's size is the next option.
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;
const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const LARGE_CLUSTERS: u32 = 14;

/// The start of `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    grid_size: [u32; 3],
    group_size: [u32; 3],
    dynamic_shared: u32,
}

fn check_current(owner: Owner) -> Result {
    require(context::current()?.handle == owner.context, Status::INVALID_HANDLE)
}

fn current_module(handle: Handle) -> Result<Arc<Module>> {
    let module = lookup(|objects| &objects.modules, handle)?;
    check_current(module.owner).map(|()| module)
}

fn any_function(handle: Handle) -> Result<Arc<Function>> {
    lookup(|objects| &objects.functions, handle)
}

pub fn current_function(handle: Handle) -> Result<Arc<Function>> {
    let function = any_function(handle)?;
    check_current(function.owner).map(|()| function)
}

fn groups_per_multiprocessor(function: &Function, threads: u32, dynamic_shared: usize) -> u32 {
    if threads > function.kernel().max_threads
        || dynamic_shared > function.max_dynamic_shared.load(Relaxed)
    {
        return 0;
    }
    hardware::groups_per_multiprocessor(
        threads,
        function.kernel().static_shared_size + dynamic_shared,
    )
}

/// # Safety
/// The image and the log buffers are as cuModuleLoadDataEx requires.
unsafe fn load(
    out: Out<Handle>,
    image: *const u8,
    options: &[u32],
    values: &mut [usize],
) -> Result {
    static COMPILER: Once = Once::new();
    COMPILER.call_once(|| lifetime::start_thread("cuda-sim jit"));
    let owner = context::current()?.owner();
    out.check().and(require_valid(!image.is_null()))?;
    // SAFETY: the caller vouches for the image.
    let program = unsafe { image::ptx_of(image) }.and_then(|text| ptx::compile(&text, owner));
    for (option, log) in
        [(INFO_LOG, ""), (ERROR_LOG, program.as_ref().err().map_or("", |error| &error.log))]
    {
        if let [Some(buffer), Some(size)] =
            [option, option + 1].map(|option| options.iter().position(|&given| given == option))
        {
            // SAFETY: the caller gives the buffer's size.
            values[size] =
                unsafe { write_text(values[buffer] as *mut u8, values[size] as u32 as usize, log) };
        }
    }
    let program = Arc::new(program.map_err(|error| error.status)?);
    context::wait_for_device_exclusively(owner.device)?;
    let (handle, mut objects) = (new_handle(), OBJECTS.lock());
    let functions: Vec<Handle> = program.kernels.iter().map(|_| new_handle()).collect();
    for (index, (kernel, &handle)) in program.kernels.iter().zip(&functions).enumerate() {
        let max_dynamic_shared =
            (hardware::DEFAULT_SHARED_BYTES - kernel.static_shared_size).into();
        let function = Function {
            owner,
            program: program.clone(),
            index,
            max_dynamic_shared,
            allows_large_clusters: false.into(),
        };
        objects.functions.insert(handle, Arc::new(function));
    }
    objects.modules.insert(handle, Arc::new(Module { owner, program, functions }));
    out.set(handle)
}

entry_points! { NoFault:
    fn cuModuleLoadData(out: Out<Handle>, image: *const u8) {
        // SAFETY: the caller vouches for the image.
        unsafe { load(out, image, &[], &mut []) }
    }

    fn cuModuleLoadDataEx(
        out: Out<Handle>,
        image: *const u8,
        count: u32,
        options: *const u32,
        values: *mut usize,
    ) {
        require_valid(count == 0 || !(options.is_null() || values.is_null()))?;
        // SAFETY: the caller vouches for the image, and gives `count` options and values.
        unsafe {
            match count as usize {
                0 => load(out, image, &[], &mut []),
                count => load(
                    out,
                    image,
                    std::slice::from_raw_parts(options, count),
                    std::slice::from_raw_parts_mut(values, count),
                ),
            }
        }
    }

    fn cuModuleUnload(handle: Handle) {
        context::wait_until_idle(current_module(handle)?.owner.device)?;
        let mut objects = OBJECTS.lock();
        let module = objects.modules.remove(&handle).ok_or(Status::INVALID_HANDLE)?;
        module.functions.iter().for_each(|function| drop(objects.functions.remove(function)));
        module.program.globals.values().for_each(|global| global.unlist());
        Ok(())
    }

    fn cuModuleGetFunction(out: Out<Handle>, module: Handle, name: Name) {
        let (module, name) = (current_module(module)?, name.get()?);
        let index = module
            .program
            .kernels
            .iter()
            .position(|kernel| *kernel.name == *name)
            .ok_or(Status::NOT_FOUND)?;
        out.set(module.functions[index])
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, module: Handle, name: Name) {
        let (module, name) = (current_module(module)?, name.get()?);
        require_valid(module.program.kernels.iter().all(|kernel| *kernel.name != *name))?;
        let global =
            module.program.globals.get(&*name.to_string_lossy()).ok_or(Status::NOT_FOUND)?;
        address.set_if_given(global.address);
        size.set_if_given(global.size);
        Ok(())
    }

    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle) {
        count.set(current_module(module)?.functions.len() as u32)
    }

    fn cuModuleEnumerateFunctions(functions: *mut Handle, count: u32, module: Handle) {
        let module = current_module(module)?;
        require_valid(!functions.is_null())?;
        // SAFETY: the caller has room for `count` handles.
        unsafe {
            functions
                .copy_from(module.functions.as_ptr(), module.functions.len().min(count as usize))
        };
        Ok(())
    }

    fn cuFuncLoad(function: Handle) {
        current_function(function).map(drop)
    }

    fn cuFuncGetName(name: Out<*const c_char>, function: Handle) {
        name.set(any_function(function)?.kernel().name.as_ptr())
    }

    fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle) {
        let function = any_function(function)?;
        value.set(match attribute {
            0 => function.kernel().max_threads as i32,
            1 => function.kernel().static_shared_size as i32,
            3 => function.kernel().local_size as i32,
            4 => 32,                      // registers
            5 | 6 => hardware::SM as i32, // PTX and binary versions
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared.load(Relaxed) as i32,
            SHARED_CARVEOUT => -1,
            10 => function.kernel().needs_clusters.into(),
            11..=13 => {
                function.kernel().cluster_size.unwrap_or_default()[attribute as usize - 11] as i32
            }
            LARGE_CLUSTERS => function.allows_large_clusters.load(Relaxed).into(),
            2 | 7 | 15 => 0,
            _ => return Err(Status::INVALID_VALUE),
        })
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) {
        let function = any_function(function)?;
        let room = hardware::MAX_SHARED_BYTES - function.kernel().static_shared_size;
        match attribute {
            MAX_DYNAMIC_SHARED => require_valid(value as usize <= room)
                .map(|()| function.max_dynamic_shared.store(value as usize, Relaxed)),
            LARGE_CLUSTERS => require_valid(matches!(value, 0 | 1))
                .map(|()| function.allows_large_clusters.store(value == 1, Relaxed)),
            _ => require_valid(attribute == SHARED_CARVEOUT && (-1..=100).contains(&value)),
        }
    }

    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) {
        let slot =
            *any_function(function)?.kernel().parameters.get(index).ok_or(Status::INVALID_VALUE)?;
        size.set_if_given(slot.size);
        offset.set(slot.offset)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        groups: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_shared: usize,
    ) {
        let function = current_function(function)?;
        require_valid(threads > 0)?;
        groups.set(groups_per_multiprocessor(&function, threads as u32, dynamic_shared))
    }

    fn cuOccupancyMaxActiveClusters(count: Out<u32>, function: Handle, shape: Option<&LaunchConfig>) {
        let (function, shape) = (current_function(function)?, shape.ok_or(Status::INVALID_VALUE)?);
        let cluster = function.kernel().cluster_size.ok_or(Status::INVALID_CLUSTER_SIZE)?;
        require(function.kernel().fits_clusters(shape.grid_size), Status::INVALID_CLUSTER_SIZE)?;
        let (threads, shared) = (shape.group_size.iter().product(), shape.dynamic_shared as usize);
        require_valid(threads > 0)?;
        let groups = function.resident_groups(groups_per_multiprocessor(&function, threads, shared));
        count.set(groups / cluster.iter().product::<u32>())
    }

    fn cuOccupancyMaxPotentialBlockSize(
        min_grid_size: Out<u32>,
        group_size: Out<u32>,
        function: Handle,
        shared_for_size: Option<extern "C" fn(i32) -> usize>,
        dynamic_shared: usize,
        limit: i32,
    ) {
        let function = current_function(function)?;
        require_valid(limit >= 0)?;
        let largest =
            function.kernel().max_threads.min(if limit == 0 { u32::MAX } else { limit as u32 });
        let candidates = (1..=largest)
            .filter(|&size| size == largest || (size as usize).is_multiple_of(hardware::WARP_SIZE));
        let occupancies = candidates.map(|size| {
            let dynamic_shared = shared_for_size
                .map_or(dynamic_shared, |shared_for_size| shared_for_size(size as i32));
            (size, groups_per_multiprocessor(&function, size, dynamic_shared))
        });
        let (size, groups) = occupancies
            .filter(|&(_, groups)| groups > 0)
            .max_by_key(|(size, groups)| size * groups)
            .unwrap_or((0, 0));
        min_grid_size.set(groups * hardware::MULTIPROCESSORS).and(group_size.set(size))
    }
}
