//! Ranks talking to each other. This is the only code that calls MPI.
//!
//! A [`World`] offers collectives, and requests that one rank makes of another. One thread, the postman, does
//! all the sending and receiving, and sleeps when there is none, so a waiting rank costs no core. Collectives
//! are built on its messages because MPI's own cannot be given up when one rank fails.
//!
//! Without a launcher the world has one rank, and MPI is never started.

mod binding;
mod collective;
mod file;
mod launcher;
mod leave;
mod mail;
mod pmix;
mod postman;
mod pty_shell;
mod request;
mod transfer;
mod watch;
mod world;

pub use file::SharedFile;
pub use launcher::{Library, Lone, is_launcher_variable};
pub use request::{Call, Pending, Refusal};
pub use watch::Heartbeat;
pub use world::{Halt, World};
