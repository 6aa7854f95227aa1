//! New files, on the OSTs that we choose.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use byteorder::{ByteOrder, NativeEndian};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::ioctl::OnLustre;
use super::pool::find_pool_name;
use super::wire::{magic, pattern, striping};
use super::{Layout, Ost};

/// This pair, meaningless for a regular file elsewhere, tells Lustre to leave a new file without a layout.
const DELAY_LAYOUT: OFlags = OFlags::NOCTTY.union(OFlags::ASYNC);

/// Why [`create_on`] made no file.
#[derive(Debug, thiserror::Error)]
pub enum CreateError {
    /// The OST is full, read-only, unreachable, closed to new files or absent. Another may do.
    #[error("{}: {ost} takes no new files", path.display())]
    Unavailable {
        /// The file that was not made.
        path: PathBuf,
        /// The OST that was asked for.
        ost: Ost,
        /// What Lustre answered.
        source: io::Error,
    },
    /// The site does not let this user choose a layout. An ordinary file can still be made.
    #[error("{}: this Lustre does not let you choose where a file lies", path.display())]
    Forbidden {
        /// The file that was not made.
        path: PathBuf,
    },
    /// A failure that no choice of OST would cure.
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

/// Creates `path`, which must not exist, whole on `ost`, and opens it for reading and writing.
/// A failure leaves nothing behind. `pool_name` is a pool that contains `ost`, or `None` for the inherited one.
///
/// Success does not prove that the OST is alive: the metadata server hands out objects that it made
/// in advance, for minutes after a server has died.
pub fn create_on(path: &Path, ost: Ost, pool_name: Option<&str>) -> Result<File, CreateError> {
    let unavailable = |source| CreateError::Unavailable { path: path.to_owned(), ost, source };
    let request = request_one(ost, pool_name).ok_or_else(|| unavailable(Errno::NODEV.into()))?;
    let file = open_new(path, DELAY_LAYOUT)?;
    let unfinished = Unfinished(path);
    match on_lustre(&file, path)?.set_layout(&request) {
        Err(errno) if blames_the_ost(errno) => return Err(unavailable(errno.into())),
        outcome => outcome.with_context(|| format!("{}: cannot put it on {ost}", path.display()))?,
    }
    // A site that forbids the request reports success, and does nothing.
    let layout = Layout::of(path)?.ok_or_else(|| CreateError::Forbidden { path: path.to_owned() })?;
    let (osts, end) = layout.at(0);
    if !osts.eq([ost]) || end != u64::MAX {
        return Err(unavailable(io::Error::other("Lustre put the file elsewhere")));
    }
    unfinished.keep();
    Ok(file)
}

/// Creates `path`, which must not exist, striped over all OSTs, and opens it for reading and writing.
/// A failure leaves nothing behind.
///
/// Lustre leaves out OSTs that take no new files or are outside the folder's pool. Where the site does
/// not let users choose, the file gets the default layout.
pub fn create_wide(path: &Path) -> anyhow::Result<File> {
    let file = open_new(path, DELAY_LAYOUT)?;
    let unfinished = Unfinished(path);
    let pool_name = find_pool_name(&std::path::absolute(path)?.with_file_name(""))?;
    on_lustre(&file, path)?
        .set_layout(&request_all(pool_name.as_deref()))
        .with_context(|| format!("{}: cannot stripe it over the OSTs", path.display()))?;
    if Layout::of(path)?.is_none() {
        // The request was ignored, and a second open would not give this file the default.
        drop(unfinished);
        return open_new(path, OFlags::empty());
    }
    unfinished.keep();
    Ok(file)
}

/// Removes a file that we made, unless it is kept.
struct Unfinished<'a>(&'a Path);

impl Unfinished<'_> {
    fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        // The failure that led here is the one to report.
        let _ = fs::remove_file(self.0);
    }
}

fn open_new(path: &Path, flags: OFlags) -> anyhow::Result<File> {
    let flags = flags | OFlags::CREATE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::from(0o666));
    file.map(File::from).with_context(|| format!("{}: cannot create it", path.display()))
}

fn on_lustre<'a>(file: &'a File, path: &Path) -> anyhow::Result<OnLustre<'a>> {
    OnLustre::check(file)
        .with_context(|| format!("{}: cannot tell which file system it is on", path.display()))?
        .with_context(|| format!("{}: not on Lustre", path.display()))
}

fn blames_the_ost(errno: Errno) -> bool {
    let refuses = [Errno::NOSPC, Errno::ROFS, Errno::NOBUFS];
    let unreachable = [Errno::REMOTEIO, Errno::TIMEDOUT, Errno::IO];
    // Which of these depends on the version. `EINVAL` is also an OST outside the folder's pool.
    let absent = [Errno::NODEV, Errno::INVAL];
    refuses.contains(&errno) || unreachable.contains(&errno) || absent.contains(&errno)
}

/// A list of one OST. Lustre is bound by a list, whereas it takes a first OST as a mere wish.
fn request_one(ost: Ost, pool_name: Option<&str>) -> Option<Vec<u8>> {
    let index = u16::try_from(ost.0).ok().filter(|&index| index != striping::ANY_OST)?;
    let mut request = request_header(magic::OST_LIST, 1, index, pool_name);
    request.resize(striping::POOLED_HEADER + striping::OBJECT_BYTES, 0);
    NativeEndian::write_u32(&mut request[striping::POOLED_HEADER + striping::OBJECT_OST_AT..], ost.0);
    Some(request)
}

fn request_all(pool_name: Option<&str>) -> Vec<u8> {
    let magic = if pool_name.is_some() { magic::POOLED } else { magic::PLAIN };
    request_header(magic, striping::ALL_OSTS, striping::ANY_OST, pool_name)
}

/// The stripe size stays zero, which asks for the site's default. Without `pool_name`, Lustre uses the first pool
/// in the directory's default layout, which in a composite layout is often a small flash tier.
fn request_header(magic: u32, count: u16, first_ost: u16, pool_name: Option<&str>) -> Vec<u8> {
    let mut header = vec![0; striping::PLAIN_HEADER];
    header.extend(pool_name.unwrap_or_default().bytes());
    header.resize(striping::POOLED_HEADER, 0);
    NativeEndian::write_u32(&mut header, magic);
    NativeEndian::write_u32(&mut header[striping::PATTERN_AT..], pattern::RAID0);
    NativeEndian::write_u16(&mut header[striping::COUNT_AT..], count);
    NativeEndian::write_u16(&mut header[striping::FIRST_OST_AT..], first_ost);
    header
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lustre::decode::decode_pool_setting;

    #[test]
    fn requests_contain_the_pool_name() {
        for pool_name in [None, Some("fifteen-letters")] {
            let request = request_one(Ost(10), pool_name).unwrap();
            assert_eq!(request[68..], 10u32.to_ne_bytes());
            for request in [request, request_all(pool_name)] {
                assert_eq!(decode_pool_setting(&request).unwrap().into_name().as_deref(), pool_name);
            }
        }
    }
}
