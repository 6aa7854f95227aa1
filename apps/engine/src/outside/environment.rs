//! The environment of external programs: rank 0's, on every host.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;

use crate::Context;

/// Variables that describe a host, a login session or a rank's resources. A trailing `*` matches any suffix.
const HOST_VARIABLES: [&str; 22] = [
    "HOST",
    "HOSTNAME",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
    "SSH_*",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
    "SLURMD_*",
    "SLURM_CPU_BIND*",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_GTIDS",
    "SLURM_LOCALID",
    "SLURM_NODEID",
    "SLURM_PROCID",
    "SLURM_STEP_GPUS",
    "SLURM_TASK_PID",
    "SLURM_TOPOLOGY_*",
];

pub type Environment = BTreeMap<OsString, OsString>;

/// A collective: returns the environment for this rank's programs.
pub fn broadcast_environment(context: &Context) -> Result<Environment> {
    let root_environment = context.world.decide(|| Ok(read_environment()))?;
    let host_name = OsString::from(context.host().name());
    Ok(if context.is_root() {
        root_environment
    } else {
        merge_environments(root_environment, read_environment(), &host_name)
    })
}

/// Reads this process's environment, without the variables that would make a program act as an MPI rank.
pub fn read_environment() -> Environment {
    env::vars_os().filter(|(name, _)| !parsu_comm::is_launcher_variable(name)).collect()
}

fn merge_environments(mut root: Environment, local: Environment, host_name: &OsStr) -> Environment {
    // A scheduler may create TMPDIR on each host under a different name.
    let has_no_tmpdir = root.get(OsStr::new("TMPDIR")).is_some_and(|path| !Path::new(path).is_dir());
    let is_local = |name: &OsStr| is_host_variable(name) || (name == "TMPDIR" && has_no_tmpdir);
    root.retain(|name, value| {
        let is_host_name = name == "HOST" || name == "HOSTNAME";
        if is_host_name {
            *value = host_name.into();
        }
        is_host_name || !is_local(name)
    });
    root.extend(local.into_iter().filter(|(name, _)| is_local(name)));
    root
}

fn is_host_variable(name: &OsStr) -> bool {
    HOST_VARIABLES.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.as_encoded_bytes().starts_with(prefix.as_bytes()),
        None => name == *pattern,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_environment(text: &str) -> Environment {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn only_host_variables_come_from_local_environment() {
        let root =
            parse_environment("GAIN=2 HOSTNAME=a SLURM_PROCID=0 SSH_TTY=/dev/pts/1 TMPDIR=/nonexistent");
        let local = parse_environment("GAIN=1 LANG=de_DE SLURM_PROCID=3 TMPDIR=/tmp/b");
        let expected = parse_environment("GAIN=2 HOSTNAME=b SLURM_PROCID=3 TMPDIR=/tmp/b");
        assert_eq!(merge_environments(root, local, "b".as_ref()), expected);
    }
}
