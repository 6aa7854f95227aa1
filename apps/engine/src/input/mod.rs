//! Finding out what `IN` is.

mod agreement;
mod files;
mod lustre;
mod pipe;
mod recognise;
mod snapshot;
mod version;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use liblayout::lustre::OstMap;
use liblayout::manifest::{self, Id, MANIFEST, fragment_name};
use liblayout::{Manifest, Store, transaction};
use libsu::synth::Survey;
pub use lustre::{is_on_lost_host, ost_map};
pub use pipe::{PIPE_BYTES, Pipe};
use serde::{Deserialize, Serialize};
pub use snapshot::InputSnapshot;
pub use version::{DirectoryRefresher, FileVersion, require_unchanged};

use crate::stream::{Content, Encoding, Location, Piece, Reach, Stream};
use crate::{At, Context};

/// Where a job's traces come from.
#[derive(Clone, Debug)]
pub enum Input {
    /// A data set, a file, a folder of files, `@list` or `-`.
    Path(PathBuf),
    /// Nowhere: they are made up.
    Synthetic(Survey),
}

/// What the user says of input files that they do not, or wrongly, say of themselves.
pub type Reading = libsu::segy::Options;

/// An input, as rank 0 found it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Found {
    /// Its traces. A pipe's stream has a content but no pieces.
    pub stream: Stream,
    pub is_pipe: bool,
    /// The data set's manifest, as it is stored.
    pub manifest: Option<String>,
    /// Identifies a data set, or the names and order of the trace files.
    pub identity: String,
    pub dataset_id: Option<Id>,
    /// The version of a data set's manifest, or of each trace file and then of the `@list` file.
    pub versions: Vec<(OsString, FileVersion)>,
    /// Every file and folder that the user named, directly or in a list.
    pub paths: Vec<OsString>,
}

impl Found {
    /// A collective: looks at the input. A pipe is opened on rank 0.
    pub fn at(context: &Context, path: &Path, reading: &Reading) -> Result<(Self, Option<Pipe>)> {
        let mut pipe = None;
        let is_stdin = path == Path::new("-");
        context.world.decide(|| if is_stdin { Ok(()) } else { crate::transaction::recover_input(path) })?;
        let mut refresher = DirectoryRefresher::default();
        refresher.refresh_ancestors(path);
        let list = path.as_os_str().as_bytes().strip_prefix(b"@").filter(|_| !path.exists());
        let list = list.map(|list| Path::new(OsStr::from_bytes(list)));
        let folder =
            context.world.decide(|| Ok(!is_stdin && list.is_none() && manifest::is_dataset(path)))?;
        let mut osts = if folder { ost_map(context, path)? } else { None };

        let mut found: Self = context.world.decide(|| {
            if folder {
                refuse_unfinished(path)?;
                return Self::dataset(path, &readable_manifest(context, path, osts.as_ref())?, reading);
            }
            match files::list(context, path, list, &mut refresher)? {
                Some(listing) => files::open(context, path, listing, reading),
                None => {
                    let opened = pipe.insert(Pipe::open(context, path, reading)?);
                    let stream = Stream {
                        name: opened.name().into(),
                        content: opened.content.clone(),
                        ..Stream::default()
                    };
                    Ok(Self { stream, is_pipe: true, ..Self::default() })
                }
            }
        })?;
        let mut copies = found.stream.pieces.iter().flat_map(|piece| &piece.copies);
        if let (None, Some(copy)) = (&osts, copies.find(|copy| matches!(copy.reach, Reach::Lustre(_)))) {
            osts = ost_map(context, &std::path::absolute(&copy.path)?.with_file_name(""))?;
        }
        found.stream.osts = osts;
        *context.input_snapshot.write() = InputSnapshot::new(context, &found);
        Ok((found, pipe))
    }

    /// Lists the path and version of each trace file. A data set has none.
    pub fn list_trace_files(&self) -> impl Iterator<Item = (&Path, &FileVersion)> {
        let file_count = if self.dataset_id.is_some() { 0 } else { self.stream.pieces.len() };
        self.versions.iter().take(file_count).map(|(path, version)| (Path::new(path), version))
    }

    /// The data set's manifest, if the input is one.
    pub fn manifest(&self) -> Result<Option<Manifest<Content>>> {
        self.manifest.as_ref().map(|json| Manifest::parse(json.as_bytes())).transpose()
    }

    fn dataset(folder: &Path, manifest_path: &Path, reading: &Reading) -> Result<Self> {
        let version = FileVersion::read(manifest_path).at(manifest_path)?;
        let json = std::fs::read_to_string(manifest_path).at(manifest_path)?;
        let manifest = Manifest::<Content>::parse(json.as_bytes()).at(manifest_path)?;
        let (name, content) = (folder.display().to_string(), manifest.content.clone());
        let order = content.byte_order;
        recognise::refuse_segy_options(reading).at(folder)?;
        ensure!(reading.key_order.is_none(), "{name}: is a data set, and --in-key-order is for SU files");
        ensure!(!reading.salvage, "{name}: is a data set, and --salvage is for files. See su-repair");
        ensure!(
            reading.order.is_none_or(|given| given == order),
            "{name}: is {order}, whatever --in-order says"
        );
        ensure!(
            reading.header_layout.is_none_or(|given| given == content.header_layout),
            "{name}: is a data set, which records its header layout, and --header-layout contradicts it"
        );
        ensure!(
            content.ns > 0 || manifest.traces() == 0,
            "{}: damaged: it has ns=0",
            manifest_path.display()
        );

        let (mut stream, store) =
            (Stream { name, content, ..Stream::default() }, manifest.store.folder(folder, manifest.id));
        let has_checksum = manifest.has_checksum();
        for (number, fragment) in manifest.fragments.into_iter().enumerate() {
            let locate = |copy: manifest::Copy| match (
                &manifest.store,
                store.join(fragment_name(number, copy.slot)),
                copy.host,
            ) {
                (Store::NodeLocal(_), path, Some(host)) => Location::new(path, Reach::Host(host)),
                (_, path, _) => Location::shared(path),
            };
            stream.push(Piece {
                places: 0..fragment.traces,
                encoding: Encoding::Su { order, start: 0 },
                salt: Some(fragment.salt),
                ranges: has_checksum.then_some(fragment.ranges),
                copies: fragment.copies.into_iter().map(locate).collect(),
            });
        }
        Ok(Self {
            stream,
            is_pipe: false,
            manifest: Some(json),
            identity: manifest.id.to_string(),
            dataset_id: Some(manifest.id),
            versions: vec![(manifest_path.into(), version)],
            paths: vec![folder.into(), store.into()],
        })
    }
}

/// A collective: fails if the input that [`Found::at`] last found has changed since.
pub fn verify_input_unchanged(context: &Context) -> Result<()> {
    context.input_snapshot.read().verify_files(context)?;
    context.world.barrier()
}

/// What to tell the user of an input that is read only up to a fault.
fn salvaged(name: &str, fault: &libsu::Error, traces: u64) -> String {
    format!("{name}: {fault} Only the first {traces} traces are read")
}

fn refuse_unfinished(path: &Path) -> Result<()> {
    let real = path.canonicalize().at(path)?;
    ensure!(
        !transaction::is_unfinished(&real),
        "{}: is the unfinished work of another run, and no input",
        path.display()
    );
    Ok(())
}

/// The data set's manifest, or a spare one if that lies on a lost host.
fn readable_manifest(context: &Context, folder: &Path, osts: Option<&OstMap>) -> Result<PathBuf> {
    let is_manifest = |path: &PathBuf| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(manifest::is_manifest_name)
    };
    let first = folder.join(MANIFEST);
    if !is_on_lost_host(context, &first, osts) {
        return Ok(first);
    }
    let spares = folder.read_dir().at(folder)?.flatten().map(|entry| entry.path()).filter(is_manifest);
    let spare = spares.into_iter().find(|path| !is_on_lost_host(context, path, osts));
    spare.ok_or_else(|| anyhow::anyhow!("{}: lies on a lost host, and has no copy", first.display()))
}
