//! `su-parsort`: the pipeline whose one stage is the sort.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use libsu::pipeline::Command;
use libsu::sort::{self, SortKey};
use parsu_engine::Job;

use super::parse;
use super::writer::Writer;
use crate::arguments::Refusal;
use crate::options::{Common, Sink, Source};

/// Hides the minus of a descending key from the parser. No argument can hold this character itself.
const SHIELD: char = '\0';

/// Sort traces by header keys, as susort does
///
/// Traces with equal keys keep their order, and tracl and tracr are numbered anew. The fragments' counts of
/// traces differ by at most one.
#[derive(Debug, Parser)]
#[command(name = "su-parsort", before_help = "Example: mpirun -n 7 su-parsort line gathers cdp offset")]
pub struct Parsort {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    sink: Sink,
    /// Header keys, the most significant first; -offset sorts downwards [default: cdp]
    #[arg(value_name = "[+-]KEY", help_heading = None)]
    keys: Vec<String>,
}

impl Writer for Parsort {
    fn parse_args(args: Vec<OsString>) -> Result<(Self, Common), Refusal> {
        let is_descending_key = |arg: &&str| {
            arg.len() > 2 && arg.strip_prefix('-').is_some_and(|name| name.starts_with(char::is_alphabetic))
        };
        let shield = |arg: OsString| {
            arg.to_str().filter(is_descending_key).map_or(arg.clone(), |key| format!("{SHIELD}{key}").into())
        };
        parse(Self::command(), args.into_iter().map(shield).collect())
    }

    fn check(&self) -> Result<()> {
        let output = self.sink.path.to_string_lossy();
        let name = output.trim_start_matches(SHIELD);
        ensure!(
            name == output && name.parse::<SortKey>().is_err(),
            "OUT is missing: {name} is a sort key. Write su-parsort IN OUT KEY..., or ./{name} for a data set of that name"
        );
        ensure!(
            !self.keys.iter().any(|key| key.contains(',') || key.starts_with("key=")),
            "sort keys are separate words, as in: su-parsort IN OUT cdp offset"
        );
        Ok(())
    }

    fn sink(&self) -> &Sink {
        &self.sink
    }

    fn job(&self, common: &Common) -> Result<Job> {
        let mut job = self.sink.copy_of(&self.source, common);
        let args = self.keys.iter().map(|key| key.trim_start_matches(SHIELD).into()).collect();
        job.pipeline.commands.push(Command { program: sort::STAGE.into(), args });
        Ok(job)
    }
}
