//! Which plugins a process has, and which of them the user wants.

use std::env;

use offload_plugin_sdk::{PlatformBackend, Plugin};

use crate::device::{Selection, Source};

/// A vendor's own GPU plugin comes before the loaded ones, and these after.
const LISTED_LAST: [&str; 2] = ["vulkan", "host"];

/// No back ends stands for all.
pub fn select(backends: &[PlatformBackend]) -> Vec<Source> {
    let mut plugins: Vec<(String, Box<dyn Plugin>)> = vec![
        #[cfg(feature = "cuda")]
        ("cuda".into(), Box::new(offload_plugin_cuda::CudaPlugin)),
        #[cfg(feature = "amdgpu")]
        ("amdgpu".into(), Box::new(offload_plugin_amdgpu::AmdgpuPlugin)),
        #[cfg(feature = "vulkan")]
        ("vulkan".into(), Box::new(offload_plugin_vulkan::VulkanPlugin)),
        #[cfg(feature = "cpu")]
        ("host".into(), Box::new(offload_plugin_cpu::CpuPlugin)),
    ];
    let built_in = plugins.iter().map(|(name, _)| name.as_str());
    let loadable = offload_plugin_loader::find(&offload_plugin_loader::search_path(), built_in);
    let at = plugins.partition_point(|(name, _)| !LISTED_LAST.contains(&name.as_str()));
    plugins.splice(at..at, loadable);

    let list = env::var_os("OFFLOAD_PLUGINS").unwrap_or_default();
    let list = list.to_string_lossy();
    let names: Vec<&str> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let known: Vec<&String> = plugins.iter().map(|(name, _)| name).collect();
    for name in &names {
        if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            eprintln!("offload: OFFLOAD_PLUGINS names {name:?}, but there are only {known:?}");
        }
    }
    let sources = plugins.into_iter().map(|(name, plugin)| {
        let is_wanted = backends.is_empty() || backends.contains(&plugin.platform().backend);
        let selection = match names.iter().any(|named| name.eq_ignore_ascii_case(named)) {
            true if is_wanted => Selection::Named,
            false if is_wanted && names.is_empty() => Selection::Default,
            _ => Selection::Omitted,
        };
        Source::new(name, plugin, selection)
    });
    sources.collect()
}
