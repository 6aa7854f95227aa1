//! Putting the output of tasks back in order, and writing it.
//!
//! Whoever delivers to a lane that nobody is writing becomes its writer, for as long as there is output whose
//! turn has come. The others leave theirs and go on computing. So no thread queues for a file's lock.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use anyhow::Result;
use libsu::Batch;
use parking_lot::{Condvar, Mutex, MutexGuard};
use parsu_comm::Call;

use super::Constants;
use crate::Context;
use crate::output::{Parcel, Writer, Written};

/// What a task hands its lane.
pub enum Item {
    Traces(Parcel),
    /// The task is over. The lane goes on with the one that starts at `next`.
    End {
        next: u64,
        constants: Constants,
    },
}

/// Makes a lane's writer, when it is first needed.
pub type Open<'a, 'b> = Box<dyn FnOnce() -> Result<Writer<'a, 'b>> + Send + 'b>;

enum Pen<'a, 'b> {
    Unopened(Open<'a, 'b>),
    Open(Box<Writer<'a, 'b>>),
    Finished(Box<Written<'a>>),
}

pub struct Lane<'a, 'b> {
    context: &'a Context<'a>,
    /// The end of its input.
    end: u64,
    /// The most bytes that may wait their turn before those who deliver must wait too.
    patience: usize,
    state: Mutex<State<'a, 'b>>,
    changed: Condvar,
}

struct State<'a, 'b> {
    /// The start of the task whose output comes next.
    turn: u64,
    /// Output by the start of its task, with the other ranks that wait to hear that it is written.
    waiting: BTreeMap<u64, VecDeque<(Item, Option<Call<'a>>)>>,
    waiting_bytes: usize,
    /// None while a thread is writing with it.
    pen: Option<Pen<'a, 'b>>,
}

impl<'a, 'b> Lane<'a, 'b> {
    pub fn new(
        context: &'a Context<'a>,
        places: std::ops::Range<u64>,
        patience: usize,
        open: Open<'a, 'b>,
    ) -> Self {
        let state = State {
            turn: places.start,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            pen: Some(Pen::Unopened(open)),
        };
        Self { context, end: places.end, patience, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Takes the next item of the task that starts at `task`. Written batches go to `spare`.
    ///
    /// While too much is waiting, this blocks, or for another rank's task, holds back the answer to `call`.
    pub fn deliver(
        &self,
        task: u64,
        item: Item,
        mut call: Option<Call<'a>>,
        spare: &Mutex<Vec<Batch>>,
    ) -> Result<()> {
        let (mut state, is_remote) = (self.state.lock(), call.is_some());
        state.waiting_bytes += item.bytes();
        if let Some(call) = call.take_if(|_| state.waiting_bytes <= self.patience) {
            call.answer(Ok(Vec::new()));
        }
        state.waiting.entry(task).or_default().push_back((item, call));

        if let Some(mut pen) = state.pen.take() {
            while let Some((item, call)) = state.next_in_turn() {
                state.waiting_bytes -= item.bytes();
                self.changed.notify_all();
                call.into_iter().for_each(|call| call.answer(Ok(Vec::new())));
                pen = MutexGuard::unlocked(&mut state, || self.write(pen, item, spare))?;
            }
            state.pen = Some(pen);
            self.changed.notify_all();
        }
        let must_wait = |state: &State| {
            !is_remote && state.waiting_bytes > self.patience && state.waiting.contains_key(&task)
        };
        self.wait_while(&mut state, must_wait)
    }

    /// Waits until all its tasks, on whatever ranks, are written.
    pub fn wait(&self) -> Result<()> {
        self.wait_while(&mut self.state.lock(), |state| !matches!(state.pen, Some(Pen::Finished(_))))
    }

    /// What it wrote, if it finished. Otherwise its writer, if there is one, saves what it can.
    pub fn close(self) -> Option<Written<'a>> {
        match self.state.into_inner().pen? {
            Pen::Unopened(_) => None,
            Pen::Open(writer) => {
                writer.abandon();
                None
            }
            Pen::Finished(written) => Some(*written),
        }
    }

    fn wait_while(
        &self,
        state: &mut MutexGuard<State<'a, 'b>>,
        condition: impl Fn(&State<'a, 'b>) -> bool,
    ) -> Result<()> {
        while condition(state) {
            self.context.world.check()?;
            self.changed.wait_for(state, Duration::from_millis(20));
        }
        Ok(())
    }

    fn write(&self, pen: Pen<'a, 'b>, item: Item, spare: &Mutex<Vec<Batch>>) -> Result<Pen<'a, 'b>> {
        let mut writer = match pen {
            Pen::Unopened(open) => Box::new(open()?),
            Pen::Open(writer) => writer,
            Pen::Finished(_) => unreachable!("no task follows a lane's last"),
        };
        match item {
            Item::Traces(parcel) => {
                writer.write(&parcel)?;
                spare.lock().push(parcel.batch);
            }
            Item::End { next, constants } => {
                writer.end_task(next, constants);
                if next == self.end {
                    return Ok(Pen::Finished(Box::new(writer.finish()?)));
                }
                writer.checkpoint_if_due()?;
            }
        }
        Ok(Pen::Open(writer))
    }
}

impl<'a> State<'a, '_> {
    fn next_in_turn(&mut self) -> Option<(Item, Option<Call<'a>>)> {
        let mut queue = self.waiting.first_entry().filter(|queue| *queue.key() == self.turn)?;
        let next = queue.get_mut().pop_front()?;
        if queue.get().is_empty() {
            queue.remove();
        }
        if let Item::End { next, .. } = next.0 {
            self.turn = next;
        }
        Some(next)
    }
}

impl Item {
    fn bytes(&self) -> usize {
        match self {
            Self::Traces(parcel) => parcel.batch.bytes().len(),
            // Tasks without output must not run ahead without end either.
            Self::End { .. } => 1 << 10,
        }
    }
}
