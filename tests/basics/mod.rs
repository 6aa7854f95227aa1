//! Splitting, sorting and built-in pipelines, in a plain folder.

mod against_su;
mod bad_input;
pub mod common;
mod endings;
mod examples;
mod forms;
mod info;
mod pipelines;
mod replacing;
mod selection;
mod sorting;
