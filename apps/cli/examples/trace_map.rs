//! An operator of your own that changes each trace alone: `su-parrun` with a stage that reverses polarity.
//!
//!     cargo build --release --example trace_map
//!     mpirun -n 7 target/release/examples/trace_map line fixed 'reverse channel=17 | sugain agc=1'

use std::process::ExitCode;

use libsu::operator::{Effects, each_signal};
use libsu::ops::Description;
use libsu::{Kernel, Key, KeySet, Operator};

const REVERSE: Description = Description {
    name: "reverse",
    summary: "reverse the polarity of a channel that was wired the wrong way round",
    example: "reverse channel=17",
    parameters: &[("channel", "", "its tracf")],
    notes: "Changes no header.",
    build: |params| Ok(Box::new(Reverse { channel: params.required("channel")? })),
};

struct Reverse {
    channel: f64,
}

impl Operator for Reverse {
    /// The planner trusts this: it says which keys matter, and by default that each trace stands alone.
    fn effects(&self) -> Effects {
        Effects { reads: KeySet::of([Key::TRACF]), ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_signal(|trace| {
            if trace.header.get(Key::TRACF) == self.channel {
                trace.samples.iter_mut().for_each(|sample| *sample = -*sample);
            }
            Ok(())
        })
    }
}

fn main() -> ExitCode {
    parsu::parrun_with(&[REVERSE])
}
