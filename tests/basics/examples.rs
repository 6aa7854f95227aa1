//! Operators of the user's own run under `mpirun`, beside the built-in ones.

use libsu::Key;

use super::common::*;

#[test]
fn the_example_of_a_map_changes_the_traces_of_one_channel() {
    let (sandbox, program, mut wanted) = (with_line(), example("trace_map"), line());
    let reversed = wanted.iter_mut().filter(|trace| trace.header.get(Key::TRACF) == 17.0);
    reversed.flat_map(|trace| trace.samples).for_each(|sample| *sample = -*sample);
    sandbox.run(3, &format!("{program} line out 'reverse channel=17 | susort cdp'")).succeeds();
    assert_same(&sandbox.bytes("out"), sorted(&wanted, "cdp").bytes(), "reverse");

    assert!(sandbox.run(0, &format!("{program} --help reverse")).succeeds().text().contains("its tracf"));
    refused_on(&sandbox, 0, &format!("{program} line other 'reverse chanel=1'"), &["Did you mean channel?"]);
}

#[test]
fn the_example_of_a_reduction_takes_the_median_of_each_whole_gather() {
    let (sandbox, gathers) = (with_line(), sorted(&line(), "cdp"));
    sandbox.run(7, &format!("{} line out.su 'susort cdp | median'", example("gather_reduce"))).succeeds();
    let (traces, medians) = (Vec::from_iter(gathers.iter()), sandbox.traces("out.su"));
    let gathers = Vec::from_iter(traces.chunk_by(|a, b| a.header.same(b.header, Key::CDP)));
    assert_eq!(medians.len(), gathers.len());
    for (median, gather) in medians.iter().zip(gathers) {
        assert_eq!(median.header, gather[0].header);
        for (time, &value) in median.samples.iter().enumerate() {
            assert_eq!(gather.iter().filter(|trace| trace.samples[time] < value).count(), gather.len() / 2);
        }
    }
}
