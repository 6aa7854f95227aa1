//! The choices that apply to any command.

use std::path::PathBuf;
use std::time::Duration;

use liblayout::Host;
use liblayout::schedule::{SCHEDULERS, Scheduler};
use liblayout::transaction::Launch;

/// How a job uses its machines.
#[derive(Clone)]
pub struct Settings {
    /// The threads of each rank. By default a host's cores are shared among its ranks.
    pub threads: Option<usize>,
    /// The bytes of memory of each rank. By default a quarter of what is free, shared among a host's ranks.
    pub memory: Option<u64>,
    /// Where piped input and the sort's tags and runs spill. By default the store of the output.
    pub tmp: Option<PathBuf>,
    /// Who does what.
    pub scheduler: &'static dyn Scheduler,
    /// A file that says which host serves each Lustre OST.
    pub ost_map: Option<PathBuf>,
    /// Hosts that are known to be down. Nothing on their Lustre OSTs is touched, since that would hang.
    pub lost: Vec<Host>,
    /// Those of `lost` that the user named. `su-launch` has found the others unreachable, perhaps only briefly.
    pub declared_lost: Vec<Host>,
    /// Hosts whose own disks are full. They are read from and compute, but are given nothing to keep.
    pub full: Vec<Host>,
    /// Set when `su-launch` runs the job.
    pub supervised: Option<Launch>,
    /// The file for the report, which is committed with the command's other outputs.
    pub report: Option<PathBuf>,
    /// The mean time between failures of the whole job, which decides how often work is made durable.
    pub mtbf: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: None,
            memory: None,
            tmp: None,
            scheduler: SCHEDULERS[0],
            ost_map: None,
            lost: Vec::new(),
            declared_lost: Vec::new(),
            report: None,
            full: Vec::new(),
            supervised: None,
            mtbf: Duration::from_secs(24 * 3600),
        }
    }
}
