//! The lines of `LIBOMPTARGET_INFO`. People search them with scripts, so they are LLVM's to the
//! letter.

use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use super::Kind;
use crate::abi::{Fields, Item, KernelEnvironment, MapType, Place};
use crate::device::Device;
use crate::job::Construct;
use crate::kernel::Kernel;
use crate::mapping::{Buffer, Mapping};
use crate::ol::{KernelLaunchSizeArgs, SymbolInfo};
use crate::{Address, devices};

pub const ARGUMENTS: u32 = 0x1;
pub const LOOKUPS: u32 = 0x2;
pub const TABLES: u32 = 0x4;
pub const CHANGES: u32 = 0x8;
pub const LAUNCHES: u32 = 0x10;
pub const COPIES: u32 = 0x20;
pub const ABSENCES: u32 = 0x40;
pub const ALL: u32 = u32::MAX;

const UNKNOWN: &str = "unknown";

static LEVEL: AtomicU32 = AtomicU32::new(0);

pub fn set_level(bits: u32) {
    LEVEL.store(bits, Ordering::Relaxed);
}

#[inline]
pub fn shows(any_of: u32) -> bool {
    LEVEL.load(Ordering::Relaxed) & any_of != 0
}

fn line(device: usize, text: impl Display) -> String {
    format!("omptarget device {device} info: {text}\n")
}

/// In one piece, as other threads print too.
pub fn print(device: usize, text: impl Display) {
    eprint!("{}", line(device, text));
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn name(item: &Item) -> String {
    item.name.item().unwrap_or(UNKNOWN.into())
}

pub fn clause(item: &Item) -> &'static str {
    let has = |bit| item.kind.has(bit);
    match (has(MapType::TO), has(MapType::FROM)) {
        _ if has(MapType::ATTACH) && has(MapType::ALWAYS) => "attach:always",
        _ if has(MapType::ATTACH) => "attach",
        (true, true) => "tofrom",
        (true, false) => "to",
        (false, true) => "from",
        _ if has(MapType::PRIVATE) => "private",
        _ if has(MapType::LITERAL) => "firstprivate",
        _ if item.size > 0 => "alloc",
        _ => "use_address",
    }
}

pub fn arguments(device: usize, construct: Construct, place: &Place, items: &[Item]) {
    if !shows(ARGUMENTS) {
        return;
    }
    let nowait = if construct.is_nowait { "_nowait" } else { "" };
    let what = match construct.kind {
        Kind::Region => "Entering OpenMP kernel".into(),
        Kind::Enter => format!("Entering OpenMP data region with being{nowait}_mapper"),
        Kind::Exit => format!("Exiting OpenMP data region with end{nowait}_mapper"),
        Kind::Update => {
            format!("Updating data within the OpenMP data region with update{nowait}_mapper")
        }
    };
    let (file, count) = (base_name(&place.file), items.len());
    let at = format!("{file}:{}:{}", place.line, place.column);
    let mut text = line(device, format!("{what} at {at} with {count} arguments:"));
    for item in items {
        let implicit = if item.kind.has(MapType::IMPLICIT) { "(implicit)" } else { "" };
        text +=
            &line(device, format!("{}({})[{}] {implicit}", clause(item), name(item), item.size));
    }
    eprint!("{text}");
}

pub fn copy(
    device: usize,
    is_upload: bool,
    host: Address,
    on_device: Address,
    size: usize,
    name: Option<&str>,
) {
    if shows(COPIES) {
        let (host, target) = (format!("HstPtr={host:#018x}"), format!("TgtPtr={on_device:#018x}"));
        let route = match is_upload {
            true => format!("host to device, {host}, {target}"),
            false => format!("device to host, {target}, {host}"),
        };
        let name = name.unwrap_or(UNKNOWN);
        print(device, format!("Copying data from {route}, Size={size}, Name={name}"));
    }
}

pub fn launch(device: &Device, kernel: &Kernel, shape: &KernelLaunchSizeArgs) {
    if !shows(LAUNCHES) {
        return;
    }
    let mode = match kernel.environment.mode {
        _ if device.is_cpu => "Generic",
        KernelEnvironment::GENERIC => "Generic",
        KernelEnvironment::SPMD => "SPMD",
        KernelEnvironment::GENERIC_SPMD => "Generic-SPMD",
        KernelEnvironment::SPMD_WITHOUT_LOOP => "SPMD-No-Loop",
        _ => "BARE",
    };
    let name: String = kernel.handle.info(SymbolInfo::NAME).unwrap_or_default();
    let [blocks, threads] = [shape.num_groups, shape.group_size]
        .map(|size| format!("[{},{},{}]", size.x, size.y, size.z));
    let text = format!(
        "\"PluginInterface\" device {} info: Launching kernel {name} with {blocks} blocks and \
         {threads} threads in {mode} mode\n",
        device.number
    );
    eprint!("{text}");
}

/// The two reference counts.
fn counts(mapping: &Mapping) -> [String; 2] {
    let references =
        if mapping.is_counted() { mapping.references.to_string() } else { "INF".into() };
    [references, mapping.holds.to_string()]
}

pub fn created(item: &Item, mapping: &Mapping) -> String {
    let [references, holds] = counts(mapping);
    format!(
        "Creating new map entry with HstPtrBase={:#018x}, HstPtrBegin={:#018x}, \
         TgtAllocBegin={:#018x}, TgtPtrBegin={:#018x}, Size={}, DynRefCount={references}, \
         HoldRefCount={holds}, Name={}",
        mapping.base,
        item.start,
        mapping.allocation(),
        mapping.device,
        item.size,
        name(item)
    )
}

/// What a construct has done to the count that an item changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Raised,
    Lowered,
    /// Another item has changed it already.
    None,
}

pub fn found(item: &Item, mapping: &Mapping, is_entering: bool, change: Change) -> String {
    let action = match change {
        Change::Raised => " (incremented)",
        Change::None => " (update suppressed)",
        Change::Lowered if !mapping.is_unused() => " (decremented)",
        Change::Lowered if item.kind.has(MapType::DELETE) => " (reset, delayed deletion)",
        Change::Lowered => " (decremented, delayed deletion)",
    };
    let mut counts = counts(mapping);
    counts[usize::from(item.kind.has(MapType::HOLD))] += action;
    let [references, holds] = counts;
    let implicit = if is_entering && item.kind.has(MapType::IMPLICIT) { " (implicit)" } else { "" };
    let name = if is_entering { format!(", Name={}", name(item)) } else { String::new() };
    format!(
        "Mapping exists{implicit} with HstPtrBegin={:#018x}, TgtPtrBegin={:#018x}, Size={}, \
         DynRefCount={references}, HoldRefCount={holds}{name}",
        item.start,
        mapping.translate(item.start),
        item.size
    )
}

pub fn shared(item: &Item) -> String {
    format!("Return HstPtrBegin {:#018x} Size={} for unified shared memory", item.start, item.size)
}

pub fn absent(item: &Item) -> String {
    format!("variable {} does not have a valid device counterpart", name(item))
}

pub fn removed(buffer: &Buffer) -> String {
    format!(
        "Removing map entry with HstPtrBegin={:#018x}, TgtPtrBegin={:#018x}, Size={}, Name={}",
        buffer.host.start,
        buffer.device,
        buffer.host.len(),
        buffer.name().unwrap_or(UNKNOWN)
    )
}

pub fn tables(after: &Place) {
    if shows(TABLES) {
        devices::listed().for_each(|device| eprint!("{}", table(device, after)));
    }
}

/// The lines of a device's mappings. It takes the table's lock.
pub fn table(device: &Device, after: &Place) -> String {
    let (number, mut rows) = (device.number, String::new());
    for mapping in device.table.lock().iter() {
        let Fields { first, second, line: at, column } = mapping.declaration();
        let [references, holds] = counts(mapping);
        let (host, size) = (mapping.host.start, mapping.host.len());
        let mut row = format!("{host:#018x} {:#018x} {size:<8} ", mapping.device);
        let _ = write!(row, "{references:<11} {holds:<12} {first} at {}", base_name(second));
        rows += &line(number, format!("{row}:{at}:{column}"));
    }
    if rows.is_empty() {
        return line(number, "OpenMP Host-Device pointer mappings table empty");
    }
    let at = format!("{}:{}:{}", base_name(&after.file), after.line, after.column);
    let heads =
        "Host Ptr           Target Ptr         Size (B) DynRefCount HoldRefCount Declaration";
    line(number, format!("OpenMP Host-Device pointer mappings after block at {at}:"))
        + &line(number, heads)
        + &rows
}
