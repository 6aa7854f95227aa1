//! Choosing the traces of each panel.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use libsu::Key;

use crate::figure::panel_width;
use crate::places::{self, Places, spread};
use crate::runs::Runs;
use crate::{Options, Style, Traces};

/// The pixels that a wiggle needs.
const WIGGLE_WIDTH: u32 = 7;
/// The least width of a panel that we choose to make.
const PANEL_WIDTH: u32 = 200;
/// The least width of a semblance panel, where that lets all panels be drawn.
const MIN_SEMBLANCE_WIDTH: u32 = 80;
/// Reading a header alone costs about as much as reading this many in a row.
const PROBE_COST: u64 = 16;

/// The traces of one panel.
#[derive(Default)]
pub struct Choice {
    pub caption: String,
    /// As many as there is room for, evenly spread.
    pub places: Vec<u64>,
    /// How many they stand for.
    pub total: u64,
}

impl Choice {
    fn of(span: Range<u64>, most: u64) -> Self {
        let total = span.end - span.start;
        Self {
            caption: String::new(),
            places: spread(total, most).map(|index| span.start + index).collect(),
            total,
        }
    }
}

/// The panels, and a remark if they are our choice and not the user's.
pub fn choose(traces: &dyn Traces, options: &Options) -> Result<(Vec<Choice>, Option<String>)> {
    let window = places::window(traces, options)?;
    let ranges = match (&options.gathers, &options.range) {
        (Some(values), _) => values.iter().map(|&value| value..=value).collect(),
        (None, Some(range)) => vec![range.clone()],
        (None, None) => return overview(traces, options, window),
    };
    let key = match options.key.or(traces.sorted_by()) {
        Some(key) => key,
        None if options.style() == Style::Semblance => Key::CDP,
        None => Runs::grouping(traces, &window, None)?.map_or(Key::CDP, |(runs, _)| runs.key),
    };
    let (runs, most) = (Runs { traces, key, window }, room(options, ranges.len()));
    let mut choices = if traces.sorted_by() == Some(key) {
        ranges.iter().map(|range| Ok(Choice::of(runs.within(range)?, most))).collect::<Result<_>>()?
    } else {
        search(&runs, &ranges, most)?
    };
    for (choice, range) in choices.iter_mut().zip(&ranges) {
        choice.caption = caption(key, range);
        ensure!(choice.total > 0, "no trace has {}. Is --key {key} the right key?", choice.caption);
    }
    Ok((choices, None))
}

/// Names a range of a key's values.
pub fn caption(key: Key, range: &RangeInclusive<f64>) -> String {
    match (*range.start(), *range.end()) {
        (low, high) if low == high => format!("{key} {low}"),
        (f64::NEG_INFINITY, f64::INFINITY) => format!("any {key}"),
        (f64::NEG_INFINITY, high) => format!("{key} up to {high}"),
        (low, f64::INFINITY) => format!("{key} from {low}"),
        (low, high) => format!("{key} {low} to {high}"),
    }
}

/// How many traces each of so many panels can show.
fn room(options: &Options, panels: usize) -> u64 {
    let each = if options.style() == Style::Wiggle { WIGGLE_WIDTH } else { 1 };
    (panel_width(options.size, panels) / each).max(1).into()
}

/// All the traces as one section, or else a few whole gathers: one trace from each of many gathers is just noise.
fn overview(
    traces: &dyn Traces,
    options: &Options,
    window: Range<u64>,
) -> Result<(Vec<Choice>, Option<String>)> {
    let (count, most) = (window.end - window.start, room(options, 1));
    let grouping = match options.style() {
        Style::Semblance => {
            let runs = Runs { traces, key: options.key.unwrap_or(Key::CDP), window: window.clone() };
            Some((runs, room(options, 5)))
        }
        _ if options.traces.is_none() && count > most => Runs::grouping(traces, &window, options.key)?,
        _ => None,
    };
    let Some((runs, size)) = grouping else { return Ok((vec![Choice::of(window, most)], None)) };

    // As many as show every trace, but two for comparison even if they must be thinned.
    let fits = |&panels: &usize| {
        panel_width(options.size, panels) >= PANEL_WIDTH && (panels == 2 || room(options, panels) >= size)
    };
    let panels = (2..).take_while(fits).last().unwrap_or(1) as u64;
    let middle = |part: u64| window.start + count * (2 * part + 1) / (2 * panels);
    let max_panel_count = match options.style() {
        Style::Semblance => {
            (1..).take_while(|&count| panel_width(options.size, count) >= MIN_SEMBLANCE_WIDTH).count()
        }
        _ => panels as usize,
    };
    let mut spans = match runs.list_runs(max_panel_count)? {
        Some(all_spans) => all_spans,
        None => (0..panels).map(|part| runs.around(middle(part))).collect::<Result<_>>()?,
    };
    spans.dedup();
    let most = room(options, spans.len());
    let mut choices = Vec::new();
    for span in spans {
        let value = runs.value(span.start)?;
        choices.push(Choice { caption: caption(runs.key, &(value..=value)), ..Choice::of(span, most) });
    }
    let partial = choices.iter().map(|choice| choice.total).sum::<u64>() < count;
    Ok((choices, partial.then(|| format!("gathers picked from {count} traces"))))
}

/// Looks for the traces in each of `ranges` among those that the index allows, in one pass for all of them.
fn search(runs: &Runs, ranges: &[RangeInclusive<f64>], most: u64) -> Result<Vec<Choice>> {
    let places = Places::allowed(runs.traces, &runs.window, runs.key, ranges)?;
    // Where matches are common, a sample of the headers finds enough of them.
    let mut probes = 4 * most * ranges.len() as u64;
    loop {
        let mut found = vec![Thinned::new(most); ranges.len()];
        let visit = |place, header: &libsu::Header| {
            let wanted =
                found.iter_mut().zip(ranges).filter(|(_, range)| range.contains(&header.get(runs.key)));
            wanted.for_each(|(found, _)| found.push(place));
        };
        if probes * PROBE_COST >= places.count() {
            places.scan(runs.traces, visit)?;
            return Ok(found.iter().map(|found| found.choice(1.0)).collect());
        }
        places.probe(runs.traces, probes, visit)?;
        if found.iter().all(|found| found.seen >= most) {
            return Ok(found
                .iter()
                .map(|found| found.choice(places.count() as f64 / probes as f64))
                .collect());
        }
        probes *= PROBE_COST;
    }
}

/// Every so many of a stream of places, with the step doubled whenever too many are held.
#[derive(Clone)]
struct Thinned {
    kept: Vec<u64>,
    step: u64,
    seen: u64,
    most: u64,
}

impl Thinned {
    fn new(most: u64) -> Self {
        Self { kept: Vec::new(), step: 1, seen: 0, most }
    }

    fn push(&mut self, place: u64) {
        if self.seen.is_multiple_of(self.step) {
            self.kept.push(place);
        }
        self.seen += 1;
        if self.kept.len() as u64 > 16 * self.most {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.step *= 2;
        }
    }

    /// The choice, where each place seen stands for `weight` traces.
    fn choice(&self, weight: f64) -> Choice {
        let places =
            spread(self.kept.len() as u64, self.most).map(|index| self.kept[index as usize]).collect();
        Choice { caption: String::new(), places, total: (self.seen as f64 * weight) as u64 }
    }
}
