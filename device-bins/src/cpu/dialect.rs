//! The names of the functions in include/cpu/offload/dialect.h.

pub const GROUPS: &str = "__offload_groups";
pub const GROUP_SIZE: &str = "__offload_group_size";
pub const GROUP_ID: &str = "__offload_group_id";
pub const ITEM_ID: &str = "__offload_item_id";
pub const LANE_ID: &str = "__offload_lane_id";
pub const BARRIER: &str = "__offload_barrier";
pub const SUSPEND: &str = "__offload_suspend";
/// No source calls it: `offload cc` adds it to the loops that may wait for another work-item.
pub const SPIN: &str = "__offload_spin";
pub const LANE_MASK: &str = "__offload_converge";
pub const SYNC_LANES: &str = "__offload_sync_lanes";
pub const BALLOT: &str = "__offload_ballot";
pub const SHUFFLE: &str = "__offload_read_lane";
pub const EXIT: &str = "__offload_exit";

/// Those that tell a work-item of itself, each with the range of what it gives.
pub const QUERIES: [(&str, std::ops::Range<u32>); 5] = [
    (GROUPS, 1..1 << 31),
    (GROUP_SIZE, 1..1025),
    (GROUP_ID, 0..1 << 31),
    (ITEM_ID, 0..1024),
    (LANE_ID, 0..32),
];

/// Those in which a work-item waits for others.
pub const WAITS: [&str; 6] = [BARRIER, SUSPEND, LANE_MASK, SYNC_LANES, BALLOT, SHUFFLE];

pub fn is_query(name: &str) -> bool {
    QUERIES.iter().any(|query| query.0 == name)
}
