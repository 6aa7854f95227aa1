//! Putting a file on a chosen host's storage, in any kind of store.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use liblayout::lustre::{CreateError, Layout, OstAllocator, OstMap, create_on};
use liblayout::manifest::{Id, MAX_COPIES, fragment_name, index_path};
use liblayout::store::remove_file;
use liblayout::{Host, Rank, Store};

use crate::input::is_on_lost_host;
use crate::{At, Context};

/// The hosts that can keep fragments of one store.
#[derive(Clone)]
pub struct Sites<'a> {
    context: &'a Context<'a>,
    pub store: Store,
    pub osts: Option<OstMap>,
    /// On Lustre, the OSTs that are in the directory's pool and on a server that is up.
    allocator: OstAllocator,
    /// Where files on lost servers are moved to. They cannot be removed: that waits for the server.
    pub graveyard: PathBuf,
}

impl<'a> Sites<'a> {
    /// `osts` is the map of the shared folder's file system.
    pub fn new(context: &'a Context<'a>, store: Store, osts: Option<OstMap>, graveyard: PathBuf) -> Self {
        let allocator =
            osts.as_ref().map(|map| OstAllocator::new(map, &context.settings.lost)).unwrap_or_default();
        Self { context, store, osts, allocator, graveyard }
    }

    /// The hosts that can keep a copy. None in a plain folder.
    pub fn hosts(&self) -> Vec<Host> {
        match self.store {
            Store::NodeLocal(_) => {
                let hosts = self.context.cluster.hosts().iter();
                hosts.filter(|host| !self.context.settings.full.contains(host)).cloned().collect()
            }
            Store::Folder => self.servers().cloned().collect(),
        }
    }

    /// On Lustre, the servers that are up and have an OST in the pool.
    pub fn servers(&self) -> impl Iterator<Item = &Host> {
        self.allocator.list_servers()
    }

    /// The host for the first copy of a lane that `writer` writes: its own, unless that would fill some
    /// servers and leave others empty.
    pub fn for_lane(&self, lane: usize, writer: Rank) -> Option<Host> {
        let (cluster, own) = (&self.context.cluster, self.context.cluster.host(writer));
        let server_count = self.allocator.list_servers().len();
        let ranks_cover_servers =
            server_count == cluster.hosts().len() && self.servers().all(|host| cluster.has(host));
        if self.store != Store::Folder || ranks_cover_servers {
            return Some(own.clone());
        }
        self.servers().nth(lane.checked_rem(server_count)?).cloned()
    }

    /// The host for a small file in the shared folder: this one, if it serves any OST.
    pub fn for_note(&self, otherwise: Option<&Host>) -> Option<Host> {
        let candidates = [self.context.host()].into_iter().chain(otherwise).chain(self.servers());
        candidates.into_iter().find(|host| self.allocator.has_server(host)).cloned()
    }

    /// Creates a replica of fragment `fragment_index`, or its index file, on `host`. It replaces any file at `path`.
    pub fn create(&self, path: &Path, host: Option<&Host>, fragment_index: usize) -> Result<File> {
        self.discard(path)?;
        self.create_shared(path, host.filter(|_| self.store == Store::Folder), fragment_index)
    }

    /// Creates a file that does not exist yet. On Lustre it goes to an OST of `host` or, if none of those accepts
    /// it, to another server in the pool.
    pub fn create_shared(&self, path: &Path, host: Option<&Host>, fragment_index: usize) -> Result<File> {
        let create_default = || File::options().read(true).write(true).create_new(true).open(path).at(path);
        let (Some(host), Some(map)) = (host, &self.osts) else { return create_default() };
        let find_server = |replica_path: PathBuf| {
            Some(Host::from(map.host(Layout::of(&replica_path).ok()??.at(0).0.next()?)?))
        };
        let replica_servers =
            Vec::from_iter(list_preceding_replicas(path, fragment_index).into_iter().filter_map(find_server));
        let pool_name = map.pool.as_ref().map(|pool| pool.name.as_str());
        let create_file = |ost| create_on(path, ost, pool_name);
        match self.allocator.allocate_file(host, &replica_servers, fragment_index, create_file) {
            None => create_default(),
            Some((server, Ok(file))) => {
                if replica_servers.contains(server) {
                    self.context.notice(format!(
                        "{server} stores several replicas of a fragment, because no other server accepts new files"
                    ));
                }
                Ok(file)
            }
            Some((_, Err(CreateError::Forbidden { .. }))) => {
                self.context
                    .notice("this Lustre does not let you choose OSTs, so it places the files itself".into());
                create_default()
            }
            Some((_, Err(CreateError::Other(error)))) => Err(error),
            Some((_, Err(error @ CreateError::Unavailable { .. }))) => {
                let scope = pool_name.map_or_else(String::new, |name| format!(" in pool {name}"));
                Err(anyhow::Error::from(error).context(format!("no OST{scope} accepts new files")))
            }
        }
    }

    /// Replaces a small file in the shared folder in one step, durably.
    pub fn write_note(&self, path: &Path, bytes: &[u8], host: Option<&Host>) -> Result<()> {
        if self.is_lost(path) {
            self.discard(path)?;
        }
        let create = |draft: &Path| {
            self.create_shared(draft, host, 0)
                .map_err(|error| error.downcast().unwrap_or_else(io::Error::other))
        };
        liblayout::store::write_durably(path, bytes, create).at(path)
    }

    /// Whether touching `path` would wait for a server that is down.
    pub fn is_lost(&self, path: &Path) -> bool {
        is_on_lost_host(self.context, path, self.osts.as_ref())
    }

    /// Gets a file out of the way, if it exists.
    pub fn discard(&self, path: &Path) -> Result<()> {
        if !self.is_lost(path) {
            return remove_file(path);
        }
        fs::create_dir_all(&self.graveyard)
            .and_then(|()| fs::rename(path, self.graveyard.join(Id::random().to_string())))
            .at(path)
    }

    /// Discards the files in `folder` and below it, but for those that `keep` accepts.
    pub fn clear(&self, folder: &Path, keep: &dyn Fn(&Path) -> bool) -> Result<()> {
        for entry in folder.read_dir().into_iter().flatten() {
            let entry = entry.at(folder)?;
            match entry.path() {
                path if keep(&path) => {}
                path if entry.file_type().at(&path)?.is_dir() => self.clear(&path, keep)?,
                path => self.discard(&path)?,
            }
        }
        Ok(())
    }
}

/// If `path` is a replica of fragment `fragment_index` or its index file, the replicas with lower slots.
fn list_preceding_replicas(path: &Path, fragment_index: usize) -> Vec<PathBuf> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let match_slot = |slot| {
        let data_name = PathBuf::from(fragment_name(fragment_index, slot));
        let names = [index_path(&data_name), data_name];
        Some((slot, names.iter().find_map(|name| file_name.strip_suffix(name.to_str()?))?))
    };
    let (own_slot, prefix) = (0..MAX_COPIES).find_map(match_slot).unwrap_or_default();
    let get_path = |slot| path.with_file_name(format!("{prefix}{}", fragment_name(fragment_index, slot)));
    (0..own_slot).map(get_path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_and_its_index_file_have_the_same_preceding_replicas() {
        for prefix in ["result/", "work/2-"] {
            let paths = [0, 1, 2].map(|slot| PathBuf::from(format!("{prefix}{}", fragment_name(7, slot))));
            for (slot, path) in paths.iter().enumerate() {
                assert_eq!(list_preceding_replicas(path, 7), paths[..slot]);
                assert_eq!(list_preceding_replicas(&index_path(path), 7), paths[..slot]);
            }
        }
        assert!(list_preceding_replicas(Path::new("result/manifest.json"), 0).is_empty());
    }
}
