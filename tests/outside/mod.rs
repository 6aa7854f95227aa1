//! Stages that the user's own programs run.

mod differential;
mod failures;
mod requirements;
mod scopes;
mod syntax;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Ran, Sandbox};

/// The bytes in a trace of `in.su`.
const TRACE: usize = 256;

/// A sandbox with `in.su`, which has 12 shots of 5 traces, and with these shell scripts as programs.
fn with_programs(programs: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(0, "mkdir -p bin seen && su-synth in.su --shots 12 --channels 5 --ns 4").succeeds();
    // Programs are taken to speak the byte order of the SU beside them, whatever other SU is installed.
    for (name, script) in [("sushw", "cat in.su")].iter().chain(programs) {
        let path = format!("bin/{name}");
        sandbox.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(sandbox.path(path), Permissions::from_mode(0o755)).unwrap();
    }
    sandbox
}

/// Runs `su-parrun` with two threads in each rank.
fn parrun(sandbox: &Sandbox, ranks: usize, arguments: &str) -> Ran {
    sandbox.run(ranks, &format!("su-parrun --threads 2 --force {arguments}"))
}
