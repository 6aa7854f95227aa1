//! This rank's share of its host's cores and memory.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use liblayout::Host;
use parsu_comm::World;
use rustix::process::{Resource, Rlimit, getppid, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

/// Where a rank runs.
#[derive(Serialize, Deserialize)]
pub struct Seat {
    pub host: Host,
    /// What that host has free for the job.
    pub free_memory: u64,
    umask: Option<u32>,
    /// The CPUs that it may use.
    cpus: Vec<usize>,
}

impl Seat {
    pub fn here() -> Self {
        undo_default_binding();
        Self {
            host: Host::here(),
            free_memory: free_memory(),
            umask: read_umask(),
            cpus: list_allowed_cpus(),
        }
    }

    /// Gives this process the umask of this rank, so that files and programs get the same modes on every host.
    pub fn apply_umask(&self) {
        if let Some(umask) = self.umask {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
        }
    }

    /// This rank's share of the cores that it has in common with the ranks at `seats`.
    pub fn threads(&self, seats: &[Seat]) -> usize {
        let competes =
            |other: &&Seat| other.host == self.host && other.cpus.iter().any(|cpu| self.cpus.contains(cpu));
        // This also heeds a cgroup's CPU quota.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        cores.div_ceil(seats.iter().filter(competes).count().max(1))
    }
}

/// Open MPI binds each rank to one core or one socket by default, which leaves too few CPUs for the rank's threads.
/// This restores the launcher's affinity. A binding that the user requested stays.
fn undo_default_binding() {
    // Hardware threads of one core have the same sibling list.
    let read_siblings = |cpu| {
        fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
            .unwrap_or_else(|_| format!("{cpu}"))
    };
    let count_cores = || BTreeSet::from_iter(list_allowed_cpus().into_iter().map(read_siblings)).len();
    if World::has_default_binding(count_cores)
        && let Ok(launcher_cpus) = sched_getaffinity(getppid())
    {
        let _ = sched_setaffinity(None, &launcher_cpus);
    }
}

fn list_allowed_cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

/// Reads the umask without `umask(2)`, which would change it for the other threads.
fn read_umask() -> Option<u32> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok())
}

/// Lets a sort keep a whole folder of input files open.
pub fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// The memory that this host has free for the job, within the limits of its cgroup and of Slurm.
fn free_memory() -> u64 {
    let text = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let meminfo = text("/proc/meminfo");
    let available =
        meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next());
    let available = available.and_then(|kib| kib.parse::<u64>().ok()).map_or(1 << 30, |kib| kib << 10);
    let granted =
        env::var("SLURM_MEM_PER_NODE").ok().and_then(|mib| mib.parse::<u64>().ok()).filter(|&mib| mib > 0);
    let limits =
        [granted.map(|mib| mib << 20), cgroup_limit(&text("/proc/self/cgroup"), Path::new("/sys/fs/cgroup"))];
    limits.into_iter().flatten().fold(available, u64::min)
}

/// The tightest memory limit on the cgroups that `membership` lists, or on those above them.
fn cgroup_limit(membership: &str, root: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let (mount, files, group): (_, &[&str], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (root.into(), &["memory.max", "memory.high"], group),
            [_, "memory", group] => (root.join("memory"), &["memory.limit_in_bytes"], group),
            _ => continue,
        };
        for level in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit =
                |file| fs::read_to_string(mount.join(level).join(file)).ok()?.trim().parse::<u64>().ok();
            limits.extend(files.iter().filter_map(limit));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_the_process_counts_in_either_cgroup_version() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "500\n"),
            ("job/step/memory.max", "max\n"),
            ("other/memory.max", "1\n"),
            ("memory/job/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(cgroup_limit("0::/job/step\n", root.path()), Some(500));
        assert_eq!(cgroup_limit("4:memory:/job/step\n1:cpu:/other\n", root.path()), Some(700));
        assert_eq!(cgroup_limit("0::/\n", root.path()), None);
    }

    #[test]
    fn only_ranks_on_the_same_cores_of_the_same_host_share_them() {
        let seat = |host: &str, cpu| Seat { host: host.into(), free_memory: 0, umask: None, cpus: vec![cpu] };
        let alone = seat("a", 0).threads(&[seat("a", 0), seat("a", 1), seat("b", 0)]);
        assert_eq!(alone, usize::from(std::thread::available_parallelism().unwrap()));
        assert_eq!(seat("a", 0).threads(&Vec::from_iter((0..alone).map(|_| seat("a", 0)))), 1);
    }
}
