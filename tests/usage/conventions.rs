//! All commands agree on options, exit codes and the form of an error.

use super::{USES, name};
use crate::basics::common::{refused_on, with_line};

#[test]
fn every_command_takes_the_common_options() {
    let options = "--threads 2 --memory 1.5G --timeout 1m --heartbeat 500ms --quiet";
    for line in USES {
        let sandbox = with_line();
        let ran = sandbox.run(0, &format!("{line} {options} --report report.json")).succeeds();
        assert_eq!(
            (ran.stderr.as_str(), &sandbox.json("report.json")["memory"]),
            ("", &(3u64 << 29).into()),
            "{line}"
        );
    }
}

#[test]
fn wrong_arguments_end_with_code_2_and_one_message_in_the_name_of_the_command() {
    let sandbox = with_line();
    let faults = [
        ("--threds 2", "'--threads'"),
        ("--memory 8", "Give a unit"),
        ("--timeout soon", "a positive time"),
        ("--timeout 1 --heartbeat 1", "at least twice"),
    ];
    let common =
        USES.into_iter().flat_map(|line| faults.map(|(fault, words)| (format!("{line} {fault}"), words)));
    let own = [
        ("su-split line.su new.su", "su-join writes one file"),
        ("su-join line new", "su-split makes a data set"),
        ("su-parsort line cdp", "OUT is missing"),
        ("su-parsort line new cdp,offset", "separate words"),
        ("su-parrun line new sunmo vnmo=1500", "needs quotes"),
        ("su-plot line new.jpg", "ends in .png"),
        ("su-launch --timeout 1 -- su-info line --heartbeat 1", "at least twice"),
        ("su-launch -- ls", "not one of parsu's commands"),
        ("su-launch -- su-split - new", "standard input cannot be read through su-launch"),
    ];
    for (line, words) in common.chain(own.map(|(line, words)| (line.into(), words))) {
        let ran = refused_on(&sandbox, 0, &line, &[words]);
        assert!(ran.stderr.starts_with(&format!("{}: ", name(&line))), "{line}: {}", ran.stderr);
        assert_eq!((ran.code, ran.stdout.len()), (Some(2), 0), "{line}");
    }
}

#[test]
fn a_missing_input_ends_with_code_1_and_one_line_that_names_it() {
    let sandbox = with_line();
    for line in
        USES.map(|line| line.replace(" line", " absent")).iter().filter(|line| line.contains("absent"))
    {
        for launcher in ["", "su-launch "] {
            let ran = refused_on(&sandbox, 0, &format!("{launcher}{line}"), &["absent"]);
            assert!(ran.stderr.starts_with(&format!("{}: absent", name(line))), "{}", ran.stderr);
            assert_eq!((ran.code, ran.stderr.lines().count()), (Some(1), 1), "{line}: {}", ran.stderr);
        }
    }
}

#[test]
fn every_command_that_writes_wants_force_to_replace() {
    for line in USES.into_iter().filter(|line| line.contains("new")) {
        let sandbox = with_line();
        sandbox.run(0, line).succeeds();
        assert_eq!(refused_on(&sandbox, 0, line, &["--force"]).code, Some(1));
        sandbox.run(0, &format!("{line} --force")).succeeds();
    }
}

#[test]
fn a_faulty_ost_map_is_refused_also_where_there_is_no_lustre() {
    let sandbox = with_line();
    sandbox.write("map", "0 node1\n1 node2 node3\n");
    refused_on(&sandbox, 3, "su-split line.su new --ost-map map", &["map: line 2"]);
}

#[test]
fn the_words_of_one_stage_are_taken_as_they_are() {
    let sandbox = with_line();
    sandbox.write("it's a $file | too", "vnmo=1800");
    let wanted = sandbox.run(0, "su-parrun line - 'sunmo vnmo=1800 smute=2'").succeeds().stdout;
    let line = r#"su-parrun --one-stage line - sunmo "par=it's a \$file | too" --threads 1 smute=2"#;
    assert!(sandbox.run(0, line).succeeds().stdout == wanted);
}

#[cfg(not(feature = "hdf5"))]
#[test]
fn without_hdf5_its_output_is_refused() {
    refused_on(&with_line(), 0, "su-join line new.h5", &["built without HDF5"]);
}
