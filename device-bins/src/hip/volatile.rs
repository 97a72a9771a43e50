//! Lets the lanes of a warp pass values through `volatile` shared memory, as they can on AMD's GPUs,
//! where they move together. The lanes that come to a volatile store meet before it and after it.

use std::fmt::Write;

/// Each has the name of a function of the dialect, and its declaration.
pub(super) const NEEDED: [(&str, &str); 2] = [
    ("__gpu_lane_mask", "declare i64 @__gpu_lane_mask() convergent nounwind\n"),
    ("__gpu_sync_lane", "declare void @__gpu_sync_lane(i64) convergent nounwind\n"),
];

/// `None` if a function's body has no such store. It has not been optimised, so it does not tell
/// which pointers are to shared memory.
pub(super) fn with_meetings(body: &str) -> Option<String> {
    let is_seen_by_others = |line: &str| {
        let pointer = line.strip_prefix("  store volatile ")?.rsplit_once(", ptr ")?.1;
        Some(!body.contains(&format!("\n  {} = alloca ", pointer.split(',').next()?)))
    };
    body.lines().find(|line| is_seen_by_others(line) == Some(true))?;
    let mut changed = String::with_capacity(body.len());
    for (number, line) in body.split_inclusive('\n').enumerate() {
        if is_seen_by_others(line) != Some(true) {
            changed += line;
            continue;
        }
        let (lanes, place) = (format!("%hip.active.{number}"), super::adapt::first_place(line));
        let meet = format!("  call void @__gpu_sync_lane(i64 {lanes}){place}\n");
        let _ =
            write!(changed, "  {lanes} = call i64 @__gpu_lane_mask(){place}\n{meet}{line}{meet}");
    }
    Some(changed)
}
