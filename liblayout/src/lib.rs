//! Where traces lie: manifests, stores, hosts and schedulers.
//!
//! This crate knows nothing of samples, and never calls MPI. Scheduling and recovery are pure functions from
//! where the data is and which hosts are alive to who does what. Here host `b` is lost, and its work goes to the
//! host with the other copy:
//!
//! ```
//! use liblayout::schedule::{Extent, SCHEDULERS};
//! use liblayout::{Cluster, Host};
//!
//! let extent = |traces, holders: [&str; 2]| Extent { traces, holders: holders.map(Host::from).into(), target: None };
//! let fragments = [extent(0..100, ["a", "b"]), extent(100..200, ["b", "c"])];
//! let survivors = Cluster::new(vec!["a".into(), "c".into()]);
//!
//! let shares = SCHEDULERS[0].divide(&fragments, &survivors);
//! assert_eq!((shares[1].traces.clone(), survivors.host(shares[1].rank).name()), (100..200, "c"));
//! ```
//!
//! | To | See |
//! |---|---|
//! | Read what a data set holds, and where | [`Manifest`], [`Store`] |
//! | Write an output whole or not at all | [`transaction::Transaction`] |
//! | Deal out work | [`Cluster`], [`schedule::Scheduler`] |
//! | Place copies | [`copies`] |
//! | Find or choose the OSTs of a file | [`lustre`] |

pub mod access;
mod cluster;
pub mod copies;
mod json_path;
pub mod lustre;
pub mod manifest;
pub mod schedule;
pub mod store;
pub mod transaction;

#[cfg(test)]
mod tests;

pub use cluster::{Cluster, Host, Rank, Rota};
pub use manifest::Manifest;
pub use store::Store;
