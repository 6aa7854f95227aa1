//! What rank 0 shows on standard error while a command runs.

use std::io::Write;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use libsu::escape::{escape_line, escape_text};
use parking_lot::Mutex;
use parsu_engine::Observer;

use crate::terminal::terminal;

/// A log gets its first line after this long, and the pause doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Console {
    /// Whether this rank speaks at all, and whether it shows progress.
    speaks: bool,
    shows_progress: bool,
    terminal: Option<Term>,
    phase: Mutex<Option<Phase>>,
}

struct Phase {
    name: String,
    total: Option<u64>,
    started: Instant,
    next_line: Duration,
    bar: Option<ProgressBar>,
}

/// The name that this program was called by.
fn program_name() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Writes one line to standard error in one piece, so that other ranks' lines do not cut it.
pub fn print_line(line: &str) {
    // There is nowhere to report that standard error is closed.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Says something in this program's name, with control characters escaped.
pub fn say(text: &str) {
    print_line(&format!("{}: {}", escape_line(&program_name()), escape_text(text)));
}

/// A size for people.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

impl Console {
    pub fn new(speaks: bool, is_quiet: bool) -> Self {
        let shows_progress = speaks && !is_quiet;
        let terminal = shows_progress.then(terminal).flatten();
        Self { speaks, shows_progress, terminal, phase: Mutex::default() }
    }

    /// Says something that `--quiet` silences.
    pub fn remark(&self, text: &str) {
        if self.shows_progress {
            self.notice(text);
        }
    }
}

impl Observer for Console {
    fn begin(&self, name: &str, total: Option<u64>) {
        let phase = Phase {
            name: escape_line(name),
            total,
            started: Instant::now(),
            next_line: FIRST_PAUSE,
            bar: None,
        };
        *self.phase.lock() = self.shows_progress.then_some(phase);
    }

    fn progress(&self, done: u64) {
        let Some(phase) = &mut *self.phase.lock() else { return };
        let (done, elapsed) = (done.min(phase.total.unwrap_or(done)), phase.started.elapsed());
        if let Some(terminal) = &self.terminal {
            phase
                .bar
                .get_or_insert_with(|| bar(terminal, &phase.name, phase.total, elapsed))
                .set_position(done);
        } else if elapsed >= phase.next_line {
            phase.next_line = elapsed + elapsed.min(LONGEST_PAUSE);
            say(&format!("{}: {}", phase.name, log_line(done, phase.total, elapsed)));
        }
    }

    fn end(&self) {
        if let Some(Phase { bar: Some(bar), .. }) = self.phase.lock().take() {
            bar.finish_and_clear();
        }
    }

    fn notice(&self, text: &str) {
        let print = || say(text);
        match &*self.phase.lock() {
            Some(Phase { bar: Some(bar), .. }) => bar.suspend(print),
            _ if self.speaks => print(),
            _ => {}
        }
    }
}

fn bar(terminal: &Term, name: &str, total: Option<u64>, elapsed: Duration) -> ProgressBar {
    const DRAWS_A_SECOND: u8 = 20;
    let bar =
        ProgressBar::with_draw_target(total, ProgressDrawTarget::term(terminal.clone(), DRAWS_A_SECOND));
    let template = match total {
        Some(_) => "{msg} {wide_bar} {percent}%  {decimal_bytes_per_sec}  {eta} left",
        None => "{msg} {decimal_bytes}  {decimal_bytes_per_sec}",
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style).with_message(name.to_owned()).with_elapsed(elapsed)
}

fn log_line(done: u64, total: Option<u64>, elapsed: Duration) -> String {
    let rate = done as f64 / elapsed.as_secs_f64();
    let Some(total) = total.filter(|_| done > 0) else {
        return format!("{}, {}/s", size(done), size(rate as u64));
    };
    let left = humantime::format_duration(Duration::from_secs(((total - done) as f64 / rate).ceil() as u64));
    format!("{}% of {}, {}/s, {left} left", 100 * done / total, size(total), size(rate as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_has_the_share_the_rate_and_the_time_left() {
        assert_eq!(
            log_line(1_000_000, Some(4_000_000), Duration::from_secs(40)),
            "25% of 4.0 MB, 25.0 kB/s, 2m left"
        );
        assert_eq!(log_line(0, Some(4), Duration::from_secs(40)), "0 B, 0 B/s");
    }
}
