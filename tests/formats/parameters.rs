//! Parameters of built-in operators that SU accepts, or handles differently.

use crate::support::Sandbox;

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth in.su --shots 2 --channels 6 --ns 200").succeeds();
    sandbox
}

#[test]
fn parameters_that_change_nothing_in_su_are_accepted_silently() {
    let sandbox = create_sandbox();
    let pipeline = "suwind count=0 | segyclean verbose=0 | sukill verbose=0 | suchw verbose=0";
    assert_eq!(sandbox.run(0, &format!("su-parrun -q in.su out.su '{pipeline}'")).succeeds().stderr, "");
    assert!(sandbox.bytes("out.su") == sandbox.bytes("in.su"));
    sandbox.run(0, "su-parrun in.su nmo.su 'sunmo verbose=1'").succeeds().says(&["verbose= has no effect"]);
}

#[test]
fn an_intentional_difference_from_su_is_reported_once() {
    let sandbox = create_sandbox();
    sandbox.run(3, "su-parrun in.su a.su 'supef mincorr=0.2'").succeeds().says(&["differ from SU's"]);
    assert_eq!(sandbox.run(0, "su-parrun -q in.su b.su 'supef mincorr=0'").succeeds().stderr, "");
}

#[test]
fn a_parameter_file_with_only_comments_is_refused() {
    let sandbox = create_sandbox();
    sandbox.write("v.par", "# picks of line 7\n");
    sandbox.run(0, "su-parrun in.su out.su 'sunmo par=v.par'").fails_with(&["v.par: has only comments"]);
}
