//! A whole job: from `IN`, through the phases of a pipeline, to `OUT`.

mod command_line;
mod course;
mod dealing;
mod dry_run;
mod fingerprint;
mod outputs;
mod safety;
mod signals;
#[cfg(test)]
mod tests;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub(crate) use command_line::command_line;
use course::Course;
use liblayout::Store;
use liblayout::transaction::PartialDirectory;
use outputs::JobOutputs;
use parking_lot::Mutex;
pub(crate) use signals::catch_signals;

use crate::input::Found;
use crate::output::{self, ReplicaLife};
use crate::plan::{Pipeline, Resolved, Sink};
use crate::stream::{Content, Stream};
use crate::transaction::JobTransaction;
use crate::{At, Context, Failure, Format, Input, Output, Reading, Resume, Writing, repair};

/// Everything that decides a job's result.
#[derive(Clone)]
pub struct Job {
    /// Where the traces come from.
    pub input: Input,
    /// What the user says of input files.
    pub reading: Reading,
    /// What is done to them. It may have no stages.
    pub pipeline: Pipeline,
    /// Where they go.
    pub output: Output,
    /// How they are written.
    pub writing: Writing,
    /// Other files that the command will write, which must not be inputs.
    pub side_files: Vec<PathBuf>,
}

/// What a job made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// The number of traces. None if it printed text, or an earlier attempt had committed already.
    pub traces: Option<u64>,
    /// The number of fragments, if it is a data set.
    pub fragments: Option<usize>,
}

impl Job {
    /// A collective: runs the job. The output appears whole, or not at all.
    pub fn run<'a>(&self, context: &'a Context<'a>) -> Result<Outcome, Failure> {
        if self.writing.checkpoint == Some(ReplicaLife::Keep)
            && let Some((dataset, replica_count)) = context.agree(|| self.find_permanent_replicas(context))?
        {
            repair::add_replicas(context, dataset, replica_count)?;
        }
        JobTransaction::run(context, |transaction| {
            let (resolved, found, pipe) = self.resolve_and_check(context)?;
            let mut outputs = JobOutputs::new(self, context, transaction, &found, &resolved);
            let Some(workspace) = outputs.begin(&found, &resolved)? else { return Ok(Outcome::default()) };
            let (pipe, side_inputs) = (pipe.map(Mutex::new), resolved.side_inputs.clone());
            let outcome = Course::new(self, context, &workspace, &found, pipe.as_ref())?.run(resolved)?;
            fingerprint::verify_inputs_unchanged(context, &side_inputs)?;
            outputs.commit().map(|()| outcome)
        })
    }

    /// A collective: resolves the pipeline and the input, refuses a faulty job, and starts to catch signals.
    fn resolve_and_check<'a>(
        &self,
        context: &'a Context<'a>,
    ) -> Result<(Resolved<'a>, Found, Option<crate::input::Pipe>)> {
        let resolved = self.pipeline.resolve(context, self.output == Output::Stream)?;
        let (found, pipe) = self.find_input(context)?;
        self.check(context, &found, &resolved)?;
        if self.output != Output::Stream {
            catch_signals(context)?;
        }
        Ok((resolved, found, pipe))
    }

    /// A collective: returns the input and its replica count if `--replica-life keep` has to add replicas to it.
    fn find_permanent_replicas<'a>(&self, context: &'a Context<'a>) -> Result<Option<(&Path, usize)>> {
        let (Input::Path(path), Some(manifest)) =
            (&self.input, self.resolve_and_check(context)?.1.manifest()?)
        else {
            return Ok(None);
        };
        // An earlier launch may have added the replicas, and died before its cleanup.
        let is_unfinished =
            || anyhow::Ok(PartialDirectory::new(&output::real_path(path)?).get_path().exists());
        let is_needed = context.world.decide(|| Ok(manifest.copies < 2 || is_unfinished()?))?;
        Ok(is_needed.then_some((path, manifest.copies.max(2))))
    }

    fn find_input(&self, context: &Context) -> Result<(Found, Option<crate::input::Pipe>)> {
        match &self.input {
            Input::Path(path) => Found::at(context, path, &self.reading),
            Input::Synthetic(survey) => {
                survey.check()?;
                let stream = Stream {
                    content: Content { ns: survey.ns as u16, ..Content::default() },
                    ..Stream::default()
                };
                Ok((Found { stream, identity: format!("{survey:?}"), ..Found::default() }, None))
            }
        }
    }

    /// Refuses options that do not go together, and outputs that would harm an input.
    fn check(&self, context: &Context, found: &Found, resolved: &Resolved) -> Result<()> {
        let Writing { parts, key, store, copies, checkpoint, resume, .. } = &self.writing;
        let for_datasets = [
            ("--parts", parts.is_some()),
            ("--key", key.is_some()),
            ("--store", matches!(store, Some(Store::NodeLocal(_)))),
            ("--copies", copies.is_some()),
        ];
        for (option, _) in for_datasets.iter().filter(|(_, is_given)| *is_given) {
            ensure!(
                matches!(self.output, Output::Dataset(_)),
                "{option} is for a data set, and OUT is not one"
            );
        }
        let format = self.output.format();
        ensure!(
            !self.writing.ibm || format == Format::Segy,
            "--ibm is for SEG-Y, and OUT does not end in .sgy or .segy"
        );
        ensure!(
            self.writing.order.is_none() || format != Format::Hdf5,
            "--out-order is not for HDF5, which states its own"
        );
        ensure!(cfg!(feature = "hdf5") || format != Format::Hdf5, "this parsu was built without HDF5");
        let is_repeatable = !found.is_pipe && self.output != Output::Stream;
        ensure!(
            is_repeatable || (checkpoint.is_none() && *resume != Resume::Yes),
            "a job that reads or writes a pipe cannot be resumed"
        );
        let is_on_osts = found.stream.osts.is_some() && found.manifest.is_none();
        ensure!(
            checkpoint.is_none() || !is_on_osts,
            "{}: --checkpoint on Lustre needs a data set. su-split it first",
            found.stream.name
        );
        if checkpoint.is_some() && *store == Some(Store::Folder) {
            let is_local = found.manifest()?.is_some_and(|manifest| manifest.store != Store::Folder);
            ensure!(
                !is_local,
                "--checkpoint keeps its copies in the node-local store, which --no-store rules out"
            );
        }
        if let Some(tmp) = &context.settings.tmp {
            tempfile::tempfile_in(tmp).at(format!("--tmp {} on {}", tmp.display(), context.host()))?;
        }
        context.world.decide(|| {
            // Under a launcher, standard output is always a terminal.
            let is_screen = self.output == Output::Stream
                && !context.world.is_launched()
                && std::io::stdout().is_terminal();
            ensure!(
                !is_screen || resolved.may_print,
                "standard output is a terminal. Pipe the traces on, or name a file"
            );
            let written = self
                .side_files
                .iter()
                .chain(&resolved.side_files)
                .map(PathBuf::as_path)
                .chain(fingerprint::list_program_outputs(resolved))
                .chain(self.output.path());
            let input_paths = fingerprint::list_input_paths(found, resolved);
            written.into_iter().try_for_each(|path| output::refuse_overlap(path, &input_paths))
        })
    }

    /// The store of the output's fragments, and of the job's own.
    fn store(&self, found: &Found) -> Result<Store> {
        Ok(match &self.writing.store {
            Some(Store::NodeLocal(root)) => Store::NodeLocal(std::path::absolute(root)?),
            Some(Store::Folder) => Store::Folder,
            None => found.manifest()?.map(|manifest| manifest.store).unwrap_or_default(),
        })
    }

    fn sink(&self, context: &Context) -> Sink {
        let is_shared = context.world.size() > 1;
        match self.output {
            Output::Dataset(_) => Sink::Fragments {
                is_divided: is_shared || self.writing.parts.is_some(),
                key: self.writing.key,
            },
            Output::File(..) if is_shared && !self.output.is_sequential() => Sink::SharedFile,
            Output::File(..) => Sink::File,
            Output::Stream => Sink::Stream,
        }
    }
}
