//! Which OSTs hold each byte of a file.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{Ost, wire};

/// Where a file's bytes lie now. A directory's template and a released file lie nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Only those that hold current data on OSTs. Mirrors overlap.
    pub(super) components: Vec<Component>,
    pub(super) stripe_size: Option<NonZeroU64>,
}

/// A range of a file, dealt in turn to some OSTs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Component {
    extent: Range<u64>,
    stripe_size: NonZeroU64,
    /// `None` is an object that a repair of the file system gave up for lost.
    stripes: Vec<Option<Ost>>,
}

/// The encoded layout of `path`, or `None` if it has none or is not on Lustre.
pub(super) fn read_attribute(path: &Path) -> Result<Option<Vec<u8>>> {
    // Querying the length first would race with a layout that grows.
    let mut value = vec![0; wire::MAX_BYTES];
    match rustix::fs::getxattr(path, wire::ATTRIBUTE, &mut value[..]) {
        Ok(0) | Err(Errno::NODATA | Errno::OPNOTSUPP) => Ok(None),
        Ok(length) => Ok(Some(value[..length].into())),
        Err(errno) => Err(errno.into()),
    }
}

impl Layout {
    /// The layout of `path`, or `None` if it has none or is not on Lustre.
    ///
    /// This asks the metadata server alone, so unlike `stat` it returns while an OST is dead.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        read_attribute(path)
            .and_then(|value| value.as_deref().map(Self::decode).transpose())
            .with_context(|| format!("{}: cannot read its Lustre layout", path.display()))
    }

    /// The OSTs that hold `byte`, one for each current mirror, and the byte at which that answer
    /// next changes: `u64::MAX` if it never does.
    ///
    /// No OST holds bytes that are on the metadata server, archived, foreign, or in a component
    /// that has not been written yet.
    pub fn at(&self, byte: u64) -> (impl Iterator<Item = Ost> + Clone + use<'_>, u64) {
        let here = self.stripes_at(byte);
        let mut end = self.boundary_after(byte);
        while end < u64::MAX && self.stripes_at(end).eq(here.clone()) {
            end = self.boundary_after(end);
        }
        (here.flatten(), end)
    }

    /// The unit to align writes to: the largest stripe of any component on OSTs, written yet or not.
    /// `None` if there is no such component, or a template leaves the size to the file system.
    pub fn stripe_size(&self) -> Option<u64> {
        self.stripe_size.map(NonZeroU64::get)
    }

    fn stripes_at(&self, byte: u64) -> impl Iterator<Item = Option<Ost>> + Clone + use<'_> {
        self.components.iter().filter(move |it| it.extent.contains(&byte)).map(move |it| it.ost_at(byte))
    }

    fn boundary_after(&self, byte: u64) -> u64 {
        self.components.iter().map(|it| it.boundary_after(byte)).min().unwrap_or(u64::MAX)
    }
}

impl Component {
    pub(super) fn new(extent: Range<u64>, stripe_size: NonZeroU64, mut stripes: Vec<Option<Ost>>) -> Self {
        // Overstriping can put every stripe on one OST, and `at` would then search for a change forever.
        if stripes.windows(2).all(|pair| pair[0] == pair[1]) {
            stripes.truncate(1);
        }
        Self { extent, stripe_size, stripes }
    }

    /// Stripes are counted from the start of the file, not of the component.
    fn ost_at(&self, byte: u64) -> Option<Ost> {
        let turn = (byte / self.stripe_size).checked_rem(self.stripes.len() as u64)?;
        self.stripes[turn as usize]
    }

    fn boundary_after(&self, byte: u64) -> u64 {
        if byte < self.extent.start {
            self.extent.start
        } else if byte >= self.extent.end {
            u64::MAX
        } else if self.stripes.len() <= 1 {
            self.extent.end
        } else {
            (byte - byte % self.stripe_size).saturating_add(self.stripe_size.get()).min(self.extent.end)
        }
    }
}
