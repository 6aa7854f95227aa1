//! Making more copies of fragments. The host that keeps a copy fetches and writes it.
//!
//! Copies are made through the checked reader, so that damage is never copied.

use anyhow::Result;
use liblayout::manifest::Copy;
use liblayout::{Host, Rota, Store, copies};
use libsu::Batch;
use parking_lot::Mutex;

use super::sites::Sites;
use super::{Destination, Finished, Form, Kind, PhaseId, Workspace, Written};
use crate::chunks;
use crate::service::Service;
use crate::stream::{Reader, Source, Stream};

/// The bytes that are fetched at once.
const WINDOW: u64 = 2 << 20;

/// A copy to be made.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub piece: usize,
    pub copy: Copy,
}

impl Sites<'_> {
    /// The copies that each piece of `stream` should have, given its sound ones: `wanted`, on different hosts,
    /// as far as there are hosts. Those that are not among the sound ones are to be made.
    pub fn plan_copies(
        &self,
        stream: &Stream,
        sound: &[Vec<Copy>],
        wanted: usize,
        even_out: bool,
    ) -> Vec<Vec<Copy>> {
        let (hosts, sizes) = (self.hosts(), Vec::from_iter(stream.pieces.iter().map(|piece| piece.traces())));
        let keepers: Vec<Vec<Option<Host>>> = if hosts.is_empty() {
            vec![vec![None; wanted]; sound.len()]
        } else {
            let holders = |copies: &Vec<Copy>| copies.iter().filter_map(|copy| copy.host.clone()).collect();
            let stocks: Vec<_> = sound
                .iter()
                .zip(&sizes)
                .map(|(copies, &size)| copies::Stock { size, holders: holders(copies) })
                .collect();
            let mut keepers = copies::restore(&stocks, wanted, &hosts);
            if even_out {
                copies::even_out(&sizes, &mut keepers, &hosts);
            }
            keepers.into_iter().map(|hosts| hosts.into_iter().map(Some).collect()).collect()
        };

        let plan = |(mut keepers, sound): (Vec<Option<Host>>, &Vec<Copy>)| {
            let mut claim = |copy: &&Copy| {
                keepers.iter().position(|host| *host == copy.host).map(|at| keepers.remove(at)).is_some()
            };
            let mut copies: Vec<Copy> = sound.iter().filter(|copy| claim(copy)).cloned().collect();
            for host in keepers {
                let is_free = |slot: &usize| {
                    self.store != Store::Folder || copies.iter().all(|copy| copy.slot != *slot)
                };
                copies.push(Copy { slot: (0..).find(is_free).expect("slots do not run out"), host });
            }
            copies
        };
        keepers.into_iter().zip(sound).map(plan).collect()
    }
}

impl Transfer {
    /// The `planned` copies that are not `sound` yet.
    pub fn missing(planned: &[Vec<Copy>], sound: &[Vec<Copy>]) -> Vec<Self> {
        let all = planned
            .iter()
            .enumerate()
            .flat_map(|(piece, copies)| copies.iter().map(move |copy| Self { piece, copy: copy.clone() }));
        all.filter(|transfer| !sound[transfer.piece].contains(&transfer.copy)).collect()
    }
}

impl<'a, 'b> Destination<'a, 'b> {
    /// A collective: the destination of copies of a stream that no phase wrote. Each piece is a lane.
    pub fn for_copies(workspace: &'b Workspace<'a>, stream: &Stream, kind: Kind) -> Result<Self> {
        let form = Form { content: stream.content.clone(), ..Form::default() };
        let mut destination = Self::new(workspace, PhaseId::default(), kind, form)?;
        destination.lanes = stream.pieces.iter().map(|piece| piece.places.clone()).collect();
        Ok(destination)
    }

    /// A collective: copies pieces of `stream`, which are this destination's lanes, and returns this rank's.
    ///
    /// A copy's record says of its lane what the first of its `originals` does, if there are any.
    pub fn copy(
        &'b self,
        stream: &Stream,
        transfers: &[Transfer],
        originals: &[Vec<Finished>],
    ) -> Result<Vec<Written<'a>>> {
        let (context, reader) = (self.context, Reader::new(self.context, stream, false));
        let mut rota = Rota::new(&context.cluster);
        let mine =
            transfers.iter().filter(|transfer| rota.next_near(&transfer.copy.host) == context.world.rank());
        let (waiting, written) = (Mutex::new(mine), Mutex::new(Vec::new()));

        let copy_one = |Transfer { piece, copy }: &Transfer| -> Result<Written<'a>> {
            let (lane, piece) = (*piece, &stream.pieces[*piece]);
            let mut writer =
                self.writer(self.fresh_record(lane, copy.clone(), piece.salt.unwrap_or(0)), false)?;
            let mut batch = Batch::default();
            for places in chunks(piece.places.clone(), WINDOW.div_ceil(reader.bytes(1))) {
                context.world.check()?;
                reader.read(places, &mut batch)?;
                let parcel = self.pack(batch)?;
                writer.write(&parcel)?;
                context.world.advance(parcel.batch.bytes().len() as u64);
                batch = parcel.batch;
            }
            writer.end_task(
                self.lanes[lane].end,
                originals.get(lane).map(|copies| copies[0].record.constants.clone()).unwrap_or_default(),
            );
            writer.finish()
        };
        let bytes =
            transfers.iter().map(|transfer| reader.bytes(stream.pieces[transfer.piece].traces())).sum();
        context.measure("copies", Some(bytes), || {
            Service::of(&reader).during(context, || {
                context.on_threads(true, || {
                    // The lock must be given up before the copy begins.
                    let next = || waiting.lock().next();
                    while let Some(transfer) = next() {
                        let copy = copy_one(transfer)?;
                        written.lock().push(copy);
                    }
                    Ok(())
                })
            })
        })?;
        Ok(written.into_inner())
    }
}
