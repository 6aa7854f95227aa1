//! The thread that sends and receives for a rank.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use liblayout::Rank;

use crate::mail::{Desk, Kind, Mail};
use crate::transfer::Transfer;
use crate::watch::{Concern, Watch};

/// Naps grow with the time since anything happened, between these bounds. MPI moves data only while it is
/// being called, so they stay short while a transfer is under way.
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP_IN_TRANSFER: Duration = Duration::from_micros(250);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Where incoming mail goes.
#[derive(Clone)]
pub(crate) struct Inboxes {
    pub letters: Sender<Mail>,
    /// Requests of even and of odd rounds of service: a rank is never more than one round ahead of another.
    pub requests: [Sender<Mail>; 2],
}

impl Inboxes {
    pub fn sort(&self, desk: &Desk, mail: Mail) {
        // A send fails only when its reader has given up waiting.
        match mail.kind {
            Kind::Letter => drop(self.letters.send(mail)),
            Kind::Request => drop(self.requests[mail.number as usize % 2].send(mail)),
            Kind::Reply | Kind::Refusal => {
                if let Some((_, waiter)) = desk.waiting.lock().remove(&mail.number) {
                    drop(waiter.send(mail));
                }
            }
            Kind::Stop => desk.stopped.store(true, Relaxed),
            Kind::Ping | Kind::Beat => desk.progress[mail.peer.0].store(mail.number, Relaxed),
        }
    }
}

pub(crate) struct Postman {
    rank: Rank,
    desk: Arc<Desk>,
    inboxes: Inboxes,
    sends: Vec<Transfer>,
    receives: Vec<Transfer>,
    watch: Watch,
    last_round: Instant,
    closing: bool,
}

impl Postman {
    pub fn new(rank: Rank, desk: Arc<Desk>, inboxes: Inboxes) -> Self {
        let (sends, receives, watch) = Default::default();
        Self { rank, desk, inboxes, sends, receives, watch, last_round: Instant::now(), closing: false }
    }

    /// Works until the outbox is closed, and then until no rank has anything left to send.
    pub fn run(mut self, outbox: &Receiver<Mail>) {
        let mut last_event = Instant::now();
        loop {
            if self.poll() {
                last_event = Instant::now();
            }
            self.keep_watch();
            let in_transfer = !(self.sends.is_empty() && self.receives.is_empty());
            let longest = if in_transfer { LONGEST_NAP_IN_TRANSFER } else { LONGEST_NAP };
            match outbox.recv_timeout((last_event.elapsed() / 4).clamp(SHORTEST_NAP, longest)) {
                Ok(mail) => {
                    [mail].into_iter().chain(outbox.try_iter()).for_each(|mail| self.send(mail));
                    last_event = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }

        self.closing = true;
        self.poll_until(|postman| postman.sends.is_empty());
        let mut barrier = Transfer::barrier();
        self.poll_until(|postman| barrier.is_done() && postman.receives.is_empty());
    }

    fn poll_until(&mut self, mut is_over: impl FnMut(&Self) -> bool) {
        while !is_over(self) {
            self.poll();
            self.keep_watch();
            std::thread::sleep(LONGEST_NAP_IN_TRANSFER);
        }
    }

    fn send(&mut self, mail: Mail) {
        self.desk.bytes_sent.fetch_add(mail.body.len() as u64, Relaxed);
        self.sends.push(Transfer::send(mail));
    }

    /// Moves transfers on, and says whether any began or ended.
    fn poll(&mut self) -> bool {
        let before = (self.sends.len(), self.receives.len());
        // A probe that finds nothing may still fetch a message for the next one to find.
        self.receives.extend(std::iter::from_fn(|| Transfer::receive().or_else(Transfer::receive)));
        self.sends.retain_mut(|send| !send.is_done());
        let eventful = before != (self.sends.len(), self.receives.len());

        let arrived: Vec<Mail> =
            self.receives.extract_if(.., Transfer::is_done).map(Transfer::into_mail).collect();
        let eventful = eventful || !arrived.is_empty();
        for mail in arrived {
            self.watch.heard(mail.peer);
            if mail.kind == Kind::Ping {
                self.signal(mail.peer, Kind::Beat);
            }
            self.inboxes.sort(&self.desk, mail);
        }
        eventful
    }

    fn signal(&mut self, peer: Rank, kind: Kind) {
        if !self.closing {
            self.send(Mail {
                peer,
                kind,
                number: self.desk.progress[self.rank.0].load(Relaxed),
                body: Vec::new(),
            });
        }
    }

    /// Rank 0 watches all the others and they watch it. Each also watches those that it is waiting for.
    fn keep_watch(&mut self) {
        let is_due = |heartbeat: &&crate::Heartbeat| self.last_round.elapsed() >= heartbeat.interval;
        let Some(heartbeat) = self.desk.heartbeat.lock().as_ref().filter(is_due).cloned() else { return };
        self.last_round = Instant::now();

        let always = if self.rank == Rank::ROOT { 1..self.desk.progress.len() } else { 0..1 };
        let mut watched: Vec<Rank> =
            always.map(Rank).chain(self.receives.iter().map(Transfer::peer)).collect();
        watched.extend(self.desk.waiting.lock().values().map(|&(rank, _)| rank));
        watched.extend(*self.desk.awaited.lock());
        watched.retain(|&rank| rank != self.rank);
        for concern in self.watch.round(watched.into_iter(), &heartbeat) {
            match concern {
                Concern::Ask(rank) => self.signal(rank, Kind::Ping),
                Concern::Lost(rank) => (heartbeat.on_loss)(rank),
            }
        }
    }
}
