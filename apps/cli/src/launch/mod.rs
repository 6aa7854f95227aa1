//! `su-launch`: runs a command under MPI, and after a loss, again on the hosts that are left.
//!
//! A launcher's exit code proves nothing, and with a host silent it may never end. So the ranks are listened
//! to, and success is read from the commit record of their job.

mod attend;
mod encoding;
mod host_names;
mod launcher;
mod mpirun;
mod outlet;
mod relay;
mod signal;
pub(crate) mod slurm;
mod supervisor;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};
pub(crate) use encoding::exec_with_decoded_arguments;
use launcher::Choice;
pub use mpirun::mpirun;
use parsu_engine::Output;
pub(crate) use signal::Signal;
use supervisor::Supervisor;

use crate::arguments::{self, Refusal};
use crate::commands::{self, Command};
use crate::console::say;
use crate::exit::FAILED;
use crate::options::{Patience, count};

/// Run a command with a rank on each host, and if a host is lost, go on with the others
///
/// The survivors redo only what is unfinished or lost. That needs the data to have survived: see --copies and
/// --checkpoint. A failure that the ranks report themselves, such as bad input, is not tried again.
#[derive(Debug, Parser)]
#[command(
    name = "su-launch",
    before_help = "Example: su-launch --hosts a,b,c -- su-parsort line gathers cdp offset"
)]
pub struct Launch {
    /// The hosts, as in a,b,c [default: those of the Slurm allocation, or else this one]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = parse_node_name)]
    hosts: Vec<String>,
    /// Ranks on each host. One uses all its cores
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1024))]
    ranks_per_host: usize,
    /// What starts the ranks
    #[arg(long, value_enum, default_value = "mpirun", env = "PARSU_LAUNCHER")]
    launcher: Choice,
    /// The most times that the command is launched
    #[arg(long, value_name = "N", default_value = "10", value_parser = count(10_000))]
    launches: usize,
    /// One of parsu's commands, with its arguments
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    patience: Patience,
}

/// Rejects what a launcher or `ssh` would interpret as an option, a slot count, a range or a file name.
fn parse_node_name(name: &str) -> Result<String, &'static str> {
    let is_valid = name.chars().all(|character| character.is_alphanumeric() || "-._@".contains(character));
    if is_valid && !name.starts_with('-') {
        Ok(name.into())
    } else {
        Err("a host name consists of letters, digits and the characters -._@, and does not start with -")
    }
}

/// The whole of `su-launch`.
pub fn main() -> ExitCode {
    let code = match Launch::from_args(std::env::args_os().collect()) {
        Ok((launch, understood)) => {
            Supervisor::new(&launch, understood).and_then(Supervisor::run).unwrap_or_else(|error| {
                say(&format!("{error:#}"));
                FAILED
            })
        }
        Err(refusal) => refusal.deliver(true),
    };
    code.into()
}

/// What `su-launch` must know of the command that it runs.
struct Understood {
    output: Option<Output>,
    transaction_path: Option<PathBuf>,
    /// Whether its result goes to standard output.
    prints: bool,
    patience: Patience,
}

impl Launch {
    /// Parses a command line, with the command in it.
    fn from_args(args: Vec<OsString>) -> Result<(Self, Understood), Refusal> {
        let launch = Self::from_arg_matches(&arguments::read(Self::command(), args)?)?;
        let mut understood = launch.understand()?;
        let Patience { heartbeat, timeout } = &mut understood.patience;
        (*heartbeat, *timeout) =
            (heartbeat.or(launch.patience.heartbeat), timeout.or(launch.patience.timeout));
        understood.patience.check()?;
        Ok((launch, understood))
    }

    fn understand(&self) -> Result<Understood, Refusal> {
        fn parse<C: Command>(words: &[OsString]) -> Result<Understood, Refusal> {
            let (command, common) = C::from_args(words.into())?;
            common.refuse_stdin("su-launch, which may have to launch again")?;
            Ok(Understood {
                output: command.output(),
                transaction_path: command.get_transaction_path(),
                prints: command.prints(),
                patience: common.patience,
            })
        }
        let words = &self.command[..];
        match Path::new(&words[0]).file_name().and_then(|name| name.to_str()) {
            Some("su-synth") => parse::<commands::Synth>(words),
            Some("su-split") => parse::<commands::Split>(words),
            Some("su-parsort") => parse::<commands::Parsort>(words),
            Some("su-join") => parse::<commands::Join>(words),
            Some("su-info") => parse::<commands::Info>(words),
            Some("su-plot") => parse::<commands::Plot>(words),
            Some("su-repair") => parse::<commands::Repair>(words),
            Some("su-rm") => parse::<commands::Rm>(words),
            Some("su-parrun") => parse::<commands::Parrun>(words),
            // A program with operators of its own takes the arguments of su-parrun.
            _ => parse::<commands::Parrun>(words).map_err(|_| {
                Refusal::Misuse(format!("{}: is not one of parsu's commands", words[0].display()))
            }),
        }
    }

    fn all_hosts(&self) -> Result<Vec<String>> {
        let mut hosts = match self.hosts.iter().filter(|host| !host.is_empty()).cloned().collect::<Vec<_>>() {
            named if named.is_empty() => {
                slurm::list_allocated_nodes()?.unwrap_or_else(|| vec!["localhost".into()])
            }
            named => named.iter().map(|name| slurm::find_launcher_name(name)).collect(),
        };
        let mut seen = std::collections::HashSet::new();
        hosts.retain(|host| seen.insert(host.clone()));
        Ok(hosts)
    }
}
