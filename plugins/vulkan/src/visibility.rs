//! `CUDA_VISIBLE_DEVICES` and `ROCR_VISIBLE_DEVICES`, which Vulkan's drivers ignore.
//!
//! Schedulers share a machine's GPUs among jobs with these. So where one is set, a GPU of its vendor
//! is listed only if the variable is certain to name it.

use std::env;

use ash::vk;

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;

/// What tells a vendor's GPUs apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    vendor: u32,
    model: u32,
    pub uuid: Option<[u8; 16]>,
    /// The PCI domain, bus, device and function.
    pub bus: Option<[u32; 4]>,
}

impl Identity {
    pub fn of(properties: &vk::PhysicalDeviceProperties) -> Self {
        Self { vendor: properties.vendor_id, model: properties.device_id, uuid: None, bus: None }
    }

    /// Two drivers may serve one GPU.
    fn is(&self, other: &Self) -> bool {
        self == other || self.bus.is_some() && self.bus == other.bus
    }
}

/// A vendor's variable and its value, if it is set.
fn setting(vendor: u32) -> Option<(&'static str, String)> {
    let name = match vendor {
        NVIDIA => "CUDA_VISIBLE_DEVICES",
        AMD => "ROCR_VISIBLE_DEVICES",
        _ => return None,
    };
    Some((name, env::var_os(name)?.to_string_lossy().into()))
}

/// Whether the vendor's variable names no GPU, whichever there are.
pub fn hides_all(vendor: u32) -> bool {
    setting(vendor).is_some_and(|(_, list)| entries(&list).next().is_none())
}

/// Completes "the device ..." for one of `all` that is not to be listed.
pub fn objection(gpu: &Identity, all: &[Identity]) -> Option<String> {
    let (name, list) = setting(gpu.vendor)?;
    let is_by_bus = env::var_os("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID");
    match is_named(&list, gpu, all, is_by_bus) {
        Some(true) => None,
        Some(false) => Some(format!("is hidden by {name}")),
        None => Some(format!("may be hidden by {name}, whose entries Vulkan cannot match to it")),
    }
}

enum Entry {
    Index(usize),
    /// The first digits of a UUID.
    Uuid(String),
}

/// Both vendors stop at the first entry that is invalid, such as -1.
fn entries(list: &str) -> impl Iterator<Item = Entry> {
    list.split(',').map(str::trim).map_while(|entry| match entry.strip_prefix("GPU-") {
        Some("") => None,
        Some(uuid) => Some(Entry::Uuid(uuid.replace('-', "").to_lowercase())),
        None => entry.parse().ok().map(Entry::Index),
    })
}

/// `None` if that cannot be told.
fn is_named(list: &str, gpu: &Identity, all: &[Identity], is_by_bus: bool) -> Option<bool> {
    let mut gpus = Vec::<&Identity>::new();
    for other in all.iter().filter(|other| other.vendor == gpu.vendor) {
        if !gpus.iter().any(|known| known.is(other)) {
            gpus.push(other);
        }
    }
    gpus.sort_by_key(|gpu| gpu.bus);
    // CUDA counts the fastest first, and equal ones by their bus. ROCm counts as the kernel found them.
    let has_place =
        |other: &&Identity| other.bus.is_some() && (is_by_bus || other.model == gpu.model);
    let is_order_known = gpus.len() == 1 || gpu.vendor == NVIDIA && gpus.iter().all(has_place);

    let mut indices = Vec::new();
    for entry in entries(list) {
        match entry {
            Entry::Index(index) if index >= gpus.len() || indices.contains(&index) => break,
            Entry::Index(index) if is_order_known && gpus[index].is(gpu) => return Some(true),
            Entry::Index(index) => indices.push(index),
            // ROCm's are serial numbers, which Vulkan does not tell.
            Entry::Uuid(_) if gpu.vendor == AMD => return None,
            Entry::Uuid(digits) => {
                let has = |it: &Identity| {
                    it.uuid.is_some_and(|uuid| hex::encode(uuid).starts_with(&digits))
                };
                match gpus.iter().filter(|other| has(other)).collect::<Vec<_>>()[..] {
                    [only] if only.is(gpu) => return Some(true),
                    [_] => {}
                    _ => break,
                }
            }
        }
    }
    match indices.len() {
        count if count == gpus.len() => Some(true),
        count => (count == 0 || is_order_known).then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(vendor: u32, model: u32, bus: u8) -> Identity {
        Identity { vendor, model, uuid: Some([bus; 16]), bus: Some([0, bus.into(), 0, 0]) }
    }

    /// For each GPU, `y` if it is named, `n` if not, and `?` if that cannot be told.
    fn named(list: &str, all: &[Identity], is_by_bus: bool) -> String {
        let letter =
            |gpu| is_named(list, gpu, all, is_by_bus).map_or('?', |it| if it { 'y' } else { 'n' });
        all.iter().map(letter).collect()
    }

    #[test]
    fn equal_nvidia_gpus_are_named_by_bus_order_or_by_uuid() {
        let all = [gpu(NVIDIA, 1, 0xc3), gpu(NVIDIA, 1, 0xa1), gpu(NVIDIA, 1, 0xa2)];
        for (list, expected) in [
            ("", "nnn"),
            ("-1", "nnn"),
            ("NoDevFiles", "nnn"),
            ("0", "nyn"),
            ("2, 1", "yny"),
            ("0,-1,1", "nyn"),
            ("0,3,1", "nyn"),
            ("GPU-C3c3c3c3-c3c3,1", "yny"),
            ("GPU-a,0", "nnn"),
            ("MIG-a1a1", "nnn"),
        ] {
            assert_eq!(named(list, &all, false), expected, "{list}");
        }
    }

    #[test]
    fn numbers_in_an_unknown_order_name_all_or_nothing() {
        let mixed = [gpu(NVIDIA, 1, 1), gpu(NVIDIA, 2, 2)];
        assert_eq!([false, true].map(|by_bus| named("1", &mixed, by_bus)), ["??", "ny"]);
        let amd = [gpu(AMD, 1, 1), gpu(AMD, 1, 2)];
        assert_eq!(
            ["0", "1,0", "", "GPU-01"].map(|it| named(it, &amd, true)),
            ["??", "yy", "nn", "??"]
        );
    }

    #[test]
    fn only_the_vendors_gpus_count_and_each_once() {
        let second_driver = Identity { uuid: Some([9; 16]), ..gpu(AMD, 1, 2) };
        let all = [gpu(NVIDIA, 1, 1), gpu(AMD, 1, 2), second_driver];
        assert_eq!(["0", "1"].map(|list| named(list, &all, false)), ["yyy", "nnn"]);
    }
}
