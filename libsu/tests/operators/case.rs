//! A random stage, and traces to run it on.

use std::fmt::Display;
use std::ops::RangeInclusive;

use fastrand::Rng;
use libsu::synth::Survey;
use libsu::{Batch, Header, Key};
use tempfile::TempDir;

use crate::stages;

/// Which cases may be drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those that steer clear of the faults in docs/su-differences.md.
    WhereSuIsRight,
    Everywhere,
}

pub struct Case {
    pub stage: String,
    pub input: Batch,
    /// The relative RMS error that rounding may leave against SU.
    pub tolerance: f64,
    /// Whether SU's first sample is wrong.
    pub skips_first_sample: bool,
    /// The keys to compare with SU's, if the rest of its header is wrong.
    pub only_keys: Option<Vec<Key>>,
    pub folder: TempDir,
    pub reach: Reach,
    pub rng: Rng,
}

impl Case {
    pub fn draw(operator: &str, seed: u64, reach: Reach) -> Self {
        let mut rng = Rng::with_seed(seed);
        let longest = if rng.u8(..4) == 0 { 1600 } else { 260 };
        let survey = Survey {
            shots: rng.u32(1..5),
            channels: rng.u32(3..20),
            ns: rng.usize(40..longest),
            dt: [500, 1000, 2000, 2500, 4000, 8000][rng.usize(..6)],
            seed,
            ..Survey::default()
        };
        let mut input = Batch::default();
        survey.fill(0..survey.traces(), &mut input);
        let delay = [0, 0, 100, 37, -20][rng.usize(..5)];
        for trace in input.iter_mut() {
            for &key in Key::ALL.iter().filter(|&&key| trace.header.get(key) == 0.0).collect::<Vec<_>>() {
                trace.header.set(key, rng.i32(-9..30)).unwrap();
            }
            let offset = trace.header.get(Key::OFFSET) - 200.0;
            for (key, value) in [(Key::DELRT, delay.into()), (Key::OFFSET, offset), (Key::MARK, 0.0)] {
                trace.header.set(key, value).unwrap();
            }
            // Some traces are dead, and some muted.
            let silent = [survey.ns, rng.usize(..survey.ns / 2), 0, 0, 0, 0, 0, 0][rng.usize(..8)];
            trace.samples[..silent].fill(0.0);
        }
        let mut case = Self {
            stage: operator.into(),
            input,
            tolerance: 2e-6,
            skips_first_sample: false,
            only_keys: None,
            folder: tempfile::tempdir().unwrap(),
            reach,
            rng,
        };
        stages::draw(operator, &mut case);
        case
    }

    pub fn ns(&self) -> usize {
        self.input.ns()
    }

    pub fn dt(&self) -> f64 {
        self.input.header(0).get(Key::DT) / 1e6
    }

    pub fn start(&self) -> f64 {
        self.input.header(0).get(Key::DELRT) / 1e3
    }

    pub fn duration(&self) -> f64 {
        self.dt() * self.ns() as f64
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.rng.u32(..cases) == 0
    }

    /// True half the time, if the case may go where SU is wrong.
    pub fn strays(&mut self) -> bool {
        self.reach == Reach::Everywhere && self.one_in(2)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn number(&mut self, range: RangeInclusive<f64>) -> f32 {
        (range.start() + self.rng.f64() * (range.end() - range.start())) as f32
    }

    pub fn numbers(&mut self, count: usize, range: RangeInclusive<f64>) -> Vec<f32> {
        (0..count).map(|_| self.number(range.clone())).collect()
    }

    pub fn rising(&mut self, count: usize, range: RangeInclusive<f64>) -> Vec<f32> {
        let mut numbers = self.numbers(count, range);
        numbers.sort_by(f32::total_cmp);
        numbers
    }

    pub fn give(&mut self, name: &str, value: impl Display) {
        self.stage += &format!(" {name}={value}");
    }

    pub fn give_list(&mut self, name: &str, values: &[impl ToString]) {
        self.give(name, Vec::from_iter(values.iter().map(ToString::to_string)).join(","));
    }

    pub fn give_file(&mut self, name: &str, values: &[f32]) {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytemuck::cast_slice(values)).unwrap();
        self.give(name, path.display());
    }

    /// Gives a number in one case out of `cases`, and says whether it did.
    pub fn maybe(&mut self, cases: u32, name: &str, range: RangeInclusive<f64>) -> bool {
        let value = self.number(range);
        self.one_in(cases).then(|| self.give(name, value)).is_some()
    }

    /// [`Case::maybe`] for whole numbers.
    pub fn maybe_whole(&mut self, cases: u32, name: &str, range: RangeInclusive<i32>) -> bool {
        let value = self.rng.i32(range);
        self.one_in(cases).then(|| self.give(name, value)).is_some()
    }

    /// Sets `key` in every trace.
    pub fn set(&mut self, key: Key, mut value: impl FnMut(&mut Rng, &Header) -> f64) {
        for trace in self.input.iter_mut() {
            trace.header.set(key, value(&mut self.rng, trace.header)).unwrap();
        }
    }

    pub fn fix(&mut self, key: Key, value: f64) {
        self.set(key, |_, _| value);
    }
}
