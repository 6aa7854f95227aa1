//! Deciding, after each launch, whether there is another and on which hosts.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use liblayout::Host;
use liblayout::lustre::Mount;
use liblayout::manifest::{Id, Outline};
use liblayout::transaction::{JobStatus, PartialDirectory, System, read_job_status, remove_job_record};
use parsu_comm::World;
use parsu_engine::{Cause, Output, real_path};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::attend::{Attended, Ending, attend};
use super::host_names::HostNames;
use super::launcher::{FIRST_RESPONSE_TIMEOUT, Launcher};
use super::{Launch, Understood, mpirun};
use crate::console::say;
use crate::exit::{FAILED, INTERRUPTED, PIPE_CLOSED};
use crate::options::Patience;

/// What ranks get for coming together, beyond the timeout. It triples each time that this was too little.
const START_UP: Duration = Duration::from_secs(2);
/// After this many launches in a row that do not start although their hosts answer, more will not help.
const FALSE_STARTS: u32 = 4;

pub struct Supervisor<'a> {
    launch: &'a Launch,
    launcher: Launcher,
    output: Option<Output>,
    /// Where the ranks record their commit.
    transaction_directory: Option<PartialDirectory>,
    prints: bool,
    patience: Patience,
    interrupted: Arc<AtomicBool>,
    /// The name that the launches share. Another `su-launch` in the same allocation has another.
    job: String,
    all: Vec<String>,
    /// Those of them that the next launch uses.
    hosts: Vec<String>,
    host_names: HostNames,
    full: Vec<Host>,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        launch: &'a Launch,
        Understood { output, transaction_path, prints, patience }: Understood,
    ) -> Result<Self> {
        mpirun::check_command(&launch.command[0])?;
        let (interrupted, all) = (Arc::new(AtomicBool::new(false)), launch.all_hosts()?);
        for signal in [SIGINT, SIGTERM].into_iter().chain((!World::outlives_terminal()).then_some(SIGHUP)) {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        // The ranks report a path that cannot be resolved.
        let transaction_path = transaction_path.and_then(|path| real_path(&path).ok());
        Ok(Self {
            launch,
            launcher: Launcher::find(launch.launcher)?,
            output,
            transaction_directory: transaction_path.as_deref().map(PartialDirectory::new),
            prints,
            patience,
            interrupted,
            job: Id::random().to_string(),
            hosts: all.clone(),
            all,
            host_names: HostNames::query_slurm(),
            full: Vec::new(),
        })
    }

    /// Returns the exit code.
    pub fn run(mut self) -> Result<u8> {
        let (heartbeat, timeout) = self.patience.times();
        let (mut start_up, mut false_starts) = (START_UP, 0);
        for number in 1..=self.launch.launches {
            if number > 1 {
                let without = if self.hosts == self.all {
                    String::new()
                } else {
                    format!(", without {}", self.lost().join(","))
                };
                say(&format!("launch {number}, on {}{without}", self.hosts.join(",")));
            }
            let command = self.launcher.command(
                &self.hosts,
                self.launch.ranks_per_host,
                &self.build_command_line(number),
            );
            let attended = attend(command, timeout + start_up, timeout + heartbeat, &self.interrupted)?;
            self.host_names.record_rank_hosts(&attended.rank_hosts);
            if let Some(code) = self.verdict(&attended)? {
                return Ok(code);
            }
            let (before, was_started) = (self.hosts.clone(), attended.ending != Ending::NoStart);
            if !self.regroup(attended.ending, timeout, start_up)? {
                return Ok(FAILED);
            }
            if self.interrupted.load(Relaxed) {
                return Ok(INTERRUPTED);
            }
            if was_started {
                false_starts = 0;
            } else if before.iter().all(|host| self.hosts.contains(host)) {
                (false_starts, start_up) = (false_starts + 1, 3 * start_up);
                self.launcher.switch_mpi_plugin();
            }
            ensure!(
                !self.hosts.is_empty() && false_starts < FALSE_STARTS,
                "the command does not start on {}. To see why, run: {}",
                self.all.join(","),
                self.launcher.trial(&self.all, &self.launch.command[0])
            );
        }
        ensure!(
            self.read_status() >= JobStatus::Published,
            "giving up after {} launches. The same command goes on from where they got to",
            self.launch.launches
        );
        self.conclude()
    }

    /// The exit code, if this launch settles the job.
    fn verdict(&self, Attended { ending, output, is_complete, .. }: &Attended) -> Result<Option<u8>> {
        match output.failure() {
            Some(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Some(PIPE_CLOSED)),
            Some(error) => bail!("standard output: {error}"),
            None => {}
        }
        let is_agreed = matches!(ending, Ending::Agreed(cause) if *cause != Some(Cause::Interrupted));
        let has_succeeded = *ending == Ending::Agreed(None);
        // After a loss, another launch removes the temporary files that remain.
        let required_status = if is_agreed { JobStatus::Published } else { JobStatus::Complete };
        // Rank 0 reports success only once it has recorded the commit, which a later job may since have replaced.
        if (has_succeeded && (*is_complete || !self.prints)) || self.read_status() >= required_status {
            return self.conclude().map(Some);
        }
        if self.interrupted.load(Relaxed) {
            return Ok(Some(INTERRUPTED));
        }
        // A stream's last traces may still be on their way to a reader.
        let is_streaming = self.output == Some(Output::Stream) && *ending != Ending::NoStart;
        if is_streaming || (self.prints && (has_succeeded || output.has_printed())) {
            ensure!(
                is_agreed && !has_succeeded,
                "the job was cut short, and what it has printed cannot be taken back"
            );
            return Ok(Some(FAILED));
        }
        Ok(None)
    }

    /// Chooses the hosts of the next launch, and says whether that one could do any better.
    fn regroup(&mut self, ending: Ending, timeout: Duration, start_up: Duration) -> Result<bool> {
        match ending {
            Ending::Agreed(Some(Cause::DiskFull(host))) if !self.full.contains(&host) => {
                say(&format!("{host} is given nothing more to keep"));
                self.full.push(host);
            }
            Ending::Agreed(Some(Cause::WorkDamaged)) => {}
            // A launcher that loses a rank ends the others with a signal.
            Ending::NoStart | Ending::Loss | Ending::Agreed(Some(Cause::Interrupted)) => {
                self.hosts =
                    self.probe_nodes(self.all.clone(), FIRST_RESPONSE_TIMEOUT, timeout + start_up)?;
            }
            // What was missing may lie on a host that was only slow to answer, or that has come back.
            Ending::Agreed(Some(Cause::Other)) => {
                let back = self.probe_nodes(self.lost(), Duration::ZERO, timeout + start_up)?;
                let is_up = |host: &&String| self.hosts.contains(host) || back.contains(host);
                self.hosts = self.all.iter().filter(is_up).cloned().collect();
                return Ok(!back.is_empty());
            }
            Ending::Agreed(_) => return Ok(false),
        }
        Ok(true)
    }

    /// Returns those of `nodes` that respond within `timeout`, or `first_timeout` for the first response.
    fn probe_nodes(
        &mut self,
        mut nodes: Vec<String>,
        first_timeout: Duration,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let hosts_by_node =
            self.launcher.probe_nodes(&nodes, (first_timeout.max(timeout), timeout), &self.interrupted)?;
        nodes.retain(|node| hosts_by_node.contains_key(node));
        self.host_names.record_nodes(hosts_by_node);
        Ok(nodes)
    }

    /// The command, with what its ranks must know of this launch.
    fn build_command_line(&self, launch_number: usize) -> Vec<OsString> {
        let seconds =
            |time: Option<Duration>| time.map_or_else(String::new, |time| time.as_secs_f64().to_string());
        let options = [
            ("supervised", format!("{}@{launch_number}", self.job)),
            ("heartbeat", seconds(self.launch.patience.heartbeat)),
            ("timeout", seconds(self.launch.patience.timeout)),
            ("unreachable", Host::list(&self.list_lost_hosts())),
            ("full", Host::list(&self.full)),
        ];
        let given = options.into_iter().filter(|(_, value)| !value.is_empty());
        let mut words = self.launch.command.clone();
        words.splice(1..1, given.map(|(name, value)| format!("--{name}={value}").into()));
        words
    }

    fn lost(&self) -> Vec<String> {
        self.all.iter().filter(|host| !self.hosts.contains(host)).cloned().collect()
    }

    /// The lost nodes, by the host names that ranks and manifests use.
    fn list_lost_hosts(&self) -> Vec<Host> {
        self.host_names.list_lost_hosts(&self.all, &self.hosts)
    }

    fn path(&self) -> Option<&Path> {
        self.output.as_ref()?.path()
    }

    fn read_status(&self) -> JobStatus {
        let read_status =
            |directory| read_job_status(&System::default(), directory, self.job.as_str().into());
        self.transaction_directory.as_ref().map_or(JobStatus::Unfinished, read_status)
    }

    /// Looks at the output of a job that has ended well. A host may have been lost just after the commit.
    fn conclude(&self) -> Result<u8> {
        if let Some(directory) = self.transaction_directory.clone()
            && let Err(error) = remove_job_record(System::default(), directory, self.job.as_str().into())
        {
            say(&format!("warning: the commit record could not be removed: {error:#}"));
        }
        let (Some(path), lost) = (self.path(), self.list_lost_hosts()) else {
            return Ok(0);
        };
        if lost.is_empty() {
            return Ok(0);
        }
        // On Lustre, reading the manifest could wait for the lost server.
        let manifest = matches!(Mount::of(path), Ok(None)).then(|| Outline::load(path).ok()).flatten();
        let gone = manifest.iter().flat_map(|manifest| manifest.lost_with(&lost));
        let gone = String::from_iter(gone.map(|(number, places)| {
            format!("\n  fragment {number} (traces {}-{})", places.start + 1, places.end)
        }));
        ensure!(
            gone.is_empty(),
            "{}: was committed, but the loss of {} then took every copy of:{gone}",
            path.display(),
            Host::list(&lost)
        );
        say(&format!(
            "finished without {}. su-repair restores lost copies, and clears a host that returns",
            Host::list(&lost)
        ));
        Ok(0)
    }
}
