//! `sunmo`: normal moveout.
//!
//! The edge of the stretch mute is found from differences of times that are nearly equal, so it depends on
//! how they were rounded. Times are therefore in single precision and formed in the order that gives SU's.

use super::{Description, any_key};
use crate::dsp::sinc::Interpolator;
use crate::dsp::{Curve, drifting_axis, vectorised, without_denormals};
use crate::operator::{Effects, Next, Scope};
use crate::params::Params;
use crate::side_file::{SideFile, SidePath};
use crate::{Batch, Error, Kernel, Key, KeySet, Operator, Result, TimeAxis, TraceMut, invalid, require};

pub const DESCRIPTION: Description = Description {
    name: "sunmo",
    summary: "correct normal moveout, with velocity a function of time and CDP",
    example: "sunmo cdp=100,200 tnmo=0,2 vnmo=1500,2400 tnmo=0,2 vnmo=1500,2600",
    parameters: &[
        ("tnmo", "0", "increasing zero-offset times, s"),
        ("vnmo", "1500", "the velocity at each of those times"),
        ("cdp", "", "CDPs: the n-th takes the n-th tnmo= and vnmo="),
        ("smute", "1.5", "mute where the trace is stretched by more than this factor"),
        ("lmute", "25", "samples in the linear ramp after the mute"),
        ("sscale", "1", "1 divides samples by the stretch"),
        ("invert", "0", "1 puts the moveout back, approximately"),
        ("upward", "0", "1 seeks the mute from the end of the trace, for velocities that fall with time"),
        ("voutfile", "", "write the velocities used, as bare floats, which takes a serial run"),
    ],
    notes: "Velocity is linear in time between picks, 1/velocity² is linear between CDPs, and both are constant \
            beyond the ends. Reads offset, cdp, dt and delrt from each trace, and changes no header.",
    build: Nmo::build,
};

struct Nmo {
    /// Velocity against time, by increasing CDP, which is relative to `cdp_origin`.
    functions: Vec<(f32, Curve)>,
    cdp_origin: f64,
    smute: f32,
    lmute: usize,
    sscale: bool,
    invert: bool,
    upward: bool,
    voutfile: Option<SidePath>,
}

impl Nmo {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let smute = params.or("smute", 1.5)?;
        require!(smute > 0.0, "smute={smute} must be positive");
        let cdps = params.or("cdp", vec![0.0])?;
        let cdp_origin = any_key::choose_origin(&cdps);
        Ok(Box::new(Self {
            functions: read_velocity_functions(params, &cdps, cdp_origin)?,
            cdp_origin,
            smute,
            lmute: params.or("lmute", 25)?,
            sscale: params.or("sscale", true)?,
            invert: params.or("invert", false)?,
            upward: params.or("upward", false)?,
            voutfile: params.path("voutfile")?.map(SidePath::new),
        }))
    }
}

fn read_velocity_functions(params: &Params, cdps: &[f64], cdp_origin: f64) -> Result<Vec<(f32, Curve)>> {
    let lists = |name: &str, default: f32| {
        let mut lists: Vec<Vec<f32>> = params.each(name, cdps.len())?;
        if lists.is_empty() && cdps.len() == 1 && (name == "tnmo" || !params.has("cdp")) {
            lists.push(vec![default]);
        }
        let (given, wanted) = (lists.len(), cdps.len());
        require!(
            given < 2 || params.has("cdp"),
            "{name}= is given {given} times. Say with cdp= where each applies"
        );
        require!(
            given == wanted,
            "cdp= has {wanted} values, but {name}= is given {given} times. They pair up"
        );
        Ok(lists)
    };
    let mut functions = Vec::new();
    for ((times, velocities), &cdp) in lists("tnmo", 0.0)?.into_iter().zip(lists("vnmo", 1500.0)?).zip(cdps) {
        let place = if params.has("cdp") { format!("at cdp={cdp}, ") } else { String::new() };
        require!(velocities.iter().all(|&velocity| velocity > 0.0), "{place}vnmo= must be positive");
        let curve =
            Curve::new(("tnmo", times), ("vnmo", velocities)).map_err(|error| invalid!("{place}{error}"))?;
        functions.push(((cdp - cdp_origin) as f32, curve));
    }
    functions.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(functions)
}

impl Operator for Nmo {
    fn effects(&self) -> Effects {
        Effects {
            scope: if self.voutfile.is_some() { Scope::Stream } else { Scope::Trace },
            reads: KeySet::of([Key::CDP, Key::OFFSET]),
            writes_files: Vec::from_iter(self.voutfile.clone()),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        Box::new(Corrector {
            nmo: self,
            sloth: Sloth::default(),
            moveout: Moveout::default(),
            interpolator: Interpolator::default(),
            velocities: self.voutfile.as_ref().map(SidePath::create_writer),
        })
    }
}

/// 1/velocity² at each sample of one CDP.
#[derive(Default)]
struct Sloth {
    axis: TimeAxis,
    cdp: Option<f32>,
    values: Vec<f32>,
    /// The square of each sample's time, counted in samples.
    squares: Vec<f32>,
    /// Each velocity function on `axis`, once a trace has needed it.
    picked: Vec<Vec<f32>>,
}

impl Sloth {
    /// Moves to a CDP, and says whether that is a change.
    #[inline(always)]
    fn seek(&mut self, functions: &[(f32, Curve)], axis: TimeAxis, cdp: f32) -> bool {
        if axis != self.axis {
            let squares =
                drifting_axis(axis.start / axis.dt, 1.0).take(axis.ns).map(|time| time * time).collect();
            let picked = vec![Vec::new(); functions.len()];
            *self = Self { axis, cdp: None, values: vec![0.0; axis.ns], squares, picked };
        }
        let last = self.cdp.replace(cdp);
        if last.is_some_and(|last| last == cdp || functions.len() == 1) {
            return false;
        }
        let (lowest, highest) = (functions[0].0, functions[functions.len() - 1].0);
        if last.is_some_and(|last| last.max(cdp) <= lowest || last.min(cdp) > highest) {
            return true;
        }

        let after =
            if cdp <= functions[0].0 { 0 } else { functions.partition_point(|function| function.0 <= cdp) };
        let (left, right) = (after.saturating_sub(1), after.min(functions.len() - 1));
        for index in [left, right] {
            if self.picked[index].is_empty() {
                let velocities =
                    drifting_axis(axis.start, axis.dt).take(axis.ns).map(|time| functions[index].1.at(time));
                self.picked[index] = velocities.map(|velocity| 1.0 / (velocity * velocity)).collect();
            }
        }
        let (from, to) = (functions[left].0, functions[right].0);
        let weights =
            if left == right { (1.0, 0.0) } else { ((to - cdp) / (to - from), (cdp - from) / (to - from)) };
        for (value, (left, right)) in
            self.values.iter_mut().zip(self.picked[left].iter().zip(&self.picked[right]))
        {
            *value = weights.0 * left + weights.1 * right;
        }
        true
    }
}

/// Where each output sample comes from, for one offset at one CDP. Times are counted in samples.
#[derive(Default)]
struct Moveout {
    offset: f32,
    /// The first sample that is not muted.
    live: usize,
    times: Vec<f32>,
    /// The step in `times` from the sample before, which is one over the stretch.
    slopes: Vec<f32>,
}

impl Moveout {
    #[inline(always)]
    fn compute(&mut self, nmo: &Nmo, sloth: &Sloth, offset: f32) {
        let TimeAxis { start, dt, ns } = sloth.axis;
        self.offset = offset;
        self.times.resize(ns, 0.0);
        self.slopes.resize(ns, 0.0);
        let scale = (offset * offset) / (dt * dt);
        for (time, (square, sloth)) in self.times.iter_mut().zip(sloth.squares.iter().zip(&sloth.values)) {
            *time = (square + scale * sloth).sqrt();
        }
        self.differentiate(0);

        let least = 1.0 / nmo.smute;
        self.live = if nmo.upward {
            self.slopes.iter().rposition(|&slope| slope < least).unwrap_or(0)
        } else {
            // Whole groups are tested first, which the compiler does in vectors.
            let is_muted = |group: &&[f32]| group.iter().fold(true, |all, &slope| all & (slope < least));
            let muted = 16 * self.slopes.chunks_exact(16).take_while(is_muted).count();
            (muted + self.slopes[muted..].iter().take_while(|&&slope| slope < least).count()).min(ns - 1)
        };
        if nmo.invert {
            self.invert(start / dt);
        }
    }

    /// Sets the slopes from sample `first` on. That one has no sample before it, and takes the next one's.
    #[inline(always)]
    fn differentiate(&mut self, first: usize) {
        let times = &self.times[first..];
        for (slope, (earlier, later)) in
            self.slopes[first + 1..].iter_mut().zip(times.iter().zip(&times[1..]))
        {
            *slope = later - earlier;
        }
        self.slopes[first] = self.slopes[first + 1];
    }

    /// Turns recorded time against zero-offset time into the reverse, by linear interpolation.
    fn invert(&mut self, origin: f32) {
        let ns = self.times.len();
        std::mem::swap(&mut self.times, &mut self.slopes);
        let recorded = &self.slopes[self.live..];
        let first = origin + self.live as f32;
        let (mut segment, mut zero_offset) = (0, first);
        self.times[..self.live].fill(origin - ns as f32);
        for (time, wanted) in self.times[self.live..].iter_mut().zip(drifting_axis(first, 1.0)) {
            if wanted < recorded[0] {
                *time = origin - ns as f32;
                continue;
            }
            while recorded.get(segment + 1).is_some_and(|&end| end < wanted) {
                segment += 1;
                zero_offset += 1.0;
            }
            *time = match recorded[segment..] {
                [from, to, ..] => zero_offset + (wanted - from) / (to - from).max(f32::MIN_POSITIVE),
                _ => origin + ns as f32,
            };
        }
        self.live = ((1.0 + f64::from(recorded[0]) - f64::from(origin)) as usize).min(ns - 2);
        self.differentiate(self.live);
    }
}

struct Corrector<'a> {
    nmo: &'a Nmo,
    sloth: Sloth,
    moveout: Moveout,
    interpolator: Interpolator,
    velocities: Option<SideFile>,
}

impl Corrector<'_> {
    #[inline(always)]
    fn correct(&mut self, TraceMut { header, samples, .. }: TraceMut) -> Result<()> {
        let (nmo, axis, offset) = (self.nmo, header.time_axis()?, header.get(Key::OFFSET) as f32);
        require!(axis.ns > 1, "ns=1, and moveout needs two samples or more");
        let moved = self.sloth.seek(&nmo.functions, axis, (header.get(Key::CDP) - nmo.cdp_origin) as f32);
        if moved || offset != self.moveout.offset {
            self.moveout.compute(nmo, &self.sloth, offset);
        }
        if moved && let Some(file) = &mut self.velocities {
            let velocities = self.sloth.values.iter().map(|&sloth| f64::from(sloth).recip().sqrt() as f32);
            file.write(bytemuck::cast_slice(&Vec::from_iter(velocities)))?;
        }

        let Moveout { live, times, slopes, .. } = &self.moveout;
        self.interpolator.load(samples);
        let (muted, kept) = samples.split_at_mut(*live);
        muted.fill(0.0);
        self.interpolator.read(axis.start / axis.dt, &times[*live..], kept);
        if !nmo.invert {
            let ramp = kept.iter_mut().take(nmo.lmute).enumerate();
            ramp.for_each(|(index, sample)| *sample *= (index as i32 + 1) as f32 / nmo.lmute as f32);
        }
        if nmo.sscale {
            kept.iter_mut().zip(&slopes[*live..]).for_each(|(sample, slope)| *sample *= slope);
        }
        Ok(())
    }
}

impl Kernel for Corrector<'_> {
    fn push(&mut self, batch: &mut Batch, next: Next) -> Result<()> {
        without_denormals(|| {
            vectorised(
                #[inline(always)]
                || {
                    for trace in batch.iter_mut() {
                        let place = trace.place;
                        self.correct(trace).map_err(|error| error.at(place))?;
                    }
                    Ok::<(), Error>(())
                },
            )
        })?;
        next(batch)
    }

    fn finish(&mut self, _: Next) -> Result<()> {
        self.velocities.as_mut().map_or(Ok(()), SideFile::publish)
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::build;
    use crate::synth::{REFLECTORS, Signal, Survey};
    use crate::{Batch, Key};

    fn shot() -> Batch {
        let mut batch = Batch::default();
        Survey { channels: 40, ns: 700, signal: Signal::Reflections, ..Survey::default() }
            .fill(0..40, &mut batch);
        batch
    }

    fn true_velocities() -> String {
        let list = |pick: fn(&(f32, f32, f32)) -> f32| {
            Vec::from_iter(REFLECTORS.iter().map(|r| pick(r).to_string())).join(",")
        };
        format!("tnmo={} vnmo={}", list(|reflector| reflector.0), list(|reflector| reflector.1))
    }

    fn peak(samples: &[f32], around: usize) -> usize {
        (around - 30..around + 30).max_by(|&a, &b| samples[a].total_cmp(&samples[b])).unwrap()
    }

    #[test]
    fn a_hyperbola_flattens_and_the_inverse_bends_it_back() {
        let flat = build(&format!("sunmo {}", true_velocities())).unwrap().run(shot()).unwrap();
        let sample = (REFLECTORS[1].0 / 0.004).round() as usize;
        assert!(flat.iter().all(|trace| peak(trace.samples, sample).abs_diff(sample) <= 1));

        let bent = build(&format!("sunmo {} invert=1", true_velocities())).unwrap().run(flat).unwrap();
        let far = |batch: &Batch| peak(batch.trace(39).samples, sample + 28);
        assert!(far(&shot()) > sample + 20);
        assert!(far(&bent).abs_diff(far(&shot())) <= 1);
    }

    #[test]
    fn each_trace_is_timed_by_its_own_header() {
        let mut mixed = shot();
        mixed.trace_mut(5).header.set(Key::DELRT, 100).unwrap();
        let mut alone = mixed.clone();
        alone.retain(|trace| trace.place == 5);
        let nmo = build("sunmo tnmo=0,2 vnmo=1500,2500").unwrap();
        assert_eq!(nmo.run(mixed).unwrap().trace(5).samples, nmo.run(alone).unwrap().trace(0).samples);
    }

    #[test]
    fn a_trace_without_dt_is_refused() {
        let mut input = shot();
        input.trace_mut(2).header.set(Key::DT, 0).unwrap();
        assert!(build("sunmo").unwrap().run(input).unwrap_err().to_string().starts_with("trace 3: dt=0"));
    }

    #[test]
    fn velocities_are_written_for_each_change_of_cdp() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("v.bin");
        let stage = format!("sunmo cdp=1,40 tnmo=0 vnmo=1000 tnmo=0 vnmo=2000 voutfile={}", path.display());
        build(&stage).unwrap().run(shot()).unwrap();
        let velocities: Vec<f32> = bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap());
        assert_eq!((velocities.len(), velocities[0], velocities[39 * 700]), (40 * 700, 2000.0, 1000.0));
    }

    #[test]
    fn lists_that_do_not_pair_up_are_refused() {
        for (stage, cause) in [
            ("sunmo tnmo=0,1 vnmo=1500", "tnmo= has 2 values and vnmo= has 1"),
            ("sunmo vnmo=1500,1600", "tnmo= has 1 values"),
            ("sunmo cdp=1,2 tnmo=0 vnmo=1500", "cdp= has 2 values"),
            ("sunmo vnmo=1500 vnmo=1600", "Say with cdp="),
            ("sunmo cdp=4 tnmo=1,1 vnmo=1,2", "at cdp=4, tnmo= must increase"),
            ("sunmo vnmo=0", "must be positive"),
        ] {
            let error = build(stage).err().unwrap().to_string();
            assert!(error.contains(cause), "{stage}: {error}");
        }
    }
}
