//! `su-parrun` with a stage that panics on one trace, for the test of what a bug on one rank does.

use std::process::ExitCode;

use libsu::operator::{Effects, each_trace};
use libsu::ops::Description;
use libsu::{Kernel, Key, Operator};

const TRIP: Description = Description {
    name: "trip",
    summary: "panic on one trace",
    example: "trip tracl=7",
    parameters: &[("tracl", "", "the trace")],
    notes: "",
    build: |params| Ok(Box::new(Trip(params.required("tracl")?))),
};

struct Trip(f64);

impl Operator for Trip {
    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_trace(|trace| {
            assert!(trace.header.get(Key::TRACL) != self.0, "tripped on purpose");
            Ok(())
        })
    }
}

fn main() -> ExitCode {
    parsu::parrun_with(&[TRIP])
}
