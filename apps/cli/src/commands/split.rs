//! `su-split`: the pipeline with no stage, into a data set.

use anyhow::{Result, ensure};
use clap::Parser;
use libsu::Key;
use parsu_engine::{Job, Output};

use super::writer::Writer;
use crate::options::{Common, Sink, Source};

/// Cut traces into fragments, and place them
#[derive(Debug, Parser)]
#[command(name = "su-split", before_help = "Example: su-split line.su line --parts 7")]
#[command(mut_arg("output", |out| out.help(OUT)))]
pub struct Split {
    /// Cut only between gathers: runs of traces that agree in this header key
    #[arg(long)]
    key: Option<Key>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    sink: Sink,
}

const OUT: &str = "The data set to make: a folder of SU files, the fragments, that ranks work on in parallel";

impl Writer for Split {
    fn check(&self) -> Result<()> {
        ensure!(
            matches!(self.sink.output(), Output::Dataset(_)),
            "{}: is not the name of a data set. su-join writes one file",
            self.sink.path.display()
        );
        Ok(())
    }

    fn sink(&self) -> &Sink {
        &self.sink
    }

    fn job(&self, common: &Common) -> Result<Job> {
        let mut job = self.sink.copy_of(&self.source, common);
        (job.writing.key, job.writing.spread) = (self.key, true);
        Ok(job)
    }
}
