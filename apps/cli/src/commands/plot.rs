//! `su-plot`.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use clap::Parser;
use clap::builder::{PathBufValueParser, TypedValueParser};
use parsu_engine::{Context, Failure};

use super::Command;
use crate::options::{Common, Source};

/// Draw sections, gathers, semblance panels or fold as a PNG file
///
/// Only the traces that are drawn are read.
#[derive(Debug, Parser)]
#[command(
    name = "su-plot",
    before_help = "Example: su-plot gathers cdps.png --gathers 600,700 --style wiggle"
)]
pub struct Plot {
    /// Replace the picture if it exists
    #[arg(long)]
    force: bool,
    /// The title [default: the name of IN]
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    picture: parsu_plot::Options,
    #[command(flatten)]
    source: Source,
    /// The picture
    #[arg(value_name = "OUT.png", help_heading = None, value_parser = PathBufValueParser::new().try_map(png))]
    output: PathBuf,
}

fn png(path: PathBuf) -> anyhow::Result<PathBuf> {
    ensure!(
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("png")),
        "a picture's name ends in .png"
    );
    Ok(path)
}

impl Command for Plot {
    fn run<'a>(&self, context: &'a Context<'a>, common: &Common) -> Result<Option<String>, Failure> {
        let written = Vec::from_iter(common.report.as_deref().into_iter().chain([self.output.as_path()]));
        let mut png = Vec::new();
        parsu_engine::view(context, &self.source.path, &self.source.reading(), &written, |view| {
            let name = self.output.display();
            ensure!(self.force || !self.output.exists(), "{name}: exists. Give --force to replace it");
            png = parsu_plot::render(&view, &self.picture, self.title.as_deref().unwrap_or(view.name()))
                .with_context(|| view.name().to_owned())?;
            view.verify_input_unchanged()?;
            Ok(())
        })?;
        parsu_engine::commit_file(context, &self.output, png, self.force).map(|()| None)
    }
}
