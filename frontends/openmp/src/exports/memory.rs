//! The routines that allocate, copy and fill device memory.

use super::{routine, status};
use crate::abi::array;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::libomp::{self, Dependence};
use crate::observe::{Action, Observer, Operation};
use crate::ol::{self, AllocType, Rows};
use crate::{Address, devices, exports};

fn allocate(name: &str, kind: AllocType, size: usize, number: i32) -> Address {
    routine(name, 0, || match devices::get(number.into())? {
        _ if size == 0 => Ok(0),
        Some(device) => {
            let observer = Observer::of_routine();
            let mut observed =
                observer.operation(|| Operation::new(Action::Allocate, device, 0, 0, size));
            // Running out of memory is an answer, not a mistake.
            let address = device.handle.allocate(kind, size).map_or(0, ol::Allocation::leak);
            observed.set_result(address);
            Ok(address)
        }
        // SAFETY: it takes any size.
        None => Ok(unsafe { libc::malloc(size) } as Address),
    })
}

/// # Safety
/// On the host, the address is null or comes from [`allocate`].
unsafe fn free(name: &str, address: Address, number: i32) {
    routine(name, (), || match devices::get(number.into())? {
        Some(device) if address != 0 => {
            ensure!(!device.table.lock().owns(address), "{address:#x} belongs to a mapping");
            let observer = Observer::of_routine();
            let _observed = observer.operation(|| Operation::free(device, address));
            let size = || ol::describe(address).map_or(0, |found| found.range.len());
            device.free(size, || Ok(ol::free(address)?))
        }
        _ => {
            // SAFETY: the caller's promise is the same.
            unsafe { libc::free(address as *mut _) };
            Ok(())
        }
    });
}

/// Whose memory an address is.
fn owner(address: Address, number: i32) -> Result<ol::Device> {
    ensure!(address != 0, "a pointer is null");
    Ok(devices::get(number.into())?.map_or(ol::Device::host()?, Device::pointer_owner))
}

/// A copy of rows, repeated along outer axes.
struct Copy {
    to: Rows,
    from: Rows,
    width: usize,
    height: usize,
    /// Each axis's length, and its strides in the destination and the source.
    outer: Vec<[usize; 3]>,
    /// The numbers of the two devices, as the program gave them.
    numbers: [i32; 2],
}

/// One side of a rectangular copy: the array, the corner, the array's dimensions and its device.
struct Side(Address, *const usize, *const usize, i32);

impl Copy {
    fn linear(
        to: (Address, usize, i32),
        from: (Address, usize, i32),
        width: usize,
    ) -> Result<Self> {
        let numbers = [to.2, from.2];
        let rows = |(base, offset, number): (Address, usize, i32)| -> Result<Rows> {
            // An empty allocation is null, and so is the data of an empty container.
            let device = if width == 0 { ol::Device::host()? } else { owner(base, number)? };
            Ok(Rows { device, start: base.wrapping_add(offset), pitch: 0 })
        };
        Ok(Self { to: rows(to)?, from: rows(from)?, width, height: 1, outer: Vec::new(), numbers })
    }

    /// # Safety
    /// The volume, the corners and the dimensions each are null or have `rank` elements.
    unsafe fn rectangular(
        to: Side,
        from: Side,
        element: usize,
        rank: i32,
        volume: *const usize,
    ) -> Result<Self> {
        ensure!(
            rank > 0 && element > 0,
            "there are {rank} dimensions of elements of {element} bytes"
        );
        let list = |pointer: *const usize| {
            ensure!(!pointer.is_null(), "a list of sizes or offsets is null");
            // SAFETY: the caller's promise is the same.
            Ok(unsafe { array(pointer, rank as usize) })
        };
        let (volume, numbers) = (list(volume)?, [to.3, from.3]);
        // The rows, and the stride of each axis.
        let locate = |Side(base, corner, dimensions, number)| {
            let (corner, dimensions) = (list(corner)?, list(dimensions)?);
            let (mut start, mut stride, mut strides) = (base, element, vec![0; volume.len()]);
            for axis in (0..volume.len()).rev() {
                let (first, count, length) = (corner[axis], volume[axis], dimensions[axis]);
                ensure!(
                    first <= length && count <= length - first,
                    "{count} elements from {first} leave dimension {axis}, which has {length}"
                );
                strides[axis] = stride;
                stride = stride
                    .checked_mul(length)
                    .ok_or_else(|| error!("the array's size overflows"))?;
                start = start.wrapping_add(first * strides[axis]);
            }
            let pitch = strides.iter().nth_back(1).copied().unwrap_or(0);
            Ok((Rows { device: owner(base, number)?, start, pitch }, strides))
        };
        let ((to, to_strides), (from, from_strides)) = (locate(to)?, locate(from)?);
        let outer = 0..volume.len().saturating_sub(2);
        Ok(Self {
            to,
            from,
            width: element * volume[volume.len() - 1],
            height: volume.iter().nth_back(1).copied().unwrap_or(1),
            outer: outer.map(|axis| [volume[axis], to_strides[axis], from_strides[axis]]).collect(),
            numbers,
        })
    }

    /// # Safety
    /// The host memory that it names is valid.
    unsafe fn run(&self) -> Result {
        if self.width == 0 {
            return Ok(());
        }
        let repeats = self.outer.iter().map(|axis| axis[0]).product();
        let host = devices::host_number();
        let [to, from] = self.numbers.map(|number| if number < 0 { host } else { number });
        let observer =
            if [to, from] == [host; 2] { Observer::default() } else { Observer::of_routine() };
        let _observed = observer.copy(
            || Operation {
                action: if from == host { Action::ToDevice } else { Action::FromDevice },
                from: (self.from.start, from),
                to: (self.to.start, to),
                size: repeats * self.height * self.width,
            },
            None,
        );
        for mut index in 0..repeats {
            let (mut to, mut from) = (self.to, self.from);
            for &[length, to_stride, from_stride] in self.outer.iter().rev() {
                to.start += index % length * to_stride;
                from.start += index % length * from_stride;
                index /= length;
            }
            // SAFETY: the caller's promise is the same, and the copy is complete on return.
            unsafe { to.device.immediate().copy(to, from, self.width, self.height) }?;
        }
        Ok(())
    }
}

/// # Safety
/// On the host, the range is valid.
unsafe fn fill(device: ol::Device, address: Address, value: i32, size: usize) -> Result {
    if device != ol::Device::host()? {
        return Ok(device.immediate().fill(address, &[value as u8], size)?);
    }
    // SAFETY: the caller's promise is the same.
    unsafe { (address as *mut u8).write_bytes(value as u8, size) };
    Ok(())
}

/// Runs `work` as a task. By then nobody can be told of a failure, so it is fatal.
///
/// # Safety
/// The list holds `count` objects of type `omp_depend_t`.
unsafe fn defer(
    name: &'static str,
    count: i32,
    list: *const Option<&Dependence>,
    work: impl FnOnce() -> Result + Send + 'static,
) -> Result {
    ensure!(count == 0 || count > 0 && !list.is_null(), "there is no list of {count} dependences");
    // SAFETY: the caller's promise is the same.
    let dependences = unsafe { array(list, count as usize) }.iter().flatten().map(|&&one| one);
    let task = move || work().unwrap_or_else(|error| error.within(name).abort());
    libomp::spawn(dependences.collect(), task);
    Ok(())
}

/// What the rectangular copies answer when both arrays are null.
const MAX_DIMENSIONS: i32 = i32::MAX;

macro_rules! allocators {
    ($($allocate:ident, $free:ident: $kind:ident;)*) => {
        exports! {$(
            fn $allocate(size: usize, number: i32) -> Address {
                allocate(stringify!($allocate), AllocType::$kind, size, number)
            }

            fn $free(address: Address, number: i32) {
                // SAFETY: the caller passes what it was given.
                unsafe { free(stringify!($free), address, number) }
            }
        )*}
    };
}

allocators! {
    omp_target_alloc, omp_target_free: DEVICE;
    llvm_omp_target_alloc_device, llvm_omp_target_free_device: DEVICE;
    llvm_omp_target_alloc_host, llvm_omp_target_free_host: HOST;
    llvm_omp_target_alloc_shared, llvm_omp_target_free_shared: MANAGED;
}

exports! {
    fn llvm_omp_target_lock_mem(host: Address, size: usize, number: i32) -> Address {
        routine("llvm_omp_target_lock_mem", 0, || {
            let device = devices::get(number.into())?;
            Ok(device.map_or(Ok(host), |device| device.handle.pin(host, size).map(|_| host))?)
        })
    }

    fn llvm_omp_target_unlock_mem(host: Address, number: i32) {
        routine("llvm_omp_target_unlock_mem", (), || {
            devices::get(number.into())?.map_or(Ok(()), |device| Ok(device.handle.unpin(host)?))
        });
    }

    // Only a GPU's device runtime has such memory.
    fn llvm_omp_target_dynamic_shared_alloc() -> Address {
        0
    }

    fn omp_target_memcpy(
        to: Address,
        from: Address,
        size: usize,
        to_offset: usize,
        from_offset: usize,
        to_device: i32,
        from_device: i32,
    ) -> i32 {
        let (to, from) = ((to, to_offset, to_device), (from, from_offset, from_device));
        // SAFETY: the caller vouches for its memory.
        status("omp_target_memcpy", || unsafe { Copy::linear(to, from, size)?.run() })
    }

    fn omp_target_memcpy_async(
        to: Address,
        from: Address,
        size: usize,
        to_offset: usize,
        from_offset: usize,
        to_device: i32,
        from_device: i32,
        count: i32,
        dependences: *const Option<&Dependence>,
    ) -> i32 {
        const NAME: &str = "omp_target_memcpy_async";
        let (to, from) = ((to, to_offset, to_device), (from, from_offset, from_device));
        // SAFETY: the caller vouches for its memory until the task is done.
        status(NAME, || unsafe {
            let copy = Copy::linear(to, from, size)?;
            defer(NAME, count, dependences, move || copy.run())
        })
    }

    fn omp_target_memcpy_rect(
        to: Address,
        from: Address,
        element: usize,
        rank: i32,
        volume: *const usize,
        to_corner: *const usize,
        from_corner: *const usize,
        to_dimensions: *const usize,
        from_dimensions: *const usize,
        to_device: i32,
        from_device: i32,
    ) -> i32 {
        if to == 0 && from == 0 {
            return MAX_DIMENSIONS;
        }
        let to = Side(to, to_corner, to_dimensions, to_device);
        let from = Side(from, from_corner, from_dimensions, from_device);
        // SAFETY: the caller vouches for its memory.
        status("omp_target_memcpy_rect", || unsafe {
            Copy::rectangular(to, from, element, rank, volume)?.run()
        })
    }

    fn omp_target_memcpy_rect_async(
        to: Address,
        from: Address,
        element: usize,
        rank: i32,
        volume: *const usize,
        to_corner: *const usize,
        from_corner: *const usize,
        to_dimensions: *const usize,
        from_dimensions: *const usize,
        to_device: i32,
        from_device: i32,
        count: i32,
        dependences: *const Option<&Dependence>,
    ) -> i32 {
        const NAME: &str = "omp_target_memcpy_rect_async";
        if to == 0 && from == 0 {
            return MAX_DIMENSIONS;
        }
        let to = Side(to, to_corner, to_dimensions, to_device);
        let from = Side(from, from_corner, from_dimensions, from_device);
        // SAFETY: the caller vouches for its memory until the task is done.
        status(NAME, || unsafe {
            let copy = Copy::rectangular(to, from, element, rank, volume)?;
            defer(NAME, count, dependences, move || copy.run())
        })
    }

    fn omp_target_memset(address: Address, value: i32, size: usize, number: i32) -> Address {
        if address != 0 && size != 0 {
            // SAFETY: the caller vouches for its memory.
            status("omp_target_memset", || unsafe {
                fill(owner(address, number)?, address, value, size)
            });
        }
        address
    }

    fn omp_target_memset_async(
        address: Address,
        value: i32,
        size: usize,
        number: i32,
        count: i32,
        dependences: *const Option<&Dependence>,
    ) -> Address {
        const NAME: &str = "omp_target_memset_async";
        if address != 0 && size != 0 {
            // SAFETY: the caller vouches for its memory until the task is done.
            status(NAME, || unsafe {
                let device = owner(address, number)?;
                defer(NAME, count, dependences, move || fill(device, address, value, size))
            });
        }
        address
    }
}
