//! Queries to Slurm's controller.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context as _, Result, ensure};
use liblayout::Host;

/// Where packages install `slurm.conf`, and where a configless node caches it.
const CONFIGURATION_FILES: [&str; 3] =
    ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"];

fn run_query(program: &str, arguments: &[&OsStr]) -> Result<String> {
    let output =
        Command::new(program).args(arguments).stdin(Stdio::null()).output().context(program.to_owned())?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The node names of the allocation that this process runs in, or `None` outside an allocation.
pub fn list_allocated_nodes() -> Result<Option<Vec<String>>> {
    let Some(node_list) = env::var_os("SLURM_JOB_NODELIST") else { return Ok(None) };
    let names = run_query("scontrol", &["show".as_ref(), "hostnames".as_ref(), &node_list])
        .context("cannot list the nodes of the allocation")?;
    Ok(Some(names.lines().map(String::from).collect()))
}

/// Without a configuration, Slurm's commands search DNS for a controller before they fail.
fn is_configured() -> bool {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut prefixed_files =
        env::split_paths(&search_path).map(|directory| directory.join("../etc/slurm.conf"));
    ["SLURM_JOB_NODELIST", "SLURM_CONF", "SLURM_CONF_SERVER"]
        .into_iter()
        .any(|name| env::var_os(name).is_some())
        || CONFIGURATION_FILES.iter().any(|path| Path::new(path).exists())
        || prefixed_files.any(|path| path.exists())
}

/// The `NodeHostname` of each `NodeName`. Empty without Slurm, or if the query fails.
pub fn get_host_names() -> &'static BTreeMap<String, String> {
    static HOST_NAMES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
        let arguments = ["--noheader", "--all", "--Node", "--format=%N %n"].map(OsStr::new);
        let table =
            is_configured().then(|| run_query("sinfo", &arguments).ok()).flatten().unwrap_or_default();
        table
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(node, host)| (node.into(), host.into()))
            .collect()
    });
    &HOST_NAMES
}

/// The `NodeName` of the host called `name`. If `name` is a node name already or unknown to Slurm, returns it.
pub fn find_node_name(name: &str) -> String {
    let (host_names, host) = (get_host_names(), Host::from(name));
    if host_names.contains_key(name) {
        return name.into();
    }
    let entry = host_names.iter().find(|(_, host_name)| Host::from(host_name.as_str()) == host);
    entry.map_or(name, |(node_name, _)| node_name).into()
}

/// The name by which a launcher reaches the host or node `name`: its `NodeName` in an allocation, where launchers
/// use `srun`, and otherwise its `NodeHostname`, for `ssh`.
pub fn find_launcher_name(name: &str) -> String {
    if env::var_os("SLURM_JOB_NODELIST").is_some() {
        return find_node_name(name);
    }
    get_host_names().get(name).map_or(name, String::as_str).into()
}

/// Whether the site's `MpiDefault` names a plugin.
pub fn has_default_mpi_plugin() -> Result<bool> {
    let configuration = run_query("scontrol", &["show", "config"].map(OsStr::new))?;
    let mut settings = configuration.lines().filter_map(|line| line.split_once('='));
    let plugin = settings.find(|(name, _)| name.trim() == "MpiDefault").map(|(_, value)| value.trim());
    Ok(plugin.is_some_and(|plugin| !["", "none", "(null)"].contains(&plugin)))
}
