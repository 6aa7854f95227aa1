//! Programs that fail, or only seem to.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{TRACE, parrun, with_programs};
use crate::support::{Ran, Sandbox};

/// Makes `big.su`, which no pipe can hold.
fn add_big_input(sandbox: &Sandbox) {
    sandbox.run(0, "su-synth big.su --shots 10 --channels 100 --ns 1000").succeeds();
}

fn await_that(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Waits for the end of the processes whose ids are in the file `pids`.
fn await_ends(sandbox: &Sandbox) {
    for pid in String::from_utf8(sandbox.bytes("pids")).unwrap().split_whitespace() {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat")).ok();
        await_that(&format!("process {pid} ended"), || state().is_none_or(|state| state.contains(") Z ")));
    }
}

#[test]
fn a_failure_names_the_program_the_host_the_task_and_its_last_words() {
    let host = format!("mine on {}, given traces ", liblayout::Host::here());
    for (script, words) in [
        ("cat; echo no velocities >&2; exit 3", ["exit status 3", "no velocities"]),
        ("echo out of memory >&2; kill -9 $$", ["SIGKILL", "out of memory"]),
        ("cat; head -c 250 in.su; echo disk full >&2", ["stopped 250 bytes into", "disk full"]),
        ("head -c 100; echo disk full >&2", ["stopped 100 bytes into", "disk full"]),
    ] {
        let sandbox = with_programs(&[("mine", script)]);
        for (ranks, scope) in [(0, "stream"), (3, "trace")] {
            parrun(&sandbox, ranks, &format!("in.su out mine --scope mine={scope}"))
                .fails_with(&words)
                .says(&[&host]);
            assert_eq!(sandbox.list("."), ["bin", "in.su", "seen"]);
        }
    }
}

#[test]
fn of_programs_that_pipes_join_the_first_to_fail_is_blamed() {
    let sandbox = with_programs(&[("first", "echo the cause >&2; exit 4"), ("second", "cat; exit 5")]);
    parrun(&sandbox, 0, "in.su out.su 'first | second'")
        .fails_with(&["first failed with exit status 4", "the cause"]);
}

#[test]
fn traces_of_two_lengths_are_refused() {
    let sandbox = with_programs(&[("mine", "cat - big.su")]);
    add_big_input(&sandbox);
    parrun(&sandbox, 0, "in.su out.su mine").fails_with(&["trace 61 has ns=1000"]);
}

#[test]
fn a_program_that_drops_traces_where_its_namesake_does_not_is_refused() {
    let sandbox = with_programs(&[("suhilb", "head -c 256")]);
    parrun(&sandbox, 0, "in.su out.su suhilb").fails_with(&["wrote 1 traces for", "--scope"]);
}

#[test]
fn much_on_standard_error_blocks_nothing() {
    let flood = "yes chatter | head -c 3000000 >&2";
    let (mine, failing) = (format!("{flood}; cat; {flood}"), format!("{flood}; echo the end >&2; exit 1"));
    let sandbox = with_programs(&[("mine", &mine), ("failing", &failing)]);
    add_big_input(&sandbox);
    let ran = parrun(&sandbox, 0, "big.su out.su mine").succeeds();
    assert_eq!(ran.stderr.matches("chatter").count(), 750_000);
    assert!(sandbox.bytes("out.su") == sandbox.bytes("big.su"));
    let ran = parrun(&sandbox, 0, "big.su out.su failing --scope failing=trace").fails_with(&["the end"]);
    assert!(ran.stderr.len() < 2000);
}

#[test]
fn a_program_may_stop_reading_early() {
    let sandbox = with_programs(&[("script", "cat; exit $?")]);
    add_big_input(&sandbox);
    for (ranks, pipeline) in [(0, "head -c 8480"), (3, "cat | cat - | script | head -c 8480")] {
        parrun(&sandbox, ranks, &format!("big.su out.su '{pipeline}'")).succeeds();
        assert!(sandbox.bytes("out.su") == sandbox.bytes("big.su")[..8480]);
    }
}

#[test]
fn no_child_or_grandchild_outlives_its_rank() {
    for (signal, output) in [(Signal::KILL, "out.su"), (Signal::TERM, "out.su"), (Signal::TERM, "-")] {
        let sandbox =
            with_programs(&[("mine", "trap '' TERM; sleep 100 & echo $$ $! >new; mv new pids; wait")]);
        let line = format!("exec su-parrun in.su {output} mine");
        let rank = sandbox.command(0, &line).spawn().unwrap();
        await_that("the program started", || sandbox.path("pids").exists());
        kill_process(Pid::from_child(&rank), signal).unwrap();
        assert_ne!(Ran::wait(rank, &line).code, Some(0));
        await_ends(&sandbox);
    }
}

#[test]
fn a_program_that_founds_its_own_group_ends_with_its_rank_too() {
    let script =
        "head -c 1 >/dev/null; exec timeout 100 sh -c 'echo $PPID $$ >new; mv new pids; exec sleep 100'";
    for signal in [Signal::KILL, Signal::TERM] {
        let (sandbox, line) = (with_programs(&[("mine", script)]), "exec su-parrun in.su out.su mine");
        let rank = sandbox.command(0, line).spawn().unwrap();
        await_that("the program started", || sandbox.path("pids").exists());
        kill_process(Pid::from_child(&rank), signal).unwrap();
        assert_ne!(Ran::wait(rank, line).code, Some(0));
        await_ends(&sandbox);
    }
}

#[test]
fn what_a_program_leaves_running_is_ended() {
    let sandbox = with_programs(&[("mine", "sleep 100 >/dev/null & echo $! >pids; head -c 256")]);
    parrun(&sandbox, 0, "in.su out.su mine").succeeds();
    assert_eq!(sandbox.bytes("out.su").len(), TRACE);
    await_ends(&sandbox);
}

#[test]
fn a_file_that_one_rank_cannot_read_is_reported_before_work_starts() {
    let sandbox = with_programs(&[("mine", "touch \"$0.ran\"; exec cat")]);
    sandbox.run(0, "echo vnmo=2000 >v.par").succeeds();
    for stage in ["mine par=v.par", "mine sufile=v.par", "sunmo par=v.par"] {
        // The second rank's working folder stands for that of a host which lacks the file.
        let command = format!("su-parrun $PWD/in.su $PWD/out.su 'mine | {stage}'");
        let on_host = format!("on {}", liblayout::Host::here());
        sandbox
            .run(1, &format!("{command} : -n 1 -wdir $PWD/seen {command}"))
            .fails_with(&["v.par", &on_host]);
    }
    parrun(&sandbox, 0, "in.su out.su 'mine | mine sufile=lost.su'").fails_with(&["lost.su"]);
    assert!(!sandbox.path("bin/mine.ran").exists());
}
