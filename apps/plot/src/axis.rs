//! Axes, and where their ticks go.

use std::ops::Range;

pub struct Axis {
    pub name: String,
    /// From left to right, or from bottom to top.
    pub values: Range<f64>,
    /// If there are any, `values` counts columns, and these are their labels.
    labels: Vec<f64>,
    /// Whether only whole values mean anything.
    whole: bool,
}

impl Axis {
    pub fn linear(name: &str, values: Range<f64>) -> Self {
        Self { name: name.into(), values, labels: Vec::new(), whole: false }
    }

    /// The same axis, with ticks at whole numbers only.
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    /// The axis of columns of equal width with these values. It has round labels if they are evenly spaced.
    pub fn of_columns(name: &str, labels: Vec<f64>) -> Self {
        let (first, count) = (labels[0], labels.len() as f64);
        let step = (labels[labels.len() - 1] - first) / (count - 1.0);
        let tolerance = step.abs() * (count / 200.0).max(0.4);
        let is_near = |(index, label): (usize, &f64)| (label - first - index as f64 * step).abs() < tolerance;
        if labels.iter().enumerate().all(is_near) {
            let whole = labels.iter().all(|label| label.fract() == 0.0);
            return Self { whole, ..Self::linear(name, first - step / 2.0..first + (count - 0.5) * step) };
        }
        Self { labels, ..Self::linear(name, -0.5..count - 0.5).whole() }
    }

    /// Round values that part the axis into `most` steps or fewer, each with its pixel along that `length`.
    pub fn ticks(&self, most: u32, length: u32) -> Vec<(u32, String)> {
        let Range { start, end } = self.values;
        let (low, high) = (start.min(end), start.max(end));
        let least = ((high - low) / f64::from(most)).max(if self.whole { 1.0 } else { 0.0 });
        let decade = 10f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|multiple| multiple * decade);
        let Some(step) = steps.into_iter().find(|&step| step >= least && step.is_normal()) else {
            return Vec::new();
        };
        // The slack keeps a tick that lies on an end, but for rounding.
        let (first, last) = ((low / step - 1e-6).ceil(), (high / step + 1e-6).floor());
        let multiples =
            (0..=most).map(|index| first + f64::from(index)).take_while(|&multiple| multiple <= last);
        let tick = |value: f64| {
            let pixel = (((value - start) / (end - start) * f64::from(length)) as u32).min(length - 1);
            let text = match self.labels.get(value as usize) {
                Some(&label) if label.fract() == 0.0 => label.to_string(),
                Some(&label) => (label as f32).to_string(),
                None => number(value, step),
            };
            (pixel, text)
        };
        multiples.map(|multiple| tick(multiple * step)).collect()
    }
}

/// A multiple of `step`, with as many digits as that calls for.
fn number(value: f64, step: f64) -> String {
    let power = |number: f64| (number.abs().log10() + 1e-9).floor() as i32;
    match power(step) {
        _ if value == 0.0 => "0".into(),
        last @ -4..=8 => format!("{value:.*}", (-last).max(0) as usize),
        last => format!("{value:.*e}", (power(value) - last).max(0) as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(axis: &Axis) -> String {
        Vec::from_iter(axis.ticks(4, 100).into_iter().map(|(_, text)| text)).join(" ")
    }

    #[test]
    fn ticks_are_round_at_any_magnitude_and_in_either_direction() {
        assert_eq!(Axis::linear("", 0.6..0.0).ticks(3, 100)[..2], [(99, "0".into()), (66, "0.2".into())]);
        assert_eq!(texts(&Axis::linear("", -3e-22..3e-22)), "-2e-22 0 2e-22");
        assert_eq!(texts(&Axis::linear("", 0.0..1.05).whole()), "0 1");
        assert_eq!(texts(&Axis::linear("", 0.0..f64::INFINITY)), "");
    }

    #[test]
    fn uneven_columns_are_labelled_with_their_own_values() {
        assert_eq!(texts(&Axis::of_columns("", vec![110.0, 135.0, 160.0, 185.0])), "100 150");
        assert_eq!(texts(&Axis::of_columns("", vec![7.0, 3.0, 90.0])), "7 3 90");
    }
}
