//! `suvelan`: the semblance of each CDP gather along trial hyperbolas.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};

use super::Description;
use crate::dsp::lanes::{Aligned, LANES, Row};
use crate::dsp::power::power;
use crate::dsp::window::Window;
use crate::dsp::{combine, drifting_axis, map, without_denormals};
use crate::gather::{Output, Reducer, each_gather};
use crate::operator::{Count, Effects, Scope};
use crate::params::Params;
use crate::{Batch, Header, Kernel, Key, KeySet, Operator, Result, TimeAxis, Trace, require};

pub const DESCRIPTION: Description = Description {
    name: "suvelan",
    summary: "compute the semblance of each CDP gather at trial stacking velocities",
    example: "suvelan nv=100 dv=25 fv=1400",
    parameters: &[
        ("nv", "50", "the number of velocities"),
        ("fv", "1500", "the first"),
        ("dv", "50", "the step between them"),
        ("anis1", "0", "the factor of the quartic term"),
        ("anis2", "0", "the factor in its denominator"),
        ("smute", "1.5", "leave out samples that are stretched by more than this factor"),
        ("dtratio", "5", "input samples for each output sample"),
        ("nsmooth", "", "input samples in the smoothing window; by default 2·dtratio + 1"),
        ("pwr", "1", "raise the semblance to this power"),
        ("verbose", "0", "1 prints each CDP as it is done, which takes a serial run"),
    ],
    notes: "At offset x, t² = t0² + x²/v² + anis1·x⁴ / (1 + anis2·x²). Semblance is (Σq)² / (n·Σq²) over the n values \
            q that are not zero, with both parts summed over the window. Each run of traces with one cdp gives nv \
            traces, which have the header of its first, with offset zero and a new ns and dt. The traces of a \
            gather must agree in dt and delrt.",
    build: Velan::build,
};

struct Velan {
    velocities: Vec<f32>,
    quartic: (f32, f32),
    smute: f32,
    decimation: usize,
    half_window: usize,
    power: f32,
    verbose: bool,
}

impl Velan {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let count: u16 = params.positive("nv")?.unwrap_or(50);
        let velocities = drifting_axis(params.or("fv", 1500.0)?, params.or("dv", 50.0)?);
        let velocities = Vec::from_iter(velocities.take(count.into()));
        require!(
            velocities.iter().all(|&velocity| velocity > 0.0),
            "fv= and dv= must give positive velocities"
        );
        let smute = params.or("smute", 1.5)?;
        require!(smute > 1.0, "smute={smute} must be more than 1");
        let decimation = usize::from(params.positive("dtratio")?.unwrap_or(5u16));
        let window = params.get::<u16>("nsmooth")?.map_or(2 * decimation + 1, usize::from);
        require!(window > 1, "nsmooth={window} must be 2 or more");
        params.warn_if(!params.has("anis1"), &["anis2"], "without anis1=");
        Ok(Box::new(Self {
            velocities,
            quartic: (params.or("anis1", 0.0)?, params.or("anis2", 0.0)?),
            smute,
            decimation,
            half_window: window / 2,
            power: params.positive("pwr")?.unwrap_or(1.0),
            verbose: params.or("verbose", false)?,
        }))
    }
}

impl Operator for Velan {
    fn effects(&self) -> Effects {
        let resampled = if self.decimation > 1 { KeySet::of([Key::NS, Key::DT]) } else { KeySet::NONE };
        Effects {
            scope: if self.verbose { Scope::Stream } else { Scope::Gather(Key::CDP) },
            count: Count::Any,
            reads: KeySet::of([Key::CDP, Key::OFFSET]),
            writes: KeySet::of([Key::OFFSET]) | resampled,
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_gather(Key::CDP, Scan { velan: self, panel: Panel::default(), windows: Default::default() })
    }
}

/// What a trace adds to the square of the time: `square / velocity² + quartic`.
#[derive(Clone, Copy)]
struct Spread {
    square: f32,
    quartic: f32,
}

/// For consecutive samples at one velocity, the sum of the moved-out values, of their squares, and their count.
type Sums = [Row; 3];

/// The sums for one gather.
///
/// All velocities' sums together overflow the cache. So traces wait until there is a batch of them, and each
/// velocity then takes the whole batch while its own sums stay near.
#[derive(Default)]
struct Panel {
    path: Path,
    sums: Vec<Sums>,
    spreads: Vec<Spread>,
    /// The waiting traces, each followed by zeros that a vector may run into.
    samples: Vec<f32>,
}

impl Panel {
    fn rows(&self) -> usize {
        self.path.axis.ns.div_ceil(LANES)
    }

    fn stride(&self) -> usize {
        (self.rows() + 2) * LANES
    }

    fn absorb(&mut self, velan: &Velan) {
        let (rows, stride) = (self.rows(), self.stride());
        without_denormals(|| {
            dispatch!(Level::new(), simd => {
                for (velocity, sums) in velan.velocities.iter().zip(self.sums.chunks_exact_mut(rows)) {
                    for (spread, samples) in self.spreads.iter().zip(self.samples.chunks_exact(stride)) {
                        let moveout = spread.square / (velocity * velocity) + spread.quartic;
                        if let Some(live) = self.path.trace(simd, moveout, velan.smute) {
                            self.path.add(simd, live, samples, sums);
                        }
                    }
                }
            });
        });
        self.spreads.clear();
    }
}

/// Where one trace is read for one velocity.
#[derive(Default)]
struct Path {
    axis: TimeAxis,
    /// The time of each output sample, on to the end of the last row.
    times: Aligned,
    /// The position in the trace that each is read at.
    positions: Aligned,
    /// The sample at or before each position.
    floors: Vec<[i32; LANES]>,
}

impl Path {
    /// Finds the positions where the square of the time is `moveout` greater, and the first that is not muted.
    ///
    /// This is a loop of its own because roots are slow to arrive, and loads that wait for them stall the core.
    #[inline(always)]
    fn trace<S: Simd>(&mut self, simd: S, moveout: f32, smute: f32) -> Option<usize> {
        let TimeAxis { start, dt, ns } = self.axis;
        let mute_time = (f64::from(moveout) / (f64::from(smute * smute) - 1.0)).sqrt() as f32;
        let live = ((mute_time - start) / dt) as usize;
        if live >= ns {
            return None;
        }
        // SU's axis starts to drift at the end of the mute.
        let live_time = start + live as f32 * dt;
        let (correction, rate) = (live_time - self.times[live], 1.0 / dt);
        let end_time = start + ns as f32 * dt;
        let (times, positions) = (self.times.as_chunks().0, self.positions.as_chunks_mut().0);
        let first = live / LANES;
        for ((times, positions), floors) in
            times[first..].iter().zip(&mut positions[first..]).zip(&mut self.floors[first..])
        {
            let time = (f32x16::load_array_ref(simd, times) + correction).max(live_time);
            let square = time.mul_add(time, moveout);
            let position = (square.sqrt() - start) * rate;
            position.store_array(positions);
            position.to_int::<i32x16<S>>().store_array(floors);
            if square[0] > end_time * end_time && time[0] > 0.0 {
                break;
            }
        }
        Some(live)
    }

    /// Adds the trace's values at the positions from `live` on, by linear interpolation.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, live: usize, samples: &[f32], sums: &mut [Sums]) {
        let (lanes, last) = (S::f32s::LEN, (self.axis.ns - 1) as f32);
        let zero = S::f32s::splat(simd, 0.0);
        // Moveout only compresses, so a vector of outputs reads within one vector of input.
        macro_rules! add {
            ($first:expr, $position:expr, $least:expr, $is_live:expr) => {{
                let base = $least as u32 as usize;
                if base >= self.axis.ns - 1 {
                    return;
                }
                let near = &samples[base..][..lanes + 1];
                let ahead = $position - $least as f32;
                let step = ahead.to_int::<S::i32s>().min(lanes as i32 - 1);
                let bytes = (step * 0x0404_0404 + 0x0302_0100).to_bytes();
                let early = S::f32s::from_slice(simd, &near[..lanes]).swizzle_dyn(bytes);
                let late = S::f32s::from_slice(simd, &near[1..]).swizzle_dyn(bytes);
                let value =
                    $is_live.select((late - early).mul_add(ahead - step.to_float::<S::f32s>(), early), zero);

                let ([total, energy, count], lane) = (&mut sums[$first / LANES], $first % LANES);
                total.set_part::<S>(lane, total.part(simd, lane) + value);
                energy.set_part::<S>(lane, value.mul_add(value, energy.part(simd, lane)));
                count.set_part::<S>(
                    lane,
                    count.part(simd, lane) + value.simd_eq(0.0).select(zero, zero + 1.0),
                );
            }};
        }
        let mut first = live / lanes * lanes;
        let position = S::f32s::from_slice(simd, &self.positions[first..][..lanes]);
        let is_past_mute = S::f32s::from_slice(simd, &self.times[first..][..lanes]).simd_ge(self.times[live]);
        let least = position.reduce_min() as i32;
        add!(first, position, least, (position.simd_lt(last) & is_past_mute));
        let floors = self.floors.as_flattened()[first + lanes..].chunks_exact(lanes);
        for (positions, floors) in self.positions[first + lanes..].chunks_exact(lanes).zip(floors) {
            first += lanes;
            let position = S::f32s::from_slice(simd, positions);
            add!(first, position, floors[0], position.simd_lt(last));
        }
    }
}

struct Scan<'a> {
    velan: &'a Velan,
    panel: Panel,
    /// The numerator and the denominator.
    windows: [Window; 2],
}

impl Scan<'_> {
    fn semblance(&mut self, velocity: usize, semblance: &mut [f32]) {
        let (ns, rows, velan) = (self.panel.path.axis.ns, self.panel.rows(), self.velan);
        let sums = &self.panel.sums[velocity * rows..][..rows];
        let [above, below] =
            self.windows.each_mut().map(|window| window.values(rows * LANES, velan.half_window));
        dispatch!(Level::new(), simd => {
            let products = above.as_chunks_mut().0.iter_mut().zip(below.as_chunks_mut().0);
            for ((above, below), [total, energy, count]) in products.zip(sums) {
                (total.vector(simd) * total.vector(simd)).store_array(above);
                (count.vector(simd) * energy.vector(simd)).store_array(below);
            }
        });
        // SU's windows never take in the last sample.
        above[ns - 1..].fill(0.0);
        below[ns - 1..].fill(0.0);
        let [above, below] = self.windows.each_mut().map(Window::sums);
        for (value, at) in semblance.iter_mut().zip((0..).step_by(velan.decimation)) {
            *value = if below[at] == 0.0 { 0.0 } else { above[at] / below[at] };
        }
        if velan.power != 1.0 {
            map(
                semblance,
                #[inline(always)]
                move |value| power(value, velan.power),
            );
        }
    }
}

impl Reducer for Scan<'_> {
    fn begin(&mut self, first: Trace) -> Result<()> {
        let (panel, axis) = (&mut self.panel, first.header.time_axis()?);
        if axis != panel.path.axis {
            let mut times = Aligned::zeros(axis.ns);
            times.iter_mut().zip(drifting_axis(axis.start, axis.dt)).for_each(|(held, time)| *held = time);
            panel.path = Path {
                axis,
                times,
                positions: Aligned::zeros(axis.ns),
                floors: vec![[0; LANES]; axis.ns.div_ceil(LANES)],
            };
            panel.samples = vec![0.0; Batch::capacity(axis.ns) * panel.stride()];
        }
        panel.spreads.clear();
        panel.sums.clear();
        panel.sums.resize(self.velan.velocities.len() * panel.rows(), Sums::default());
        Ok(())
    }

    fn add(&mut self, trace: Trace) -> Result<()> {
        let (velan, panel, offset) = (self.velan, &mut self.panel, trace.header.get(Key::OFFSET) as f32);
        let (square, (anis1, anis2)) = (offset * offset, velan.quartic);
        let divisor = 1.0 + square * anis2;
        require!(divisor > 0.0, "anis2={anis2} is too negative for offset={offset}");
        let quartic = if anis1 == 0.0 { 0.0 } else { square * offset * offset * anis1 / divisor };
        let fastest = velan.velocities[0].max(velan.velocities[velan.velocities.len() - 1]);
        require!(
            square / (fastest * fastest) + quartic >= 0.0,
            "anis1={anis1} makes the moveout negative at offset={offset} and velocity {fastest}"
        );

        let first = panel.spreads.len() * panel.stride();
        combine(
            &mut panel.samples[first..],
            trace.samples,
            |_, sample| if sample.is_finite() { sample } else { 0.0 },
        );
        panel.spreads.push(Spread { square, quartic });
        if panel.spreads.len() == Batch::capacity(panel.path.axis.ns) {
            panel.absorb(velan);
        }
        Ok(())
    }

    fn end(&mut self, first: &Header, place: u64, output: &mut Output) -> Result<()> {
        let velan = self.velan;
        self.panel.absorb(velan);
        let mut header = *first;
        header.set(Key::OFFSET, 0)?;
        header.set_interval(first.get_interval() * velan.decimation as f64)?;
        for velocity in 0..velan.velocities.len() {
            let semblance =
                output.append(place, &header, self.panel.path.axis.ns.div_ceil(velan.decimation))?;
            without_denormals(|| self.semblance(velocity, semblance));
        }
        if velan.verbose {
            eprintln!("suvelan: cdp={} is done", first.get(Key::CDP));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{assert_refused, noise, peak, run, values};
    use crate::synth::{REFLECTORS, Signal, Survey};
    use crate::{Batch, Key};

    #[test]
    fn semblance_peaks_at_the_true_velocity_despite_a_trace_of_nan() {
        let mut gather = Batch::default();
        Survey { channels: 100, ns: 900, signal: Signal::Reflections, ..Survey::default() }
            .fill(0..100, &mut gather);
        gather.trace_mut(7).samples.fill(f32::NAN);
        let panel = run("sushw key=cdp a=1 | suvelan nv=30 fv=1400 dv=50", gather);
        for (time, velocity, _) in &REFLECTORS[..4] {
            let at_time =
                Vec::from_iter(panel.iter().map(|trace| trace.samples[(time / 0.02).round() as usize]));
            assert_eq!(1400.0 + 50.0 * peak(&at_time) as f32, *velocity);
            assert!(at_time.iter().all(|semblance| (0.0..=1.0).contains(semblance)));
        }
    }

    #[test]
    fn a_panel_has_the_header_of_its_own_gather() {
        let panels = run("sushw key=cdp c=1 j=3 | suvelan nv=2", noise(6, 21));
        assert_eq!(values(&panels, Key::TRACL), [1.0, 1.0, 4.0, 4.0]);
        assert_eq!(
            [Key::NS, Key::DT, Key::OFFSET].map(|key| panels.header(3).get(key)),
            [5.0, 20_000.0, 0.0]
        );
    }

    #[test]
    fn scans_that_cannot_be_made_or_stored_are_refused() {
        assert_refused(
            &noise(1, 99),
            &[
                ("suvelan dtratio=20", "trace 1: dt=80000 does not fit"),
                ("suvelan anis1=-1e-9", "makes the moveout negative"),
                ("suvelan dv=-50", "positive velocities"),
            ],
        );
    }
}
