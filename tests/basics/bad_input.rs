//! Bad traces, names and parameters: one message, a failing exit, and nothing changed or left behind.

use std::fs;

use libsu::Key;

use super::common::*;
use crate::support::{Sandbox, is_open_mpi, stdin};

#[test]
fn an_empty_file_or_pipe_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.su", "");
    refused(&sandbox, "su-split empty.su out", &["empty.su: is empty"]);
    refused_on(&sandbox, 0, "su-parsort - out.su cdp", &["standard input: is empty"]);
    let cause = if is_open_mpi() { "standard input: is empty" } else { "through MPICH's mpirun" };
    refused_on(&sandbox, 3, "su-parsort - out.su cdp", &[cause]);
    refused_on(&sandbox, 0, "su-info absent.su", &["absent.su: No such file"]);
}

#[test]
fn a_cut_file_or_pipe_is_refused_with_the_trace_and_the_byte() {
    let sandbox = Sandbox::new();
    let place = format!("trace 701 (byte {}) is cut short", 700 * TRACE);
    for (left, words) in [(7, "7 of 240 header"), (240, "0 of 400 sample"), (396, "156 of 400 sample")] {
        sandbox.write("cut.su", &line().bytes()[..700 * TRACE + left]);
        refused_on(&sandbox, 0, "su-split cut.su out", &["cut.su: ", &place, words]);
        refused_on(&sandbox, 0, "cat cut.su | su-join - out.su", &["standard input: ", &place, words]);
    }
    refused_on(&sandbox, 3, "su-parsort cut.su out cdp", &[&place]);
    refused_on(&sandbox, 3, &format!("su-parsort < <(cat cut.su) {} out cdp", stdin(true)), &[&place]);
}

#[test]
fn ns_changing_in_mid_file_is_refused_also_where_the_size_hides_it() {
    let sandbox = Sandbox::new();
    // A trace of 260 samples is as long as two of 100.
    for ns in [260, 50] {
        sandbox.write("mixed.su", [line().bytes(), survey(1, 3, ns).bytes()].concat());
        let words = format!("trace 721 (byte {}) has ns={ns}", TRACES * TRACE);
        refused(&sandbox, "su-parsort mixed.su out cdp", &[&words]);
        refused_on(&sandbox, 0, "su-parrun mixed.su out.su sustack", &[&words]);
        refused_on(&sandbox, 0, "su-parrun mixed.su out.su 'suwind key=cdp max=9'", &[&words]);
        refused_on(&sandbox, 0, "su-info mixed.su", &[&words]);
        refused_on(&sandbox, 0, "cat mixed.su | su-split - out", &[&words]);
    }
}

#[test]
fn dt_of_zero_is_refused_only_where_time_matters() {
    let (sandbox, mut traces) = (Sandbox::new(), line());
    traces.trace_mut(499).header.set(Key::DT, 0).unwrap();
    sandbox.write("in.su", traces.bytes());
    refused(&sandbox, "su-parrun in.su out.su sunmo", &["sunmo", "trace 500: dt=0"]);
    sandbox.run(0, "su-parsort in.su sorted.su cdp").succeeds();
    sandbox.run(0, "su-parrun in.su out.su 'sushw key=dt a=4000 | sunmo'").succeeds();
}

#[test]
fn an_unknown_key_program_or_parameter_is_refused_with_the_nearest() {
    let sandbox = with_line();
    refused(&sandbox, "su-parsort line out cdp -ofset", &["Did you mean offset?"]);
    refused(&sandbox, "su-split line out --key cpd", &["Did you mean cdp?"]);
    refused(&sandbox, "su-parrun line out 'sunmo | sustak'", &["sustak", "Did you mean sustack?"]);
    refused(&sandbox, "su-parrun line out 'sunmo vmno=1500'", &["vmno=", "Did you mean vnmo?"]);
    refused_on(&sandbox, 0, "su-parrun line out 'sustack key=cpd'", &["sustack", "Did you mean cdp?"]);
    refused_on(&sandbox, 0, "su-parrun line out 'susrot cdp'", &["Did you mean susort?"]);
}

#[test]
fn a_malformed_number_is_refused_with_its_place() {
    let sandbox = with_line();
    sandbox.write("v.par", "tnmo=0,1\nvnmo=1500,2OOO\n");
    refused(&sandbox, "su-parrun line out 'sunmo vnmo=12abc'", &["sunmo", "'12abc' is not a number"]);
    refused(&sandbox, "su-parrun line out 'sunmo par=v.par'", &["v.par: line 2", "'2OOO' is not a number"]);
    refused(&sandbox, "su-split line out --parts 0", &["--parts"]);
}

#[test]
fn a_par_file_may_hold_other_programs_names_but_no_near_miss() {
    let sandbox = with_line();
    sandbox.write("shared.par", "vnmo=1500 normpow=0.5 perc=99 perc=98 title=x\n");
    let ran = sandbox.run(3, "su-parrun line out 'sunmo par=shared.par | sustack par=shared.par'");
    let ran = ran.succeeds().says(&["perc", "title"]);
    assert!(!ran.stderr.contains("normpow") && !ran.stderr.contains("vnmo"), "{}", ran.stderr);
    sandbox.write("v.par", "tnmo=0\nvmno=1500\n");
    refused(&sandbox, "su-parrun line nmo 'sunmo par=v.par'", &["v.par: line 2", "Did you mean vnmo?"]);
}

#[test]
fn a_header_value_that_does_not_fit_names_the_key_and_the_trace() {
    let sandbox = with_line();
    let words = ["sushw", "trace 720: sstat=32768 does not fit"];
    refused(&sandbox, "su-parrun line out 'sushw key=sstat a=32049 b=1'", &words);
    let words = ["suchw", "trace 720: nhs=32768 does not fit"];
    refused(&sandbox, "su-parrun line out.su 'suchw key1=nhs key2=tracl a=32048'", &words);
}

#[test]
fn a_missing_cut_or_altered_fragment_is_refused_by_name() {
    let sandbox = with_line();
    let name = &fragments(&sandbox, "line")[3];
    let sound = sandbox.bytes(name);
    let mut altered = sound.clone();
    altered[9 * TRACE + 300] ^= 1;
    let neighbour = sandbox.bytes(&fragments(&sandbox, "line")[2]);
    for damaged in [&altered, &sound[TRACE..], &neighbour, &[&sound[..], &sound[..TRACE]].concat()] {
        sandbox.write(name, damaged);
        refused_on(&sandbox, 0, "su-join line out.su", &[name]);
        refused_on(&sandbox, 0, "su-parsort line out cdp", &[name]);
    }
    sandbox.write(name, &altered);
    refused_on(&sandbox, 3, "su-parrun line out.su 'susort cdp | sustack'", &[name]);
    fs::remove_file(sandbox.path(name)).unwrap();
    refused(&sandbox, "su-parrun line out sunmo", &[name]);
}

#[test]
fn a_header_altered_to_escape_a_selection_is_noticed() {
    let sandbox = with_line();
    let name = &fragments(&sandbox, "line")[3];
    let mut traces = sandbox.traces(name);
    let cdp = traces.header(9).get(Key::CDP);
    traces.trace_mut(9).header.set(Key::CDP, cdp + 1.0).unwrap();
    sandbox.write(name, traces.bytes());
    refused_on(&sandbox, 0, &format!("su-parrun line out.su 'suwind key=cdp min={cdp} max={cdp}'"), &[name]);
}

#[test]
fn a_damaged_or_lost_manifest_is_refused() {
    let sandbox = with_line();
    sandbox.write("line/manifest.json", &sandbox.bytes("line/manifest.json")[..100]);
    refused(&sandbox, "su-join line out.su", &["line/manifest.json"]);
    fs::remove_file(sandbox.path("line/manifest.json")).unwrap();
    refused_on(&sandbox, 0, "su-join line out.su", &["lost its manifest.json"]);
}

#[test]
fn an_out_that_is_holds_or_lies_inside_an_input_is_refused_even_with_force() {
    let sandbox = with_line();
    sandbox.run(0, "ln -s line link && ln -s line.su link.su && echo line.su >files.su").succeeds();
    refused(&sandbox, "su-parsort line line/ cdp --force", &["is the input"]);
    refused(&sandbox, "su-parsort line link/inner cdp --force", &["lies inside the input"]);
    refused(
        &sandbox,
        &format!("su-split {} line --force", fragments(&sandbox, "line")[0]),
        &["holds the input"],
    );
    for command in [
        "su-join line.su link.su",
        "su-split link line",
        "su-join @files.su line.su",
        "su-join @files.su files.su",
        "su-join - line.su <line.su",
    ] {
        refused_on(&sandbox, 0, &format!("{command} --force"), &["is the input"]);
    }
    refused_on(&sandbox, 0, "su-info line --report line/report.json", &["lies inside the input"]);
    sandbox.run(0, "su-parrun line.su out.su 'sunmo voutfile=line.su'").fails_with(&["is the input"]);
    assert_same(&sandbox.bytes("line.su"), line().bytes(), "voutfile=");
}

#[test]
fn a_report_replaces_no_file_but_a_report() {
    let sandbox = with_line();
    sandbox.write("v.par", "vnmo=1500");
    sandbox.write("flow", "sunmo par=v.par");
    for name in ["v.par", "flow", "line.su", "line/manifest.json"] {
        refused_on(
            &sandbox,
            0,
            &format!("su-parrun line.su out @flow --report {name}"),
            &["is not a report"],
        );
    }
}

#[test]
fn an_empty_par_file_does_not_stand_for_the_defaults() {
    let sandbox = with_line();
    sandbox.write("v.par", "\n");
    refused(&sandbox, "su-parrun line out 'sunmo par=v.par'", &["v.par: is empty"]);
    sandbox.run(0, "su-parrun line out 'sunmo par=/dev/null'").succeeds();
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_the_work() {
    let sandbox = with_line();
    refused(&sandbox, "su-join line out.su --report absent/report.json", &["absent/report.json"]);
    refused_on(&sandbox, 0, "su-join line out.su --report out.su", &["--report"]);
    refused_on(&sandbox, 0, "su-join line.su out.su --report line", &["--report"]);
}

#[test]
fn a_key_in_the_place_of_out_is_not_taken_for_a_name() {
    let sandbox = with_line();
    refused(&sandbox, "su-parsort line cdp offset", &["OUT is missing", "./cdp"]);
    refused_on(&sandbox, 0, "su-parsort line -offset cdp", &["OUT is missing"]);
    refused_on(&sandbox, 0, "su-parsort line +cdp", &["OUT is missing"]);
    refused_on(&sandbox, 0, "su-parrun line 'sunmo | sustack'", &["<IN> <OUT> <PIPELINE>"]);
    refused_on(&sandbox, 0, "su-parrun line sunmo vnmo=1500", &["OUT is missing"]);
    refused_on(&sandbox, 0, "su-parrun line out sunmo vnmo=1500", &["quotes"]);
    sandbox.run(0, "su-parsort line ./cdp offset").succeeds();
    assert_same(&sandbox.bytes("cdp"), sorted(&line(), "offset").bytes(), "./cdp");
}

#[test]
fn a_directory_with_a_stray_file_is_refused() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("shots")).unwrap();
    refused_on(&sandbox, 0, "su-split shots out", &["shots: is an empty folder"]);
    sandbox.write("shots/1.su", line().bytes());
    sandbox.write("shots/notes", "Observer's log: wind, and a cow on channel 17.\n".repeat(20));
    refused(&sandbox, "su-split shots out", &["shots/notes", "Is it a text file"]);
    sandbox.write("list", "shots/1.su\n\nshots/2.su\n");
    refused_on(&sandbox, 0, "su-split @list out", &["list: line 3: shots/2.su"]);
}

#[test]
fn tasks_of_srun_without_mpi_refuse_to_be_lone_writers() {
    let sandbox = with_line();
    let tasks = "for task in {0..6}; do
        SLURM_STEP_NUM_TASKS=7 SLURM_PROCID=$task su-parsort line out cdp || echo failed &
    done; wait; false";
    let option = if is_open_mpi() { "--mpi=pmix" } else { "--mpi=pmi2" };
    let ran = refused_on(&sandbox, 0, tasks, &["7 tasks without MPI support", option]);
    assert_eq!(ran.text(), "failed\n".repeat(7));
    // The shell of a batch job has these too, and is one process.
    sandbox.run(0, "SLURM_NTASKS=7 SLURM_PROCID=0 su-parsort line out cdp").succeeds();
}
