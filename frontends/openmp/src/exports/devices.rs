//! The routines that describe devices and their mappings.

use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

use super::{routine, status};
use crate::error::{Result, ensure, error};
use crate::ol::{self, DeviceInfo};
use crate::{Address, exports, registry};

const INVALID_DEVICE: i32 = -2;

fn count() -> i32 {
    registry::devices().count() as i32
}

fn uid(number: i32) -> Result<&'static CStr> {
    static HOST: OnceLock<CString> = OnceLock::new();
    match registry::devices().get(number as usize) {
        Some(device) => Ok(&device.uid),
        None => {
            registry::device(number.into())?;
            let uid = ol::Device::host()?.info(DeviceInfo::UID)?;
            Ok(HOST.get_or_init(|| uid))
        }
    }
}

fn device_address(host: Address, number: i32) -> Result<Option<Address>> {
    Ok(match registry::device(number.into())? {
        Some(device) => device.table.lock().translate(host, 1),
        None => Some(host),
    })
}

/// Whether the range lies in a pinned or managed allocation.
fn is_shared(start: Address, size: usize) -> bool {
    ol::describe(start)
        .is_ok_and(|found| found.kind != ol::AllocType::DEVICE && size <= found.range.end - start)
}

exports! {
    // libomp defines the device routines too, and forwards to this.
    fn __tgt_get_num_devices() -> i32 {
        count()
    }

    fn omp_get_num_devices() -> i32 {
        count()
    }

    fn omp_get_initial_device() -> i32 {
        count()
    }

    fn omp_get_device_num() -> i32 {
        count()
    }

    fn __tgt_init_all_rtls() {
        for (_, device) in registry::devices() {
            device.load_images().unwrap_or_else(|error| error.abort());
        }
    }

    // The runtime starts on first use, and lasts as long as the process.
    fn __tgt_rtl_init() {}

    fn __tgt_rtl_deinit() {}

    // As in LLVM, only the requirements in a program's offload entries count.
    fn __tgt_register_requires(_mask: i64) {}

    // It selects among the messages of LIBOMPTARGET_INFO, which this library does not have.
    fn __tgt_set_info_flag(_flags: u32) {}

    // Its result is true on success.
    fn __tgt_print_device_info(number: i64) -> i32 {
        routine("__tgt_print_device_info", 0, || {
            let device = registry::device(number)?;
            let handle = device.map_or(ol::Device::host()?, |device| device.handle);
            let text = |property| handle.info::<String>(property);
            let (name, target) = (text(DeviceInfo::PRODUCT_NAME)?, text(DeviceInfo::TARGET)?);
            println!("device {number}: {name}, target {target}, uid {}", text(DeviceInfo::UID)?);
            Ok(1)
        })
    }

    fn omp_get_uid_from_device(number: i32) -> *const c_char {
        if number == INVALID_DEVICE {
            return std::ptr::null();
        }
        routine("omp_get_uid_from_device", std::ptr::null(), || uid(number).map(CStr::as_ptr))
    }

    fn omp_get_device_from_uid(wanted: *const c_char) -> i32 {
        // SAFETY: the caller passes null or a C string.
        let wanted = (!wanted.is_null()).then(|| unsafe { CStr::from_ptr(wanted) });
        let is_wanted = |&number: &i32| uid(number).is_ok_and(|uid| Some(uid) == wanted);
        (0..=count()).find(is_wanted).unwrap_or(INVALID_DEVICE)
    }

    fn omp_target_is_present(host: Address, number: i32) -> i32 {
        routine("omp_target_is_present", 0, || {
            Ok((host != 0 && device_address(host, number)?.is_some()).into())
        })
    }

    fn omp_get_mapped_ptr(host: Address, number: i32) -> Address {
        routine("omp_get_mapped_ptr", 0, || Ok(device_address(host, number)?.unwrap_or(0)))
    }

    fn omp_target_is_accessible(host: Address, size: usize, number: i32) -> i32 {
        routine("omp_target_is_accessible", 0, || {
            let is_gpu = registry::device(number.into())?.is_some_and(|device| !device.is_cpu);
            let is_reached = !is_gpu || registry::shares_memory() || is_shared(host, size);
            Ok((host != 0 && is_reached).into())
        })
    }

    fn omp_target_associate_ptr(
        host: Address,
        memory: Address,
        size: usize,
        offset: usize,
        number: i32,
    ) -> i32 {
        status("omp_target_associate_ptr", || {
            let device =
                registry::device(number.into())?.ok_or_else(|| error!("the device is the host"))?;
            ensure!(host != 0 && memory != 0, "a pointer is null");
            let end = host.checked_add(size).filter(|_| size > 0);
            let end = end.ok_or_else(|| error!("the size {size} is impossible"))?;
            device.table.lock().associate(host..end, memory.wrapping_add(offset), device.pointer_owner())
        })
    }

    fn omp_target_disassociate_ptr(host: Address, number: i32) -> i32 {
        status("omp_target_disassociate_ptr", || {
            let device =
                registry::device(number.into())?.ok_or_else(|| error!("the device is the host"))?;
            device.table.lock().disassociate(host)
        })
    }

    fn ompx_dump_mapping_tables() {
        for (number, device) in registry::devices() {
            for mapping in device.table.lock().iter() {
                let (address, references) = (mapping.device, mapping.references + mapping.holds);
                eprintln!(
                    "device {number}: {mapping} is at {address:#x}; references: {references}"
                );
            }
        }
    }
}
