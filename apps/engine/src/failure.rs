//! A failure, in the form in which all ranks agree on it.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use liblayout::Host;
use parsu_comm::Halt;
use serde::{Deserialize, Serialize};

/// What kind of failure it was. Where ranks differ, the earliest kind here is the one reported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// A signal.
    Interrupted,
    /// The reader of standard output went away.
    BrokenPipe,
    /// The traces or the parameters. Running again would fail again.
    BadInput,
    /// A disk that this host writes is full.
    DiskFull(Host),
    /// A disk is full that the job cannot do without.
    NoSpace,
    /// Something that the job wrote was damaged, and has been discarded. Going on makes it again.
    WorkDamaged,
    /// Anything else.
    Other,
    /// This rank only heard that another failed.
    Elsewhere,
}

/// The context of an error that names its file.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.display())]
pub struct ErrorPath(pub PathBuf);

/// Why a command failed.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The kind of failure.
    pub cause: Cause,
    /// What to tell the user.
    pub message: String,
    /// The file that the message names first.
    pub(crate) path: Option<OsString>,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let error = match error.downcast() {
            Ok(agreed) => return agreed,
            Err(error) => error,
        };
        let cause =
            match (error.downcast_ref::<Halt>(), error.downcast_ref::<io::Error>().map(io::Error::kind)) {
                (Some(Halt::Interrupted), _) => {
                    return Self { cause: Cause::Interrupted, message: "interrupted".into(), path: None };
                }
                (Some(Halt::Stopped), _) => Cause::Elsewhere,
                (_, Some(ErrorKind::BrokenPipe)) => Cause::BrokenPipe,
                (_, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)) => Cause::DiskFull(Host::here()),
                _ if error.downcast_ref().is_some_and(libsu::Error::would_recur) => Cause::BadInput,
                _ => Cause::Other,
            };
        let path = error.downcast_ref().map(|ErrorPath(path)| path.into());
        Self { cause, message: format!("{error:#}"), path }
    }
}
