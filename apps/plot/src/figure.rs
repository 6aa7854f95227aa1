//! The frame around the pixels: titles, axes and the colour bar.

use std::ops::Range;

use anyhow::Result;

use crate::axis::Axis;
use crate::canvas::{Canvas, Label};
use crate::raster::{Palette, Pixel};

/// The margins around the panels, and the gap between them, in pixels.
const LEFT: u32 = 88;
const RIGHT: u32 = 120;
const TOP: u32 = 86;
const BOTTOM: u32 = 62;
const GAP: u32 = 12;
const BAR_WIDTH: u32 = 16;
const TICK: u32 = 5;
/// The least distance between the ticks of a vertical axis.
const ROW_SPACING: u32 = 50;

/// The width of each of so many panels in a picture of `size`.
pub fn panel_width(size: [u32; 2], panels: usize) -> u32 {
    ((size[0] - LEFT - RIGHT + GAP) / panels as u32).saturating_sub(GAP).max(2)
}

pub fn panel_height(size: [u32; 2]) -> u32 {
    size[1] - TOP - BOTTOM
}

/// What the colours mean.
pub struct Scale {
    pub name: &'static str,
    pub values: Range<f64>,
    pub palette: Palette,
}

pub struct Panel {
    pub caption: String,
    pub axis: Axis,
    pub pixels: Vec<Pixel>,
}

/// Panels side by side, with one vertical axis and one scale.
pub struct Figure {
    pub panels: Vec<Panel>,
    pub vertical: Axis,
    pub scale: Option<Scale>,
    /// What the reader should know about what is not shown.
    pub remarks: Vec<String>,
}

impl Figure {
    pub fn to_png(&self, size: [u32; 2], title: &str) -> Result<Vec<u8>> {
        let canvas = &mut Canvas::new(size)?;
        let (width, height) = (panel_width(size, self.panels.len()), panel_height(size));
        let (middle, line) = ((LEFT + size[0] - RIGHT) / 2, size[0] - RIGHT);
        canvas.write(Label::new(title).size(24.0).within(line), [middle, 24]);
        canvas.write(Label::new(&self.remarks.join("; ")).size(15.0).faint().within(line), [middle, 50]);

        let one_name = self.panels.iter().all(|panel| panel.axis.name == self.panels[0].axis.name);
        for (panel, index) in self.panels.iter().zip(0..) {
            let left = LEFT + index * (width + GAP);
            canvas.paste_framed(&panel.pixels, [left, TOP], [width, height]);
            canvas.write(Label::new(&panel.caption).within(width + GAP / 2), [left + width / 2, TOP - 13]);
            label_below(canvas, &panel.axis, left..left + width, TOP + height);
            if index == 0 || !one_name {
                let (centre, room) = if one_name { (middle, line) } else { (left + width / 2, width) };
                canvas.write(Label::new(&panel.axis.name).within(room), [centre, size[1] - 18]);
            }
        }
        label_beside(canvas, &self.vertical, height, LEFT - 1 - TICK, 16);

        if let Some(Scale { name, values, palette }) = &self.scale {
            let left = size[0] - RIGHT + GAP;
            let shade =
                |row: u32| [palette.colour(1.0 - f64::from(row) / f64::from(height)); BAR_WIDTH as usize];
            canvas.paste_framed(
                &Vec::from_iter((0..height).flat_map(shade)),
                [left, TOP],
                [BAR_WIDTH, height],
            );
            label_beside(
                canvas,
                &Axis::linear(name, values.clone()),
                height,
                left + BAR_WIDTH + 1,
                size[0] - 16,
            );
        }
        canvas.to_png()
    }
}

/// Labels the `columns` of a panel that ends above row `top`, as densely as the labels stay apart.
fn label_below(canvas: &mut Canvas, axis: &Axis, columns: Range<u32>, top: u32) {
    let width = columns.end - columns.start;
    let room = |ticks: &[(u32, String)]| {
        ticks.iter().map(|(_, text)| canvas.measure(Label::new(text))).max().unwrap_or(0) + GAP + 4
    };
    let mut choices = (2..=(width / 45).clamp(2, 14)).rev().map(|most| axis.ticks(most, width));
    let ticks =
        choices.find(|ticks| ticks.windows(2).all(|pair| pair[0].0.abs_diff(pair[1].0) >= room(ticks)));
    for (x, text) in ticks.unwrap_or_default() {
        // A label that reaches over the gap would run into the next panel's.
        if x.min(width - x) + GAP / 2 > canvas.measure(Label::new(&text)) / 2 {
            canvas.rule([columns.start + x, top], [1, TICK + 1]);
            canvas.write(Label::new(&text), [columns.start + x, top + TICK + 12]);
        }
    }
}

/// Labels a vertical axis with ticks from column `left` on, and its name in column `outside`.
fn label_beside(canvas: &mut Canvas, axis: &Axis, height: u32, left: u32, outside: u32) {
    for (up, text) in axis.ticks(height / ROW_SPACING, height) {
        let (label, row) = (Label::new(&text).within(left.abs_diff(outside) - 16), TOP + height - 1 - up);
        let reach = canvas.measure(label) / 2 + 4;
        canvas.rule([left, row], [TICK, 1]);
        canvas.write(label, [if outside < left { left - reach } else { left + TICK + reach }, row]);
    }
    canvas.write(Label::new(&axis.name).upright().within(height), [outside, TOP + height / 2]);
}
