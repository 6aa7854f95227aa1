//! Synthetic surveys, in which any trace can be made without those before it.

use std::f32::consts::PI;

use crate::dsp::vectorised;
use crate::{Batch, Header, Key, Result, require};

/// The flat reflectors of [`Signal::Reflections`]: zero-offset time in seconds, velocity and amplitude.
pub const REFLECTORS: [(f32, f32, f32); 5] =
    [(0.6, 1600.0, 1.0), (1.2, 1800.0, 0.9), (2.0, 2100.0, -0.8), (2.8, 2400.0, 0.7), (4.0, 2800.0, 0.6)];

/// The peak frequency of the Ricker wavelet, in hertz.
const PEAK_FREQUENCY: f32 = 25.0;
/// The largest noise sample beside reflections.
const NOISE_LEVEL: f32 = 0.2;
/// The distance between shots, and between channels, in metres.
const SPACING: f64 = 25.0;
const NEAR_OFFSET: f64 = 100.0;

/// What the samples hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signal {
    /// White noise between -1 and 1.
    #[default]
    Noise,
    /// The [`REFLECTORS`], in weak noise.
    Reflections,
}

/// An end-on 2-D line in shot order. The default is the benchmark's, of 767 MB.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The number of shots.
    pub shots: u32,
    /// The traces in each shot.
    pub channels: u32,
    /// The samples in each trace.
    pub ns: usize,
    /// The sample interval in microseconds.
    pub dt: u16,
    /// What the samples hold.
    pub signal: Signal,
    /// Picks the noise.
    pub seed: u64,
}

impl Default for Survey {
    fn default() -> Self {
        Self { shots: 512, channels: 240, ns: 1500, dt: 4000, signal: Signal::Noise, seed: 1 }
    }
}

impl Survey {
    /// The number of traces.
    pub fn traces(&self) -> u64 {
        u64::from(self.shots) * u64::from(self.channels)
    }

    /// Refuses a survey whose headers would not fit their fields.
    pub fn check(&self) -> Result<()> {
        require!(
            self.traces() > 0 && self.ns > 0 && self.dt > 0,
            "shots, channels, samples and dt must be positive"
        );
        [u64::from(self.channels) - 1, self.traces() - u64::from(self.channels), self.traces() - 1]
            .into_iter()
            .try_for_each(|place| self.header(place).map(drop))
    }

    /// Sets `batch` to the traces at `places`, of a survey that passed [`Survey::check`].
    pub fn fill(&self, places: impl IntoIterator<Item = u64>, batch: &mut Batch) {
        batch.reset(self.ns, places);
        for trace in batch.iter_mut() {
            *trace.header = self.header(trace.place).expect("the survey was checked");
            let level = if self.signal == Signal::Noise { 1.0 } else { NOISE_LEVEL };
            noise(self.seed, trace.place, level, trace.samples);
            if self.signal == Signal::Reflections {
                add_reflections(
                    trace.header.get(Key::OFFSET) as f32,
                    f32::from(self.dt) / 1e6,
                    trace.samples,
                );
            }
        }
    }

    /// The header of the trace at `place`.
    pub fn header(&self, place: u64) -> Result<Header> {
        let channels = u64::from(self.channels);
        let (shot, channel) = ((place / channels) as f64, (place % channels) as f64);
        let (source, offset) = (SPACING * shot, NEAR_OFFSET + SPACING * channel);
        let mut header = Header::default();
        header.number(Key::TRACL, place);
        header.number(Key::TRACR, place);
        for (key, value) in [
            (Key::FLDR, shot + 1.0),
            (Key::TRACF, channel + 1.0),
            (Key::EP, shot + 1.0),
            (Key::CDP, channels as f64 + 2.0 * shot - channel),
            (Key::TRID, 1.0),
            (Key::OFFSET, offset),
            (Key::SX, source),
            (Key::GX, source - offset),
            (Key::NS, self.ns as f64),
            (Key::DT, self.dt.into()),
        ] {
            header.set(key, value)?;
        }
        Ok(header)
    }
}

/// Each sample is a hash of its seed, trace and index, which is what makes traces independent.
fn noise(seed: u64, place: u64, level: f32, samples: &mut [f32]) {
    #[inline(always)]
    fn mix(value: u32) -> u32 {
        let value = (value ^ (value >> 16)).wrapping_mul(0x85eb_ca6b);
        let value = (value ^ (value >> 13)).wrapping_mul(0xc2b2_ae35);
        value ^ (value >> 16)
    }
    let key = [seed, seed >> 32, place, place >> 32].into_iter().fold(1, |key, part| mix(key ^ part as u32));
    vectorised(
        #[inline(always)]
        || {
            for (index, sample) in samples.iter_mut().enumerate() {
                *sample = mix(key ^ mix(index as u32)) as i32 as f32 * (level / i32::MAX as f32);
            }
        },
    );
}

fn add_reflections(offset: f32, dt: f32, samples: &mut [f32]) {
    let reach = 1.5 / PEAK_FREQUENCY;
    for (time, velocity, amplitude) in REFLECTORS {
        let arrival = time.hypot(offset / velocity);
        let (first, last) = (((arrival - reach) / dt) as usize, ((arrival + reach) / dt) as usize);
        for (index, sample) in samples.iter_mut().enumerate().take(last + 1).skip(first) {
            let square = (PI * PEAK_FREQUENCY * (index as f32 * dt - arrival)).powi(2);
            *sample += amplitude * (1.0 - 2.0 * square) * (-square).exp();
        }
    }
}
