//! Finding out what an input holds, where it lies, and whether it is sound.

mod ranges;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use liblayout::Host;
use libsu::header::HeaderLayout;
use libsu::sort::SortKey;
use libsu::{ByteOrder, trace_bytes};
use serde::Serialize;

use crate::input::{Found, verify_input_unchanged};
use crate::stream::{Encoding, KeyRanges, Stream, launch_hint};
use crate::{Context, Failure, Reading, health};

/// What to find out, beyond what costs nothing.
#[derive(Clone, Copy, Debug)]
pub struct Questions {
    /// The range of each key. Plain files are scanned for that; a data set knows.
    pub ranges: bool,
    /// Whether every copy is whole.
    pub health: bool,
}

/// What is known of an input.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// Its name.
    pub name: String,
    /// `data set`, `files` or `stream`.
    pub kind: &'static str,
    /// `SU` or `SEG-Y`. For several files, that of the first.
    pub format: &'static str,
    /// The number of traces.
    pub traces: u64,
    /// The samples in each.
    pub ns: usize,
    /// The size of the traces in SU's format.
    pub bytes: u64,
    /// The byte order. For several files, that of the first.
    pub byte_order: ByteOrder,
    /// Whose keys are in bytes 181-240 of the headers.
    pub header_layout: HeaderLayout,
    /// If the traces came from SEG-Y, its text header and any extended ones.
    pub text_header: Vec<String>,
    /// The keys that it is known to be sorted by.
    pub sorted_by: Vec<SortKey>,
    /// The least and greatest value of each key that is not zero throughout, in the order of the header.
    pub ranges: serde_json::Map<String, serde_json::Value>,
    /// Its fragments or files.
    pub fragments: Vec<FragmentInfo>,
    /// What each host holds. Empty for a plain folder.
    pub hosts: BTreeMap<Host, Holding>,
    /// The commands that made it.
    pub history: Vec<String>,
    /// What reading it through showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
}

/// One fragment or file.
#[derive(Clone, Debug, Serialize)]
pub struct FragmentInfo {
    /// The number of traces.
    pub traces: u64,
    /// The path of each copy. A node-local one starts with its host.
    pub copies: Vec<String>,
    /// The hosts that hold any of it.
    pub hosts: Vec<Host>,
}

/// One host's share.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Holding {
    /// The numbers of the fragments of which it holds a copy or stripes.
    pub fragments: Vec<usize>,
    /// Their size. A striped file counts in equal parts for its hosts.
    pub bytes: u64,
}

/// The outcome of reading every copy through.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    /// Everything that is damaged, missing or short of copies.
    pub problems: Vec<String>,
    /// The fragments that have no sound copy.
    pub lost: Vec<usize>,
    /// How many more copies any one fragment can lose. None if some fragment is lost.
    pub losses_survivable: Option<usize>,
}

/// A collective: looks at `path`. The command will also write `side_file`, which must not be an input.
pub fn inspect<'a>(
    context: &'a Context<'a>,
    path: &Path,
    reading: &Reading,
    questions: Questions,
    side_file: Option<&Path>,
) -> Result<Info, Failure> {
    context.agree(|| {
        let (found, pipe) = Found::at(context, path, reading)?;
        side_file.map_or(Ok(()), |file| crate::output::refuse_overlap(file, &found.paths))?;
        let (stream, manifest) = (&found.stream, found.manifest()?);
        let (traces, ranges) = match (&manifest, found.is_pipe) {
            (_, true) => {
                context.world.decide(|| ranges::of_pipe(context, pipe.expect("rank 0 has the pipe")))?
            }
            (Some(manifest), _) => (stream.traces(), ranges::of_dataset(&manifest.fragments)),
            _ if questions.ranges => (stream.traces(), ranges::of_files(context, stream)?),
            _ => (stream.traces(), KeyRanges::new()),
        };
        let in_order = stream
            .content
            .list_keys()
            .filter_map(|key| Some((key.name.to_owned(), ranges.get(key.name)?.map(number).to_vec().into())));
        let wanted = manifest.as_ref().map_or(1, |manifest| manifest.copies);
        let (fragments, hosts) = placement(context, stream);
        let mut health = questions.health.then(|| verify(context, stream, wanted, &hosts)).transpose()?;
        if let (Some(health), Some(manifest)) = (&mut health, &manifest) {
            health.problems.extend(health::check_manifest_ranges(context, stream, manifest)?);
        }
        verify_input_unchanged(context)?;
        Ok(Info {
            name: stream.name.clone(),
            kind: if found.is_pipe { "stream" } else { manifest.as_ref().map_or("files", |_| "data set") },
            format: if manifest.is_none() && stream.content.segy.is_some() { "SEG-Y" } else { "SU" },
            traces,
            ns: stream.ns(),
            bytes: traces * trace_bytes(stream.ns()) as u64,
            byte_order: match stream.pieces.first().map(|piece| &piece.encoding) {
                Some(Encoding::Segy(layout)) => layout.order,
                _ => stream.content.byte_order,
            },
            header_layout: stream.content.header_layout,
            text_header: stream
                .content
                .segy
                .iter()
                .flat_map(|segy| [&segy.text].into_iter().chain(&segy.extended))
                .map(ToString::to_string)
                .collect(),
            sorted_by: stream.content.sorted_by.clone(),
            ranges: in_order.collect(),
            health,
            fragments,
            hosts,
            history: manifest.map(|manifest| manifest.history).unwrap_or_default(),
        })
    })
}

/// A header's value as JSON: whole where it is whole, and otherwise with the digits of a 32-bit float.
fn number(value: f64) -> serde_json::Value {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        (value as i64).into()
    } else {
        (value as f32).to_string().parse::<f64>().ok().into()
    }
}

fn placement(context: &Context, stream: &Stream) -> (Vec<FragmentInfo>, BTreeMap<Host, Holding>) {
    let (mut fragments, mut holdings) = (Vec::new(), BTreeMap::<Host, Holding>::new());
    for (number, piece) in stream.pieces.iter().enumerate() {
        let mut hosts = Vec::new();
        for holders in piece.copies.iter().map(|copy| stream.holders(piece, copy, &context.cluster)) {
            for host in &holders {
                let holding = holdings.entry(host.clone()).or_default();
                holding.fragments.push(number);
                holding.bytes += stream.offset(piece, piece.traces()) / holders.len() as u64;
            }
            hosts.extend(holders);
        }
        fragments.push(FragmentInfo {
            traces: piece.traces(),
            copies: piece.copies.iter().map(|copy| copy.name()).collect(),
            hosts,
        });
    }
    (fragments, holdings)
}

fn verify<'a>(
    context: &'a Context<'a>,
    stream: &Stream,
    wanted: usize,
    hosts: &BTreeMap<Host, Holding>,
) -> Result<Health> {
    let mut health = Health { problems: Vec::new(), lost: Vec::new(), losses_survivable: Some(wanted - 1) };
    for (number, (piece, faults)) in stream.pieces.iter().zip(health::check(context, stream)?).enumerate() {
        let sound = piece.copies.iter().zip(&faults).filter(|(_, fault)| fault.is_none());
        // Copies that one host holds are lost together.
        let mut places: Vec<_> =
            sound.map(|(copy, _)| stream.holders(piece, copy, &context.cluster)).collect();
        places.sort();
        places.dedup_by(|a, b| a == b && !a.is_empty());
        health.problems.extend(faults.into_iter().flatten());
        let what = format!("fragment {number} (traces {}-{})", piece.places.start + 1, piece.places.end);
        match places.len() {
            0 => {
                health.lost.push(number);
                health.problems.push(format!("{what} has no sound copy within reach"));
            }
            sound if sound < wanted => health.problems.push(format!("{what} has {sound} of {wanted} copies")),
            _ => {}
        }
        health.losses_survivable = health.losses_survivable.min(places.len().checked_sub(1));
    }
    let is_up = |host: &&Host| !context.settings.lost.contains(host);
    if stream.osts.is_none() && hosts.keys().filter(is_up).any(|host| !context.cluster.has(host)) {
        health.problems.push(format!(
            "not every host that holds fragments has a rank. {}",
            launch_hint(hosts.keys().filter(is_up))
        ));
    }
    Ok(health)
}
