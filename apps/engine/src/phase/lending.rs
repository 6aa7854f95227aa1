//! Idle ranks taking tasks from slow ones.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use liblayout::Rank;
use liblayout::schedule::Loan;

use super::Crew;
use super::queue::Task;
use crate::Context;
use crate::service::Request;

/// The most ranks that an idle one asks for work.
const LENDERS: usize = 16;

impl Crew<'_, '_> {
    /// The ranks to ask for work when this one has none, the first to ask last.
    pub(super) fn lenders(&self) -> Vec<Rank> {
        let Context { world, cluster, .. } = self.context;
        if self.schedule.deal.is_roaming || self.schedule.phase.is_serial {
            return Vec::new();
        }
        let mut ranks: Vec<Rank> = self
            .schedule
            .deal
            .lanes
            .iter()
            .map(|lane| lane.rank)
            .filter(|&rank| rank != world.rank())
            .collect();
        let distance = |rank: &Rank| {
            (
                cluster.host(*rank) != self.context.host(),
                (rank.0 + world.size() - world.rank().0) % world.size(),
            )
        };
        ranks.sort_by_key(distance);
        ranks.dedup();
        ranks.into_iter().take(LENDERS).rev().collect()
    }

    pub(super) fn borrow(&self, lenders: &mut Vec<Rank>) -> Result<Option<Task>> {
        while let Some(&lender) = lenders.last() {
            let answer = self.context.world.ask(lender, &Request::Borrow, &[])?.wait()?;
            if let Some(task) = postcard::from_bytes(&answer)? {
                return Ok(Some(task));
            }
            lenders.pop();
        }
        Ok(None)
    }

    /// Lends waiting tasks to those who have asked, as far as the scheduler thinks that this ends the job sooner.
    pub(super) fn lend(&self) -> Result<()> {
        let mut borrowers = self.borrowers.lock();
        while let Some(call) = borrowers.last() {
            let mut queue = self.queue.lock();
            let loan = Loan {
                task_bytes: self.schedule.bytes(self.schedule.task_traces),
                waiting_bytes: self.schedule.bytes(queue.left()),
                done_bytes: self.done_bytes.load(Relaxed),
                elapsed: self.started.elapsed(),
                crosses_network: self.context.cluster.host(call.from) != self.context.host(),
            };
            let task = match queue.busiest() {
                Some(_) if !self.context.settings.scheduler.lends(&loan) => break,
                lane => queue.take(lane, &self.schedule),
            };
            borrowers.pop().expect("it was just looked at").answer(Ok(postcard::to_stdvec(&task)?));
        }
        Ok(())
    }
}
