//! Making finished fragments into a staged data set: their names, their owner and their manifest.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use liblayout::manifest::{Copy, MANIFEST, fragment_name, index_path, spare_name};
use liblayout::store::{Owner, sync_folder};
use liblayout::transaction::STAGED_OUTPUT;
use liblayout::{Host, Manifest, Store};
use libsu::trace_bytes;
use rayon::prelude::*;

use super::{Workspace, read_file_size};
use crate::At;
use crate::stream::Content;
use crate::stream::index::IndexLayout;
use crate::transaction::is_silly_rename;

impl Workspace<'_> {
    /// A collective: completes the staged data set with `manifest`, and confirms that every replica is in place.
    pub fn assemble(&self, mut manifest: Manifest<Content>) -> Result<()> {
        let (context, Some(attempt)) = (self.context, &self.attempt) else { return Ok(()) };
        let staged = attempt.get_shared_path(attempt.id).join(STAGED_OUTPUT);
        let renames = assign_first_slots(&mut manifest);
        let owner: Owner = context.world.decide(|| {
            renames
                .iter()
                .try_for_each(|(from, to)| self.move_fragment(&staged.join(from), &staged.join(to)))?;
            self.confirm_replicas(&manifest, &staged, None)?;
            Owner::new(&staged, attempt.directory.get_output_path())
        })?;
        if let Some(local_path) = attempt.store.get_attempt_path(attempt.id).filter(|_| context.leads_host())
            && manifest.local_holders().contains(context.host())
        {
            let (local_staged, published) =
                (local_path.join(STAGED_OUTPUT), manifest.store.folder(&staged, manifest.id));
            self.confirm_replicas(&manifest, &local_staged, Some(context.host()))?;
            attempt
                .local_access
                .iter()
                .try_for_each(|access| access.apply(&local_staged))
                .at(&local_staged)?;
            owner.write(&local_staged).at(&local_staged)?;
            attempt
                .file_access
                .iter()
                .try_for_each(|access| access.apply_to_entries(&local_staged))
                .at(&local_staged)?;
            sync_folder(&local_staged)?;
            fs::rename(&local_staged, &published).at(&published)?;
            sync_folder(&published.with_file_name(""))?;
        }
        self.write_manifests(&manifest, &staged.join(MANIFEST), &staged)?;
        if context.is_root() { sync_folder(&staged) } else { Ok(()) }
    }

    /// Moves a fragment and its index over any others.
    pub fn move_fragment(&self, from: &Path, to: &Path) -> Result<()> {
        for (from, to) in [(index_path(from), index_path(to)), (from.into(), to.into())] {
            if self.sites.is_lost(&to) {
                self.sites.discard(&to)?;
            }
            fs::rename(&from, &to).at(&from)?;
        }
        Ok(())
    }

    /// Makes `directory` hold exactly the replicas that `manifest` lists on `host`, each with its full size.
    ///
    /// Another host may have written them, so each is opened, which bypasses the attribute cache of NFS.
    fn confirm_replicas(
        &self,
        manifest: &Manifest<Content>,
        directory: &Path,
        host: Option<&Host>,
    ) -> Result<()> {
        let is_listed_here = |replica: &&Copy| {
            manifest.store == Store::Folder || (host.is_some() && replica.host.as_ref() == host)
        };
        let index_layout = IndexLayout::new(manifest.content.has_su_keys);
        let mut expected: Vec<(PathBuf, u64)> = Vec::new();
        for (index, fragment) in manifest.fragments.iter().enumerate() {
            let data_size = fragment.traces * trace_bytes(manifest.content.ns.into()) as u64;
            let index_size =
                fragment.traces.checked_sub(1).map_or(0, |last| index_layout.get_entry_offset(last) + 1);
            for replica in fragment.copies.iter().filter(is_listed_here) {
                let path = directory.join(fragment_name(index, replica.slot));
                expected.extend([(index_path(&path), index_size), (path, data_size)]);
            }
        }
        let listed: HashSet<&Path> = expected.iter().map(|(path, _)| path.as_path()).collect();
        self.sites.clear(directory, &|path| listed.contains(path) || is_silly_rename(path))?;
        let confirm_file = |(path, min_size): &(PathBuf, u64)| {
            let size = read_file_size(path).at(path)?;
            ensure!(size >= *min_size, "{}: has {size} bytes, but {min_size} were written", path.display());
            Ok(())
        };
        let result =
            self.context.pool.install(|| expected.par_iter().with_min_len(64).try_for_each(confirm_file));
        result.map_err(|error| error.context(format!("{} cannot confirm the output", self.context.host())))
    }

    /// A collective: writes the manifest to `path`. On Lustre, also writes spare ones on other servers into
    /// `spare_directory`, each by a rank on that server, and returns their names.
    pub fn write_manifests(
        &self,
        manifest: &Manifest<Content>,
        path: &Path,
        spare_directory: &Path,
    ) -> Result<Vec<String>> {
        let context = self.context;
        let first_host = context.world.decide(|| Ok(self.sites.for_note(None)))?;
        let other_hosts = self.sites.servers().filter(|&host| Some(host) != first_host.as_ref());
        let spare_hosts = Vec::from_iter(other_hosts.take(manifest.copies.max(2) - 1));
        for &host in &spare_hosts {
            if context.cluster.rank_on(host, 0).map_or(context.is_root(), |rank| rank == context.world.rank())
            {
                self.sites.write_note(
                    &spare_directory.join(spare_name(host)),
                    &manifest.to_json()?,
                    Some(host),
                )?;
            }
        }
        context
            .world
            .reduce((), |_| self.sites.write_note(path, &manifest.to_json()?, first_host.as_ref()))?;
        Ok(spare_hosts.into_iter().map(spare_name).collect())
    }
}

/// Gives slot 0 to a replica of each fragment that has lost it, so that `part-*.su` is the whole data set.
/// Returns the file renames that this needs.
pub fn assign_first_slots(manifest: &mut Manifest<Content>) -> Vec<(String, String)> {
    let mut renames = Vec::new();
    for (index, fragment) in manifest.fragments.iter_mut().enumerate() {
        fragment.copies.sort_by_key(|replica| replica.slot);
        let slot = std::mem::take(&mut fragment.copies[0].slot);
        renames.extend((slot > 0).then(|| (fragment_name(index, slot), fragment_name(index, 0))));
    }
    renames
}
