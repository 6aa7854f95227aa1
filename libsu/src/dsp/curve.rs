//! A function given by a few picks.

use crate::{Result, require};

/// A function that is linear between its picks and constant beyond them.
#[derive(Clone, Debug)]
pub struct Curve {
    xs: Vec<f32>,
    ys: Vec<f32>,
}

impl Curve {
    /// Takes two lists, each with its parameter's name for messages. The first must increase.
    pub fn new(xs: (&str, Vec<f32>), ys: (&str, Vec<f32>)) -> Result<Self> {
        Self::ordered(f32::lt, xs, ys)
    }

    /// Like [`Curve::new`], but a value that the first list repeats makes a step.
    pub fn with_steps(xs: (&str, Vec<f32>), ys: (&str, Vec<f32>)) -> Result<Self> {
        Self::ordered(f32::le, xs, ys)
    }

    /// Where the picks are, and their values.
    pub fn picks(&self) -> (&[f32], &[f32]) {
        (&self.xs, &self.ys)
    }

    fn ordered(
        in_order: fn(&f32, &f32) -> bool,
        (x_name, xs): (&str, Vec<f32>),
        (y_name, ys): (&str, Vec<f32>),
    ) -> Result<Self> {
        require!(
            xs.len() == ys.len() && !xs.is_empty(),
            "{x_name}= has {} values and {y_name}= has {}. They pair up",
            xs.len(),
            ys.len()
        );
        for pair in xs.windows(2) {
            require!(
                in_order(&pair[0], &pair[1]),
                "{x_name}= must increase, but {} follows {}",
                pair[1],
                pair[0]
            );
        }
        Ok(Self { xs, ys })
    }

    /// The value at `x`.
    pub fn at(&self, x: f32) -> f32 {
        let (xs, ys) = (&self.xs, &self.ys);
        match xs.partition_point(|&pick| pick <= x) {
            0 => ys[0],
            after if after == xs.len() => ys[after - 1],
            after => {
                ys[after - 1]
                    + (x - xs[after - 1]) * (ys[after] - ys[after - 1]) / (xs[after] - xs[after - 1])
            }
        }
    }
}
