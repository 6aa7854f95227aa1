//! Renaming the staged outputs of a committed transaction to their targets. Any step can be repeated.
//!
//! Every rename has one end in the attempt's `output` directory, or at a unique staging name. A successor empties
//! and removes that directory first, so the renames of a superseded run fail, even through an NFS file handle.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::directory::{get_file_name, get_parent, ignore_absent, is_absent};
use super::{AttemptId, Environment, Version};

/// The subdirectory of an attempt's directory through which the primary output is published.
pub const OUTPUT_DIRECTORY: &str = "output";
/// The staged primary output, relative to an attempt's directory.
pub const STAGED_OUTPUT: &str = "output/new";
/// The data set that a commit has replaced or removed, relative to an attempt's directory.
pub const REPLACED_OUTPUT: &str = "output/old";

/// A superseded run makes at most three more renames in its `output` directory.
const MAX_FENCE_ROUNDS: usize = 5;

/// The change that a commit makes to one target. `None` is an absent target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The version that the commit replaces.
    pub old: Option<Version>,
    /// The version that it publishes.
    pub new: Option<Version>,
}

/// Returns the hidden path beside `target` at which `attempt` stages that side file.
pub(super) fn get_side_staging_path(target: &Path, attempt: AttemptId, index: usize) -> PathBuf {
    target.with_file_name(format!(".parsu-{}-{index}", attempt.get_dataset_id()))
}

/// Returns the current version at `path`.
pub(super) fn read_current_version(environment: &impl Environment, path: &Path) -> Result<Option<Version>> {
    environment.refresh_directory(get_parent(path));
    environment.read_version(path).with_context(|| path.display().to_string())
}

/// Moves the staged and replaced outputs of a superseded attempt to its successor, and fences that attempt.
pub(super) fn fence_attempt(
    environment: &impl Environment,
    superseded: &Path,
    successor: &Path,
) -> Result<()> {
    let directory = superseded.join(OUTPUT_DIRECTORY);
    let run_round = || -> io::Result<()> {
        environment.refresh_directory(superseded);
        for (path, _) in environment.list_directory(&directory)? {
            let destination = successor.join(OUTPUT_DIRECTORY).join(get_file_name(&path));
            ignore_absent(environment.rename(&path, &destination))?;
        }
        environment.remove_directory(&directory)
    };
    let mut result = Ok(());
    for _ in 0..MAX_FENCE_ROUNDS {
        result = ignore_absent(run_round());
        if result.is_ok() {
            break;
        }
    }
    result.with_context(|| directory.display().to_string())
}

/// The publication of the primary output from one attempt's directory.
pub(super) struct Publication<'a, E> {
    pub environment: &'a E,
    pub attempt_path: PathBuf,
    pub target: PathBuf,
    pub change: Change,
}

impl<E: Environment> Publication<'_, E> {
    /// Publishes the output, unless an earlier call has. After an error, call [`Self::restore_old_output`].
    pub fn publish(&self) -> Result<()> {
        let Self { environment, ref target, change, .. } = *self;
        let (staged, replaced) =
            (self.attempt_path.join(STAGED_OUTPUT), self.attempt_path.join(REPLACED_OUTPUT));
        if self.is_published()? {
            return Ok(());
        }
        let current = read_current_version(environment, target)?;
        if current.is_some() && current != change.old {
            bail!("{}: was created or changed by another process during this run", target.display());
        }
        let rename_outputs = || match (current, change.new) {
            (None, None) => Ok(()),
            (Some(_), None) => environment.rename(target, &replaced),
            (None, Some(_)) => environment.rename_exclusive(&staged, target),
            (Some(Version::Dataset(_)), Some(_)) if environment.exchange(&staged, target)? => Ok(()),
            (Some(Version::Dataset(_)), Some(_)) => environment
                .rename(target, &replaced)
                .and_then(|()| environment.rename_exclusive(&staged, target)),
            (Some(_), Some(_)) => environment.rename(&staged, target),
        };
        rename_outputs().with_context(|| target.display().to_string())
    }

    /// Returns whether the staged output has left the attempt's directory.
    pub fn is_published(&self) -> Result<bool> {
        Ok(match (self.change.old, self.change.new) {
            (_, None) => self.has_entry(REPLACED_OUTPUT)?,
            (_, Some(_)) if !self.has_entry(STAGED_OUTPUT)? => true,
            (Some(Version::Dataset(_)), Some(_)) => {
                read_current_version(self.environment, &self.attempt_path.join(STAGED_OUTPUT))?
                    == self.change.old
            }
            _ => false,
        })
    }

    /// Makes a publication durable. After an exchange, moves the old data set to [`REPLACED_OUTPUT`].
    pub fn complete(&self) -> Result<()> {
        if self.change.new.is_some() && self.has_entry(STAGED_OUTPUT)? {
            let staged = self.attempt_path.join(STAGED_OUTPUT);
            let result = self.environment.rename(&staged, &self.attempt_path.join(REPLACED_OUTPUT));
            result.with_context(|| staged.display().to_string())?;
        }
        self.environment
            .sync_directory(get_parent(&self.target))
            .with_context(|| self.target.display().to_string())
    }

    /// Reverses the publication of a data set.
    pub fn withdraw(&self) -> Result<()> {
        let result = self.environment.rename(&self.target, &self.attempt_path.join(STAGED_OUTPUT));
        result.with_context(|| self.target.display().to_string())?;
        self.restore_old_output()?;
        self.environment
            .sync_directory(get_parent(&self.target))
            .with_context(|| self.target.display().to_string())
    }

    /// Moves the old data set back if a failed publication has moved it: beside the target, if that is occupied.
    pub fn restore_old_output(&self) -> Result<()> {
        let (Some(Version::Dataset(id)), true) = (self.change.old, self.has_entry(REPLACED_OUTPUT)?) else {
            return Ok(());
        };
        let mut destination = self.target.as_os_str().to_owned();
        if read_current_version(self.environment, &self.target)?.is_some() {
            destination.push(format!(".replaced-{id}"));
        }
        let result =
            self.environment.rename_exclusive(&self.attempt_path.join(REPLACED_OUTPUT), destination.as_ref());
        result.with_context(|| destination.display().to_string())
    }

    fn has_entry(&self, relative_path: &str) -> Result<bool> {
        let (directory, entry) =
            (self.attempt_path.join(OUTPUT_DIRECTORY), self.attempt_path.join(relative_path));
        let entries =
            self.environment.list_directory(&directory).with_context(|| directory.display().to_string())?;
        Ok(entries.iter().any(|(path, _)| *path == entry))
    }
}

/// Publishes a side file, unless it is published already, or its target has been overwritten since the commit.
pub(super) fn publish_side_file(
    environment: &impl Environment,
    staged: &Path,
    target: &Path,
    change: Change,
) -> Result<()> {
    let current = read_current_version(environment, target)?;
    if current.is_some() && current != change.old {
        return Ok(());
    }
    let result = match environment.rename(staged, target) {
        Err(error) if !is_absent(&error) => Err(error),
        _ => ignore_absent(environment.sync_directory(get_parent(target))),
    };
    result.with_context(|| target.display().to_string())
}
