//! Convolution with the trace folded into an odd number of rows, as in the first step of Cooley and Tukey's.
//!
//! The transform down the columns is done here, a vector of them at a time. Its input is real, so half of its
//! output rows will do. `rustfft` transforms those, whose length has all the twos.

use std::array::from_fn;
use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rustfft::FftDirection::{Forward, Inverse};
use rustfft::FftPlanner;

use super::{Circular, Transforms};
use crate::dsp::combine;
use crate::dsp::lanes::{Aligned, LANES, Row};

/// The rows are one and `PAIRS` pairs.
pub struct Folded<const PAIRS: usize> {
    columns: Columns<PAIRS>,
    transforms: Transforms,
    weights: Aligned,
    /// These have room for the last vector of their last row to run over.
    buffers: [Aligned; 2],
}

impl<const PAIRS: usize> Folded<PAIRS> {
    pub fn new(gains: &[f64], planner: &mut FftPlanner<f32>) -> Self {
        let (length, rows) = (2 * (gains.len() - 1), Columns::<PAIRS>::ROWS);
        let width = length / rows;
        let mut weights = Aligned::zeros(length + width);
        for (index, weight) in weights[..length + width].chunks_mut(2).enumerate() {
            let (row, column) = (index / width, index % width);
            let bin = rows * column + row;
            // Each row but the first also stands for its mirror image.
            let count = if row == 0 { 1.0 } else { 2.0 };
            weight.fill((count * gains[bin.min(length - bin)] / length as f64) as f32);
        }
        let buffers = [length + width + 2 * LANES; 2].map(Aligned::zeros);
        Self { columns: Columns::new(width), transforms: Transforms::new(width, planner), weights, buffers }
    }
}

impl<const PAIRS: usize> Circular for Folded<PAIRS> {
    fn filter(&mut self, samples: &mut [f32]) {
        let (columns, [one, other]) = (&self.columns, self.buffers.each_mut().map(|buffer| &mut **buffer));
        let length = Columns::<PAIRS>::ROWS * columns.width;
        let spectrum = ..length + columns.width;
        one[..samples.len()].copy_from_slice(samples);
        one[samples.len()..length].fill(0.0);
        dispatch!(Level::new(), simd => columns.forward(simd, one, other));
        self.transforms.run(Forward, &mut other[spectrum], one);
        combine(&mut one[spectrum], &self.weights, |value, weight| value * weight);
        self.transforms.run(Inverse, &mut one[spectrum], other);
        dispatch!(Level::new(), simd => columns.inverse(simd, other, one));
        samples.copy_from_slice(&one[..samples.len()]);
    }
}

/// The transform down the columns, with its twiddles.
///
/// The last vector of a row runs over into the next ones. Columns are taken from the last, and rows are stored
/// from the first, so whatever it spoils is written afterwards.
struct Columns<const PAIRS: usize> {
    width: usize,
    /// The cosine and sine of each multiple of a turn over the rows.
    roots: Vec<[f32; 2]>,
    /// The same of the twiddles: for each [`LANES`] columns, those of each complex row but the first.
    twiddles: Vec<[[Row; 2]; PAIRS]>,
}

impl<const PAIRS: usize> Columns<PAIRS> {
    const ROWS: usize = 2 * PAIRS + 1;

    fn new(width: usize) -> Self {
        let root = |steps: usize, whole: usize| {
            let (sine, cosine) = (TAU * steps as f64 / whole as f64).sin_cos();
            [cosine as f32, sine as f32]
        };
        let twiddle = |first: usize, row: usize| {
            let lanes: [_; LANES] = from_fn(|lane| root((first + lane) * row, Self::ROWS * width));
            [0, 1].map(|part| Row(lanes.map(|both| both[part])))
        };
        Self {
            width,
            roots: (0..Self::ROWS).map(|step| root(step, Self::ROWS)).collect(),
            twiddles: (0..width)
                .step_by(LANES)
                .map(|first| from_fn(|pair| twiddle(first, pair + 1)))
                .collect(),
        }
    }

    /// Makes the complex rows from the real ones.
    #[inline(always)]
    fn forward<S: Simd>(&self, simd: S, from: &[f32], to: &mut [f32]) {
        let (width, zero) = (self.width, S::f32s::splat(simd, 0.0));
        for column in (0..width).step_by(S::f32s::LEN).rev() {
            let mut pairs = [[zero; 2]; PAIRS];
            for (row, pair) in (1..).zip(&mut pairs) {
                let low = load(simd, from, row * width + column);
                let high = load(simd, from, (Self::ROWS - row) * width + column);
                *pair = [low + high, high - low];
            }
            let (total, pairs) = self.project(simd, load(simd, from, column), pairs);
            store_complex::<S>([total, zero], to, column);
            for (pair, twiddle) in self.twiddles[column / LANES].iter().enumerate() {
                let turned = turn::<S, true>(simd, pairs[pair], twiddle, column % LANES);
                store_complex::<S>(turned, to, (pair + 1) * width + column);
            }
        }
    }

    /// Makes the real rows from the complex ones.
    #[inline(always)]
    fn inverse<S: Simd>(&self, simd: S, from: &[f32], to: &mut [f32]) {
        let width = self.width;
        for column in (0..width).step_by(S::f32s::LEN).rev() {
            let mut pairs = [[S::f32s::splat(simd, 0.0); 2]; PAIRS];
            for (pair, twiddle) in self.twiddles[column / LANES].iter().enumerate() {
                let values = load_complex(simd, from, (pair + 1) * width + column);
                pairs[pair] = turn::<S, false>(simd, values, twiddle, column % LANES);
            }
            let (total, pairs) = self.project(simd, load_complex(simd, from, column)[0], pairs);
            store::<S>(total, to, column);
            for (pair, &[even, odd]) in pairs.iter().enumerate() {
                store::<S>(even - odd, to, (pair + 1) * width + column);
            }
            for (pair, &[even, odd]) in pairs.iter().enumerate().rev() {
                store::<S>(even + odd, to, (Self::ROWS - 1 - pair) * width + column);
            }
        }
    }

    /// The sums that both directions need: of `first` and the even parts on cosines, and of the odd parts on sines.
    #[inline(always)]
    fn project<S: Simd>(
        &self,
        simd: S,
        first: S::f32s,
        pairs: [[S::f32s; 2]; PAIRS],
    ) -> (S::f32s, [[S::f32s; 2]; PAIRS]) {
        let roots = &self.roots[..Self::ROWS];
        let (mut total, mut sums) = (first, [[first, S::f32s::splat(simd, 0.0)]; PAIRS]);
        for (pair, &[even, odd]) in pairs.iter().enumerate() {
            total += even;
            for (row, sum) in sums.iter_mut().enumerate() {
                let [cosine, sine] = roots[(pair + 1) * (row + 1) % Self::ROWS];
                *sum = [even.mul_add(cosine, sum[0]), odd.mul_add(sine, sum[1])];
            }
        }
        (total, sums)
    }
}

#[inline(always)]
fn turn<S: Simd, const CLOCKWISE: bool>(
    simd: S,
    [real, imaginary]: [S::f32s; 2],
    [cosine, sine]: &[Row; 2],
    first: usize,
) -> [S::f32s; 2] {
    let (cosine, sine) = (cosine.part(simd, first), sine.part(simd, first));
    let sine = if CLOCKWISE { -sine } else { sine };
    [real.mul_sub(cosine, imaginary * sine), imaginary.mul_add(cosine, real * sine)]
}

#[inline(always)]
fn load<S: Simd>(simd: S, floats: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &floats[at..][..S::f32s::LEN])
}

#[inline(always)]
fn store<S: Simd>(values: S::f32s, floats: &mut [f32], at: usize) {
    values.store_slice(&mut floats[at..][..S::f32s::LEN]);
}

#[inline(always)]
fn load_complex<S: Simd>(simd: S, floats: &[f32], at: usize) -> [S::f32s; 2] {
    load(simd, floats, 2 * at).deinterleave(load(simd, floats, 2 * at + S::f32s::LEN)).into()
}

#[inline(always)]
fn store_complex<S: Simd>([real, imaginary]: [S::f32s; 2], floats: &mut [f32], at: usize) {
    let (low, high) = real.interleave(imaginary);
    store::<S>(low, floats, 2 * at);
    store::<S>(high, floats, 2 * at + S::f32s::LEN);
}
