//! What the operators' tests share.

use std::path::Path;

use super::build;
use crate::synth::Survey;
use crate::{Batch, Key};

/// The sample interval of the traces made here, in seconds.
pub const DT: f32 = 0.004;

/// One shot of white noise, with offsets from 100 in steps of 25.
pub fn noise(channels: u32, ns: usize) -> Batch {
    let mut batch = Batch::default();
    Survey { channels, ns, ..Survey::default() }.fill(0..channels.into(), &mut batch);
    batch
}

/// The same shot, with every trace holding `sample` of each index.
pub fn shaped(channels: u32, ns: usize, sample: impl Fn(usize) -> f32) -> Batch {
    let mut batch = noise(channels, ns);
    let samples = Vec::from_iter((0..ns).map(sample));
    batch.iter_mut().for_each(|trace| trace.samples.copy_from_slice(&samples));
    batch
}

/// A sine of this frequency at a time.
pub fn sine(hertz: f32, time: f32) -> f32 {
    (std::f32::consts::TAU * hertz * time).sin()
}

/// Runs stages joined by `|`, one after the other.
pub fn run(pipeline: &str, input: Batch) -> Batch {
    pipeline.split('|').fold(input, |traces, stage| build(stage).unwrap().run(traces).unwrap())
}

/// Asserts that each stage fails on `input`, or before, with a message that holds its cause.
pub fn assert_refused(input: &Batch, cases: &[(&str, &str)]) {
    for (stage, cause) in cases {
        let error =
            build(stage).and_then(|operator| operator.run(input.clone())).expect_err(stage).to_string();
        assert!(error.contains(cause), "{stage}: {error}");
    }
}

/// Asserts that `stage` passes a tone at this `gain`, and does not shift it.
pub fn assert_response(stage: &str, hertz: f32, gain: f32) {
    let tone = |index: usize| sine(hertz, index as f32 * DT);
    let output = run(stage, shaped(1, 1000, tone));
    for index in 400..600 {
        assert!((output.trace(0).samples[index] - gain * tone(index)).abs() < 0.01, "{stage} at {hertz} Hz");
    }
}

/// The value of `key` in each trace.
pub fn values(batch: &Batch, key: Key) -> Vec<f64> {
    batch.iter().map(|trace| trace.header.get(key)).collect()
}

/// The index of the largest sample.
pub fn peak(samples: &[f32]) -> usize {
    (0..samples.len()).max_by(|&a, &b| samples[a].total_cmp(&samples[b])).unwrap()
}

/// Writes a file of bare floats, and returns its path.
pub fn floats_file(folder: &Path, name: &str, floats: &[f32]) -> String {
    std::fs::write(folder.join(name), bytemuck::cast_slice(floats)).unwrap();
    folder.join(name).display().to_string()
}
