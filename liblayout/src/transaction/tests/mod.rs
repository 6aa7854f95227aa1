//! The transaction on a real directory, and in a simulation of crashes, competing runs and stale caches.

mod file_system;
mod lease;
mod scheduler;
mod simulation;
