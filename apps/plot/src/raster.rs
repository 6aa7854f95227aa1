//! The pixels inside a panel, as rows of RGB from the top.

use std::ops::Range;

use crate::figure::Scale;

/// A wiggle is traced this many times in each row of pixels, which smooths its edges.
pub const SUBROWS: usize = 3;
/// How far a wiggle swings at the clip, in trace spacings.
const SWING: f32 = 1.3;
/// Half the width of a wiggle's line, in pixels.
const PEN: f32 = 0.3;
/// An average of more samples than this would cancel the signal, so the largest stands for them.
const MOST_AVERAGED: f64 = 4.0;

pub type Pixel = [u8; 3];
/// Where there is no value.
pub const BLANK: Pixel = [255; 3];
pub const DARK_BAR: Pixel = [59, 111, 160];
pub const LIGHT_BAR: Pixel = [170, 197, 224];

#[derive(Clone, Copy)]
pub enum Palette {
    Grey,
    RedBlue,
    Heat,
    Counts,
}

impl Palette {
    /// The colour at `share` of the way up the scale.
    pub fn colour(self, share: f64) -> Pixel {
        match self {
            Self::Grey => [(255.0 * (1.0 - share)).round() as u8; 3],
            Self::RedBlue => colorous::RED_BLUE.eval_continuous(1.0 - share).into_array(),
            Self::Heat => colorous::INFERNO.eval_continuous(share).into_array(),
            Self::Counts => colorous::VIRIDIS.eval_continuous(share).into_array(),
        }
    }
}

/// A trace's value in each of `rows` that divide the sample positions `span`. It is NaN beyond the trace.
pub fn resample(samples: &[f32], span: Range<f64>, rows: usize) -> Vec<f32> {
    let (step, last) = ((span.end - span.start) / rows as f64, samples.len() - 1);
    let between = |position: f64| {
        let (index, position) = ((position as usize).min(last), position.max(0.0));
        mix(samples[index], samples[last.min(index + 1)], (position - index as f64) as f32)
    };
    let row = |row: usize| {
        let top = span.start + row as f64 * step;
        if top + step < 0.0 || top > last as f64 + 0.5 {
            f32::NAN
        } else if step > MOST_AVERAGED {
            let covered = &samples[last.min(top as usize)..=last.min((top + step) as usize)];
            covered
                .iter()
                .fold(0.0, |peak: f32, &sample| if sample.abs() > peak.abs() { sample } else { peak })
        } else {
            let parts = step.ceil().max(1.0);
            let part = |part: usize| between(top + (part as f64 + 0.5) * step / parts) / parts as f32;
            (0..parts as usize).map(part).sum()
        }
    };
    (0..rows).map(row).collect()
}

fn mix(a: f32, b: f32, share: f32) -> f32 {
    a * (1.0 - share) + b * share
}

/// Shades `columns`, which have a value for each row. Broad ones blend into each other only if `smooth`.
pub fn density(columns: &[Vec<f32>], [width, height]: [usize; 2], scale: &Scale, smooth: bool) -> Vec<Pixel> {
    let colours: [Pixel; 256] = std::array::from_fn(|level| scale.palette.colour(level as f64 / 255.0));
    let (Range { start: low, end: high }, last) = (&scale.values, columns.len() - 1);
    // Columns of one or two pixels would be visibly uneven if they were not blended.
    let smooth = smooth || width < 3 * columns.len();
    let mut pixels = vec![BLANK; width * height];
    for x in 0..width {
        let position = ((x as f32 + 0.5) * columns.len() as f32 / width as f32 - 0.5).max(0.0);
        let position = if smooth { position } else { position.round() };
        let [left, right] =
            [position.floor(), position.ceil()].map(|index| &columns[last.min(index as usize)]);
        for (y, (&left, &right)) in left.iter().zip(right).enumerate() {
            let value = f64::from(mix(left, right, position.fract()));
            if !value.is_nan() {
                pixels[y * width + x] = colours[usize::from(((value - low) / (high - low) * 256.0) as u8)];
            }
        }
    }
    pixels
}

/// Draws `columns`, which have [`SUBROWS`] values for each row, as curves with their peaks filled.
pub fn wiggle(columns: &[Vec<f32>], [width, height]: [usize; 2], clip: f64) -> Vec<Pixel> {
    let spacing = width as f32 / columns.len() as f32;
    // A few traces have no neighbours to overlap, and must stay inside the frame.
    let swing = spacing * if columns.len() < 8 { 0.48 } else { SWING };
    let mut ink = vec![0f32; width * height];
    for (index, column) in columns.iter().enumerate() {
        let centre = (index as f32 + 0.5) * spacing;
        let reach = |value: f32| centre + swing * (f64::from(value) / clip).clamp(-1.0, 1.0) as f32;
        for (subrow, pair) in column.windows(2).enumerate().filter(|(_, pair)| !(pair[0] + pair[1]).is_nan())
        {
            let (a, b) = (reach(pair[0]), reach(pair[1]));
            let (left, right) = (a.min(b).min(centre) - PEN, a.max(b) + PEN);
            let row = ink[subrow / SUBROWS * width..][..width].iter_mut().enumerate();
            for (x, ink) in row.take(right.ceil() as usize).skip(left as usize) {
                *ink += (right.min(x as f32 + 1.0) - left.max(x as f32)) / SUBROWS as f32;
            }
        }
    }
    ink.into_iter().map(|ink| [(255.0 * (1.0 - ink)) as u8; 3]).collect()
}

/// Draws a bar for each of `ranges`, on a scale from 0 to `top`: dark up to its minimum, and light up to its maximum.
pub fn draw_bars(ranges: &[[f32; 2]], [width, height]: [usize; 2], top: f64) -> Vec<Pixel> {
    let get_pixel = |x: usize, y: usize| {
        let is_covered = |value: f32| f64::from(value) / top * height as f64 > (height - y) as f64 - 0.5;
        match ranges[x * ranges.len() / width].map(is_covered) {
            [true, _] => DARK_BAR,
            [_, true] => LIGHT_BAR,
            _ => BLANK,
        }
    };
    (0..width * height).map(|index| get_pixel(index % width, index / width)).collect()
}
