//! Where an attempt's lanes are written, and what it knows of the work of its predecessors.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use liblayout::Store;
use liblayout::manifest::Copy;
use liblayout::transaction::AttemptId;
use parking_lot::Mutex;

use super::journal::{Past, PhaseId, Record};
use super::sites::Sites;
use crate::Context;
use crate::plan::SideInputs;
use crate::spool::Spool;
use crate::transaction::{Attempt, WORK};

pub struct Workspace<'a> {
    pub(super) context: &'a Context<'a>,
    /// `None` if the output is a stream.
    pub attempt: Option<Attempt>,
    pub sites: Sites<'a>,
    pub(super) past: Mutex<Past>,
    /// The side inputs on which journalled work depends. `None` if the work is not journalled.
    pub(super) journal_inputs: Option<Arc<SideInputs>>,
    /// The phases whose lanes this rank has journalled.
    pub(super) journalled_phases: Mutex<Vec<PhaseId>>,
}

impl<'a> Workspace<'a> {
    /// A workspace for work that leaves no files.
    pub fn transient(context: &'a Context<'a>, store: Store) -> Self {
        let (past, journalled_phases) = Default::default();
        let sites = Sites::new(context, store, None, PathBuf::new());
        Self { context, attempt: None, sites, past, journal_inputs: None, journalled_phases }
    }

    /// A collective: opens the workspace of `attempt`, and finds what survives of its predecessors.
    pub fn open(
        context: &'a Context<'a>,
        attempt: Attempt,
        journal_inputs: Option<Arc<SideInputs>>,
    ) -> Result<Self> {
        let graveyard = attempt.get_shared_path(attempt.id).join("lost");
        let sites = Sites::new(context, attempt.store.clone(), attempt.osts.clone(), graveyard);
        let workspace =
            Self { attempt: Some(attempt), sites, journal_inputs, ..Self::transient(context, Store::Folder) };
        workspace.load_journal()?;
        Ok(workspace)
    }

    /// Returns the id of this attempt. That of a transient workspace names no directory.
    pub fn get_attempt_id(&self) -> AttemptId {
        self.attempt.as_ref().map(|attempt| attempt.id).unwrap_or_default()
    }

    /// Returns whether every finished lane is journalled, and not only those that took long.
    pub fn is_recoverable(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.is_recoverable)
    }

    /// Returns the path of `file` in an attempt's directory: the node-local one if `replica` is on a host's disk.
    pub fn get_path(&self, id: AttemptId, file: &str, replica: &Copy) -> PathBuf {
        let Some(attempt) = &self.attempt else { return file.into() };
        let local_path = attempt.store.get_attempt_path(id).filter(|_| replica.host.is_some());
        local_path.unwrap_or_else(|| attempt.get_shared_path(id)).join(file)
    }

    /// Returns the path of the file that `record` describes.
    pub fn get_record_path(&self, record: &Record) -> PathBuf {
        self.get_path(record.attempt, &record.file, &record.copy)
    }

    /// Returns whether this rank is the one that checks and moves the file of `record`.
    pub(super) fn is_responsible_for(&self, record: &Record) -> bool {
        match (&self.sites.store, &record.copy.host) {
            (Store::NodeLocal(_), Some(host)) => host == self.context.host() && self.context.leads_host(),
            _ => self.context.is_root(),
        }
    }

    /// Returns whether this host's disk is full, so that it stores nothing.
    pub(super) fn is_full(&self) -> bool {
        self.context.settings.full.contains(self.context.host())
    }

    /// A spool for data that no later attempt needs.
    pub fn spool(&self) -> Result<Spool<'a>> {
        let in_store = match (&self.attempt, &self.sites.store) {
            (Some(attempt), store) => {
                let local_path = store.get_attempt_path(attempt.id).filter(|_| !self.is_full());
                Some(local_path.unwrap_or_else(|| attempt.get_shared_path(attempt.id)))
            }
            (None, Store::NodeLocal(root)) => Some(root.clone())
                .filter(|root| rustix::fs::access(root, rustix::fs::Access::WRITE_OK).is_ok()),
            (None, Store::Folder) => None,
        };
        Spool::unnamed(
            self.context,
            self.context.settings.tmp.clone().or(in_store).unwrap_or_else(std::env::temp_dir),
        )
    }

    /// Removes the scratch fragments of a phase from all attempts, once no rank reads them any more.
    pub fn remove_scratch(&self, phase: usize) -> Result<()> {
        let (context, Some(attempt)) = (self.context, &self.attempt) else { return Ok(()) };
        let is_other = |path: &Path| {
            !path.file_name().unwrap_or_default().to_string_lossy().starts_with(&format!("{phase}-"))
        };
        for id in attempt.list_ids() {
            let shared_path = context.is_root().then(|| attempt.get_shared_path(id));
            for path in shared_path
                .into_iter()
                .chain(attempt.store.get_attempt_path(id).filter(|_| context.leads_host()))
            {
                let result = self.sites.clear(&path.join(WORK), &is_other);
                // Another user's files may have to stay, which the final cleanup reports.
                if id == attempt.id {
                    result?;
                }
            }
        }
        Ok(())
    }
}
