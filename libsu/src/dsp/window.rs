//! Sums over a window that slides along a trace.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::lanes::{Aligned, LANES};

/// The vectors that are added to at once, to hide the latency of each.
const CHAINS: usize = 8;
const SPAN: usize = CHAINS * LANES;

/// Values between margins of zeros, and the memory to sum them in.
#[derive(Default)]
pub struct Window {
    /// The values, and then the sums of 4 of them from each place, of 16, and so on.
    levels: Vec<Aligned>,
    sums: Aligned,
    half: usize,
    ns: usize,
}

impl Window {
    /// Room for `ns` values, all of which the caller sets, for windows that reach `half` samples each way.
    pub fn values(&mut self, ns: usize, half: usize) -> &mut [f32] {
        if (ns, half) != (self.ns, self.half) {
            let levels = vec![Aligned::zeros(ns + 4 * half + 2 * SPAN); half.max(1).ilog(4) as usize + 1];
            *self = Self { levels, sums: Aligned::zeros(ns.next_multiple_of(SPAN)), half, ns };
        }
        &mut self.levels[0][half..][..ns]
    }

    /// For each `i`, the sum of the values at `i - half..i + half`.
    ///
    /// A running sum would lose weak values after a strong one, so nothing is ever subtracted: the window is
    /// tiled with partial sums. The widest come first, which keeps most loads within one cache line.
    pub fn sums(&mut self) -> &[f32] {
        for level in 1..self.levels.len() {
            let (narrow, wide) = self.levels.split_at_mut(level);
            let quarters = [0, 1, 2, 3].map(|quarter| &narrow[level - 1][quarter << (2 * (level - 1))..]);
            add(&quarters, &mut wide[0][..(self.half + self.ns).next_multiple_of(SPAN)]);
        }
        // There are at most 7 of the widest, and 3 of each narrower level.
        let (mut tiles, mut count, mut covered) = ([&[][..]; 32], 0, 0);
        for (level, parts) in self.levels.iter().enumerate().rev() {
            while covered + (1 << (2 * level)) <= 2 * self.half {
                tiles[count] = &parts[covered..];
                (count, covered) = (count + 1, covered + (1 << (2 * level)));
            }
        }
        add(&tiles[..count], &mut self.sums);
        &self.sums[..self.ns]
    }

    /// For each `i`, the sum of the values at `i - half..=i + half`, each times its own of `weights`.
    pub fn weighted_sums(&mut self, weights: &[f32]) -> &[f32] {
        dispatch!(Level::new(), simd => weigh(simd, weights, &self.levels[0], &mut self.sums));
        &self.sums[..self.ns]
    }
}

fn add(terms: &[&[f32]], sums: &mut [f32]) {
    dispatch!(Level::new(), simd => add_with(simd, terms, sums));
}

#[inline(always)]
fn add_with<S: Simd>(simd: S, terms: &[&[f32]], sums: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for (block, sums) in sums.chunks_exact_mut(CHAINS * lanes).enumerate() {
        let mut totals = [S::f32s::splat(simd, 0.0); CHAINS];
        for term in terms {
            let term = &term[block * CHAINS * lanes..][..CHAINS * lanes];
            for chain in 0..CHAINS {
                totals[chain] += S::f32s::from_slice(simd, &term[chain * lanes..][..lanes]);
            }
        }
        store::<S>(totals, sums);
    }
}

#[inline(always)]
fn store<S: Simd>(totals: [S::f32s; CHAINS], sums: &mut [f32]) {
    for chain in 0..CHAINS {
        totals[chain].store_slice(&mut sums[chain * S::f32s::LEN..][..S::f32s::LEN]);
    }
}

#[inline(always)]
fn weigh<S: Simd>(simd: S, weights: &[f32], values: &[f32], sums: &mut [f32]) {
    let lanes = S::f32s::LEN;
    // Only CPUs with the widest vectors have the registers to hold values as well as totals.
    let holds = lanes == LANES;
    for (block, sums) in sums.chunks_exact_mut(CHAINS * lanes).enumerate() {
        let mut totals = [S::f32s::splat(simd, 0.0); CHAINS];
        // Weights that lie a vector apart meet the same vectors of values, so each needs only one new load.
        for phase in 0..lanes.min(weights.len()) {
            let values = &values[block * CHAINS * lanes + phase..];
            let mut held = totals;
            for chain in 1..CHAINS {
                held[chain] = S::f32s::from_slice(simd, &values[(chain - 1) * lanes..][..lanes]);
            }
            let mut tap = 0;
            while let Some(&weight) = weights.get(phase + tap) {
                let reach = &values[tap..][..CHAINS * lanes];
                for chain in 0..CHAINS {
                    held[chain] = if holds && chain + 1 < CHAINS {
                        held[chain + 1]
                    } else {
                        S::f32s::from_slice(simd, &reach[chain * lanes..][..lanes])
                    };
                    totals[chain] = held[chain].mul_add(weight, totals[chain]);
                }
                tap += lanes;
            }
        }
        store::<S>(totals, sums);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_of_every_width_hold_what_lies_under_them() {
        let mut window = Window::default();
        let values = Vec::from_iter((0..150).map(|index| (index * index % 17) as f32));
        for half in 1..80 {
            let sum = |at: usize| values[at.saturating_sub(half)..(at + half).min(150)].iter().sum::<f32>();
            let expected = Vec::from_iter((0..150).map(sum));
            window.values(150, half).copy_from_slice(&values);
            assert_eq!(window.sums(), expected);
            assert_eq!(window.weighted_sums(&[vec![1.0; 2 * half], vec![0.0]].concat()), expected);
        }
    }
}
