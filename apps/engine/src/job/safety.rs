//! The copies that let a job lose a host: of its input, of what lies between its phases, and of its result.

use anyhow::{Result, ensure};
use liblayout::manifest::Copy;

use super::course::Course;
use crate::output::{Destination, Finished, Kind, Transfer};
use crate::stream::Stream;

impl<'a, 'b> Course<'a, 'b> {
    /// The input, with the copies that a checkpoint makes of it, and without those that are out of reach.
    pub(super) fn safe_input(&self) -> Result<Stream> {
        let (context, mut stream) = (self.context, self.found.stream.clone());
        let (cluster, lost) = (&context.cluster, &context.settings.lost);
        let holds_copies = self.job.writing.checkpoint.is_some() && !self.workspace.sites.hosts().is_empty();
        let Some(manifest) =
            self.manifest.as_ref().filter(|_| holds_copies && !stream.holdings(cluster).is_empty())
        else {
            return stream.keep_readable(cluster, lost).map(|()| stream);
        };
        ensure!(
            stream.osts.is_none() || manifest.store == self.workspace.sites.store,
            "--checkpoint needs IN and OUT in one kind of store"
        );

        let destination =
            Destination::for_copies(self.workspace, &stream, Kind::Scratch { is_durable: true })?;
        let mut lanes = destination.finished_earlier();
        let add = |stream: &mut Stream, lanes: &[Vec<Finished>]| {
            stream.pieces.iter_mut().zip(lanes).for_each(|(piece, copies)| {
                piece.copies.extend(copies.iter().map(|copy| destination.locate(copy)))
            });
        };
        // The input's own copies lie in another folder, so they take none of these slots.
        let own = |number: usize| {
            let piece = &stream.pieces[number];
            let readable = piece.copies.iter().filter(|copy| stream.can_read(piece, copy, cluster, lost));
            readable.map(|copy| Copy { slot: usize::MAX, host: stream.holders(piece, copy, cluster).pop() })
        };
        let sound: Vec<Vec<Copy>> = (0..lanes.len())
            .map(|number| {
                own(number).chain(lanes[number].iter().map(|made| made.record.copy.clone())).collect()
            })
            .collect();
        add(&mut stream, &lanes);
        stream.keep_readable(cluster, lost)?;

        let transfers =
            Transfer::missing(&self.workspace.sites.plan_copies(&stream, &sound, 2, false), &sound);
        if !transfers.is_empty() {
            lanes.clear();
            destination.collect(&mut lanes, &destination.copy(&stream, &transfers, &[])?)?;
            add(&mut stream, &lanes);
        }
        Ok(stream)
    }

    /// The copies of each scratch fragment that let the job lose as many hosts as its input can.
    pub(super) fn scratch_copies(&self) -> usize {
        let wanted = self.copies.max(if self.job.writing.checkpoint.is_some() { 2 } else { 1 });
        wanted.min(self.workspace.sites.hosts().len())
    }

    /// A collective: adds copies to the lanes that are short of them, and says whether there were any.
    pub(super) fn replicate(
        &self,
        destination: &Destination<'a, 'b>,
        stream: &Stream,
        lanes: &mut Vec<Vec<Finished>>,
    ) -> Result<bool> {
        let wanted = match destination.kind {
            Kind::Result => self.copies,
            Kind::Scratch { is_durable: true } if !destination.is_spent() => self.scratch_copies(),
            _ => 1,
        };
        let sound: Vec<Vec<Copy>> =
            lanes.iter().map(|copies| copies.iter().map(|made| made.record.copy.clone()).collect()).collect();
        if sound.iter().all(|copies| copies.len() >= wanted) {
            return Ok(false);
        }
        let transfers =
            Transfer::missing(&self.workspace.sites.plan_copies(stream, &sound, wanted, false), &sound);
        let written = destination.copy(stream, &transfers, lanes)?;
        destination.collect(lanes, &written)?;
        Ok(true)
    }
}
