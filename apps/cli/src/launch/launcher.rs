//! Starting a command on some hosts with `mpirun` or `srun`, and finding out which hosts answer.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use clap::ValueEnum;
use liblayout::Host;
use parsu_comm::World;
use rustix::fs::{MemfdFlags, memfd_create};

use super::encoding::encode_arguments;
use super::{mpirun, slurm};
use crate::console::say;

/// The most hosts that are probed at once.
const PROBES_AT_ONCE: usize = 64;
/// The probe timeout while no host has responded: it is more likely that this one is overloaded than that all are down.
pub const FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);
const HOST_NAME_FILE: &str = "/proc/sys/kernel/hostname";
/// What the user's programs need of the environment, which Open MPI passes on only when asked.
const FORWARDED: [&str; 5] = ["PATH", "LD_LIBRARY_PATH", "CWPROOT", "CWP_TMPDIR", "PARSU_OST_MAP"];

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Choice {
    /// The mpirun of the MPI that this program was built with
    Mpirun,
    /// srun, inside a Slurm allocation
    Srun,
}

/// A program that starts ranks, by the options that it takes.
#[derive(Clone, Copy, Debug)]
pub enum Launcher {
    OpenMpi(&'static str),
    /// The `mpirun` of MPICH and its descendants.
    Hydra(&'static str),
    Srun(MpiPlugin),
}

/// What selects the MPI plugin of `srun`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MpiPlugin {
    /// The user's `SLURM_MPI_TYPE`.
    Environment,
    /// The site's `MpiDefault`.
    SiteDefault,
    /// The MPI library, because the site has no default.
    LibraryDefault,
    /// The MPI library, because the ranks did not start with the site's default.
    Fallback,
}

impl MpiPlugin {
    fn select_initial() -> Result<Self> {
        Ok(match std::env::var_os("SLURM_MPI_TYPE") {
            // `srun` exports the default to its tasks, such as the shell of `srun --pty`.
            Some(_) if std::env::var_os("SLURM_STEP_ID").is_some() => Self::SiteDefault,
            Some(_) => Self::Environment,
            None if slurm::has_default_mpi_plugin()? => Self::SiteDefault,
            None => Self::LibraryDefault,
        })
    }
}

impl Launcher {
    pub fn find(choice: Choice) -> Result<Self> {
        Ok(match choice {
            Choice::Srun if std::env::var_os("SLURM_JOB_ID").is_some() => {
                Self::Srun(MpiPlugin::select_initial()?)
            }
            Choice::Srun => bail!("srun needs a Slurm allocation. Run this from sbatch or salloc"),
            Choice::Mpirun if World::library().is_open_mpi() => Self::OpenMpi(mpirun()?),
            Choice::Mpirun => Self::Hydra(mpirun()?),
        })
    }

    /// Switches to the other MPI plugin, if there is one, after ranks failed to start on hosts that respond.
    pub fn switch_mpi_plugin(&mut self) {
        match self {
            Self::Srun(plugin @ MpiPlugin::SiteDefault) => {
                let option = World::library().srun_option();
                say(&format!(
                    "the ranks did not start with Slurm's MpiDefault, so the next launch uses {option}. \
                     SLURM_MPI_TYPE selects a plugin"
                ));
                *plugin = MpiPlugin::Fallback;
            }
            // The first failure may have had another cause.
            Self::Srun(plugin @ MpiPlugin::Fallback) => *plugin = MpiPlugin::SiteDefault,
            _ => {}
        }
    }

    /// The command that runs `words`, one of parsu's commands, in `ranks` ranks on each of `hosts`.
    pub fn command(self, hosts: &[String], ranks: usize, words: &[OsString]) -> Command {
        self.build_command(hosts, ranks, &encode_arguments(words))
    }

    fn build_command(self, hosts: &[String], ranks: usize, words: &[OsString]) -> Command {
        let total = (hosts.len() * ranks).to_string();
        let slots = Vec::from_iter(hosts.iter().map(|host| format!("{host}:{ranks}"))).join(",");
        let mut command = Command::new(match self {
            Self::OpenMpi(name) | Self::Hydra(name) => name,
            Self::Srun(_) => "srun",
        });
        match self {
            Self::OpenMpi(_) => {
                let forwarded = FORWARDED.iter().filter(|name| std::env::var_os(name).is_some());
                command
                    // Open MPI 5 has no --quiet, and ignores what it does not know in the environment.
                    .envs([("OMPI_MCA_orte_execute_quiet", "1"), ("PRTE_MCA_prte_execute_quiet", "1")])
                    .args(["--oversubscribe", "--bind-to", "none", "--map-by", "node"])
                    .args(World::library().raw_options())
                    .args(["--host", &slots, "-n", &total])
                    .args(forwarded.flat_map(|name| ["-x", name]))
                    .args(rustix::process::geteuid().is_root().then_some("--allow-run-as-root"))
            }
            Self::Hydra(_) => command.args(["-bind-to", "none", "-hosts", &slots, "-n", &total]),
            Self::Srun(plugin) => command
                .args(
                    matches!(plugin, MpiPlugin::LibraryDefault | MpiPlugin::Fallback)
                        .then(|| World::library().srun_option()),
                )
                .args([
                    "--cpu-bind=none",
                    "--nodelist",
                    &hosts.join(","),
                    "--nodes",
                    &hosts.len().to_string(),
                ])
                .args(["--ntasks", &total, "--ntasks-per-node", &ranks.to_string()]),
        };
        // Slurm counts the step of a launch that was killed as running for a while yet.
        command.env("SLURM_OVERLAP", "1").args(words).stdin(Stdio::null());
        command
    }

    /// The line with which a user can see why `program` does not start.
    pub fn trial(self, hosts: &[String], program: &OsStr) -> String {
        let command = self.build_command(hosts, 1, &[program.into(), "--version".into()]);
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words = Vec::from_iter(words.map(OsStr::to_string_lossy));
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    }

    /// Starts a process on each of `nodes`, and returns the host name of each node on which that succeeds.
    ///
    /// The timeout is `first_timeout` until a node responds, and then `timeout` or twice the longest response time.
    pub fn probe_nodes(
        self,
        nodes: &[String],
        (first_timeout, timeout): (Duration, Duration),
        interrupted: &AtomicBool,
    ) -> Result<BTreeMap<String, Host>> {
        let mut hosts_by_node = BTreeMap::new();
        for group in nodes.chunks(PROBES_AT_ONCE) {
            let start_time = Instant::now();
            let mut time_limit = if hosts_by_node.is_empty() { first_timeout } else { timeout };
            let mut probes: Vec<Probe> =
                group.iter().map(|node| Probe::start(self, node)).collect::<Result<_>>()?;
            while !probes.is_empty() && start_time.elapsed() < time_limit && !interrupted.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(10));
                probes.retain_mut(|probe| {
                    let Ok(Some(status)) = probe.process.0.try_wait() else { return true };
                    if status.success() {
                        hosts_by_node.insert(probe.node.into(), probe.read_host_name());
                        time_limit = timeout.max(2 * start_time.elapsed());
                    }
                    false
                });
            }
        }
        Ok(hosts_by_node)
    }
}

/// A process that prints the host name of `node`.
struct Probe<'a> {
    node: &'a str,
    process: Running,
    /// Not a pipe, which a child of the launcher could keep open.
    stdout: File,
}

impl<'a> Probe<'a> {
    fn start(launcher: Launcher, node: &'a str) -> Result<Self> {
        let stdout = File::from(memfd_create("probe", MemfdFlags::CLOEXEC)?);
        let words = ["grep", "-H", ".", HOST_NAME_FILE].map(OsString::from);
        let mut command = launcher.build_command(&[node.into()], 1, &words);
        let process = spawn(command.stdout(stdout.try_clone()?).stderr(Stdio::null()))?;
        Ok(Self { node, process, stdout })
    }

    /// The file name that `grep -H` prints separates the result from the output of login scripts.
    fn read_host_name(&mut self) -> Host {
        let mut bytes = Vec::new();
        let _ = self.stdout.rewind().and_then(|()| self.stdout.read_to_end(&mut bytes));
        let output = String::from_utf8_lossy(&bytes);
        let name = output.lines().find_map(|line| line.split_once(HOST_NAME_FILE)?.1.strip_prefix(':'));
        name.unwrap_or(self.node).into()
    }
}

/// A launcher that is killed when it is dropped. With a host silent, it ignores any gentler signal.
pub struct Running(pub Child);

pub fn spawn(command: &mut Command) -> Result<Running> {
    command.spawn().map(Running).with_context(|| command.get_program().display().to_string())
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
