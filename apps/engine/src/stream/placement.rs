//! Which hosts hold which traces of a stream.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use liblayout::schedule::Extent;
use liblayout::{Cluster, Host};

use super::{Location, Piece, Reach, Stream};

impl Stream {
    /// The hosts whose own storage has `byte` of a copy, and the byte at which that changes.
    pub fn holders_at(&self, copy: &Location, byte: u64, cluster: &Cluster) -> (Vec<Host>, u64) {
        match &copy.reach {
            Reach::Anyone => (Vec::new(), u64::MAX),
            Reach::Host(host) => (vec![host.clone()], u64::MAX),
            Reach::Rank(rank) => (vec![cluster.host(*rank).clone()], u64::MAX),
            Reach::Lustre(layout) => {
                let (osts, end) = layout.at(byte);
                (osts.filter_map(|ost| self.osts.as_ref()?.host(ost)).map(Host::from).collect(), end)
            }
        }
    }

    /// The traces from `place` on that lie together, on the same hosts.
    pub fn extent_at(&self, place: u64, cluster: &Cluster) -> Extent {
        let piece = &self.pieces[self.piece_at(place)];
        let (start, byte) = (self.offset(piece, 0), self.offset(piece, place - piece.places.start));
        let mut extent = Extent { traces: place..piece.places.end, holders: Vec::new(), target: None };
        for copy in &piece.copies {
            let (holders, end) = self.holders_at(copy, byte, cluster);
            let traces_before_end = (end - start).div_ceil(self.offset(piece, 1) - start);
            extent.traces.end = extent.traces.end.min(piece.places.start.saturating_add(traces_before_end));
            extent.holders.extend(holders);
            if let Reach::Lustre(layout) = &copy.reach {
                extent.target = extent.target.or(layout.at(byte).0.next().map(|ost| ost.0));
            }
        }
        extent
    }

    /// An extent for each piece with traces. A striped file's names no holder: see [`Stream::is_striped`].
    pub fn extents(&self, cluster: &Cluster) -> Vec<Extent> {
        let extent = |piece: &Piece| match self.extent_at(piece.places.start, cluster) {
            whole if whole.traces == piece.places => whole,
            _ => Extent { traces: piece.places.clone(), holders: Vec::new(), target: None },
        };
        self.pieces.iter().filter(|piece| piece.traces() > 0).map(extent).collect()
    }

    /// Whether some file changes OST as it goes, in a job that has ranks on storage servers.
    pub fn is_striped(&self, cluster: &Cluster) -> bool {
        let has_server =
            self.osts.iter().flat_map(|osts| osts.iter()).any(|(_, host)| cluster.has(&host.into()));
        let changes = |piece: &Piece| {
            piece.traces() > 0 && self.extent_at(piece.places.start, cluster).traces != piece.places
        };
        has_server && self.pieces.iter().any(changes)
    }

    /// The hosts that hold any of a copy.
    pub fn holders(&self, piece: &Piece, copy: &Location, cluster: &Cluster) -> Vec<Host> {
        /// Layouts repeat well within this many stripes.
        const STRIPES: usize = 4096;
        let (mut hosts, mut byte, size) = (Vec::new(), 0, self.offset(piece, piece.traces()).max(1));
        for _ in 0..STRIPES {
            let (holders, end) = self.holders_at(copy, byte, cluster);
            hosts.extend(holders.into_iter().filter(|host| !hosts.contains(host)).collect::<Vec<_>>());
            if end >= size {
                break;
            }
            byte = end;
        }
        hosts
    }

    /// Each host that holds anything, with the numbers of its pieces.
    pub fn holdings(&self, cluster: &Cluster) -> BTreeMap<Host, Vec<usize>> {
        let mut held = BTreeMap::<Host, Vec<usize>>::new();
        for (number, piece) in self.pieces.iter().enumerate() {
            for host in piece.copies.iter().flat_map(|copy| self.holders(piece, copy, cluster)) {
                held.entry(host).or_default().push(number);
            }
        }
        held
    }

    /// Whether the job can read a copy, when the `lost` hosts are down.
    pub fn can_read(&self, piece: &Piece, copy: &Location, cluster: &Cluster, lost: &[Host]) -> bool {
        match &copy.reach {
            Reach::Host(host) => cluster.has(host),
            _ => {
                lost.is_empty() || !self.holders(piece, copy, cluster).iter().any(|host| lost.contains(host))
            }
        }
    }

    /// Forgets the copies that the job cannot read, and fails if that leaves traces with none.
    pub fn keep_readable(&mut self, cluster: &Cluster, lost: &[Host]) -> Result<()> {
        let all_holders = self.holdings(cluster);
        let mut missing = BTreeMap::<String, Vec<String>>::new();
        for number in 0..self.pieces.len() {
            let piece = &self.pieces[number];
            let (readable, others): (Vec<_>, Vec<_>) =
                piece.copies.iter().cloned().partition(|copy| self.can_read(piece, copy, cluster, lost));
            if readable.is_empty() && piece.traces() > 0 {
                let hosts = others
                    .iter()
                    .flat_map(|copy| self.holders(piece, copy, cluster))
                    .map(|host| host.to_string());
                let traces =
                    format!("fragment {number} (traces {}-{})", piece.places.start + 1, piece.places.end);
                missing.entry(Vec::from_iter(hosts).join(" and ")).or_default().push(traces);
            }
            self.pieces[number].copies = readable;
        }
        if missing.is_empty() {
            return Ok(());
        }
        let list: String =
            missing.iter().map(|(hosts, pieces)| format!("\n  on {hosts}: {}", pieces.join(", "))).collect();
        if all_holders.keys().any(|host| lost.contains(host)) {
            bail!("{}: more was lost than the copies cover:{list}", self.name);
        }
        bail!(
            "{}: no rank runs on the hosts that hold:{list}\n{}",
            self.name,
            launch_hint(all_holders.keys())
        )
    }
}

/// The line that runs this command with a rank on each of `hosts`.
pub fn launch_hint<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> String {
    let hosts = Vec::from_iter(hosts);
    format!(
        "Run: mpirun -n {} --host {} {}",
        hosts.len(),
        Host::list(hosts.iter().copied()),
        crate::job::command_line()
    )
}
