//! `suwind`: choosing traces by header and position, and samples by time.

use std::ops::{Range, RangeInclusive};

use super::{Description, any_key, sampling};
use crate::dsp::nearest;
use crate::gather::{Output, Pending};
use crate::header::{Kind, SCALED_TIMES};
use crate::operator::{Count, Effects, Next, Scope, Selection, change_each};
use crate::params::Params;
use crate::{Batch, Header, Kernel, Key, KeySet, Operator, Result, Trace, require};

pub const DESCRIPTION: Description = Description {
    name: "suwind",
    summary: "keep some of the traces, and some of their samples",
    example: "suwind key=cdp min=600 max=619 tmax=3",
    parameters: &[
        ("key", "tracl", "the header key to choose by"),
        ("min", "", "its least value to keep"),
        ("max", "", "its greatest"),
        ("abs", "0", "1 drops its sign for min=, max= and j="),
        ("j", "1", "keep values that are a multiple of this"),
        ("s", "0", "counting from this value"),
        ("reject", "", "values to drop"),
        ("accept", "", "values to keep, whatever min=, max=, j= and reject= say"),
        (
            "ordered",
            "0",
            "1 promises that the key rises, and -1 that it falls: nothing past the far limit is kept",
        ),
        ("skip", "0", "drop this many traces first"),
        (
            "count",
            "",
            "keep no more than this many, or with 0 all; with a choice by key, that takes a serial run",
        ),
        ("tmin", "", "the first time to keep, s; by default the trace's first"),
        ("tmax", "", "the last; by default the trace's last"),
        ("itmin", "", "the first sample to keep, from 0; overrides tmin="),
        ("itmax", "", "the last; overrides tmax="),
        ("nt", "", "how many samples to keep, if neither tmax= nor itmax= is given"),
        ("dt", "", "the sample interval for tmin= and tmax=, in place of the header's"),
        ("f1", "", "the time of the first sample for them, in place of the header's"),
        ("verbose", "0", "1 prints the key's values in and nearest the window, which takes a serial run"),
    ],
    notes: "A float key is cut to a whole number for min=, max= and j=. Times go to the nearest sample, and a \
            window that ends after the trace is padded with zeros. Sets ntr to zero, and ns and delrt to suit \
            the window: delrt exactly, with SEG-Y's time scalar if necessary. Where trid marks a trace as not in time, d1 and f1 serve for dt and delrt.",
    build: Wind::build,
};

struct Wind {
    choice: Option<Choice>,
    key: Key,
    skip: u64,
    count: Option<u64>,
    gate: Option<Gate>,
    verbose: bool,
}

/// Which values of the key are kept.
struct Choice {
    min: f64,
    max: f64,
    abs: bool,
    step: f64,
    base: f64,
    reject: Vec<f64>,
    accept: Vec<f64>,
    ordered: i32,
}

impl Choice {
    fn read(params: &Params, key: Key) -> Result<Option<Self>> {
        let whole =
            |name, default| Ok::<_, crate::Error>(params.get::<i64>(name)?.map_or(default, |n| n as f64));
        let list = |name| {
            let mut values: Vec<f64> = params.or(name, Vec::new())?;
            for value in &mut values {
                require!(
                    key.kind == Kind::F32 || value.fract() == 0.0,
                    "{name}=: {value} is not a whole number"
                );
                *value = any_key::as_stored(key, *value);
            }
            values.sort_by(f64::total_cmp);
            Ok(values)
        };
        let choice = Self {
            min: whole("min", f64::NEG_INFINITY)?,
            max: whole("max", f64::INFINITY)?,
            abs: params.or("abs", false)?,
            step: whole("j", 1.0)?.abs(),
            base: whole("s", 0.0)?,
            reject: list("reject")?,
            accept: list("accept")?,
            ordered: params.or("ordered", 0)?,
        };
        require!(choice.step > 0.0, "j=0 must be positive");
        require!(choice.ordered.abs() <= 1, "ordered={} must be 1, 0 or -1", choice.ordered);
        let chooses =
            params.has("min") || params.has("max") || choice.step > 1.0 || !choice.reject.is_empty();
        params.warn_if(
            !chooses,
            &["accept"],
            "alone: it adds to a choice. To keep only its values, add min=1 max=0",
        );
        params.warn_if(!chooses, &["key", "abs", "ordered"], "without min=, max=, j= or reject=");
        params.warn_if(!params.has("j"), &["s"], "without j=");
        Ok(chooses.then_some(choice))
    }

    /// The value as the limits and the step see it.
    fn level(&self, value: f64) -> f64 {
        if self.abs { value.abs().trunc() } else { value.trunc() }
    }

    fn keeps(&self, value: f64) -> bool {
        let level = self.level(value);
        let (is_below, is_above) = (level < self.min, level > self.max);
        if (self.ordered == 1 && is_above) || (self.ordered == -1 && is_below) {
            return false;
        }
        let is_on_step = self.step == 1.0 || (level - self.base) % self.step == 0.0;
        meets(&self.accept, value, value)
            || (!is_below && !is_above && is_on_step && !meets(&self.reject, value, value))
    }

    fn may_keep_between(&self, low: f64, high: f64) -> bool {
        if low == high {
            return self.keeps(low);
        }
        let (least, greatest) =
            if self.abs { (low.max(-high).max(0.0), high.max(-low)) } else { (low, high) };
        let least = least.max(self.min);
        let first_on_step = least + (self.base - least).rem_euclid(self.step);
        first_on_step <= greatest.min(self.max) || meets(&self.accept, low, high)
    }
}

/// Whether a sorted list has a value from `low` to `high`.
fn meets(sorted: &[f64], low: f64, high: f64) -> bool {
    sorted.get(sorted.partition_point(|&value| value < low)).is_some_and(|&value| value <= high)
}

/// One end of the samples to keep.
#[derive(Clone, Copy)]
enum End {
    Sample(u32),
    Time(f32),
}

/// Which samples are kept.
struct Gate {
    first: Option<End>,
    last: Option<End>,
    length: Option<u16>,
    dt: Option<f32>,
    start: Option<f32>,
}

impl Gate {
    fn read(params: &Params) -> Result<Option<Self>> {
        let end = |sample, time| {
            params.warn_if(params.has(sample), &[time], &format!("with {sample}="));
            Ok::<_, crate::Error>(params.get(sample)?.map(End::Sample).or(params.get(time)?.map(End::Time)))
        };
        let gate = Self {
            first: end("itmin", "tmin")?.filter(|first| !matches!(first, End::Sample(0))),
            last: end("itmax", "tmax")?,
            length: params.positive("nt")?,
            dt: params.positive("dt")?,
            start: params.get("f1")?,
        };
        params.warn_if(gate.last.is_some(), &["nt"], "with tmax= or itmax=");
        params.warn_if(!gate.uses_time(), &["dt", "f1"], "without tmin= or tmax=");
        Ok((gate.first.is_some() || gate.last.is_some() || gate.length.is_some()).then_some(gate))
    }

    fn uses_time(&self) -> bool {
        [self.first, self.last].iter().any(|end| matches!(end, Some(End::Time(_))))
    }

    fn sample(&self, end: End, header: &Header) -> Result<i64> {
        match end {
            End::Sample(sample) => Ok(sample.into()),
            End::Time(time) => {
                let dt = self.dt.map_or_else(|| sampling::axis(header, None).map(|axis| axis.dt), Ok)?;
                let start = self.start.unwrap_or_else(|| sampling::start(header));
                let sample = nearest((time - start) / dt);
                require!(
                    sample >= 0,
                    "it starts at {start}, after the window's {time}. suresamp tmin= can pad it"
                );
                Ok(sample)
            }
        }
    }

    fn cut(&self, trace: Trace, key: Key, output: &mut Output) -> Result<()> {
        let (mut header, axis_header) = (*trace.header, sampling::get_axis_header(trace.header, key)?);
        let first = self.first.map_or(Ok(0), |end| self.sample(end, &axis_header))?;
        let last = match (self.last, self.length) {
            (Some(end), _) => self.sample(end, &axis_header)?,
            (None, Some(length)) => first + i64::from(length) - 1,
            (None, None) => trace.samples.len() as i64 - 1,
        };
        require!(
            first <= last,
            "the window would run from sample {first} back to sample {last}. Times are in seconds"
        );
        if first > 0 && sampling::is_timed(&axis_header) {
            header.set_time(
                Key::DELRT,
                first as f64 * header.get_interval() / 1e3 + header.get_time(Key::DELRT),
            )?;
        } else if first > 0 {
            header.set(Key::F1, first as f32 * header.get(Key::D1) as f32 + header.get(Key::F1) as f32)?;
        }
        header.set(Key::NTR, 0)?;
        let samples = trace.samples.get(first as usize..).unwrap_or_default();
        output.write_padded(trace.place, &header, samples, (last - first + 1) as usize)
    }
}

impl Wind {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let key = params.or("key", Key::TRACL)?;
        Ok(Box::new(Self {
            choice: Choice::read(params, key)?,
            key,
            skip: params.or("skip", 0)?,
            count: params.get("count")?.filter(|&count| count > 0),
            gate: Gate::read(params)?,
            verbose: params.or("verbose", false)?,
        }))
    }

    /// Whether the kernel must count for itself, since what it keeps depends on what it has kept.
    fn is_serial(&self) -> bool {
        self.verbose || (self.count.is_some() && self.choice.is_some())
    }

    /// The places that can be kept.
    fn places(&self) -> Range<u64> {
        let count = self.count.filter(|_| self.choice.is_none());
        self.skip..self.skip.saturating_add(count.unwrap_or(u64::MAX))
    }
}

impl Operator for Wind {
    fn effects(&self) -> Effects {
        let counts = self.skip > 0 || self.count.is_some();
        let (mut reads, mut writes) = (KeySet::NONE, KeySet::of([Key::NTR]));
        if self.choice.is_some() || self.verbose {
            reads = KeySet::of([self.key]);
        }
        if let Some(gate) = &self.gate {
            writes = writes | KeySet::of([Key::NS]);
            if gate.first.is_some() {
                let start_key = sampling::can_read_su_axis(self.key).then_some(Key::F1);
                writes = writes | Header::get_scaled_time_keys() | KeySet::of(start_key);
                reads = reads | Header::get_scaled_time_keys();
            }
            if gate.first.is_some() || gate.uses_time() {
                reads = reads | sampling::get_keys_with(self.key);
            }
        }
        let scope = if counts { Scope::Place } else { Scope::Trace };
        Effects {
            scope: if self.is_serial() { Scope::Stream } else { scope },
            count: if counts || self.choice.is_some() { Count::Fewer } else { Count::Same },
            reads,
            writes,
            keeps_zero: KeySet::of([Key::NTR, Key::F1]),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        Box::new(Cutter { wind: self, tally: Tally::default(), pending: Pending::default() })
    }

    fn selection(&self) -> Option<&dyn Selection> {
        // A kernel that reports on dropped traces, or counts the skipped ones itself, must see them.
        let must_see_all = self.verbose || (self.is_serial() && self.skip > 0);
        (!must_see_all && self.effects().count == Count::Fewer).then_some(self)
    }
}

impl Selection for Wind {
    fn may_keep(&self, place: u64, header: &Header) -> bool {
        self.places().contains(&place)
            && self.choice.as_ref().is_none_or(|choice| choice.keeps(header.get_time(self.key)))
    }

    fn may_keep_any(&self, places: Range<u64>, range: &dyn Fn(Key) -> RangeInclusive<f64>) -> bool {
        let wanted = self.places();
        // The range of a float key leaves out NaN, which no limit excludes. That of a time ignores the time scalar.
        let has_range = self.key.kind != Kind::F32 && !SCALED_TIMES.contains(&self.key);
        let choice = self.choice.as_ref().filter(|_| has_range);
        places.start.max(wanted.start) < places.end.min(wanted.end)
            && choice.is_none_or(|choice| {
                let (low, high) = range(self.key).into_inner();
                choice.may_keep_between(low, high)
            })
    }
}

/// What a serial run has met so far.
#[derive(Default)]
struct Tally {
    seen: u64,
    kept: u64,
    /// The least and greatest value that was kept, and the nearest below and above the limits.
    landmarks: [Option<f64>; 4],
}

impl Tally {
    fn admit(&mut self, wind: &Wind, trace: Trace) -> bool {
        if !wind.is_serial() {
            return wind.may_keep(trace.place, trace.header);
        }
        self.seen += 1;
        if self.seen <= wind.skip || Some(self.kept) == wind.count {
            return false;
        }
        let is_kept = wind.may_keep(self.seen - 1, trace.header);
        self.kept += u64::from(is_kept);

        let value = trace.header.get_time(wind.key);
        let (level, min, max) = wind
            .choice
            .as_ref()
            .map_or((value, value, value), |choice| (choice.level(value), choice.min, choice.max));
        let rules = [(is_kept, -1.0), (is_kept, 1.0), (level < min, 1.0), (level > max, -1.0)];
        for (landmark, (counts, direction)) in self.landmarks.iter_mut().zip(rules) {
            if counts && landmark.is_none_or(|known| direction * level > direction * known) {
                *landmark = Some(level);
            }
        }
        is_kept
    }
}

struct Cutter<'a> {
    wind: &'a Wind,
    tally: Tally,
    pending: Pending,
}

impl Kernel for Cutter<'_> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        let mut admit = |trace: Trace| self.tally.admit(self.wind, trace);
        if let Some(gate) = &self.wind.gate {
            let mut output = self.pending.output(next);
            let mut kept = batch.iter().filter(|&trace| admit(trace));
            return kept.try_for_each(|trace| {
                gate.cut(trace, self.wind.key, &mut output).map_err(|error| error.at(trace.place))
            });
        }
        batch.retain(admit);
        change_each(batch, |trace| trace.header.set(Key::NTR, 0))?;
        if batch.is_empty() { Ok(()) } else { next(batch) }
    }

    fn finish(&mut self, next: Next) -> Result<()> {
        let Tally { kept, landmarks, .. } = std::mem::take(&mut self.tally);
        if self.wind.verbose {
            let [least, greatest, below, above] =
                landmarks.map(|value| value.map_or("none".into(), |value| value.to_string()));
            eprintln!(
                "suwind: kept {kept} traces, with {} from {least} to {greatest}. \
                 Nearest below min=: {below}. Nearest above max=: {above}",
                self.wind.key
            );
        }
        self.pending.output(next).flush()
    }
}

#[cfg(test)]
mod tests {
    use crate::Key;
    use crate::operator::Scope;
    use crate::ops::build;
    use crate::ops::testing::{assert_refused, noise, run, shaped, values};

    fn kept(stage: &str) -> Vec<f64> {
        values(&run(stage, noise(12, 1)), Key::TRACL)
    }

    #[test]
    fn accepted_values_beat_every_limit_but_the_count() {
        assert_eq!(kept("suwind min=3 max=9 j=2 s=1 reject=5,7 accept=12,7"), [3.0, 7.0, 9.0, 12.0]);
        assert_eq!(kept("suwind min=9 accept=1,3 skip=1 count=2"), [3.0, 9.0]);
    }

    #[test]
    fn only_a_count_of_chosen_traces_takes_a_serial_run() {
        let scope = |stage| build(stage).unwrap().effects().scope;
        let stages = ["suwind min=3", "suwind skip=3 count=2", "suwind min=3 skip=1", "suwind min=3 count=2"];
        assert_eq!(stages.map(scope), [Scope::Trace, Scope::Place, Scope::Place, Scope::Stream]);
    }

    #[test]
    fn a_reader_may_skip_exactly_the_ranges_that_hold_nothing() {
        for stage in ["min=3 max=5", "min=2 max=6 abs=1", "j=7 s=-2", "min=1 max=0 accept=-4,8", "max=-3 j=4"]
        {
            let wind = build(&format!("suwind key=offset {stage}")).unwrap();
            let selection = wind.selection().unwrap();
            let mut header = crate::Header::default();
            for low in -10..10 {
                let mut any = false;
                for high in low..10 {
                    header.set(Key::OFFSET, high).unwrap();
                    any |= selection.may_keep(0, &header);
                    assert_eq!(selection.may_keep_any(0..9, &|_| low.into()..=high.into()), any, "{stage}");
                }
            }
        }
        let wind = build("suwind skip=10 count=5").unwrap();
        let may_keep = |places| wind.selection().unwrap().may_keep_any(places, &|_| 0.0..=0.0);
        assert_eq!([0..10, 0..11, 14..20, 15..20].map(may_keep), [false, true, true, false]);
    }

    #[test]
    fn each_trace_is_cut_by_its_own_times_and_padded_with_zeros() {
        let ramp = shaped(2, 5, |index| index as f32);
        let cut = run("sushw key=delrt b=8 | suwind tmin=0.012 tmax=0.02", ramp);
        assert_eq!([cut.trace(0).samples, cut.trace(1).samples], [[3.0, 4.0, 0.0], [1.0, 2.0, 3.0]]);
        assert_eq!(values(&cut, Key::DELRT), [12.0; 2]);
    }

    #[test]
    fn windows_that_no_trace_can_hold_are_refused() {
        assert_refused(
            &run("sushw key=delrt b=8", noise(2, 5)),
            &[
                ("suwind tmin=0.004 nt=1", "trace 2: it starts at 0.008"),
                ("suwind tmin=0.008", "trace 2: it would have ns=5"),
                ("suwind tmin=40.004 nt=1", "trace 1: delrt=40004 ms does not fit"),
                ("suwind tmax=4000", "1 to 65535 samples"),
                ("suwind itmin=3 itmax=2", "back to sample 2"),
            ],
        );
    }
}
