//! `su-launch` on one host, and launchers that do not fit.

use rustix::process::{Pid, Signal, kill_process};

use crate::basics::common::{assert_same, line, refused_on, wait_until, with_line};
use crate::support::{Ran, Sandbox, bin_folder, is_open_mpi, skip};

/// Has the launcher keep its own files in the sandbox, where a test sees what it leaves.
const OWN_TMP: &str =
    "unset OMPI_MCA_orte_tmpdir_base; export TMPDIR=$PWD OMPI_MCA_btl_vader_backing_directory=$PWD";

#[test]
fn the_launcher_of_the_other_mpi_is_explained_once() {
    let sandbox = with_line();
    let (other, own) = if is_open_mpi() { ("mpich", "openmpi") } else { ("openmpi", "mpich") };
    if sandbox.run(0, &format!("hash mpirun.{other}")).code != Some(0) {
        return skip(&format!("there is no mpirun.{other}"));
    }
    let line = format!("mpirun.{other} -n 3 su-split line.su new");
    refused_on(&sandbox, 0, &line, &["3 ranks, but each finds itself alone", &format!("use mpirun.{own}")]);

    // su-launch passes over it.
    let line = format!(
        "mkdir bin && ln -s $(command -v mpirun.{other}) bin/mpirun
         su-launch --ranks-per-host 3 -- su-split line.su new"
    );
    sandbox.run(0, &line).succeeds().says(&["in 3 fragments"]);
}

#[test]
fn traces_are_not_printed_through_an_mpirun_that_holds_back_lines() {
    let sandbox = with_line();
    refused_on(&sandbox, 0, "PRTE_LAUNCHED=1 su-join line -", &["mpirun --output :raw -x PARSU_RAW=1"]);
    let ran = sandbox.run(0, "PRTE_LAUNCHED=1 PARSU_RAW=1 su-join line -").succeeds();
    assert_same(&ran.stdout, line().bytes(), "raw");
}

#[test]
fn what_cannot_start_is_named_at_once() {
    let (sandbox, bin) = (with_line(), bin_folder().display());
    refused_on(&sandbox, 0, "su-launch -- /absent/su-info line", &["cannot start /absent/su-info"]);
    refused_on(&sandbox, 0, &format!("PATH='{bin}' su-launch su-info line"), &["mpirun is not on PATH"]);
    let line = "env -u SLURM_JOB_ID su-launch --launcher srun -- su-info line";
    refused_on(&sandbox, 0, line, &["needs a Slurm allocation"]);
}

#[test]
fn a_reader_that_leaves_ends_a_launch_quietly_and_nothing_stays() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth many.su --shots 2000 --channels 100 --ns 1").succeeds();
    for command in ["su-synth - --shots 1000", "su-info many.su --csv tracl,cdp,offset,sx,gx"] {
        let line = format!("{OWN_TMP}; su-launch --ranks-per-host 2 -- {command} -q | head -c 10");
        let ran = sandbox.run(0, &line);
        assert_eq!((ran.code, ran.stderr.as_str(), ran.stdout.len()), (Some(141), "", 10), "{command}");
        assert_eq!(sandbox.list(""), ["many.su"], "{command}");
    }
}

#[test]
fn a_launch_fails_if_its_output_cannot_be_written() {
    let line = "su-launch -- su-join line - -q >/dev/full";
    assert_eq!(refused_on(&with_line(), 0, line, &["standard output: No space left"]).code, Some(1));
}

#[test]
fn a_reader_that_pauses_for_longer_than_the_timeout_gets_every_byte() {
    let script = "su-launch --timeout 2 -- su-join line - | { head -c 1; sleep 5; cat; }";
    assert_same(&with_line().run(0, script).succeeds().stdout, line().bytes(), "a slow reader");
}

#[test]
fn a_job_is_whole_although_a_child_of_the_launcher_keeps_its_pipes_open() {
    // As the master of a shared ssh connection does. This one ends with the test's folder.
    let script = r#"
        name=NAME; real=$(command -v "$name"); mkdir bin
        printf '#!/bin/sh\n[ "$1" = --version ] || while [ -e "$0" ]; do sleep 0.1; done &\nexec "%s" "$@"\n' \
            "$real" >"bin/$name"
        chmod +x "bin/$name"; su-launch -- su-join line -"#;
    let script = script.replace("NAME", parsu::launch::mpirun().unwrap());
    assert_same(&with_line().run(0, &script).succeeds().stdout, line().bytes(), "a lingering child");
}

#[test]
fn a_signal_ends_a_launch_with_its_programs_and_keeps_nothing_if_no_work_was_done() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox = with_line();
        sandbox.write("gate.sh", "echo $$ >pid.new; mv pid.new pid; exec sleep 600");
        let command =
            "su-launch --ranks-per-host 2 -- su-parrun line new.su 'sh gate.sh' --program-order little";
        let child = sandbox
            .command(0, &format!("{OWN_TMP}; exec env --default-signal=HUP {command}"))
            .spawn()
            .unwrap();
        wait_until("the program's start", || sandbox.path("pid").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(Ran::wait(child, command).fails_with(&["interrupted"]).code, Some(130));
        sandbox.run(0, "! grep -q sleep /proc/$(<pid)/cmdline").succeeds();
        assert_eq!(sandbox.list(""), ["gate.sh", "line", "line.su", "pid"]);
    }
}

#[test]
fn the_default_binding_is_undone_and_a_requested_binding_stays() {
    let cpu_count = std::thread::available_parallelism().unwrap().get();
    if !is_open_mpi() || cpu_count < 2 {
        return skip("it needs Open MPI and two CPUs");
    }
    let sandbox = with_line();
    // Open MPI 5 does not bind by default if it may oversubscribe.
    let mpirun =
        "env -u OMPI_MCA_rmaps_base_oversubscribe -u PRTE_MCA_rmaps_default_mapping_policy mpirun -n 1";
    if sandbox.run(0, &format!("{mpirun} nproc")).succeeds().text().trim() == cpu_count.to_string() {
        return skip("the default binding includes all CPUs");
    }
    let count_threads = |options: &str| {
        sandbox.run(0, &format!("{mpirun} {options} su-info line --report report.json")).succeeds();
        sandbox.json("report.json")["threads"].as_u64().unwrap() as usize
    };
    assert_eq!(["", "--map-by node", "--bind-to none"].map(count_threads), [cpu_count; 3]);
    for options in
        ["--bind-to hwthread", "--use-hwthread-cpus --map-by slot:PE=1", "--use-hwthread-cpus --cpu-set 0"]
    {
        assert_eq!(count_threads(options), 1, "{options}");
    }
}

#[test]
fn the_launcher_interprets_no_argument() {
    let sandbox = with_line();
    sandbox.write("record.sh", "printf '[%s]' \"$@\" >arguments.$$; mv arguments.$$ arguments; exec cat");
    let arguments = r#": -n 2 --mca a b '' '"quoted"' 'a b;$c' %41 :"#;
    let command = "su-launch -- su-parrun line new.su --program-order little --one-stage -- sh record.sh";
    sandbox.run(0, &format!("{command} {arguments}")).succeeds();
    assert_eq!(sandbox.bytes("arguments"), br#"[:][-n][2][--mca][a][b][]["quoted"][a b;$c][%41][:]"#);
    for hosts in ["a:2", "-oa", "./file", "a,'n[1-2]'"] {
        refused_on(
            &sandbox,
            0,
            &format!("su-launch --hosts={hosts} su-info line"),
            &["a host name consists of"],
        );
    }
}
