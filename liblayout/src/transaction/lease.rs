//! The lease: one token that holds a transaction's state and its holder.
//!
//! The token is the only entry of `OUT.partial/lease`, and every change renames it. The server resolves the old
//! name, so a rename is a compare-and-swap whatever the client has cached: a superseded run can change nothing.
//! A file lock would not do: a stopped process keeps it, and on Lustre it may be local to one host.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::directory::{Entry, decode_name, ignore_absent, is_absent, remove_tree};
use super::environment::compute_hash;
use super::{Environment, PartialDirectory, Process, State};
use crate::Host;
use crate::manifest::Id;

/// A lease that was not renewed for this long is free. It allows for clock skew between hosts.
pub const LEASE_TIMEOUT: Duration = Duration::from_secs(60);
/// The number of races that a run may lose before it gives up.
const MAX_RETRIES: usize = 100;
/// The token must fit in a file name.
const MAX_HOST_BYTES: usize = 40;

/// One launch of a supervised job, written `JOB@NUMBER`. It supersedes the job's launches with lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The job.
    pub job: JobId,
    number: u64,
}

/// The identity that all launches of one supervised job share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId(u64);

impl From<&str> for JobId {
    fn from(name: &str) -> Self {
        Self(compute_hash(name))
    }
}

impl FromStr for Launch {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (job, number) = text.rsplit_once('@').context("expected JOB@NUMBER")?;
        Ok(Self { job: job.into(), number: number.parse()? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Holder {
    host: String,
    process: Process,
    launch: Option<Launch>,
    /// The time of the last renewal, in milliseconds since the epoch.
    renewal_time: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Token {
    pub state: State,
    pub record: Option<Id>,
    pub attempt_count: u16,
    /// Incremented by every change, so that no name recurs.
    sequence: u32,
    holder: Option<Holder>,
}

/// Whether a run may take a lease.
#[derive(PartialEq)]
pub(super) enum Availability {
    Free,
    Held,
    /// The holder is on another host, where only its renewals show whether it is running.
    Unknown,
}

impl Token {
    /// Returns the current token, if there is one.
    pub fn read(environment: &impl Environment, directory: &PartialDirectory) -> Result<Option<Self>> {
        let path = directory.get_entry_path(Entry::Lease);
        directory.refresh(environment);
        let entries = ignore_absent(environment.list_directory(&path));
        let decode_token = |(path, _): &(PathBuf, bool)| {
            let token = decode_name(path).and_then(|bytes| postcard::from_bytes(&bytes).ok());
            token.with_context(|| format!("{}: is not a lease token", path.display()))
        };
        entries.with_context(|| path.display().to_string())?.first().map(decode_token).transpose()
    }

    /// `wait_start` is the time at which the caller first read this token.
    pub fn get_availability(
        &self,
        environment: &impl Environment,
        launch: Option<Launch>,
        wait_start: u64,
    ) -> Availability {
        let Some(holder) = &self.holder else { return Availability::Free };
        let age = environment.get_time().saturating_sub(holder.renewal_time.min(wait_start));
        let is_held = match (launch, holder.launch) {
            _ if Duration::from_millis(age) >= LEASE_TIMEOUT => Some(false),
            (Some(own), Some(other)) if own.job == other.job => Some(own.number < other.number),
            _ => environment.is_running(holder.process),
        };
        is_held.map_or(
            Availability::Unknown,
            |is_held| if is_held { Availability::Held } else { Availability::Free },
        )
    }

    fn get_name(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("a token is plain data");
        format!("{:?}-{}", self.state, hex::encode(bytes))
    }
}

/// The exclusive right to change one output.
pub(super) struct Lease<E> {
    pub environment: E,
    pub directory: PartialDirectory,
    pub token: Token,
}

impl<E: Environment> Lease<E> {
    /// Acquires the lease, unless its holder is running.
    ///
    /// No user is present to retry a supervised job, so that waits until a silent holder renews or times out.
    pub fn acquire(environment: E, directory: PartialDirectory, launch: Option<Launch>) -> Result<Self> {
        let mut lease = Self { environment, directory, token: Token::default() };
        let output = lease.directory.get_output_path().display().to_string();
        let (mut first_read, mut retry_count) = (None, 0);
        while retry_count < MAX_RETRIES {
            let Some(token) = Token::read(&lease.environment, &lease.directory)? else {
                if lease.create_token(launch)? {
                    return Ok(lease);
                }
                retry_count += 1;
                continue;
            };
            let (first_token, wait_start) =
                first_read.get_or_insert_with(|| (token.clone(), lease.environment.get_time()));
            let is_unchanged = *first_token == token;
            let wait_start = if is_unchanged { *wait_start } else { u64::MAX };
            match (token.get_availability(&lease.environment, launch, wait_start), &token.holder) {
                (Availability::Unknown, _) if launch.is_some() && is_unchanged => {
                    lease.environment.wait_for_poll()
                }
                (Availability::Held | Availability::Unknown, Some(holder)) => bail!(
                    "{output}: another run is writing it (process {} on {}). If that run has died, try again in {} s",
                    holder.process.pid,
                    holder.host,
                    LEASE_TIMEOUT.as_secs()
                ),
                _ if lease.take_token(token.clone(), launch)? => return Ok(lease),
                _ => retry_count += 1,
            }
        }
        bail!(
            "{output}: another run is writing it, or {} is not a directory",
            lease.directory.get_path().display()
        )
    }

    /// Becomes the holder of `token`. Returns `false` if that is no longer the current token.
    pub fn take_token(&mut self, token: Token, launch: Option<Launch>) -> Result<bool> {
        let holder = Some(self.build_holder(launch));
        self.token = token;
        self.compare_and_swap(|token| token.holder = holder)
    }

    /// Changes the token and renews the lease. Fails if another run has taken it over.
    pub fn update(&mut self, change: impl FnOnce(&mut Token)) -> Result<()> {
        if !self.compare_and_swap(change)? {
            bail!("{}: another run has taken it over", self.directory.get_output_path().display());
        }
        Ok(())
    }

    /// Lets the next run acquire the lease at once.
    pub fn release(mut self) -> Result<()> {
        self.update(|token| token.holder = None)
    }

    pub fn sync(&self) -> Result<()> {
        let paths = [self.directory.get_path(), self.directory.get_entry_path(Entry::Lease)];
        paths.iter().try_for_each(|path| {
            self.environment.sync_directory(path).with_context(|| path.display().to_string())
        })
    }

    /// Returns the entries of `OUT.partial` that exist while this run holds the lease. None is a successor's.
    pub fn list_entries(&mut self) -> Result<Vec<Entry>> {
        let entries = self.directory.list_entries(&self.environment);
        self.update(|_| ())?;
        entries.with_context(|| self.directory.get_path().display().to_string())
    }

    /// Removes the token, the records, and `OUT.partial` if that is then empty.
    pub fn remove(mut self) -> Result<()> {
        let entries = self.list_entries()?;
        let Self { environment, directory, .. } = &self;
        let token_path = self.get_token_path(&self.token);
        environment
            .remove_directory(&token_path)
            .with_context(|| directory.get_path().display().to_string())?;
        // From here on another run may be using the directories.
        for entry in
            entries.into_iter().filter(|entry| matches!(entry, Entry::Record(_) | Entry::LeaseDraft(_)))
        {
            let _ = remove_tree(environment, &directory.get_entry_path(entry));
        }
        let _ = environment.remove_directory(&directory.get_entry_path(Entry::Lease));
        let _ = environment.remove_directory(&directory.get_path());
        Ok(())
    }

    /// Creates the first token. Returns `false` if another run has created or removed something meanwhile.
    fn create_token(&mut self, launch: Option<Launch>) -> Result<bool> {
        self.token = Token { holder: Some(self.build_holder(launch)), ..Token::default() };
        let Self { environment, directory, token } = &*self;
        let (path, draft) = (directory.get_path(), directory.get_entry_path(Entry::LeaseDraft(Id::random())));
        match environment.create_directory(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(error)
                    .with_context(|| format!("cannot write {}", directory.get_output_path().display()));
            }
            _ => {}
        }
        // A rename onto a directory that has a token fails, so exactly one of several runs succeeds.
        let install_token = || -> io::Result<()> {
            directory.list_entries(environment)?;
            environment.create_directory(&draft)?;
            environment.create_directory(&draft.join(token.get_name()))?;
            environment.rename(&draft, &directory.get_entry_path(Entry::Lease))
        };
        let Err(error) = install_token() else {
            // A finishing run may have emptied the draft just before the rename.
            return self.compare_and_swap(|_| ());
        };
        let _ = remove_tree(environment, &draft);
        if is_absent(&error)
            || matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty)
        {
            return Ok(false);
        }
        let _ = environment.remove_directory(&path);
        Err(error).with_context(|| path.display().to_string())
    }

    fn compare_and_swap(&mut self, change: impl FnOnce(&mut Token)) -> Result<bool> {
        let mut token = Token { sequence: self.token.sequence.wrapping_add(1), ..self.token.clone() };
        change(&mut token);
        token.holder.iter_mut().for_each(|holder| holder.renewal_time = self.environment.get_time());
        let is_swapped = match self
            .environment
            .rename(&self.get_token_path(&self.token), &self.get_token_path(&token))
        {
            Ok(()) => true,
            // NFS reports ENOENT for a rename that succeeded and was retransmitted: see rename(2).
            Err(error) if is_absent(&error) => {
                Token::read(&self.environment, &self.directory)?.as_ref() == Some(&token)
            }
            Err(error) => return Err(error).with_context(|| self.directory.get_path().display().to_string()),
        };
        if is_swapped {
            self.token = token;
        }
        Ok(is_swapped)
    }

    fn build_holder(&self, launch: Option<Launch>) -> Holder {
        let host = Host::here().name().chars().filter(char::is_ascii).take(MAX_HOST_BYTES).collect();
        Holder {
            host,
            process: self.environment.get_process(),
            launch,
            renewal_time: self.environment.get_time(),
        }
    }

    fn get_token_path(&self, token: &Token) -> PathBuf {
        self.directory.get_entry_path(Entry::Lease).join(token.get_name())
    }
}
