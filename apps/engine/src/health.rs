//! Reading every copy of every piece through, to find what is damaged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use liblayout::{Manifest, Rota};
use libsu::{Batch, Ranges};
use parsu_comm::Halt;
use rayon::prelude::*;

use crate::stream::index::{BLOCK, key_ranges};
use crate::stream::{Content, KeyRanges, Reach, Reader, Route, Source, Stream};
use crate::{Context, chunks};

/// For each copy of each piece, what is wrong with it, if anything.
pub type Faults = Vec<Vec<Option<String>>>;

/// A collective: has each copy checked by a rank that is near it.
pub fn check<'a>(context: &'a Context<'a>, stream: &Stream) -> Result<Faults> {
    let (cluster, reader) = (&context.cluster, Reader::new(context, stream, false));
    let mut faults: Faults = stream.pieces.iter().map(|piece| vec![None; piece.copies.len()]).collect();
    let (mut mine, mut bytes, mut rota) = (Vec::new(), 0, Rota::new(cluster));
    for (number, piece) in stream.pieces.iter().enumerate() {
        for (slot, copy) in piece.copies.iter().enumerate() {
            if !stream.can_read(piece, copy, cluster, &context.settings.lost) {
                let why = if matches!(copy.reach, Reach::Host(_)) {
                    "no rank runs on its host"
                } else {
                    "its server is lost"
                };
                faults[number][slot] = Some(format!("{}: {why}", copy.name()));
                continue;
            }
            if rota.next_near(&stream.holders(piece, copy, cluster)) == context.world.rank() {
                mine.push((number, slot));
            }
            bytes += reader.bytes(piece.traces());
        }
    }

    let found = context.measure("verify", Some(bytes), || {
        let mut found = BTreeMap::new();
        for id in mine {
            match check_copy(context, &reader, id) {
                Err(error) if error.is::<Halt>() => return Err(error),
                checked => found.extend(checked.err().map(|error| (id, format!("{error:#}")))),
            }
        }
        context.world.share(found)
    })?;
    found.into_iter().flatten().for_each(|((piece, slot), fault)| faults[piece][slot] = Some(fault));
    Ok(faults)
}

/// A collective: compares the key ranges of a manifest that has no checksum with those of the indexes.
pub fn check_manifest_ranges<'a>(
    context: &'a Context<'a>,
    stream: &Stream,
    manifest: &Manifest<Content>,
) -> Result<BTreeSet<String>> {
    if manifest.has_checksum() {
        return Ok(BTreeSet::new());
    }
    let (cluster, reader) = (&context.cluster, Reader::new(context, stream, false));
    let (mut problems, mut rota) = (Vec::new(), Rota::new(cluster));
    for (piece_index, piece) in stream.pieces.iter().enumerate().filter(|(_, piece)| piece.traces() > 0) {
        for (replica_index, replica) in piece.copies.iter().enumerate() {
            if stream.can_read(piece, replica, cluster, &context.settings.lost)
                && rota.next_near(&stream.holders(piece, replica, cluster)) == context.world.rank()
                && let Some(expected) = read_index_ranges(&reader, (piece_index, replica_index))
                && !are_ranges_equal(&expected, &manifest.fragments[piece_index].ranges)
            {
                problems.push(format!(
                    "the manifest's key ranges of fragment {piece_index} differ from its index"
                ));
            }
        }
    }
    Ok(context.world.share(problems)?.into_iter().flatten().collect())
}

/// Merges the key ranges of all blocks. Returns `None` for a damaged index, which [`check`] reports.
fn read_index_ranges(reader: &Reader, id: (usize, usize)) -> Option<KeyRanges> {
    let (replica, mut ranges) = (reader.open(id).ok()?, Ranges::default());
    for block in chunks(0..reader.stream.pieces[id.0].traces(), BLOCK) {
        ranges.merge(&replica.ranges(block.start)?);
    }
    Some(key_ranges(&ranges, reader.stream.content.header_layout))
}

/// Compares with a relative tolerance, since parsing JSON may change the last bit of a float.
fn are_ranges_equal(expected: &KeyRanges, actual: &KeyRanges) -> bool {
    let mut bounds = expected.values().flatten().zip(actual.values().flatten());
    expected.keys().eq(actual.keys()) && bounds.all(|(a, b)| (a - b).abs() <= 1e-12 * a.abs())
}

fn check_copy(context: &Context, reader: &Reader, id: (usize, usize)) -> Result<()> {
    let (piece, ns) = (&reader.stream.pieces[id.0], reader.ns());
    let name = piece.copies[id.1].name();
    let open = reader.open(id).map_err(|error| error.context(name.clone()))?;
    open.check_length().map_err(|error| error.context(name.clone()))?;
    let check_block = |batch: &mut Batch, block: u64| {
        context.world.check()?;
        let traces = block * BLOCK..piece.traces().min((block + 1) * BLOCK);
        for traces in chunks(traces.clone(), Batch::capacity(ns) as u64) {
            // The batch is only a buffer, with room for separate SU keys after the samples.
            batch.reset(ns + reader.stream.content.get_trailer_bytes() / size_of::<f32>(), traces.clone());
            reader.read_here(id, &Vec::from_iter(traces.zip(0..)), ns, Route::Cache, batch.bytes_mut())?;
            context.world.advance(batch.bytes().len() as u64);
            context.tally.read(batch.bytes().len() as u64, batch.bytes().len() as u64);
        }
        ensure!(piece.salt.is_none() || open.ranges(traces.start).is_some(), "{name}: its index is damaged");
        Ok(())
    };
    let blocks = (0..piece.traces().div_ceil(BLOCK) as usize).into_par_iter();
    let checked = blocks.map_init(Batch::default, |batch, block| check_block(batch, block as u64));
    context.pool.install(|| checked.find_first(Result::is_err)).unwrap_or(Ok(()))
}
