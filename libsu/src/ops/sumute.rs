//! `sumute`: zeroing samples above, below or along a curve.

use std::f64::consts::PI;
use std::path::PathBuf;

use super::{Description, any_key, sampling};
use crate::dsp::{Curve, nearest};
use crate::operator::{Effects, each_signal};
use crate::params::Params;
use crate::side_file::read_floats;
use crate::{Kernel, Key, KeySet, Operator, Result, TimeAxis, TraceMut, invalid, require};

pub const DESCRIPTION: Description = Description {
    name: "sumute",
    summary: "zero the samples above, below or along a curve",
    example: "sumute xmute=0,3000 tmute=0.1,2 ntaper=10",
    parameters: &[
        ("xmute", "", "positions, as values of key=, in rising or falling order"),
        ("tmute", "", "the time at each, s; for modes 2 and 3, the width of the band"),
        ("twindow", "", "for mode 4, the width of the band at each, s"),
        ("xfile", "", "a file of bare floats, in place of xmute="),
        ("tfile", "", "likewise for tmute="),
        ("twfile", "", "likewise for twindow="),
        ("nmute", "", "how many values to take from each file"),
        ("hmute", "", "a header key that holds the time in ms, in place of the lists"),
        ("key", "offset", "the header key that gives a trace's position"),
        ("ntaper", "0", "samples in the sine-squared ramp beside the mute"),
        ("mode", "0", "mute 0 above the curve, 1 below it, or along 2 a line, 3 a hyperbola, 4 the curve"),
        ("below", "", "an older name for mode="),
        ("linvel", "330", "the velocity of the line or hyperbola"),
        ("tm0", "0", "its time at position 0, s"),
        ("absolute", "1", "0 keeps the sign of the position on the line"),
    ],
    notes: "Times are linear between positions. After the last position they are constant. Before the first, the \
            curve is at the start of the trace, and the band of modes 2 and 3 has no width. Mode 0 sets muts and \
            mode 1 sets mute, in ms. Where trid marks a trace as not in time, d1 and f1 give its depths.",
    build: Mute::build,
};

struct Mute {
    key: Key,
    times: Times,
    shape: Shape,
    taper: Vec<f32>,
    files: Vec<PathBuf>,
}

enum Times {
    Header(Key),
    Picked(Picks),
}

enum Shape {
    Above,
    Below,
    Line { velocity: f32, intercept: f32, absolute: bool },
    Hyperbola { velocity: f32, apex: f32 },
    Band(Picks),
}

/// Values against position. Falling positions are held negated.
struct Picks {
    curve: Curve,
    direction: f32,
    /// The position from which those in `curve` are measured.
    origin: f64,
}

impl Picks {
    /// Reads the positions and one more list, each typed or from its file.
    fn read(params: &Params, names: [&str; 2], files: &mut Vec<PathBuf>) -> Result<Self> {
        let mut list = |[typed, file]: [&str; 2]| -> Result<Vec<f64>> {
            let Some(path) = params.path(file)? else {
                return params.get(typed)?.ok_or_else(|| invalid!("{typed}= or {file}= is required"));
            };
            params.warn_if(true, &[typed], &format!("with {file}="));
            let (mut values, count) = (read_floats(&path)?, params.required("nmute")?);
            require!(
                values.len() >= count,
                "{}: has {} values, but nmute={count}",
                path.display(),
                values.len()
            );
            values.truncate(count);
            if !files.contains(&path) {
                files.push(path);
            }
            Ok(values.into_iter().map(f64::from).collect())
        };
        let (positions, values) = (list(["xmute", "xfile"])?, list(names)?);
        let origin = any_key::choose_origin(&positions);
        let (positions, values) =
            (any_key::subtract_origin(&positions, origin), any_key::subtract_origin(&values, 0.0));
        let direction =
            if positions.is_sorted_by(|a, b| a >= b) && !positions.is_sorted() { -1.0 } else { 1.0 };
        let positions = positions.iter().map(|position| direction * position).collect();
        Ok(Self { curve: Curve::with_steps(("xmute", positions), (names[0], values))?, direction, origin })
    }

    fn convert_position(&self, position: f64) -> f32 {
        self.direction * (position - self.origin) as f32
    }

    fn at(&self, position: f64) -> f32 {
        self.curve.at(self.convert_position(position))
    }

    fn starts_after(&self, position: f64) -> bool {
        self.convert_position(position) < self.curve.picks().0[0]
    }
}

impl Mute {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let mut files = Vec::new();
        let mode: u32 = params.or("below", params.or("mode", 0)?)?;
        let (velocity, intercept) = (params.or("linvel", 330.0)?, params.or("tm0", 0.0)?);
        require!(velocity != 0.0, "linvel= cannot be 0");
        let shape = match mode {
            0 => Shape::Above,
            1 => Shape::Below,
            2 => Shape::Line { velocity, intercept, absolute: params.or("absolute", true)? },
            3 => Shape::Hyperbola { velocity, apex: intercept },
            4 => Shape::Band(Picks::read(params, ["twindow", "twfile"], &mut files)?),
            _ => return Err(invalid!("mode={mode} must be from 0 to 4")),
        };
        let times = match params.get("hmute")? {
            Some(key) => Times::Header(key),
            None => Times::Picked(Picks::read(params, ["tmute", "tfile"], &mut files)?),
        };
        params.warn_if(params.has("below"), &["mode"], "with below=");
        params.warn_if(!matches!(mode, 2 | 3), &["linvel", "tm0"], "outside modes 2 and 3");
        params.warn_if(mode != 2, &["absolute"], "outside mode 2");
        params.warn_if(mode != 4, &["twindow", "twfile"], "outside mode 4");
        params.warn_if(params.has("hmute"), &["tmute", "tfile"], "with hmute=");
        params.warn_if(params.has("hmute") && mode != 4, &["xmute", "xfile"], "with hmute=");
        params.warn_if(params.has("hmute") && mode < 2, &["key"], "with hmute=");
        params.warn_if(files.is_empty(), &["nmute"], "without xfile= or tfile=");

        params.report_su_difference(mode == 4, "mode=4 takes the width of the band at each trace's position");
        params.report_su_difference(
            params.has("hmute") && matches!(mode, 2 | 3),
            "with hmute=, modes 2 and 3 take the distance from key=",
        );

        let length: u16 = params.or("ntaper", 0)?;
        let sines = (1..=length).map(|step| (f64::from(step) * PI / (2.0 * f64::from(length))).sin() as f32);
        let taper = sines.map(|sine| sine * sine).collect();
        Ok(Box::new(Self { key: params.or("key", Key::OFFSET)?, times, shape, taper, files }))
    }

    fn mute(&self, TraceMut { header, samples, .. }: TraceMut) -> Result<()> {
        let axis_header = sampling::get_axis_header(header, self.key)?;
        let TimeAxis { start, dt, ns } = sampling::axis(&axis_header, None)?;
        let convert_to_field = |edge: f32| {
            if sampling::is_timed(&axis_header) {
                axis_header.convert_to_time_unit((edge * 1000.0).into())
            } else {
                edge.into()
            }
        };
        let key_value = header.get(self.key);
        let position = key_value as f32;
        let time = match &self.times {
            Times::Header(key) => Some((header.get_time(*key) / 1e3) as f32),
            Times::Picked(picks) => (!picks.starts_after(key_value)).then(|| picks.at(key_value)),
        };
        let (edge, width) = (time.unwrap_or(start), time.unwrap_or(0.0));
        let (centre, width) = match self.shape {
            Shape::Above => {
                let live = nearest((edge - start) / dt);
                zero(samples, 0, live);
                self.ramp(samples, live, 1, 0);
                return header.set(Key::MUTS, convert_to_field(edge).round());
            }
            Shape::Below => {
                let live = ns as i64 - nearest((start + ns as f32 * dt - edge) / dt).max(0);
                zero(samples, live, ns as i64);
                self.ramp(samples, live - 1, -1, ns as i64 - 1);
                return header.set(Key::MUTE, convert_to_field(edge).round());
            }
            Shape::Line { velocity, intercept, absolute } => {
                (intercept / dt + if absolute { position.abs() } else { position } / velocity / dt, width)
            }
            Shape::Hyperbola { velocity, apex } => ((apex / dt).hypot(position / velocity / dt), width),
            Shape::Band(ref widths) => (edge / dt, widths.at(key_value)),
        };
        let (centre, half) = (nearest(centre - start / dt), nearest(width / dt).max(0) / 2);
        zero(samples, centre - half, centre + half);
        self.ramp(samples, centre - half, -1, 0);
        self.ramp(samples, centre + half, 1, -1);
        Ok(())
    }

    /// Tapers from sample `first` in steps of `step`. As in SU, one end of the trace may be `spared`.
    fn ramp(&self, samples: &mut [f32], first: i64, step: i64, spared: i64) {
        for (weight, index) in self.taper.iter().zip((0..).map(|steps| first + steps * step)) {
            if index != spared && (0..samples.len() as i64).contains(&index) {
                samples[index as usize] *= weight;
            }
        }
    }
}

fn zero(samples: &mut [f32], from: i64, to: i64) {
    let [from, to] = [from, to].map(|index| index.clamp(0, samples.len() as i64) as usize);
    samples[from.min(to)..to].fill(0.0);
}

impl Operator for Mute {
    fn effects(&self) -> Effects {
        let written = match self.shape {
            Shape::Above => Some(Key::MUTS),
            Shape::Below => Some(Key::MUTE),
            _ => None,
        };
        let reads = match self.times {
            Times::Header(key) if written.is_some() => KeySet::of([key]),
            Times::Header(key) => KeySet::of([key, self.key]),
            Times::Picked(_) => KeySet::of([self.key]),
        };
        Effects {
            reads: reads | sampling::get_keys_with(self.key),
            writes: KeySet::of(written),
            reads_files: self.files.clone(),
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        each_signal(|trace| self.mute(trace))
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{assert_refused, floats_file, noise, run, shaped};

    /// The first and last muted sample of traces at offsets 100, 125 and 150.
    fn muted(pipeline: &str) -> Vec<[usize; 2]> {
        let output = run(pipeline, shaped(3, 100, |_| 1.0));
        let ends = |samples: &[f32]| {
            let is_muted = |&sample: &f32| sample == 0.0;
            [samples.iter().position(is_muted).unwrap(), samples.iter().rposition(is_muted).unwrap()]
        };
        output.iter().map(|trace| ends(trace.samples)).collect()
    }

    #[test]
    fn the_edge_follows_the_picks_in_either_order() {
        assert_eq!(muted("sumute xmute=100,150 tmute=0.04,0.12"), [[0, 9], [0, 19], [0, 29]]);
        assert_eq!(muted("sumute xmute=150,100 tmute=0.12,0.04 mode=1"), [[10, 99], [20, 99], [30, 99]]);
    }

    #[test]
    fn the_air_wave_is_muted_at_its_time_whatever_the_delay() {
        let stage = "sumute mode=2 linvel=625 xmute=0 tmute=0.016";
        assert_eq!(muted(stage), [[38, 41], [48, 51], [58, 61]]);
        assert_eq!(muted(&format!("sushw key=delrt a=40 | {stage}")), [[28, 31], [38, 41], [48, 51]]);
    }

    #[test]
    fn a_band_has_the_width_picked_at_its_position() {
        let folder = tempfile::tempdir().unwrap();
        let widths = floats_file(folder.path(), "widths", &[0.016, 0.048, 9.0]);
        let stage = format!("sumute mode=4 xmute=100,150 tmute=0.2,0.2 twfile={widths} nmute=2");
        assert_eq!(muted(&stage), [[48, 51], [46, 53], [44, 55]]);
    }

    #[test]
    fn picks_that_make_no_curve_are_refused() {
        assert_refused(
            &noise(1, 9),
            &[
                ("sumute tmute=1", "xmute= or xfile= is required"),
                ("sumute xmute=1,3,2 tmute=1,1,1", "must increase"),
                ("sumute xmute=1 tmute=40", "trace 1: muts=40000 does not fit"),
            ],
        );
    }
}
