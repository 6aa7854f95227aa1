//! The journal: how far each copy of each lane is on the disk.
//!
//! Each entry is a small file, replaced in one step and named for the host that writes it. It lies on the
//! storage of the copy that it describes, so it survives exactly the losses that the copy survives.
//!
//! Each attempt has its own journal, which describes only its own files. A late entry from a superseded attempt
//! is therefore still true.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use liblayout::Host;
use liblayout::manifest::Copy;
use liblayout::transaction::{AttemptId, Process};
use serde::{Deserialize, Serialize};

use crate::At;
use crate::phase::Constants;
use crate::stream::index::Indexer;

/// Tells a phase from any other, in this attempt and in later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PhaseId {
    /// From 1. The copies that a checkpoint makes of the input are phase 0.
    pub number: usize,
    /// A checksum of what it does and what it reads.
    pub digest: u64,
}

/// The state of one copy of one lane, at the end of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub phase: PhaseId,
    pub lane: usize,
    /// The lane's input.
    pub places: Range<u64>,
    /// The first place whose output is not yet written.
    pub next: u64,
    pub is_finished: bool,
    /// The traces that are written, and their length.
    pub traces: u64,
    pub ns: Option<u16>,
    /// What the file headers of SEG-Y output must say of them.
    pub summary: libsu::segy::Summary,
    pub constants: Constants,
    /// Set if the lane is a fragment.
    pub indexer: Option<Indexer>,
    /// The file, from the attempt's folder, and how long it must be by now.
    pub file: String,
    pub length: u64,
    pub copy: Copy,
    /// The attempt in whose directory the file is, and the process that has it open until it is finished.
    pub attempt: AttemptId,
    pub writer: Process,
    pub writer_host: Host,
}

impl Record {
    /// Returns the host that stores the file, or else the one on which its writer can be seen to have ended.
    pub fn get_preferred_host(&self) -> &Host {
        self.copy.host.as_ref().unwrap_or(&self.writer_host)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fact {
    /// How a phase is cut into lanes. This is fixed once any of them has a record.
    Lanes(PhaseId, Vec<Range<u64>>),
    Record(Box<Record>),
}

impl Fact {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = postcard::to_stdvec(self)?;
        bytes.extend(crc_fast::crc32_iscsi(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// The entry at `path`. One that is damaged only means that its work is done again.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let (body, sum) = bytes.split_last_chunk()?;
        (crc_fast::crc32_iscsi(body) == u32::from_le_bytes(*sum)).then(|| postcard::from_bytes(body).ok())?
    }
}

/// What an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Lanes,
    Copy { lane: usize, slot: usize },
}

/// The name of an entry's file, which says enough to spare reading most of those that are not needed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    /// The number of the phase.
    pub phase: usize,
    pub subject: Subject,
    pub attempt: AttemptId,
    pub writer: Host,
}

impl Name {
    fn parse(name: &str, attempt: AttemptId) -> Option<Self> {
        let (about, writer) = name.split_once('@')?;
        let (phase, subject) = about.split_once('-')?;
        let subject = match subject.split_once('-') {
            None => (subject == "lanes").then_some(Subject::Lanes)?,
            Some((lane, slot)) => Subject::Copy { lane: lane.parse().ok()?, slot: slot.parse().ok()? },
        };
        Some(Self { phase: phase.parse().ok()?, subject, attempt, writer: writer.into() })
    }

    /// Returns the entry's path in the journal `directory` of its attempt.
    pub fn path(&self, directory: &Path) -> PathBuf {
        let Self { phase, writer, .. } = self;
        directory.join(match self.subject {
            Subject::Lanes => format!("{phase}-lanes@{writer}"),
            Subject::Copy { lane, slot } => format!("{phase}-{lane}-{slot}@{writer}"),
        })
    }
}

/// Lists the entries in the journal `directory` of `attempt`.
pub fn list(directory: &Path, attempt: AttemptId) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for entry in directory.read_dir().into_iter().flatten() {
        names.extend(entry.at(directory)?.file_name().to_str().and_then(|name| Name::parse(name, attempt)));
    }
    Ok(names)
}

/// What earlier attempts did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    lanes: BTreeMap<PhaseId, Vec<Range<u64>>>,
    /// The latest record of each copy, and whether its file has survived.
    pub records: Vec<(Record, bool)>,
    /// Whether replicas with one slot on different hosts are different files.
    is_node_local: bool,
}

impl Past {
    /// Loads the entries that have these `names`, as far as `read` finds them valid and reachable.
    pub fn new(
        mut names: Vec<Name>,
        is_node_local: bool,
        mut read: impl FnMut(&Name) -> Option<Fact>,
    ) -> Self {
        names.sort();
        let (mut past, mut records, mut loaded_phase) =
            (Self { is_node_local, ..Self::default() }, Vec::new(), None);
        for name in names.iter().rev() {
            // Every host may have written out all of a phase's lanes, and one list of the latest attempt will do.
            if name.subject == Subject::Lanes && loaded_phase == Some(name.phase) {
                continue;
            }
            match read(name) {
                Some(Fact::Lanes(phase, lanes)) => {
                    loaded_phase = Some(name.phase);
                    past.lanes.insert(phase, lanes);
                }
                Some(Fact::Record(record)) => records.push(*record),
                None => {}
            }
        }
        let fits = |record: &Record| {
            past.lanes.get(&record.phase).is_some_and(|lanes| lanes.get(record.lane) == Some(&record.places))
        };
        past.records = records.into_iter().filter(fits).map(|record| (record, false)).collect();
        past
    }

    pub fn lanes(&self, phase: PhaseId) -> Option<&Vec<Range<u64>>> {
        self.lanes.get(&phase)
    }

    /// Whether another phase ran under this one's number.
    pub fn conflicts_with(&self, phase: PhaseId) -> bool {
        !self.lanes.contains_key(&phase) && self.lanes.keys().any(|other| other.number == phase.number)
    }

    pub fn forget_from(&mut self, number: usize) {
        self.lanes.retain(|phase, _| phase.number < number);
        self.records.retain(|(record, _)| record.phase.number < number);
    }

    /// For each lane of a phase that has any: its finished copies, or else the copy that got furthest.
    ///
    /// A finished lane counts even without its file if the phases after it no longer need it.
    pub fn progress(&self, phase: PhaseId) -> BTreeMap<usize, Vec<Record>> {
        let is_spent = self.is_spent(phase);
        let mut lanes = BTreeMap::<usize, Vec<Record>>::new();
        for (record, _) in
            self.records.iter().filter(|(record, survives)| record.phase == phase && (*survives || is_spent))
        {
            lanes.entry(record.lane).or_default().push(record.clone());
        }
        for copies in lanes.values_mut() {
            copies.sort_by_key(|record| {
                (!record.is_finished, Reverse(record.next), record.copy.slot, Reverse(record.attempt))
            });
            // Copies of one lane from different attempts need not be alike.
            let salt = |record: &Record| record.indexer.as_ref().map(|indexer| indexer.salt);
            let best = salt(&copies[0]);
            copies.dedup_by(|other, _| !other.is_finished || salt(other) != best);
            // Two attempts may both have finished one replica.
            let mut seen = BTreeSet::new();
            copies.retain(|record| {
                seen.insert((record.copy.slot, record.copy.host.clone().filter(|_| self.is_node_local)))
            });
        }
        lanes
    }

    /// Whether a phase was finished, and so was a later one whose output survives.
    pub fn is_spent(&self, phase: PhaseId) -> bool {
        let is_finished = |phase: PhaseId, must_survive: bool| {
            let counts = |(record, survives): &&(Record, bool)| {
                record.phase == phase && record.is_finished && (*survives || !must_survive)
            };
            let lanes: BTreeSet<usize> =
                self.records.iter().filter(counts).map(|(record, _)| record.lane).collect();
            self.lanes.get(&phase).is_some_and(|all| all.len() == lanes.len())
        };
        let next = self.lanes.keys().find(|next| next.number == phase.number + 1);
        phase.number > 0
            && is_finished(phase, false)
            && next.is_some_and(|&next| is_finished(next, true) || self.is_spent(next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_list_of_a_phases_lanes_is_read_and_it_is_the_latest_that_is_sound() {
        let phase = PhaseId { number: 1, digest: 0 };
        let mut names = Vec::new();
        for (number, host) in (1..=3).flat_map(|number| (0..1000).map(move |host| (number, host))) {
            let attempt = AttemptId::parse_name(&format!("attempt-{number}-{number}")).unwrap();
            let name =
                Name { phase: 1, subject: Subject::Lanes, attempt, writer: format!("n-{host}").into() };
            names.push(Name::parse(name.path(Path::new("")).to_str().unwrap(), attempt).unwrap());
        }
        let mut valid_read_count = 0;
        let past = Past::new(names, false, |name| {
            let number = Some(u64::from(name.attempt.get_number())).filter(|&number| number < 3)?;
            valid_read_count += 1;
            Some(Fact::Lanes(phase, vec![0..number, number..9]))
        });
        assert_eq!((valid_read_count, past.lanes(phase)), (1, Some(&vec![0..2, 2..9])));
    }
}
