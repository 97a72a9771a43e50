//! The routines that describe devices and their mappings.

use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

use super::{routine, status};
use crate::abi::Place;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::observe::{self, Action, Observer, Operation, info};
use crate::ol::{self, DeviceInfo};
use crate::{Address, devices, exports, mapping, start};

const INVALID_DEVICE: i32 = -2;

fn uid(number: i32) -> Result<&'static CStr> {
    static HOST: OnceLock<CString> = OnceLock::new();
    match devices::all().get(number as usize) {
        Some(device) => Ok(&device.uid),
        None => {
            devices::get(number.into())?;
            let uid = ol::Device::host()?.info(DeviceInfo::UID)?;
            Ok(HOST.get_or_init(|| uid))
        }
    }
}

fn device_address(host: Address, number: i32) -> Result<Option<Address>> {
    devices::get(number.into())?.map_or(Ok(Some(host)), |device| mapping::look_up(device, host))
}

fn other_than_host(number: i32) -> Result<&'static Device> {
    devices::get(number.into())?.ok_or_else(|| error!("the device is the host"))
}

exports! {
    // libomp defines the device routines too, and forwards to this.
    fn __tgt_get_num_devices() -> i32 {
        devices::host_number()
    }

    fn omp_get_num_devices() -> i32 {
        devices::host_number()
    }

    fn omp_get_initial_device() -> i32 {
        devices::host_number()
    }

    fn omp_get_device_num() -> i32 {
        devices::host_number()
    }

    // Who compiles at run time asks for the devices before it has an image.
    fn __tgt_init_all_rtls() {
        start::prepare();
        devices::want_all();
        start::start_devices().unwrap_or_else(|error| error.abort());
    }

    fn __tgt_rtl_init() {
        start::prepare();
    }

    fn __tgt_rtl_deinit() {
        start::end_if_unused();
    }

    fn __tgt_set_info_flag(flags: u32) {
        observe::configure();
        info::set_level(flags);
    }

    // Its result is true on success.
    fn __tgt_print_device_info(number: i64) -> i32 {
        routine("__tgt_print_device_info", 0, || {
            let device = devices::get(number)?;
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
        (0..=devices::host_number()).find(is_wanted).unwrap_or(INVALID_DEVICE)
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
            let ask = |device: &Device| device.handle.reaches(host, size);
            Ok((host != 0 && devices::get(number.into())?.map_or(Ok(true), ask)?).into())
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
            let device = other_than_host(number)?;
            ensure!(host != 0 && memory != 0, "a pointer is null");
            let end = host.checked_add(size).filter(|_| size > 0);
            let end = end.ok_or_else(|| error!("the size {size} is impossible"))?;
            let (memory, observer) = (memory.wrapping_add(offset), Observer::of_routine());
            let _observed =
                observer.operation(|| Operation::new(Action::Associate, device, host, memory, size));
            device.table.lock().associate(host..end, memory, device.pointer_owner())
        })
    }

    fn omp_target_disassociate_ptr(host: Address, number: i32) -> i32 {
        status("omp_target_disassociate_ptr", || {
            let device = other_than_host(number)?;
            let observer = Observer::of_routine();
            let _observed =
                observer.operation(|| Operation::new(Action::Disassociate, device, host, 0, 0));
            device.table.lock().disassociate(host)
        })
    }

    fn ompx_dump_mapping_tables() {
        let place = Place::of_runtime();
        for (_, device) in devices::all() {
            let text = CString::new(info::table(device, &place)).unwrap_or_default();
            // SAFETY: the text fits the format. It goes where the program's own output does.
            unsafe { libc::printf(c"%s".as_ptr(), text.as_ptr()) };
        }
    }
}
