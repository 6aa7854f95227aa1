//! The messages between ranks, and what the postman shares with the other threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_channel::Sender;
use liblayout::Rank;
use parking_lot::Mutex;

use crate::Heartbeat;

/// What a message is. It travels as the MPI tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Part of the collective with this number.
    Letter,
    /// A request with this number.
    Request,
    /// The answer to the request with this number.
    Reply,
    /// The reason why the request with this number failed.
    Refusal,
    /// The sender has failed.
    Stop,
    /// Asks for a sign of life.
    Ping,
    /// A sign of life. The number is the sender's progress.
    Beat,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Letter, Self::Request, Self::Reply, Self::Refusal, Self::Stop, Self::Ping, Self::Beat];
}

pub(crate) struct Mail {
    /// The receiver, or on arrival the sender.
    pub peer: Rank,
    pub kind: Kind,
    pub number: u64,
    pub body: Vec<u8>,
}

pub(crate) struct Desk {
    /// Who waits for the answer to each request, and from which rank.
    pub waiting: Mutex<HashMap<u64, (Rank, Sender<Mail>)>>,
    /// Each rank's count of work done. Only rank 0 hears the others'.
    pub progress: Vec<AtomicU64>,
    pub bytes_sent: AtomicU64,
    /// The rank whose letter a collective is waiting for.
    pub awaited: Mutex<Option<Rank>>,
    pub stopped: AtomicBool,
    pub interrupted: Arc<AtomicBool>,
    pub catches_signals: AtomicBool,
    pub heartbeat: Mutex<Option<Heartbeat>>,
}
