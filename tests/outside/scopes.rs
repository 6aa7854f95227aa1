//! What each run of a program is given, shown with scripts that stand in for SU.

use libsu::{Batch, Key};

use super::{TRACE, parrun, with_programs};
use crate::support::Sandbox;

/// Passes its input on, and keeps a copy.
const WITNESS: &str = r#"exec tee "$(mktemp -p seen)""#;

/// The input of each run of a witness since the last call.
fn runs(sandbox: &Sandbox) -> Vec<Batch> {
    let take = |name: &String| {
        let traces = sandbox.traces(&format!("seen/{name}"));
        std::fs::remove_file(sandbox.path("seen").join(name)).unwrap();
        traces
    };
    sandbox.list("seen").iter().map(take).collect()
}

fn values(traces: &Batch, key: Key) -> Vec<f64> {
    traces.iter().map(|trace| trace.header.get(key)).collect()
}

#[test]
fn an_unknown_program_runs_once_and_the_stages_around_it_stay_parallel() {
    let sandbox = with_programs(&[("mine", "echo run >>log; exec cat"), ("witness", WITNESS)]);
    for ranks in [0, 3] {
        sandbox.write("log", "");
        parrun(&sandbox, ranks, "in.su out 'witness | mine | witness' --scope witness=trace")
            .succeeds()
            .says(&["mine runs once over the whole stream", "--scope"]);
        assert_eq!((sandbox.bytes("out"), sandbox.bytes("log")), (sandbox.bytes("in.su"), b"run\n".into()));
        assert!(runs(&sandbox).iter().all(|run| run.len() < 10));
    }
}

#[test]
fn gathers_stay_whole_across_fragments() {
    let sandbox = with_programs(&[("witness", WITNESS)]);
    sandbox.run(0, "su-split in.su in --parts 7").succeeds();
    for ranks in [0, 3] {
        parrun(&sandbox, ranks, "in out.su witness --scope witness=gather:fldr").succeeds();
        assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su"));
        let runs = runs(&sandbox);
        assert!(runs.len() > 1);
        assert!(runs.iter().all(|run| run.len() % 5 == 0 && run.header(0).get(Key::TRACF) == 1.0));
    }
}

#[test]
fn each_starts_the_program_once_for_each_gather() {
    let sandbox = with_programs(&[("witness", WITNESS)]);
    sandbox.run(0, "su-synth many.su --shots 50 --channels 3 --ns 4").succeeds();
    parrun(&sandbox, 0, "many.su out.su witness --scope witness=each:fldr").succeeds();
    assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("many.su"));
    let shots = runs(&sandbox);
    assert_eq!(Vec::from_iter(shots.iter().map(|run| values(run, Key::TRACF))), [[1.0, 2.0, 3.0]; 50]);
}

#[test]
fn a_program_with_constants_runs_in_parallel_only_while_they_hold() {
    let sandbox = with_programs(&[("sudivcor", WITNESS)]);
    let ran = parrun(&sandbox, 3, "in.su out.su 'sushw key=dt a=2000 | sudivcor'").succeeds();
    assert!(runs(&sandbox).len() > 3 && !ran.stderr.contains("once"));
    for (ranks, output) in [(0, "out.su"), (3, "out.su"), (3, "out"), (0, "- >out.su")] {
        parrun(&sandbox, ranks, &format!("in.su {output} 'sushw key=delrt c=8 j=30 | sudivcor'"))
            .succeeds()
            .says(&["sudivcor runs again, once over the whole stream"]);
        assert_eq!(runs(&sandbox).iter().map(Batch::len).max(), Some(60));
        let result = sandbox.traces(output.trim_start_matches("- >"));
        assert_eq!(values(&result, Key::DELRT), [[0.0; 30], [8.0; 30]].concat());
    }
}

#[test]
fn a_program_is_never_started_on_a_first_trace_with_other_constants() {
    let sandbox = with_programs(&[("sudivcor", WITNESS)]);
    let pipeline = "sushw key=delrt c=8 j=20 | suwind key=fldr min=7 | sudivcor";
    parrun(&sandbox, 3, &format!("in.su out.su '{pipeline}'")).succeeds().says(&["runs again"]);
    assert!(runs(&sandbox).iter().all(|run| run.header(0).get(Key::DELRT) == 8.0));
}

#[test]
fn dead_traces_among_live_ones_do_not_make_a_program_serial() {
    let sandbox = with_programs(&[("sufrac", WITNESS)]);
    parrun(&sandbox, 0, "in.su out.su 'sushw key=trid a=1 c=1 j=30 | sufrac'").succeeds();
    assert!(runs(&sandbox).iter().all(|run| run.len() < 60));
}

#[test]
fn a_key_that_a_program_counts_in_runs_on_across_tasks() {
    let sandbox = with_programs(&[("sudivstack", "exec cat")]);
    parrun(&sandbox, 3, "in.su out.su 'sushw key=tracl a=0 | sudivstack key=fldr'").succeeds();
    assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su"));
}

#[test]
fn a_built_in_stage_counts_the_traces_that_a_program_gives_it() {
    let sandbox = with_programs(&[("twice", r#"f=$(mktemp -p seen); cat >"$f"; cat "$f" "$f""#)]);
    for (program, options, traces) in [("cat", "", 60), ("twice", "--scope twice=each:fldr", 120)] {
        parrun(&sandbox, 3, &format!("in.su out.su '{program} | sushw key=ep a=0 b=1' {options}")).succeeds();
        assert_eq!(values(&sandbox.traces("out.su"), Key::EP), Vec::from_iter((0..traces).map(f64::from)));
    }
}

#[test]
fn a_program_may_change_the_length_of_traces() {
    let sandbox = with_programs(&[]);
    let stage = "suwind itmax=1";
    parrun(&sandbox, 0, &format!("in.su short.su '{stage}'")).succeeds();
    parrun(&sandbox, 3, &format!("in.su out.su 'su-parrun -q - - \"{stage}\"' --scope su-parrun=trace"))
        .succeeds();
    assert_eq!((sandbox.traces("out.su").ns(), sandbox.bytes("out.su")), (2, sandbox.bytes("short.su")));
}

#[test]
fn a_task_with_no_traces_left_does_not_start_the_program() {
    let sandbox = with_programs(&[("witness", WITNESS)]);
    parrun(&sandbox, 3, "in.su out.su 'suwind key=tracl min=33 max=33 | witness' --scope witness=trace")
        .succeeds();
    assert_eq!((runs(&sandbox).len(), sandbox.bytes("out.su").len()), (1, TRACE));
    parrun(&sandbox, 0, "in.su out.su 'suwind key=tracl min=99 | witness'").succeeds().says(&["no traces"]);
    assert!(runs(&sandbox).is_empty());
}

#[test]
fn a_parameter_that_names_a_side_file_makes_the_program_run_once() {
    let sandbox = with_programs(&[("sufrac", "exec tee side.su")]);
    sandbox.write("side.par", "outpar=side.su");
    parrun(&sandbox, 3, "in.su out.su 'sufrac par=side.par'").succeeds().says(&["runs once", "outpar="]);
    assert_eq!(sandbox.bytes("side.su"), sandbox.bytes("in.su"));
}

#[test]
fn a_last_stage_prints_its_text_in_order() {
    let sandbox = with_programs(&[("sugethw", "exec od -v -An -w256 -td4")]);
    let serial = sandbox.run(0, "sugethw <in.su").succeeds().text();
    for (ranks, pipeline) in [(3, "cat | sugethw"), (0, "sugethw | cat"), (0, "od -v -An -w256 -td4")] {
        assert_eq!(parrun(&sandbox, ranks, &format!("in.su - '{pipeline}'")).succeeds().text(), serial);
    }
    assert_eq!(parrun(&sandbox, 0, "in.su - 'wc -c'").succeeds().text(), format!("{}\n", 60 * TRACE));
    for pipeline in ["sugethw", "'wc -c'"] {
        parrun(&sandbox, 0, &format!("in.su out.su {pipeline}")).fails_with(&["with - as OUT"]);
    }
}

#[test]
fn programs_get_the_byte_order_of_their_su() {
    let sandbox = with_programs(&[("sushw", "cat big.su"), ("witness", WITNESS)]);
    sandbox.run(0, "su-join in.su big.su --out-order big").succeeds();
    for (option, spoken) in [("", "big.su"), ("--program-order little", "in.su")] {
        parrun(&sandbox, 0, &format!("in.su out.su witness {option}")).succeeds();
        sandbox.run(0, &format!("cmp seen/* {spoken} && cmp in.su out.su && rm seen/*")).succeeds();
    }
}

#[test]
fn a_dry_run_shows_why_each_phase_ends_and_starts_no_stage() {
    let sandbox = with_programs(&[("witness", WITNESS)]);
    let plan = parrun(&sandbox, 0, "in.su out 'cat | witness | sustack' --dry-run").succeeds().text();
    for line in [
        "phase 1: cat, in parallel",
        "ends because witness must see the whole stream",
        "phase 2: witness, as one task",
        "phase 3: sustack, in parallel, on whole cdp gathers",
    ] {
        assert!(plan.contains(line), "{plan}");
    }
    assert_eq!(
        (runs(&sandbox).len(), sandbox.list(".")),
        (0, ["bin", "in.su", "seen"].map(String::from).into())
    );
}
