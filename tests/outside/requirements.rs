//! Programs that seek, need a terminal or use raw bytes, and how programs get their scopes.

use super::{parrun, with_programs};

#[test]
fn program_that_seeks_reads_a_file() {
    let sandbox = with_programs(&[("twice", "test -f /dev/stdin && cat /dev/stdin /dev/stdin")]);
    for rank_count in [0, 3] {
        parrun(&sandbox, rank_count, "in.su out.su 'cat - | twice | cat -' --scope twice=seek").succeeds();
        assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su").repeat(2));
    }
}

#[test]
fn program_that_needs_terminal_gets_one() {
    let sandbox = with_programs(&[("surescsv", r"test -t 1 && wc -c && printf 'a\nb\n'")]);
    assert_eq!(parrun(&sandbox, 0, "in.su - surescsv").succeeds().text(), "15360\na\nb\n");
}

#[test]
fn outpar_defaults_to_standard_error() {
    let sandbox = with_programs(&[("sumean", r#"echo mean >"${1#outpar=}""#)]);
    parrun(&sandbox, 0, "in.su - sumean").succeeds().says(&["\nmean\n"]);
    parrun(&sandbox, 0, "in.su - 'sumean outpar=result'").succeeds();
    assert_eq!(sandbox.bytes("result"), b"mean\n");
}

#[test]
fn first_program_reads_raw_input_file_which_is_never_replaced() {
    let sandbox = with_programs(&[("suunpack2", "exec tail -c +4")]);
    sandbox.write("packed.su", [b"abc", &sandbox.bytes("in.su")[..]].concat());
    for rank_count in [0, 3] {
        parrun(&sandbox, rank_count, "packed.su out.su 'suunpack2 | cat'").succeeds();
        assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su"));
    }
    parrun(&sandbox, 0, "packed.su packed.su suunpack2").fails_with(&["is the input packed.su"]);
}

#[test]
fn program_with_temporary_files_gets_private_directory_and_its_parameter_file() {
    let sandbox =
        with_programs(&[("suradon", r#"test -z "$(ls)" && cat "${1#par=}" >radontmp && exec cat"#)]);
    sandbox.write("radon.par", "cdpkey=fldr");
    parrun(&sandbox, 0, "in.su out.su 'suradon par=radon.par'").succeeds();
    assert!(sandbox.bytes("out.su") == sandbox.bytes("in.su") && !sandbox.path("radontmp").exists());
}

#[test]
fn path_has_no_scope_unless_it_is_in_su_installation() {
    let sandbox = with_programs(&[("sugain", "exec cat"), ("susort", "exec cat")]);
    parrun(&sandbox, 0, "in.su out.su 'bin/sugain | bin/susort -tracl'").succeeds().says(&[
        "bin/sugain runs once",
        "bin/susort runs once",
        "--scope bin/sugain=trace",
    ]);
    assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su"));
    let ran =
        sandbox.run(0, "CWPROOT=$PWD su-parrun in.su sorted.su 'bin/sugain | bin/susort -tracl'").succeeds();
    assert!(!ran.stderr.contains("runs once") && sandbox.bytes("sorted.su") != sandbox.bytes("in.su"));
}

#[test]
fn two_scopes_for_one_name_are_refused_and_paths_distinguish_stages() {
    let sandbox = with_programs(&[("first", "head -c 256")]);
    parrun(&sandbox, 0, "in.su out.su 'first | first' --scope first=each:fldr --scope first=each:dt")
        .fails_with(&["two different scopes"]);
    parrun(
        &sandbox,
        0,
        "in.su out.su 'bin/first | first' --scope bin/first=each:fldr --scope first=each:cdp",
    )
    .succeeds();
    assert_eq!(sandbox.traces("out.su").len(), 12);
}

#[test]
fn byte_order_mark_hides_first_parameter_from_planner_as_from_su() {
    let sandbox = with_programs(&[("sunormalize", "exec cat")]);
    sandbox.write("norm.par", "\u{feff}norm=max\r\n");
    parrun(&sandbox, 0, "in.su out.su 'sunormalize par=norm.par'")
        .succeeds()
        .says(&["runs once", "byte-order mark"]);
}

#[test]
fn notice_suggests_usual_scope() {
    let sandbox = with_programs(&[("sudipfilt", "exec cat")]);
    parrun(&sandbox, 0, "in.su out.su sudipfilt")
        .succeeds()
        .says(&["runs once", "--scope sudipfilt=each:fldr"]);
}

#[test]
fn standard_error_is_forwarded_or_its_omission_is_reported() {
    let sandbox = with_programs(&[
        ("numbered", r#"echo >>calls; echo same >&2; echo "call $(wc -l <calls)." >&2; exec cat"#),
        ("verbose", "seq 1000 >&2; exec cat"),
        ("failing", "cat >/dev/null; seq 2101 2120 >&2; exit 1"),
    ]);
    let ran = sandbox.run(0, "su-parrun in.su out.su numbered --scope numbered=each:fldr --threads 1");
    assert!(!ran.succeeds().says(&["same", "call 1.", "call 12."]).stderr.contains("omitted"));
    parrun(&sandbox, 3, "in.su out.su verbose --scope verbose=trace").succeeds().says(&["are omitted"]);
    parrun(&sandbox, 0, "in.su out.su failing --scope failing=trace").fails_with(&["are omitted", "  2120"]);
    parrun(&sandbox, 0, "in.su out.su 'verbose | failing'").fails_with(&["\n999\n", "\n2101\n", "  2120"]);
}

#[test]
fn overlapping_tasks_write_each_trace_once() {
    // The stand-in delays the stream by two traces, like a mix whose only weight is its last.
    let delay = r#"f=$(mktemp -p seen); cat >"$f"; { head -c 256 "$f"; head -c 256 "$f"; cat "$f"; } | head -c "$(wc -c <"$f")"; true"#;
    let sandbox = with_programs(&[("sumix", delay)]);
    let expected = sandbox.run(0, "sumix <in.su").succeeds().stdout;
    for rank_count in [0, 3] {
        let ran = parrun(&sandbox, rank_count, "in.su out.su 'cat | sumix mix=0,0,1'").succeeds();
        assert!(sandbox.bytes("out.su") == expected && !ran.stderr.contains("runs once"));
    }
}

#[test]
fn builtin_supef_mixes_across_tasks_and_dead_traces() {
    let sandbox = with_programs(&[]);
    let gaps = "sukill min=20 count=45 | sukill key=tracf a=3 | sumute xmute=100,400 tmute=0,0.7";
    let synth = "su-synth - --shots 16 --channels 12 --ns 200 --reflections";
    sandbox.run(0, &format!("{synth} | su-parrun - gaps.su '{gaps}'")).succeeds();
    for (rank_count, input, parameters) in [(0, "- <gaps.su", ""), (3, "gaps.su", "mincorr=0.2 maxcorr=0.5")]
    {
        // A side file makes the stage run once.
        let stage = format!("supef maxlag=0.1 mix=1,2,3,1 wienerout=1 {parameters}");
        parrun(&sandbox, 0, &format!("gaps.su expected.su '{stage} outpar=filters | susort offset'"))
            .succeeds()
            .says(&["runs once"]);
        let ran =
            parrun(&sandbox, rank_count, &format!("{input} out.su '{stage} | susort offset'")).succeeds();
        assert!(sandbox.bytes("out.su") == sandbox.bytes("expected.su") && !ran.stderr.contains("runs once"));
    }
}
