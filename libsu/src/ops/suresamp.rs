//! `suresamp`: a new sample interval, start or length.

use super::Description;
use super::sampling::{self, Spare};
use crate::dsp::resample::Resampler;
use crate::dsp::{Memo, drifting_axis, nearest, without_denormals};
use crate::operator::{Effects, Scope, each_rewritten};
use crate::params::Params;
use crate::{Header, Kernel, Key, KeySet, Operator, Result, TimeAxis, require};

pub const DESCRIPTION: Description = Description {
    name: "suresamp",
    summary: "resample in time, by sinc interpolation",
    example: "suresamp rf=0.5",
    parameters: &[
        ("nt", "", "samples in the output; by default the input's times rf"),
        ("dt", "", "their interval, s; by default the input's over rf"),
        ("tmin", "", "the time of the first, s; by default the input's"),
        ("rf", "1", "output samples for each input sample"),
        ("dt_in", "", "the input's interval, s, for traces whose header has none"),
        ("verbose", "0", "1 prints the old and new axis, which takes a serial run"),
    ],
    notes: "No anti-alias filter is applied: use sufilter before taking fewer samples. The input is zero beyond its \
            ends. Sets ns, dt and delrt exactly, or ns, d1 and f1 where trid marks a trace as not in time.",
    build: Resample::build,
};

struct Resample {
    ns: Option<u16>,
    dt: Option<f64>,
    start: Option<f64>,
    factor: f64,
    spare: Spare,
    verbose: bool,
}

impl Resample {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let factor = params.or("rf", 1.0)?;
        require!(factor >= 0.0, "rf={factor} must be positive");
        params.warn_if(params.has("nt") && params.has("dt"), &["rf"], "with both nt= and dt=");
        Ok(Box::new(Self {
            ns: params.positive("nt")?,
            dt: params.positive("dt")?,
            start: params.get("tmin")?,
            factor: if factor == 0.0 { 1.0 } else { factor },
            spare: sampling::spare(params, "dt_in")?,
            verbose: params.or("verbose", false)?,
        }))
    }

    /// Describes the output in `header`, and returns its axis.
    fn relabel(&self, header: &mut Header, old: TimeAxis) -> Result<TimeAxis> {
        let factor = self.factor as f32;
        let new = TimeAxis {
            start: self.start.map_or(old.start, |start| start as f32),
            dt: self.dt.map_or(old.dt / factor, |dt| dt as f32),
            ns: self.ns.map_or(nearest(old.ns as f32 * factor) as usize, usize::from),
        };
        if sampling::is_timed(header) {
            let old_interval =
                if header.get_interval() > 0.0 { header.get_interval() } else { f64::from(old.dt) * 1e6 };
            header.set_interval(self.dt.map_or(old_interval / self.factor, |dt| dt * 1e6))?;
            if let Some(start) = self.start {
                header.set_time(Key::DELRT, start * 1e3)?;
            }
        } else {
            header.set(Key::D1, new.dt)?;
            header.set(Key::F1, new.start)?;
        }
        Ok(new)
    }
}

impl Operator for Resample {
    fn effects(&self) -> Effects {
        let scales = self.factor != 1.0;
        let changes = [
            (scales || self.ns.is_some(), &[Key::NS][..]),
            (scales || self.dt.is_some() || self.spare.is_some(), &[Key::DT, Key::D1]),
            (self.start.is_some(), &[Key::DELRT, Key::F1]),
        ];
        let time_keys = if self.start.is_some() { Header::get_scaled_time_keys() } else { KeySet::NONE };
        Effects {
            scope: if self.verbose { Scope::Stream } else { Scope::Trace },
            reads: sampling::keys() | time_keys,
            writes: KeySet::of(changes.iter().filter(|change| change.0).flat_map(|change| change.1).copied())
                | time_keys,
            keeps_zero: KeySet::of([Key::D1, Key::F1]),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let (mut resampler, mut aimed) = (Resampler::default(), Memo::default());
        each_rewritten(move |trace, output| {
            let mut header = *trace.header;
            let old = sampling::axis(&header, self.spare)?;
            let new = self.relabel(&mut header, old)?;
            let samples = output.append(trace.place, &header, new.ns)?;
            aimed.get(old, || {
                if self.verbose {
                    let [old, new] = [old, new].map(|axis| {
                        format!("{} samples from {} in steps of {}", axis.ns, axis.start, axis.dt)
                    });
                    eprintln!("suresamp: {old} become {new}");
                }
                resampler.aim(old, new.ns, drifting_axis(new.start, new.dt));
                Ok(())
            })?;
            resampler.load(trace.samples);
            without_denormals(|| resampler.read(samples));
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Key;
    use crate::ops::testing::{DT, assert_refused, noise, run, shaped, sine};

    #[test]
    fn a_tone_keeps_its_frequency_and_phase_on_the_new_axis() {
        let output =
            run("suresamp dt=0.0015 tmin=0.1 nt=300", shaped(1, 200, |index| sine(30.0, index as f32 * DT)));
        assert_eq!(
            [Key::NS, Key::DT, Key::DELRT].map(|key| output.header(0).get(key)),
            [300.0, 1500.0, 100.0]
        );
        for (index, sample) in output.trace(0).samples.iter().enumerate() {
            assert!((sample - sine(30.0, 0.1 + index as f32 * 0.0015)).abs() < 0.01, "sample {index}");
        }
    }

    #[test]
    fn an_axis_that_the_header_cannot_hold_is_refused() {
        assert_refused(
            &noise(1, 100),
            &[
                ("suresamp dt=0.125", "trace 1: dt=125000 does not fit"),
                ("suresamp rf=1000", "1 to 65535 samples"),
                ("suresamp dt_in=0.002", "only stands in"),
            ],
        );
    }
}
