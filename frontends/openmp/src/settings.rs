//! The environment variables of LLVM's runtime. They are read once, when the first is needed.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::sync::LazyLock;

use crate::error::warn_once;

const PREFIX: &str = "LIBOMPTARGET_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pinning {
    Never,
    IfPossible,
    Mandatory,
}

pub struct Settings {
    /// The devices start at their first use, and not when a program registers.
    pub starts_lazily: bool,
    pub info: u32,
    pub profile: Option<OsString>,
    pub is_profiled: bool,
    pub stack_bytes: Option<usize>,
    pub heap_bytes: Option<usize>,
    pub shared_bytes: u32,
    pub device_debug: u32,
    pub always_attaches: bool,
    /// Of the host's side of mappings.
    pub pinning: Pinning,
    /// Freeing a larger block gives unused memory back to the driver at once.
    pub max_pooled_bytes: Option<usize>,
    pub treats_gpus_as_apus: bool,
    pub max_teams: Option<u32>,
    pub thread_limit: Option<u32>,
    pub min_threads_of_short_loops: Option<u32>,
    /// A team may run several parts of a long loop.
    pub reuses_teams: bool,
}

#[inline]
pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(read);
    &SETTINGS
}

/// Says that a variable which is set makes no difference.
pub fn report_no_effect(name: &str, reason: &str) {
    warn_once(name, || format!("{PREFIX}{name} has no effect {reason}"));
}

/// The variables with LLVM's prefix that have not been asked for yet.
struct Unread(BTreeMap<String, OsString>);

impl Unread {
    fn take<T>(&mut self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = self.0.remove(name)?;
        let value = text.to_str().and_then(|text| parse(text.trim()));
        if value.is_none() {
            report_no_effect(name, &format!("with the value {text:?}, which is not understood"));
        }
        value
    }
}

fn number<T: TryFrom<i64>>(text: &str) -> Option<T> {
    text.parse::<i64>().ok()?.try_into().ok()
}

/// -1 sets all bits.
fn bits(text: &str) -> Option<u32> {
    let hexadecimal = text.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16).ok());
    hexadecimal.unwrap_or_else(|| number(text)).map(|bits| bits as u32)
}

fn switch(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

fn pinning(text: &str) -> Option<Pinning> {
    if text.eq_ignore_ascii_case("mandatory") {
        return Some(Pinning::Mandatory);
    }
    switch(text).map(|is_on| if is_on { Pinning::IfPossible } else { Pinning::Never })
}

fn read() -> Settings {
    let ours = env::vars_os()
        .filter(|(_, value)| !value.is_empty())
        .filter_map(|(name, value)| Some((name.to_str()?.strip_prefix(PREFIX)?.to_owned(), value)));
    let mut unread = Unread(ours.collect());
    let is_on = |name| env::var(name).is_ok_and(|text| switch(text.trim()) == Some(true));
    // libomp warns if one of these is malformed.
    let count = |name| number(env::var(name).ok()?.trim()).filter(|&count| count > 0);
    let has_profile = env::var_os("OFFLOAD_PROFILE").is_some_and(|path| !path.is_empty());
    let profile = if has_profile { None } else { unread.0.remove("PROFILE") };
    let settings = Settings {
        starts_lazily: is_on("OFFLOAD_OPENMP_LAZY_START"),
        info: unread.take("INFO", bits).unwrap_or(0),
        is_profiled: has_profile || profile.is_some(),
        profile,
        stack_bytes: unread.take("STACK_SIZE", number),
        heap_bytes: unread.take("HEAP_SIZE", number),
        shared_bytes: unread.take("SHARED_MEMORY_SIZE", number).unwrap_or(0),
        device_debug: unread.take("DEVICE_RTL_DEBUG", bits).unwrap_or(0),
        always_attaches: unread.take("TREAT_ATTACH_AUTO_AS_ALWAYS", switch).unwrap_or(false),
        pinning: unread.take("LOCK_MAPPED_HOST_BUFFERS", pinning).unwrap_or(Pinning::Never),
        max_pooled_bytes: unread.take("MEMORY_MANAGER_THRESHOLD", number),
        treats_gpus_as_apus: is_on("OMPX_APU_MAPS"),
        max_teams: count("OMP_NUM_TEAMS"),
        thread_limit: count("OMP_TEAMS_THREAD_LIMIT"),
        min_threads_of_short_loops: unread.take("MIN_THREADS_FOR_LOW_TRIP_COUNT", number),
        reuses_teams: unread.take("REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT", switch).unwrap_or(true),
    };
    unread.0.keys().for_each(|name| report_no_effect(name, "in this runtime"));
    settings
}
