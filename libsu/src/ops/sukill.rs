//! `sukill`: zeroing whole traces.

use std::ops::Range;

use super::{Description, any_key};
use crate::operator::{Effects, Scope, each_trace};
use crate::params::Params;
use crate::{Kernel, Key, KeySet, Operator, Result};

pub const DESCRIPTION: Description = Description {
    name: "sukill",
    summary: "zero the samples of traces chosen by header or by position",
    example: "sukill key=tracf a=17",
    parameters: &[
        ("key", "trid", "the header key that marks a trace"),
        ("a", "2", "the value that marks it"),
        ("min", "", "instead, the first trace to zero, counting from 1"),
        ("count", "1", "how many traces to zero from there"),
    ],
    notes: "Changes no header.",
    build: Kill::build,
};

enum Kill {
    Marked(Key, f64),
    At(Range<u64>),
}

impl Kill {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let first = params.or("min", 0u64)?.checked_sub(1);
        params.warn_if(first.is_some(), &["key", "a"], "with min=");
        params.warn_if(first.is_none(), &["count"], "without min=");
        Ok(Box::new(match first {
            Some(first) => Self::At(first..first.saturating_add(params.positive("count")?.unwrap_or(1))),
            None => {
                let (key, value) = (params.or("key", Key::TRID)?, params.or("a", 2.0)?);
                Self::Marked(key, any_key::as_stored(key, value))
            }
        }))
    }
}

impl Operator for Kill {
    fn effects(&self) -> Effects {
        match *self {
            Self::Marked(key, _) => Effects { reads: KeySet::of([key]), ..Effects::default() },
            Self::At(_) => Effects { scope: Scope::Place, ..Effects::default() },
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_trace(move |trace| {
            let is_chosen = match self {
                Self::Marked(key, value) => trace.header.get(*key) == *value,
                Self::At(places) => places.contains(&trace.place),
            };
            if is_chosen {
                trace.samples.fill(0.0);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{noise, run};

    fn dead(pipeline: &str) -> Vec<u64> {
        let output = run(pipeline, noise(6, 3));
        output.iter().filter(|trace| trace.samples == [0.0; 3]).map(|trace| trace.place).collect()
    }

    #[test]
    fn traces_are_chosen_by_header_or_by_position_from_one() {
        assert_eq!(dead("sukill key=offset a=150"), [2]);
        assert_eq!(dead("sukill min=2 count=3"), [1, 2, 3]);
        assert_eq!(dead("sukill min=6 count=9"), [5]);
        assert_eq!(dead("sushw key=d2 b=0.1 | sukill key=d2 a=0.1"), [1]);
    }
}
