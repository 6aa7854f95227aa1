//! Passing the launcher's standard output on.
//!
//! Left to write it itself, Open MPI's `mpirun` crashes when the reader leaves, and a slow reader could not be
//! told from a launcher that hangs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use super::outlet::Outlet;

const BUFFER: usize = 1 << 20;

/// What the thread that does it has seen.
#[derive(Default)]
pub struct Relay {
    has_printed: AtomicBool,
    is_writing: AtomicBool,
    has_moved: AtomicBool,
    is_over: AtomicBool,
    failure: OnceLock<io::Error>,
}

impl Relay {
    pub fn start(mut from: Outlet) -> io::Result<Arc<Self>> {
        let (relay, mut to) = (Arc::new(Self::default()), File::from(rustix::io::dup(io::stdout())?));
        let shared = relay.clone();
        std::thread::spawn(move || {
            if let Err(error) = shared.copy(&mut from, &mut to) {
                let _ = shared.failure.set(error);
                shared.is_writing.store(false, SeqCst);
                // The launcher must be able to write until it has ended its ranks.
                let _ = io::copy(&mut from, &mut io::sink());
            }
            shared.is_over.store(true, SeqCst);
        });
        Ok(relay)
    }

    fn copy(&self, from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
        let mut buffer = vec![0; BUFFER];
        while let count @ 1.. = from.read(&mut buffer)? {
            for flag in [&self.has_printed, &self.has_moved, &self.is_writing] {
                flag.store(true, SeqCst);
            }
            to.write_all(&buffer[..count])?;
            self.is_writing.store(false, SeqCst);
        }
        Ok(())
    }

    pub fn has_printed(&self) -> bool {
        self.has_printed.load(SeqCst)
    }

    /// Whether it waits for the reader, or has passed something on since the last call.
    pub fn is_busy(&self) -> bool {
        self.has_moved.swap(false, SeqCst) || self.is_writing.load(SeqCst)
    }

    /// Whether the launcher's output has ended, and all of it has been dealt with.
    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }
}
