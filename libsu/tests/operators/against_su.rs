//! Comparing with SU's own programs, which are in the folder `SU_BIN` and use this machine's byte order.
//!
//! `SU_CASES` sets how many cases each operator gets.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use libsu::{Batch, ByteOrder, Key, ops, trace_bytes};

use crate::case::{Case, Reach};

#[test]
fn every_operator_agrees_with_su() {
    let Some(programs) = std::env::var_os("SU_BIN") else {
        // The test harness hides what the printing macros write.
        let notice = b"skipped the comparison with SU: SU_BIN is not set\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    };
    let cases = std::env::var("SU_CASES").map_or(40, |cases| cases.parse().expect("SU_CASES is a count"));
    let mut faults = Vec::new();
    for description in ops::BUILT_IN {
        for seed in 0..cases {
            let case = Case::draw(description.name, seed, Reach::WhereSuIsRight);
            if let Err(fault) = compare(programs.as_ref(), &case) {
                let (ns, dt, start) = (case.ns(), case.dt(), case.start());
                faults
                    .push(format!("{} (seed {seed}, ns {ns}, dt {dt}, start {start}): {fault}", case.stage));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn run_su(programs: &Path, case: &Case) -> Result<Batch, String> {
    // Some programs seek in their input.
    let input = case.folder.path().join("input.su");
    fs::write(&input, case.input.bytes()).unwrap();
    let mut words = case.stage.split(' ');
    let mut command = Command::new(programs.join(words.next().unwrap()));
    let output =
        command.args(words).stdin(File::open(input).unwrap()).output().expect("SU_BIN holds SU's programs");
    if !output.status.success() {
        return Err(format!(
            "SU failed, {}: {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    let mut traces = Batch::default();
    let ns = ByteOrder::NATIVE.header(&output.stdout).map_or(0, |header| header.ns());
    traces.reset(ns, 0..(output.stdout.len() / trace_bytes(ns)) as u64);
    if traces.bytes().len() != output.stdout.len() {
        return Err("SU wrote a broken file".into());
    }
    traces.bytes_mut().copy_from_slice(&output.stdout);
    Ok(traces)
}

fn compare(programs: &Path, case: &Case) -> Result<(), String> {
    let ours = ops::build(&case.stage).and_then(|operator| operator.run(case.input.clone()));
    let (ours, theirs) = (ours.map_err(|error| error.to_string())?, run_su(programs, case)?);
    if ours.len() != theirs.len() {
        return Err(format!("{} traces, and SU has {}", ours.len(), theirs.len()));
    }
    let (mut misfit, mut energy) = (0.0, 0.0);
    for (number, (ours, theirs)) in (1..).zip(ours.iter().zip(theirs.iter())) {
        for &key in case.only_keys.as_deref().unwrap_or(Key::ALL) {
            let (ours, theirs) = (ours.header.get(key), theirs.header.get(key));
            if ours != theirs {
                return Err(format!("trace {number} has {key}={ours}, and SU's has {theirs}"));
            }
        }
        for (&ours, &theirs) in ours.samples.iter().zip(theirs.samples).skip(case.skips_first_sample.into()) {
            misfit += f64::from(ours - theirs).powi(2);
            energy += f64::from(theirs).powi(2);
        }
    }
    let is_close = misfit <= case.tolerance.powi(2) * energy;
    if is_close { Ok(()) } else { Err(format!("the relative RMS error is {:.1e}", (misfit / energy).sqrt())) }
}
