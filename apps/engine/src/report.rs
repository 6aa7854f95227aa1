//! What a job did, phase by phase.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libsu::segy::Losses;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// One rank's counts of bytes, since the phase began.
#[derive(Default)]
pub(crate) struct Tally {
    read: AtomicU64,
    read_locally: AtomicU64,
    written: AtomicU64,
    /// The samples that a conversion has changed, in the whole job.
    pub losses: Mutex<Losses>,
}

impl Tally {
    pub fn read(&self, bytes: u64, locally: u64) {
        self.read.fetch_add(bytes, Relaxed);
        self.read_locally.fetch_add(locally, Relaxed);
    }

    pub fn wrote(&self, bytes: usize) {
        self.written.fetch_add(bytes as u64, Relaxed);
    }

    pub fn lose(&self, losses: Losses) {
        if losses != Losses::default() {
            *self.losses.lock() += losses;
        }
    }

    /// Ends a phase.
    pub fn take(&self, bytes_sent: u64) -> Traffic {
        let [bytes_read, bytes_read_locally, bytes_written] =
            [&self.read, &self.read_locally, &self.written].map(|count| count.swap(0, Relaxed));
        Traffic { bytes_read, bytes_read_locally, bytes_written, bytes_sent }
    }
}

/// Bytes moved.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Traces and headers that tasks read.
    pub bytes_read: u64,
    /// Those of them that lay on the task's own host.
    pub bytes_read_locally: u64,
    /// Traces written to files and streams.
    pub bytes_written: u64,
    /// Everything that one rank sent to another.
    pub bytes_sent: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            bytes_read: sum.bytes_read + part.bytes_read,
            bytes_read_locally: sum.bytes_read_locally + part.bytes_read_locally,
            bytes_written: sum.bytes_written + part.bytes_written,
            bytes_sent: sum.bytes_sent + part.bytes_sent,
        })
    }
}

/// One phase, summed over all ranks.
#[derive(Clone, Debug, Serialize)]
pub struct PhaseReport {
    /// What it did.
    pub name: String,
    /// How long it took on rank 0.
    pub seconds: f64,
    /// What it moved.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// A whole job.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The number of ranks.
    pub ranks: usize,
    /// The number of hosts.
    pub hosts: usize,
    /// The threads of rank 0.
    pub threads: usize,
    /// The bytes of memory that rank 0 could use.
    pub memory: u64,
    /// The time from start to end, without the launcher's and MPI's start-up.
    pub seconds: f64,
    /// What all phases moved.
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The phases in order.
    pub phases: Vec<PhaseReport>,
}
