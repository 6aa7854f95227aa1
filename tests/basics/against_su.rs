//! Whole commands beside SU's own programs, which are in the folder `SU_BIN`.

use fastrand::Rng;

use super::common::*;
use super::pipelines::random_pipeline;
use crate::support::{Sandbox, skip};

/// Runs `pipeline` in SU from `line.su` to `su.su`, through files, since some programs seek. Says if it could.
fn run_su(sandbox: &Sandbox, pipeline: &str) -> bool {
    let stages =
        pipeline.split(" | ").map(|stage| format!(r#""$SU_BIN"/{stage} <su.su >next && mv next su.su"#));
    let script = format!("cp line.su su.su && {} && test -s su.su", Vec::from_iter(stages).join(" && "));
    sandbox.run(0, &script).code == Some(0)
}

#[test]
fn the_sort_writes_the_bytes_that_susort_writes() {
    if std::env::var_os("SU_BIN").is_none() {
        return skip("SU_BIN is not set");
    }
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(4));
    let mut traces = survey(100, 24, 20);
    for (trace, key) in traces.iter_mut().zip(DRAWN_KEYS.into_iter().cycle()) {
        trace.header.set(key, random.i32(-9..9).max(*key.kind.limits().start() as i32)).unwrap();
    }
    sandbox.write("line.su", traces.bytes());
    for (ranks, keys) in
        [(0, "cdp offset"), (7, "-cdp +offset"), (3, "d2 -sstat gx"), (0, "-d2"), (2, "trid")]
    {
        assert!(run_su(&sandbox, &format!("susort {keys}")));
        sandbox.run(ranks, &format!("su-parsort line.su out.su {keys} --force")).succeeds();
        assert_same(&sandbox.bytes("out.su"), &sandbox.bytes("su.su"), keys);
    }
}

#[test]
fn random_pipelines_give_what_su_gives() {
    if std::env::var_os("SU_BIN").is_none() {
        return skip("SU_BIN is not set");
    }
    let (sandbox, mut compared) = (with_line(), 0);
    for seed in seeds(60) {
        let random = &mut Rng::with_seed(!seed);
        let pipeline = random_pipeline(random);
        // SU's programs fail when they are given too few traces.
        if !run_su(&sandbox, &pipeline) {
            continue;
        }
        compared += 1;
        let ranks = pick(random, &[0, 0, 0, 3]);
        sandbox.run(ranks, &format!("su-parrun line out '{pipeline}' --force")).succeeds();
        let (ours, theirs) = (sandbox.traces("out"), sandbox.traces("su.su"));
        assert_eq!(ours.len(), theirs.len(), "{pipeline}");
        let (mut misfit, mut energy) = (0.0, 0.0);
        for (ours, theirs) in ours.iter().zip(theirs.iter()) {
            assert_eq!(ours.header, theirs.header, "{pipeline}: place {}", ours.place);
            for (&ours, &theirs) in ours.samples.iter().zip(theirs.samples) {
                misfit += f64::from(ours - theirs).powi(2);
                energy += f64::from(theirs).powi(2);
            }
        }
        assert!(misfit <= 1e-10 * energy, "{pipeline}: relative RMS error {:e}", (misfit / energy).sqrt());
    }
    assert!(2 * compared > seeds(60).end, "SU ran only {compared} of the pipelines");
}
