//! `su-repair`: restoring a data set's replicas, and balancing them over the hosts.
//!
//! New replicas are installed first, which leaves the old manifest valid. The commit then replaces the manifest,
//! and only after that are the replicas removed that it no longer lists.

mod install;
mod survey;

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use install::Installer;
use liblayout::manifest::{Copy, is_dataset};
use liblayout::{Host, Store};
use survey::{Replicas, survey_replicas};

use crate::input::{Found, ost_map};
use crate::output::{Destination, Kind, Transfer, Workspace, real_path};
use crate::transaction::{JobTransaction, Policy, Primary, Request, remove_orphaned_attempts};
use crate::{At, Context, Failure, Reading, job};

/// What a repair is asked to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct RepairOptions {
    /// The replicas of each fragment. By default as many as the data set should have.
    pub replica_count: Option<usize>,
    /// Whether a copy of a node-local data set becomes the owner of the fragments.
    pub takes_ownership: bool,
}

/// What a repair did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repair {
    /// The copies that it wrote.
    pub made: usize,
    /// The copies that were damaged, on lost hosts or better elsewhere.
    pub dropped: usize,
    /// The reachable copies that each fragment now has.
    pub copies: usize,
}

/// A collective: gives each fragment its valid replicas, balanced over the hosts.
pub fn repair<'a>(
    context: &'a Context<'a>,
    dataset: &Path,
    options: RepairOptions,
) -> Result<Repair, Failure> {
    JobTransaction::run(context, |transaction| {
        job::catch_signals(context)?;
        transaction.add_report()?;
        restore_replicas(context, transaction, dataset, options, true)
    })
}

/// A collective, before a job: adds permanent replicas to its input, and moves none.
pub(crate) fn add_replicas<'a>(
    context: &'a Context<'a>,
    dataset: &Path,
    replica_count: usize,
) -> Result<(), Failure> {
    JobTransaction::run(context, |transaction| {
        restore_replicas(
            context,
            transaction,
            dataset,
            RepairOptions { replica_count: Some(replica_count), takes_ownership: false },
            false,
        )
    })
    .map(drop)
}

fn restore_replicas<'a>(
    context: &'a Context<'a>,
    transaction: &JobTransaction<'a>,
    dataset: &Path,
    RepairOptions { replica_count, takes_ownership }: RepairOptions,
    should_balance: bool,
) -> Result<Repair> {
    let not_a_dataset = || format!("{}: is not a data set", dataset.display());
    let path = context.world.decide(|| {
        crate::transaction::recover_input(dataset)?;
        dataset.metadata().at(dataset)?;
        ensure!(is_dataset(dataset), not_a_dataset());
        Ok(real_path(dataset)?.into_os_string())
    })?;
    let osts = ost_map(context, dataset)?;
    context.world.decide(|| transaction.acquire(dataset, path.as_ref(), osts, Policy::Preserve))?;
    let (found, _) = Found::at(context, dataset, &Reading::default())?;
    let mut manifest = found.manifest()?.with_context(not_a_dataset)?;
    let installer = Installer::open(context, dataset, &manifest, takes_ownership)?;
    if context.leads_host() {
        remove_orphaned_attempts(&manifest.store);
    }
    let request =
        Request { store: manifest.store.clone(), ..Request::new(Primary::Manifest, Policy::Preserve) };
    let attempt =
        transaction.begin(&request)?.context("internal error: a repair is never committed already")?;
    let workspace = Workspace::open(context, attempt, None)?;

    let listed_count: usize = manifest.fragments.iter().map(|fragment| fragment.copies.len()).sum();
    let (stream, replicas) = survey_replicas(context, found.stream, &manifest, dataset)?;
    manifest.copies = replica_count.unwrap_or(manifest.copies);
    let sources = Vec::from_iter(replicas.iter().map(|replicas| replicas.sources.clone()));
    let mut planned = workspace.sites.plan_copies(&stream, &sources, manifest.copies, should_balance);
    ensure!(
        planned.iter().all(|replicas| !replicas.is_empty()),
        "{}: some fragments lie on no known server. Give --ost-map",
        dataset.display()
    );
    if manifest.store == Store::Folder {
        planned
            .iter_mut()
            .zip(&replicas)
            .for_each(|(planned, existing)| avoid_unreachable_slots(planned, existing));
    }
    let valid = Vec::from_iter(replicas.iter().map(|replicas| replicas.get_valid().to_vec()));
    let transfers = Transfer::missing(&planned, &valid);
    let destination = Destination::for_copies(&workspace, &stream, Kind::Scratch { is_durable: true })?;
    let written = destination.copy(&stream, &transfers, &[])?;
    let mut records = Vec::new();
    destination.collect(&mut records, &written)?;

    let copies = planned.iter().map(Vec::len).min().unwrap_or(0);
    report_unreachable_hosts(context, dataset, &replicas);
    for ((fragment, planned), existing) in manifest.fragments.iter_mut().zip(planned).zip(replicas) {
        fragment.copies = [planned, existing.unreachable].concat();
    }
    let kept_count =
        manifest.fragments.iter().map(|fragment| fragment.copies.len()).sum::<usize>() - transfers.len();
    installer.install(
        transaction,
        &workspace,
        manifest,
        records.iter().flatten().map(|finished| &finished.record),
    )?;
    Ok(Repair { made: transfers.len(), dropped: listed_count.saturating_sub(kept_count), copies })
}

/// Moves new replicas off the slots of unreachable ones, whose files stay in the same directory.
fn avoid_unreachable_slots(planned: &mut [Copy], existing: &Replicas) {
    for index in 0..planned.len() {
        if existing.unreachable.iter().any(|replica| replica.slot == planned[index].slot) {
            let is_free = |slot: &usize| {
                planned.iter().chain(&existing.unreachable).all(|replica| replica.slot != *slot)
            };
            planned[index].slot = (0..).find(is_free).expect("slots do not run out");
        }
    }
}

fn report_unreachable_hosts(context: &Context, dataset: &Path, replicas: &[Replicas]) {
    let hosts = replicas
        .iter()
        .flat_map(|replicas| &replicas.unreachable)
        .filter_map(|replica| replica.host.as_ref());
    let hosts = Host::list(std::collections::BTreeSet::from_iter(hosts));
    if !hosts.is_empty() {
        context.notice(format!(
            "{}: the copies on {hosts} were not checked, and stay listed. If they are gone for good, add --lost {hosts}",
            dataset.display()
        ));
    }
}
