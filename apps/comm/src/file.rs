//! Writing one rank's part of a shared file through MPI-IO.
//!
//! The handle is opened on `MPI_COMM_SELF` and writes are independent. Open MPI's collective writes report
//! success on a full disk and lose the data, and its collective open hangs on a path that is not shared.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mpi::ffi;

use crate::World;

/// Far below the 2 GiB that a count can hold, near which MPI libraries have lost data.
const LARGEST_WRITE: usize = 1 << 30;
const FULL: &str = "Is the disk or the quota full?";

/// An existing file, open for writing at any offset.
pub struct SharedFile(
    ffi::MPI_File,
    #[expect(dead_code, reason = "it is held for its `Drop`")] Option<Alias>,
);

/// A hard link that is removed when it is dropped. BeeGFS refuses to move a file that has one to another directory.
struct Alias(PathBuf);

impl Drop for Alias {
    fn drop(&mut self) {
        // A link that stays is removed with its directory.
        let _ = std::fs::remove_file(&self.0);
    }
}

// SAFETY: MPI runs with MPI_THREAD_MULTIPLE, so any thread may use a handle.
unsafe impl Send for SharedFile {}

impl SharedFile {
    /// Opens `path`, which lies in a folder of the job's own, in a world that was launched.
    pub fn open(world: &World, path: &Path) -> io::Result<Self> {
        assert!(world.is_launched(), "MPI-IO needs MPI");
        // Open MPI names a semaphore after the file, so the name must be one that no other job or rank has.
        let alias = path.with_file_name(format!("alias-{}", liblayout::manifest::Id::random()));
        let link = std::fs::hard_link(path, &alias).ok().map(|()| Alias(alias));
        let alias = link.as_ref().map_or(path, |link| &link.0);
        // ROMIO takes all before a colon for the name of a file system, so the folder goes by its descriptor.
        let folder = std::fs::File::open(alias.with_file_name("."))?;
        let by_folder = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
            .join(alias.file_name().unwrap_or_default());
        let alias = if alias.as_os_str().as_bytes().contains(&b':') { &by_folder } else { alias };
        let (name, mut handle) = (CString::new(alias.as_os_str().as_bytes())?, MaybeUninit::uninit());
        // SAFETY: MPI is running, the name ends with a NUL, and the handle is read only after a successful open.
        unsafe {
            let (mode, info) = (ffi::MPI_MODE_WRONLY as i32, ffi::RSMPI_INFO_NULL);
            checked(ffi::MPI_File_open(
                ffi::RSMPI_COMM_SELF,
                name.as_ptr(),
                mode,
                info,
                handle.as_mut_ptr(),
            ))?;
            Ok(Self(handle.assume_init(), link))
        }
    }

    /// Writes all of `bytes` at `offset`.
    pub fn write_at(&mut self, bytes: &[u8], mut offset: u64) -> io::Result<()> {
        for piece in bytes.chunks(LARGEST_WRITE) {
            let (mut status, mut written) = (MaybeUninit::zeroed(), 0);
            // SAFETY: the handle is open, `piece` has `count` bytes, and the other pointers are to live locals.
            unsafe {
                let (data, count, byte) = (piece.as_ptr().cast(), piece.len() as i32, ffi::RSMPI_UINT8_T);
                // ROMIO does not say why a write failed.
                checked(ffi::MPI_File_write_at(self.0, offset as _, data, count, byte, status.as_mut_ptr()))
                    .map_err(|error| io::Error::other(format!("{error}. {FULL}")))?;
                checked(ffi::MPI_Get_count(status.as_ptr(), byte, &mut written))?;
            }
            // Open MPI reports a failed write as a success with a short count.
            if written as usize != piece.len() {
                let cause = format!("MPI-IO wrote {written} of {} bytes. {FULL}", piece.len());
                return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
            }
            offset += piece.len() as u64;
        }
        Ok(())
    }

    /// Waits until what was written is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        // SAFETY: the handle is open.
        checked(unsafe { ffi::MPI_File_sync(self.0) })
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { ffi::MPI_File_close(&mut self.0) };
    }
}

/// Picks the least harmful of Open MPI's ways to keep a shared file pointer, which is not used here but cannot
/// be done without. Another is tried otherwise, which overruns a buffer on long paths.
///
/// Call it before MPI starts, while the process has one thread.
pub(crate) fn choose_shared_pointer() {
    // SAFETY: no other thread exists to read the environment.
    unsafe { std::env::set_var("OMPI_MCA_sharedfp", "sm") };
}

fn checked(code: i32) -> io::Result<()> {
    if code == ffi::MPI_SUCCESS as i32 {
        return Ok(());
    }
    let (mut text, mut length) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
    // SAFETY: the buffer has the size that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    Err(io::Error::other(format!("MPI-IO: {}", String::from_utf8_lossy(&text[..length as usize]))))
}
