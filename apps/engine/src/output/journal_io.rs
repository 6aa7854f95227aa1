//! Writing an attempt's journal, and loading those of its predecessors.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use liblayout::Store;
use liblayout::manifest::index_path;

use super::Workspace;
use super::journal::{self, Fact, Name, Past, Record, Subject};
use crate::transaction::{Attempt, JOURNAL, WORK};

fn list_entries(attempt: &Attempt) -> Result<Vec<Name>> {
    let lists = attempt.list_ids().map(|id| journal::list(&attempt.get_shared_path(id).join(JOURNAL), id));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}

fn get_entry_path(attempt: &Attempt, name: &Name) -> std::path::PathBuf {
    name.path(&attempt.get_shared_path(name.attempt).join(JOURNAL))
}

impl Workspace<'_> {
    /// A collective: reads the predecessors' journals, and checks each record's file on a rank that can see it.
    pub(super) fn load_journal(&self) -> Result<()> {
        let context = self.context;
        let Some(attempt) = self.attempt.as_ref().filter(|attempt| !attempt.predecessors.is_empty()) else {
            return Ok(());
        };
        let mut past: Past = context.world.decide(|| {
            Ok(Past::new(list_entries(attempt)?, self.sites.store != Store::Folder, |name| {
                // On Lustre, reading what a dead host wrote waits for its locks to be revoked.
                let is_locked = self.sites.osts.is_some() && context.settings.lost.contains(&name.writer);
                let path = get_entry_path(attempt, name);
                if is_locked || self.sites.is_lost(&path) { None } else { Fact::read(&path) }
            }))
        })?;
        let has_length = |path: &Path, length: u64| {
            !self.sites.is_lost(path) && super::read_file_size(path).is_ok_and(|size| size >= length)
        };
        let survives = |record: &Record| {
            let path = self.get_record_path(record);
            // A full disk takes no more traces, and no directory to publish a fragment in.
            let needs_space =
                record.copy.host.is_some() && !(record.is_finished && record.file.starts_with(WORK));
            self.is_responsible_for(record)
                && !(needs_space && self.is_full())
                && has_length(&path, record.length)
                && record.indexer.iter().all(|indexer| has_length(&index_path(&path), indexer.length))
        };
        let surviving =
            Vec::from_iter((0..past.records.len()).filter(|&index| survives(&past.records[index].0)));
        context.world.share(surviving)?.into_iter().flatten().for_each(|index| past.records[index].1 = true);
        *self.past.lock() = past;
        Ok(())
    }

    /// Journals a record whose data is durable. `lanes` are those of its phase.
    pub(super) fn write_record(&self, record: &Record, lanes: &[Range<u64>]) -> Result<()> {
        let (Some(attempt), Some(side_inputs)) = (&self.attempt, &self.journal_inputs) else { return Ok(()) };
        let mut read_files = side_inputs.list_possible_outputs().filter(|&(.., is_read)| is_read);
        read_files.try_for_each(|(path, checksum, _)| attempt.record_read(path, checksum))?;
        let (phase, host) = (record.phase, self.context.host());
        let get_path = |subject, writer| {
            get_entry_path(attempt, &Name { phase: phase.number, subject, attempt: attempt.id, writer })
        };
        let write_fact = |path: &Path, fact: Fact| {
            self.sites.write_note(
                path,
                &fact.to_bytes()?,
                self.sites.for_note(record.copy.host.as_ref()).as_ref(),
            )
        };
        let mut journalled_phases = self.journalled_phases.lock();
        if !journalled_phases.contains(&phase) {
            // On Lustre a list is lost with the host that wrote it. Elsewhere one serves all hosts.
            let writer = if self.sites.osts.is_some() { host } else { &self.context.cluster.hosts()[0] };
            let path = get_path(Subject::Lanes, writer.clone());
            if super::read_file_size(&path).is_err() {
                write_fact(&path, Fact::Lanes(phase, lanes.into()))?;
            }
            journalled_phases.push(phase);
        }
        drop(journalled_phases);
        let path = get_path(Subject::Copy { lane: record.lane, slot: record.copy.slot }, host.clone());
        write_fact(&path, Fact::Record(Box::new(record.clone())))
    }

    /// A collective: forgets the phases from `number` on, whose files are about to be written again.
    pub fn forget_from(&self, number: usize) -> Result<()> {
        self.past.lock().forget_from(number);
        self.journalled_phases.lock().retain(|phase| phase.number < number);
        let Some(attempt) = &self.attempt else { return Ok(()) };
        self.context.world.reduce((), |_| {
            let mut forgotten = list_entries(attempt)?.into_iter().filter(|name| name.phase >= number);
            forgotten.try_for_each(|name| self.sites.discard(&get_entry_path(attempt, &name)))
        })
    }
}
