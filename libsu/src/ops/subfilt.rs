//! `subfilt`: Butterworth filters, as cascades of recursive sections.
//!
//! A low corner puts poles near the unit circle, where the response feels the last bit of a coefficient.
//! The design is therefore rounded to single precision at the same points as SU's.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Description;
use crate::dsp::lanes::{self, LANES, Order, Row};
use crate::dsp::{Memo, without_denormals};
use crate::operator::{Effects, Scope, each_batch};
use crate::params::Params;
use crate::{Header, Kernel, Operator, Result, require};

pub const DESCRIPTION: Description = Description {
    name: "subfilt",
    summary: "apply a Butterworth band-pass filter",
    example: "subfilt fstoplo=5 fpasslo=12 fpasshi=45 fstophi=65",
    parameters: &[
        ("zerophase", "1", "1 filters forwards and then backwards; 0 only forwards, with minimum phase"),
        ("locut", "1", "0 leaves out the low cut"),
        ("fstoplo", "", "a frequency that it stops, Hz; by default 0.10 of the Nyquist frequency"),
        ("astoplo", "0.05", "the greatest amplitude there"),
        ("fpasslo", "", "a frequency that it passes; by default 0.15 of Nyquist"),
        ("apasslo", "0.95", "the least amplitude there"),
        ("npoleslo", "", "its poles in each direction, in place of those four"),
        ("f3dblo", "", "with npoleslo=, where each direction is 3 dB down; by default 0.15 of Nyquist"),
        ("hicut", "1", "0 leaves out the high cut"),
        ("fpasshi", "", "a frequency that it passes; by default 0.40 of Nyquist"),
        ("apasshi", "0.95", "the least amplitude there"),
        ("fstophi", "", "a frequency that it stops; by default 0.55 of Nyquist"),
        ("astophi", "0.05", "the greatest amplitude there"),
        ("npoleshi", "", "its poles in each direction, in place of those four"),
        ("f3dbhi", "", "with npoleshi=, where each direction is 3 dB down; by default 0.40 of Nyquist"),
        ("npoleselo", "", "npoleslo=, as SU's help spells it"),
        ("npolesehi", "", "npoleshi=, likewise"),
        ("dt", "", "the sample interval, s, in place of the header's"),
        ("verbose", "0", "1 prints the poles and 3 dB points, which takes a serial run"),
    ],
    notes: "Traces are not padded, so the phase is not zero for an event near the end. Changes no header.",
    build: Butterworth::build,
};

/// More poles than this come from a slip in the corners, and single precision cannot hold their cascade.
const MOST_POLES: u32 = 500;

struct Butterworth {
    cuts: Vec<Cut>,
    zero_phase: bool,
    dt: Option<f32>,
    verbose: bool,
}

/// What differs between the low cut and the high cut.
#[derive(Clone, Copy)]
struct Side {
    /// How its parameters' names end.
    suffix: &'static str,
    /// Where its zeros lie on the real axis: at zero frequency, or at Nyquist's.
    zero: f32,
    /// The default frequencies to pass and to stop, as shares of Nyquist's.
    pass: f64,
    stop: f64,
}

const LOW_CUT: Side = Side { suffix: "lo", zero: 1.0, pass: 0.15, stop: 0.10 };
const HIGH_CUT: Side = Side { suffix: "hi", zero: -1.0, pass: 0.40, stop: 0.55 };

struct Cut {
    side: Side,
    rule: Rule,
}

enum Rule {
    Poles {
        count: u32,
        corner: Option<f32>,
    },
    /// A frequency and the amplitude there, for one direction.
    Bounds {
        pass: (Option<f32>, f32),
        stop: (Option<f32>, f32),
    },
}

impl Cut {
    fn read(params: &Params, side: Side, zero_phase: bool) -> Result<Option<Self>> {
        let end = side.suffix;
        let names = ["fpass", "apass", "fstop", "astop", "f3db", "npoles", "npolese"]
            .map(|stem| format!("{stem}{end}"));
        let names @ [fpass, apass, fstop, astop, f3db, npoles, misspelt] =
            names.each_ref().map(String::as_str);
        if !params.or(&format!("{end}cut"), true)? {
            params.warn_if(true, &names, &format!("with {end}cut=0"));
            return Ok(None);
        }
        let count = params.get(npoles)?.or(params.get(misspelt)?);
        params.warn_if(count.is_some(), &names[..4], &format!("with {npoles}="));
        params.warn_if(count.is_none(), &[f3db], &format!("without {npoles}="));
        let rule = if let Some(count) = count {
            Rule::Poles { count, corner: params.positive(f3db)? }
        } else {
            let (high, low): (f32, f32) = (params.or(apass, 0.95)?, params.or(astop, 0.05)?);
            require!(
                0.0 < low && low < high && high < 1.0,
                "{astop}={low} and {apass}={high} must rise, between 0 and 1"
            );
            let [high, low] =
                [high, low].map(|amplitude| if zero_phase { amplitude.sqrt() } else { amplitude });
            Rule::Bounds { pass: (params.positive(fpass)?, high), stop: (params.positive(fstop)?, low) }
        };
        Ok(Some(Self { side, rule }))
    }

    /// The number of poles, and the 3 dB point in cycles a sample.
    fn poles(&self, dt: f32) -> Result<(u32, f32)> {
        let (Side { suffix: end, zero, .. }, nyquist) = (self.side, 0.5 / dt);
        let hertz = |stem: &str, given: Option<f32>, share: f64| {
            let hertz = given.unwrap_or((share * f64::from(nyquist)) as f32);
            require!(
                hertz * dt <= 0.5 + f32::EPSILON,
                "{stem}{end}={hertz} is above the Nyquist frequency, {nyquist}"
            );
            Ok(hertz)
        };
        let (count, corner) = match self.rule {
            Rule::Poles { count, corner } => (count, hertz("f3db", corner, self.side.pass)? * dt),
            Rule::Bounds { pass, stop } => {
                let (passed, stopped) =
                    (hertz("fpass", pass.0, self.side.pass)?, hertz("fstop", stop.0, self.side.stop)?);
                let order = if zero > 0.0 { "below" } else { "above" };
                require!(
                    zero * (passed - stopped) > 0.0,
                    "fstop{end}={stopped} must be {order} fpass{end}={passed}"
                );
                // The power response is 1 / (1 + loss), and the loss goes as frequency to twice the poles.
                let loss = |amplitude: f32| 1.0 / f64::from(amplitude * amplitude) - 1.0;
                let (passed, stopped) = (warp(passed * dt), warp(stopped * dt));
                let ratio = f64::from(passed.min(stopped) / passed.max(stopped));
                let needed = ((loss(pass.1) / loss(stop.1)).ln() / (ratio * ratio).ln()) as f32;
                let corner =
                    (f64::from(passed) * loss(pass.1).powf(f64::from(zero) * 0.5 / f64::from(needed))) as f32;
                ((needed.abs() as u32).saturating_add(1), ((0.5 * f64::from(corner)).atan() / PI) as f32)
            }
        };
        require!(
            count <= MOST_POLES,
            "the {end}cut filter would have {count} poles. Give it a gentler slope"
        );
        Ok((count, corner))
    }

    fn sections(&self, count: u32, corner: f32) -> Vec<Section> {
        let (zero, corner) = (self.side.zero, warp(corner));
        let (wide, square) = (f64::from(corner), f64::from(corner * corner));
        let over = |value: f64, scale: f32| (value / f64::from(scale)) as f32;
        let single = (count % 2 == 1).then(|| Section {
            gain: if zero > 0.0 { 2.0 } else { corner } / (corner + 2.0),
            forward: [-zero, 0.0],
            back: [over(2.0 - wide, corner + 2.0), 0.0],
        });
        let pairs = (0..count / 2).map(|pair| {
            let angle = (PI * f64::from(2 * pair + 1) / f64::from(2 * count)) as f32;
            let damping = 4.0 * wide * f64::from(angle).sin();
            let scale = (4.0 + damping + square) as f32;
            Section {
                gain: over(if zero > 0.0 { 4.0 } else { square }, scale),
                forward: [-2.0 * zero, 1.0],
                back: [over(8.0 - 2.0 * wide * wide, scale), -over(4.0 - damping + square, scale)],
            }
        });
        single.into_iter().chain(pairs).collect()
    }
}

/// The analogue frequency that the bilinear transform maps to `cycles` a sample.
fn warp(cycles: f32) -> f32 {
    (2.0 * (PI * f64::from(cycles)).tan()).abs() as f32
}

/// `y[n] = gain (x[n] + forward · [x[n-1], x[n-2]]) + back · [y[n-1], y[n-2]]`.
#[derive(Clone, Copy)]
struct Section {
    gain: f32,
    forward: [f32; 2],
    back: [f32; 2],
}

/// Runs the cascade over the rows, a few sections at a time, so that each works while the others wait.
fn filter(sections: &[Section], rows: &mut [Row], backwards: bool) {
    dispatch!(Level::new(), simd => {
        for few in sections.chunks(3) {
            match *few {
                [a, b, c] => recur(simd, [a, b, c], rows, backwards),
                [a, b] => recur(simd, [a, b], rows, backwards),
                _ => recur(simd, [few[0]], rows, backwards),
            }
        }
    });
}

#[inline(always)]
fn recur<S: Simd, const N: usize>(simd: S, sections: [Section; N], rows: &mut [Row], backwards: bool) {
    let count = rows.len();
    for first in (0..LANES).step_by(S::f32s::LEN) {
        let silence = [S::f32s::splat(simd, 0.0); 2];
        // The last two outputs of a section are also the last two inputs of the next.
        let (mut entered, mut left) = (silence, [silence; N]);
        for step in 0..count {
            let row = &mut rows[if backwards { count - 1 - step } else { step }];
            let (mut value, mut inputs) = (row.part(simd, first), entered);
            entered = [value, inputs[0]];
            for index in 0..N {
                let (Section { gain, forward, back }, outputs) = (sections[index], &mut left[index]);
                let fed = inputs[1].mul_add(forward[1], inputs[0].mul_add(forward[0], value));
                value = outputs[0].mul_add(back[0], fed.mul_add(gain, outputs[1] * back[1]));
                inputs = std::mem::replace(outputs, [value, outputs[0]]);
            }
            row.set_part::<S>(first, value);
        }
    }
}

impl Butterworth {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let zero_phase = params.or("zerophase", true)?;
        let cuts = [Cut::read(params, LOW_CUT, zero_phase)?, Cut::read(params, HIGH_CUT, zero_phase)?];
        Ok(Box::new(Self {
            cuts: cuts.into_iter().flatten().collect(),
            zero_phase,
            dt: params.positive("dt")?,
            verbose: params.or("verbose", false)?,
        }))
    }

    fn cascades(&self, dt: f32) -> Result<Vec<Vec<Section>>> {
        let cascade = |cut: &Cut| {
            let (count, corner) = cut.poles(dt)?;
            if self.verbose {
                let (end, poles) = (cut.side.suffix, count << u32::from(self.zero_phase));
                eprintln!("subfilt: {end}cut has {poles} poles, and its 3 dB point at {} Hz", corner / dt);
            }
            Ok(cut.sections(count, corner))
        };
        self.cuts.iter().map(cascade).collect()
    }
}

impl Operator for Butterworth {
    fn effects(&self) -> Effects {
        Effects { scope: if self.verbose { Scope::Stream } else { Scope::Trace }, ..Effects::default() }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let (mut cascades, mut rows) = (Memo::default(), Vec::new());
        let interval = |header: &Header| {
            self.dt.map_or_else(|| header.time_axis().map(|axis| axis.dt), Ok).map(f32::to_bits)
        };
        each_batch(move |batch| {
            rows.resize(batch.ns(), Row::default());
            lanes::each_group(batch, Order::Any, interval, |dt, traces| {
                let cascades = cascades.get(dt, || self.cascades(f32::from_bits(dt)))?;
                lanes::load(traces, &mut rows);
                without_denormals(|| {
                    for sections in cascades {
                        filter(sections, &mut rows, false);
                        if self.zero_phase {
                            filter(sections, &mut rows, true);
                        }
                    }
                });
                lanes::store(&rows, traces, [true; LANES]);
                Ok(())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{assert_refused, assert_response, noise, run, shaped};

    #[test]
    fn a_tone_outside_the_band_vanishes_and_one_inside_keeps_its_phase() {
        for (hertz, gain) in [(2.0, 0.0), (28.0, 1.0), (90.0, 0.0)] {
            assert_response("subfilt fstoplo=5 fpasslo=12 fpasshi=45 fstophi=65", hertz, gain);
        }
    }

    #[test]
    fn two_passes_halve_a_tone_at_the_corner() {
        assert_response("subfilt locut=0 npoleshi=7 f3dbhi=40", 40.0, 0.5);
        assert_response("subfilt hicut=0 npoleselo=4 f3dblo=20", 20.0, 0.5);
    }

    #[test]
    fn minimum_phase_puts_nothing_before_an_event() {
        let output = run("subfilt zerophase=0", shaped(1, 99, |index| f32::from(index == 50)));
        assert_eq!(output.trace(0).samples.iter().position(|&sample| sample != 0.0), Some(50));
    }

    #[test]
    fn bounds_that_no_filter_meets_are_refused() {
        assert_refused(
            &noise(1, 9),
            &[
                ("subfilt fstoplo=20 fpasslo=20", "must be below fpasslo=20"),
                ("subfilt fstophi=130", "above the Nyquist frequency"),
                ("subfilt apasshi=1", "between 0 and 1"),
                ("subfilt fpasshi=50 fstophi=50.001", "gentler slope"),
            ],
        );
    }
}
