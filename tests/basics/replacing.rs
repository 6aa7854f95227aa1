//! An `OUT` that exists, or that another run is writing.

use super::common::*;
use super::endings::stalled;
use crate::support::{Ran, Sandbox, stdin};

#[test]
fn an_existing_out_is_replaced_only_with_force() {
    let sandbox = with_line();
    refused(&sandbox, "su-parsort line.su line cdp", &["line: exists", "--force"]);
    refused(&sandbox, "su-parsort line line.su cdp", &["line.su: exists", "--force"]);
    sandbox.run(3, "su-parsort line.su line cdp --force").succeeds();
    sandbox.run(3, "su-join line line.su --force").succeeds();
    assert_same(&sandbox.bytes("line.su"), sorted(&line(), "cdp").bytes(), "--force");
    assert_eq!(fragments(&sandbox, "line").len(), 3);
    assert_eq!(sandbox.list(""), ["line", "line.su"]);
}

#[test]
fn force_keeps_the_old_output_when_the_new_one_fails() {
    let (sandbox, fails_late) = (with_line(), "'sushw key=sstat a=32049 b=1' --force");
    refused(&sandbox, &format!("su-parrun line.su line {fails_late}"), &["does not fit"]);
    refused(&sandbox, &format!("su-parrun line line.su {fails_late}"), &["does not fit"]);
}

#[test]
fn force_never_removes_what_is_not_part_of_a_data_set() {
    let sandbox = with_line();
    sandbox.run(0, "mkdir thesis app folder.su && touch thesis/draft line/notes").succeeds();
    sandbox.write("app/manifest.json", r#"{"name": "another program's"}"#);
    refused(&sandbox, "su-split line.su thesis --force", &["thesis: exists and is not a data set"]);
    refused_on(&sandbox, 0, "su-split line.su app --force", &["app"]);
    refused_on(&sandbox, 0, "su-split line.su line --force", &["line/notes"]);
    refused_on(&sandbox, 0, "su-join line.su folder.su --force", &["not a plain file"]);
    sandbox.run(0, "mkdir out.partial && touch out.partial/mine").succeeds();
    refused_on(&sandbox, 0, "su-split line.su out --force", &["out.partial"]);
}

#[test]
fn a_second_run_at_one_out_is_refused_and_the_first_goes_on() {
    let sandbox = with_line();
    for (launcher, out) in [("", "out"), ("mpirun -n 2", "out.su")] {
        let command = format!("su-parsort {} {out} cdp", stdin(!launcher.is_empty()));
        let mut first = stalled(&sandbox, launcher, &command, out);
        for ranks in WORLDS {
            sandbox.run(ranks, &format!("su-parsort line {out} offset --force")).fails_with(&["another run"]);
        }
        drop(first.stdin.take());
        Ran::wait(first, "the first run").succeeds();
        assert_same(&sandbox.bytes(out), sorted(&line(), "cdp").bytes(), out);
    }
    assert_eq!(sandbox.list(""), ["line", "line.su", "out", "out.su"]);
}

#[test]
fn of_runs_that_start_together_exactly_one_writes_out() {
    let keys = ["cdp", "offset", "-cdp", "-offset", "gx", "-gx"];
    for _ in seeds(10) {
        let sandbox = Sandbox::new();
        sandbox.write("line.su", line().bytes());
        let runs =
            keys.map(|key| sandbox.command(0, &format!("su-parsort line.su out {key}")).spawn().unwrap());
        let ended = runs.map(|run| Ran::wait(run, "su-parsort"));
        let said = String::from_iter(ended.iter().map(|ran| ran.stderr.as_str()));
        let (winners, losers): (Vec<_>, Vec<_>) =
            keys.iter().zip(&ended).partition(|(_, ran)| ran.code == Some(0));
        assert_eq!(winners.len(), 1, "{said}");
        assert_same(&sandbox.bytes("out"), sorted(&line(), winners[0].0).bytes(), &said);
        let knows_why = |ran: &Ran| ran.stderr.contains("another run") || ran.stderr.contains("out: exists");
        assert!(losers.iter().all(|(_, ran)| knows_why(ran)), "{said}");
        assert_eq!(sandbox.list(""), ["line.su", "out"], "{said}");
    }
}
