//! An operator of your own that reduces each gather: `su-parrun` with a stage that takes a median stack.
//!
//!     cargo build --release --example gather_reduce
//!     mpirun -n 7 target/release/examples/gather_reduce line stack.su 'susort cdp | sunmo par=v.par | median'

use std::process::ExitCode;

use libsu::gather::{Output, Reducer, each_gather};
use libsu::operator::{Count, Effects, Scope};
use libsu::ops::Description;
use libsu::{Header, Kernel, Key, KeySet, Operator, Result, Trace};

const MEDIAN: Description = Description {
    name: "median",
    summary: "replace each gather by the median of its traces, sample by sample",
    example: "median key=cdp",
    parameters: &[("key", "cdp", "the header key that a gather's traces share")],
    notes: "Of two middle values it takes the greater. The header is that of the gather's first trace.",
    build: |params| Ok(Box::new(Median { key: params.or("key", Key::CDP)? })),
};

struct Median {
    key: Key,
}

impl Operator for Median {
    /// With this scope a gather arrives whole, also where it straddles two fragments.
    fn effects(&self) -> Effects {
        let (scope, reads) = (Scope::Gather(self.key), KeySet::of([self.key]));
        Effects { scope, reads, count: Count::Any, ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_gather(self.key, Slices::default())
    }
}

/// The gather's values at each time.
#[derive(Default)]
struct Slices(Vec<Vec<f32>>);

impl Reducer for Slices {
    fn begin(&mut self, first: Trace) -> Result<()> {
        self.0.resize(first.samples.len(), Vec::new());
        self.0.iter_mut().for_each(Vec::clear);
        Ok(())
    }

    fn add(&mut self, trace: Trace) -> Result<()> {
        self.0.iter_mut().zip(trace.samples).for_each(|(slice, &sample)| slice.push(sample));
        Ok(())
    }

    fn end(&mut self, first: &Header, place: u64, output: &mut Output) -> Result<()> {
        for (median, slice) in output.append(place, first, self.0.len())?.iter_mut().zip(&mut self.0) {
            let middle = slice.len() / 2;
            *median = *slice.select_nth_unstable_by(middle, f32::total_cmp).1;
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    parsu::parrun_with(&[MEDIAN])
}
