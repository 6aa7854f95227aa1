//! Running a job's phases one after another, each reading what the one before wrote.

use anyhow::{Result, ensure};
use liblayout::Manifest;
use liblayout::manifest::{Fragment, VERSION};
use libsu::operator::Scope;
use libsu::segy::FloatFormat;
use libsu::sort::SortKey;
use libsu::{ByteOrder, Key};
use parking_lot::Mutex;

use super::{Job, Outcome, command_line};
use crate::input::{Found, Pipe};
use crate::output::{
    Destination, Finished, Form, Format, Kind, PhaseId, ReplicaLife, Target, Workspace, Written,
};
use crate::phase::{self, Feed};
use crate::plan::{Origin, Phase, Resolved, Stage};
use crate::stream::{Content, Stream};
use crate::{Context, Input, Output};

pub struct Course<'a, 'b> {
    pub(super) job: &'b Job,
    pub(super) context: &'a Context<'a>,
    pub(super) workspace: &'b Workspace<'a>,
    pub(super) found: &'b Found,
    pub(super) pipe: Option<&'b Mutex<Pipe>>,
    /// The input's manifest, if it has one.
    pub(super) manifest: Option<Manifest<Content>>,
    /// The copies that each fragment of the result is to have.
    pub(super) copies: usize,
}

/// What the next phase reads.
pub(super) struct Stock<'a> {
    pub stream: Stream,
    /// The phase that wrote it. Number 0 is the job's input.
    pub writer: PhaseId,
    /// Whether one rank wrote it all, so that it is better spread again than followed.
    pub is_heaped: bool,
    _spools: Vec<Written<'a>>,
}

impl Stock<'_> {
    pub fn input(stream: Stream) -> Self {
        Self { stream, writer: PhaseId::default(), is_heaped: false, _spools: Vec::new() }
    }
}

impl<'a, 'b> Course<'a, 'b> {
    pub fn new(
        job: &'b Job,
        context: &'a Context<'a>,
        workspace: &'b Workspace<'a>,
        found: &'b Found,
        pipe: Option<&'b Mutex<Pipe>>,
    ) -> Result<Self> {
        let (manifest, hosts) = (found.manifest()?, workspace.sites.hosts().len());
        // Copies on the hosts' disks are not inherited into one plain directory, where they would protect nothing.
        let input = manifest.as_ref().filter(|manifest| hosts > 0 || manifest.store == workspace.sites.store);
        let copies = job.writing.copies.or(input.map(|manifest| manifest.copies)).unwrap_or(1);
        if hosts > 0 && copies > hosts && matches!(job.output, Output::Dataset(_)) {
            let is_excused = job.writing.copies.is_none()
                || !context.settings.lost.is_empty()
                || !context.settings.full.is_empty();
            ensure!(
                is_excused,
                "--copies {copies} needs as many hosts, and the store has {hosts} in this job"
            );
            context.notice(format!(
                "there are hosts for {hosts} of {copies} copies. su-repair adds the rest later"
            ));
        }
        Ok(Self { job, context, workspace, found, pipe, manifest, copies })
    }

    pub fn run(&self, Resolved { mut stages, may_print, .. }: Resolved<'a>) -> Result<Outcome> {
        let mut stock = Stock::input(self.found.stream.clone());
        loop {
            let phase = Phase::first(&stages, self.origin(&stock), self.job.sink(self.context))
                .adapt_to_keys(self.context, &stock.stream.content);
            let destination = self.destination(&phase, &stock)?;
            // Once the first phase's output is safe, the job no longer needs its input.
            if stock.writer.number == 0 && !destination.is_finished() {
                stock.stream = self.safe_input()?;
                self.found.advise_on_placement(self.context);
            }
            let (destination, written) = self.run_phase(&phase, &stock, destination)?;
            let mut lanes = destination.finished_earlier();
            destination.collect(&mut lanes, &written)?;
            if self.make_serial_where_constants_differ(&phase, &lanes, &mut stages) {
                self.workspace.forget_from(destination.phase.number)?;
                continue;
            }

            let content = destination.content(&lanes)?;
            let traces: u64 = lanes.iter().map(|copies| copies[0].record.traces).sum();
            self.tell_of_restarted_numbers(&phase, traces);
            if phase.cut.is_none() && !matches!(self.job.output, Output::Dataset(_)) {
                destination.complete_file(&lanes)?;
                return Ok(self.outcome((traces > 0 || !may_print).then_some(traces), None));
            }
            let name = format!("the output of {}", phase.name());
            let mut stream = destination.stream(name.clone(), content.clone(), &lanes)?;
            if self.replicate(&destination, &stream, &mut lanes)? {
                stream = destination.stream(name, content, &lanes)?;
            }
            if phase.cut.is_none() {
                self.workspace.assemble(self.manifest(stream, &lanes))?;
                return Ok(self.outcome(Some(traces), Some(lanes.len())));
            }

            if stock.writer.number > 0 || self.job.writing.checkpoint == Some(ReplicaLife::Task) {
                self.workspace.remove_scratch(stock.writer.number)?;
            }
            let digests = lanes.iter().map(|copies| {
                (copies[0].record.traces, copies[0].record.indexer.as_ref().map(|index| index.digest))
            });
            let digest = checksum(&(destination.phase, Vec::from_iter(digests)))?;
            let is_heaped = phase.is_serial || self.origin(&stock).is_pipe;
            stock = Stock {
                stream,
                writer: PhaseId { digest, ..destination.phase },
                is_heaped,
                _spools: written,
            };
            stages.drain(..phase.stages);
        }
    }

    pub(super) fn origin(&self, stock: &Stock) -> Origin {
        Origin {
            is_pipe: self.found.is_pipe && stock.writer.number == 0,
            sorted_by: stock.stream.content.sorted_by.first().map(|sort| sort.key),
        }
    }

    pub(super) fn destination(&self, phase: &Phase, stock: &Stock) -> Result<Destination<'a, 'b>> {
        let kind = match (&phase.cut, &self.job.output) {
            (Some(_), _) if self.found.is_pipe => Kind::Transient,
            (Some(_), _) => {
                Kind::Scratch { is_durable: self.scratch_copies() > 1 || self.workspace.is_recoverable() }
            }
            (None, Output::Dataset(_)) => Kind::Result,
            (None, Output::File(name, _)) => Kind::File(name.clone()),
            (None, Output::Stream) => Kind::Stream,
        };
        let digest = checksum(&(stock.writer, phase.name(), phase.is_serial, phase.cut.is_some()))?;
        Destination::new(
            self.workspace,
            PhaseId { number: stock.writer.number + 1, digest },
            kind,
            self.form(phase, stock)?,
        )
    }

    fn form(&self, phase: &Phase, stock: &Stock) -> Result<Form> {
        let (writing, input) = (&self.job.writing, phase.derive_content(stock.stream.content.clone())?);
        let format = if phase.cut.is_some() { Format::Su } else { self.job.output.format() };
        let byte_order = match format {
            Format::Su if phase.cut.is_none() => {
                writing.order.unwrap_or(self.found.stream.content.byte_order)
            }
            Format::Segy => writing.order.unwrap_or(ByteOrder::Big),
            Format::Su | Format::Hdf5 => ByteOrder::NATIVE,
        };
        // Files say nothing of their order, so the likeliest one is tried.
        let guess = || vec![SortKey { key: phase.gather.unwrap_or(Key::CDP), descending: false }];
        let content = Content {
            byte_order,
            sorted_by: phase
                .sort
                .clone()
                .or(Some(input.sorted_by).filter(|keys| !keys.is_empty()))
                .unwrap_or_else(guess),
            ..input
        };
        Ok(Form {
            format,
            floats: if writing.ibm { FloatFormat::Ibm } else { FloatFormat::Ieee },
            content,
            history: self.history(),
            target: match self.job.output {
                _ if phase.cut.is_some() => Target::Internal,
                Output::Dataset(_) => Target::Dataset,
                _ => Target::SingleFile,
            },
        })
    }

    fn history(&self) -> Vec<String> {
        self.manifest.iter().flat_map(|input| input.history.clone()).chain([command_line()]).collect()
    }

    /// A collective: runs what is left of a phase, and returns the lanes that this rank wrote.
    fn run_phase(
        &self,
        phase: &Phase<'a>,
        stock: &Stock<'a>,
        mut destination: Destination<'a, 'b>,
    ) -> Result<(Destination<'a, 'b>, Vec<Written<'a>>)> {
        if destination.is_finished() {
            return Ok((destination, Vec::new()));
        }
        destination.create_file()?;
        let context = self.context;
        let written = self.with_feed(phase, stock, &mut destination, |feed, deal, destination| {
            let left = (0..deal.lanes.len())
                .filter_map(|lane| Some(deal.lanes[lane].traces.end - destination.resumes_at(lane)?));
            let bytes = match feed {
                Feed::Source { source, .. } => Some(source.bytes(left.sum())),
                Feed::Pipe(_) => None,
            };
            context.measure(&phase.name(), bytes, || phase::run(context, phase, feed, deal, destination))
        })?;
        Ok((destination, written))
    }

    /// Says whether some program was given first traces that differ. It must then run again, as one task.
    fn make_serial_where_constants_differ(
        &self,
        phase: &Phase,
        lanes: &[Vec<Finished>],
        stages: &mut [Stage],
    ) -> bool {
        let first = lanes.iter().flat_map(|copies| &copies[0].record.constants).min();
        let mut steps = stages[..phase.stages].iter_mut().filter_map(|stage| match stage {
            Stage::Step(step) => Some(step),
            Stage::Sort(_) => None,
        });
        let Some(step) = first.and_then(|&number| steps.nth(number)) else { return false };
        let keys = Vec::from_iter(step.constants.drain(..).map(|key| key.name)).join(", ");
        self.context.notice(format!("{} runs again, once over the whole stream: it takes {keys} from its first trace, and the traces differ", step.label));
        step.effects.scope = Scope::Stream;
        true
    }

    fn tell_of_restarted_numbers(&self, phase: &Phase, traces: u64) {
        let numbers = phase.sort.is_some() || phase.steps.iter().any(|step| step.effects.numbering.is_some());
        if traces > i32::MAX as u64 && (numbers || matches!(self.job.input, Input::Synthetic(_))) {
            self.context.notice(format!("trace numbers start again at 1 after {}", i32::MAX));
        }
    }

    fn manifest(&self, stream: Stream, lanes: &[Vec<Finished>]) -> Manifest<Content> {
        let fragment = |(piece, copies): (crate::stream::Piece, &Vec<Finished>)| Fragment {
            traces: piece.traces(),
            salt: piece.salt.unwrap_or(0),
            ranges: piece.ranges.unwrap_or_default(),
            copies: copies.iter().map(|made| made.record.copy.clone()).collect(),
        };
        Manifest {
            parsu: VERSION,
            id: self.workspace.get_attempt_id().get_dataset_id(),
            history: self.history(),
            content: stream.content,
            store: self.workspace.sites.store.clone(),
            copies: self.copies,
            fragments: stream.pieces.into_iter().zip(lanes).map(fragment).collect(),
        }
    }

    fn outcome(&self, traces: Option<u64>, fragments: Option<usize>) -> Outcome {
        if traces == Some(0) {
            self.context.notice("warning: the result has no traces".into());
        }
        Outcome { traces, fragments }
    }
}

fn checksum(value: &impl serde::Serialize) -> Result<u64> {
    Ok(crc_fast::crc64_nvme(&postcard::to_stdvec(value)?))
}
