use libsu::operator::each_trace;
use libsu::sort::parse_keys;
use libsu::{Kernel, Result};

use super::*;

struct Declared(Effects);

impl Operator for Declared {
    fn effects(&self) -> Effects {
        self.0.clone()
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_trace(|_| -> Result<()> { Ok(()) })
    }
}

fn stage(name: &str) -> Stage<'static> {
    let plain = Effects::default();
    let effects = match name {
        "sort" => return Stage::Sort(parse_keys(&["cdp".into()]).unwrap()),
        "gain" => plain,
        "setcdp" => Effects { writes: KeySet::of([Key::CDP]), ..plain },
        "bytracl" => Effects { reads: KeySet::of([Key::TRACL]), ..plain },
        "drop" => Effects { count: Count::Fewer, ..plain },
        "count" => Effects { scope: Scope::Place, ..plain },
        "stack" => Effects { scope: Scope::Gather(Key::CDP), count: Count::Any, ..plain },
        "whole" => Effects { scope: Scope::Stream, ..plain },
        _ => unreachable!("{name}"),
    };
    Stage::Step(Step::new(name, Arc::new(Declared(effects))))
}

fn plan(pipeline: &str, mut origin: Origin, sink: Sink) -> Vec<String> {
    let (mut stages, mut names) = (Vec::from_iter(pipeline.split(' ').map(stage)), Vec::new());
    loop {
        let phase = Phase::first(&stages, origin, sink);
        names.push(phase.name());
        if phase.cut.is_none() {
            return names;
        }
        stages.drain(..phase.stages);
        origin = phase.leaves(origin);
    }
}

fn phases(pipeline: &str) -> Vec<String> {
    plan(pipeline, Origin::default(), Sink::File)
}

#[test]
fn a_step_moves_behind_a_sort_only_if_that_changes_nothing() {
    assert_eq!(phases("gain sort gain stack"), ["susort cdp | gain | gain | stack"]);
    for step in ["setcdp", "bytracl", "drop", "count"] {
        assert_eq!(phases(&format!("{step} sort")), [step, "susort cdp"]);
    }
}

#[test]
fn counting_waits_until_the_number_of_traces_is_settled() {
    assert_eq!(phases("count drop gain count"), ["count | drop | gain", "count"]);
}

#[test]
fn gathers_are_found_anew_after_a_step_that_may_change_them() {
    assert_eq!(phases("setcdp stack"), ["setcdp", "stack"]);
    assert_eq!(phases("drop stack"), ["drop", "stack"]);
    assert_eq!(phases("sort drop stack"), ["susort cdp | drop | stack"]);
}

#[test]
fn the_stages_around_a_serial_one_stay_parallel() {
    assert_eq!(phases("gain whole gain"), ["gain", "whole", "gain"]);
}

#[test]
fn a_pipe_streams_through_steps_that_take_a_trace_at_a_time() {
    let pipe = Origin { is_pipe: true, sorted_by: None };
    assert_eq!(plan("gain count drop", pipe, Sink::Stream), ["gain | count | drop"]);
    assert_eq!(plan("gain sort", pipe, Sink::Stream), ["gain", "susort cdp"]);
}

#[test]
fn ranks_share_a_file_only_when_they_know_their_offsets() {
    assert_eq!(plan("sort gain", Origin::default(), Sink::SharedFile), ["susort cdp | gain"]);
    assert_eq!(plan("drop", Origin::default(), Sink::SharedFile), ["drop", "copy"]);
}
