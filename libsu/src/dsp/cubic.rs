//! Smooth functions through a few picks.

use super::Curve;
use crate::params::Value;
use crate::{Result, invalid};

/// How picks are joined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// By straight lines.
    Linear,
    /// By cubics that never overshoot (Fritsch and Butland's slopes).
    Monotonic,
    /// By cubics that follow the straighter side of each pick (Akima's slopes).
    Akima,
    /// By the natural cubic spline.
    Spline,
}

impl Value for Method {
    fn parse(text: &str) -> Result<Self> {
        [
            ("linear", Self::Linear),
            ("monotonic", Self::Monotonic),
            ("akima", Self::Akima),
            ("spline", Self::Spline),
        ]
        .into_iter()
        .find_map(|(name, method)| (!text.is_empty() && name.starts_with(text)).then_some(method))
        .ok_or_else(|| invalid!("'{text}' is not linear, mono, akima or spline"))
    }
}

/// A function that passes through its picks, and is constant beyond them.
pub struct Smooth {
    curve: Curve,
    /// The slope at each pick, or nothing for straight lines.
    slopes: Vec<f32>,
}

impl Smooth {
    pub fn new(curve: Curve, method: Method) -> Self {
        let (xs, ys) = curve.picks();
        let widths = Vec::from_iter(xs.windows(2).map(|pair| pair[1] - pair[0]));
        let chords =
            Vec::from_iter(ys.windows(2).zip(&widths).map(|(pair, width)| (pair[1] - pair[0]) / width));
        let slopes = match method {
            _ if chords.len() < 2 => Vec::new(),
            Method::Linear => Vec::new(),
            Method::Monotonic => monotonic_slopes(&widths, &chords),
            Method::Akima => akima_slopes(&chords),
            Method::Spline => spline_slopes(&widths, &chords),
        };
        Self { curve, slopes }
    }

    /// The value at `x`: the straight line's, and the bulge that gives the cubic its slopes at both ends.
    pub fn at(&self, x: f32) -> f32 {
        let (xs, ys) = self.curve.picks();
        let (line, right) = (self.curve.at(x), xs.partition_point(|&pick| pick <= x));
        if !(1..self.slopes.len()).contains(&right) {
            return line;
        }
        let (left, width) = (right - 1, xs[right] - xs[right - 1]);
        let (along, chord) = ((x - xs[left]) / width, (ys[right] - ys[left]) / width);
        let bend = (1.0 - along) * (self.slopes[left] - chord) - along * (self.slopes[right] - chord);
        line + width * along * (1.0 - along) * bend
    }
}

fn monotonic_slopes(widths: &[f32], chords: &[f32]) -> Vec<f32> {
    let inner = widths.windows(2).zip(chords.windows(2)).map(|(widths, chords)| {
        let weight = (widths[0] + 2.0 * widths[1]) / (3.0 * (widths[0] + widths[1]));
        if chords[0] * chords[1] > 0.0 {
            1.0 / (weight / chords[0] + (1.0 - weight) / chords[1])
        } else {
            0.0
        }
    });
    [chords[0]].into_iter().chain(inner).chain(chords.last().copied()).collect()
}

fn akima_slopes(chords: &[f32]) -> Vec<f32> {
    let mut extended = chords.to_vec();
    // Two more chords at each end continue the trend there.
    for _ in 0..4 {
        extended.push(2.0 * extended[extended.len() - 1] - extended[extended.len() - 2]);
        extended.reverse();
    }
    let slope = |near: &[f32]| match ((near[1] - near[0]).abs(), (near[3] - near[2]).abs()) {
        (0.0, 0.0) => (near[1] + near[2]) / 2.0,
        (before, after) => (after * near[1] + before * near[2]) / (before + after),
    };
    extended.windows(4).map(slope).collect()
}

/// Equal curvature on both sides of each pick, and none at the ends, is a tridiagonal system in the slopes.
fn spline_slopes(widths: &[f32], chords: &[f32]) -> Vec<f32> {
    let (mut diagonal, mut slopes) = (vec![0.0; widths.len() + 1], vec![0.0; widths.len() + 1]);
    for (left, (width, chord)) in widths.iter().zip(chords).enumerate() {
        diagonal[left] += 2.0 / width;
        slopes[left] += 3.0 * chord / width;
        let eliminated = 1.0 / (width * diagonal[left]);
        diagonal[left + 1] = (2.0 - eliminated) / width;
        slopes[left + 1] = 3.0 * chord / width - eliminated * slopes[left];
    }
    for pick in (0..slopes.len()).rev() {
        let pull = widths.get(pick).map_or(0.0, |width| slopes[pick + 1] / width);
        slopes[pick] = (slopes[pick] - pull) / diagonal[pick];
    }
    slopes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(xs: &[f32], ys: &[f32], method: Method) -> Smooth {
        Smooth::new(Curve::new(("x", xs.to_vec()), ("y", ys.to_vec())).unwrap(), method)
    }

    #[test]
    fn every_method_keeps_a_line_straight_and_is_constant_beyond_it() {
        for method in [Method::Linear, Method::Monotonic, Method::Akima, Method::Spline] {
            let line = through(&[0.0, 1.0, 4.0, 6.0], &[1.0, 3.0, 9.0, 13.0], method);
            for x in [-2.0f32, 0.5, 2.0, 4.0, 5.5, 9.0] {
                assert!((line.at(x) - (1.0 + 2.0 * x.clamp(0.0, 6.0))).abs() < 1e-5, "{method:?} at {x}");
            }
        }
    }

    #[test]
    fn only_the_spline_overshoots_a_step() {
        let beside_step = |method| {
            through(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], method).at(3.5)
        };
        assert_eq!([Method::Monotonic, Method::Akima].map(beside_step), [1.0; 2]);
        assert!(beside_step(Method::Spline) > 1.05);
        assert_eq!(through(&[0.0, 1.0, 2.0], &[0.0, 1.0, 0.0], Method::Spline).at(0.5), 0.6875);
    }
}
