//! A model of a shared file system with close-to-open consistency: a server, and a name cache in each client.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub type Inode = usize;

const ROOT: Inode = 0;

#[derive(Clone)]
enum Node {
    Directory(BTreeMap<OsString, Inode>),
    /// A file, whose content is the number of the run that wrote it.
    File(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RenameMode {
    Replace,
    Exclusive,
    Exchange,
}

pub struct FileSystem {
    /// `None` is a removed inode, whose handle is stale.
    nodes: Vec<Option<Node>>,
    /// Each client's cached lookups by directory, failed ones too. They never expire. Empty on a local file system.
    caches: Vec<HashMap<Inode, HashMap<OsString, Option<Inode>>>>,
}

impl FileSystem {
    /// Clients from `caching_client_count` on see the server directly.
    pub fn new(caching_client_count: usize) -> Self {
        Self {
            nodes: vec![Some(Node::Directory(BTreeMap::new()))],
            caches: vec![HashMap::new(); caching_client_count],
        }
    }

    /// Runs `operation`, and after a stale handle runs it again with fresh lookups, as Linux does.
    pub fn run_with_retry<T>(
        &mut self,
        client: usize,
        operation: impl Fn(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        match operation(self) {
            Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle => {
                let nodes = &self.nodes;
                let entries = self.caches[client].values_mut();
                entries.for_each(|entries| {
                    entries.retain(|_, inode| inode.is_none_or(|inode| nodes[inode].is_some()))
                });
                operation(self)
            }
            result => result,
        }
    }

    /// Creates a directory, or with `content` a file.
    pub fn create(&mut self, client: usize, path: &Path, content: Option<u64>) -> io::Result<()> {
        let (parent, name) = self.resolve_parent(client, path)?;
        if self.get_entries(parent)?.contains_key(&name) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.nodes.push(Some(content.map_or(Node::Directory(BTreeMap::new()), Node::File)));
        self.set_entry(client, parent, name, Some(self.nodes.len() - 1))
    }

    pub fn remove(&mut self, client: usize, path: &Path) -> io::Result<()> {
        let (parent, name, inode) = self.resolve_source(client, path)?;
        self.destroy_node(inode)?;
        self.set_entry(client, parent, name, None)
    }

    pub fn rename(&mut self, client: usize, from: &Path, to: &Path, mode: RenameMode) -> io::Result<()> {
        let (from_parent, from_name, inode) = self.resolve_source(client, from)?;
        let (to_parent, to_name) = self.resolve_parent(client, to)?;
        let existing = self.get_entries(to_parent)?.get(&to_name).copied();
        match (mode, existing) {
            (RenameMode::Exclusive, Some(_)) => return Err(ErrorKind::AlreadyExists.into()),
            (RenameMode::Exchange, None) => return Err(ErrorKind::NotFound.into()),
            (RenameMode::Replace, Some(existing)) => self.destroy_node(existing)?,
            _ => {}
        }
        self.set_entry(client, from_parent, from_name, existing.filter(|_| mode == RenameMode::Exchange))?;
        self.set_entry(client, to_parent, to_name, Some(inode))
    }

    /// Revalidates a directory's cached entries, and lists it.
    pub fn list(&mut self, client: usize, path: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        let inode = self.resolve(client, path)?;
        let entries = self.get_entries(inode)?.clone();
        self.caches.get_mut(client).map(|cache| cache.remove(&inode));
        let is_directory = |inode: Inode| matches!(self.nodes[inode], Some(Node::Directory(_)));
        Ok(entries.into_iter().map(|(name, inode)| (path.join(name), is_directory(inode))).collect())
    }

    /// Returns the content of a file, or `None` for a directory.
    pub fn read(&mut self, client: usize, path: &Path) -> io::Result<Option<u64>> {
        let inode = self.resolve(client, path)?;
        match self.nodes[inode] {
            Some(Node::File(content)) => Ok(Some(content)),
            Some(Node::Directory(_)) => Ok(None),
            None => Err(ErrorKind::StaleNetworkFileHandle.into()),
        }
    }

    fn resolve(&mut self, client: usize, path: &Path) -> io::Result<Inode> {
        path.iter().skip(1).try_fold(ROOT, |directory, name| {
            let cached = self.caches.get(client).and_then(|cache| cache.get(&directory)?.get(name).copied());
            let inode = match cached {
                Some(inode) => inode,
                None => self.get_entries(directory)?.get(name).copied(),
            };
            self.cache_entry(client, directory, name.into(), inode);
            inode.ok_or(ErrorKind::NotFound.into())
        })
    }

    fn resolve_parent(&mut self, client: usize, path: &Path) -> io::Result<(Inode, OsString)> {
        Ok((self.resolve(client, path.parent().unwrap())?, path.file_name().unwrap().into()))
    }

    /// The client fails on a cached absence. Otherwise it sends the name, and the server looks it up again.
    fn resolve_source(&mut self, client: usize, path: &Path) -> io::Result<(Inode, OsString, Inode)> {
        let (parent, name) = self.resolve_parent(client, path)?;
        let inode = self.get_entries(parent)?.get(&name).copied();
        self.resolve(client, path)?;
        Ok((parent, name, inode.ok_or(ErrorKind::NotFound)?))
    }

    fn get_entries(&mut self, inode: Inode) -> io::Result<&mut BTreeMap<OsString, Inode>> {
        match &mut self.nodes[inode] {
            Some(Node::Directory(entries)) => Ok(entries),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None => Err(ErrorKind::StaleNetworkFileHandle.into()),
        }
    }

    fn destroy_node(&mut self, inode: Inode) -> io::Result<()> {
        if self.get_entries(inode).is_ok_and(|entries| !entries.is_empty()) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.nodes[inode] = None;
        Ok(())
    }

    fn set_entry(
        &mut self,
        client: usize,
        directory: Inode,
        name: OsString,
        inode: Option<Inode>,
    ) -> io::Result<()> {
        let entries = self.get_entries(directory)?;
        match inode {
            Some(inode) => entries.insert(name.clone(), inode),
            None => entries.remove(&name),
        };
        self.cache_entry(client, directory, name, inode);
        Ok(())
    }

    fn cache_entry(&mut self, client: usize, directory: Inode, name: OsString, inode: Option<Inode>) {
        self.caches.get_mut(client).map(|cache| cache.entry(directory).or_default().insert(name, inode));
    }
}

#[test]
fn a_client_reaches_a_renamed_directory_by_its_old_path_until_it_lists_the_parent() {
    let (mut file_system, [old, new]) = (FileSystem::new(2), ["/old", "/new"].map(Path::new));
    file_system.create(0, old, None).unwrap();
    file_system.rename(1, old, new, RenameMode::Replace).unwrap();
    file_system.create(0, &old.join("late"), Some(1)).unwrap();
    assert_eq!(file_system.read(1, &new.join("late")).unwrap(), Some(1));
    file_system.list(0, Path::new("/")).unwrap();
    assert!(file_system.read(0, &old.join("late")).is_err());
}
