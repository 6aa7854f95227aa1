//! `manifest.json`: what a data set holds, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::{Host, Store};

/// The manifest's name in its data set.
pub const MANIFEST: &str = "manifest.json";
/// The version of the format that is written.
pub const VERSION: u32 = 2;
/// The start of the manifest's last member, whose value is the CRC-64/NVME of all bytes before this text.
const CHECKSUM_PREFIX: &str = ",\n  \"checksum\": ";
/// The most fragments in a data set: their names have five digits, so that a shell lists them in order.
pub const MAX_FRAGMENTS: usize = 100_000;
/// The most copies of a fragment.
pub const MAX_COPIES: usize = 9;
/// The most traces in a data set.
pub(crate) const MAX_TRACES: u64 = 1 << 44;

/// Tells one data set from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(u64);

impl Id {
    /// A new one.
    pub fn random() -> Self {
        Self(RandomState::new().hash_one(()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Id> for u64 {
    fn from(id: Id) -> Self {
        id.0
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// A data set's description. `C` says what its traces are like, which this crate leaves to others.
///
/// It names no file: names follow from a fragment's number, so no manifest can point outside its store.
///
/// ```
/// use liblayout::manifest::Outline;
///
/// let manifest = Outline::parse(br#"{
///     "parsu": 1, "id": "00000000000000ff", "history": ["su-split line.su line"], "content": {},
///     "store": {"node-local": "/scratch"}, "copies": 1,
///     "fragments": [
///         {"traces": 60, "salt": 1, "ranges": {}, "copies": [{"slot": 0, "host": "a"}]},
///         {"traces": 40, "salt": 2, "ranges": {}, "copies": [{"slot": 0, "host": "b"}]}
///     ]
/// }"#)?;
/// assert_eq!(manifest.traces(), 100);
/// assert_eq!(manifest.lost_with(&["b".into()]), [(1, 60..100)]);
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest<C> {
    /// The version of the format. Its name also marks the file as ours.
    pub parsu: u32,
    /// The data set's identity, which a copy shares.
    pub id: Id,
    /// The commands that made it, oldest first.
    pub history: Vec<String>,
    /// What the traces are like.
    pub content: C,
    /// Where the fragments lie.
    pub store: Store,
    /// How many copies each fragment should have.
    pub copies: usize,
    /// The fragments, in the order of their traces.
    pub fragments: Vec<Fragment>,
}

/// A manifest, read without regard for what the traces are like.
pub type Outline = Manifest<serde_json::Value>;

/// One fragment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    /// The number of traces.
    pub traces: u64,
    /// Mixed into the checksums of its index, so that no other fragment's files pass for this one's.
    pub salt: u32,
    /// The least and greatest value of each key that is not zero throughout.
    pub ranges: BTreeMap<String, [f64; 2]>,
    /// Its copies.
    pub copies: Vec<Copy>,
}

/// One copy of a fragment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copy {
    /// Tells the copies in one folder apart. Node-local copies are all 0.
    pub slot: usize,
    /// The host that it was put on. In a plain folder there is none.
    pub host: Option<Host>,
}

/// The name of a fragment's file. Only the first copy is `part-*.su`, so that the pattern is the data set.
pub fn fragment_name(fragment: usize, slot: usize) -> String {
    if slot == 0 { format!("part-{fragment:05}.su") } else { format!("copy{slot}-{fragment:05}.su") }
}

/// The number of the fragment that a file of this name is a copy or an index of.
///
/// ```
/// use liblayout::manifest::fragment_of;
///
/// let names = ["part-00007.su", "copy2-00007.idx", "part-7.su", "mine-00007.su"];
/// assert_eq!(names.map(fragment_of), [Some(7), Some(7), None, None]);
/// ```
pub fn fragment_of(name: &str) -> Option<usize> {
    let stem = name.strip_suffix(".su").or_else(|| name.strip_suffix(".idx"))?;
    let (kind, number) = stem.split_once('-')?;
    let (number, slot) = (number.parse().ok()?, kind.strip_prefix("copy").unwrap_or("0").parse().ok()?);
    (fragment_name(number, slot).strip_suffix(".su") == Some(stem)).then_some(number)
}

/// The index that lies beside a fragment's file.
pub fn index_path(fragment: &Path) -> PathBuf {
    fragment.with_extension("idx")
}

/// The name of a spare manifest, kept on `host`'s storage in case the first one's host is lost.
pub fn spare_name(host: &Host) -> String {
    format!("manifest@{host}.json")
}

/// Whether a file in a data set's folder is a spare manifest.
pub fn is_spare_name(name: &str) -> bool {
    name.starts_with("manifest@") && name.ends_with(".json")
}

/// Whether a file in a data set's folder is its manifest or a spare one.
pub fn is_manifest_name(name: &str) -> bool {
    name == MANIFEST || is_spare_name(name)
}

/// Whether `folder` claims to be a data set. This opens and stats nothing in it, which may hang on Lustre.
pub fn is_dataset(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() == MANIFEST)))
}

/// Formats the end of a manifest that starts with `body`: the checksum member and the closing brace.
fn format_checksum_suffix(body: &[u8]) -> String {
    format!("{CHECKSUM_PREFIX}\"{:016x}\"\n}}\n", crc_fast::crc64_nvme(body))
}

impl<C: Serialize + DeserializeOwned> Manifest<C> {
    /// Reads the manifest of the data set in `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let read = || Self::parse(&std::fs::read(&path)?);
        read().with_context(|| path.display().to_string())
    }

    /// Parses and checks a manifest.
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            parsu: u32,
            checksum: Option<IgnoredAny>,
        }
        let Version { parsu, checksum } =
            serde_json::from_slice(json).context("not the manifest of a data set")?;
        ensure!(
            (1..=VERSION).contains(&parsu),
            "has format version {parsu}, and this release reads versions 1 to {VERSION}. Upgrade parsu"
        );
        if parsu > 1 || checksum.is_some() {
            let suffix_length = format_checksum_suffix(&[]).len();
            let (body, suffix) = json.split_at(json.len().saturating_sub(suffix_length));
            ensure!(
                suffix == format_checksum_suffix(body).as_bytes(),
                "damaged: it does not match its checksum, so it has changed since it was written"
            );
        }

        let manifest: Self = serde_json::from_slice(json).context("damaged")?;
        let fragments = &manifest.fragments;
        let traces = fragments.iter().fold(0, |sum: u64, fragment| sum.saturating_add(fragment.traces));
        ensure!(fragments.len() <= MAX_FRAGMENTS && traces <= MAX_TRACES, "damaged: it lists too much");
        ensure!(
            (1..=MAX_COPIES).contains(&manifest.copies),
            "damaged: it asks for {} copies",
            manifest.copies
        );
        if let Store::NodeLocal(root) = &manifest.store {
            ensure!(root.is_absolute(), "damaged: the store {} is not an absolute path", root.display());
        }
        for (number, Fragment { copies, .. }) in fragments.iter().enumerate() {
            let is_placed = manifest.store == Store::Folder || copies.iter().all(|copy| copy.host.is_some());
            ensure!(!copies.is_empty() && is_placed, "damaged: it does not say where fragment {number} is");
        }
        Ok(manifest)
    }

    /// The manifest as it is stored.
    pub fn to_json(&self) -> Result<Vec<u8>> {
        let mut json = serde_json::to_vec_pretty(self)?;
        if self.has_checksum() {
            json.truncate(json.len() - "\n}".len());
            json.extend(format_checksum_suffix(&json).bytes());
        } else {
            json.push(b'\n');
        }
        Ok(json)
    }

    /// Whether its format version has a checksum. A version 1 manifest keeps its version when it is rewritten,
    /// since its key ranges are unverified.
    pub fn has_checksum(&self) -> bool {
        self.parsu > 1
    }

    /// The number of traces.
    pub fn traces(&self) -> u64 {
        self.fragments.iter().map(|fragment| fragment.traces).sum()
    }

    /// The hosts that have any of it on their own disks.
    pub fn local_holders(&self) -> BTreeSet<&Host> {
        let copies = self.fragments.iter().flat_map(|fragment| &fragment.copies);
        copies.filter_map(|copy| copy.host.as_ref()).filter(|_| self.store != Store::Folder).collect()
    }

    /// The fragments that have traces and no copy but on the `lost` hosts, each with the places of its traces.
    pub fn lost_with(&self, lost: &[Host]) -> Vec<(usize, Range<u64>)> {
        let is_lost = |copy: &Copy| copy.host.as_ref().is_some_and(|host| lost.contains(host));
        let (mut end, mut gone) = (0, Vec::new());
        for (number, fragment) in self.fragments.iter().enumerate() {
            end += fragment.traces;
            if fragment.traces > 0 && fragment.copies.iter().all(is_lost) {
                gone.push((number, end - fragment.traces..end));
            }
        }
        gone
    }

    /// The fragments and indexes that lie in the data set's own folder, or with `host`, on that host's disk.
    pub fn files(&self, dataset: &Path, host: Option<&Host>) -> Vec<PathBuf> {
        let folder = self.store.folder(dataset, self.id);
        let lies_there = |copy: &&Copy| match self.store {
            Store::Folder => host.is_none(),
            Store::NodeLocal(_) => copy.host.as_ref() == host,
        };
        let mut files = Vec::new();
        for (number, fragment) in self.fragments.iter().enumerate() {
            for copy in fragment.copies.iter().filter(lies_there) {
                let path = folder.join(fragment_name(number, copy.slot));
                files.extend([index_path(&path), path]);
            }
        }
        files
    }
}
