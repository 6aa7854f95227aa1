//! Starting programs, listening to what they say, and making sure that they end.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::TempDir;

use super::Program;
use super::environment::Environment;
use super::guardian::Guardian;
use super::terminal::open_pseudoterminal;
use crate::Context;
use crate::input::PIPE_BYTES;

/// How much of a program's standard error is kept.
const KEPT_BYTES: usize = 64 << 10;
/// How many of its last lines explain a failure.
const LAST_LINES: usize = 8;
/// The most bytes of those lines.
const LAST_BYTES: usize = 2000;

/// Creates a command whose process leads its own group, and has exactly the variables of `environment`.
pub fn command(path: &OsStr, args: &[impl AsRef<OsStr>], environment: &Environment) -> Command {
    let mut command = Command::new(path);
    command.args(args).env_clear().envs(environment);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    command
}

struct Member<'a> {
    program: &'a Program,
    child: Child,
    stderr: Option<ChildStderr>,
    /// The end of its standard error, which has not been reported yet.
    said: Vec<u8>,
    /// Whether earlier parts of its standard error have been discarded.
    is_truncated: bool,
    _working_directory: Option<TempDir>,
}

/// The standard error of a parallel program that has succeeded.
pub struct CapturedStderr {
    pub text: String,
    pub is_truncated: bool,
}

/// Running programs, each piped into the next. No pipe blocks: see [`Processes::wait_for_pipes`].
pub struct Processes<'a> {
    members: Vec<Member<'a>>,
    guardian: Guardian,
    /// None once it is closed, from either end.
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<File>,
    /// When the pipes were first waited for, and the bytes that have gone through them since.
    flow: Option<(Instant, usize)>,
}

impl Drop for Processes<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<'a> Processes<'a> {
    pub fn new() -> Result<Self> {
        Ok(Self { members: Vec::new(), guardian: Guardian::start()?, stdin: None, stdout: None, flow: None })
    }

    /// Ends the programs and whatever they have left running, and forwards the standard error of serial ones.
    pub fn clear(&mut self) {
        for group in self.members.iter().map(Member::pid).chain([self.guardian.group()]) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        // Until a child is reaped, the number of its group cannot be anyone else's.
        let _ = self.guardian.watch(std::iter::empty());
        for mut member in self.members.drain(..) {
            let _ = member.child.wait();
            if member.program.is_serial() {
                let _ = member.listen();
                let _ = libsu::escape::forward_to_stderr(&member.said);
            }
        }
        (self.stdin, self.stdout) = (None, None);
    }

    /// Starts `programs`. The first reads `stdin_file` if there is one, and otherwise [`Processes::stdin`].
    pub fn start(
        &mut self,
        programs: &'a [Program],
        environment: &Environment,
        mut stdin_file: Option<File>,
        temporary_directory: &Path,
    ) -> Result<()> {
        for program in programs {
            let input = stdin_file.take().or(self.stdout.take()).map_or_else(Stdio::piped, Stdio::from);
            let mut command = command(&program.path, &program.args, environment);
            let requirements = program.rule.requirements;
            let mut terminal_master = None;
            if requirements.needs_terminal {
                let (master, slave) = open_pseudoterminal().context("a pseudoterminal for its output")?;
                command.stdout(slave);
                terminal_master = Some(master);
            }
            let working_directory =
                requirements.needs_private_directory.then(|| TempDir::new_in(temporary_directory));
            let working_directory = working_directory.transpose()?;
            if let Some(directory) = &working_directory {
                command.current_dir(directory);
            }
            let group = self.guardian.group().as_raw_nonzero().get();
            let started = command.process_group(group).arg0(&program.name).stdin(input).spawn();
            let mut child = started.with_context(|| format!("{} did not start", program.path.display()))?;
            self.stdin = self.stdin.take().or(child.stdin.take());
            self.stdout = terminal_master.or(child.stdout.take().map(Into::into)).map(File::from);
            self.members.push(Member {
                program,
                stderr: child.stderr.take(),
                child,
                said: Vec::new(),
                is_truncated: false,
                _working_directory: working_directory,
            });
            self.guardian.watch(self.members.iter().map(Member::pid))?;
        }
        let ends = self.stdin.iter().map(AsFd::as_fd).chain(self.stdout.iter().map(AsFd::as_fd));
        // A user's larger pipes are rationed, so a refusal is no fault.
        for pipe in ends.clone() {
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES / 4);
        }
        ends.chain(self.stderrs().map(AsFd::as_fd))
            .try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(())
    }

    /// Writes what the first program will take now, and returns how much of `bytes` is dealt with.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.stdin.as_mut().map(|stdin| stdin.write(bytes)) {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            Some(Err(error)) if error.kind() != ErrorKind::BrokenPipe => Err(error),
            Some(Ok(count)) => Ok(self.count(count)),
            // It may stop reading when it has what it wants. Its exit status tells.
            _ => {
                self.stdin = None;
                Ok(bytes.len())
            }
        }
    }

    /// Reads what the last program has written by now.
    pub fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        read_now(&mut self.stdout, bytes).map(|count| self.count(count))
    }

    fn count(&mut self, bytes: usize) -> usize {
        self.flow.iter_mut().for_each(|(_, moved)| *moved += bytes);
        bytes
    }

    /// Gives a slow program the time to get through half a pipe. SU writes a few kilobytes at a time, and
    /// waking for each would cost a fifth of what the program itself does.
    fn let_pipes_fill(&mut self) {
        let (since, moved) = *self.flow.get_or_insert_with(|| (Instant::now(), 0));
        let sizes = self.stdin.iter().map(AsFd::as_fd).chain(self.stdout.iter().map(AsFd::as_fd));
        let size = sizes.filter_map(|pipe| rustix::pipe::fcntl_getpipe_size(pipe).ok()).min().unwrap_or(0);
        let nap = since
            .elapsed()
            .mul_f64(size as f64 / (2 * moved + size + 1) as f64)
            .min(Duration::from_millis(2));
        if nap > Duration::from_micros(200) {
            std::thread::sleep(nap);
        }
    }

    /// Sleeps until a pipe may be ready, and takes what the programs have said on standard error.
    pub fn wait_for_pipes(&mut self, context: &Context) -> Result<()> {
        context.world.check()?;
        self.let_pipes_fill();
        let mut pipes: Vec<PollFd> = self.stderrs().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        pipes.extend(self.stdout.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        pipes.extend(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        let _ = poll(&mut pipes, Some(&Timespec { tv_sec: 0, tv_nsec: 50_000_000 }));
        self.members.iter_mut().try_for_each(|member| member.listen().map(drop))
    }

    /// Waits for the programs to end, once their output has. Returns the first failure.
    pub fn finish(&mut self, context: &Context) -> Result<()> {
        let mut nap = Duration::from_micros(50);
        let statuses = loop {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            let ended = |member: &Member| waitid(WaitId::Pid(member.pid()), options);
            let statuses = self.members.iter().map(ended).collect::<Result<Option<Vec<_>>, _>>()?;
            for member in &mut self.members {
                while member.listen()? {
                    context.world.check()?;
                }
            }
            match statuses {
                Some(statuses) => break statuses,
                None => context.world.check()?,
            }
            std::thread::sleep(nap);
            nap = (2 * nap).min(Duration::from_millis(10));
        };

        for (number, (member, status)) in self.members.iter_mut().zip(&statuses).enumerate() {
            // A shell script reports the signal of its last command as an exit status.
            let signal = status.terminating_signal().or(status.exit_status().map(|code| code - 128));
            let was_not_read_out = signal == Some(Signal::PIPE.as_raw()) && number + 1 < statuses.len();
            let how = match (status.exit_status(), status.terminating_signal()) {
                (Some(0), _) => continue,
                _ if was_not_read_out => continue,
                (Some(code), _) => format!("failed with exit status {code}"),
                (_, signal) => {
                    format!("was killed by {}", std::process::ExitStatus::from_raw(signal.unwrap_or(0)))
                }
            };
            let who = if statuses.len() > 1 { format!("{} ", member.program.name) } else { String::new() };
            bail!("{who}{how}{}", member.take_last_lines());
        }
        Ok(())
    }

    /// Returns the standard error of the program, if it is a parallel one.
    pub fn capture_stderr(&self) -> Option<CapturedStderr> {
        let member = self.members.last().filter(|member| !member.program.is_serial())?;
        Some(CapturedStderr {
            text: String::from_utf8_lossy(&member.said).into(),
            is_truncated: member.is_truncated,
        })
    }

    /// Removes the end of the last program's standard error, and formats it for an error message.
    pub fn take_last_lines(&mut self) -> String {
        self.members.last_mut().map(Member::take_last_lines).unwrap_or_default()
    }

    fn stderrs(&self) -> impl Iterator<Item = &ChildStderr> {
        self.members.iter().filter_map(|member| member.stderr.as_ref())
    }
}

impl Member<'_> {
    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Takes some of what the program has said, and says whether there was any.
    fn listen(&mut self) -> Result<bool> {
        let mut bytes = [0; 16 << 10];
        let count = read_now(&mut self.stderr, &mut bytes)?;
        self.said.extend_from_slice(&bytes[..count]);
        if self.said.len() > 2 * KEPT_BYTES {
            let earlier = self.said.drain(..KEPT_BYTES);
            // A serial program's standard error may be its result, so none of it is dropped.
            if self.program.is_serial() {
                let _ = libsu::escape::forward_to_stderr(earlier.as_slice());
            } else {
                self.is_truncated = true;
            }
        }
        Ok(count > 0)
    }

    fn take_last_lines(&mut self) -> String {
        let tail = &self.said[self.said.len().saturating_sub(LAST_BYTES)..];
        let (mut lines, mut byte_count) = (Vec::new(), 0);
        for line in tail.split_inclusive(|&byte| byte == b'\n').rev() {
            if lines.len() == LAST_LINES {
                break;
            }
            byte_count += line.len();
            if !line.trim_ascii().is_empty() {
                lines.insert(0, String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
            }
        }
        self.said.truncate(self.said.len() - byte_count);
        // The earlier lines of a serial program are forwarded by `Processes::clear`.
        let is_omitted = !self.program.is_serial() && !self.said.trim_ascii().is_empty();
        let remark = if is_omitted { " (earlier lines are omitted)" } else { "" };
        if lines.is_empty() { String::new() } else { format!(". It said{remark}:\n  {}", lines.join("\n  ")) }
    }
}

/// Reads what has arrived, which may be nothing, and closes the pipe at its end.
fn read_now(pipe: &mut Option<impl Read>, bytes: &mut [u8]) -> io::Result<usize> {
    match pipe.as_mut().map(|pipe| pipe.read(bytes)) {
        Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        // The master of a pseudoterminal reports the end of its input as EIO.
        Some(Err(error)) if error.raw_os_error() == Some(libc::EIO) => {
            *pipe = None;
            Ok(0)
        }
        Some(Ok(0)) | None => {
            *pipe = None;
            Ok(0)
        }
        Some(result) => result,
    }
}
