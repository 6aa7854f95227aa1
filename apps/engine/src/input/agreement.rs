//! Checking that the files of one input agree in what their samples and header values mean.

use std::path::Path;

use anyhow::{Result, ensure};
use libsu::header::{HeaderLayout, Quantity, SampleAxis};
use libsu::segy::FileHeaders;
use libsu::{Header, Key};

use crate::stream::{Content, Encoding, Piece};

/// The `trid` of dead and dummy traces, which occur in every domain.
const DEAD_TRIDS: [f64; 2] = [2.0, 3.0];

/// The properties in which files must agree. Each is `None` if the file does not state it.
#[derive(Default)]
pub struct FileProperties {
    pub header_layout: Option<HeaderLayout>,
    pub first_header: Option<Header>,
}

impl FileProperties {
    /// The name and value of each property of a file with `content`.
    fn describe(&self, content: &Content) -> [(&'static str, Option<String>); 5] {
        let describe_interval = |header: Header| match SampleAxis::of(&header, content.header_layout) {
            axis if axis.quantity == Quantity::Position
                && content.header_layout == HeaderLayout::Su
                && header.get(Key::D1) > 0.0 =>
            {
                Some(format!("d1={}", axis.step as f32))
            }
            _ => (header.get_interval() > 0.0).then(|| format!("dt={}", header.get_interval())),
        };
        let describe_domain = |header: Header| {
            let quantity = SampleAxis::of(&header, content.header_layout).quantity;
            let is_stated = quantity != Quantity::Index && !DEAD_TRIDS.contains(&header.get(Key::TRID));
            is_stated.then(|| if quantity == Quantity::Time { "time" } else { "depth or frequency" }.into())
        };
        let coordinate_unit =
            self.first_header.map(|header| header.get(Key::COUNIT)).filter(|code| (1.0..=4.0).contains(code));
        let describe_layout = |layout| match layout {
            HeaderLayout::Su => "SU's d1, f1, d2 and f2".into(),
            HeaderLayout::Segy => "SEG-Y's cdpx, cdpy, iline and xline".into(),
        };
        [
            ("sample interval", self.first_header.and_then(describe_interval)),
            ("sample domain (trid)", self.first_header.and_then(describe_domain)),
            (
                "measurement system",
                content.segy.as_ref().and_then(FileHeaders::get_length_unit).map(String::from),
            ),
            ("coordinate unit", coordinate_unit.map(|code| format!("counit={code}"))),
            ("header layout (bytes 181-240)", self.header_layout.map(describe_layout)),
        ]
    }
}

/// Accumulates the content of an input from its files, in order.
#[derive(Default)]
pub struct ContentMerger {
    content: Option<Content>,
    /// For each property, the first file that states it and its value.
    references: [Option<(String, String)>; 5],
    /// The sample count of each file.
    sample_counts: Vec<u16>,
}

impl ContentMerger {
    /// Adds a file. Fails if it contradicts an earlier one, and names both.
    pub fn add_file(&mut self, path: &Path, content: Content, properties: &FileProperties) -> Result<()> {
        for ((property, value), reference) in
            properties.describe(&content).into_iter().zip(&mut self.references)
        {
            let Some(value) = value else { continue };
            let (reference_path, expected) =
                reference.get_or_insert_with(|| (path.display().to_string(), value.clone()));
            ensure!(
                value == *expected,
                "the files of one input must have one {property}: {reference_path} has {expected}, but {} has {value}",
                path.display()
            );
        }
        self.sample_counts.push(content.ns);
        let merged = self.content.get_or_insert_with(|| content.clone());
        merged.has_swapped_keys |= content.has_swapped_keys;
        merged.ns = merged.ns.max(content.ns);
        merged.header_layout = properties.header_layout.unwrap_or(merged.header_layout);
        if let Some(headers) = content.segy {
            merged.segy.get_or_insert_with(|| headers.clone()).merge(&headers);
        }
        Ok(())
    }

    /// Makes the `pieces` of the files decode to the longest trace length. Returns their content, and whether any
    /// are padded.
    pub fn finish(self, pieces: &mut [Piece]) -> (Content, bool) {
        let content = self.content.unwrap_or_default();
        for (piece, &stored_ns) in
            pieces.iter_mut().zip(&self.sample_counts).filter(|(_, ns)| **ns < content.ns)
        {
            match &mut piece.encoding {
                Encoding::Segy(layout) => layout.ns = content.ns.into(),
                &mut Encoding::Su { order, .. } => {
                    piece.encoding =
                        Encoding::ConvertedSu { order, stored_ns: stored_ns.into(), has_swapped_keys: false }
                }
                Encoding::ConvertedSu { .. } => {}
                Encoding::SuWithKeys { .. } => unreachable!("no file is recognised as this"),
            }
        }
        let has_padding = self.sample_counts.iter().any(|&ns| ns < content.ns);
        (content, has_padding)
    }
}
