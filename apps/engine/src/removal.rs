//! `su-rm`: removing a data set from every host, or discarding unfinished work.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use liblayout::manifest::{Outline, is_dataset};
use liblayout::transaction::{PartialDirectory, System, has_committed_removal};
use liblayout::{Host, Store};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use crate::input::ost_map;
use crate::output::{Sites, real_path};
use crate::stream::launch_hint;
use crate::transaction::{
    JobTransaction, LocalDataset, Policy, Primary, Request, format_foreign_files_notice,
    load_manifest_for_removal, recover_input, remove_dataset_files,
};
use crate::{At, Cause, Context, Failure};

/// What the argument of `su-rm` names.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Target {
    Dataset,
    UnfinishedWork,
}

/// A collective: removes a data set, or the unfinished work in some `OUT.partial`.
pub fn remove<'a>(context: &'a Context<'a>, path: &Path) -> Result<(), Failure> {
    let mut dataset = None;
    let outcome = JobTransaction::run(context, |transaction| {
        let (target, output) = context
            .world
            .decide(|| identify_target(path).map(|(target, output)| (target, output.into_os_string())))?;
        let output = Path::new(&output);
        let osts = ost_map(context, output.parent().unwrap_or(output))?;
        if target == Target::UnfinishedWork {
            context.world.decide(|| {
                transaction.acquire(&path.with_extension(""), output, osts, Policy::Discard)?;
                require_hosts(context, path, transaction.list_attempt_hosts()?.iter())
            })?;
            return transaction.recover(&Request::new(Primary::Removal, Policy::Discard)).map(drop);
        }

        dataset =
            Some((Sites::new(context, Store::Folder, osts.clone(), output.join("lost")), output.to_owned()));
        transaction.add_report()?;
        context.world.decide(|| transaction.acquire(path, output, osts, Policy::Preserve))?;
        // The data set is absent if this command completes an interrupted removal.
        let check_target = |_| {
            if output.symlink_metadata().is_ok() { check_removable(context, path, output) } else { Ok(()) }
        };
        let request =
            Request { check_target: &check_target, ..Request::new(Primary::Removal, Policy::Preserve) };
        transaction.begin(&request)?.map_or(Ok(()), |_| transaction.commit(check_target))
    });
    match outcome {
        // A failure with a path is that of the report. The transaction's own directories have none.
        Err(Failure { cause: Cause::NoSpace, path: None, .. })
            if remove_in_place(context, path, dataset)? =>
        {
            context.pending_report.lock().clone_from(&context.settings.report);
            Ok(())
        }
        outcome => outcome,
    }
}

/// Returns what `path` names, and the canonical path of the output that it belongs to.
fn identify_target(path: &Path) -> Result<(Target, PathBuf)> {
    // A trailing slash would make the link test follow the link.
    let path: PathBuf = path.components().collect();
    if let Ok(target) = path.read_link() {
        bail!(
            "{}: is a symbolic link to {}, so nothing is removed. rm removes the link, and su-rm of its target the data",
            path.display(),
            target.display()
        );
    }
    let real = real_path(&path).or_else(|_| path.canonicalize().at(&path))?;
    if let Some(directory) = PartialDirectory::recognize(&real) {
        return Ok((Target::UnfinishedWork, directory.get_output_path().into()));
    }
    recover_input(&path)?;
    if !has_committed_removal(&System::default(), &PartialDirectory::new(&real)) {
        real.symlink_metadata().at(&path)?;
        ensure!(is_dataset(&real), "{}: is not a data set, so it is not removed", path.display());
    }
    Ok((Target::Dataset, real))
}

fn check_removable(context: &Context, name: &Path, directory: &Path) -> Result<()> {
    ensure!(is_dataset(directory), "{}: is not a data set, so it is not removed", name.display());
    access(directory, Access::WRITE_OK)
        .map_err(io::Error::from)
        .at(format!("cannot remove {}", name.display()))?;
    require_holders(context, name, &load_manifest_for_removal(directory)?)
}

/// A collective, after a failure: removes a data set although there is no space for a transaction's records.
///
/// The manifest is removed last, so the command can be repeated. Returns `false` if rank 0 has no `dataset`.
fn remove_in_place(
    context: &Context,
    name: &Path,
    dataset: Option<(Sites, PathBuf)>,
) -> Result<bool, Failure> {
    let describe_dataset = |(_, directory): &(Sites, PathBuf)| {
        check_removable(context, name, directory)?;
        LocalDataset::describe(context, &load_manifest_for_removal(directory)?, (directory, name), &[])
    };
    let description = context
        .world
        .decide(|| Ok(dataset.as_ref().map(describe_dataset).transpose().map_err(Failure::from)))??;
    let Some(local_dataset) = description else { return Ok(false) };
    context.agree(|| {
        let notice = local_dataset
            .filter(|_| context.leads_host())
            .map(|dataset| dataset.remove_from_host())
            .transpose()?;
        notice.into_iter().flatten().for_each(|text| context.notice(text));
        Ok(())
    })?;
    context.agree(|| {
        if let Some((sites, directory)) = dataset.filter(|_| context.is_root()) {
            remove_dataset_files(&sites, &directory)?;
            if fs::remove_dir(directory).is_err() {
                context.notice(format_foreign_files_notice(name));
            }
        }
        Ok(true)
    })
}

/// Refuses to remove a data set with fragments on hosts that have no rank and are not known to be lost.
pub fn require_holders(context: &Context, dataset: &Path, manifest: &Outline) -> Result<()> {
    require_hosts(context, dataset, manifest.local_holders().into_iter())
}

/// Refuses to remove `name` from `holders` unless each has a rank or is known to be lost.
fn require_hosts<'a>(context: &Context, name: &Path, holders: impl Iterator<Item = &'a Host>) -> Result<()> {
    let holders: BTreeSet<&Host> = holders.filter(|host| !context.settings.lost.contains(host)).collect();
    let absent = Host::list(holders.iter().copied().filter(|host| !context.cluster.has(host)));
    ensure!(
        absent.is_empty(),
        "{}: has fragments on {absent}, where no rank runs to remove them. {}\nFor hosts that are gone, add --lost {absent}",
        name.display(),
        launch_hint(holders)
    );
    Ok(())
}
