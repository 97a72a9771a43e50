//! Running under compute-sanitizer, which reports every failed driver call as the program's error.
//!
//! Where the driver has no query, the quickest way to learn a fact is to try a call. Under the tool
//! the plugin takes a slower way that makes no call fail.

use std::ops::Range;
use std::sync::LazyLock;

use offload_plugin_sdk::Address;

/// Whether the process was started by the tool, which tells its library where to report.
pub fn is_attached() -> bool {
    static IS_ATTACHED: LazyLock<bool> = LazyLock::new(|| {
        let is_its_own = |name: &[u8]| name.starts_with(b"NV_SANITIZER_INJECTION_");
        std::env::vars_os().any(|(name, _)| is_its_own(name.as_encoded_bytes()))
    });
    *IS_ATTACHED
}

/// Whether some of the range is mapped without the right to write.
pub fn is_partly_read_only(range: &Range<Address>) -> bool {
    let maps = std::fs::read("/proc/thread-self/maps").unwrap_or_default();
    let is_obstacle = |line: &str| {
        let mut fields = line.splitn(3, ['-', ' ']);
        let mut bound = || Address::from_str_radix(fields.next()?, 16).ok();
        let (start, end) = (bound()?, bound()?);
        Some(start < range.end && range.start < end && fields.next()?.starts_with("r-"))
    };
    String::from_utf8_lossy(&maps).lines().any(|line| is_obstacle(line) == Some(true))
}
