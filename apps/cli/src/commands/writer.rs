//! What the commands that write traces share: each stands for a job of the engine.

use std::ffi::OsString;

use parsu_comm::{Library, World};
use parsu_engine::{Context, Failure, Job, Outcome, Output, Settings};

use super::{Command, parse, plural, print};
use crate::arguments::Refusal;
use crate::options::{Common, Sink};

/// A command that writes traces.
pub trait Writer: clap::Parser {
    /// Parses a command line.
    fn parse_args(args: Vec<OsString>) -> Result<(Self, Common), Refusal> {
        parse(Self::command(), args)
    }

    /// Refuses arguments that parse, and cannot be meant.
    fn check(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// `OUT`, and how it is written.
    fn sink(&self) -> &Sink;

    /// The job that it stands for.
    fn job(&self, common: &Common) -> anyhow::Result<Job>;
}

impl<W: Writer> Command for W {
    fn from_args(args: Vec<OsString>) -> Result<(Self, Common), Refusal> {
        let (writer, common) = Self::parse_args(args)?;
        writer.check()?;
        if writer.sink().output() == Output::Stream && World::holds_back_lines() {
            return Err(Refusal::Misuse(format!(
                "this mpirun can move traces from standard output to standard error. Name a file as OUT, \
                 or use su-launch, or mpirun {}",
                Library::RAW.join(" ")
            )));
        }
        Ok((writer, common))
    }

    fn settings(&self, common: &Common) -> Settings {
        self.sink().amend(common.settings())
    }

    fn run<'a>(&self, context: &'a Context<'a>, common: &Common) -> Result<Option<String>, Failure> {
        let job = match self.job(common) {
            Ok(job) => job,
            Err(error) => return context.agree(|| Err(error)),
        };
        if self.sink().dry_run {
            return print(context, &job.dry_run(context)?).map(|()| None);
        }
        let Outcome { traces, fragments } = job.run(context)?;
        let name = job.output.path().map_or("standard output".into(), |path| path.display().to_string());
        let traces = traces.map_or("done".into(), |traces| plural(traces, "trace"));
        let fragments = fragments
            .map_or_else(String::new, |fragments| format!(" in {}", plural(fragments as u64, "fragment")));
        Ok(Some(format!("{name}: {traces}{fragments}")))
    }

    fn prints(&self) -> bool {
        self.sink().dry_run || self.sink().output() == Output::Stream
    }

    fn output(&self) -> Option<Output> {
        (!self.sink().dry_run).then(|| self.sink().output())
    }
}
