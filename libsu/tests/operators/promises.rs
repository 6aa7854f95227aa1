//! What a planner may assume of an operator, given its effects.

use fastrand::Rng;
use libsu::operator::{Count, Effects, Scope};
use libsu::{Batch, Header, Key, KeySet, Operator, Trace, ops};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::case::{Case, Reach};

/// A trace as bits, so that NaN equals itself and the signs of zeros count.
type Bits = (u64, Header, Vec<u32>);

fn bits(trace: Trace) -> Bits {
    let bits = |sample: &f32| if sample.is_nan() { u32::MAX } else { sample.to_bits() };
    (trace.place, *trace.header, trace.samples.iter().map(bits).collect())
}

/// Runs the spans through one kernel, the last first, in batches that are as long as `batch_length` says.
fn run(operator: &dyn Operator, spans: &[&[Trace]], mut batch_length: impl FnMut() -> usize) -> Vec<Bits> {
    let (mut kernel, mut batch, mut outputs) = (operator.kernel(), Batch::default(), Vec::new());
    for mut span in spans.iter().rev().copied() {
        let mut output = Vec::new();
        let mut collect = |batch: &mut Batch| {
            output.extend(batch.iter().map(bits));
            // Whatever takes a batch may keep it.
            *batch = Batch::default();
            Ok(())
        };
        while let Some(first) = span.first() {
            batch.clear(first.samples.len());
            span.split_off(..batch_length().min(span.len()))
                .unwrap()
                .iter()
                .for_each(|&trace| batch.push(trace));
            kernel.push(&mut batch, &mut collect).unwrap();
        }
        kernel.finish(&mut collect).unwrap();
        outputs.push(output);
    }
    outputs.into_iter().rev().flatten().collect()
}

fn run_whole(operator: &dyn Operator, input: &Batch) -> Vec<Bits> {
    run(operator, &[&Vec::from_iter(input.iter())], || usize::MAX)
}

/// Checks a random case of every operator, given its whole output.
fn for_each_operator(seed: u64, check: impl Fn(&mut Case, &dyn Operator, &Effects, Vec<Bits>)) {
    for description in ops::BUILT_IN {
        let mut case = Case::draw(description.name, seed, Reach::Everywhere);
        let operator = ops::build(&case.stage).unwrap();
        let whole = run_whole(&*operator, &case.input);
        check(&mut case, &*operator, &operator.effects(), whole);
    }
}

/// A seed does not shrink to a simpler case.
fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::with_cases(48)
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn output_does_not_depend_on_where_spans_and_batches_are_cut(seed: u64) {
        for_each_operator(seed, cut_anywhere);
    }

    #[test]
    fn only_declared_keys_are_read_or_written(seed: u64) {
        for_each_operator(seed, check_keys);
    }

    #[test]
    fn very_short_traces_are_processed_or_refused_but_never_panic(seed: u64, ns in 1..36) {
        for_each_operator(seed, |case, operator, _, _| {
            let short = ops::build(&format!("suwind nt={ns}")).unwrap().run(case.input.clone()).unwrap();
            drop(operator.run(short));
        });
    }

    #[test]
    fn a_spoilt_trace_leaves_the_others_alone(seed: u64) {
        for_each_operator(seed, spoil_one);
    }
}

fn cut_anywhere(case: &mut Case, operator: &dyn Operator, effects: &Effects, whole: Vec<Bits>) {
    let rng = &mut case.rng;
    // A reader may leave out any of the traces that the operator would drop.
    let is_read = |trace: &Trace| {
        operator.selection().is_none_or(|selection| selection.may_keep(trace.place, trace.header))
            || rng.bool()
    };
    let traces = Vec::from_iter(case.input.iter().filter(is_read));
    let spans = Vec::from_iter(traces.chunk_by(|a, b| match effects.scope {
        Scope::Stream => true,
        Scope::Gather(key) if a.header.same(b.header, key) => true,
        _ => rng.u8(..12) > 0,
    }));
    assert!(run(operator, &spans, || rng.usize(1..40)) == whole, "{}", case.stage);
}

fn check_keys(case: &mut Case, operator: &dyn Operator, effects: &Effects, whole: Vec<Bits>) {
    let stage = &case.stage;
    assert!(effects.count != Count::Same || whole.len() == case.input.len(), "{stage}");
    for (place, header, _) in &whole {
        for &key in Key::ALL.iter().filter(|&&key| !effects.writes.has(key)) {
            assert_eq!(header.get(key), case.input.header(*place as usize).get(key), "{stage} writes {key}");
        }
    }

    let reads = effects.reads | KeySet::of([Key::NS, Key::DT, Key::DELRT]);
    let mut scrambled = case.input.clone();
    scramble(&mut scrambled, reads, &mut case.rng);
    if effects.scope == Scope::Trace {
        scrambled.places_mut().iter_mut().for_each(|place| *place += 1001);
    }
    let written = |(_, header, samples): Bits| {
        let keys = Key::ALL.iter().filter(|&&key| effects.writes.has(key));
        (Vec::from_iter(keys.map(|&key| header.get(key))), samples)
    };
    let again = run_whole(operator, &scrambled);
    assert!(
        again.into_iter().map(written).eq(whole.into_iter().map(written)),
        "{stage} reads more than it says"
    );
}

fn scramble(batch: &mut Batch, kept: KeySet, rng: &mut Rng) {
    for trace in batch.iter_mut() {
        for &key in Key::ALL.iter().filter(|&&key| !kept.has(key)) {
            trace.header.set(key, rng.u8(..)).unwrap();
        }
    }
}

fn spoil_one(case: &mut Case, operator: &dyn Operator, effects: &Effects, whole: Vec<Bits>) {
    if matches!(effects.scope, Scope::Trace | Scope::Place) {
        let (spoilt, value) =
            (case.rng.usize(..case.input.len()), case.pick(&[0.0, f32::NAN, f32::INFINITY, 1e-41]));
        case.input.trace_mut(spoilt).samples.fill(value);
        let others = |output: Vec<Bits>| output.into_iter().filter(|trace| trace.0 != spoilt as u64);
        assert!(others(run_whole(operator, &case.input)).eq(others(whole)), "{} with {value}", case.stage);
    }
}
