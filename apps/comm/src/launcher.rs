//! Telling which MPI this process has, and from the environment how it was started.

use std::ffi::OsStr;
use std::{env, fmt};

use crate::World;
use crate::pty_shell::{is_from_outer_step, is_in_pty_shell};

/// The MPI that this program runs with. Any other than Open MPI is taken for a descendant of MPICH.
#[derive(Clone, Debug)]
pub struct Library(String);

impl World {
    /// The MPI that this program runs with. Asking does not start it.
    pub fn library() -> Library {
        // "Open MPI v4.1.4, package: ..." or "MPICH Version:\t4.0.2\nMPICH Release date: ...".
        let description = mpi::environment::library_version().unwrap_or_default();
        let name = description.split([',', '\n', '\0']).next().unwrap_or_default().replace("Version:", "");
        Library(Vec::from_iter(name.split_whitespace()).join(" "))
    }

    /// Whether this process was started with SIGHUP ignored, as under `nohup`. It must then not catch that.
    pub fn outlives_terminal() -> bool {
        // `sigaction` would take unsafe code. SIGHUP is the mask's lowest bit.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status
            .lines()
            .find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        mask.is_some_and(|mask| mask & 1 == 1)
    }

    /// Whether this process's `mpirun` holds back unfinished lines. Open MPI 5's does, and puts those of standard
    /// output before the next line of standard error. Whoever turns that off says so with [`Library::RAW`].
    pub fn holds_back_lines() -> bool {
        env::var_os("PRTE_LAUNCHED").is_some() && env::var_os("PARSU_RAW").is_none()
    }

    /// Whether Hydra, which is MPICH's `mpirun`, started this process.
    pub fn is_started_by_hydra() -> bool {
        env::var_os("MPI_LOCALNRANKS").is_some()
    }
}

/// Called by another name than `mpirun`, Open MPI's launcher gives that of its run-time.
fn names_open_mpi(text: &str) -> bool {
    text.contains("Open MPI") || text.contains("OpenRTE")
}

/// Whether `text`, such as "mpirun (Open MPI) 5.0.1" or "Open MPI v5.0.1", names a release whose `mpirun` is PRRTE.
fn is_open_mpi_5_or_later(text: &str) -> bool {
    let parse_major =
        || text.split_once("Open MPI")?.1.trim_start_matches([')', ' ', 'v']).split('.').next()?.parse().ok();
    parse_major() >= Some(5u32)
}

impl Library {
    /// The options with which the `mpirun` of Open MPI 5 passes output on as it is.
    pub const RAW: [&str; 4] = ["--output", ":raw", "-x", "PARSU_RAW=1"];

    /// What its `mpirun` needs to pass output on as it is.
    pub fn raw_options(&self) -> &'static [&'static str] {
        if is_open_mpi_5_or_later(&self.0) { &Self::RAW } else { &[] }
    }

    /// Whether it is Open MPI.
    pub fn is_open_mpi(&self) -> bool {
        names_open_mpi(&self.0)
    }

    /// Whether it goes with the `mpirun` that gave this answer to `--version`.
    pub fn is_kin(&self, version: &str) -> bool {
        names_open_mpi(version) == self.is_open_mpi()
            && is_open_mpi_5_or_later(version) == is_open_mpi_5_or_later(&self.0)
    }

    /// The name that its `mpirun` has on Debian, whichever MPI is the default.
    pub fn debian_mpirun(&self) -> &'static str {
        if self.is_open_mpi() { "mpirun.openmpi" } else { "mpirun.mpich" }
    }

    /// What `srun` needs to join its ranks.
    pub fn srun_option(&self) -> &'static str {
        if self.is_open_mpi() { "--mpi=pmix" } else { "--mpi=pmi2" }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One of several processes that were started together but cannot reach each other.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Lone {
    cause: String,
    /// Whether this is the one of them that should say so.
    pub speaks: bool,
}

fn number(names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}

/// Whether a launcher started this process that MPI can try to join. `SLURM_PROCID` is no sign: a batch shell
/// has it too.
pub(crate) fn is_launched() -> bool {
    let is_set = |name| env::var_os(name).is_some();
    if is_set("OMPI_COMM_WORLD_SIZE") {
        return true;
    }
    if World::is_started_by_hydra() {
        // Inside an allocation, Open MPI would take Hydra for srun, and end the process with advice about that.
        return (is_set("PMI_RANK") || is_set("PMIX_RANK")) && !World::library().is_open_mpi();
    }
    let variables = [("PMI_RANK", "PMI_JOBID"), ("PMIX_RANK", "PMIX_NAMESPACE")];
    variables.into_iter().any(|(rank, job_id)| is_set(rank) && !is_from_outer_step(job_id))
        && !is_in_pty_shell()
}

/// Inside an allocation, either `mpirun` starts its daemons with `srun`, and sets its own variables for the ranks.
fn is_started_by_mpirun() -> bool {
    env::var_os("OMPI_COMM_WORLD_SIZE").is_some() || World::is_started_by_hydra()
}

/// Refuses a world of one rank when several processes were started: each would write the same output.
pub(crate) fn refuse_lone_start() -> Result<(), Lone> {
    if !is_started_by_mpirun() && is_in_pty_shell() {
        return Ok(());
    }
    let speaks = number(&["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"]).unwrap_or(0) == 0;
    let (ranks, tasks) = (number(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]), number(&["SLURM_STEP_NUM_TASKS"]));
    let cause = match (ranks, tasks) {
        (_, Some(tasks @ 2..)) if !is_started_by_mpirun() => {
            let library = World::library();
            format!(
                "srun started {tasks} tasks without MPI support for {library}, and each would do the whole job. \
                 Use srun {}, or mpirun. If each task has a job of its own, unset SLURM_STEP_NUM_TASKS",
                library.srun_option()
            )
        }
        (Some(ranks @ 2..), _) => {
            let library = World::library();
            format!(
                "the launcher started {ranks} ranks, but each finds itself alone. This program was built with \
                 {library}, and needs that MPI's own mpirun: load its module, or on Debian use {}",
                library.debian_mpirun()
            )
        }
        _ => return Ok(()),
    };
    Err(Lone { cause, speaks })
}

/// Whether a variable would make a child process take itself for one of this job's ranks.
pub fn is_launcher_variable(name: &OsStr) -> bool {
    ["OMPI_", "PMI", "PRTE_", "MPI_LOCAL", "HYDI_", "SLURM_STEP_NUM_TASKS"]
        .iter()
        .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::Library;

    #[test]
    fn open_mpi_4_and_5_and_mpich_each_need_their_own_mpirun() {
        let versions =
            ["mpirun.openmpi (OpenRTE) 4.1.4", "mpirun (Open MPI) 5.0.11", "HYDRA build details: 5.0"];
        let match_versions = |name: &str| versions.map(|version| Library(name.into()).is_kin(version));
        assert_eq!(match_versions("Open MPI v4.1.4"), [true, false, false]);
        assert_eq!(match_versions("Open MPI v5.0.11"), [false, true, false]);
        assert_eq!(match_versions("MPICH 5.0.0"), [false, false, true]);
    }
}
