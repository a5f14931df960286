//! The limits on this process's memory: the machine's, its cgroups', and those of `ulimit`.
//!
//! `sysinfo` gives only the machine's, since it reads the root cgroup and Slurm limits one far below.

use std::fs;
use std::path::{Path, PathBuf};

use procfs_core::process::{LimitValue, Limits, MountInfo, MountInfos, Status};
use procfs_core::{FromRead, ProcessCGroups};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

const OWN_PROCESS: &str = "/proc/self";

pub struct Limit {
    pub kind: LimitKind,
    pub bytes: u64,
    /// What the process already holds, as this limit counts it.
    pub used: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LimitKind {
    Machine,
    Cgroup,
    AddressSpace,
    Data,
}

/// Every limit that is set, and that the system tells of.
pub fn memory_limits() -> Vec<Limit> {
    let process = Path::new(OWN_PROCESS);
    let (status, ulimits) =
        (Status::from_file(process.join("status")), Limits::from_file(process.join("limits")));
    let used = |kib: fn(&Status) -> Option<u64>| 1024 * status.iter().find_map(kib).unwrap_or(0);
    let soft = |of: fn(&Limits) -> LimitValue| match of(ulimits.as_ref().ok()?) {
        LimitValue::Value(bytes) => Some(bytes),
        LimitValue::Unlimited => None,
    };
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0);
    let all = [
        (LimitKind::Machine, machine, used(|it| it.rssanon)),
        (LimitKind::Cgroup, cgroup_limit(process), used(|it| it.rssanon)),
        (LimitKind::AddressSpace, soft(|it| it.max_address_space.soft_limit), used(|it| it.vmsize)),
        (LimitKind::Data, soft(|it| it.max_data_size.soft_limit), used(|it| it.vmdata)),
    ];
    let limit =
        |(kind, bytes, used): (_, Option<u64>, _)| Some(Limit { kind, bytes: bytes?, used });
    all.into_iter().filter_map(limit).collect()
}

/// The physical memory that this process may use, or 0 where the system does not say.
pub fn physical_memory() -> u64 {
    let is_physical = |limit: &Limit| matches!(limit.kind, LimitKind::Machine | LimitKind::Cgroup);
    memory_limits().into_iter().filter(is_physical).map(|limit| limit.bytes).min().unwrap_or(0)
}

/// The lowest limit of a process's cgroups and their ancestors, given its folder in `/proc`.
fn cgroup_limit(process: &Path) -> Option<u64> {
    let groups = ProcessCGroups::from_file(process.join("cgroup")).ok()?;
    let mounts = MountInfos::from_file(process.join("mountinfo")).ok()?;
    let files = mounts.iter().filter_map(|mount| limit_files(mount, &groups)).flatten();
    // A group without a limit has no such file, or has "max" in it.
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// The files that may limit a member of `groups`, if `mount` is a hierarchy that counts memory.
fn limit_files(mount: &MountInfo, groups: &ProcessCGroups) -> Option<Vec<PathBuf>> {
    let mut groups = groups.0.iter();
    let (group, names): (_, &[_]) = match mount.fs_type.as_str() {
        // Past `memory.high` a process is not killed, but it all but stops.
        "cgroup2" => (groups.find(|it| it.hierarchy == 0)?, &["memory.max", "memory.high"]),
        "cgroup" if mount.super_options.contains_key("memory") => {
            let group = groups.find(|it| it.controllers.iter().any(|name| name == "memory"))?;
            (group, &["memory.limit_in_bytes"])
        }
        _ => return None,
    };
    // A container may have only its own part of the hierarchy mounted.
    let within = Path::new(&group.pathname).strip_prefix(&mount.root).ok()?;
    let folders = within.ancestors().map(|ancestor| mount.mount_point.join(ancestor));
    Some(folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;
    /// Cgroups of version 1 write this for no limit.
    const UNLIMITED: &str = "9223372036854771712";

    /// Each of `mounts` is a root, a mount point and a file system's type, source and options.
    fn limit_of(cgroup: &str, mounts: &[[&str; 3]], files: &[(&str, &str)]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        let line = |[root, point, system]: &[&str; 3]| {
            format!(
                "37 36 0:33 {root} {}/{point} rw shared:9 - {system}\n",
                folder.path().display()
            )
        };
        let mountinfo = String::from_iter(mounts.iter().map(line));
        for (name, text) in
            [("cgroup", cgroup), ("mountinfo", mountinfo.trim())].iter().chain(files)
        {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        cgroup_limit(folder.path())
    }

    #[test]
    fn under_version_2_a_slurm_task_has_the_lowest_limit_above_it() {
        let limit = |files: &[_]| {
            let mounts = [["/", "v2", "cgroup2 cgroup2 rw,nsdelegate"]];
            limit_of("0::/slurmstepd.scope/job_7/step_0/user/task_0", &mounts, files)
        };
        let files = [
            ("v2/slurmstepd.scope/job_7/step_0/user/memory.max", "max"),
            ("v2/slurmstepd.scope/job_8/memory.max", "1000"),
            ("v2/slurmstepd.scope/memory.max", "68719476736"),
            ("v2/slurmstepd.scope/job_7/memory.max", "4294967296"),
            ("v2/slurmstepd.scope/job_7/step_0/user/task_0/memory.high", "2147483648"),
        ];
        assert_eq!(
            [2, 3, 4, 5].map(|count| limit(&files[..count])),
            [None, Some(64 * GIB), Some(4 * GIB), Some(2 * GIB)]
        );
    }

    #[test]
    fn under_version_1_the_group_is_that_of_the_memory_controller() {
        let cgroup = "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_1/job_7/step_0/task_0\n0::/other";
        let mounts = [
            ["/", "cpu", "cgroup cgroup rw,cpu,cpuacct"],
            ["/", "memory", "cgroup cgroup rw,memory"],
            ["/", "unified", "cgroup2 cgroup2 rw"],
        ];
        let files = [
            ("memory/memory.limit_in_bytes", UNLIMITED),
            ("memory/other/memory.limit_in_bytes", "1000"),
            ("memory/slurm/uid_1/job_7/memory.limit_in_bytes", "4294967296"),
            ("memory/slurm/uid_1/job_7/step_0/task_0/memory.limit_in_bytes", UNLIMITED),
        ];
        assert_eq!(limit_of(cgroup, &mounts, &files), Some(4 * GIB));
    }

    #[test]
    fn a_containers_limit_is_at_the_top_of_what_it_has_mounted() {
        let mounts = [["/docker/ab12", "memory", "cgroup cgroup ro,memory"]];
        let files = [("memory/memory.limit_in_bytes", "1073741824")];
        assert_eq!(limit_of("4:memory:/docker/ab12", &mounts, &files), Some(GIB));
        let (mounts, files) =
            ([["/", "v2", "cgroup2 cgroup ro"]], [("v2/memory.max", "1073741824")]);
        assert_eq!(limit_of("0::/", &mounts, &files), Some(GIB));
    }
}
