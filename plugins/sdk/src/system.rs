//! What the operating system grants this process.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The bytes that the process may use: the machine's memory, or less if its control group or one
/// above that has a limit. It is read once.
pub fn memory_limit() -> usize {
    // Not a `OnceLock`, which a fork could leave half-way.
    static LIMIT: AtomicUsize = AtomicUsize::new(0);
    if LIMIT.load(Ordering::Relaxed) == 0 {
        // /proc/self describes the main thread, which may have ended.
        let of_groups = group_limit(Path::new("/proc/thread-self")).unwrap_or(usize::MAX);
        LIMIT.store(physical_memory().min(of_groups).max(1), Ordering::Relaxed);
    }
    LIMIT.load(Ordering::Relaxed)
}

fn physical_memory() -> usize {
    // SAFETY: sysconf has no preconditions.
    let sizes =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    sizes.into_iter().map(|size| size.max(1) as usize).fold(1, usize::saturating_mul)
}

/// The lowest limit in any mounted hierarchy, given a thread's folder in /proc.
fn group_limit(thread: &Path) -> Option<usize> {
    let read =
        |name| fs::read(thread.join(name)).ok().map(|it| String::from_utf8_lossy(&it).into());
    let (groups, mounts): (String, String) = (read("cgroup")?, read("mountinfo")?);
    mounts.lines().filter_map(|mount| limit_in(mount, &groups)).min()
}

/// `mount` is a line of mountinfo: `ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS`. Each
/// line of `groups` is `ID:CONTROLLERS:PATH`, with no controllers for version 2.
fn limit_in(mount: &str, groups: &str) -> Option<usize> {
    let has = |list: &str, name| list.split(',').any(|item| item == name);
    let (place, system) = mount.split_once(" - ")?;
    let (controller, file) = match system.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", "memory.max"),
        ["cgroup", _, options] if has(options, "memory") => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let mut groups = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, group) = groups.find(|(controllers, _)| has(controllers, controller))?;
    let mut paths = place.split(' ').skip(3).map(unescape);
    let (root, point) = (paths.next()?, paths.next()?);
    // A container often has only its own part of the hierarchy mounted.
    let group = Path::new(group).strip_prefix(root).ok()?;
    let read = |group: &Path, file| fs::read_to_string(point.join(group).join(file)).ok();
    let limits = group.ancestors().filter_map(|group| read(group, file)?.trim().parse().ok());
    // Version 1 also tells the limit of the groups above that part.
    let inherited = read(group, "memory.stat").and_then(|stat| {
        stat.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok())
    });
    limits.chain(inherited).min()
}

/// Mountinfo writes blanks and backslashes as a backslash and three octal digits.
fn unescape(path: &str) -> PathBuf {
    let mut pieces = path.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(digits, 8).into_iter().chain(rest.bytes()));
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` in `mounts` stands for the folder that holds the files.
    fn limit(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<usize> {
        let folder = tempfile::tempdir().unwrap();
        let mounts = mounts.replace('@', folder.path().to_str().unwrap());
        for (name, text) in [("cgroup", groups), ("mountinfo", &mounts)].iter().chain(files) {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{text}\n")).unwrap();
        }
        group_limit(folder.path())
    }

    #[test]
    fn version_2_takes_the_lowest_limit_on_the_way_up() {
        let mounts =
            "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:2 / @/c\\040g rw shared:9 - cgroup2 none rw";
        let files = [
            ("c g/job/memory.max", "3000"),
            ("c g/job/step/memory.max", "5000"),
            ("c g/job/step/task/memory.max", "max"),
            ("c g/job/small/memory.max", "1000"),
            ("c g/free/memory.max", "max"),
        ];
        assert_eq!(limit("0::/job/step/task", mounts, &files), Some(3000));
        assert_eq!(limit("0::/job/small", mounts, &files), Some(1000));
        assert_eq!(limit("0::/free", mounts, &files), None);
    }

    #[test]
    fn version_1_is_found_in_a_container_and_beside_version_2() {
        let groups = "5:cpu,cpuacct:/other\n4:memory:/pod/box/inner\n0::/";
        let mounts = "1 0 0:1 / @/unified rw - cgroup2 cgroup2 rw\n\
                      2 0 0:2 /other @/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                      3 0 0:3 /pod/box @/memory rw - cgroup cgroup rw,memory";
        let mut files = vec![
            ("memory/memory.limit_in_bytes", "7000"),
            ("memory/inner/memory.limit_in_bytes", "9223372036854771712"),
        ];
        assert_eq!(limit(groups, mounts, &files), Some(7000));
        files.push(("memory/inner/memory.stat", "rss 1\nhierarchical_memory_limit 6000"));
        assert_eq!(limit(groups, mounts, &files), Some(6000));
    }

    #[test]
    fn the_limit_is_within_the_machine() {
        let facts = fs::read_to_string("/proc/meminfo").unwrap();
        let total: usize = facts.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!((1 << 20..=total << 10).contains(&memory_limit()));
    }
}
