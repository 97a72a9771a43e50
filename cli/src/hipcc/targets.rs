//! Chooses the targets of a build.

use std::env;

use offload_device_bins::Target;

use super::invocation::{Goal, Invocation};
use crate::{Result, info};

const VARIABLE: &str = "OFFLOAD_HIP_TARGETS";

pub fn choose(invocation: &Invocation) -> Result<Vec<Target>> {
    let Invocation { targets, added_targets, goal, .. } = invocation;
    let named = env::var(VARIABLE).unwrap_or_default();
    let mut chosen = if !targets.is_empty() {
        targets.clone()
    } else if !named.trim().is_empty() {
        parse(&named).map_err(|cause| format!("{VARIABLE}: {cause}"))?
    } else if added_targets.is_empty() && invocation.has_hip() && *goal != Goal::HostOnly {
        [vec![Target::HOST], native()?].concat()
    } else {
        vec![Target::HOST]
    };
    chosen.extend(added_targets);
    Ok(chosen)
}

/// A list that is split by commas or spaces.
pub fn parse(list: &str) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for name in list.split([',', ' ']).filter(|name| !name.is_empty()) {
        targets.extend(if name == "native" { native()? } else { vec![name.parse()?] });
    }
    Ok(targets)
}

/// A plugin's own devices have targets that nothing here can build for.
fn native() -> Result<Vec<Target>> {
    Ok(info::targets()?.iter().filter_map(|name| name.parse().ok()).collect())
}
