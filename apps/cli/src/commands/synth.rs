//! `su-synth`.

use anyhow::Result;
use clap::Parser;
use libsu::synth::{REFLECTORS, Signal, Survey};
use parsu_engine::{Input, Job};

use super::writer::Writer;
use crate::options::{Common, Sink};

/// Make a synthetic 2-D line in shot order, to try things on
///
/// Offsets start at 100 m, and channels and shots are 25 m apart. The default is 767 MB of noise.
#[derive(Debug, Parser)]
#[command(name = "su-synth", before_help = "Example: su-synth line.su --shots 64 --reflections")]
#[command(after_help = format!("The reflections are flattened by: sunmo {}", velocities()))]
pub struct Synth {
    /// The number of shots
    #[arg(long, value_name = "N", default_value_t = Survey::default().shots)]
    shots: u32,
    /// The traces in each shot
    #[arg(long, value_name = "N", default_value_t = Survey::default().channels)]
    channels: u32,
    /// The samples in each trace
    #[arg(long, value_name = "N", default_value_t = Survey::default().ns as u16)]
    ns: u16,
    /// The sample interval
    #[arg(long, value_name = "MICROSECONDS", default_value_t = Survey::default().dt)]
    dt: u16,
    /// Five flat reflectors in weak noise, in place of noise alone
    #[arg(long)]
    reflections: bool,
    /// Picks the noise
    #[arg(long, value_name = "N", default_value_t = Survey::default().seed)]
    seed: u64,
    #[command(flatten)]
    sink: Sink,
}

fn velocities() -> String {
    let list = |values: [f32; 5]| values.map(|value| value.to_string()).join(",");
    format!(
        "tnmo={} vnmo={}",
        list(REFLECTORS.map(|reflector| reflector.0)),
        list(REFLECTORS.map(|reflector| reflector.1))
    )
}

impl Writer for Synth {
    fn sink(&self) -> &Sink {
        &self.sink
    }

    fn job(&self, common: &Common) -> Result<Job> {
        let &Self { shots, channels, ns, dt, seed, .. } = self;
        let signal = if self.reflections { Signal::Reflections } else { Signal::Noise };
        let survey = Survey { shots, channels, ns: ns.into(), dt, signal, seed };
        Ok(self.sink.job(Input::Synthetic(survey), common))
    }
}
