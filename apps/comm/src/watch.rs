//! Noticing that a rank has fallen silent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use liblayout::Rank;

/// How ranks watch each other.
#[derive(Clone)]
pub struct Heartbeat {
    /// How long a rank may be quiet before it is asked for a sign of life.
    pub interval: Duration,
    /// How long it may be silent before it is given up.
    pub timeout: Duration,
    /// Called with the rank that is given up. MPI cannot go on without it, so this should end the process.
    pub on_loss: Arc<dyn Fn(Rank) + Send + Sync>,
}

/// What to do about a watched rank.
#[derive(Debug, PartialEq)]
pub(crate) enum Concern {
    Ask(Rank),
    Lost(Rank),
}

#[derive(Default)]
pub(crate) struct Watch {
    silence: HashMap<Rank, Duration>,
}

impl Watch {
    pub fn heard(&mut self, rank: Rank) {
        self.silence.remove(&rank);
    }

    /// Adds one interval to the silence of the `watched` ranks, and forgets the others.
    ///
    /// Silence is counted in the watcher's own rounds, not by the clock. A watcher that was itself held up,
    /// on a loaded machine or in a suspended job, then blames nobody for that time.
    pub fn round(&mut self, watched: impl Iterator<Item = Rank>, heartbeat: &Heartbeat) -> Vec<Concern> {
        let longer =
            |rank| self.silence.get(&rank).map_or(Duration::ZERO, |&silence| silence + heartbeat.interval);
        self.silence = watched.map(|rank| (rank, longer(rank))).collect();
        let concern = |(&rank, &silence)| {
            if silence >= heartbeat.timeout { Concern::Lost(rank) } else { Concern::Ask(rank) }
        };
        self.silence.iter().map(concern).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_lost_only_after_a_whole_timeout_of_unanswered_rounds() {
        let second = Duration::from_secs(1);
        let heartbeat = Heartbeat { interval: second, timeout: 2 * second, on_loss: Arc::new(|_| ()) };
        let mut watch = Watch::default();
        let round = |watch: &mut Watch| watch.round([Rank(1)].into_iter(), &heartbeat).remove(0);
        assert_eq!([round(&mut watch), round(&mut watch)], [Concern::Ask(Rank(1)), Concern::Ask(Rank(1))]);
        watch.heard(Rank(1));
        assert_eq!([round(&mut watch), round(&mut watch)], [Concern::Ask(Rank(1)), Concern::Ask(Rank(1))]);
        assert_eq!(round(&mut watch), Concern::Lost(Rank(1)));
    }
}
