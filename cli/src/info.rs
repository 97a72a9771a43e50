//! `offload info`: the devices, and why a back end has none.

use std::ffi::CStr;
use std::io::Write;

use offload_abi::{DeviceHandle, DeviceInfo, DeviceType};
use offload_runtime::PlatformStatus;
use serde::Serialize;

use crate::Result;

/// Rises when a field of the JSON changes its meaning or goes away.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
#[command(after_help = "A device's target is what `offload cc --target` needs for it.")]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    devices: Vec<Device>,
    absent: Vec<Absent>,
}

#[derive(Serialize)]
struct Device {
    plugin: String,
    name: String,
    product_name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    target: String,
    uid: String,
    vendor: String,
    driver_version: String,
    compute_units: u32,
    clock_mhz: u32,
    lanes: u32,
    max_group_size: u32,
    memory_bytes: u64,
    shared_memory_bytes: u64,
}

#[derive(Serialize)]
struct Absent {
    plugin: String,
    reason: String,
}

/// What `offload cc --target` needs for each device of this machine.
pub fn targets() -> Result<Vec<String>> {
    Ok(report()?.devices.into_iter().map(|device| device.target).collect())
}

fn report() -> Result<Report> {
    offload_runtime::init()?;
    let report = gather();
    offload_runtime::shut_down()?;
    report
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result {
    let report = report()?;
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?);
    }
    for (index, device) in report.devices.iter().enumerate() {
        let Device { plugin, product_name, kind, target, uid, driver_version, .. } = device;
        let Device { compute_units, clock_mhz, lanes, max_group_size, .. } = device;
        let memory = device.memory_bytes as f64 / f64::from(1 << 30);
        let shared = device.shared_memory_bytes >> 10;
        writeln!(out, "{index}: {product_name} ({kind})")?;
        writeln!(out, "   plugin  {plugin}, driver {driver_version}")?;
        writeln!(out, "   target  {target}")?;
        writeln!(out, "   compute {compute_units} units at {clock_mhz} MHz, {lanes} lanes")?;
        writeln!(out, "   groups  up to {max_group_size} work-items, {shared} KiB shared")?;
        writeln!(out, "   memory  {memory:.1} GiB")?;
        writeln!(out, "   uid     {uid}")?;
    }
    for Absent { plugin, reason } in &report.absent {
        writeln!(out, "no {plugin} devices: {reason}")?;
    }
    Ok(())
}

fn gather() -> Result<Report> {
    let mut report = Report { version: JSON_VERSION, devices: Vec::new(), absent: Vec::new() };
    for PlatformStatus { plugin, devices } in offload_runtime::platform_statuses() {
        match devices {
            Err(error) => report.absent.push(Absent { plugin, reason: error.to_string() }),
            Ok(devices) if devices.is_empty() => {
                report.absent.push(Absent { plugin, reason: "the plugin found none".into() });
            }
            Ok(devices) => {
                for device in devices {
                    report.devices.push(describe(&plugin, device)?);
                }
            }
        }
    }
    Ok(report)
}

fn describe(plugin: &str, device: DeviceHandle) -> Result<Device> {
    let get = |property| offload_runtime::get_device_info(device, property);
    let text = |property| -> Result<String> {
        Ok(CStr::from_bytes_with_nul(get(property)?.as_bytes())?.to_string_lossy().into_owned())
    };
    let small =
        |property| -> Result<u32> { Ok(u32::from_ne_bytes(get(property)?.as_bytes().try_into()?)) };
    let large =
        |property| -> Result<u64> { Ok(u64::from_ne_bytes(get(property)?.as_bytes().try_into()?)) };
    Ok(Device {
        plugin: plugin.into(),
        name: text(DeviceInfo::NAME)?,
        product_name: text(DeviceInfo::PRODUCT_NAME)?,
        kind: if DeviceType(small(DeviceInfo::TYPE)?) == DeviceType::CPU { "CPU" } else { "GPU" },
        target: text(DeviceInfo::TARGET)?,
        uid: text(DeviceInfo::UID)?,
        vendor: text(DeviceInfo::VENDOR)?,
        driver_version: text(DeviceInfo::DRIVER_VERSION)?,
        compute_units: small(DeviceInfo::NUM_COMPUTE_UNITS)?,
        clock_mhz: small(DeviceInfo::MAX_CLOCK_FREQUENCY)?,
        lanes: small(DeviceInfo::NUM_LANES)?,
        max_group_size: small(DeviceInfo::MAX_WORK_GROUP_SIZE)?,
        memory_bytes: large(DeviceInfo::GLOBAL_MEM_SIZE)?,
        shared_memory_bytes: large(DeviceInfo::WORK_GROUP_LOCAL_MEM_SIZE)?,
    })
}
