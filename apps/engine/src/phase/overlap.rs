//! Discards the output that a step makes of traces that belong to a neighbouring task.

use libsu::{Batch, Key};

use super::bounds::TaskInput;

/// Filters the output of a phase's first step during one task.
#[derive(Default)]
pub struct OverlapFilter {
    /// The output traces that are still to be discarded. The step writes one trace for each that it reads.
    preceding_count: u64,
    /// Set if the input's last gather is the next task's. The step writes one gather for each that it reads.
    gather_counters: Option<GatherCounters>,
}

struct GatherCounters {
    /// The index of the trace that follows the task.
    following_index: u64,
    input: GatherCounter,
    output: GatherCounter,
}

struct GatherCounter {
    key: Key,
    last_value: Option<f64>,
    gather_count: u64,
}

impl GatherCounter {
    fn add_trace(&mut self, trace: &libsu::Trace) {
        let value = trace.header.get(self.key);
        self.gather_count += u64::from(self.last_value.replace(value) != Some(value));
    }
}

impl OverlapFilter {
    pub fn new(input: &TaskInput, gather_key: Option<Key>) -> Self {
        let gather_counters = gather_key.filter(|_| input.has_following_trace).map(|key| {
            let [input_counter, output] =
                [(); 2].map(|()| GatherCounter { key, last_value: None, gather_count: 0 });
            GatherCounters { following_index: input.trace_range.end - 1, input: input_counter, output }
        });
        Self { preceding_count: input.preceding_count, gather_counters }
    }

    /// Records a batch before the step reads it.
    pub fn record_input(&mut self, batch: &Batch) {
        if let Some(GatherCounters { following_index, input, .. }) = &mut self.gather_counters {
            batch
                .iter()
                .filter(|trace| trace.place != *following_index)
                .for_each(|trace| input.add_trace(&trace));
        }
    }

    /// Removes from `batch` the traces that a neighbouring task writes.
    pub fn filter_output(&mut self, batch: &mut Batch) {
        if let Some(GatherCounters { input, output, .. }) = &mut self.gather_counters {
            batch.retain(|trace| {
                output.add_trace(&trace);
                output.gather_count <= input.gather_count
            });
        } else if self.preceding_count > 0 {
            batch.retain(|_| {
                let is_kept = self.preceding_count == 0;
                self.preceding_count -= u64::from(!is_kept);
                is_kept
            });
        }
    }
}
