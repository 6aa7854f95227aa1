//! `sustatic`: shifting each trace in time.

use std::path::PathBuf;

use super::Description;
use crate::dsp::Memo;
use crate::dsp::resample::Resampler;
use crate::operator::{Effects, Scope, each_signal};
use crate::params::Params;
use crate::side_file::read_floats;
use crate::{Header, Kernel, Key, KeySet, Operator, Result, invalid, require};

pub const DESCRIPTION: Description = Description {
    name: "sustatic",
    summary: "shift traces by statics from elevations, headers or files",
    example: "sustatic hdrs=1",
    parameters: &[
        ("hdrs", "0", "statics from 0 elevations, 1 headers, 2 files by position, 3 files by fldr and tracf"),
        ("sign", "1", "1 moves events earlier by a positive static, and -1 later"),
        ("v0", "", "the weathering velocity; by default wevel, or v1 where that is zero"),
        ("v1", "", "the velocity below the weathering; by default swevel"),
        ("sou_file", "", "source statics in ms, as bare floats"),
        ("rec_file", "", "receiver statics, likewise"),
        ("ns", "240", "the number of sources; for hdrs=3, the greatest fldr"),
        ("nr", "335", "the number of receivers; for hdrs=3, the greatest tracf"),
        ("no", "96", "for hdrs=2, the traces in each shot"),
    ],
    notes: "hdrs=0: the source static is (sdel - selev + sdepth) / v1, the receiver's is that less sut, and the \
            total is their sum plus (selev - gelev) / v0, with elevations scaled by scalel. hdrs=1: the total is \
            tstat, which is first set to sstat + gstat if it is zero. hdrs=2: trace k of shot s, both from 0, \
            takes source s and receiver s + k. hdrs=3: fldr and tracf index the files, whose first values are for \
            0. All but hdrs=1 add their statics to sstat, gstat and tstat.",
    build: Static::build,
};

const STATICS: [Key; 3] = [Key::SSTAT, Key::GSTAT, Key::TSTAT];

struct Static {
    origin: Origin,
    sign: f32,
}

enum Origin {
    Elevations {
        weathering: Option<f32>,
        below: Option<f32>,
    },
    Headers,
    /// Without the number of `channels` in a shot, headers index the tables.
    Files {
        sources: Table,
        receivers: Table,
        channels: Option<u64>,
    },
}

/// Statics in milliseconds.
struct Table {
    path: PathBuf,
    values: Vec<f32>,
    /// The parameter that limits how many values are used.
    limit: &'static str,
}

impl Table {
    fn read(
        params: &Params,
        file: &str,
        (limit, default): (&'static str, u32),
        extra: usize,
    ) -> Result<Self> {
        let path: PathBuf = params.required(file)?;
        let mut values = read_floats(&path)?;
        values.truncate(params.or(limit, default)? as usize + extra);
        Ok(Self { path, values, limit })
    }

    fn at(&self, index: f64) -> Result<f64> {
        let value = self.values.get(index as usize).filter(|_| index >= 0.0);
        value.map(|&value| value.into()).ok_or_else(|| {
            let (path, count, limit) = (self.path.display(), self.values.len(), self.limit);
            invalid!("it needs static {index}, from 0, but {path} gives {count}. Check the file and {limit}=")
        })
    }
}

impl Static {
    fn build(params: &Params) -> Result<Box<dyn Operator>> {
        let (hdrs, sign): (u32, i32) = (params.or("hdrs", 0)?, params.or("sign", 1)?);
        require!(sign.abs() == 1, "sign={sign} must be 1 or -1");
        params.warn_if(hdrs != 0, &["v0", "v1"], "unless hdrs=0");
        params.warn_if(hdrs < 2, &["sou_file", "rec_file", "ns", "nr"], "unless hdrs=2 or 3");
        params.warn_if(hdrs != 2, &["no"], "unless hdrs=2");
        params.report_su_difference(
            hdrs == 2,
            "hdrs=2 applies the exact static, which SU truncates to seconds",
        );
        params.report_su_difference(
            hdrs == 3,
            "hdrs=3 applies the exact static, which SU truncates to milliseconds",
        );
        let origin = match hdrs {
            0 => Origin::Elevations { weathering: params.positive("v0")?, below: params.positive("v1")? },
            1 => Origin::Headers,
            2 | 3 => Origin::Files {
                sources: Table::read(params, "sou_file", ("ns", 240), usize::from(hdrs == 3))?,
                receivers: Table::read(params, "rec_file", ("nr", 335), usize::from(hdrs == 3))?,
                channels: (hdrs == 2).then_some(params.positive("no")?.unwrap_or(96)),
            },
            _ => return Err(invalid!("hdrs={hdrs} must be from 0 to 3")),
        };
        Ok(Box::new(Self { origin, sign: sign as f32 }))
    }

    /// Records the trace's statics in its header, and returns the total in seconds.
    fn record(&self, place: u64, header: &mut Header) -> Result<f32> {
        let milliseconds = match &self.origin {
            Origin::Headers => {
                if header.get(Key::TSTAT) == 0.0 {
                    header.set(Key::TSTAT, header.get(Key::SSTAT) + header.get(Key::GSTAT))?;
                }
                return Ok((header.get_time(Key::TSTAT) / 1e3) as f32);
            }
            Origin::Elevations { weathering, below } => {
                field_statics(header, *weathering, *below)?.map(|seconds| 1e3 * f64::from(seconds))
            }
            Origin::Files { sources, receivers, channels } => {
                let (source, receiver) = match channels {
                    Some(channels) => {
                        ((place / channels) as f64, (place / channels + place % channels) as f64)
                    }
                    None => (header.get(Key::FLDR), header.get(Key::TRACF)),
                };
                let (source, receiver) = (sources.at(source)?, receivers.at(receiver)?);
                [source, receiver, source + receiver]
            }
        };
        for (key, added) in STATICS.into_iter().zip(milliseconds) {
            header.set(key, header.get(key) + header.convert_to_time_unit(added))?;
        }
        Ok((milliseconds[2] / 1e3) as f32)
    }
}

/// The source, receiver and total static, in seconds.
fn field_statics(header: &Header, weathering: Option<f32>, below: Option<f32>) -> Result<[f32; 3]> {
    let get = |key| header.get(key);
    let below = below.unwrap_or(get(Key::SWEVEL) as f32);
    require!(
        below > 0.0,
        "swevel={below} is no velocity. Give v1=, or hdrs=1 to use statics from the headers"
    );
    let weathering =
        weathering.unwrap_or(if get(Key::WEVEL) == 0.0 { below } else { get(Key::WEVEL) as f32 });
    let decades = (get(Key::SCALEL).abs() as u32).max(1).ilog10();
    let scale = 10f64.powf(f64::from(decades).copysign(get(Key::SCALEL))) as f32;

    let source = scale * (get(Key::SDEL) - get(Key::SELEV) + get(Key::SDEPTH)) as f32 / below;
    let receiver = (f64::from(source) - header.get_time(Key::SUT) / 1e3) as f32;
    Ok([
        source,
        receiver,
        source + receiver + scale * (get(Key::SELEV) - get(Key::GELEV)) as f32 / weathering,
    ])
}

impl Operator for Static {
    fn effects(&self) -> Effects {
        let statics = KeySet::of(STATICS);
        let mut effects = Effects { reads: statics, writes: statics, ..Effects::default() };
        match &self.origin {
            Origin::Headers => effects.writes = KeySet::of([Key::TSTAT]),
            Origin::Elevations { weathering, below } => {
                let velocities = [(weathering, Key::WEVEL), (below, Key::SWEVEL)];
                effects.reads = statics
                    | KeySet::of([Key::SCALEL, Key::SDEL, Key::SELEV, Key::SDEPTH, Key::GELEV, Key::SUT])
                    | KeySet::of(velocities.iter().filter(|(given, _)| given.is_none()).map(|&(_, key)| key));
            }
            Origin::Files { sources, receivers, channels } => {
                effects.reads_files = vec![sources.path.clone(), receivers.path.clone()];
                match channels {
                    Some(_) => effects.scope = Scope::Place,
                    None => effects.reads = statics | KeySet::of([Key::FLDR, Key::TRACF]),
                }
            }
        }
        effects
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        let (mut resampler, mut aimed) = (Resampler::default(), Memo::default());
        each_signal(move |trace| {
            let axis = trace.header.time_axis()?;
            let shift = self.sign * self.record(trace.place, trace.header)?;
            aimed.get((axis, shift), || {
                let times = (0..axis.ns as i32).map(|index| axis.start + index as f32 * axis.dt + shift);
                resampler.aim(axis, axis.ns, times);
                Ok(())
            })?;
            resampler.load(trace.samples);
            resampler.read(trace.samples);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Key;
    use crate::ops::testing::{assert_refused, floats_file, noise, peak, run, shaped, values};

    /// Where a spike at sample 50 of four traces ends up, and their total statics.
    fn shifted(pipeline: &str) -> (Vec<usize>, Vec<f64>) {
        let output = run(pipeline, shaped(4, 100, |index| f32::from(index == 50)));
        (output.iter().map(|trace| peak(trace.samples)).collect(), values(&output, Key::TSTAT))
    }

    #[test]
    fn a_positive_static_moves_events_earlier() {
        assert_eq!(shifted("sushw key=gstat b=8 | sustatic hdrs=1").0, [50, 48, 46, 44]);
        assert_eq!(shifted("sushw key=tstat b=8 | sustatic hdrs=1 sign=-1").0, [50, 52, 54, 56]);
    }

    #[test]
    fn elevations_without_a_scale_are_taken_as_they_stand() {
        assert_eq!(shifted("sushw key=gelev a=-64 | sustatic v1=512"), (vec![19; 4], vec![125.0; 4]));
    }

    #[test]
    fn statics_from_files_are_in_milliseconds() {
        let folder = tempfile::tempdir().unwrap();
        let sources = floats_file(folder.path(), "sources", &[0.0, 40.0]);
        let receivers = floats_file(folder.path(), "receivers", &[0.0, 4.0, 8.0, 12.0, 16.0]);
        let stage = format!("sustatic sou_file={sources} rec_file={receivers}");
        assert_eq!(
            shifted(&format!("{stage} hdrs=2 no=2")),
            (vec![50, 49, 39, 38], vec![0.0, 4.0, 44.0, 48.0])
        );
        assert_eq!(shifted(&format!("{stage} hdrs=3 ns=1 nr=4")).0, [39, 38, 37, 36]);
        assert_refused(
            &noise(5, 9),
            &[(&format!("{stage} hdrs=3"), "trace 5: it needs static 5"), ("sustatic", "trace 1: swevel=0")],
        );
    }
}
