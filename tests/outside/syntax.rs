//! From the text of a pipeline to the programs that run.

use libsu::ops::Description;
use parsu::commands::{Command, Parrun};
use parsu_comm::World;
use parsu_engine::{Context, Observer};

use super::{TRACE, parrun, with_programs};
use crate::support::Sandbox;

#[test]
fn a_pipeline_file_has_comments_and_continued_lines_and_no_shell_sees_its_words() {
    let sandbox = with_programs(&[("mine", r#"printf '%s\n' "$@" >words; exec cat"#)]);
    sandbox.write(
        "flow",
        "#!/bin/sh\n# two shots\nsuwind key=fldr \\\n  max=2 |  # only\nmine 'a b' * '$HOME;'\n",
    );
    parrun(&sandbox, 0, "in.su out.su @flow").succeeds();
    assert_eq!(
        (sandbox.bytes("out.su").len(), sandbox.bytes("words")),
        (10 * TRACE, b"a b\n*\n$HOME;\n".into())
    );
}

#[test]
fn what_cannot_run_is_refused_with_a_hint() {
    let sandbox = with_programs(&[]);
    for (arguments, hint) in [
        ("'cat >other.su'", "IN and OUT"),
        ("'sugain scale=$(echo 2)'", "Write the value"),
        ("sudivcro", "Did you mean sudivcor?"),
        ("cat --scope dog=trace", "--scope dog"),
        ("cat --scope cat=each", "each:KEY"),
    ] {
        parrun(&sandbox, 0, &format!("in.su out.su {arguments}")).fails_with(&[hint]);
    }
    assert_eq!(sandbox.list("."), ["bin", "in.su", "seen"]);
}

#[test]
fn a_program_that_is_not_on_path_is_found_under_cwproot() {
    let sandbox = with_programs(&[("mine", "head -c 256")]);
    sandbox.run(0, "mkdir su && mv bin su && CWPROOT=su su-parrun in.su out.su mine").succeeds();
    assert_eq!(sandbox.bytes("out.su").len(), TRACE);
}

#[test]
fn external_runs_the_users_programs_for_all_but_the_sort() {
    let sandbox = with_programs(&[("sugain", "exec cat"), ("susort", "exit 1")]);
    parrun(&sandbox, 0, "in.su out.su 'susort fldr tracf | sugain scale=2' --external").succeeds();
    assert_eq!(sandbox.bytes("out.su"), sandbox.bytes("in.su"));
}

struct Unseen;

impl Observer for Unseen {
    fn begin(&self, _: &str, _: Option<u64>) {}
    fn progress(&self, _: u64) {}
    fn end(&self) {}
    fn notice(&self, _: &str) {}
}

/// Runs `stage` in this process, where its program is an operator that keeps all traces and lacks `count=`.
fn with_partial_operator(sandbox: &Sandbox, stage: &'static str) -> Result<usize, String> {
    let operator = Description {
        name: stage.split(' ').next().unwrap(),
        parameters: &[("bs", "", ""), ("count", "", "")],
        build: |params| params.refuse(&["count"]).and_then(|()| libsu::ops::build("segyclean")),
        ..libsu::ops::BUILT_IN[0]
    };
    let words = ["su-parrun", stage, "--force", "--program-order=little"].map(Into::into);
    let mut args = Vec::from(words);
    args.splice(1..1, ["in.su", "out.su"].map(|name| sandbox.path(name).into_os_string()));
    let (command, common) = Parrun::with_operators(args, &[operator]).unwrap();
    let world = World::alone();
    let context = Context::new(&world, command.settings(&common), &Unseen).unwrap();
    command.run(&context, &common).map(|_| sandbox.traces("out.su").len()).map_err(|failure| failure.message)
}

#[test]
fn an_operator_that_lacks_a_parameter_hands_the_stage_to_the_program_of_its_name() {
    let sandbox = with_programs(&[]);
    assert_eq!(with_partial_operator(&sandbox, "dd bs=256"), Ok(60));
    assert_eq!(with_partial_operator(&sandbox, "dd bs=256 count=2"), Ok(2));
    let refusal = with_partial_operator(&sandbox, "notinstalled count=2").unwrap_err();
    assert!(refusal.contains("count= is not built in, and SU's own program is not on PATH"), "{refusal}");
}
