//! `sufilter`: a zero-phase filter, applied to the spectrum.

use std::f64::consts::FRAC_PI_2;

use rustfft::FftPlanner;

use super::Description;
use super::sampling::{self, Spare};
use crate::dsp::{Memo, circular, nearest};
use crate::operator::{Effects, Scope, each_signal};
use crate::params::Params;
use crate::{Kernel, Operator, Result, require};

pub const DESCRIPTION: Description = Description {
    name: "sufilter",
    summary: "apply a zero-phase filter with sine-squared slopes",
    example: "sufilter f=5,10,60,80",
    parameters: &[
        ("f", "", "rising frequencies, Hz; by default 0.10, 0.15, 0.45 and 0.50 of the Nyquist frequency"),
        ("amps", "", "the amplitude at each; by default 0 at the first and last, and 1 between"),
        ("dt", "", "the sample interval, s, for traces whose header has none"),
        ("verbose", "0", "1 prints the corners and the length of the transform, which takes a serial run"),
    ],
    notes: "The response is constant beyond the first and last frequency. Traces are padded very little, so a \
            strong event at one end leaks into the other. Where trid marks a trace as not in time, d1 is its \
            interval. Changes no header.",
    build: Filter::build,
};

/// A trace is padded to the first of these that holds it. The padding is so short that the result depends
/// on it, so these are the lengths that SU takes. It chose them by timing, and no rule gives them.
const LENGTHS: &[usize] = &[
    2, 6, 8, 16, 22, 30, 56, 60, 70, 72, 80, 84, 90, 96, 112, 168, 180, 210, 224, 240, 252, 280, 288, 336,
    360, 364, 420, 504, 560, 616, 630, 672, 720, 728, 840, 880, 1008, 1120, 1232, 1260, 1440, 1456, 1584,
    1680, 1760, 2016, 2080, 2184, 2520, 2640, 2772, 2912, 3080, 3168, 3360, 3696, 3744, 3960, 4368, 5040,
    5280, 5544, 6160, 6240, 6552, 6930, 7392, 7920, 8008, 8190, 8736, 9240, 10080, 11088, 12320, 13104,
    13860, 14560, 15840, 16016, 16380, 18480, 18720, 22176, 22880, 24024, 26208, 27720, 30030, 32760, 34320,
    36960, 40040, 41184, 43680, 48048, 51480, 55440, 60060, 65520, 68640,
];

/// The default corners, as shares of the Nyquist frequency.
const CORNERS: [f64; 4] = [0.10, 0.15, 0.45, 0.50];

struct Filter {
    frequencies: Option<Vec<f32>>,
    amplitudes: Vec<f32>,
    spare: Spare,
    verbose: bool,
}

impl Filter {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let frequencies: Option<Vec<f32>> = params.get("f")?;
        if let Some(frequencies) = &frequencies {
            require!(frequencies[0] >= 0.0 && frequencies.is_sorted(), "f= must rise, from 0 or more");
        }
        let count = frequencies.as_ref().map_or(CORNERS.len(), Vec::len);
        let mut amplitudes = params.beside("amps", 1.0, "f", count)?;
        if !params.has("amps") {
            (amplitudes[0], amplitudes[count - 1]) = (0.0, 0.0);
        }
        require!(amplitudes.iter().all(|&amplitude| amplitude >= 0.0), "amps= cannot be negative");
        require!(
            amplitudes.iter().any(|&amplitude| amplitude > 0.0),
            "nothing would pass. Give amps= that are not all 0"
        );
        let (spare, verbose) = (sampling::spare(params, "dt")?, params.or("verbose", false)?);
        Ok(Box::new(Self { frequencies, amplitudes, spare, verbose }))
    }

    /// The gain at each frequency of a transform of `length` samples, from zero to Nyquist's.
    fn response(&self, length: usize, dt: f32) -> Vec<f64> {
        let nyquist = f64::from(0.5 / dt);
        let corners =
            self.frequencies.clone().unwrap_or(CORNERS.map(|share| (share * nyquist) as f32).into());
        if self.verbose {
            eprintln!(
                "sufilter: corners at {corners:?}, an interval of {dt}, a transform of {length} samples"
            );
        }
        let spacing = 1.0 / length as f32 / dt;
        let bins = corners.iter().map(|corner| (nearest(corner / spacing) as usize).min(length / 2));
        let corners = Vec::from_iter(bins.zip(self.amplitudes.iter().copied().map(f64::from)));

        let mut gains = vec![corners[0].1; length / 2 + 1];
        for pair in corners.windows(2) {
            let [(first, from), (last, to)] = [pair[0], pair[1]];
            // A slope starts a bin before its first corner and ends a bin after its last, but is used only
            // between them. It wins a corner that it shares with a level stretch.
            if from != to {
                for (step, gain) in (1..).zip(&mut gains[first..=last]) {
                    let sine = (FRAC_PI_2 * f64::from(step) / (last - first + 2) as f64).sin();
                    *gain = from + (to - from) * sine * sine;
                }
                gains[last + 1..].fill(to);
            }
        }
        gains
    }
}

impl Operator for Filter {
    fn effects(&self) -> Effects {
        Effects {
            scope: if self.verbose { Scope::Stream } else { Scope::Trace },
            reads: sampling::keys(),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        // The planner keeps its transforms, so a change of interval does not make them again.
        let (mut planned, mut planner) = (Memo::default(), FftPlanner::new());
        each_signal(move |trace| {
            let axis = sampling::axis(trace.header, self.spare)?;
            let plan = || {
                let length = LENGTHS[LENGTHS.partition_point(|&length| length < axis.ns)];
                Ok(circular::plan(&self.response(length, axis.dt), &mut planner))
            };
            planned.get((axis.ns, axis.dt), plan)?.filter(trace.samples);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{assert_refused, assert_response, noise, run};

    #[test]
    fn a_tone_outside_the_band_vanishes_and_one_inside_is_untouched() {
        for (hertz, gain) in [(3.0, 0.0), (15.0, 0.5), (30.0, 1.0), (90.0, 0.0)] {
            assert_response("sufilter f=10,20,50,60", hertz, gain);
            assert_response("sufilter f=10,20,50,60 amps=1,0,0,1", hertz, 1.0 - gain);
        }
    }

    #[test]
    fn a_level_response_only_scales_a_trace_of_any_length() {
        for ns in [1, 2, 3, 13, 1500, 65_535] {
            let (input, output) = (noise(1, ns), run("sufilter f=1 amps=2", noise(1, ns)));
            let mut pairs = input.trace(0).samples.iter().zip(output.trace(0).samples);
            assert!(pairs.all(|(input, output)| (2.0 * input - output).abs() < 1e-5), "ns={ns}");
        }
    }

    #[test]
    fn corners_that_make_no_filter_are_refused() {
        assert_refused(
            &noise(1, 9),
            &[
                ("sufilter f=10,5,20", "must rise"),
                ("sufilter f=10,20", "nothing would pass"),
                ("sufilter amps=1,0", "f= has 4 values and amps= has 2"),
            ],
        );
    }
}
