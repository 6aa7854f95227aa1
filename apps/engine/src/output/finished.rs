//! The lanes that a phase has finished, and the stream or file that they make together.

use std::ffi::OsString;

use anyhow::{Context as _, Result, ensure};
use liblayout::{Rank, Store};
use libsu::gather::require_same_length;
use libsu::sort::keys_in_order;
use serde::{Deserialize, Serialize};

use super::{Destination, Format, Kind, Record, Written, read_file_size};
use crate::At;
use crate::stream::{Content, Encoding, Location, Piece, Reach, Stream};

/// A finished copy of a lane, as all ranks know it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    pub record: Record,
    /// If its data and index have no names: the rank that has them open, and how it reaches them.
    private: Option<(Rank, [OsString; 2])>,
}

impl Destination<'_, '_> {
    /// A collective: adds what each rank has `written` to the finished copies of each lane.
    pub fn collect(&self, lanes: &mut Vec<Vec<Finished>>, written: &[Written]) -> Result<()> {
        let describe = |written: &Written| Finished {
            record: written.record.clone(),
            private: written.spools.as_ref().map(|spools| {
                (self.context.world.rank(), spools.each_ref().map(|spool| spool.private_path().into()))
            }),
        };
        let all: Vec<Vec<Finished>> = self.context.world.share(written.iter().map(describe).collect())?;
        lanes.resize(self.lanes.len(), Vec::new());
        all.into_iter().flatten().for_each(|finished| lanes[finished.record.lane].push(finished));
        Ok(())
    }

    /// The copies of each lane that earlier attempts finished.
    pub fn finished_earlier(&self) -> Vec<Vec<Finished>> {
        let finished =
            |lane| self.earlier.get(&lane).into_iter().flatten().filter(|record| record.is_finished).cloned();
        (0..self.lanes.len())
            .map(|lane| finished(lane).map(|record| Finished { record, private: None }).collect())
            .collect()
    }

    /// What the traces of the finished `lanes` are like.
    pub fn content(&self, lanes: &[Vec<Finished>]) -> Result<Content> {
        let records = || lanes.iter().map(|copies| &copies[0].record);
        let ns = records().find_map(|record| record.ns).unwrap_or(self.form.content.ns);
        for other in records().filter_map(|record| record.ns) {
            require_same_length(ns.into(), other.into()).context("an output trace")?;
        }
        let (mut sorted_by, mut last) = (self.form.content.sorted_by.clone(), None);
        for indexer in records().filter_map(|record| record.indexer.as_ref()) {
            sorted_by.truncate(indexer.sorted_by.len());
            if let Some([first, end]) = indexer.ends {
                sorted_by.truncate(keys_in_order(
                    &sorted_by,
                    &last.replace(end.0).unwrap_or(first.0),
                    &first.0,
                ));
            }
        }
        Ok(Content { ns, sorted_by, ..self.form.content.clone() })
    }

    /// A collective: the stream that the finished fragments make.
    pub fn stream(&self, name: String, content: Content, lanes: &[Vec<Finished>]) -> Result<Stream> {
        self.context.world.decide(|| {
            let osts =
                self.workspace.sites.osts.clone().filter(|_| self.workspace.sites.store == Store::Folder);
            let mut stream = Stream { name, content, pieces: Vec::new(), osts };
            for copies in lanes {
                let (record, indexer) = (&copies[0].record, copies[0].record.indexer.as_ref());
                stream.push(Piece {
                    places: 0..record.traces,
                    encoding: Encoding::Su { order: self.form.order(), start: 0 },
                    salt: indexer.map(|indexer| indexer.salt),
                    ranges: indexer.map(|indexer| indexer.get_key_ranges(stream.content.header_layout)),
                    copies: copies.iter().map(|copy| self.locate(copy)).collect(),
                });
            }
            Ok(stream)
        })
    }

    pub fn locate(&self, Finished { record, private }: &Finished) -> Location {
        match private.clone() {
            Some((rank, [path, index])) => Location { path, index, reach: Reach::Rank(rank) },
            None => self.locate_path(self.workspace.get_record_path(record), &record.copy),
        }
    }

    /// A collective: completes the output file, once all `lanes` are written.
    pub fn complete_file(&self, lanes: &[Vec<Finished>]) -> Result<()> {
        let (mut summary, record) = (libsu::segy::Summary::default(), &lanes[0][0].record);
        lanes.iter().try_for_each(|copies| summary.append(&copies[0].record.summary))?;
        let path = self.workspace.get_record_path(record);
        let written_lanes = lanes.iter().map(|copies| &copies[0].record).filter(|record| record.traces > 0);
        let min_size = written_lanes.map(|record| record.length).max().unwrap_or(0);
        self.context.world.decide(|| {
            if let (Kind::File(name), false) = (&self.kind, self.form.format == Format::Hdf5) {
                let size = read_file_size(&path).at(name)?;
                ensure!(
                    size >= min_size,
                    "{}: has {size} bytes, but {min_size} were written",
                    name.display()
                );
            }
            self.form.complete(&path, summary)
        })
    }
}
