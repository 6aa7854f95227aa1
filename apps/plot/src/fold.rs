//! Pictures of fold: a chart along one key, or a map over inline and crossline.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use libsu::header::Kind;
use libsu::{Header, Key};

use crate::axis::Axis;
use crate::figure::{Figure, Panel, Scale, panel_height, panel_width};
use crate::places::{self, Places, spread};
use crate::raster::{self, Palette};
use crate::runs::Runs;
use crate::select::caption;
use crate::{Options, Traces, header_at};

/// Up to this many headers are all read.
const MOST_SCANNED: u64 = 1 << 20;
/// Of more, this many are, unless they are sorted.
const PROBES: u64 = 1 << 16;
/// The bars of a chart that is not exact. Each has enough probes to be right to about 7%.
const ROUGH_BARS: u32 = 256;
/// The same along each side of a map, to about 12%.
const ROUGH_CELLS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Exact,
    /// Some gathers are measured exactly.
    SomeGathers,
    /// Some headers are counted, and each stands for this many.
    SomeHeaders(f64),
}

/// The traces that were found with each pair of values. A chart has one key, and 0 for the other.
type Counts = BTreeMap<[i64; 2], u64>;

pub fn figure(traces: &dyn Traces, options: &Options) -> Result<Figure> {
    let window = places::window(traces, options)?;
    let is_map = options.key.is_none() && is_3d(traces, &window)?;
    let key = options.key.unwrap_or(if is_map { Key::ILINE } else { Key::CDP });
    ensure!(key.kind != Kind::F32, "fold is counted by an integer key, which {key} is not");

    let values = options.range.clone().unwrap_or(f64::NEG_INFINITY..=f64::INFINITY);
    let (counts, method) = count(&Runs { traces, key, window }, &values, is_map, options.exact)?;
    ensure!(!counts.is_empty(), "no trace was found with {}", caption(key, &values));

    let size = [panel_width(options.size, 1), panel_height(options.size)];
    let most = match method {
        Method::Exact => size,
        _ => [if is_map { ROUGH_CELLS } else { ROUGH_BARS }; 2],
    };
    let bins = [0, 1].map(|side| Bins::over(counts.keys().map(|values| values[side]), most[side]));
    let grid = compute_fold_ranges(&counts, &bins, method);
    let top = f64::from(grid.iter().flatten().fold(0.0, |top: f32, &[_, max]| top.max(max)));

    let size = size.map(|side| side as usize);
    let (pixels, vertical, scale) = if is_map {
        let scale = Scale { name: "fold", values: 0.0..top, palette: Palette::Counts };
        // A pixel that covers several bins shows an empty one, unless it also covers the maximum of the map.
        let get_fold = |[min, max]: [f32; 2]| if min == 0.0 && f64::from(max) < top { min } else { max };
        let rows = |cells: &Vec<[f32; 2]>| {
            (0..size[1]).rev().map(|row| get_fold(cells[row * cells.len() / size[1]])).collect()
        };
        let columns = Vec::from_iter((0..size[0]).map(|x| rows(&grid[x * grid.len() / size[0]])));
        (raster::density(&columns, size, &scale, false), bins[1].axis(Key::XLINE), Some(scale))
    } else {
        let top = 1.05 * top;
        (raster::draw_bars(&grid.concat(), size, top), Axis::linear("fold", 0.0..top).whole(), None)
    };
    let remark = match method {
        Method::Exact => {
            let (total, greatest) = (counts.values().sum::<u64>(), counts.values().max().unwrap_or(&0));
            format!("{total} traces in {} gathers; greatest fold {greatest}", counts.len())
        }
        Method::SomeGathers => format!("measured at {} gathers; --exact counts them all", counts.len()),
        Method::SomeHeaders(weight) => {
            format!("estimated from 1 header in {weight:.0}; --exact counts them all")
        }
    };
    let legend = if is_map {
        "a pixel shows its bins' maximum, or 0 if one is empty"
    } else {
        "dark: minimum of a bar, light: maximum"
    };
    let has_merged_bins = grid.iter().flatten().any(|[min, max]| min < max);
    let remarks = [remark].into_iter().chain(has_merged_bins.then(|| legend.into())).collect();
    let panel = Panel { caption: String::new(), axis: bins[0].axis(key), pixels };
    Ok(Figure { panels: vec![panel], vertical, scale, remarks })
}

fn is_3d(traces: &dyn Traces, window: &Range<u64>) -> Result<bool> {
    let places = spread(window.end - window.start, 16);
    let headers = places.map(|index| header_at(traces, window.start + index)).collect::<Result<Vec<_>>>()?;
    let varies =
        |key: Key| traces.layout().has(key) && headers.iter().any(|header| !header.same(&headers[0], key));
    Ok(varies(Key::ILINE) && varies(Key::XLINE))
}

fn count(runs: &Runs, values: &RangeInclusive<f64>, is_map: bool, exact: bool) -> Result<(Counts, Method)> {
    let places = Places::allowed(runs.traces, &runs.window, runs.key, std::slice::from_ref(values))?;
    let mut counts = Counts::new();
    let tally = |_, header: &Header| {
        let (value, across) = (header.get(runs.key), if is_map { header.get(Key::XLINE) } else { 0.0 });
        if values.contains(&value) {
            *counts.entry([value as i64, across as i64]).or_default() += 1;
        }
    };
    if exact || places.count() <= MOST_SCANNED {
        places.scan(runs.traces, tally)?;
        Ok((counts, Method::Exact))
    } else if !is_map && runs.traces.sorted_by() == Some(runs.key) {
        Ok((some_gathers(runs, values)?, Method::SomeGathers))
    } else {
        places.probe(runs.traces, PROBES, tally)?;
        Ok((counts, Method::SomeHeaders(places.count() as f64 / PROBES as f64)))
    }
}

/// Measures the gathers at both ends of sorted traces, and at even steps of the key between them.
fn some_gathers(runs: &Runs, values: &RangeInclusive<f64>) -> Result<Counts> {
    let (mut counts, window) = (Counts::new(), runs.within(values)?);
    if window.is_empty() {
        return Ok(counts);
    }
    let mut measure = |place: u64| -> Result<i64> {
        let (value, gather) = (runs.value(place)? as i64, runs.around(place)?);
        counts.insert([value, 0], gather.end - gather.start);
        Ok(value)
    };
    let (first, last) = (measure(window.start)?, measure(window.end - 1)?);
    // Twice as many as there are bars leave no bar out, wherever its edges fall.
    let bins = Bins::new(first.min(last), first.max(last), 1, 2 * ROUGH_BARS);
    for low in (0..bins.count as i64).map(|bin| bins.least + bin * bins.width) {
        let bar = runs.within(&(low as f64..=(low + bins.width - 1).min(bins.greatest) as f64))?;
        if !bar.is_empty() {
            measure(bar.start)?;
        }
    }
    Ok(counts)
}

/// The minimum and maximum fold of the gathers in each cell, by columns. Both are NaN where there are none.
fn compute_fold_ranges(counts: &Counts, bins: &[Bins; 2], method: Method) -> Vec<Vec<[f32; 2]>> {
    let mut cells = vec![vec![Vec::new(); bins[1].count]; bins[0].count];
    for (&[x, y], &count) in counts {
        cells[bins[0].index(x)][bins[1].index(y)].push(count);
    }
    let get_range = |x: usize, y: usize| {
        let (folds, value_count) = (&cells[x][y], bins[0].values_in(x) * bins[1].values_in(y));
        let (Some(&min), Some(&max)) = (folds.iter().min(), folds.iter().max()) else { return [f32::NAN; 2] };
        match method {
            // A sample misses most gathers, so every value that could be one is taken to be.
            Method::SomeHeaders(weight) => {
                [(folds.iter().sum::<u64>() as f64 * weight / value_count) as f32; 2]
            }
            Method::Exact if (folds.len() as f64) < value_count => [0.0, max as f32],
            _ => [min as f32, max as f32],
        }
    };
    (0..bins[0].count).map(|x| (0..bins[1].count).map(|y| get_range(x, y)).collect()).collect()
}

/// Equal bins over the values of a key, each a whole number of the steps in which the key is numbered.
struct Bins {
    least: i64,
    greatest: i64,
    step: i64,
    width: i64,
    count: usize,
}

impl Bins {
    fn over(values: impl Iterator<Item = i64> + Clone, most: u32) -> Self {
        let (least, greatest) = (values.clone().min().unwrap_or(0), values.clone().max().unwrap_or(0));
        let step = values.fold(0, |step, value| gcd(step, value - least));
        Self::new(least, greatest, step.max(1), most)
    }

    fn new(least: i64, greatest: i64, step: i64, most: u32) -> Self {
        let width = step * ((greatest - least) / step / i64::from(most) + 1);
        Self { least, greatest, step, width, count: ((greatest - least) / width + 1) as usize }
    }

    fn index(&self, value: i64) -> usize {
        ((value - self.least) / self.width) as usize
    }

    fn values_in(&self, bin: usize) -> f64 {
        let left = self.greatest + self.step - (self.least + bin as i64 * self.width);
        (left.min(self.width) / self.step) as f64
    }

    fn axis(&self, key: Key) -> Axis {
        let start = self.least as f64 - self.step as f64 / 2.0;
        Axis::linear(key.name, start..start + self.count as f64 * self.width as f64).whole()
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
