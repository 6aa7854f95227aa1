//! What to draw, as the command line gives it.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use libsu::Key;

/// More panels than this are too narrow to read.
const MOST_GATHERS: usize = 24;
const SIDES: RangeInclusive<u32> = 400..=8000;

/// The kind of picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Style {
    /// Amplitude as a shade
    Density,
    /// Each trace as a curve, with its peaks filled
    Wiggle,
    /// The output of suvelan, with a panel for each CDP
    Semblance,
    /// The traces in each gather, or in each bin of a 3-D survey
    Fold,
}

/// The shades of a density picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Colours {
    /// Peaks black, troughs white
    #[value(alias = "gray")]
    Grey,
    /// Peaks red, troughs blue
    RedBlue,
}

/// What to draw.
#[derive(Args, Clone, Debug)]
#[group(id = "picture")]
pub struct Options {
    /// The kind of picture [default: density, or semblance with --velocities]
    #[arg(long)]
    pub style: Option<Style>,

    /// The key of --gathers, --range and fold [default: the key that the traces are grouped by, or cdp]
    #[arg(long)]
    pub key: Option<Key>,

    /// Draw these gathers side by side: 600,700,800 or FIRST:LAST:STEP
    #[arg(long, value_name = "VALUES", value_parser = gathers, allow_hyphen_values = true, conflicts_with = "range")]
    pub gathers: Option<Gathers>,

    /// Draw the traces whose key is in this range, as one section. Either end may be left out
    #[arg(long, value_name = "MIN:MAX", value_parser = range, allow_hyphen_values = true)]
    pub range: Option<RangeInclusive<f64>>,

    /// Draw these traces, counted from 1, as one section. `1:` is all of them
    #[arg(long, value_name = "FIRST:LAST", value_parser = range)]
    pub traces: Option<RangeInclusive<f64>>,

    /// Draw these times, in seconds, or these positions where the axis is not time
    #[arg(long, value_name = "MIN:MAX", value_parser = range, allow_hyphen_values = true)]
    pub time: Option<RangeInclusive<f64>>,

    /// The key that labels the traces [default: one that rises or falls steadily]
    #[arg(long, value_name = "KEY")]
    pub label: Option<Key>,

    /// Clip at this percentile of the absolute amplitudes [default: 99, or 100 for semblance]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub perc: Option<f64>,

    /// Clip at this amplitude
    #[arg(long, value_name = "AMPLITUDE", value_parser = positive, conflicts_with = "perc")]
    pub clip: Option<f64>,

    /// The shades of a density picture [default: grey]
    #[arg(long, alias = "colors")]
    pub colours: Option<Colours>,

    /// The fv and dv that suvelan was given [default: the keys f2 and d2, if they are set]
    #[arg(long, value_name = "FV,DV", value_parser = velocities)]
    pub velocities: Option<[f64; 2]>,

    /// Count the fold from every header, however many there are
    #[arg(long)]
    pub exact: bool,

    /// The size of the picture in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size, default_value = "1400x900")]
    pub size: [u32; 2],
}

/// Values of the key. Under this name `clap` takes the list for one argument.
type Gathers = Vec<f64>;

impl Options {
    pub(crate) fn style(&self) -> Style {
        self.style.unwrap_or(if self.velocities.is_some() { Style::Semblance } else { Style::Density })
    }

    /// Refuses options that would do nothing to this style of picture.
    pub(crate) fn check(&self) -> Result<()> {
        use Style::{Density, Fold, Semblance, Wiggle};
        let of_samples = &[Density, Wiggle, Semblance][..];
        let name = |style: &Style| format!("{style:?}").to_lowercase();
        for (option, is_given, styles) in [
            ("--gathers", self.gathers.is_some(), of_samples),
            ("--time", self.time.is_some(), of_samples),
            ("--perc", self.perc.is_some(), of_samples),
            ("--clip", self.clip.is_some(), of_samples),
            ("--label", self.label.is_some(), &[Density, Wiggle]),
            ("--colours", self.colours.is_some(), &[Density]),
            ("--velocities", self.velocities.is_some(), &[Semblance]),
            ("--exact", self.exact, &[Fold]),
        ] {
            ensure!(
                !is_given || styles.contains(&self.style()),
                "{option} is for --style {}, and not for {}",
                Vec::from_iter(styles.iter().map(name)).join(" or "),
                name(&self.style())
            );
        }
        Ok(())
    }
}

fn number(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .with_context(|| format!("'{text}' is not a number"))
}

fn positive(text: &str) -> Result<f64> {
    let value = number(text)?;
    ensure!(value > 0.0, "{text} is not above 0");
    Ok(value)
}

fn percent(text: &str) -> Result<f64> {
    let value = positive(text)?;
    ensure!(value <= 100.0, "a percentile is at most 100");
    Ok(value)
}

fn range(text: &str) -> Result<RangeInclusive<f64>> {
    let (low, high) = text.split_once(':').context("write the two ends with a colon between them")?;
    let end = |text: &str, open: f64| if text.is_empty() { Ok(open) } else { number(text) };
    let range = end(low, f64::NEG_INFINITY)?..=end(high, f64::INFINITY)?;
    ensure!(!range.is_empty(), "the lesser end comes first");
    Ok(range)
}

fn gathers(text: &str) -> Result<Gathers> {
    let mut values = Vec::new();
    for item in text.split(',') {
        let (first, last, step) = match *item.split(':').map(number).collect::<Result<Vec<_>>>()? {
            [only] => (only, only, 1.0),
            [first, last] if first <= last => (first, last, 1.0),
            [first, last, step] if first <= last && step > 0.0 => (first, last, step),
            _ => bail!("'{item}' is not a value or FIRST:LAST:STEP, rising"),
        };
        let steps = (0..=MOST_GATHERS).map(|index| first + index as f64 * step);
        values.extend(steps.take_while(|&value| value <= last));
    }
    ensure!(values.len() <= MOST_GATHERS, "at most {MOST_GATHERS} gathers fit. Give a step, or use --range");
    Ok(values)
}

fn velocities(text: &str) -> Result<[f64; 2]> {
    let (first, step) =
        text.split_once(',').context("write the first velocity and the step, as in 1400,25")?;
    Ok([number(first)?, positive(step)?])
}

fn size(text: &str) -> Result<[u32; 2]> {
    let side = |text: &str| text.parse().ok().filter(|side| SIDES.contains(side));
    let sides = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides
        .with_context(|| format!("write it as 1400x900, each side from {} to {}", SIDES.start(), SIDES.end()))
}
