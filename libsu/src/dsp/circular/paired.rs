//! Convolution by one transform of half the length, with the samples paired into complex numbers.
//!
//! Unpacking that transform into the trace's spectrum, scaling it and packing it again come to one step: bin
//! `k` becomes a multiple of itself, plus one of bin `-k` with its parts swapped. Read as floats, those are
//! the array and its reverse.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rustfft::FftDirection::{Forward, Inverse};
use rustfft::FftPlanner;

use super::{Circular, Transforms};
use crate::dsp::lanes::{Aligned, LANES};

pub struct Paired {
    length: usize,
    transforms: Transforms,
    /// The weights of each bin itself, and of its mirror.
    own: Aligned,
    mirrored: Aligned,
    signal: Aligned,
    /// This starts with a margin, for the last vector of mirrored bins to run into.
    spectrum: Aligned,
}

impl Paired {
    pub fn new(gains: &[f64], planner: &mut FftPlanner<f32>) -> Self {
        let bins = gains.len() - 1;
        let length = 2 * bins;
        let [mut own, mut mirrored, signal] = [length; 3].map(Aligned::zeros);
        for bin in 0..bins {
            let (low, high) = (gains[bin] / bins as f64, gains[bins - bin] / bins as f64);
            let (sine, cosine) = (TAU * bin as f64 / length as f64).sin_cos();
            own[2 * bin..][..2].fill(((low + high - (low - high) * sine) / 2.0) as f32);
            mirrored[2 * bin..][..2].fill(((low - high) * cosine / 2.0) as f32);
        }
        let spectrum = Aligned::zeros(LANES + length + 2);
        Self { length, transforms: Transforms::new(bins, planner), own, mirrored, signal, spectrum }
    }
}

impl Circular for Paired {
    fn filter(&mut self, samples: &mut [f32]) {
        let (length, signal, spectrum) = (self.length, &mut *self.signal, &mut *self.spectrum);
        signal[..samples.len()].copy_from_slice(samples);
        signal[samples.len()..].fill(0.0);
        self.transforms.run(Forward, &mut signal[..length], &mut spectrum[LANES..]);
        // The spectrum is periodic, so the mirror of the first bin lies just past the last.
        spectrum.copy_within(LANES..LANES + 2, LANES + length);
        let bins = spectrum[LANES..]
            .as_chunks()
            .0
            .iter()
            .zip(spectrum[..LANES + length + 2].as_rchunks().1.iter().rev());
        let weights = self.own.as_chunks().0.iter().zip(self.mirrored.as_chunks().0);
        dispatch!(Level::new(), simd => {
            let rows = signal.as_chunks_mut().0.iter_mut().zip(bins.zip(weights));
            for (scaled, ((values, mirrors), (own, mirrored))) in rows {
                let echo = f32x16::load_array_ref(simd, mirrors).reverse() * f32x16::load_array_ref(simd, mirrored);
                f32x16::load_array_ref(simd, values).mul_add(f32x16::load_array_ref(simd, own), echo).store_array(scaled);
            }
        });
        self.transforms.run(Inverse, &mut signal[..length], &mut spectrum[LANES..]);
        samples.copy_from_slice(&spectrum[LANES..][..samples.len()]);
    }
}
