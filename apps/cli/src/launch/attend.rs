//! Listening to the ranks of one launch until it is over, one way or another.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use liblayout::Host;
use libsu::escape::forward_to_stderr;
use parsu_engine::Cause;
use rustix::process::{self, Pid, kill_process};

use super::outlet::Outlet;
use super::relay::Relay;
use super::{Signal, launcher};

/// Time is counted in rounds, so that a stop of this process itself is not taken for silence.
const ROUND: Duration = Duration::from_millis(50);
/// What a launcher gets for removing its files, if it is stopped and there is no work to save.
const CLEARING_UP: Duration = Duration::from_secs(3);

/// How a launch ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// The ranks never came together.
    NoStart,
    /// They did, and then one fell silent or the launcher ended.
    Loss,
    /// They agreed on success, or on this kind of failure.
    Agreed(Option<Cause>),
}

/// What there is to know of a launch that is over.
pub struct Attended {
    pub ending: Ending,
    pub output: Arc<Relay>,
    /// Whether the launcher ended well by itself, so that it has passed on all that the ranks printed.
    pub is_complete: bool,
    /// The hosts of the ranks. Empty if they did not start.
    pub rank_hosts: Vec<Host>,
}

/// Runs a launcher. Its ranks have `start_up` for their first word, and then `silence` for each.
pub fn attend(
    mut command: Command,
    start_up: Duration,
    silence: Duration,
    interrupted: &AtomicBool,
) -> Result<Attended> {
    // In a group of its own, it gets Ctrl-C only as it is passed on from here.
    let mut running =
        launcher::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0))?;
    let has_exited = Arc::default();
    let output = Relay::start(Outlet::new(running.0.stdout.take(), &has_exited))?;
    let signals = listen(Outlet::new(running.0.stderr.take(), &has_exited), output.clone());
    let status = |launcher: &mut Child| {
        launcher.try_wait().inspect(|status| has_exited.store(status.is_some(), SeqCst))
    };
    let must_stop = || interrupted.load(Relaxed) || output.failure().is_some();
    // A launcher that waits for the reader of its output passes no signals on meanwhile.
    let count_down = |left: Duration, time| match (output.is_busy(), must_stop()) {
        (true, false) => left,
        (true, true) => left.min(CLEARING_UP).saturating_sub(time),
        (false, _) => left.saturating_sub(time),
    };

    let (mut left, mut ending, mut was_told) = (start_up, Ending::NoStart, false);
    let mut rank_hosts = Vec::new();
    while !left.is_zero() {
        if must_stop() && !std::mem::replace(&mut was_told, true) {
            // On SIGTERM a launcher kills its ranks before they have saved their work. SIGUSR1 it passes on.
            let has_work = ending != Ending::NoStart;
            let signal = if has_work { process::Signal::USR1 } else { process::Signal::TERM };
            let _ = kill_process(Pid::from_child(&running.0), signal);
            left = if has_work { left } else { CLEARING_UP };
        }
        match signals.recv_timeout(ROUND) {
            Ok(Signal::Alive) if was_told || matches!(ending, Ending::Agreed(_)) => {}
            Ok(Signal::Alive) => (left, ending) = (silence, Ending::Loss),
            Ok(Signal::Hosts(hosts)) => rank_hosts = hosts,
            Ok(Signal::Ended(cause)) => ending = Ending::Agreed(cause),
            Ok(Signal::Stalled) | Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                status(&mut running.0)?;
                left = count_down(left, ROUND);
            }
        }
    }
    let mut is_complete = false;
    while matches!(ending, Ending::Agreed(_)) && !left.is_zero() {
        if let Some(status) = status(&mut running.0)?.filter(|_| output.is_over()) {
            is_complete = status.success();
            break;
        }
        std::thread::sleep(ROUND / 10);
        left = count_down(left, ROUND / 10);
    }
    Ok(Attended { ending, output, is_complete, rank_hosts })
}

/// Passes on what the ranks say to the user, and returns what they say to `su-launch`.
fn listen(stderr: Outlet, output: Arc<Relay>) -> Receiver<Signal> {
    let (sender, signals) = mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
            let (text, signal) = Signal::split(&line);
            // Once the output has failed, the launcher has only the end of its ranks to report.
            if output.failure().is_none() {
                let _ = forward_to_stderr(&[text, if signal.is_none() { b"\n" } else { b"" }].concat());
            }
            let _ = signal.map(|signal| sender.send(signal));
        }
    });
    signals
}
