//! Traces side by side, one in each lane of a vector, for work that cannot be vectorised along time.
//!
//! Lanes never meet, so a trace's result does not depend on its neighbours or on which lane it is in.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::{Batch, Header, Result, TraceMut};

/// How many traces lie side by side.
pub const LANES: usize = 16;

/// One sample of each trace, on a cache line of its own.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [f32; LANES]);

impl Row {
    #[inline(always)]
    pub fn vector<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    /// The lanes from `first` that fill one of the CPU's registers.
    #[inline(always)]
    pub fn part<S: Simd>(&self, simd: S, first: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[first..][..S::f32s::LEN])
    }

    #[inline(always)]
    pub fn set_part<S: Simd>(&mut self, first: usize, values: S::f32s) {
        values.store_slice(&mut self.0[first..][..S::f32s::LEN]);
    }
}

/// Floats that start on a cache line, so that whole vectors of them never straddle two.
#[derive(Clone, Default)]
pub struct Aligned(Vec<Row>);

impl Aligned {
    /// At least `count` zeros.
    pub fn zeros(count: usize) -> Self {
        Self(vec![Row::default(); count.div_ceil(LANES)])
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        cast_slice_mut(&mut self.0)
    }
}

/// Which traces may share a group.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Any in the batch.
    Any,
    /// Only neighbours, and the groups come in the order of the stream.
    Kept,
}

/// Gives `work` the traces in groups of up to [`LANES`] that need the same `design`.
pub fn each_group<D: Copy + Ord>(
    batch: &mut Batch,
    order: Order,
    mut design: impl FnMut(&Header) -> Result<D>,
    mut work: impl FnMut(D, &mut [TraceMut]) -> Result<()>,
) -> Result<()> {
    let mut designed = Vec::with_capacity(batch.len());
    for trace in batch.iter_mut() {
        designed.push((design(trace.header).map_err(|error| error.at(trace.place))?, trace));
    }
    if order == Order::Any {
        designed.sort_by_key(|&(design, _)| design);
    }
    let (designs, mut traces): (Vec<D>, Vec<TraceMut>) = designed.into_iter().unzip();
    let mut first = 0;
    for alike in designs.chunk_by(D::eq).flat_map(|run| run.chunks(LANES)) {
        let group = &mut traces[first..][..alike.len()];
        work(alike[0], group).map_err(|error| error.at(group[0].place))?;
        first += alike.len();
    }
    Ok(())
}

/// Sets a row for each sample. Spare lanes repeat the last trace.
pub fn load(traces: &[TraceMut], rows: &mut [Row]) {
    let lanes: [_; LANES] =
        std::array::from_fn(|lane| traces[lane.min(traces.len() - 1)].samples.as_chunks::<LANES>());
    let (squares, rest) = rows.as_chunks_mut::<LANES>();
    dispatch!(Level::new(), simd => {
        for (index, square) in squares.iter_mut().enumerate() {
            let mut vectors = [f32x16::splat(simd, 0.0); LANES];
            for lane in 0..LANES {
                vectors[lane] = f32x16::load_array_ref(simd, &lanes[lane].0[index]);
            }
            let vectors = transpose(vectors);
            for row in 0..LANES {
                vectors[row].store_array(&mut square[row].0);
            }
        }
    });
    for (index, row) in rest.iter_mut().enumerate() {
        row.0 = std::array::from_fn(|lane| lanes[lane].1[index]);
    }
}

/// The reverse of [`load`], for the lanes that are `wanted`.
pub fn store(rows: &[Row], traces: &mut [TraceMut], wanted: [bool; LANES]) {
    let mut traces = traces.iter_mut();
    let mut lanes = wanted.map(|wanted| {
        traces
            .next()
            .filter(|_| wanted)
            .map(|trace| &mut *trace.samples)
            .unwrap_or_default()
            .as_chunks_mut::<LANES>()
    });
    let (squares, rest) = rows.as_chunks::<LANES>();
    dispatch!(Level::new(), simd => {
        for (index, square) in squares.iter().enumerate() {
            let mut vectors = [f32x16::splat(simd, 0.0); LANES];
            for row in 0..LANES {
                vectors[row] = square[row].vector(simd);
            }
            let vectors = transpose(vectors);
            for lane in 0..LANES {
                if let Some(samples) = lanes[lane].0.get_mut(index) {
                    vectors[lane].store_array(samples);
                }
            }
        }
    });
    for (lane, (_, samples)) in lanes.iter_mut().enumerate() {
        samples.iter_mut().zip(rest).for_each(|(sample, row)| *sample = row.0[lane]);
    }
}

/// A perfect shuffle turns an element's 8-bit index by one bit, so four of them swap its row and column.
#[inline(always)]
fn transpose<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    #[inline(always)]
    fn shuffle<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
        let mut shuffled = square;
        for row in 0..LANES / 2 {
            (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
        }
        shuffled
    }
    shuffle(shuffle(shuffle(shuffle(square))))
}

/// [`correlate`] makes up to this many sums at once, which hides the latency of each and shares their loads.
pub const BLOCK: usize = 8;

/// Sets `sums[k]` to `starts[k]`, if there is one, plus the sum over `i` of `weights[i] * signal[i + k]`.
///
/// The length of `sums` is a multiple of half a [`BLOCK`], and `signal` is as long as it and `weights` together.
pub fn correlate(weights: &[Row], signal: &[Row], starts: &[Row], sums: &mut [Row]) {
    let (blocks, rest) = sums.as_chunks_mut::<BLOCK>();
    dispatch!(Level::new(), simd => {
        let mut done = 0;
        for sums in blocks {
            correlate_block(simd, weights, &signal[done..], starts.get(done..), sums);
            done += BLOCK;
        }
        if let Some(sums) = rest.first_chunk_mut::<{ BLOCK / 2 }>() {
            correlate_block(simd, weights, &signal[done..], starts.get(done..), sums);
        }
    });
}

#[inline(always)]
fn correlate_block<S: Simd, const N: usize>(
    simd: S,
    weights: &[Row],
    signal: &[Row],
    starts: Option<&[Row]>,
    sums: &mut [Row; N],
) {
    let (eights, rest) = weights.as_chunks::<8>();
    for first in (0..LANES).step_by(S::f32s::LEN) {
        let mut totals = [S::f32s::splat(simd, 0.0); N];
        if let Some(starts) = starts.and_then(<[Row]>::first_chunk::<N>) {
            for lag in 0..N {
                totals[lag] = starts[lag].part(simd, first);
            }
        }
        let mut signal = signal;
        macro_rules! add {
            ($weight:expr, $rows:expr) => {{
                let (weight, rows) = ($weight.part(simd, first), &$rows[..N]);
                for lag in 0..N {
                    totals[lag] = weight.mul_add(rows[lag].part(simd, first), totals[lag]);
                }
            }};
        }
        for eight in eights {
            let reach = &signal[..N + 8];
            // Written out, so that each row is loaded once for all eight.
            macro_rules! taps {
                ($($tap:literal)*) => { $(add!(eight[$tap], reach[$tap..]);)* };
            }
            taps!(0 1 2 3 4 5 6 7);
            signal = &signal[8..];
        }
        for (tap, weight) in rest.iter().enumerate() {
            add!(weight, signal[tap..]);
        }
        for lag in 0..N {
            sums[lag].set_part::<S>(first, totals[lag]);
        }
    }
}
