//! Pictures of traces as PNG files: sections, gathers, semblance panels and fold.
//!
//! A picture has room for a thousand traces or so, and no more than those are read.

mod axis;
mod canvas;
mod figure;
mod fold;
mod options;
mod places;
mod raster;
mod runs;
mod section;
mod select;
#[cfg(test)]
mod tests;

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use libsu::header::HeaderLayout;
use libsu::{Batch, Header, Key};
pub use options::{Colours, Options, Style};

/// Traces that can be read in any order.
pub trait Traces: Sync {
    /// How many there are.
    fn count(&self) -> u64;

    /// The samples in each.
    fn ns(&self) -> usize;

    /// Sets `into` to the traces at `places`, which ascend.
    fn read(&self, places: &[u64], into: &mut Batch) -> Result<()>;

    /// The headers at `places`. Many calls ask for a single one.
    fn headers(&self, places: Range<u64>) -> Result<Vec<Header>>;

    /// The places that the index cannot rule out for having `key` within `values`.
    fn spans(&self, key: Key, values: RangeInclusive<f64>) -> Result<Vec<Range<u64>>>;

    /// The key by which they are sorted first, up or down.
    fn sorted_by(&self) -> Option<Key>;

    /// Whose keys are in the last bytes of the headers.
    fn layout(&self) -> HeaderLayout {
        HeaderLayout::Su
    }
}

/// Draws the picture that `options` ask for, as a PNG file.
pub fn render(traces: &dyn Traces, options: &Options, title: &str) -> Result<Vec<u8>> {
    options.check()?;
    ensure!(traces.count() > 0, "there are no traces to draw");
    options.key.iter().chain(&options.label).try_for_each(|&key| traces.layout().require(key))?;
    let figure = match options.style() {
        Style::Fold => fold::figure(traces, options)?,
        _ => section::figure(traces, options)?,
    };
    figure.to_png(options.size, title)
}

fn header_at(traces: &dyn Traces, place: u64) -> Result<Header> {
    Ok(traces.headers(place..place + 1)?[0])
}
