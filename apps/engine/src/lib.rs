//! Plans a pipeline and runs it: source → stages → sink.
//!
//! The planner cuts a pipeline into *phases*. A phase's input is a *stream* whose traces any rank can read by
//! their *places*. Its output is a row of *lanes*, each the result of consecutive places and each written in
//! order by one rank. A *task* reads a few megabytes, runs the fused stages on cache-sized batches, and hands
//! the result to its lane. A sort moves no traces itself: it makes a view of a stream in another order.
//!
//! Every rank calls the same functions here with the same arguments, and gets the same outcome.

mod context;
mod failure;
mod health;
mod huge_pages;
mod input;
pub mod inspect;
mod job;
mod output;
mod outside;
mod phase;
mod plan;
mod removal;
mod repair;
mod report;
mod resources;
mod service;
mod settings;
mod sort;
mod spool;
mod stream;
mod transaction;
mod view;

pub use context::{Context, Observer};
pub use failure::{Cause, Failure};
pub use input::{Input, Reading};
pub use job::{Job, Outcome};
pub use output::{Format, Output, ReplicaLife, Resume, Writing, real_path};
pub use outside::Declaration;
pub use plan::{Pipeline, SideInput};
pub use removal::remove;
pub use repair::{Repair, RepairOptions, repair};
pub use report::Report;
pub use settings::Settings;
pub use transaction::{commit_file, commit_report};
pub use view::{View, view};

/// Names a path in an error.
trait At<T> {
    fn at(self, path: impl AsRef<std::path::Path>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<std::path::Path>) -> anyhow::Result<T> {
        self.map_err(|error| error.into().context(failure::ErrorPath(path.as_ref().into())))
    }
}

/// Cuts `range` into consecutive ranges of at most `length`.
fn chunks(range: std::ops::Range<u64>, length: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    let end = range.end;
    range.step_by(length as usize).map(move |start| start..end.min(start + length))
}

/// A path by which this process, and no other, can open `file` again, whatever its name is and if it has none.
fn private_path(file: &std::fs::File) -> std::path::PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}
