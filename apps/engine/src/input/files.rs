//! Input that is plain files: one, a folder of them, or a list.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Seek;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use liblayout::manifest::is_dataset;
use libsu::{su_file, trace_bytes};
use rayon::prelude::*;

use super::agreement::{ContentMerger, FileProperties};
use super::recognise::recognise;
use super::{DirectoryRefresher, FileVersion, Found, Reading, refuse_unfinished};
use crate::stream::{Content, Encoding, Location, Piece, Stream};
use crate::{At, Context};

/// The trace files that a path stands for, in order.
pub struct Listing {
    files: Vec<PathBuf>,
    /// The `@list` file that names them, unless it is a pipe.
    list_file: Option<(OsString, FileVersion)>,
}

impl From<Vec<PathBuf>> for Listing {
    fn from(files: Vec<PathBuf>) -> Self {
        Self { files, list_file: None }
    }
}

/// Lists the files that `path` stands for, or those in `list_path` if it is `@list`. Returns `None` for a pipe.
pub fn list(
    context: &Context,
    path: &Path,
    list_path: Option<&Path>,
    refresher: &mut DirectoryRefresher,
) -> Result<Option<Listing>> {
    if path == Path::new("-") {
        // `< line.su` can be read in any order like any file, but only by the process that was given it.
        let stdin = File::from(rustix::io::dup(std::io::stdin())?);
        let is_whole_file = stdin.metadata()?.is_file() && (&stdin).stream_position()? == 0;
        return Ok(
            (is_whole_file && context.world.size() == 1).then(|| vec![PathBuf::from("/dev/stdin")].into())
        );
    }
    if let Some(list_path) = list_path {
        refresher.refresh_ancestors(list_path);
        let version = list_path.is_file().then(|| FileVersion::read(list_path)).transpose().at(list_path)?;
        let list_file = version.map(|version| (list_path.into(), version));
        return Ok(Some(Listing { files: listed(list_path, refresher)?, list_file }));
    }
    let kind = path.metadata().at(path)?.file_type();
    if !kind.is_dir() {
        return Ok(kind.is_file().then(|| vec![path.to_owned()].into()));
    }

    refuse_unfinished(path)?;
    let mut files: Vec<PathBuf> =
        path.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect()).at(path)?;
    // NFS renames a replaced file that is still open to .nfsXXXX, and rsync writes to .NAME.XXXXXX.
    files.retain(|file| !file.file_name().is_some_and(|name| name.as_bytes().starts_with(b".")));
    files.iter().for_each(|file| refresher.refresh_ancestors(file));
    ensure!(!files.is_empty(), "{}: is an empty folder", path.display());
    ensure!(
        !files.iter().any(|file| file.extension().is_some_and(|end| end == "idx")),
        "{}: looks like a data set that has lost its manifest.json. To read what is left, list the fragments in an @file",
        path.display()
    );
    files.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b)));
    Ok(Some(files.into()))
}

/// The files in a list, one a line. They count from the working folder, as `ls` and `find` print them.
fn listed(list: &Path, refresher: &mut DirectoryRefresher) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (line, text) in (1..).zip(libsu::words::read_lines(list)?) {
        let name = text.trim_ascii();
        let unquoted = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name);
        let file = Path::new(OsStr::from_bytes(unquoted));
        if !name.is_empty() && !name.starts_with(b"#") {
            refresher.refresh_ancestors(file);
            file.metadata().at(file).at(format!("{}: line {line}", list.display()))?;
            files.push(file.into());
        }
    }
    ensure!(!files.is_empty(), "{}: lists no files", list.display());
    Ok(files)
}

/// Looks into each of the `files` that `path` stands for.
pub fn open(context: &Context, path: &Path, listing: Listing, reading: &Reading) -> Result<Found> {
    let Listing { files, list_file } = listing;
    let probed: Vec<Result<Probed>> =
        context.pool.install(|| files.par_iter().map(|file| probe(context, file, reading)).collect());
    let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    let mut found =
        Found { stream: Stream { name, ..Stream::default() }, paths: vec![path.into()], ..Found::default() };
    found
        .paths
        .extend(path.as_os_str().as_bytes().strip_prefix(b"@").map(|list| OsStr::from_bytes(list).into()));
    let mut identity = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Nvme);
    let mut merger = ContentMerger::default();
    for (file, probed) in files.iter().zip(probed) {
        let Probed { piece, content, properties, version } = probed.at(file)?;
        merger.add_file(file, content, &properties)?;
        identity.update(format!("{file:?}").as_bytes());
        found.versions.push((file.into(), version));
        found.stream.push(piece);
        found.paths.push(file.into());
    }
    found.versions.extend(list_file);
    let has_padding;
    (found.stream.content, has_padding) = merger.finish(&mut found.stream.pieces);
    if has_padding {
        let (name, ns) = (&found.stream.name, found.stream.ns());
        context.notice(format!(
            "{name}: its files differ in trace length, and are padded with zeros to ns={ns}"
        ));
    }
    found.identity = identity.finalize().to_string();
    Ok(found)
}

struct Probed {
    piece: Piece,
    content: Content,
    properties: FileProperties,
    version: FileVersion,
}

fn probe(context: &Context, path: &Path, reading: &Reading) -> Result<Probed> {
    ensure!(!is_dataset(path), "is a data set, which cannot be one of several inputs");
    ensure!(path.metadata()?.is_file(), "is not a file of traces");
    if path != Path::new("/dev/stdin") {
        refuse_unfinished(path)?;
    }
    let (file, name) = (File::open(path)?, path.display().to_string());
    let version = FileVersion::from(file.metadata()?);
    let bytes = version.size;
    let (encoding, content, properties) = recognise(context, &name, &mut &file, Some(bytes), reading)?;
    let (ns, size) = (content.ns.into(), trace_bytes(content.ns.into()) as u64);
    let traces = match &encoding {
        Encoding::Segy(layout) => layout.traces.unwrap_or(0),
        _ => match su_file::find_fault(&file, bytes, content.byte_order, ns, reading.salvage) {
            None => bytes / size,
            Some((0, fault)) => return Err(fault.into()),
            Some((whole_count, fault)) if reading.salvage => {
                context.notice(super::salvaged(&name, &fault, whole_count));
                whole_count
            }
            Some((_, fault)) => {
                return Err(libsu::invalid!("{fault} --salvage keeps the traces before it").into());
            }
        },
    };
    let piece = Piece {
        places: 0..traces,
        encoding,
        salt: None,
        ranges: None,
        copies: vec![Location::shared(path.into())],
    };
    Ok(Probed { piece, content, properties, version })
}
