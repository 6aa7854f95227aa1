//! What one phase writes to: its lanes' files, fresh or as an earlier attempt left them.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use liblayout::Store;
use liblayout::lustre::create_wide;
use liblayout::manifest::{Copy, Id, fragment_name, index_path};
use liblayout::transaction::{Process, STAGED_OUTPUT};
use libsu::{Batch, trace_bytes};

use super::file_part::FilePart;
use super::writer::Medium;
use super::{Form, Format, Parcel, PhaseId, Record, Workspace, Writer};
use crate::input::PIPE_BYTES;
use crate::plan::Deal;
use crate::spool::Spool;
use crate::stream::index::{Indexer, Sum};
use crate::stream::{Location, Reach};
use crate::transaction::WORK;
use crate::{At, Context};

/// What a phase's output is.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// The fragments of the data set that the job makes.
    Result,
    /// Fragments for the next phase. They stay in memory while they fit, unless they are to survive a loss.
    Scratch {
        is_durable: bool,
    },
    /// Fragments for the next phase that no later attempt could use.
    Transient,
    /// The one file that the job makes, under this name.
    File(PathBuf),
    Stream,
}

pub struct Destination<'a, 'b> {
    pub(super) context: &'a Context<'a>,
    pub(super) workspace: &'b Workspace<'a>,
    pub form: Form,
    pub kind: Kind,
    pub phase: PhaseId,
    /// The input of each lane.
    pub lanes: Vec<Range<u64>>,
    /// What earlier attempts left, by lane.
    pub earlier: BTreeMap<usize, Vec<Record>>,
}

impl<'a, 'b> Destination<'a, 'b> {
    /// A collective. [`Destination::lanes`] are those of an earlier attempt, or else still to be set.
    pub fn new(workspace: &'b Workspace<'a>, phase: PhaseId, kind: Kind, form: Form) -> Result<Self> {
        if workspace.past.lock().conflicts_with(phase) {
            workspace.forget_from(phase.number)?;
        }
        let past = workspace.past.lock();
        let (lanes, earlier) = (past.lanes(phase).cloned().unwrap_or_default(), past.progress(phase));
        drop(past);
        let kind = if workspace.attempt.is_none() && matches!(kind, Kind::Scratch { .. }) {
            Kind::Transient
        } else {
            kind
        };
        let mut destination =
            Self { context: workspace.context, workspace, form, kind, phase, lanes, earlier };
        destination.adopt_output()?;
        Ok(destination)
    }

    /// A collective: makes the output file, unless an earlier attempt's is gone on with.
    pub fn create_file(&self) -> Result<()> {
        if !matches!(self.kind, Kind::File(_)) || !self.earlier.is_empty() {
            return Ok(());
        }
        self.workspace.forget_from(self.phase.number)?;
        self.context.world.decide(|| self.create_output_file())
    }

    pub(super) fn create_output_file(&self) -> Result<()> {
        let sites = &self.workspace.sites;
        let path = self.workspace.get_path(
            self.workspace.get_attempt_id(),
            STAGED_OUTPUT,
            &Copy { slot: 0, host: None },
        );
        sites.discard(&path)?;
        // A wide file would have stripes on a lost server too.
        if sites.osts.is_some() && self.context.settings.lost.is_empty() {
            return create_wide(&path).map(drop);
        }
        sites.create_shared(&path, sites.for_note(None).as_ref(), 0).map(drop)
    }

    /// Whether earlier attempts left nothing to do.
    pub fn is_finished(&self) -> bool {
        !self.lanes.is_empty() && (0..self.lanes.len()).all(|lane| self.resumes_at(lane).is_none())
    }

    /// Whether later phases have made the phase's output needless.
    pub fn is_spent(&self) -> bool {
        self.workspace.past.lock().is_spent(self.phase)
    }

    /// The first place of a lane that is still to do. None if the lane is finished.
    pub fn resumes_at(&self, lane: usize) -> Option<u64> {
        match self.earlier.get(&lane) {
            Some(copies) => (!copies[0].is_finished).then_some(copies[0].next),
            None => Some(self.lanes[lane].start),
        }
    }

    /// Turns traces into the bytes that are written. Any thread may do this, in any order.
    pub fn pack(&self, mut batch: Batch) -> Result<Parcel> {
        let ns = batch.ns();
        let summary = self.form.encode(self.context, &mut batch)?;
        let sums = if self.is_fragments() {
            batch.bytes().chunks(trace_bytes(ns)).map(Sum::of).collect()
        } else {
            Vec::new()
        };
        Ok(Parcel { batch, sums, summary })
    }

    /// The writer of a lane's first copy.
    pub fn open(&'b self, lane: usize, deal: &Deal) -> Result<Writer<'a, 'b>> {
        if let Some(copies) = self.earlier.get(&lane) {
            let record =
                if self.is_fragments() { self.adopt_fragment(&copies[0])? } else { copies[0].clone() };
            return self.writer(record, true);
        }
        let host = self.workspace.sites.for_lane(lane, deal.lanes[lane].rank).filter(|_| self.is_fragments());
        let salt = u64::from(Id::random()) as u32;
        self.writer(self.fresh_record(lane, Copy { slot: 0, host }, salt), false)
    }

    pub(super) fn fresh_record(&self, lane: usize, copy: Copy, salt: u32) -> Record {
        let file = match self.kind {
            Kind::Result => format!("{STAGED_OUTPUT}/{}", fragment_name(lane, copy.slot)),
            Kind::Scratch { .. } | Kind::Transient => {
                format!("{WORK}/{}-{}", self.phase.number, fragment_name(lane, copy.slot))
            }
            Kind::File(_) | Kind::Stream => STAGED_OUTPUT.into(),
        };
        Record {
            phase: self.phase,
            lane,
            places: self.lanes[lane].clone(),
            next: self.lanes[lane].start,
            is_finished: false,
            traces: 0,
            ns: None,
            summary: Default::default(),
            constants: Default::default(),
            indexer: self.is_fragments().then(|| Indexer::new(salt, self.form.content.sorted_by.clone())),
            file,
            length: 0,
            copy,
            attempt: self.workspace.get_attempt_id(),
            writer: Process::get_current(),
            writer_host: self.context.host().clone(),
        }
    }

    pub(super) fn writer(&'b self, record: Record, is_resumed: bool) -> Result<Writer<'a, 'b>> {
        let path = self.workspace.get_record_path(&record);
        let medium = match &self.kind {
            Kind::Stream => {
                let file = File::from(rustix::io::dup(std::io::stdout())?);
                let _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES);
                Medium::Stream(file)
            }
            #[cfg(feature = "hdf5")]
            Kind::File(name) if self.form.format == Format::Hdf5 => {
                Medium::Hdf5(Box::new(super::hdf5::Hdf5File::create(&path, name, &self.form)?))
            }
            Kind::File(name) => {
                let start = self.form.preamble(Default::default())?.len() as u64;
                Medium::File(FilePart::open(self.context.world, &path, name, start)?)
            }
            _ => {
                let index_length = record.indexer.as_ref().map_or(0, |indexer| indexer.length);
                let index = self.spool(index_path(&path), &record, is_resumed.then_some(index_length))?;
                Medium::Fragment {
                    data: self.spool(path, &record, is_resumed.then_some(record.length))?,
                    index,
                }
            }
        };
        Ok(Writer::new(self, record, medium))
    }

    fn spool(&self, path: PathBuf, record: &Record, resumed_at: Option<u64>) -> Result<Spool<'a>> {
        let name = self.locate_path(path.clone(), &record.copy).name().into();
        if let Some(length) = resumed_at {
            let file =
                File::options().write(true).open(&path).and_then(|file| file.set_len(length).map(|()| file));
            return Ok(Spool::on_disk(file.at(&name)?, length, name));
        }
        let (sites, host, lane) = (self.workspace.sites.clone(), record.copy.host.clone(), record.lane);
        let create = Box::new(move || sites.create(&path, host.as_ref(), lane));
        match self.kind {
            Kind::Transient => self.workspace.spool(),
            Kind::Scratch { is_durable: false } => Spool::in_memory(self.context, name, create),
            _ => Ok(Spool::on_disk(create()?, 0, name)),
        }
    }

    pub fn is_fragments(&self) -> bool {
        !matches!(self.kind, Kind::File(_) | Kind::Stream)
    }

    pub(super) fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Transient | Kind::Stream)
    }

    pub(super) fn is_journalled(&self) -> bool {
        // An HDF5 file is whole only once it is closed.
        !self.is_transient() && self.form.format != Format::Hdf5 && self.workspace.journal_inputs.is_some()
    }

    pub(super) fn journal(&self, record: &Record) -> Result<()> {
        self.workspace.write_record(record, &self.lanes)
    }

    pub(super) fn locate_path(&self, path: PathBuf, copy: &Copy) -> Location {
        match (&self.workspace.sites.store, &copy.host) {
            (Store::NodeLocal(_), Some(host)) => Location::new(path, Reach::Host(host.clone())),
            _ => Location::shared(path),
        }
    }
}
