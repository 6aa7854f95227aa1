//! Running one phase on one rank: threads take tasks, run the fused steps, and deliver to lanes.

mod bounds;
mod chain;
mod constants;
mod intake;
mod lane;
mod lending;
mod overlap;
mod queue;
mod schedule;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::Result;
use bounds::TaskLocator;
use chain::Chain;
pub use chain::{carry, uncarry};
pub use constants::Constants;
use intake::Intake;
use lane::{Item, Lane};
use libsu::header::SuKeys;
use libsu::{Batch, Header};
use overlap::OverlapFilter;
use parking_lot::Mutex;
use parsu_comm::Call;
use queue::{Queue, Task};
use schedule::Schedule;
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::input::Pipe;
use crate::output::{Destination, Written};
use crate::plan::{Deal, Phase};
use crate::service::{Request, Service, Workers};
use crate::stream::index::Raw;
use crate::stream::{Reader, Source};

/// What a phase reads.
#[derive(Clone, Copy)]
pub enum Feed<'b> {
    /// A source, through the reader that lies under it if there is one, this many traces at a time.
    Source { source: &'b dyn Source, reader: Option<&'b Reader<'b>>, window: u64 },
    /// A pipe, which only rank 0 has.
    Pipe(Option<&'b Mutex<Pipe>>),
}

/// Part of a task's output, for a lane on another rank. The traces travel as the payload.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    task: Task,
    ns: usize,
    su_keys: Vec<Raw<SuKeys>>,
    /// Set when the task is over.
    constants: Option<Constants>,
}

/// One rank's threads, working on a phase.
struct Crew<'a, 'b> {
    context: &'a Context<'a>,
    schedule: Schedule<'a, 'b>,
    destination: &'b Destination<'a, 'b>,
    /// The lanes that this rank writes, by number.
    lanes: Vec<Option<Lane<'a, 'b>>>,
    queue: Mutex<Queue>,
    /// Idle ranks that wait for a task.
    borrowers: Mutex<Vec<Call<'a>>>,
    spare: Mutex<Vec<Batch>>,
    started: Instant,
    done_bytes: AtomicU64,
}

/// A collective: runs `phase`, and returns what this rank wrote. Lanes that an earlier attempt finished are left.
pub fn run<'a, 'b>(
    context: &'a Context<'a>,
    phase: &'b Phase<'a>,
    feed: Feed<'b>,
    deal: &'b Deal,
    destination: &'b Destination<'a, 'b>,
) -> Result<Vec<Written<'a>>> {
    let locator = TaskLocator::new(context, phase, feed)?;
    let schedule = Schedule::new(context, phase, feed, deal);
    let is_mine = |lane: usize| deal.lanes[lane].rank == context.world.rank();
    let rest = |lane: usize| Some(destination.resumes_at(lane)?..deal.lanes[lane].traces.end);

    let open_lanes =
        (0..deal.lanes.len()).filter(|&lane| is_mine(lane)).count().clamp(1, context.threads) as u64;
    let patience = (2 * schedule.task_bytes() * context.workers(schedule.waits()) as u64)
        .min(context.memory / 4 / open_lanes) as usize;
    let lane = |lane| {
        Some(Lane::new(context, rest(lane)?, patience, Box::new(move || destination.open(lane, deal))))
    };
    let lanes =
        (0..deal.lanes.len()).map(|number| if is_mine(number) { lane(number) } else { None }).collect();
    let is_worked = |&lane: &usize| matches!(feed, Feed::Source { .. }) && (deal.is_roaming || is_mine(lane));
    let worked = (0..deal.lanes.len()).filter(is_worked).filter_map(|lane| Some((lane, rest(lane)?)));
    let queue = Mutex::new(Queue::new(worked, deal.is_roaming, &schedule));

    let (borrowers, spare, done_bytes) = Default::default();
    let crew = Crew {
        context,
        schedule,
        destination,
        lanes,
        queue,
        borrowers,
        spare,
        started: Instant::now(),
        done_bytes,
    };
    let result = Service { reader: crew.schedule.reader(), crew: Some(&crew) }.during(context, || {
        let first_headers = constants::first_headers(phase, feed)?;
        context.on_threads(crew.schedule.waits(), || crew.work(&locator, &first_headers))?;
        crew.lanes.iter().flatten().try_for_each(Lane::wait)
    });
    let written = crew.lanes.into_iter().flatten().filter_map(Lane::close).collect();
    result.map(|()| written)
}

impl<'a, 'b> Crew<'a, 'b> {
    /// One thread's part.
    fn work(&self, locator: &TaskLocator, first_headers: &[Header]) -> Result<()> {
        let Schedule { context, phase, feed, .. } = self.schedule;
        let (source, window) = match feed {
            Feed::Source { source, window, .. } => (source, window),
            Feed::Pipe(pipe) => return pipe.map_or(Ok(()), |pipe| self.drain(pipe)),
        };
        let mut chain = Chain::new(&phase.steps, source.name(), first_headers);
        let mut intake = Intake::new(source, self.schedule.selection(), window);
        let (mut lane, mut lenders) = (None, self.lenders());
        loop {
            let own = self.queue.lock().take(lane, &self.schedule);
            self.lend()?;
            let Some(task) = own.map_or_else(|| self.borrow(&mut lenders), |task| Ok(Some(task)))? else {
                return Ok(());
            };
            lane = Some(task.lane);
            let mut unreported = source.bytes(task.places.end - task.places.start);
            let input = locator.locate_input(source, task.places.clone())?;
            chain.begin_task(OverlapFilter::new(&input, phase.gather));
            intake.read(input.trace_range, &mut |batch| {
                let bytes = unreported.min(batch.bytes().len() as u64);
                unreported -= bytes;
                context.world.check()?;
                chain.push(batch, &mut |batch| self.deliver(&task, batch))?;
                self.advance(bytes);
                Ok(())
            })?;
            self.end(&task, &mut chain)?;
            self.advance(unreported);
        }
    }

    /// One thread's part in reading a pipe, of which each batch is a task.
    fn drain(&self, pipe: &Mutex<Pipe>) -> Result<()> {
        let name = pipe.lock().name().to_owned();
        let (mut chain, mut batch) = (Chain::new(&self.schedule.phase.steps, &name, &[]), Batch::default());
        loop {
            let Some(places) = pipe.lock().next(self.context, &mut batch)? else { return Ok(()) };
            let (task, bytes) = (Task { lane: 0, places }, batch.bytes().len() as u64);
            chain.push(&mut batch, &mut |batch| self.deliver(&task, batch))?;
            self.end(&task, &mut chain)?;
            self.advance(bytes);
        }
    }

    fn advance(&self, bytes: u64) {
        self.done_bytes.fetch_add(bytes, Relaxed);
        self.context.world.advance(bytes);
    }

    fn deliver(&self, task: &Task, batch: &mut Batch) -> Result<()> {
        let Some(lane) = &self.lanes[task.lane] else { return self.send(task, batch, None) };
        let spare = self.spare.lock().pop().unwrap_or_default();
        let parcel = self.destination.pack(std::mem::replace(batch, spare))?;
        lane.deliver(task.places.start, Item::Traces(parcel), None, &self.spare)
    }

    fn end(&self, task: &Task, chain: &mut Chain) -> Result<()> {
        self.context.world.check()?;
        let constants = chain.finish(&mut |batch| self.deliver(task, batch))?;
        match &self.lanes[task.lane] {
            Some(lane) => lane.deliver(
                task.places.start,
                Item::End { next: task.places.end, constants },
                None,
                &self.spare,
            ),
            None => self.send(task, &Batch::default(), Some(constants)),
        }
    }

    fn send(&self, task: &Task, batch: &Batch, constants: Option<Constants>) -> Result<()> {
        let su_keys = batch.get_su_keys().iter().copied().map(Raw).collect();
        let delivery = Request::Deliver(Delivery { task: task.clone(), ns: batch.ns(), su_keys, constants });
        self.context
            .world
            .ask(self.schedule.deal.lanes[task.lane].rank, &delivery, batch.bytes())?
            .wait()
            .map(drop)
    }
}

impl<'a> Workers<'a> for Crew<'a, '_> {
    fn hear_borrower(&self, call: Call<'a>) -> Result<()> {
        self.borrowers.lock().push(call);
        self.lend()
    }

    fn accept(
        &self,
        Delivery { task, ns, su_keys, constants }: Delivery,
        traces: &[u8],
        call: Call<'a>,
    ) -> Result<()> {
        let item = match constants {
            Some(constants) => Item::End { next: task.places.end, constants },
            None => {
                let mut batch = self.spare.lock().pop().unwrap_or_default();
                batch.reset(ns, std::iter::repeat_n(0, traces.len() / libsu::trace_bytes(ns)));
                batch.bytes_mut().copy_from_slice(traces);
                for (index, Raw(su_keys)) in su_keys.into_iter().enumerate() {
                    batch.attach_su_keys()[index] = su_keys;
                }
                Item::Traces(self.destination.pack(batch)?)
            }
        };
        let lane = self.lanes[task.lane].as_ref().expect("deliveries go to the rank that writes the lane");
        let delivered = lane.deliver(task.places.start, item, Some(call), &self.spare);
        // Deliveries bring their own memory each time, which would otherwise pile up here.
        self.spare.lock().truncate(64);
        delivered
    }
}
