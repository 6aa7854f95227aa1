//! Symmetric Toeplitz systems, which least-squares filter design leads to.

use std::ops::{Add, Div, Mul, Sub};

/// Solves `T x = right`, where `T[i][j]` is `row[|i - j|]` and positive definite.
pub fn solve<const N: usize>(row: &[f64; N], right: &[f64; N]) -> [f64; N] {
    levinson(row, right, 1.0).try_into().expect("there is an unknown for each equation")
}

/// [`solve`] by Levinson's recursion, for numbers, or for vectors that hold a system in each lane.
#[inline(always)]
pub(crate) fn levinson<T>(row: &[T], right: &[T], one: T) -> Vec<T>
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    #[expect(clippy::eq_op, reason = "vectors have no constant for zero")]
    let zero = one - one;
    let (mut predictor, mut solution) = (vec![zero; right.len()], vec![zero; right.len()]);
    predictor[0] = one;
    let mut power = row[0];
    for order in 0..right.len() {
        let (mut leak, mut reached) = (zero, zero);
        for tap in 0..order {
            leak = leak + predictor[tap] * row[order - tap];
            reached = reached + solution[tap] * row[order - tap];
        }
        let reflection = leak / power;
        for tap in 0..=order / 2 {
            let (early, late) = (predictor[tap], predictor[order - tap]);
            (predictor[tap], predictor[order - tap]) = (early - reflection * late, late - reflection * early);
        }
        power = power - reflection * leak;

        let step = (right[order] - reached) / power;
        for tap in 0..=order {
            solution[tap] = solution[tap] + step * predictor[order - tap];
        }
    }
    solution
}
