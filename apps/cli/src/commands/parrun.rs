//! `su-parrun`: any pipeline.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context as _, Result, ensure};
use clap::{CommandFactory, Parser};
use libsu::ops::{BUILT_IN, Description};
use libsu::{ByteOrder, pipeline, sort, spelling};
use parsu_engine::{Declaration, Job, Pipeline, Reading};

use super::parse;
use super::writer::Writer;
use crate::arguments::Refusal;
use crate::options::{Common, Sink, Source};

/// Run an SU pipeline where the data lies, with the serial result
#[derive(Parser)]
#[command(name = "su-parrun")]
#[command(
    before_help = "Example: mpirun -n 7 su-parrun line stack.su 'susort cdp offset | sunmo par=v.par | sustack'"
)]
pub struct Parrun {
    /// Run your own programs for every stage but the sort, also those that are built in
    #[arg(long)]
    external: bool,
    /// How much a program must see at once: trace, gather:KEY, each:KEY (one run a gather), stream, seek or print
    #[arg(long, value_name = "PROGRAM=SCOPE")]
    scope: Vec<Declaration>,
    /// The byte order that your programs speak: little or big [default: that of your SU]
    #[arg(long, value_name = "ORDER")]
    program_order: Option<ByteOrder>,
    /// For scripts: PIPELINE is one program, and the words after it are its parameters, taken as they are
    #[arg(long)]
    one_stage: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    sink: Sink,
    /// The pipeline, in quotes, or @FILE
    #[arg(help_heading = None)]
    pipeline: OsString,
    /// The parameters of --one-stage, or what a pipeline without its quotes leaves over
    #[arg(hide = true, help_heading = None)]
    rest: Vec<String>,
    #[arg(skip)]
    operators: Vec<Description>,
}

impl Parrun {
    /// Parses a command line whose pipeline may also name `operators`.
    pub fn with_operators(args: Vec<OsString>, operators: &[Description]) -> Result<(Self, Common), Refusal> {
        if let [_, flag, name] = &args[..]
            && (flag == "--help" || flag == "-h")
        {
            return Err(operator_help(&name.to_string_lossy(), operators));
        }
        let ending = format!(
            "Built in: {}. su-parrun --help OPERATOR describes one. Any other stage runs as your own program.",
            Vec::from_iter(stage_names(operators)).join(", ")
        );
        let (parsed, common) = parse(Self::command().after_help(ending), args)?;
        let parsed = Self { operators: operators.into(), ..parsed };
        parsed.check_words()?;
        Ok((parsed, common))
    }

    fn check_words(&self) -> Result<()> {
        let output = self.sink.path.as_os_str();
        ensure!(
            stage_names(&self.operators).all(|name| output != name),
            "OUT is missing: {0} is an operator. Write IN OUT 'PIPELINE', or ./{0} for a data set of that name",
            output.display()
        );
        ensure!(
            self.one_stage || self.rest.is_empty(),
            "the pipeline needs quotes: '{} {}'",
            self.pipeline.display(),
            self.rest.join(" ")
        );
        Ok(())
    }

    fn read_pipeline(&self) -> Result<Pipeline> {
        let text = || {
            self.pipeline
                .to_str()
                .context("the pipeline is not UTF-8. Give its files links with names that are")
        };
        let commands = match self.pipeline.as_bytes() {
            _ if self.one_stage => {
                vec![pipeline::Command { program: text()?.into(), args: self.rest.clone() }]
            }
            [b'@', file @ ..] => return Pipeline::read_file(OsStr::from_bytes(file).as_ref()),
            _ => pipeline::parse(text()?)?,
        };
        Ok(Pipeline { commands, ..Pipeline::default() })
    }
}

fn stage_names(operators: &[Description]) -> impl Iterator<Item = &str> {
    [sort::STAGE].into_iter().chain(operators.iter().chain(BUILT_IN).map(|description| description.name))
}

fn operator_help(name: &str, operators: &[Description]) -> Refusal {
    match operators.iter().chain(BUILT_IN).find(|description| name == description.name) {
        Some(description) => Refusal::Answer(description.to_string().into()),
        None if name == sort::STAGE => {
            Refusal::Answer("susort [+-]KEY...: sort by header keys. See su-parsort --help\n".into())
        }
        None => {
            let hint = spelling::hint(name, stage_names(operators));
            Refusal::Misuse(format!("{name} is not a built-in operator{hint}"))
        }
    }
}

impl Writer for Parrun {
    fn parse_args(args: Vec<OsString>) -> Result<(Self, Common), Refusal> {
        Self::with_operators(args, &[])
    }

    fn sink(&self) -> &Sink {
        &self.sink
    }

    fn job(&self, common: &Common) -> Result<Job> {
        let mut pipeline = Pipeline {
            operators: self.operators.clone(),
            external: self.external,
            scopes: self.scope.clone(),
            program_order: self.program_order,
            ..self.read_pipeline()?
        };
        let mut job = self.sink.copy_of(&self.source, common);
        // Options that describe traces do not apply to raw bytes.
        if job.reading == Reading::default() {
            job.input = pipeline.redirect_raw_input(job.input);
        }
        Ok(Job { pipeline, ..job })
    }
}
