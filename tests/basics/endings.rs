//! Runs that cannot finish: a full disk, a panic, a signal, a reader that leaves.

use std::io::Write;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::common::*;
use crate::support::{Ran, Sandbox, is_open_mpi, skip, stdin};

#[test]
fn a_full_disk_ends_every_kind_of_writer_and_is_left_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("line.su", survey(100, 24, 500).bytes());
    let mount = "unshare -rm bash -c 'mount -t tmpfs -o size=2M none small";
    if sandbox.run(0, &format!("mkdir small && {mount}'")).code != Some(0) {
        return skip("a tmpfs cannot be mounted here");
    }
    // In there any user is root, and Open MPI would want the real root's folder in /tmp.
    let tmp = Sandbox::new();
    for command in [
        "su-split line.su small/out",
        "su-join line.su small/out.su",
        "su-parsort <(cat line.su) out.su cdp --memory 1M --tmp small",
        "mpirun -n 3 su-parsort line.su small/out cdp",
        "mpirun -n 4 su-join line.su small/out.su",
        "OMPI_MCA_io=^ompio mpirun -n 4 su-join line.su small/out.su",
    ] {
        let script =
            format!("TMPDIR={:?} {mount}; {command}; code=$?; ls -A small; exit $code'", tmp.path(""));
        let ran = refused_on(&sandbox, 0, &script, &["su-", "small"]);
        assert!(ran.stderr.contains("No space left") || ran.stderr.contains("full"), "{}", ran.stderr);
        assert_eq!(ran.text(), "", "{command}");
    }
    refused_on(&sandbox, 0, "su-join line.su - >/dev/full", &["standard output", "No space left"]);
}

#[test]
fn a_panic_on_one_rank_ends_them_all_with_one_message() {
    let (sandbox, program) = (with_line(), example("panicking"));
    for (output, pipeline) in [
        ("out", "trip tracl=700"),
        ("out.su", "susort cdp | trip tracl=400 | sustack"),
        ("-", "trip tracl=700"),
    ] {
        refused(&sandbox, &format!("{program} line {output} '{pipeline}'"), &["tripped on purpose"]);
    }
}

/// Starts a command that reads standard input, and returns once it has claimed `out` and waits for more.
pub fn stalled(sandbox: &Sandbox, launcher: &str, command: &str, out: &str) -> Child {
    let line = format!("exec {launcher} {command}");
    let mut child = sandbox.command(0, &line).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(super::common::line().bytes()).unwrap();
    wait_until("the claim", || sandbox.path(format!("{out}.partial")).exists());
    child
}

#[test]
fn a_signal_ends_the_run_and_keeps_the_old_output() {
    let sandbox = with_line();
    let before = snapshot(&sandbox.path(""));
    for signal in [Signal::INT, Signal::TERM] {
        let child = stalled(&sandbox, "", "su-parsort - line cdp --force", "line");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(Ran::wait(child, "su-parsort").fails_with(&["interrupted"]).code, Some(130));
        assert!(snapshot(&sandbox.path("")) == before, "{:?}", sandbox.list(""));
    }
}

/// Left to itself, MPICH 4.0's `mpirun` ends with 0 after a third of them.
fn signals_to_mpirun() -> Vec<Signal> {
    if is_open_mpi() { vec![Signal::INT] } else { [Signal::INT, Signal::TERM].repeat(6) }
}

#[test]
fn a_signal_to_mpirun_ends_every_rank_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    // By default mpirun gives ranks a second between SIGTERM and SIGKILL, and a busy machine may need more.
    let launcher = "env OMPI_MCA_odls_base_sigkill_timeout=3 mpirun -n 3";
    for signal in signals_to_mpirun() {
        let child = stalled(&sandbox, launcher, &format!("su-parsort {} out cdp", stdin(true)), "out");
        kill_process(Pid::from_child(&child), signal).unwrap();
        Ran::wait(child, "mpirun").fails_with(&[]);
        assert_eq!(sandbox.list(""), [""; 0]);
    }
}

#[test]
fn a_signal_to_mpirun_fails_a_job_that_has_nothing_to_clear_up() {
    for signal in signals_to_mpirun() {
        // A rank may outlast mpirun by a moment, so no pipe is used twice.
        let sandbox = Sandbox::new();
        sandbox.run(0, "mkfifo pipe").succeeds();
        let child = sandbox.command(0, "exec mpirun -n 3 su-info pipe").spawn().unwrap();
        // This is more than the pipe holds, so the ranks are at work by the end of it.
        let mut pipe = std::fs::File::create(sandbox.path("pipe")).unwrap();
        pipe.write_all(survey(100, 24, 500).bytes()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        Ran::wait(child, "mpirun").fails_with(&[]);
    }
}

#[test]
fn what_a_killed_run_leaves_is_no_input_and_does_not_block_the_next() {
    let sandbox = with_line();
    let mut child = stalled(&sandbox, "", "su-split - out", "out");
    child.kill().unwrap();
    child.wait().unwrap();
    refused_on(&sandbox, 0, "su-info out.partial", &["unfinished"]);
    sandbox.run(0, "su-split line.su out").succeeds();
    assert_eq!(sandbox.list(""), ["line", "line.su", "out"]);
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(0, "su-synth - --shots 100000 | head -c 10");
    assert_eq!((ran.code, ran.stderr.as_str(), ran.stdout.len()), (Some(141), "", 10));
}
