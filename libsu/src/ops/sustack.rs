//! `sustack`: the sum of each gather, scaled by its fold.

use super::Description;
use crate::dsp::vectorised;
use crate::gather::{Output, Reducer, each_gather};
use crate::operator::{Count, Effects, Numbering, Scope};
use crate::params::Params;
use crate::{Header, Kernel, Key, KeySet, Operator, Result, Trace};

pub const DESCRIPTION: Description = Description {
    name: "sustack",
    summary: "stack each run of traces that have the same key",
    example: "sustack key=cdp normpow=0.5",
    parameters: &[
        ("key", "cdp", "the header key that a gather's traces share"),
        ("normpow", "1", "divide each sample by its count of non-zero values to this power"),
        ("repeat", "0", "1 writes each stacked trace nrepeat times"),
        ("nrepeat", "10", "how many times"),
        ("verbose", "0", "1 prints each gather's key and fold, which takes a serial run"),
    ],
    notes: "A stacked trace has the header of its gather's first live trace (trid is not 2 or 3), with tracl \
            counting gathers, nhs the fold up to 32767, and offset zero unless key=offset. The traces of a gather must agree in dt and delrt.",
    build: Stack::build,
};

struct Stack {
    key: Key,
    normpow: f32,
    copies: u32,
    verbose: bool,
}

impl Stack {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let (repeats, nrepeat) = (params.or("repeat", false)?, params.or("nrepeat", 10)?);
        params.warn_if(!repeats, &["nrepeat"], "without repeat=1");
        Ok(Box::new(Self {
            key: params.or("key", Key::CDP)?,
            normpow: params.or("normpow", 1.0)?,
            copies: if repeats { nrepeat } else { 1 },
            verbose: params.or("verbose", false)?,
        }))
    }
}

impl Operator for Stack {
    fn effects(&self) -> Effects {
        Effects {
            scope: if self.verbose { Scope::Stream } else { Scope::Gather(self.key) },
            count: Count::Any,
            reads: KeySet::of([self.key, Key::NHS, Key::TRID]),
            writes: KeySet::of(
                [Key::NHS].into_iter().chain((self.key != Key::OFFSET).then_some(Key::OFFSET)),
            ),
            numbering: Some(Numbering { keys: vec![Key::TRACL], every: self.copies.max(1).into() }),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_gather(
            self.key,
            Sum { stack: self, total: Vec::new(), live: Vec::new(), traces: 0.0, first_live_header: None },
        )
    }
}

struct Sum<'a> {
    stack: &'a Stack,
    total: Vec<f32>,
    /// How many non-zero values went into each sample.
    live: Vec<u32>,
    traces: f64,
    first_live_header: Option<Header>,
}

/// Whether `trid` marks the trace as neither dead nor a dummy.
fn is_live(header: &Header) -> bool {
    !matches!(header.get(Key::TRID) as i32, 2 | 3)
}

impl Reducer for Sum<'_> {
    fn begin(&mut self, first: Trace) -> Result<()> {
        // Negative zero is the one value that adding to changes nothing, not even the sign of a zero.
        self.total.splice(.., first.samples.iter().map(|_| -0.0));
        self.live.splice(.., first.samples.iter().map(|_| 0));
        (self.traces, self.first_live_header) = (0.0, None);
        Ok(())
    }

    fn add(&mut self, trace: Trace) -> Result<()> {
        self.traces += 1.0;
        if self.first_live_header.is_none() && is_live(trace.header) {
            self.first_live_header = Some(*trace.header);
        }
        vectorised(
            #[inline(always)]
            || {
                for ((total, live), &sample) in self.total.iter_mut().zip(&mut self.live).zip(trace.samples) {
                    *total += sample;
                    *live += u32::from(sample != 0.0);
                }
            },
        );
        Ok(())
    }

    fn end(&mut self, first: &Header, place: u64, output: &mut Output) -> Result<()> {
        let Stack { key, normpow, copies, verbose } = *self.stack;
        let samples = self.total.iter_mut().zip(&self.live);
        if normpow == 1.0 {
            samples.for_each(|(total, &live)| *total /= live.max(1) as f32);
        } else {
            let divisor = |live: u32| f64::from(live.max(1)).powf(normpow.into());
            samples.for_each(|(total, &live)| *total = (f64::from(*total) / divisor(live)) as f32);
        }

        // As in SU, the first trace counts for as many as were stacked into it, and each other for one.
        let earlier = first.get(Key::NHS);
        let fold = if earlier == 0.0 { self.traces } else { self.traces + earlier - 1.0 };
        if verbose {
            eprintln!("val={}\tfold={fold}", first.get(key));
        }
        let mut header = self.first_live_header.unwrap_or(*first);
        header.set(Key::NHS, fold.min(i16::MAX.into()))?;
        if key != Key::OFFSET {
            header.set(Key::OFFSET, 0)?;
        }
        (0..copies).try_for_each(|_| output.write(place, &header, &self.total))
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::build;
    use crate::{Batch, Header, Key};

    fn line(traces: &[(i32, [f32; 3])]) -> Batch {
        let mut batch = Batch::default();
        batch.clear(3);
        for (place, (cdp, samples)) in (0..).zip(traces) {
            let trace = batch.append(place, &Header::default());
            trace.header.set(Key::CDP, *cdp).unwrap();
            trace.header.set(Key::OFFSET, 100).unwrap();
            trace.samples.copy_from_slice(samples);
        }
        batch
    }

    #[test]
    fn each_sample_is_divided_by_its_count_of_live_values() {
        let input = line(&[(7, [1.0, 0.0, 0.0]), (7, [3.0, 5.0, 0.0]), (8, [1.0; 3]), (7, [2.0; 3])]);
        let stack = build("sustack").unwrap().run(input).unwrap();
        let seen: Vec<_> = stack
            .iter()
            .map(|trace| {
                (
                    [Key::TRACL, Key::CDP, Key::NHS, Key::OFFSET].map(|key| trace.header.get(key)),
                    trace.samples,
                )
            })
            .collect();
        assert_eq!(
            seen,
            [
                ([1.0, 7.0, 2.0, 0.0], &[2.0, 5.0, 0.0][..]),
                ([2.0, 8.0, 1.0, 0.0], &[1.0; 3]),
                ([3.0, 7.0, 1.0, 0.0], &[2.0; 3])
            ]
        );
    }

    #[test]
    fn repeated_traces_share_their_number() {
        let stack =
            build("sustack repeat=1 nrepeat=2").unwrap().run(line(&[(1, [1.0; 3]), (2, [1.0; 3])])).unwrap();
        assert_eq!(
            Vec::from_iter(stack.iter().map(|trace| trace.header.get(Key::TRACL))),
            [1.0, 1.0, 2.0, 2.0]
        );
    }

    #[test]
    fn traces_with_different_time_axes_are_not_combined() {
        let mut input = line(&[(1, [1.0; 3]), (1, [1.0; 3])]);
        input.trace_mut(1).header.set(Key::DELRT, 8).unwrap();
        let error = build("sustack").unwrap().run(input).unwrap_err().to_string();
        assert!(error.starts_with("trace 2: delrt=8"), "{error}");
    }

    #[test]
    fn the_header_comes_from_the_first_live_trace() {
        let mut input = line(&[(1, [0.0; 3]), (1, [0.0; 3]), (1, [1.0; 3]), (2, [0.0; 3])]);
        for (trace, (trid, sx)) in input.iter_mut().zip([(2, 0), (3, 0), (1, 5000), (2, 7)]) {
            trace.header.set(Key::TRID, trid).unwrap();
            trace.header.set(Key::SX, sx).unwrap();
        }
        let stack = build("sustack").unwrap().run(input).unwrap();
        let actual = [0, 1].map(|index| [Key::TRID, Key::SX].map(|key| stack.header(index).get(key)));
        assert_eq!(actual, [[1.0, 5000.0], [2.0, 7.0]]);
    }

    #[test]
    fn a_fold_above_the_range_of_nhs_saturates_it() {
        let stack = build("sustack").unwrap().run(line(&vec![(1, [2.0; 3]); 40_000])).unwrap();
        assert_eq!((stack.header(0).get(Key::NHS), stack.trace(0).samples), (32_767.0, &[2.0; 3][..]));
    }
}
