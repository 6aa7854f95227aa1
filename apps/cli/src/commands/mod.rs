//! The commands that run as ranks.

mod info;
mod join;
mod parrun;
mod parsort;
mod plot;
mod repair;
mod rm;
mod split;
mod synth;
mod writer;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
pub use info::Info;
pub use join::Join;
pub use parrun::Parrun;
pub use parsort::Parsort;
use parsu_comm::World;
use parsu_engine::{Context, Failure, Output, Settings};
pub use plot::Plot;
pub use repair::Repair;
pub use rm::Rm;
pub use split::Split;
pub use synth::Synth;

use crate::arguments::{self, Refusal};
use crate::options::Common;

/// A command, with those of its arguments that are not common to all.
pub trait Command: clap::Parser {
    /// Parses a command line.
    fn from_args(args: Vec<OsString>) -> Result<(Self, Common), Refusal> {
        parse(Self::command(), args)
    }

    /// How it uses its machines.
    fn settings(&self, common: &Common) -> Settings {
        common.settings()
    }

    /// A collective: does the work, and returns the start of a line that sums it up.
    fn run<'a>(&self, context: &'a Context<'a>, common: &Common) -> Result<Option<String>, Failure>;

    /// What it writes.
    fn output(&self) -> Option<Output> {
        None
    }

    /// Returns the output whose transaction records the command's commit, which `su-launch` reads.
    fn get_transaction_path(&self) -> Option<PathBuf> {
        self.output()?.path().map(PathBuf::from)
    }

    /// Whether its result goes to standard output, where a second launch would repeat it.
    fn prints(&self) -> bool {
        false
    }
}

/// Reads `args` by a command's own `interface` and the common options.
fn parse<C: FromArgMatches>(interface: clap::Command, args: Vec<OsString>) -> Result<(C, Common), Refusal> {
    let matches = arguments::read(Common::augment_args(interface), args)?;
    let mut common = Common::from_arg_matches(&matches)?;
    common.patience.check()?;
    common.reads_stdin = matches.try_get_one::<PathBuf>("input").is_ok_and(|path| path == Some(&"-".into()));
    if World::is_started_by_hydra() {
        common.refuse_stdin("MPICH's mpirun, which ends the job when a pipe is full")?;
    }
    Ok((C::from_arg_matches(&matches)?, common))
}

/// A collective: prints a command's answer, once, with control characters escaped.
fn print(context: &Context, text: &str) -> Result<(), Failure> {
    let text = libsu::escape::escape_text(text);
    context
        .agree(|| if context.is_root() { Ok(std::io::stdout().write_all(text.as_bytes())?) } else { Ok(()) })
}

fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
