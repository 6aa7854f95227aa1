//! Times stages without any reading or writing, on cache-sized batches of the default survey.
//!
//!     cargo run --release --example time_kernels -- 'sufilter f=5,10,60,80' 'supef maxlag=0.2'
//!
//! For each stage it prints the seconds that one core takes for the whole survey, scaled up from a few shots:
//! on noise, and on samples that slow careless arithmetic. Gather operators are given 120 traces a CDP.

use std::time::{Duration, Instant};

use libsu::synth::Survey;
use libsu::{Batch, Key, Operator, Result, ops};

/// Changes a sample of noise, given its index.
type Spoil = fn(usize, f32) -> f32;

const INPUTS: [(&str, Spoil); 6] = [
    ("noise", |_, sample| sample),
    ("dead", |_, _| 0.0),
    ("NaN", |_, _| f32::NAN),
    ("denormal", |_, sample| sample * 1e-39),
    ("weak", |_, sample| sample * 1e-20),
    ("spike", |index, _| f32::from(index == 10)),
];

fn main() -> Result<()> {
    println!("{}", INPUTS.map(|(name, _)| format!("{name:>9}")).concat());
    let inputs = INPUTS.into_iter().map(|(_, spoil)| shots(spoil)).collect::<Result<Vec<_>>>()?;
    for stage in std::env::args().skip(1) {
        let operator = ops::build(&stage)?;
        for batches in &inputs {
            print!("{:9.3}", seconds(&*operator, batches)?);
        }
        println!("  {stage}");
    }
    Ok(())
}

fn shots(spoil: Spoil) -> Result<Vec<Batch>> {
    let survey = Survey { shots: 4, ..Survey::default() };
    let capacity = Batch::capacity(survey.ns);
    let mut batches = Vec::new();
    for first in (0..survey.traces()).step_by(capacity) {
        let mut batch = Batch::default();
        survey.fill(first..survey.traces().min(first + capacity as u64), &mut batch);
        for trace in batch.iter_mut() {
            trace.header.set(Key::CDP, (trace.place / 120) as f64)?;
            trace.header.set(Key::TSTAT, (trace.place % 37) as f64)?;
            trace.samples.iter_mut().enumerate().for_each(|(index, sample)| *sample = spoil(index, *sample));
        }
        batches.push(batch);
    }
    Ok(batches)
}

/// The best of a few runs, of which the first warms the kernel up.
fn seconds(operator: &dyn Operator, batches: &[Batch]) -> Result<f64> {
    let (mut kernel, mut batch, mut best) = (operator.kernel(), Batch::default(), Duration::MAX);
    for _ in 0..4 {
        let mut spent = Duration::ZERO;
        for original in batches {
            batch.reset(original.ns(), original.places().iter().copied());
            batch.bytes_mut().copy_from_slice(original.bytes());
            let start = Instant::now();
            kernel.push(&mut batch, &mut |_| Ok(()))?;
            spent += start.elapsed();
        }
        let start = Instant::now();
        kernel.finish(&mut |_| Ok(()))?;
        best = best.min(spent + start.elapsed());
    }
    let traces: usize = batches.iter().map(Batch::len).sum();
    Ok(best.as_secs_f64() * Survey::default().traces() as f64 / traces as f64)
}
