//! What processes that write no output do with a transaction: readers, and `su-launch`.

use anyhow::Result;

use super::directory::Entry;
use super::lease::{Availability, Lease, Token};
use super::publish::read_current_version;
use super::{Environment, JobId, Operation, PartialDirectory, Record, State, Transaction};

/// How far a supervised job has come, by its own record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobStatus {
    /// The job has not published its outputs, or the record is another job's.
    Unfinished,
    /// All outputs are published, and temporary files remain.
    Published,
    /// All outputs are published, and only the record remains.
    Complete,
}

/// Completes an interrupted commit of `OUT` before it is read.
///
/// While the committing run may be alive, this waits only if `OUT` is absent between two renames. It fails only
/// if `OUT` stays absent, so a reader needs no permission on `OUT.partial`.
pub fn recover_for_reading(
    environment: impl Environment + Clone,
    directory: &PartialDirectory,
) -> Result<()> {
    let wait_start = environment.get_time();
    let is_present =
        || anyhow::Ok(read_current_version(&environment, directory.get_output_path())?.is_some());
    let roll_forward = |token| {
        let mut lease =
            Lease { environment: environment.clone(), directory: directory.clone(), token: Token::default() };
        if !lease.take_token(token, None)? {
            return Ok(());
        }
        let mut transaction = Transaction::load(lease)?;
        let result = transaction.roll_forward();
        transaction.close().and(result)
    };
    while let Ok(Some(token @ Token { state: State::Committed, .. })) = Token::read(&environment, directory) {
        if token.get_availability(&environment, None, wait_start) == Availability::Free {
            if let Err(error) = roll_forward(token) {
                return if is_present()? { Ok(()) } else { Err(error) };
            }
        } else if is_present()? {
            break;
        } else {
            environment.wait_for_poll();
        }
    }
    Ok(())
}

/// Returns whether `OUT` has been removed by a transaction whose cleanup was interrupted.
pub fn has_committed_removal(environment: &impl Environment, directory: &PartialDirectory) -> bool {
    read_finalized_operation(environment, directory).is_some_and(|(_, operation)| operation.is_removal)
}

/// Returns the status of `job`.
pub fn read_job_status(
    environment: &impl Environment,
    directory: &PartialDirectory,
    job: JobId,
) -> JobStatus {
    read_job_token(environment, directory, job).map_or(JobStatus::Unfinished, |(_, status)| status)
}

/// Removes `OUT.partial` if it holds only the record of `job`, which a supervised run leaves for its supervisor.
pub fn remove_job_record(
    environment: impl Environment,
    directory: PartialDirectory,
    job: JobId,
) -> Result<()> {
    let Some((token, JobStatus::Complete)) = read_job_token(&environment, &directory, job) else {
        return Ok(());
    };
    let mut lease = Lease { environment, directory, token: Token::default() };
    if lease.take_token(token, None)? { lease.remove() } else { Ok(()) }
}

fn read_job_token(
    environment: &impl Environment,
    directory: &PartialDirectory,
    job: JobId,
) -> Option<(Token, JobStatus)> {
    let (token, operation) = read_finalized_operation(environment, directory)?;
    let has_attempts =
        directory.list_entries(environment).ok()?.iter().any(|entry| matches!(entry, Entry::Attempt(_)));
    let status = if has_attempts { JobStatus::Published } else { JobStatus::Complete };
    (operation.job == Some(job)).then_some((token, status))
}

fn read_finalized_operation(
    environment: &impl Environment,
    directory: &PartialDirectory,
) -> Option<(Token, Operation)> {
    let token = Token::read(environment, directory).ok()?.filter(|token| token.state == State::Finalized)?;
    let mut record: Record = directory.read_record(environment, token.record?).ok()?;
    Some((token, record.operations.pop()?))
}
