//! Requests that any thread of one rank makes of another rank.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use crossbeam_channel::{Receiver, bounded, select};
use liblayout::Rank;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::World;
use crate::mail::{Kind, Mail};

/// The threads that answer requests. They mostly wait for a disk.
const SERVERS: usize = 4;

/// Why another rank could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// A request that has been sent.
pub struct Pending<'a> {
    world: &'a World,
    answer: Receiver<Mail>,
}

impl Pending<'_> {
    /// Waits for the reply. The error is a [`Refusal`] or a [`Halt`](crate::Halt).
    pub fn wait(self) -> Result<Vec<u8>> {
        match self.world.wait(&self.answer)? {
            Mail { kind: Kind::Reply, body, .. } => Ok(body),
            Mail { body, .. } => Err(Refusal(String::from_utf8_lossy(&body).into()).into()),
        }
    }
}

/// A request that has arrived, and is to be answered once, now or later.
pub struct Call<'a> {
    world: &'a World,
    /// The rank that asks.
    pub from: Rank,
    number: u64,
}

impl Call<'_> {
    /// Sends the reply, or the reason why there is none.
    pub fn answer(self, reply: Result<Vec<u8>>) {
        match reply {
            Ok(body) => self.world.post(self.from, Kind::Reply, self.number, body),
            Err(error) => self.world.post(self.from, Kind::Refusal, self.number, format!("{error:#}").into()),
        }
    }
}

impl World {
    /// Sends `request` and a `payload` to a rank, from inside [`World::serve`].
    pub fn ask<Q: Serialize>(&self, rank: Rank, request: &Q, payload: &[u8]) -> Result<Pending<'_>> {
        let number = 2 * self.requests_made.fetch_add(1, Relaxed) + self.rounds_served.load(Relaxed) % 2;
        let mut body = postcard::to_stdvec(request)?;
        body.reserve_exact(payload.len() + size_of::<u64>());
        body.extend_from_slice(payload);
        let (waiter, answer) = bounded(1);
        self.desk.waiting.lock().insert(number, (rank, waiter));
        self.post(rank, Kind::Request, number, body);
        Ok(Pending { world: self, answer })
    }

    /// A collective: runs `work`, and answers requests with `handle` until every rank has finished its own.
    pub fn serve<'a, Q: DeserializeOwned, R>(
        &'a self,
        handle: impl Fn(Q, &[u8], Call<'a>) + Sync,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let requests = &self.requests[self.rounds_served.load(Relaxed) as usize % 2];
        let result = std::thread::scope(|scope| {
            let (_open, closed) = bounded::<()>(0);
            for _ in 0..if self.size() > 1 { SERVERS } else { 0 } {
                let (closed, handle) = (closed.clone(), &handle);
                scope.spawn(move || {
                    while let Some(mail) =
                        select! { recv(requests) -> mail => mail.ok(), recv(closed) -> _ => None }
                    {
                        let (request, payload) =
                            postcard::take_from_bytes(&mail.body).expect("all ranks run one program");
                        handle(request, payload, Call { world: self, from: mail.peer, number: mail.number });
                    }
                });
            }
            let result = work().inspect_err(|_| self.stop())?;
            self.barrier().map(|()| result)
        });
        self.rounds_served.fetch_add(1, Relaxed);
        result
    }
}
