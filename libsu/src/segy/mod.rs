//! SEG-Y files of revisions 0, 1 and 2, as a codec to and from SU traces.
//!
//! [`recognise`] finds where the traces lie. After that, any reader can decode any of them:
//!
//! ```
//! use libsu::segy::{self, FileHeaders, FloatFormat, Options, Output};
//! use libsu::{Batch, ByteOrder, synth::Survey};
//!
//! let mut batch = Batch::default();
//! Survey { ns: 100, ..Survey::default() }.fill(0..24, &mut batch);
//! let mut file = FileHeaders::for_output(None, &Output::new(100, 4000))?;
//! let _ = segy::encode(&mut batch, FloatFormat::Ieee, ByteOrder::Big);
//! file.extend(batch.bytes());
//!
//! let layout = segy::recognise(&mut &file[..], Some(file.len() as u64), &Options::default())?.unwrap();
//! assert_eq!(layout.traces, Some(24));
//! batch.reset(layout.ns, 20..24);
//! let losses = layout.decode(20, &file[layout.offset(20) as usize..], batch.bytes_mut())?;
//! assert_eq!(losses.notices().count(), 0);
//! # Ok::<(), libsu::Error>(())
//! ```

mod access;
mod binary;
mod format;
mod geometry;
mod ibm;
mod identity;
mod key_at;
mod layout;
mod losses;
mod notices;
mod recognise;
mod sorting;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod trace_header;
mod variable_length;
mod write;

pub use access::{Prefix, ReadAt};
pub use format::{FloatFormat, Format};
pub use key_at::KeyAt;
pub use layout::{FileHeaders, Layout};
pub use losses::Losses;
pub use recognise::{Options, recognise};
pub use sorting::Sorting;
pub use summary::Summary;
pub use text::Text;
pub(crate) use trace_header::number as read_unsigned;
pub use write::{Output, encode, remove_su_keys};

/// The size of the text and binary headers that every file starts with.
const FILE_HEADER_BYTES: u64 = (text::BYTES + binary::BYTES) as u64;
