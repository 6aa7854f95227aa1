//! The commands, run as users run them.

mod basics;
mod cluster;
mod formats;
mod inputs;
mod lustre;
mod outside;
mod scale;
mod support;
mod transaction;
mod usage;
