//! Seismic Un*x traces: headers, byte order, parameters and operators.
//!
//! This crate knows nothing of clusters. Traces travel in a [`Batch`], and an [`Operator`] turns batches into
//! batches:
//!
//! ```
//! use libsu::synth::Survey;
//! use libsu::{Batch, Key, ops};
//!
//! let mut shots = Batch::default();
//! Survey { shots: 2, channels: 12, ns: 100, ..Survey::default() }.fill(0..24, &mut shots);
//!
//! let stack = ops::build("sustack key=fldr")?.run(shots)?;
//! assert_eq!(stack.len(), 2);
//! assert_eq!(stack.header(0).get(Key::NHS), 12.0);
//! # Ok::<(), libsu::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Read and set header values | [`Header`], [`Key`] |
//! | Read a file | [`su_file`], [`segy`], [`ByteOrder`] |
//! | Run one of SU's programs that is built in | [`ops`], [`pipeline`] |
//! | Write an operator | [`Operator`], [`gather`], [`params`], [`dsp`] |
//! | Order traces | [`sort`] |
//! | Make traces to try things on | [`synth`] |

mod alignment;
mod batch;
mod byte_order;
pub mod dsp;
mod error;
pub mod escape;
pub mod gather;
pub mod header;
pub mod key_order;
pub mod operator;
pub mod ops;
pub mod params;
pub mod pipeline;
pub mod segy;
pub mod side_file;
pub mod sort;
pub mod spelling;
pub mod su_file;
pub mod synth;
mod unsupported_format;
pub mod words;
pub mod zero_fill;

pub use batch::{Batch, Trace, TraceMut, trace_bytes};
pub use byte_order::ByteOrder;
pub use error::{Error, Result};
pub use header::{Header, Key, KeySet, Ranges, TimeAxis};
pub use operator::{Kernel, Operator};
