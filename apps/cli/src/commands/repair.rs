//! `su-repair`.

use std::path::PathBuf;

use clap::Parser;
use liblayout::manifest::MAX_COPIES;
use parsu_engine::{Context, Failure, RepairOptions};

use super::Command;
use crate::options::{Common, count};

/// Restore a data set's copies, and even out where they lie
///
/// Run it with a rank on every host that is to hold fragments. Every copy is checked, damaged and missing ones
/// are made again, and what a returning host still holds is cleared.
#[derive(Debug, Parser)]
#[command(name = "su-repair", before_help = "Example: su-launch --hosts a,b,d -- su-repair gathers")]
pub struct Repair {
    /// The data set
    dataset: PathBuf,
    /// Change the number of copies of each fragment
    #[arg(long, value_name = "N", value_parser = count(MAX_COPIES))]
    copies: Option<usize>,
    /// Make this copy of a node-local data set the owner of its fragments, as after restoring it from a backup
    #[arg(long)]
    take_ownership: bool,
}

impl Command for Repair {
    fn run<'a>(&self, context: &'a Context<'a>, _: &Common) -> Result<Option<String>, Failure> {
        let parsu_engine::Repair { made, dropped, copies } = parsu_engine::repair(
            context,
            &self.dataset,
            RepairOptions { replica_count: self.copies, takes_ownership: self.take_ownership },
        )?;
        Ok(Some(format!(
            "{}: copies made: {made}, dropped: {dropped}, of each fragment now: {copies}",
            self.dataset.display()
        )))
    }
}
