//! Finding which replicas of a data set are valid, damaged or unreachable.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use liblayout::manifest::{Copy, fragment_name, fragment_of};
use liblayout::{Manifest, Store};

use crate::stream::{Content, Location, Reach, Stream};
use crate::{Context, health};

/// The replicas of one fragment.
#[derive(Default)]
pub struct Replicas {
    /// Those to read from: the valid ones, or if there is none, the damaged ones, which may complement each other.
    pub sources: Vec<Copy>,
    are_sources_valid: bool,
    /// Those on hosts that are absent, but that `--lost` does not name. They stay in the manifest.
    pub unreachable: Vec<Copy>,
}

impl Replicas {
    pub fn get_valid(&self) -> &[Copy] {
        if self.are_sources_valid { &self.sources } else { &[] }
    }
}

/// A collective: verifies every replica. Returns the stream with only the replicas to read from.
pub fn survey_replicas<'a>(
    context: &'a Context<'a>,
    mut stream: Stream,
    manifest: &Manifest<Content>,
    dataset: &Path,
) -> Result<(Stream, Vec<Replicas>)> {
    let Context { cluster, settings, .. } = context;
    let listed = add_unlisted_replicas(context, &mut stream, manifest, dataset)?;
    let (mut all_replicas, mut losses) = (Vec::new(), String::new());
    for (index, faults) in health::check(context, &stream)?.into_iter().enumerate() {
        let (piece, mut replicas) = (stream.pieces[index].clone(), Replicas::default());
        replicas.are_sources_valid = faults.contains(&None);
        let mut locations = Vec::new();
        for ((location, replica), fault) in piece.copies.iter().zip(&listed[index]).zip(&faults) {
            // Lustre files get migrated, so the current host of a replica counts, and not the recorded one.
            let replica = Copy { host: stream.holders(&piece, location, cluster).pop(), ..*replica };
            if !stream.can_read(&piece, location, cluster, &settings.lost) {
                let is_declared_lost =
                    replica.host.as_ref().is_some_and(|host| settings.declared_lost.contains(host));
                replicas.unreachable.extend((!is_declared_lost).then_some(replica));
            } else if fault.is_none() || !replicas.are_sources_valid {
                locations.push(location.clone());
                replicas.sources.push(replica);
            }
        }
        if !replicas.are_sources_valid && locations.len() < 2 {
            let (start, end) = (piece.places.start + 1, piece.places.end);
            let causes = Vec::from_iter(faults.into_iter().flatten()).join("; ");
            losses += &format!("\n  fragment {index} (traces {start}-{end}): {causes}");
        }
        stream.pieces[index].copies = locations;
        all_replicas.push(replicas);
    }
    ensure!(
        losses.is_empty(),
        "{}: cannot be repaired, and is unchanged. No valid copy is reachable of:{losses}",
        stream.name
    );
    Ok((stream, all_replicas))
}

/// A collective: adds to `stream` the node-local replicas that the manifest no longer lists, which a host that
/// has returned may hold. Returns all replicas of each fragment, in the order of the stream's locations.
fn add_unlisted_replicas(
    context: &Context,
    stream: &mut Stream,
    manifest: &Manifest<Content>,
    dataset: &Path,
) -> Result<Vec<Vec<Copy>>> {
    let mut replicas = Vec::from_iter(manifest.fragments.iter().map(|fragment| fragment.copies.clone()));
    let (directory, mut local_indexes) = (manifest.store.folder(dataset, manifest.id), BTreeSet::new());
    if manifest.store != Store::Folder && context.leads_host() {
        let entries = directory.read_dir().into_iter().flatten().flatten();
        let indexes = entries.filter_map(|entry| fragment_of(entry.file_name().to_str()?));
        local_indexes.extend(indexes.filter(|&index| index < replicas.len()));
    }
    for (host, indexes) in context.world.share((context.host().clone(), local_indexes))? {
        for index in indexes {
            let replica = Copy { slot: 0, host: Some(host.clone()) };
            if !replicas[index].contains(&replica) {
                replicas[index].push(replica);
                let location =
                    Location::new(directory.join(fragment_name(index, 0)), Reach::Host(host.clone()));
                stream.pieces[index].copies.push(location);
            }
        }
    }
    Ok(replicas)
}
