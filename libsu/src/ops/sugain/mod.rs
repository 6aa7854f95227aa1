//! `sugain`: gains, automatic gain control, clips and balances, in one fixed order.

mod agc;
mod balance;
mod panel;

use std::f64::consts::LOG2_E;
use std::path::PathBuf;

use self::agc::{Agc, Taper};
use self::balance::Balance;
use super::Description;
use super::sampling::{self, Spare};
use crate::dsp::power::{exp2, power};
use crate::dsp::{Memo, combine, map};
use crate::operator::{Effects, Scope, each_signal};
use crate::params::Params;
use crate::{Header, Kernel, Key, KeySet, Operator, Result, TimeAxis, require};

pub const DESCRIPTION: Description = Description {
    name: "sugain",
    summary: "apply gains, automatic gain control, clips and balances",
    example: "sugain agc=1 wagc=0.5",
    parameters: &[
        ("bias", "0", "add this to every sample"),
        ("tpow", "0", "multiply by time to this power"),
        ("vred", "0", "a reducing velocity: tpow= then takes the time plus the distance over it"),
        ("epow", "0", "multiply by exp(epow·t^etpow)"),
        ("etpow", "1", "the power of time in that"),
        ("gpow", "1", "raise magnitudes to this power, keeping signs"),
        ("agc", "0", "1 divides each sample by the RMS of a window around it"),
        ("gagc", "0", "1 divides it by the root of a Gaussian-weighted sum of squares"),
        ("wagc", "0.5", "the length of those windows, s"),
        ("trap", "", "zero samples of a greater magnitude"),
        ("clip", "", "limit magnitudes to this"),
        ("pclip", "", "limit values to this from above"),
        ("nclip", "", "and to this from below"),
        ("qclip", "1", "limit magnitudes to this quantile of them"),
        ("qbal", "0", "1 also divides by that quantile"),
        ("pbal", "0", "1 divides by the RMS"),
        ("mbal", "0", "1 subtracts the mean"),
        ("maxbal", "0", "1 subtracts the greatest value"),
        ("scale", "1", "multiply by this"),
        ("norm", "", "divide by this"),
        ("jon", "0", "1 stands for tpow=2 gpow=0.5 qclip=0.95"),
        ("mark", "0", "0 changes only traces whose mark is zero, and 1 only the others"),
        ("panel", "0", "1 takes the quantile, RMS, mean and greatest value over all traces, in a serial run"),
        ("tmpdir", "", "where panel=1 keeps the traces; by default $CWP_TMPDIR, or the system's folder"),
        ("dt", "", "the sample interval, s, for traces whose header has none"),
        ("verbose", "0", "1 prints the half-length of the windows, which takes a serial run"),
    ],
    notes: "The steps apply in the order of this list, from bias= to norm=. Any power of time zero is zero. \
            Balances leave out samples that are NaN or infinite. Changes no header.",
    build: Gain::build,
};

struct Gain {
    bias: f32,
    tpow: f32,
    vred: Option<f32>,
    epow: f32,
    etpow: f32,
    gpow: f32,
    tapers: Vec<Taper>,
    wagc: f32,
    trap: Option<f32>,
    /// The least and greatest value, for each clip in turn.
    clips: Vec<(f32, f32)>,
    balances: Vec<Balance>,
    scale: f32,
    marked: bool,
    /// Where to keep the stream, if the balances are over all of it.
    panel: Option<PathBuf>,
    spare: Spare,
    verbose: bool,
}

impl Gain {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let is_on = |name| params.or(name, false);
        // Zero switches these off.
        let magnitude = |name| {
            let value: f32 = params.or(name, 0.0)?;
            require!(value >= 0.0, "{name}={value} cannot be negative");
            Ok((value > 0.0).then_some(value))
        };
        let jon = is_on("jon")?;
        let unless_jon = |name, default: f32, jons| if jon { Ok(jons) } else { params.or(name, default) };
        let (tpow, epow, qclip) =
            (unless_jon("tpow", 0.0, 2.0)?, params.or("epow", 0.0)?, unless_jon("qclip", 1.0, 0.95)?);
        require!((0.0..=1.0).contains(&qclip), "qclip={qclip} must be from 0 to 1");

        let tapers = [is_on("agc")?.then_some(Taper::Box), is_on("gagc")?.then_some(Taper::Gaussian)];
        let clips = [
            magnitude("clip")?.map(|clip| (-clip, clip)),
            params.get("pclip")?.map(|clip| (f32::NEG_INFINITY, clip)),
            params.get("nclip")?.map(|clip| (clip, f32::INFINITY)),
        ];
        let divides = is_on("qbal")?;
        let balances = [
            (divides || qclip < 1.0).then_some(Balance::Quantile { share: qclip, divides }),
            is_on("pbal")?.then_some(Balance::Rms),
            is_on("mbal")?.then_some(Balance::Mean),
            is_on("maxbal")?.then_some(Balance::Greatest),
        ];
        let balances = Vec::from_iter(balances.into_iter().flatten());
        let tmpdir = params
            .path("tmpdir")?
            .or_else(|| std::env::var_os("CWP_TMPDIR").filter(|name| !name.is_empty()).map(PathBuf::from));
        let norm = params.get("norm")?.filter(|&norm: &f32| norm != 0.0);
        let gain = Self {
            bias: params.or("bias", 0.0)?,
            tpow,
            vred: magnitude("vred")?.filter(|_| tpow != 0.0),
            epow,
            etpow: params.or("etpow", 1.0)?,
            gpow: unless_jon("gpow", 1.0, 0.5)?,
            tapers: tapers.into_iter().flatten().collect(),
            wagc: params.or("wagc", 0.5)?,
            trap: magnitude("trap")?,
            clips: clips.into_iter().flatten().collect(),
            panel: (is_on("panel")? && !balances.is_empty())
                .then(|| tmpdir.unwrap_or_else(std::env::temp_dir)),
            balances,
            scale: params.or("scale", 1.0)? / norm.unwrap_or(1.0),
            marked: is_on("mark")?,
            spare: sampling::spare(params, "dt")?,
            verbose: is_on("verbose")?,
        };
        params.report_su_difference(
            is_on("agc")?,
            "agc=1 gains the first sample, which SU takes from half a window later",
        );
        params
            .report_su_difference(gain.vred.is_some(), "vred= also applies to the time of the first sample");
        params.report_su_difference(
            is_on("panel")? && (tpow != 0.0 || epow != 0.0 || !gain.tapers.is_empty()),
            "with panel=1, times and AGC windows restart on each trace",
        );
        params.warn_if(jon, &["tpow", "gpow", "qclip"], "with jon=1");
        params.warn_if(
            tpow == 0.0 && epow == 0.0 && gain.tapers.is_empty(),
            &["dt"],
            "without a gain that depends on time",
        );
        params.warn_if(tpow == 0.0, &["vred"], "without tpow=");
        params.warn_if(epow == 0.0, &["etpow"], "without epow=");
        params.warn_if(gain.tapers.is_empty(), &["wagc"], "without agc=1 or gagc=1");
        params.warn_if(is_on("panel")? && gain.panel.is_none(), &["panel"], "without qclip= or a balance");
        params.warn_if(gain.panel.is_none(), &["tmpdir"], "without a balance over a panel");
        Ok(Box::new(gain))
    }

    fn applies_to(&self, header: &Header) -> bool {
        (header.get(Key::MARK) != 0.0) == self.marked
    }

    /// The product of the gains that depend on time. `delay` is added to the times that `tpow` raises.
    fn time_factors(&self, axis: TimeAxis, delay: f32) -> Result<Vec<f32>> {
        let mut factors = if self.tpow == 0.0 {
            vec![1.0; axis.ns]
        } else {
            powers_of_time(TimeAxis { start: axis.start + delay, ..axis }, ("tpow", self.tpow))?
        };
        if self.epow != 0.0 {
            let powers = powers_of_time(axis, ("etpow", self.etpow))?;
            combine(
                &mut factors,
                &powers,
                #[inline(always)]
                |factor, power| factor * exp2(f64::from(self.epow * power) * LOG2_E),
            );
        }
        Ok(factors)
    }

    fn rescale(&self, samples: &mut [f32]) {
        let scale = self.scale;
        if scale != 1.0 {
            map(samples, |sample| sample * scale);
        }
    }
}

fn powers_of_time(TimeAxis { start, dt, ns }: TimeAxis, (name, exponent): (&str, f32)) -> Result<Vec<f32>> {
    let of_minus_one = (-1.0f32).powf(exponent);
    require!(
        start >= 0.0 || !of_minus_one.is_nan(),
        "it starts at {start} s, and negative times have no power {name}={exponent}. Cut them off: suwind tmin=0"
    );
    let mut powers = Vec::from_iter((0..ns as i32).map(|index| start + index as f32 * dt));
    map(
        &mut powers,
        #[inline(always)]
        move |time| power(time, exponent) * if time < 0.0 { of_minus_one } else { 1.0 },
    );
    Ok(powers)
}

/// The steps that come before the balances, and need only the trace itself.
struct Shaper<'a> {
    gain: &'a Gain,
    factors: Memo<(TimeAxis, f32), Vec<f32>>,
    controls: Memo<(usize, f32), Vec<Agc>>,
}

impl Shaper<'_> {
    fn shape(&mut self, header: &Header, samples: &mut [f32]) -> Result<()> {
        let gain @ &Gain { bias, gpow, .. } = self.gain;
        if bias != 0.0 {
            map(samples, move |sample| sample + bias);
        }
        if gain.tpow != 0.0 || gain.epow != 0.0 {
            let axis = sampling::times(header, gain.spare)?;
            let delay = gain.vred.map_or(0.0, |velocity| (header.get(Key::OFFSET) as f32 / velocity).abs());
            let factors = self.factors.get((axis, delay), || gain.time_factors(axis, delay))?;
            combine(samples, factors, |sample, factor| sample * factor);
        }
        match gpow {
            1.0 => {}
            0.5 => map(samples, |sample| sample.abs().sqrt().copysign(sample)),
            2.0 => map(samples, |sample| sample * sample.abs()),
            _ => map(
                samples,
                #[inline(always)]
                move |sample| power(sample, gpow).copysign(sample),
            ),
        }
        if !gain.tapers.is_empty() {
            let TimeAxis { dt, ns, .. } = sampling::times(header, gain.spare)?;
            let controls = self.controls.get((ns, dt), || {
                let half = agc::half_window(gain.wagc, dt, ns)?;
                if gain.verbose {
                    eprintln!("sugain: half a window is {half} samples");
                }
                Ok(gain.tapers.iter().map(|&taper| Agc::new(taper, half, ns)).collect())
            })?;
            controls.iter_mut().for_each(|control| control.apply(samples));
        }
        if let Some(trap) = gain.trap {
            map(samples, move |sample| if sample.abs() > trap { 0.0 } else { sample });
        }
        gain.clips.iter().for_each(|&(least, greatest)| balance::clip(samples, least, greatest));
        Ok(())
    }
}

impl Operator for Gain {
    fn effects(&self) -> Effects {
        Effects {
            scope: if self.panel.is_some() || self.verbose { Scope::Stream } else { Scope::Trace },
            reads: KeySet::of([Key::MARK].into_iter().chain(self.vred.map(|_| Key::OFFSET))),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let mut shaper = Shaper { gain: self, factors: Memo::default(), controls: Memo::default() };
        if let Some(folder) = &self.panel {
            return panel::kernel(shaper, folder);
        }
        let mut scratch = Vec::new();
        each_signal(move |trace| {
            if self.applies_to(trace.header) {
                shaper.shape(trace.header, trace.samples)?;
                for balance in &self.balances {
                    balance.apply(balance.level_of(trace.samples, &mut scratch), trace.samples);
                }
                self.rescale(trace.samples);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{DT, assert_refused, noise, run, shaped};

    #[test]
    fn gains_undo_spreading_and_absorption_from_each_traces_own_start() {
        let decay = |index: usize| {
            let time = 0.1 + index as f32 * DT;
            (-0.7 * time).exp() / time.powf(1.5)
        };
        let output = run("sushw key=delrt b=100 | sugain tpow=1.5 epow=0.7", shaped(2, 500, decay));
        assert_eq!(output.trace(0).samples[0], 0.0);
        assert!(output.trace(1).samples.iter().all(|sample| (sample - 1.0).abs() < 1e-5));
    }

    #[test]
    fn the_mark_decides_which_traces_change() {
        for (mark, expected) in [(0, [3.0, 1.0]), (1, [1.0, 3.0])] {
            let output = run(
                &format!("sushw key=mark b=1 | sugain scale=6 norm=2 mark={mark}"),
                shaped(2, 1, |_| 1.0),
            );
            assert_eq!([0, 1].map(|trace| output.trace(trace).samples[0]), expected);
        }
    }

    #[test]
    fn gains_without_a_meaning_are_refused() {
        assert_refused(
            &run("sushw key=delrt a=-8", noise(1, 50)),
            &[
                ("sugain tpow=0.5", "negative times have no power tpow=0.5"),
                ("sugain agc=1", "wagc=0.5 is 125 samples"),
                ("sugain qclip=95", "from 0 to 1"),
                ("sugain clip=-1", "cannot be negative"),
            ],
        );
    }
}
