//! Choosing the OST of a new file.

use std::collections::BTreeMap;

use super::{CreateError, Ost, OstMap};
use crate::Host;

/// The OSTs that may receive new files, by server.
#[derive(Clone, Debug, Default)]
pub struct OstAllocator {
    osts_by_server: BTreeMap<Host, Vec<Ost>>,
}

impl OstAllocator {
    /// Uses the OSTs of `map` that are in its pool, if it has one, and not on `lost_hosts`.
    pub fn new(map: &OstMap, lost_hosts: &[Host]) -> Self {
        let mut osts_by_server = BTreeMap::<Host, Vec<Ost>>::new();
        for (ost, host) in map.iter() {
            if map.pool.as_ref().is_none_or(|pool| pool.osts.contains(&ost)) {
                osts_by_server.entry(host.into()).or_default().push(ost);
            }
        }
        osts_by_server.retain(|host, _| !lost_hosts.contains(host));
        Self { osts_by_server }
    }

    /// The servers of those OSTs, sorted by name.
    pub fn list_servers(&self) -> impl ExactSizeIterator<Item = &Host> {
        self.osts_by_server.keys()
    }

    /// Whether `host` serves any of those OSTs.
    pub fn has_server(&self, host: &Host) -> bool {
        self.osts_by_server.contains_key(host)
    }

    /// Calls `create_file` with one OST after another until the result is not [`CreateError::Unavailable`].
    /// Returns the last result with its server, or `None` if there is no OST.
    ///
    /// The OSTs of `preferred_server` come first, and those of `replica_servers`, which already have a replica
    /// of the file, last. Consecutive values of `file_index` spread files over a server's OSTs, and the files
    /// of an unavailable server over the other servers.
    pub fn allocate_file<T>(
        &self,
        preferred_server: &Host,
        replica_servers: &[Host],
        file_index: usize,
        mut create_file: impl FnMut(Ost) -> Result<T, CreateError>,
    ) -> Option<(&Host, Result<T, CreateError>)> {
        // Callers assign files to servers round-robin, so the indices of one server's files have this stride.
        let round = file_index.checked_div(self.osts_by_server.len())?;
        let (mut servers, mut fallback_servers): (Vec<_>, Vec<_>) =
            self.osts_by_server.iter().partition(|(server, _)| *server == preferred_server);
        let rotation = round.checked_rem(fallback_servers.len()).unwrap_or(0);
        fallback_servers.rotate_left(rotation);
        servers.append(&mut fallback_servers);
        servers.sort_by_key(|(server, _)| replica_servers.contains(server));

        let mut last_failure = None;
        for (server, osts) in servers {
            for &ost in osts.iter().cycle().skip(round % osts.len()).take(osts.len()) {
                match create_file(ost) {
                    failure @ Err(CreateError::Unavailable { .. }) => last_failure = Some((server, failure)),
                    result => return Some((server, result)),
                }
            }
        }
        last_failure
    }
}
