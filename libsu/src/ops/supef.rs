//! `supef`: Wiener prediction-error filtering, with sixteen traces side by side.

use std::collections::VecDeque;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::sampling::{self, Spare};
use super::{Description, any_key};
use crate::dsp::cubic::{Method, Smooth};
use crate::dsp::lanes::{self, BLOCK, Order, Row};
use crate::dsp::{Curve, nearest, toeplitz, without_denormals};
use crate::operator::{Effects, Next, Scope};
use crate::params::Params;
use crate::side_file::{SideFile, SidePath};
use crate::{Batch, Header, Kernel, Key, KeySet, Operator, Result, TimeAxis, TraceMut, require};

pub const DESCRIPTION: Description = Description {
    name: "supef",
    summary: "deconvolve with a Wiener prediction-error filter",
    example: "supef minlag=0.024 maxlag=0.16",
    parameters: &[
        ("minlag", "", "the first lag of the prediction, s; by default one sample, which spikes"),
        ("maxlag", "", "its last lag, s; by default a twentieth of the trace"),
        ("cdp", "", "rising CDPs; minlag= and maxlag= then have a value for each"),
        ("method", "linear", "how lags vary between those CDPs: linear, mono, akima or spline"),
        ("pnoise", "0.001", "white noise to add, as a share of the trace's power"),
        ("mincorr", "", "the time at which the design window starts, s; by default the trace's first"),
        ("maxcorr", "", "the time at which it ends; by default the trace's last"),
        ("mix", "1", "weights of the autocorrelations of this trace and those before"),
        ("wienerout", "0", "1 writes each trace's prediction-error filter in place of the trace"),
        (
            "outpar",
            "",
            "with wienerout=1, a file for the prediction filters as text, which takes a serial run",
        ),
        ("dt", "", "the sample interval, s, for traces whose header has none"),
    ],
    notes: "Each trace gets a filter of its own. A trace that is zero throughout the design window passes unchanged, \
            and mix= leaves it out. The mix starts afresh where the lags or the window change. Changes no header.",
    build: Pef::build,
};

struct Pef {
    /// The first and the last lag against CDP, in seconds.
    lags: [Option<Smooth>; 2],
    /// The CDP from which those in `lags` are measured.
    cdp_origin: f64,
    by_cdp: bool,
    noise: f32,
    window: [Option<f32>; 2],
    mix: Vec<f32>,
    writes_filters: bool,
    outpar: Option<SidePath>,
    spare: Spare,
}

/// What traces must share to be filtered side by side, in samples.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Design {
    first_lag: usize,
    last_lag: usize,
    window: (usize, usize),
}

impl Pef {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let (cdps, method) = (params.or("cdp", vec![0.0])?, params.or("method", Method::Linear)?);
        let cdp_origin = any_key::choose_origin(&cdps);
        let cdps = any_key::subtract_origin(&cdps, cdp_origin);
        let lags = |name| {
            let curve = |lags| Curve::new(("cdp", cdps.clone()), (name, lags));
            let lags =
                if params.has("cdp") { params.get(name)? } else { params.get(name)?.map(|lag| vec![lag]) };
            lags.map(|lags| curve(lags).map(|curve| Smooth::new(curve, method))).transpose()
        };
        let lags = [lags("minlag")?, lags("maxlag")?];
        let by_cdp = cdps.len() > 1 && lags.iter().any(Option::is_some);
        let (noise, mix): (f32, Vec<f32>) = (params.or("pnoise", 0.001)?, params.or("mix", vec![1.0])?);
        require!(noise >= 0.0, "pnoise={noise} cannot be negative");
        require!(
            mix.iter().all(|&weight| weight >= 0.0) && mix.iter().any(|&weight| weight > 0.0),
            "mix= cannot be negative, or all 0"
        );
        let writes_filters = params.or("wienerout", false)?;
        params.warn_if(!writes_filters, &["outpar"], "without wienerout=1");
        params.warn_if(!by_cdp, &["cdp", "method"], "without lags for several CDPs");
        params.report_su_difference(
            params.or("mincorr", 0.0)? != 0.0,
            "the design window starts at mincorr=, and SU's starts at the first sample",
        );
        params.report_su_difference(by_cdp, "the lags are interpolated at each trace's cdp");
        params.report_su_difference(
            writes_filters && params.has("minlag"),
            "wienerout=1 writes zeros after the filter, where SU leaves stray values if it has a gap",
        );
        Ok(Box::new(Self {
            lags,
            cdp_origin,
            by_cdp,
            noise,
            window: [params.get("mincorr")?, params.get("maxcorr")?],
            mix,
            writes_filters,
            outpar: params
                .path("outpar")?
                .filter(|path| writes_filters && path.as_os_str() != "/dev/null")
                .map(SidePath::new),
            spare: sampling::spare(params, "dt")?,
        }))
    }

    fn is_serial(&self) -> bool {
        self.mix.len() > 1 || self.outpar.is_some()
    }

    fn design(&self, header: &Header) -> Result<Design> {
        let TimeAxis { start, dt, ns } = sampling::times(header, self.spare)?;
        let (cdp, ns) = ((header.get(Key::CDP) - self.cdp_origin) as f32, ns as i64);
        let [first, last] = self.lags.each_ref().map(|lag| lag.as_ref().map(|lag| nearest(lag.at(cdp) / dt)));
        let (first, last) = (first.unwrap_or(1), last.unwrap_or(nearest(0.05 * ns as f64)));
        require!(
            1 <= first && first <= last && last < ns,
            "minlag= and maxlag= come to {first} and {last} samples, and must rise from 1 to at most {}. \
             They are in seconds",
            ns - 1
        );
        let [from, to] = self.window.map(|time| time.map(|time| nearest((time - start) / dt)));
        let (from, to) = (from.unwrap_or(0).max(0), to.unwrap_or(ns));
        require!(
            from < to && to <= ns,
            "mincorr= and maxcorr= come to samples {from} and {to}, and must rise to at most {ns}. They are in seconds"
        );
        Ok(Design {
            first_lag: first as usize,
            last_lag: last as usize,
            window: (from as usize, ns.min(to + 1) as usize),
        })
    }
}

impl Operator for Pef {
    fn effects(&self) -> Effects {
        Effects {
            scope: if self.is_serial() { Scope::Stream } else { Scope::Trace },
            reads: KeySet::of(self.by_cdp.then_some(Key::CDP)),
            writes_files: Vec::from_iter(self.outpar.clone()),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        Box::new(Deconvolver {
            pef: self,
            signal: Vec::new(),
            work: Vec::new(),
            history: (None, VecDeque::new()),
            text: self.outpar.as_ref().map(SidePath::create_writer),
        })
    }
}

struct Deconvolver<'a> {
    pef: &'a Pef,
    /// The traces, with zeros on both sides for the lags to reach into.
    signal: Vec<Row>,
    work: Vec<Row>,
    /// The latest autocorrelations, newest first, and the design that they were made for.
    history: (Option<Design>, VecDeque<Vec<f32>>),
    text: Option<SideFile>,
}

impl Deconvolver<'_> {
    fn deconvolve(&mut self, design: Design, traces: &mut [TraceMut]) -> Result<()> {
        let (ns, lead) = (traces[0].samples.len(), design.last_lag);
        self.signal.resize(lead + ns + lead + 2 * BLOCK, Row::default());
        self.signal[..lead].fill(Row::default());
        self.signal[lead + ns..].fill(Row::default());
        lanes::load(traces, &mut self.signal[lead..][..ns]);

        let mut correlations = self.autocorrelate(design);
        let is_live = correlations[0].0.map(|power| power != 0.0);
        correlations[0].0.iter_mut().for_each(|power| *power *= 1.0 + self.pef.noise);
        if self.pef.mix.len() > 1 {
            self.mix(design, &mut correlations, traces.len());
        }
        let mut predictor = predictor(&correlations, design.first_lag);
        if self.pef.writes_filters {
            let mut live = traces.iter_mut().enumerate().filter(|&(lane, _)| is_live[lane]);
            return live.try_for_each(|(lane, trace)| {
                self.write_filter(
                    &Vec::from_iter(predictor.iter().map(|row| row.0[lane])),
                    design,
                    trace.samples,
                )
            });
        }

        predictor.reverse();
        predictor.iter_mut().for_each(|taps| taps.0 = taps.0.map(|tap| -tap));
        self.work.resize(ns.next_multiple_of(BLOCK), Row::default());
        lanes::correlate(&predictor, &self.signal, &self.signal[lead..], &mut self.work);
        lanes::store(&self.work[..ns], traces, is_live);
        Ok(())
    }

    /// The autocorrelation of the design window, from lag zero to the last.
    fn autocorrelate(&mut self, Design { last_lag, window: (from, to), .. }: Design) -> Vec<Row> {
        let mut sums = vec![Row::default(); (last_lag + 1).next_multiple_of(BLOCK / 2)];
        let reach = &mut self.signal[last_lag + from..][..to - from + sums.len()];
        let beyond = reach[to - from..].to_vec();
        reach[to - from..].fill(Row::default());
        lanes::correlate(&reach[..to - from], reach, &[], &mut sums);
        reach[to - from..].copy_from_slice(&beyond);
        sums.truncate(last_lag + 1);
        sums
    }

    fn mix(&mut self, design: Design, correlations: &mut [Row], traces: usize) {
        let (made_for, history) = &mut self.history;
        if made_for.replace(design) != Some(design) {
            history.clear();
        }
        for lane in 0..traces {
            // Dead traces have nothing to add, and those with NaN would spoil their neighbours.
            if correlations[0].0[lane].is_normal() {
                history.push_front(correlations.iter().map(|row| row.0[lane]).collect());
                history.truncate(self.pef.mix.len());
                for (lag, row) in correlations.iter_mut().enumerate() {
                    row.0[lane] =
                        history.iter().zip(&self.pef.mix).map(|(past, weight)| past[lag] * weight).sum();
                }
            }
        }
    }

    fn write_filter(&mut self, predictor: &[f32], design: Design, samples: &mut [f32]) -> Result<()> {
        samples.fill(0.0);
        samples[0] = 1.0;
        samples[design.first_lag..].iter_mut().zip(predictor).for_each(|(sample, tap)| *sample = -tap);
        self.text.as_mut().map_or(Ok(()), |file| {
            file.write((Vec::from_iter(predictor.iter().map(f32::to_string)).join(" ") + "\n").as_bytes())
        })
    }
}

/// The taps, from `first_lag` on, that best predict a sample from earlier ones. They are zero without power.
fn predictor(correlations: &[Row], first_lag: usize) -> Vec<Row> {
    let mut taps = vec![Row::default(); correlations.len() - first_lag];
    dispatch!(Level::new(), simd => {
        let mut lags = Vec::with_capacity(correlations.len());
        for row in correlations {
            lags.push(row.vector(simd));
        }
        let one = f32x16::splat(simd, 1.0);
        lags[0] = lags[0].simd_eq(0.0).select(one, lags[0]);
        for (row, tap) in taps.iter_mut().zip(toeplitz::levinson(&lags, &lags[first_lag..], one)) {
            tap.store_array(&mut row.0);
        }
    });
    taps
}

impl Kernel for Deconvolver<'_> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        let pef = self.pef;
        let order = if pef.is_serial() { Order::Kept } else { Order::Any };
        without_denormals(|| {
            lanes::each_group(
                batch,
                order,
                |header| pef.design(header),
                |design, traces| self.deconvolve(design, traces),
            )
        })?;
        next(batch)
    }

    fn finish(&mut self, _: Next) -> Result<()> {
        self.history.1.clear();
        self.text.as_mut().map_or(Ok(()), SideFile::publish)
    }
}

#[cfg(test)]
mod tests {
    use crate::Batch;
    use crate::ops::testing::{assert_refused, noise, run, shaped};

    /// A spike at sample 10, and its echoes every 20 samples, each -0.5 of the one before.
    fn ringing(index: usize) -> f32 {
        if index % 20 == 10 { (-0.5f32).powi(index as i32 / 20) } else { 0.0 }
    }

    fn echo(batch: &Batch, trace: usize) -> f32 {
        batch.trace(trace).samples[11..300].iter().fold(0.0, |most, sample| sample.abs().max(most))
    }

    #[test]
    fn a_known_reverberation_is_removed_and_its_primary_kept() {
        let output = run("supef minlag=0.06 maxlag=0.1", shaped(19, 400, ringing));
        assert!((0..19).all(|trace| output.trace(trace).samples[10] == 1.0 && echo(&output, trace) < 0.002));
    }

    #[test]
    fn the_filter_is_designed_where_the_window_lies() {
        let late =
            shaped(1, 800, |index| if index < 400 { f32::from(index == 0) } else { ringing(index - 400) });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("filters");
        let stage = format!(
            "supef minlag=0.08 maxlag=0.08 mincorr=2.5 pnoise=0 wienerout=1 outpar={}",
            path.display()
        );
        let filter = run(&format!("sushw key=delrt a=1000 | {stage}"), late);
        assert!((filter.trace(0).samples[20] - 0.5).abs() < 1e-5);
        assert!((std::fs::read_to_string(path).unwrap().trim().parse::<f32>().unwrap() + 0.5).abs() < 1e-5);
    }

    #[test]
    fn lags_follow_the_cdp() {
        let output = run("supef cdp=1,3 minlag=0.04,0.12 maxlag=0.048,0.128", shaped(3, 400, ringing));
        assert_eq!([0, 1, 2].map(|trace| echo(&output, trace) < 0.002), [false, true, false]);
    }

    #[test]
    fn a_nan_is_not_mixed_into_later_traces() {
        let mut input = shaped(3, 400, ringing);
        input.trace_mut(1).samples[5] = f32::NAN;
        let output = run("supef maxlag=0.1 mix=1,1", input);
        assert!(output.trace(2).samples[30].abs() < 0.002);
    }

    #[test]
    fn lags_and_windows_outside_the_trace_are_refused() {
        assert_refused(
            &noise(1, 100),
            &[
                ("supef maxlag=200", "They are in seconds"),
                ("supef minlag=0", "come to 0 and 5 samples"),
                ("supef maxcorr=1", "at most 100"),
                ("supef cdp=1,2 maxlag=0.1", "They pair up"),
            ],
        );
    }
}
