//! What a run does with the operation that an earlier run recorded: a pure function of the records.

use liblayout::transaction::State;
use serde::{Deserialize, Serialize};

use crate::Resume;

/// How a command treats unfinished work on its output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    /// It writes the output, and resumes the work, or with `force` discards it.
    Write { resume: Resume, force: bool },
    /// It repairs or removes the existing output, and leaves the work for a later run.
    Preserve,
    /// It discards the work.
    Discard,
}

/// What the records say about the earlier operation.
#[derive(Clone, Copy, Debug, Default)]
pub struct EarlierOperation {
    pub state: State,
    /// Whether an earlier launch of this supervised job started it.
    pub is_same_job: bool,
    /// Whether it has the fingerprint of this run.
    pub is_same_work: bool,
    /// Whether it has journalled work. The cleanup discards the journal before it deletes anything.
    pub has_journal: bool,
    /// Whether the output is still the version that it published.
    pub is_output_current: bool,
    /// Whether every replica of some fragment that it published is on a lost host.
    pub has_lost_fragments: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recovery {
    /// Start a new operation. An earlier one stays suspended.
    Begin,
    /// Continue from the journal.
    Resume,
    /// Take the incomplete output back, then decide again.
    Withdraw,
    /// The output is committed, and only temporary files remain.
    AlreadyCommitted,
    /// Remove the earlier operation's files and record, then decide again.
    Discard,
    /// `--resume` was given for other work.
    RefuseChangedWork,
    /// Neither `--resume` nor `--force` was given.
    RefuseUnfinishedWork,
}

/// Chooses the recovery, after any interrupted publication has been rolled forward.
pub fn choose_recovery(earlier: Option<EarlierOperation>, policy: Policy) -> Recovery {
    let Some(earlier) = earlier else { return Recovery::Begin };
    let may_resume =
        earlier.is_same_work && matches!(policy, Policy::Write { resume, .. } if resume != Resume::No);
    if earlier.state == State::Finalized {
        let is_own = earlier.is_same_job || (may_resume && earlier.is_output_current);
        return match is_own && policy != Policy::Discard {
            true if may_resume && earlier.has_lost_fragments && earlier.has_journal => Recovery::Withdraw,
            true => Recovery::AlreadyCommitted,
            false => Recovery::Discard,
        };
    }
    match policy {
        _ if may_resume => Recovery::Resume,
        _ if !earlier.has_journal => Recovery::Discard,
        Policy::Write { resume: Resume::Yes, .. } => Recovery::RefuseChangedWork,
        Policy::Write { force: false, .. } => Recovery::RefuseUnfinishedWork,
        Policy::Write { force: true, .. } | Policy::Discard => Recovery::Discard,
        Policy::Preserve => Recovery::Begin,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESUME: Policy = Policy::Write { resume: Resume::Yes, force: false };
    const SUPERVISED: Policy = Policy::Write { resume: Resume::IfSame, force: false };
    const FORCE: Policy = Policy::Write { resume: Resume::No, force: true };

    #[test]
    fn journalled_work_is_discarded_only_on_request() {
        let other = EarlierOperation { has_journal: true, ..EarlierOperation::default() };
        let same = EarlierOperation { is_same_work: true, ..other };
        for (earlier, policy, expected) in [
            (same, SUPERVISED, Recovery::Resume),
            (same, FORCE, Recovery::Discard),
            (other, RESUME, Recovery::RefuseChangedWork),
            (other, SUPERVISED, Recovery::RefuseUnfinishedWork),
            (other, Policy::Preserve, Recovery::Begin),
            (EarlierOperation::default(), RESUME, Recovery::Discard),
        ] {
            assert_eq!(choose_recovery(Some(earlier), policy), expected, "{earlier:?} {policy:?}");
        }
    }

    #[test]
    fn a_commit_counts_only_for_its_own_job_or_for_the_same_work_while_its_output_exists() {
        let committed =
            EarlierOperation { state: State::Finalized, has_journal: true, ..EarlierOperation::default() };
        let same = EarlierOperation { is_same_work: true, is_output_current: true, ..committed };
        for (earlier, policy, expected) in [
            (EarlierOperation { is_same_job: true, ..committed }, SUPERVISED, Recovery::AlreadyCommitted),
            (same, RESUME, Recovery::AlreadyCommitted),
            (EarlierOperation { has_lost_fragments: true, ..same }, SUPERVISED, Recovery::Withdraw),
            (EarlierOperation { is_output_current: false, ..same }, RESUME, Recovery::Discard),
            (EarlierOperation { is_same_work: false, ..same }, SUPERVISED, Recovery::Discard),
            (same, FORCE, Recovery::Discard),
        ] {
            assert_eq!(choose_recovery(Some(earlier), policy), expected, "{earlier:?} {policy:?}");
        }
    }
}
