//! A page to draw on, with a font of its own so that it looks the same on any machine.

use ab_glyph::{Font, FontRef, ScaleFont, point};
use anyhow::Result;

use crate::raster::{BLANK, Pixel};

const INK: Pixel = [0; 3];
/// Text is not shrunk below this size, in pixels.
const LEAST_SIZE: f32 = 8.0;

/// A line of text, and how to set it.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    text: &'a str,
    size: f32,
    strength: f32,
    room: f32,
    upright: bool,
}

impl<'a> Label<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, size: 17.0, strength: 1.0, room: f32::INFINITY, upright: false }
    }

    pub fn size(self, size: f32) -> Self {
        Self { size, ..self }
    }

    pub fn faint(self) -> Self {
        Self { strength: 0.7, ..self }
    }

    /// Shrinks it, if it is longer than so many pixels.
    pub fn within(self, room: u32) -> Self {
        Self { room: room as f32, ..self }
    }

    /// Turns it to read from bottom to top.
    pub fn upright(self) -> Self {
        Self { upright: true, ..self }
    }
}

/// Places are in pixels from the top left. What falls outside the page is not drawn.
pub struct Canvas {
    size: [u32; 2],
    pixels: Vec<Pixel>,
    font: FontRef<'static>,
}

impl Canvas {
    pub fn new(size: [u32; 2]) -> Result<Self> {
        let font = FontRef::try_from_slice(dejavu::sans::regular())?;
        Ok(Self { size, pixels: vec![BLANK; (size[0] * size[1]) as usize], font })
    }

    /// Fills a rectangle with ink.
    pub fn rule(&mut self, corner: [u32; 2], size: [u32; 2]) {
        self.paste(std::iter::repeat(INK), corner, size);
    }

    /// Copies in a picture, with a line around it.
    pub fn paste_framed(&mut self, pixels: &[Pixel], corner: [u32; 2], size: [u32; 2]) {
        self.rule(corner.map(|edge| edge - 1), size.map(|side| side + 2));
        self.paste(pixels.iter().copied(), corner, size);
    }

    /// The length of a label.
    pub fn measure(&self, label: Label) -> u32 {
        self.length(label.text, self.fitted_size(label)) as u32
    }

    /// Writes a label with its middle at `[x, y]`.
    pub fn write(&mut self, label: Label, [x, y]: [u32; 2]) {
        let size = self.fitted_size(label);
        // Digits and capitals are about 0.6 of the size high.
        let mut pen = point(-self.length(label.text, size) / 2.0, (0.33 * size).round());
        for character in label.text.chars() {
            let font = self.font.as_scaled(size);
            let glyph = font.glyph_id(character).with_scale_and_position(size, pen);
            pen.x += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|along, down, coverage| {
                let (along, down) = (corner.x as i32 + along as i32, corner.y as i32 + down as i32);
                let (right, down) = if label.upright { (down, -along) } else { (along, down) };
                if let Some(pixel) = self.pixel(x.wrapping_add_signed(right), y.wrapping_add_signed(down)) {
                    *pixel = pixel.map(|level| (f32::from(level) * (1.0 - coverage * label.strength)) as u8);
                }
            });
        }
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color(png::ColorType::Rgb);
        // Samples are too noisy for a filter to predict, and without one the few colours repeat exactly.
        encoder.set_filter(png::Filter::NoFilter);
        // A longer search for those repeats would take most of a plot's time.
        encoder.set_deflate_compression(png::DeflateCompression::Level(1));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(file)
    }

    fn paste(
        &mut self,
        colours: impl Iterator<Item = Pixel>,
        [left, top]: [u32; 2],
        [width, height]: [u32; 2],
    ) {
        for (index, colour) in (0..width * height).zip(colours) {
            if let Some(pixel) = self.pixel(left + index % width, top + index / width) {
                *pixel = colour;
            }
        }
    }

    fn pixel(&mut self, x: u32, y: u32) -> Option<&mut Pixel> {
        (x < self.size[0] && y < self.size[1]).then(|| &mut self.pixels[(y * self.size[0] + x) as usize])
    }

    fn fitted_size(&self, label: Label) -> f32 {
        (label.room / self.length(label.text, 1.0)).min(label.size).max(LEAST_SIZE)
    }

    fn length(&self, text: &str, size: f32) -> f32 {
        let font = self.font.as_scaled(size);
        text.chars().map(|character| font.h_advance(font.glyph_id(character))).sum()
    }
}
