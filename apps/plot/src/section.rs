//! Pictures of the samples themselves: density, wiggle and semblance.

use std::ops::Range;

use anyhow::{Result, ensure};
use libsu::header::{HeaderLayout, Quantity, SampleAxis};
use libsu::{Batch, Key};

use crate::axis::Axis;
use crate::figure::{Figure, Panel, Scale, panel_height, panel_width};
use crate::raster::{self, Palette};
use crate::select::{self, Choice};
use crate::{Colours, Options, Style, Traces};

/// The keys that may label traces, most telling first.
const LABELS: [Key; 5] = [Key::OFFSET, Key::XLINE, Key::ILINE, Key::CDP, Key::TRACF];

pub fn figure(traces: &dyn Traces, options: &Options) -> Result<Figure> {
    ensure!(traces.ns() > 0, "the traces have no samples to draw");
    let (style, layout) = (options.style(), traces.layout());
    let (choices, remark) = select::choose(traces, options)?;
    let mut batches = vec![Batch::default(); choices.len()];
    for (choice, batch) in choices.iter().zip(&mut batches) {
        traces.read(&choice.places, batch)?;
    }

    let vertical = Vertical::of(&batches, layout, options)?;
    let size =
        [panel_width(options.size, choices.len()), panel_height(options.size)].map(|side| side as usize);
    let rows = size[1] * if style == Style::Wiggle { raster::SUBROWS } else { 1 };
    let columns = Vec::from_iter(batches.iter().map(|batch| vertical.columns(batch, rows)));
    let percent = options.perc.unwrap_or(if style == Style::Semblance { 100.0 } else { 99.0 });
    let clip = options.clip.unwrap_or_else(|| percentile(columns.iter().flatten().flatten(), percent));
    let scale = scale(options, clip);

    let panels = choices.iter().zip(&batches).zip(&columns).map(|((choice, batch), columns)| Panel {
        caption: choice.caption.clone(),
        axis: match style {
            Style::Semblance => velocity_axis(choice, batch, layout, options),
            _ => trace_axis(choice, batch, layout, options.label),
        },
        pixels: match &scale {
            Some(scale) => raster::density(columns, size, scale, style == Style::Semblance),
            None => raster::wiggle(columns, size, clip),
        },
    });

    let drawn: usize = batches.iter().map(Batch::len).sum();
    let total: u64 = choices.iter().map(|choice| choice.total).sum();
    let thinned = (total > drawn as u64).then(|| format!("{drawn} of {total} traces drawn"));
    let clipped =
        (options.clip.is_none() && percent < 100.0).then(|| format!("clipped at percentile {percent}"));
    let remarks = [remark, thinned, clipped].into_iter().flatten().collect();
    Ok(Figure { panels: panels.collect(), vertical: vertical.axis(), scale, remarks })
}

fn scale(options: &Options, clip: f64) -> Option<Scale> {
    let (name, low, palette) = match (options.style(), options.colours) {
        (Style::Wiggle, _) => return None,
        (Style::Semblance, _) => ("semblance", 0.0, Palette::Heat),
        (_, Some(Colours::Grey) | None) => ("amplitude", -clip, Palette::Grey),
        (_, Some(Colours::RedBlue)) => ("amplitude", -clip, Palette::RedBlue),
    };
    Some(Scale { name, values: low..clip, palette })
}

/// The amplitude that `percent` of the live ones do not exceed. Counting a mute's zeros would blacken the rest.
fn percentile<'a>(values: impl Iterator<Item = &'a f32>, percent: f64) -> f64 {
    let mut sizes =
        Vec::from_iter(values.map(|value| value.abs()).filter(|&size| size > 0.0 && size.is_finite()));
    let Some(last) = sizes.len().checked_sub(1) else { return 1.0 };
    (*sizes.select_nth_unstable_by((last as f64 * percent / 100.0) as usize, f32::total_cmp).1).into()
}

/// The axis down the picture, on which each trace is placed by its own header.
struct Vertical {
    quantity: Quantity,
    values: Range<f64>,
    layout: HeaderLayout,
}

impl Vertical {
    fn of(batches: &[Batch], layout: HeaderLayout, options: &Options) -> Result<Self> {
        let traces = || batches.iter().flat_map(Batch::iter);
        let first = SampleAxis::from_trace(batches[0].trace(0), layout).quantity;
        let shared = traces().all(|trace| SampleAxis::from_trace(trace, layout).quantity == first);
        let mut vertical =
            Self { quantity: if shared { first } else { Quantity::Index }, values: 0.0..0.0, layout };

        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for trace in traces() {
            let (axis, last) = (vertical.get_axis(trace), (trace.samples.len() - 1) as f64);
            (low, high) = (low.min(axis.start), high.max(axis.at(last.max(0.5))));
        }
        vertical.values =
            options.time.as_ref().map_or(low..high, |time| time.start().max(low)..time.end().min(high));
        ensure!(
            !vertical.values.is_empty(),
            "--time selects nothing of the traces, which run from {low} to {high}"
        );
        Ok(vertical)
    }

    fn get_axis(&self, trace: libsu::Trace) -> SampleAxis {
        if self.quantity == Quantity::Index {
            SampleAxis::INDEX
        } else {
            SampleAxis::from_trace(trace, self.layout)
        }
    }

    /// Each trace's value at each of so many rows.
    fn columns(&self, batch: &Batch, rows: usize) -> Vec<Vec<f32>> {
        let column = |trace: libsu::Trace| {
            let axis = self.get_axis(trace);
            let index = |value: f64| (value - axis.start) / axis.step;
            raster::resample(trace.samples, index(self.values.start)..index(self.values.end), rows)
        };
        batch.iter().map(column).collect()
    }

    fn axis(&self) -> Axis {
        let name = match self.quantity {
            Quantity::Time => "time (s)",
            Quantity::Position => "depth or position",
            Quantity::Index => "sample",
        };
        Axis::linear(name, self.values.end..self.values.start)
    }
}

/// Labels the traces by the user's key, or by one that only rises or only falls, or else by their numbers.
fn trace_axis(choice: &Choice, batch: &Batch, layout: HeaderLayout, label: Option<Key>) -> Axis {
    let values = |key: Key| Vec::from_iter(batch.iter().map(|trace| trace.header.get(key)));
    let is_steady = |&key: &Key| {
        let values = values(key);
        values.first() != values.last() && (values.is_sorted() || values.iter().rev().is_sorted())
    };
    match label.or_else(|| LABELS.into_iter().filter(|&key| layout.has(key)).find(is_steady)) {
        Some(key) => Axis::of_columns(key.name, values(key)),
        None => Axis::of_columns("trace", choice.places.iter().map(|&place| place as f64 + 1.0).collect()),
    }
}

fn velocity_axis(choice: &Choice, batch: &Batch, layout: HeaderLayout, options: &Options) -> Axis {
    let [f2, d2] = [Key::F2, Key::D2].map(|key| batch.trace(0).get_su_header(layout).get(key));
    // SU's suvelan sets neither, and passes on whatever its input had.
    let is_speed = |value: f64| value > 0.0 && (value as f32).is_normal();
    let stated = (is_speed(f2) && is_speed(d2)).then_some([f2, d2]);
    let (name, [first, step]) = match options.velocities.or(stated) {
        Some(velocities) if options.velocities.is_none() => ("velocity (from f2 and d2)", velocities),
        Some(velocities) => ("velocity", velocities),
        None => ("velocity number (see --velocities)", [1.0, 1.0]),
    };
    Axis::linear(name, first - step / 2.0..first + step * (choice.total as f64 - 0.5))
}
