//! Ending programs, and whatever they started, when the rank is killed and cannot do so itself.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result};
use rustix::process::Pid;

/// Kills the group in its argument, and those in the last line that it is sent. Its input ends when the rank
/// does, however that happens.
const SCRIPT: &str =
    r#"trap '' HUP INT TERM; while read -r line; do left=$line; done; kill -s KILL -- "-$0" $left"#;

/// A process that outlives its rank by a moment, to kill the process groups that it was told of.
///
/// The kernel's parent-death signal would reach no grandchild, and setting it takes a `fork`, which is slow in a
/// large process and unsafe with some MPI transports.
pub struct Guardian {
    shell: Child,
    /// This ends at once, but its group lasts until it is reaped.
    founder: Child,
}

impl Guardian {
    pub fn start() -> Result<Self> {
        let start = |args: &[&str]| {
            let mut shell = Command::new("/bin/sh");
            // In a group of its own, it escapes a signal to the rank's group.
            shell.arg("-c").args(args).env_clear().process_group(0);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            shell.spawn().context("/bin/sh did not start")
        };
        let founder = start(&[":"])?;
        Ok(Self { shell: start(&[SCRIPT, &founder.id().to_string()])?, founder })
    }

    /// The group to start programs in. It is known beforehand, so no program is unguarded for a moment.
    pub fn group(&self) -> Pid {
        Pid::from_child(&self.founder)
    }

    /// Replaces the other groups that it is to kill. A program may found its own, as `timeout` does.
    pub fn watch(&mut self, groups: impl Iterator<Item = Pid>) -> Result<()> {
        let line =
            Vec::from_iter(groups.map(|group| format!("-{}", group.as_raw_nonzero()))).join(" ") + "\n";
        let input = self.shell.stdin.as_mut().expect("its input is open until it is dropped");
        // Not an `io::Error`, which would be taken for a reader of standard output that went away.
        input.write_all(line.as_bytes()).ok().context("the process that watches over it was killed")
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let _ = (self.shell.wait(), self.founder.wait());
    }
}
