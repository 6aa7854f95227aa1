//! Steps that all ranks take together, in the same order, from one thread.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use liblayout::Rank;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::World;
use crate::mail::Kind;

/// A broadcast goes down a tree with this many branches, so that rank 0 is no bottleneck.
const BRANCHES: usize = 16;
/// The bit of a collective's number that is set from [`World::regroup`] to the next cancellable section.
/// No job has this many collectives in one section.
const REGROUPED: u64 = 1 << 40;

impl World {
    /// Collects a value from each rank, in rank order, on rank 0. The others get none.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        let number = self.collectives.fetch_add(1, Relaxed);
        if !self.is_root() {
            self.post(Rank::ROOT, Kind::Letter, number, postcard::to_stdvec(&value)?);
            return Ok(Vec::new());
        }
        let others =
            (1..self.size()).map(|rank| Ok(postcard::from_bytes(&self.letter(number, Rank(rank))?)?));
        [Ok(value)].into_iter().chain(others).collect()
    }

    /// Runs `decide` on rank 0, and gives all ranks its result.
    pub fn decide<T: Serialize + DeserializeOwned>(&self, decide: impl FnOnce() -> Result<T>) -> Result<T> {
        let number = self.collectives.fetch_add(1, Relaxed);
        let pass_on = |bytes: &[u8]| {
            self.branches().for_each(|rank| self.post(Rank(rank), Kind::Letter, number, bytes.into()))
        };
        if self.is_root() {
            let value = decide()?;
            if self.size() > 1 {
                pass_on(&postcard::to_stdvec(&value)?);
            }
            return Ok(value);
        }
        let bytes = self.letter(number, Rank((self.rank().0 - 1) / BRANCHES))?;
        pass_on(&bytes);
        Ok(postcard::from_bytes(&bytes)?)
    }

    /// Gives rank 0 a value from each rank, and gives all ranks what it makes of them.
    pub fn reduce<T, R>(&self, value: T, combine: impl FnOnce(Vec<T>) -> Result<R>) -> Result<R>
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let values = self.gather(value)?;
        self.decide(|| combine(values))
    }

    /// Gives all ranks a value from each, in rank order.
    pub fn share<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        self.reduce(value, Ok)
    }

    /// Waits until all ranks have come this far.
    pub fn barrier(&self) -> Result<()> {
        self.reduce((), |_| Ok(()))
    }

    /// Sends the n-th value to the n-th rank, and returns the value that each rank sent here.
    pub fn exchange<T: Serialize + DeserializeOwned>(&self, values: &[T]) -> Result<Vec<T>> {
        let number = self.collectives.fetch_add(1, Relaxed);
        for (rank, value) in values.iter().enumerate() {
            self.post(Rank(rank), Kind::Letter, number, postcard::to_stdvec(value)?);
        }
        (0..self.size()).map(|rank| Ok(postcard::from_bytes(&self.letter(number, Rank(rank))?)?)).collect()
    }

    /// Starts a section whose collectives end on every rank when one rank fails. [`World::regroup`] ends it.
    pub fn begin_cancellable_section(&self) {
        self.collectives.store((self.collectives.load(Relaxed) + 1).next_multiple_of(2 * REGROUPED), Relaxed);
    }

    /// Brings the ranks back into step, wherever a failure left each. Later collectives are not stopped.
    pub fn regroup(&self) {
        self.collectives.store(self.collectives.load(Relaxed) & !(REGROUPED - 1) | REGROUPED, Relaxed);
    }

    fn branches(&self) -> Range<usize> {
        let first = self.rank().0 * BRANCHES + 1;
        first..(first + BRANCHES).min(self.size())
    }

    fn letter(&self, number: u64, from: Rank) -> Result<Vec<u8>> {
        let mut early = self.early.lock();
        loop {
            if let Some(body) = early.remove(&(number, from)) {
                *self.desk.awaited.lock() = None;
                return Ok(body);
            }
            *self.desk.awaited.lock() = Some(from);
            let mail =
                if number & REGROUPED == 0 { self.wait(&self.letters)? } else { self.letters.recv()? };
            early.insert((mail.number, mail.peer), mail.body);
        }
    }
}
