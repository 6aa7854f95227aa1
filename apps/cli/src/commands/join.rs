//! `su-join`: the pipeline with no stage, into one file.

use anyhow::{Result, ensure};
use clap::Parser;
use parsu_engine::{Job, Output};

use super::writer::Writer;
use crate::options::{Common, Sink, Source};

/// Write traces as one SU, SEG-Y or HDF5 file
#[derive(Debug, Parser)]
#[command(name = "su-join", before_help = "Example: su-join stack stack.su")]
#[command(mut_arg("output", |out| out.help(OUT)))]
pub struct Join {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    sink: Sink,
}

const OUT: &str = "The file to write, ending in .su, .sgy, .segy or .h5, or - for standard output";

impl Writer for Join {
    fn check(&self) -> Result<()> {
        ensure!(
            !matches!(self.sink.output(), Output::Dataset(_)),
            "{}: its ending does not name a format: .su, .sgy, .segy or .h5. su-split makes a data set",
            self.sink.path.display()
        );
        Ok(())
    }

    fn sink(&self) -> &Sink {
        &self.sink
    }

    fn job(&self, common: &Common) -> Result<Job> {
        Ok(self.sink.copy_of(&self.source, common))
    }
}
