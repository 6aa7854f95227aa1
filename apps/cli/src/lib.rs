//! The commands of parsu: arguments, progress and reports.
//!
//! To run operators of your own on a cluster, make a program whose `main` calls [`parrun_with`]. It is
//! `su-parrun`, and its pipelines may also name those operators. The crate's examples show two.

mod arguments;
pub mod commands;
mod console;
mod exit;
pub mod launch;
mod manual;
mod options;
mod rank;
mod report;
mod terminal;

use std::process::ExitCode;

use commands::{Command, Parrun};
use libsu::ops::Description;

/// Runs a command as one rank, and returns its exit code.
pub fn main<C: Command>() -> ExitCode {
    rank::run(C::from_args)
}

/// Runs `su-parrun` with more operators.
///
/// ```no_run
/// # const MY_OPERATORS: &[libsu::ops::Description] = &[];
/// fn main() -> std::process::ExitCode {
///     parsu::parrun_with(MY_OPERATORS)
/// }
/// ```
pub fn parrun_with(operators: &[Description]) -> ExitCode {
    rank::run(|args| Parrun::with_operators(args, operators))
}
