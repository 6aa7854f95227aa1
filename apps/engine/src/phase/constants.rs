//! The values that steps take from the first trace of the stream. A task whose first trace has others cannot run.

use std::collections::BTreeSet;

use anyhow::Result;
use libsu::{Batch, Header, Key};

use super::Feed;
use super::bounds::TaskLocator;
use super::chain::Chain;
use super::intake::Intake;
use crate::plan::Phase;

/// SU's programs treat all these kinds of trace alike: live, dead, auxiliary, and the components of a sensor.
const TIME_TRIDS: std::ops::RangeInclusive<f64> = 0.0..=17.0;

/// The steps, by number, whose constants in some task were not the stream's. The phase's output is then void.
pub type Constants = BTreeSet<usize>;

/// The first trace that each step gets in a serial run, as far as the last step that takes constants.
///
/// The planner lets only steps that keep every trace come before that one, so the first of the input is enough.
pub fn first_headers(phase: &Phase, feed: Feed) -> Result<Vec<Header>> {
    let last = phase.steps.iter().rposition(|step| !step.constants.is_empty());
    let (Some(last), Feed::Source { source, .. }) = (last, feed) else { return Ok(Vec::new()) };
    let mut traces = Batch::default();
    let gather = phase.gather.filter(|_| last > 0);
    let input = TaskLocator::with_gathers(gather).locate_input(source, 0..source.traces().min(1))?;
    Intake::new(source, None, 1).read(input.trace_range, &mut keep_in(&mut traces))?;
    if traces.is_empty() {
        return Ok(Vec::new());
    }
    let mut headers = vec![traces.trace(0).merge_su_keys()];
    for step in phase.steps[..last].chunks(1) {
        let (mut input, mut chain) = (std::mem::take(&mut traces), Chain::new(step, source.name(), &[]));
        chain.push(&mut input, &mut keep_in(&mut traces))?;
        chain.finish(&mut keep_in(&mut traces))?;
        headers.push(traces.trace(0).merge_su_keys());
    }
    Ok(headers)
}

fn keep_in(kept: &mut Batch) -> impl FnMut(&mut Batch) -> Result<()> {
    |batch| {
        if kept.is_empty() {
            kept.clear(batch.ns());
        }
        batch.iter().for_each(|trace| kept.push(trace));
        Ok(())
    }
}

/// Whether a program would take the same from either header.
pub fn agree(keys: &[Key], a: &Header, b: &Header) -> bool {
    let are_in_time = [a, b].iter().all(|header| TIME_TRIDS.contains(&header.get(Key::TRID)));
    keys.iter().all(|&key| a.same(b, key) || (key == Key::TRID && are_in_time))
}
