//! The tasks that are waiting for this rank. They are cut as they are taken, so there is no list of them.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Consecutive places of one lane's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub lane: usize,
    pub places: Range<u64>,
}

/// Where the tasks of a lane end, and who runs them.
pub trait Cutter {
    /// The end of the `turn`-th task of `lane`, which starts `rest`, and whether it is for this rank.
    fn cut(&self, lane: usize, turn: usize, rest: Range<u64>) -> (u64, bool);
}

/// What is left of a lane.
struct Shift {
    /// This rank's next task in it.
    next: Task,
    turn: usize,
    lane: Range<u64>,
}

impl Shift {
    /// Finds this rank's first task from `start` on. An empty lane has one task, so that it gets written.
    fn find(
        number: usize,
        lane: Range<u64>,
        mut start: u64,
        mut turn: usize,
        cutter: &dyn Cutter,
    ) -> Option<Self> {
        while start < lane.end || turn == 0 {
            let (end, is_mine) = cutter.cut(number, turn, start..lane.end);
            turn += 1;
            if is_mine {
                return Some(Self { next: Task { lane: number, places: start..end }, turn, lane });
            }
            start = end;
        }
        None
    }

    fn left(&self) -> u64 {
        self.lane.end - self.next.places.start
    }
}

pub struct Queue {
    untouched: VecDeque<Shift>,
    begun: Vec<Shift>,
    /// Whether other ranks work on the same lanes.
    is_roaming: bool,
}

impl Queue {
    pub fn new(
        lanes: impl Iterator<Item = (usize, Range<u64>)>,
        is_roaming: bool,
        cutter: &dyn Cutter,
    ) -> Self {
        let shifts = lanes
            .filter_map(|(number, lane)| Shift::find(number, lane.clone(), lane.start, 0, cutter))
            .collect();
        if is_roaming {
            Self { untouched: VecDeque::new(), begun: shifts, is_roaming }
        } else {
            Self { untouched: shifts.into(), begun: Vec::new(), is_roaming }
        }
    }

    /// The next task for a thread whose last was in the lane `previous`.
    ///
    /// A thread stays with its lane, since one file takes one write at a time, and then helps where most is
    /// left. Where ranks share lanes, all take tasks in one order, so none waits for a task that waits for it.
    pub fn take(&mut self, previous: Option<usize>, cutter: &dyn Cutter) -> Option<Task> {
        let begun = self.begun.iter().enumerate();
        let chosen = if self.is_roaming {
            begun.min_by_key(|(_, shift)| (shift.turn, shift.next.lane))?.0
        } else if let Some((same, _)) = begun.clone().find(|(_, shift)| Some(shift.next.lane) == previous) {
            same
        } else if let Some(shift) = self.untouched.pop_front() {
            self.begun.push(shift);
            self.begun.len() - 1
        } else {
            begun.max_by_key(|(_, shift)| shift.left())?.0
        };
        let Shift { next, turn, lane } = self.begun.swap_remove(chosen);
        self.begun.extend(Shift::find(next.lane, lane, next.places.end, turn, cutter));
        Some(next)
    }

    /// The lane in which to lend a task: one that is open already, if there is one.
    pub fn busiest(&self) -> Option<usize> {
        self.begun
            .iter()
            .max_by_key(|shift| shift.left())
            .or(self.untouched.front())
            .map(|shift| shift.next.lane)
    }

    /// The traces that are waiting.
    pub fn left(&self) -> u64 {
        self.untouched.iter().chain(&self.begun).map(Shift::left).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tasks of ten traces, of which this rank has every n-th.
    struct Every(usize);

    impl Cutter for Every {
        fn cut(&self, _: usize, turn: usize, rest: Range<u64>) -> (u64, bool) {
            (rest.end.min(rest.start + 10), turn.is_multiple_of(self.0))
        }
    }

    fn drain(lanes: &[Range<u64>], is_roaming: bool, cutter: &Every) -> Vec<Range<u64>> {
        let (mut queue, mut lane) = (Queue::new(lanes.iter().cloned().enumerate(), is_roaming, cutter), None);
        std::iter::from_fn(|| queue.take(lane, cutter).inspect(|task| lane = Some(task.lane)))
            .map(|task| task.places)
            .collect()
    }

    #[test]
    fn a_thread_finishes_its_lane_first_and_an_empty_lane_gets_a_task() {
        assert_eq!(
            drain(&[0..15, 15..15, 15..30], false, &Every(1)),
            [0..10, 10..15, 15..15, 15..25, 25..30]
        );
    }

    #[test]
    fn shared_lanes_are_worked_abreast() {
        assert_eq!(drain(&[0..30, 30..55], true, &Every(2)), [0..10, 30..40, 20..30, 50..55]);
    }
}
