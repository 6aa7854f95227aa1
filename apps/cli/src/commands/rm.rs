//! `su-rm`.

use std::path::PathBuf;

use clap::Parser;
use parsu_engine::{Context, Failure};

use super::Command;
use crate::options::Common;

/// Remove a data set from every host, or the unfinished work in OUT.partial
///
/// Only what the manifest lists is removed. Node-local fragments need a rank on each host that holds any.
#[derive(Debug, Parser)]
#[command(name = "su-rm", before_help = "Example: su-launch --hosts a,b,c -- su-rm gathers")]
pub struct Rm {
    /// The data set
    dataset: PathBuf,
}

impl Command for Rm {
    fn get_transaction_path(&self) -> Option<PathBuf> {
        Some(self.dataset.clone())
    }

    fn run<'a>(&self, context: &'a Context<'a>, _: &Common) -> Result<Option<String>, Failure> {
        parsu_engine::remove(context, &self.dataset).map(|()| None)
    }
}
