//! Automatic gain control.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use crate::dsp::lanes::LANES;
use crate::dsp::window::Window;
use crate::dsp::{combine, nearest};
use crate::{Result, require};

/// The Gaussian is `exp(-x²)`, and the window ends at this `x`, where it has fallen to 5e-7.
const GAUSSIAN_REACH: f32 = 3.809_023_1;

/// How a window weighs its samples.
#[derive(Clone, Copy)]
pub enum Taper {
    Box,
    Gaussian,
}

/// Half the samples in a window of `seconds`.
pub fn half_window(seconds: f32, dt: f32, ns: usize) -> Result<usize> {
    let length = nearest(seconds / dt);
    require!(
        (2..=ns as i64).contains(&length),
        "wagc={seconds} is {length} samples, and must be from 2 to the trace's {ns}"
    );
    Ok(length as usize / 2)
}

/// The control for traces of one length.
pub struct Agc {
    taper: Taper,
    half: usize,
    /// The root of what each sample's energy is averaged over.
    counts: Vec<f32>,
    /// The Gaussian's.
    weights: Vec<f32>,
    window: Window,
}

impl Agc {
    pub fn new(taper: Taper, half: usize, ns: usize) -> Self {
        let (half, counts, weights) = match taper {
            Taper::Box => {
                // SU counts one sample too few once the window meets the end, and results depend on that.
                let count = |at: usize| at.min(half) + half.min(ns - 1 - at);
                (half, (0..ns).map(|at| (count(at) as f32).sqrt()).collect(), Vec::new())
            }
            Taper::Gaussian => {
                let weight =
                    |tap: usize| (-(GAUSSIAN_REACH * tap.abs_diff(half) as f32 / half as f32).powi(2)).exp();
                (half - 1, vec![1.0; ns], (1..2 * half).map(weight).collect())
            }
        };
        Self { taper, half, counts, weights, window: Window::default() }
    }

    pub fn apply(&mut self, samples: &mut [f32]) {
        combine(self.window.values(samples.len(), self.half), samples, |_, sample| sample * sample);
        match self.taper {
            Taper::Box => normalise(samples, self.window.sums(), &self.counts),
            Taper::Gaussian => normalise(samples, self.window.weighted_sums(&self.weights), &self.counts),
        }
    }
}

/// Multiplies each sample by its own of `factors`, and divides it by the root of its energy.
fn normalise(samples: &mut [f32], energies: &[f32], factors: &[f32]) {
    let ((whole, rest), mut last) = (samples.as_chunks_mut::<LANES>(), [[0.0; LANES]; 3]);
    let ((energies, last_energies), (factors, last_factors)) = (energies.as_chunks(), factors.as_chunks());
    for (padded, values) in last.iter_mut().zip([rest, last_energies, last_factors]) {
        padded[..values.len()].copy_from_slice(values);
    }
    dispatch!(Level::new(), simd => {
        for (samples, (energies, factors)) in whole.iter_mut().zip(energies.iter().zip(factors)) {
            normalise_row(simd, samples, energies, factors);
        }
        let [samples, energies, factors] = &mut last;
        normalise_row(simd, samples, energies, factors);
    });
    rest.copy_from_slice(&last[0][..rest.len()]);
}

/// A root and a quotient would take most of the kernel's time. Halving the exponent's bits gives the inverse
/// root to 4%, and two steps of higher-order Newton iteration give the rest.
#[inline(always)]
fn normalise_row<S: Simd>(
    simd: S,
    samples: &mut [f32; LANES],
    energies: &[f32; LANES],
    factors: &[f32; LANES],
) {
    let (energy, one) = (f32x16::load_array_ref(simd, energies), f32x16::splat(simd, 1.0));
    let mut root = f32x16::from_bits(u32x16::splat(simd, 0x5f37_5a86) - (energy.to_bits() >> 1));
    for _ in 0..2 {
        let excess = (energy * root).mul_sub(root, one);
        root = (root * excess).mul_add(excess.mul_sub(0.375, 0.5), root);
    }
    // Silence stays silent, and a finite sample is nothing beside an infinite energy.
    let root = (energy.simd_eq(0.0) | energy.simd_eq(f32::INFINITY)).select(f32x16::splat(simd, 0.0), root);
    (f32x16::load_array_ref(simd, samples) * root * f32x16::load_array_ref(simd, factors))
        .store_array(samples);
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{run, shaped};

    #[test]
    fn weak_samples_after_a_strong_arrival_come_up_to_the_same_level() {
        let level = |index: usize| if index < 100 { 1e8 } else { -1e-8 };
        for stage in ["sugain agc=1 wagc=0.2", "sugain gagc=1 wagc=0.2"] {
            let output = run(stage, shaped(1, 400, level));
            let samples = output.trace(0).samples;
            assert!(
                samples[130..370].iter().all(|sample| (sample / samples[50] + 1.0).abs() < 1e-5),
                "{stage}"
            );
        }
    }

    #[test]
    fn the_first_sample_keeps_its_own_sign_and_silence_stays_silent() {
        let output = run("sugain agc=1 wagc=0.032", shaped(1, 40, |index| -f32::from(index == 0)));
        assert_eq!(output.trace(0).samples, [&[-2.0], &[0.0; 39][..]].concat());
    }
}
