//! Lustre: which OSTs hold a file, which hosts serve them, and how to put a new file on one.
//!
//! Everything goes through system calls and files that an ordinary user may read, so one binary
//! runs with or without Lustre installed.

mod allocator;
mod create;
mod decode;
mod host_view;
mod ioctl;
mod layout;
mod map_file;
mod mount;
mod ost;
mod ost_map;
mod pool;
#[cfg(test)]
mod tests;
mod wire;

pub use allocator::OstAllocator;
pub use create::{CreateError, create_on, create_wide};
pub use host_view::HostView;
pub use layout::Layout;
pub use map_file::MapFile;
pub use mount::Mount;
pub use ost::{Ost, Server};
pub use ost_map::OstMap;
pub use pool::Pool;
