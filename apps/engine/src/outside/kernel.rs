//! Feeding traces to a program, and taking its output as it comes.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use libsu::header::HEADER_BYTES;
use libsu::operator::Next;
use libsu::{Batch, Header, Kernel, trace_bytes};
use parsu_comm::Halt;

use super::process::{CapturedStderr, Processes};
use super::scopes::Mode;
use super::{Outside, Program};
use crate::At;
use crate::phase::{carry, uncarry};
use crate::spool::Spool;

const STARTED: &str = "the programs have been started";

/// Starts the programs for each span that has traces, or for each gather.
pub struct Feeder<'a> {
    outside: &'a Outside<'a>,
    /// Made when there first is a trace, and used for one run after another.
    processes: Option<Processes<'a>>,
    run: Option<Run>,
    /// The input so far of a program that seeks. It starts once its input is complete.
    spilled_input: Option<Spool<'a>>,
    output: Batch,
}

struct Run {
    /// The first trace that it was given.
    first: Header,
    /// The places of the first and the last trace that it was given.
    places: [u64; 2],
    kind: Output,
    /// The first bytes of output, which tell its kind.
    start: [u8; HEADER_BYTES],
    /// The bytes that have arrived and are not yet passed on.
    filled: usize,
    given: u64,
    written: u64,
    /// Whether the programs have ended, which they may before their input does.
    is_over: bool,
}

/// What a program turns out to write.
enum Output {
    Unknown,
    Traces,
    Text,
}

/// An error that came from the stages after this one, and is not the program's fault.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Downstream(libsu::Error);

impl<'a> Feeder<'a> {
    pub fn new(outside: &'a Outside<'a>) -> Self {
        Self { outside, processes: None, run: None, spilled_input: None, output: Batch::default() }
    }

    fn last(&self) -> &'a Program {
        self.outside.programs.last().expect("a step has a program")
    }

    fn feed(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        let (program, size) = (&self.outside.programs[0], trace_bytes(batch.ns()));
        let mut start = 0;
        while start < batch.len() {
            let (first, place) = (*batch.header(start), batch.places()[start]);
            let mut end = batch.len();
            if let Mode::Each(key) = program.rule.mode {
                end = (start..end).find(|&trace| !batch.header(trace).same(&first, key)).unwrap_or(end);
                if self.run.as_ref().is_some_and(|run| !run.first.same(&first, key)) {
                    self.end(next)?;
                }
            }
            if self.run.is_none() {
                self.begin(first, place)?;
            }
            self.run().places[1] = batch.places()[end - 1];
            self.run().given += (end - start) as u64;

            let ns = batch.ns();
            program.order.convert(&mut batch.bytes_mut()[start * size..end * size], ns);
            let mut bytes = &batch.bytes()[start * size..end * size];
            if let Some(spilled_input) = &mut self.spilled_input {
                spilled_input.append(bytes)?;
                start = end;
                continue;
            }
            while !bytes.is_empty() && self.processes().stdin.is_some() {
                let taken = self.processes().write(bytes)?;
                bytes = &bytes[taken..];
                if !self.collect(next)? && taken == 0 {
                    let context = self.outside.context;
                    self.processes().wait_for_pipes(context)?;
                }
            }
            // If they stopped reading because they failed, that must not wait for the rest of the stream.
            if self.processes().stdin.is_none() {
                self.drain(next)?;
            }
            start = end;
        }
        Ok(())
    }

    fn begin(&mut self, first: Header, place: u64) -> Result<()> {
        let (places, kind) = ([place; 2], Output::Unknown);
        self.run =
            Some(Run { first, places, kind, start: [0; _], filled: 0, given: 0, written: 0, is_over: false });
        if self.processes.is_none() {
            self.processes = Some(Processes::new()?);
        }
        match &self.outside.stdin_path {
            Some(path) => self.start_programs(Some(File::open(path).at(path)?)),
            None if self.outside.programs[0].seeks() => {
                self.spilled_input =
                    Some(Spool::unnamed(self.outside.context, self.get_temporary_directory())?);
                Ok(())
            }
            None => self.start_programs(None),
        }
    }

    fn start_programs(&mut self, stdin_file: Option<File>) -> Result<()> {
        let (Outside { programs, runtime, .. }, temporary_directory) =
            (self.outside, self.get_temporary_directory());
        runtime.side_inputs.verify_cached()?;
        self.processes().start(programs, &runtime.environment, stdin_file, &temporary_directory)
    }

    fn get_temporary_directory(&self) -> PathBuf {
        self.outside.context.settings.tmp.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn run(&mut self) -> &mut Run {
        self.run.as_mut().expect(STARTED)
    }

    fn processes(&mut self) -> &mut Processes<'a> {
        self.processes.as_mut().expect(STARTED)
    }

    /// Takes what the programs have written by now, and says whether there was any.
    fn collect(&mut self, next: Next) -> Result<bool> {
        let run = self.run.as_mut().expect(STARTED);
        let room = match run.kind {
            Output::Unknown => &mut run.start[run.filled..],
            Output::Traces | Output::Text => &mut self.output.bytes_mut()[run.filled..],
        };
        let count = self.processes.as_mut().expect(STARTED).read(room)?;
        run.filled += count;
        if count == room.len() || matches!(run.kind, Output::Text) {
            self.pass_on(next)?;
        }
        Ok(count > 0)
    }

    /// Passes on the whole traces, or the text, that have arrived.
    fn pass_on(&mut self, next: Next) -> Result<()> {
        let (program, may_print) = (self.last(), self.outside.may_print);
        let run = self.run.as_mut().expect(STARTED);
        if run.filled == 0 {
            return Ok(());
        }
        let place = run.places[0];
        match run.kind {
            Output::Unknown => {
                let start = run.start;
                // A trace header always has zero bytes, and text never does.
                let is_text = program.prints() || !start[..run.filled].contains(&0);
                ensure!(
                    may_print || !is_text,
                    "wrote text, not traces. Only a last stage that runs once may, with - as OUT"
                );
                let ns = program.order.header(&start).map_or(0, |header| header.ns());
                ensure!(
                    is_text || ns > 0 || run.filled < HEADER_BYTES,
                    "wrote a trace with ns=0, or not traces at all"
                );
                self.output.reset(ns, std::iter::repeat_n(place, Batch::capacity(ns)));
                self.output.bytes_mut()[..run.filled].copy_from_slice(&start[..run.filled]);
                run.kind = if is_text { Output::Text } else { Output::Traces };
            }
            Output::Text => {
                let text = &self.output.bytes()[..std::mem::take(&mut run.filled)];
                std::io::stdout().write_all(text).and_then(|()| std::io::stdout().flush())?;
            }
            Output::Traces => {
                let ns = self.output.ns();
                let whole = run.filled / trace_bytes(ns);
                run.filled %= trace_bytes(ns);
                // Only where no trace is added or dropped do later stages go by the places.
                let step = u64::from(program.rule.keeps_count);
                self.output.reset(ns, (run.written..).take(whole).map(|number| place + step * number));
                program.order.convert(self.output.bytes_mut(), ns);
                if let Some((trace, other)) =
                    (run.written + 1..).zip(self.output.iter()).find(|(_, at)| at.header.ns() != ns)
                {
                    bail!(
                        "its output trace {trace} has ns={}, but those before it have ns={ns}. \
                         If it does not speak {} SU, give --program-order. If these are not traces, \
                         give --scope {}=print",
                        other.header.ns(),
                        program.order,
                        program.name
                    );
                }
                run.written += whole as u64;
                next(&mut self.output).map_err(Downstream)?;
                self.output.reset(ns, std::iter::repeat_n(place, Batch::capacity(ns)));
            }
        }
        Ok(())
    }

    /// Ends a run, if one has begun.
    fn end(&mut self, next: Next) -> Result<()> {
        if self.run.is_some() {
            let mut spilled_input = self.spilled_input.take();
            if let Some(spool) = &mut spilled_input {
                // This also trims the file, which may have grown by whole huge pages.
                spool.sync()?;
                self.start_programs(Some(File::open(spool.private_path())?))?;
            }
            self.drain(next)?;
            let (keeps_count, &mut Run { given, written, .. }) = (self.last().rule.keeps_count, self.run());
            ensure!(
                !keeps_count || given == written,
                "wrote {written} traces for {given}, unlike SU's program of that name. --scope declares how yours runs"
            );
        }
        self.run = None;
        Ok(())
    }

    /// Closes the programs' input, and takes the rest of their output.
    fn drain(&mut self, next: Next) -> Result<()> {
        let context = self.outside.context;
        if std::mem::replace(&mut self.run().is_over, true) {
            return Ok(());
        }
        self.processes().stdin = None;
        while self.processes().stdout.is_some() {
            if !self.collect(next)? && self.processes().stdout.is_some() {
                self.processes().wait_for_pipes(context)?;
            }
        }
        self.processes().finish(context)?;
        // Output that depends on a changed file must not reach a checkpoint.
        self.outside.runtime.side_inputs.verify_cached()?;
        if matches!(self.run().kind, Output::Unknown) {
            self.pass_on(next)?;
        }
        self.pass_on(next)?;
        let &mut Run { filled, written, .. } = self.run();
        ensure!(
            filled == 0,
            "stopped {filled} bytes into its output trace {}{}",
            written + 1,
            self.processes().take_last_lines()
        );
        if let Some(CapturedStderr { text, is_truncated }) = self.processes().capture_stderr() {
            self.outside.stderr_forwarder.forward_text(context, &self.last().name, &text, is_truncated);
        }
        self.processes().clear();
        Ok(())
    }

    /// Says whose fault an error is, and where.
    fn blame(&mut self, error: anyhow::Error) -> libsu::Error {
        (self.processes, self.spilled_input) = (None, None);
        let places = self.run.take().map(|run| run.places).filter(|_| self.outside.stdin_path.is_none());
        let error = match error.downcast() {
            Ok(Downstream(error)) => uncarry(error),
            Err(error) if error.is::<Halt>() => error,
            Err(error) => {
                let names = Vec::from_iter(self.outside.programs.iter().map(|program| program.name.as_str()))
                    .join(" | ");
                let task = places.map_or_else(String::new, |[first, last]| {
                    format!(", given traces {}-{}", first + 1, last + 1)
                });
                // A changed parameter file or program is the likely cause of the failure.
                let change = self.outside.runtime.side_inputs.verify_cached().err();
                change.unwrap_or_else(|| {
                    error.context(format!("{names} on {}{task}", self.outside.context.host()))
                })
            }
        };
        carry(error)
    }
}

impl Kernel for Feeder<'_> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> libsu::Result<()> {
        self.feed(batch, next).map_err(|error| self.blame(error))
    }

    fn finish(&mut self, next: Next) -> libsu::Result<()> {
        self.end(next).map_err(|error| self.blame(error))
    }
}
