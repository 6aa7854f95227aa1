//! Joining and leaving the world, and stopping it.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, unbounded};
use liblayout::Rank;
use mpi::Threading;
use mpi::traits::Communicator;
use parking_lot::Mutex;

use crate::leave::Membership;
use crate::mail::{Desk, Kind, Mail};
use crate::postman::{Inboxes, Postman};
use crate::{Heartbeat, launcher};

/// Why a rank gives up work in which it found no fault itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// Another rank or thread has failed, and will say why.
    #[error("stopped by a failure elsewhere")]
    Stopped,
    /// A signal asked this rank to end.
    #[error("interrupted")]
    Interrupted,
}

/// The ranks of a job, as one of them sees them.
pub struct World {
    rank: Rank,
    size: usize,
    /// The standard channel, since a wait on `crossbeam`'s first yields the core many times.
    outbox: Option<mpsc::Sender<Mail>>,
    inboxes: Inboxes,
    pub(crate) desk: Arc<Desk>,
    pub(crate) letters: Receiver<Mail>,
    /// Letters that came before they were asked for, by collective and sender.
    pub(crate) early: Mutex<HashMap<(u64, Rank), Vec<u8>>>,
    pub(crate) collectives: AtomicU64,
    pub(crate) requests: [Receiver<Mail>; 2],
    pub(crate) requests_made: AtomicU64,
    pub(crate) rounds_served: AtomicU64,
    is_stoppable: AtomicBool,
}

impl World {
    /// Runs `main` as one rank, and returns its exit code. Call it once, before starting any thread.
    ///
    /// The error is a [`Lone`](crate::Lone) if the launch was faulty.
    pub fn run(main: impl FnOnce(&World) -> u8) -> Result<u8> {
        if !launcher::is_launched() {
            launcher::refuse_lone_start()?;
            return Ok(main(&Self::alone()));
        }
        crate::file::choose_shared_pointer();
        let (universe, threading) =
            mpi::initialize_with_threading(Threading::Multiple).context("MPI did not start")?;
        let (rank, size) = (Rank(universe.world().rank() as usize), universe.world().size() as usize);
        let membership = Membership::new(universe);
        ensure!(threading == Threading::Multiple, "this MPI does not support threads (MPI_THREAD_MULTIPLE)");
        if size == 1 {
            launcher::refuse_lone_start()?;
        }

        let (outbox, outgoing) = mpsc::channel();
        let world = Self::new(rank, size, Some(outbox));
        membership.report_signals(world.desk.clone())?;
        let (desk, inboxes) = (world.desk.clone(), world.inboxes.clone());
        let postman = std::thread::spawn(move || {
            // Without its postman a rank can only hang.
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                Postman::new(rank, desk, inboxes).run(&outgoing)
            }))
            .is_err()
            {
                std::process::abort();
            }
        });
        let code = main(&world);
        let is_signalled = code != 0 && world.is_root() && world.check() == Err(Halt::Interrupted);
        drop(world);
        postman.join().expect("the postman ends the process if it panics");
        membership.leave(is_signalled.then_some(code));
        Ok(code)
    }

    /// A world of one rank, without MPI.
    pub fn alone() -> Self {
        Self::new(Rank::ROOT, 1, None)
    }

    fn new(rank: Rank, size: usize, outbox: Option<mpsc::Sender<Mail>>) -> Self {
        let (letters, even, odd) = (unbounded(), unbounded(), unbounded());
        let desk = Desk {
            waiting: Mutex::default(),
            progress: (0..size).map(|_| AtomicU64::new(0)).collect(),
            bytes_sent: AtomicU64::new(0),
            awaited: Mutex::default(),
            stopped: AtomicBool::new(false),
            interrupted: Arc::default(),
            catches_signals: AtomicBool::new(false),
            heartbeat: Mutex::default(),
        };
        Self {
            rank,
            size,
            outbox,
            inboxes: Inboxes { letters: letters.0, requests: [even.0, odd.0] },
            desk: Arc::new(desk),
            letters: letters.1,
            early: Mutex::default(),
            collectives: AtomicU64::new(0),
            requests: [even.1, odd.1],
            requests_made: AtomicU64::new(0),
            rounds_served: AtomicU64::new(0),
            is_stoppable: AtomicBool::new(false),
        }
    }

    /// This rank.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether this is rank 0, which speaks for all.
    pub fn is_root(&self) -> bool {
        self.rank == Rank::ROOT
    }

    /// Whether a launcher started the job, so that MPI is running.
    pub fn is_launched(&self) -> bool {
        self.outbox.is_some()
    }

    /// Starts watching for silent ranks. It also carries each rank's progress to rank 0.
    pub fn watch(&self, heartbeat: Heartbeat) {
        *self.desk.heartbeat.lock() = Some(heartbeat);
    }

    /// The flag for a signal handler to set. Whoever takes it undertakes to end the job after a signal.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.desk.catches_signals.store(true, Relaxed);
        self.desk.interrupted.clone()
    }

    /// From now on this rank heeds [`World::stop`]. Before, a faster rank's failure would catch it while it is
    /// still setting up, and has no way to agree on the outcome.
    pub fn heed_stops(&self) {
        self.is_stoppable.store(true, Relaxed);
    }

    /// Makes every wait on every rank end with [`Halt::Stopped`].
    pub fn stop(&self) {
        if !self.desk.stopped.swap(true, Relaxed) {
            (0..self.size).for_each(|rank| self.post(Rank(rank), Kind::Stop, 0, Vec::new()));
        }
    }

    /// Whether to go on. Long work calls this often.
    pub fn check(&self) -> Result<(), Halt> {
        match (self.desk.interrupted.load(Relaxed), self.desk.stopped.load(Relaxed)) {
            (true, _) => Err(Halt::Interrupted),
            (_, true) if self.is_stoppable.load(Relaxed) => Err(Halt::Stopped),
            _ => Ok(()),
        }
    }

    /// Starts the count of work done from zero.
    pub fn reset_progress(&self) {
        self.desk.progress.iter().for_each(|count| count.store(0, Relaxed));
    }

    /// Adds to this rank's count of work done.
    pub fn advance(&self, amount: u64) {
        self.desk.progress[self.rank.0].fetch_add(amount, Relaxed);
    }

    /// On rank 0, the work done by all ranks, as of their last heartbeats.
    pub fn progress(&self) -> u64 {
        self.desk.progress.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// The bytes that this rank has sent to others.
    pub fn bytes_sent(&self) -> u64 {
        self.desk.bytes_sent.load(Relaxed)
    }

    pub(crate) fn post(&self, peer: Rank, kind: Kind, number: u64, body: Vec<u8>) {
        let mail = Mail { peer, kind, number, body };
        match &self.outbox {
            Some(outbox) if peer != self.rank => outbox.send(mail).expect("the postman outlives the world"),
            _ => self.inboxes.sort(&self.desk, mail),
        }
    }

    /// Waits for mail, unless the world stops first.
    pub(crate) fn wait(&self, inbox: &Receiver<Mail>) -> Result<Mail, Halt> {
        loop {
            self.check()?;
            if let Ok(mail) = inbox.recv_timeout(Duration::from_millis(20)) {
                return Ok(mail);
            }
        }
    }
}
