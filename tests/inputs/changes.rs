//! Inputs that change during a run or before `--resume`.

use super::write_script;
use crate::support::Sandbox;

const PROGRAM_OPTIONS: &str = "--program-order little --threads 1";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth in.su --shots 8 --channels 8 --ns 50").succeeds();
    sandbox
}

/// Lists commands that change `path`: by a write that keeps size and `mtime`, a rename, truncation and removal.
fn list_change_commands(path: &str) -> [String; 4] {
    [
        format!(
            "touch -r {path} mtime; printf 9 | dd of={path} bs=1 seek=6 conv=notrunc status=none; touch -r mtime {path}"
        ),
        format!("cp -p {path} replacement; mv replacement {path}"),
        format!("truncate -s 5 {path}"),
        format!("rm {path}"),
    ]
}

#[test]
fn changed_trace_file_fails_stream_output_and_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "mkdir shots && su-synth large.su --shots 120 --channels 48 --ns 1000").succeeds();
    for command in
        ["su-join shots -", "su-parsort shots - offset cdp", "su-info shots --csv tracl,sx,gx,cdp,ns,dt"]
    {
        for change in list_change_commands("shots/2.su") {
            let setup = "cp large.su shots/1.su; cp large.su shots/2.su";
            let consumer = format!("{{ head -c 1000; {change}; cat; }} >/dev/null");
            let ran = sandbox.run(0, &format!("{setup}; {command} --threads 2 | {consumer}"));
            assert_eq!(ran.fails_with(&["shots/2.su: changed during the run"]).code, Some(1), "{change}");
        }
    }
}

#[test]
fn changed_input_of_any_kind_prevents_commit() {
    let sandbox = create_sandbox();
    sandbox.run(0, "su-split in.su line --parts 2").succeeds();
    let cases = [
        (3, "in.su", "in.su out.su ./change"),
        (0, "files", "@files out.su ./change"),
        (0, "flow", "in.su out.su @flow"),
        (3, "g.par", "in.su out.su 'sugain par=g.par | ./change'"),
        (0, "g.par", "in.su out.su './reader par=g.par | ./change' --scope reader=trace"),
        (0, "g.par", "in.su out.su './reader g.par | sugain | ./change'"),
        (0, "g.par", "in.su out.su './reader --tables=absent,g.par | sugain | ./change'"),
        (0, "reader", "in.su out.su './reader | sugain | ./change'"),
    ];
    for (case_index, (rank_count, path, arguments)) in cases.into_iter().enumerate() {
        sandbox.run(0, "su-join line in.su --force && echo in.su >files && echo ./change >flow").succeeds();
        sandbox.write("g.par", "scale=2\n");
        write_script(&sandbox, "reader", "cat g.par >/dev/null; exec cat");
        let change = &list_change_commands(path)[case_index % 4];
        write_script(&sandbox, "change", &format!("cat; {change}"));
        sandbox
            .run(rank_count, &format!("su-parrun {arguments} {PROGRAM_OPTIONS}"))
            .fails_with(&[&format!("{path}: changed during the run")]);
        assert!(!sandbox.path("out.su").exists(), "{arguments}");
    }
}

#[test]
fn truncated_standard_input_is_detected() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth in.su --shots 200 --channels 48 --ns 1000").succeeds();
    // An offset into the file makes it a sequential input. It is truncated at a trace boundary.
    let producer = "{ dd bs=4240 count=1 of=/dev/null status=none; su-join - - --threads 1; } <in.su";
    let command = format!("{producer} | {{ head -c 1000; truncate -s -4240 in.su; cat; }} >/dev/null");
    sandbox.run(0, &command).fails_with(&["standard input: changed during the run"]);
}

#[test]
fn replaced_dataset_is_detected_and_repaired_one_is_not() {
    let sandbox = create_sandbox();
    sandbox.run(0, "su-split in.su line --parts 2").succeeds();
    let command = format!("su-parrun line out.su ./change --force {PROGRAM_OPTIONS}");
    write_script(&sandbox, "change", "cat; su-repair -q line --copies 2");
    sandbox.run(0, &command).succeeds();
    write_script(&sandbox, "change", "cat; su-split -q in.su line --force");
    sandbox.run(0, &command).fails_with(&["line/manifest.json: changed during the run"]);
}

#[test]
fn chmod_and_hard_link_are_not_changes() {
    let sandbox = create_sandbox();
    write_script(&sandbox, "change", "cat; chmod 400 in.su; ln in.su alias.su");
    sandbox.run(0, &format!("su-parrun in.su out.su ./change {PROGRAM_OPTIONS}")).succeeds();
}

#[test]
fn file_that_program_writes_is_not_input() {
    let sandbox = create_sandbox();
    write_script(&sandbox, "logger", r#"echo run >>"${1#*=}"; exec cat"#);
    for (rank_count, stage) in
        [(0, "'./logger log=run.log'"), (3, "'./logger run.log' --scope logger=trace"), (0, "'tee run.log'")]
    {
        sandbox.write("run.log", "old\n");
        sandbox
            .run(rank_count, &format!("su-parrun in.su out.su {stage} --force {PROGRAM_OPTIONS}"))
            .succeeds();
        assert!(sandbox.bytes("run.log").len() > 4 && sandbox.bytes("out.su") == sandbox.bytes("in.su"));
    }
}

#[test]
fn resume_names_changed_side_input_or_program_and_ignores_program_output() {
    let sandbox = create_sandbox();
    let body = r#"cat table >/dev/null; echo >>"$3"; [ "$(wc -l <"$3")" != 6 ] || exit 3; exec cat"#;
    write_script(&sandbox, "program", body);
    sandbox.write("table", "1");
    let command = format!(
        "su-parrun in.su out './program table=table -o runs' --scope program=each:fldr --parts 2 --resume {PROGRAM_OPTIONS}"
    );
    sandbox.run(0, &command).fails_with(&["exit status 3"]);
    sandbox.write("table", "2");
    sandbox.run(0, &command).fails_with(&["table has changed"]);
    sandbox.write("table", "1");
    write_script(&sandbox, "program", "exec cat");
    sandbox.run(0, &command).fails_with(&["program has changed"]);
    write_script(&sandbox, "program", body);
    sandbox.run(0, &command).succeeds();
    assert_eq!(sandbox.bytes("out"), sandbox.bytes("in.su"));
}

#[test]
fn no_output_replaces_side_input() {
    let sandbox = create_sandbox();
    write_script(&sandbox, "program", "exec cat");
    sandbox.write("v.par", "vnmo=1800");
    sandbox.write("pilot.su", "pilot");
    for (arguments, path) in [
        ("out.su 'sunmo par=v.par voutfile=v.par'", "v.par"),
        ("pilot.su './program sufile=pilot.su'", "pilot.su"),
        ("pilot.su './program pilot.su'", "pilot.su"),
        ("out.su 'tee in.su'", "in.su"),
    ] {
        let expected = sandbox.bytes(path);
        sandbox
            .run(0, &format!("su-parrun in.su {arguments} --force {PROGRAM_OPTIONS}"))
            .fails_with(&[&format!("is the input {path}")]);
        assert_eq!(sandbox.bytes(path), expected);
    }
}

#[test]
fn hidden_files_in_directory_are_not_input() {
    let sandbox = create_sandbox();
    let setup = "mkdir -p shots/.snapshot && cp in.su shots/1.su && cp in.su shots/.nfs000000000001";
    sandbox.run(0, &format!("{setup} && su-join shots - | cmp - in.su")).succeeds();
}
