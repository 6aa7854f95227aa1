//! A read-only mapping that survives the truncation of its file.
//!
//! An access to a mapped page beyond the end of the file, or one that the device cannot read, raises SIGBUS. The
//! handler replaces the mapping with zero pages and marks it invalid, and the reader repeats the read with `pread`.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence, fence};

use memmap2::{Mmap, UncheckedAdvice};
use rayon::prelude::*;

/// The part of a mapping that one thread unmaps at a time.
const UNMAP_BYTES: usize = 32 << 20;

/// The mappings that a thread is reading: those of a fragment and its index.
type GuardedMappings = [*const Mapping; 2];

thread_local! {
    // A constant initializer without a destructor makes the access async-signal-safe.
    static GUARDED_MAPPINGS: Cell<GuardedMappings> = const { Cell::new([ptr::null(); 2]) };
}

/// The action that the handler has replaced, or `None` if it could not be installed.
static PREVIOUS_ACTION: OnceLock<Option<libc::sigaction>> = OnceLock::new();

pub struct Mapping {
    map: Mmap,
    is_invalid: AtomicBool,
}

impl Mapping {
    pub fn new(file: &File) -> Option<Self> {
        PREVIOUS_ACTION.get_or_init(install_handler).as_ref()?;
        // SAFETY: the mapping is only copied from, so a write to the file gives wrong bytes, as `pread` would.
        let map = unsafe { Mmap::map(file) }.ok()?;
        Some(Self { map, is_invalid: AtomicBool::new(false) })
    }

    /// Returns the file's bytes unless the mapping is invalid. Read them only inside [`guard_access`].
    #[inline]
    pub fn get_bytes(&self) -> Option<&[u8]> {
        (!self.is_invalid.load(Ordering::Relaxed)).then_some(&self.map)
    }

    /// Unmaps the pages on all threads. `munmap` does it on one, which takes a tenth of a sort's time.
    pub fn release_pages(&self) {
        (0..self.map.len().div_ceil(UNMAP_BYTES)).into_par_iter().for_each(|part| {
            let start = part * UNMAP_BYTES;
            let length = UNMAP_BYTES.min(self.map.len() - start);
            // SAFETY: the mapping is read-only, so discarded pages are faulted in again unchanged.
            let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, length) };
        });
    }
}

/// Calls `access`, which may read `mappings`. If one of them becomes invalid meanwhile, discards the result and
/// calls `access` again.
pub fn guard_access<T>(mappings: [Option<&Mapping>; 2], mut access: impl FnMut() -> T) -> T {
    /// Restores the thread's previous mappings, also during a panic.
    struct Guard(GuardedMappings);

    impl Drop for Guard {
        fn drop(&mut self) {
            compiler_fence(Ordering::SeqCst);
            GUARDED_MAPPINGS.set(self.0);
        }
    }

    let _guard =
        Guard(GUARDED_MAPPINGS.replace(mappings.map(|mapping| mapping.map_or(ptr::null(), ptr::from_ref))));
    compiler_fence(Ordering::SeqCst);
    let count_valid = || mappings.iter().flatten().filter_map(|mapping| mapping.get_bytes()).count();
    loop {
        let valid_count = count_valid();
        let result = access();
        fence(Ordering::Acquire);
        if count_valid() == valid_count {
            return result;
        }
    }
}

fn install_handler() -> Option<libc::sigaction> {
    // SAFETY: all-zero bytes are a valid `sigaction` with an empty mask, and the handler has the signature that
    // SA_SIGINFO requires.
    unsafe {
        let [mut action, mut previous_action]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = handle_sigbus as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        (libc::sigaction(libc::SIGBUS, &action, &mut previous_action) == 0).then_some(previous_action)
    }
}

extern "C" fn handle_sigbus(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`. A guarded mapping is borrowed by `guard_access` on this thread,
    // and MAP_FIXED replaces exactly its pages. Each call is a plain system call, and so async-signal-safe.
    unsafe {
        let is_fault = (*info).si_code > 0;
        let address = (*info).si_addr().cast_const().cast();
        let mut mappings = GUARDED_MAPPINGS.get().into_iter().filter_map(|mapping| mapping.as_ref());
        if let Some(Mapping { map, is_invalid }) =
            mappings.find(|mapping| is_fault && mapping.map.as_ptr_range().contains(&address))
        {
            is_invalid.store(true, Ordering::SeqCst);
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            let start = map.as_ptr().cast_mut().cast();
            if libc::mmap(start, map.len(), libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                return;
            }
        }
        // Any other SIGBUS goes to the previous action: a fault recurs on return, and a sent signal is raised again.
        let previous_action = PREVIOUS_ACTION.get().copied().flatten().unwrap_or(std::mem::zeroed());
        libc::sigaction(signal, &previous_action, ptr::null_mut());
        if !is_fault {
            libc::raise(signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn truncation_invalidates_mapping_and_repeats_access() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&[7; 200_000], 0).unwrap();
        let mapping = Mapping::new(&file).unwrap();
        let read_byte = || guard_access([None, Some(&mapping)], || Some(mapping.get_bytes()?[199_999]));
        assert_eq!(read_byte(), Some(7));
        file.set_len(10).unwrap();
        assert_eq!(read_byte(), None);
    }
}
