//! Leaving MPI. That is `MPI_Finalize`, but for two faults of older MPICH that no pause can rule out. To get round
//! them, a rank speaks to its launcher itself, in the PMI-1 protocol, and the end of the process does the rest.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::mem::ManuallyDrop;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi::environment::{Universe, library_version};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::World;
use crate::mail::Desk;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Faults {
    /// Once its `mpirun` has passed a signal on, it often takes the ranks' exit codes for 0. That of an abort it keeps.
    loses_codes: bool,
    /// Over UCX's TCP, each rank waits for its peers to acknowledge its farewell, and then in a barrier where it
    /// acknowledges nothing. So one that comes late waits for ever: <https://github.com/pmodels/mpich/pull/6596>.
    can_hang: bool,
}

impl Faults {
    /// Those of the MPI that describes itself so, if it speaks PMI-1, as MPICH does by default.
    fn of(library: &str) -> Self {
        let field = |name| library.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let series = field("MPICH Version:").filter(|_| !library.contains("--with-pmi"));
        let is_before = |fixed| {
            series.and_then(|version| version.get(..3)).is_some_and(|own| ("3.0"..fixed).contains(&own))
        };
        Self {
            loses_codes: is_before("4.1"),
            can_hang: is_before("4.2") && field("MPICH Device:") == Some("ch4:ucx"),
        }
    }
}

/// A rank's place in MPI. If it is dropped, the rank just ends, without waiting for the others.
pub(crate) struct Membership {
    universe: ManuallyDrop<Universe>,
    faults: Faults,
    launcher: Option<Arc<File>>,
}

impl Membership {
    pub fn new(universe: Universe) -> Self {
        let faults = Faults::of(&library_version().unwrap_or_default());
        let number = std::env::var("PMI_FD").ok().filter(|_| faults != Faults::default());
        let launcher = number.and_then(|number| {
            // SAFETY: this MPI has started through that descriptor, and keeps it open until `MPI_Finalize`.
            let socket = unsafe { BorrowedFd::borrow_raw(number.parse().ok()?) };
            Some(Arc::new(socket.try_clone_to_owned().ok()?.into()))
        });
        Self { universe: ManuallyDrop::new(universe), faults, launcher }
    }

    /// The launcher, if only an abort tells it that a signal has failed the job.
    fn hydra(&self) -> Option<&Arc<File>> {
        self.launcher.as_ref().filter(|_| self.faults.loses_codes && World::is_started_by_hydra())
    }

    /// Sees to it that a signal which nobody catches fails the job.
    pub fn report_signals(&self, desk: Arc<Desk>) -> io::Result<()> {
        let Some(hydra) = self.hydra().cloned() else { return Ok(()) };
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        std::thread::spawn(move || {
            for signal in &mut signals {
                desk.interrupted.store(true, Relaxed);
                if !desk.catches_signals.load(Relaxed) {
                    abort(&hydra, 128 + signal);
                }
            }
        });
        Ok(())
    }

    /// Leaves, once no rank has anything left to send. One rank gives the exit code of a job that a signal failed.
    pub fn leave(self, signalled: Option<u8>) {
        if let (Some(hydra), Some(code)) = (self.hydra(), signalled) {
            abort(hydra, code.into());
        }
        match self.launcher.filter(|_| self.faults.can_hang) {
            // The barrier keeps every connection open until all ranks have had their last message.
            Some(launcher) => tell(&launcher, ["barrier_in", "finalize"]),
            None => drop(ManuallyDrop::into_inner(self.universe)),
        }
    }
}

fn abort(hydra: &File, code: i32) -> ! {
    // While it answers the idle question, it passes on what this rank has printed.
    tell(hydra, ["get_appnum", &format!("abort exitcode={code}")]);
    signal_hook::low_level::exit(code)
}

/// Makes requests, and waits for the answer to each. A launcher that does not hear them reports the rank as failed.
fn tell(mut launcher: &File, requests: [&str; 2]) {
    let mut answers = BufReader::new(launcher);
    for request in requests {
        let _ = launcher
            .write_all(format!("cmd={request}\n").as_bytes())
            .and_then(|()| answers.skip_until(b'\n'));
    }
}

#[cfg(test)]
mod tests {
    use super::Faults;

    #[test]
    fn every_other_mpi_is_finalized() {
        let mpich = |version, device, options| {
            let Faults { loses_codes, can_hang } = Faults::of(&format!(
                "MPICH Version:\t{version}\nMPICH Device:\t{device}\nMPICH configure:\t{options}\n"
            ));
            [loses_codes, can_hang]
        };
        assert_eq!(mpich("4.0.2", "ch4:ucx", "--with-pm=hydra"), [true, true]);
        assert_eq!(mpich("4.0.2", "ch4:ofi", ""), [true, false]);
        assert_eq!(mpich("4.1", "ch4:ucx", ""), [false, true]);
        assert_eq!(mpich("4.2.0", "ch4:ucx", ""), [false; 2]);
        assert_eq!(mpich("10.0", "ch4:ucx", ""), [false; 2]);
        assert_eq!(mpich("4.0.2", "ch4:ucx", "--with-pmi=pmi2"), [false; 2]);
        assert_eq!(Faults::of("Open MPI v4.1.4, package: Debian OpenMPI"), Faults::default());
    }
}
