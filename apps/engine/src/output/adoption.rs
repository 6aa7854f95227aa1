//! Taking over the files of earlier attempts, so that no superseded process can change what this one commits.
//!
//! A file is renamed into this attempt's directory only if no process can still have it open for writing.
//! Otherwise its journalled bytes are copied to a new inode, by reflink or server-side copy where that exists.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use liblayout::manifest::index_path;
use liblayout::transaction::Process;
use libsu::trace_bytes;
use rustix::fs::{Access, access};

use super::{Destination, Kind, Record};
use crate::At;
use crate::stream::stamp_fragment;

impl Destination<'_, '_> {
    /// A collective: takes over what earlier attempts wrote of the job's output, other than unfinished fragments.
    ///
    /// Finished scratch fragments are read where they are.
    pub(super) fn adopt_output(&mut self) -> Result<()> {
        if self.earlier.is_empty() {
            return Ok(());
        }
        match self.kind {
            Kind::Result => self.adopt_finished_fragments()?,
            Kind::File(_) => self.adopt_file()?,
            _ => return Ok(()),
        }
        let (id, is_file) = (self.workspace.get_attempt_id(), !self.is_fragments());
        let adopted = self.earlier.values_mut().flatten().filter(|record| is_file || record.is_finished);
        adopted.for_each(|record| record.attempt = id);
        Ok(())
    }

    /// Takes over a fragment and its index, and returns its new record.
    pub(super) fn adopt_fragment(&self, earlier: &Record) -> Result<Record> {
        let (workspace, record) = (self.workspace, self.build_adopted_record(earlier));
        // A writer closes a fragment before it journals it as finished.
        let is_closed =
            earlier.is_finished || self.has_stopped(earlier) || earlier.writer.is_running() == Some(false);
        let (from, to) = (workspace.get_record_path(earlier), workspace.get_record_path(&record));
        let index_length = record.indexer.as_ref().map_or(0, |indexer| indexer.length);
        let mut replicas = Vec::new();
        for (from, to, length) in
            [(from.clone(), to.clone(), record.length), (index_path(&from), index_path(&to), index_length)]
        {
            if !(is_closed && move_file(&from, &to, !record.is_finished)) {
                let file = workspace.sites.create(&to, record.copy.host.as_ref(), record.lane)?;
                copy_range(&from, &file, 0..length).at(&to)?;
                replicas.push((from, file));
            }
        }
        if let ([(_, data), (_, index)], true) = (&replicas[..], record.is_finished) {
            stamp_fragment(data, index);
        }
        self.journal(&record)?;
        // The final cleanup reports what cannot be removed.
        replicas.iter().for_each(|(original, _)| drop(fs::remove_file(original)));
        Ok(record)
    }

    fn adopt_finished_fragments(&self) -> Result<()> {
        let records = self.earlier.values().flatten().filter(|record| record.is_finished);
        let mut own_records = records.filter(|record| self.workspace.is_responsible_for(record));
        own_records.try_for_each(|record| self.adopt_fragment(record).map(drop))?;
        self.context.world.barrier()
    }

    /// All ranks of an attempt have its single output file open, so only their recorded stop allows a rename.
    fn adopt_file(&self) -> Result<()> {
        let (world, workspace) = (self.context.world, self.workspace);
        let records = Vec::from_iter(self.earlier.values().map(|replicas| &replicas[0]));
        let path = workspace.get_record_path(&self.build_adopted_record(records[0]));
        let is_moved = world.decide(|| {
            let is_closed = records.iter().all(|record| record.attempt == records[0].attempt)
                && self.has_stopped(records[0]);
            let is_moved = is_closed && move_file(&workspace.get_record_path(records[0]), &path, true);
            if is_moved { Ok(true) } else { self.create_output_file().map(|()| false) }
        })?;
        for earlier in records.iter().skip(world.rank().0).step_by(world.size()) {
            let byte_count = earlier.traces * trace_bytes(earlier.ns.unwrap_or(0).into()) as u64;
            if !is_moved {
                let file = File::options().write(true).open(&path).at(&path)?;
                copy_range(
                    &workspace.get_record_path(earlier),
                    &file,
                    earlier.length - byte_count..earlier.length,
                )
                .at(&path)?;
            }
            self.journal(&self.build_adopted_record(earlier))?;
        }
        world.reduce((), |_| {
            records.iter().for_each(|earlier| drop(fs::remove_file(workspace.get_record_path(earlier))));
            Ok(())
        })
    }

    fn build_adopted_record(&self, earlier: &Record) -> Record {
        let (attempt, writer_host) = (self.workspace.get_attempt_id(), self.context.host().clone());
        Record { attempt, writer: Process::get_current(), writer_host, ..earlier.clone() }
    }

    fn has_stopped(&self, earlier: &Record) -> bool {
        self.workspace.attempt.as_ref().is_some_and(|attempt| attempt.has_stopped(earlier.attempt))
    }
}

/// Renames a file if this user may do so and, with `is_appended`, may write it. Returns whether it did.
fn move_file(from: &Path, to: &Path, is_appended: bool) -> bool {
    (!is_appended || access(from, Access::WRITE_OK).is_ok()) && fs::rename(from, to).is_ok()
}

/// Copies `range` of the file at `from` to the same offsets of `to`, durably.
fn copy_range(from: &Path, mut to: &File, range: Range<u64>) -> io::Result<()> {
    let (mut source, length) = (File::open(from)?, range.end - range.start);
    source.seek(SeekFrom::Start(range.start))?;
    to.seek(SeekFrom::Start(range.start))?;
    if io::copy(&mut source.take(length), &mut to)? < length {
        return Err(io::Error::other(format!("{} is shorter than its journal entry", from.display())));
    }
    to.sync_data()
}
