//! What the binary header must say of the traces that were written, accumulated over consecutive parts.

use serde::{Deserialize, Serialize};

use crate::{Batch, Key, Result, require};

/// The sampling and ensemble sizes of consecutive traces. The default describes no traces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The samples in each trace.
    pub(super) ns: usize,
    /// The first, minimum and maximum sample interval, in microseconds.
    pub(super) intervals: Option<[f64; 3]>,
    /// Whether some trace has an interval that `dt` cannot hold.
    pub(super) has_exact_interval: bool,
    /// The key value and trace count of the first ensemble and of the last, which adjacent parts may continue.
    outer_ensembles: Vec<(f64, u64)>,
    /// The minimum and maximum trace count of the ensembles between those.
    inner_sizes: Option<[u64; 2]>,
}

impl Summary {
    /// Describes traces of `ns` samples at an `interval` in microseconds, in unknown ensembles.
    pub fn new(ns: usize, interval: f64) -> Self {
        Self {
            ns,
            intervals: Some([interval; 3]),
            has_exact_interval: f64::from(interval as u16) != interval,
            ..Self::default()
        }
    }

    /// Describes `batch`, whose ensembles are the runs of `ensemble_key`.
    pub fn from_batch(batch: &Batch, ensemble_key: Option<Key>) -> Self {
        let mut summary = Self { ns: batch.ns(), ..Self::default() };
        for trace in batch.iter() {
            summary.include_intervals([trace.header.get_interval(); 3]);
            summary.has_exact_interval |= trace.header.get_exact_interval().is_some();
            if let Some(key) = ensemble_key {
                summary.continue_ensemble((trace.header.get(key), 1));
            }
        }
        summary
    }

    /// Extends the summary by the traces that follow. Fails if no SEG-Y file can state all their intervals.
    pub fn append(&mut self, next: &Self) -> Result<()> {
        let Some(intervals) = next.intervals else { return Ok(()) };
        self.ns = next.ns;
        self.has_exact_interval |= next.has_exact_interval;
        let [_, min, max] = self.include_intervals(intervals);
        require!(
            min == max || !self.has_exact_interval,
            "the traces have intervals from dt={min} to dt={max}, and SEG-Y stores one that does not fit dt \
             only for a whole file. Resample them to one interval"
        );
        next.outer_ensembles.first().into_iter().for_each(|&ensemble| self.continue_ensemble(ensemble));
        next.outer_ensembles.get(1).into_iter().for_each(|&ensemble| self.start_ensemble(ensemble));
        next.inner_sizes.into_iter().flatten().for_each(|size| self.include_inner_size(size));
        Ok(())
    }

    /// The number of traces in every ensemble, if they are all of one size.
    pub(super) fn get_ensemble_size(&self) -> Option<u64> {
        let &(value, size) = self.outer_ensembles.first()?;
        let is_key_unset = value == 0.0 && self.outer_ensembles.len() == 1;
        let mut sizes = self
            .outer_ensembles
            .iter()
            .map(|ensemble| ensemble.1)
            .chain(self.inner_sizes.into_iter().flatten());
        (!is_key_unset && sizes.all(|other| other == size)).then_some(size)
    }

    #[inline]
    fn include_intervals(&mut self, intervals: [f64; 3]) -> [f64; 3] {
        let [first, min, max] = self.intervals.unwrap_or(intervals);
        *self.intervals.insert([first, min.min(intervals[1]), max.max(intervals[2])])
    }

    #[inline]
    fn continue_ensemble(&mut self, (value, trace_count): (f64, u64)) {
        match self.outer_ensembles.last_mut() {
            Some(last) if last.0 == value => last.1 += trace_count,
            _ => self.start_ensemble((value, trace_count)),
        }
    }

    fn start_ensemble(&mut self, ensemble: (f64, u64)) {
        if self.outer_ensembles.len() == 2 {
            let (_, size) = self.outer_ensembles.remove(1);
            self.include_inner_size(size);
        }
        self.outer_ensembles.push(ensemble);
    }

    fn include_inner_size(&mut self, size: u64) {
        let [min, max] = self.inner_sizes.unwrap_or([size; 2]);
        self.inner_sizes = Some([min.min(size), max.max(size)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synth::Survey;

    #[test]
    fn the_ensemble_size_does_not_depend_on_where_parts_are_cut() {
        let survey = Survey { shots: 5, channels: 6, ns: 1, ..Survey::default() };
        for (trace_count, expected) in [(30, Some(6)), (29, None), (4, Some(4))] {
            for part_length in 1..=30 {
                let (mut summary, mut batch) = (Summary::default(), Batch::default());
                for start in (0..trace_count).step_by(part_length) {
                    survey.fill(start..trace_count.min(start + part_length as u64), &mut batch);
                    summary.append(&Summary::from_batch(&batch, Some(Key::FLDR))).unwrap();
                }
                assert_eq!(summary.get_ensemble_size(), expected, "{part_length}");
            }
        }
    }

    #[test]
    fn differing_intervals_must_all_fit_dt() {
        assert!(Summary::new(1, 4000.0).append(&Summary::new(1, 2000.0)).is_ok());
        assert!(Summary::new(1, 4000.0).append(&Summary::new(1, 20.5)).is_err());
    }
}
