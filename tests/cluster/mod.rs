//! Node-local disks, Slurm and faults, on the hosts of `scripts/test-cluster`.

mod launches;
mod losses;
mod repair;
mod resume;
mod slurm;
mod store;
mod traffic;

use crate::support::{Ran, Sandbox, skip};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The exit code of a script that this machine cannot run.
const SKIPPED: i32 = 77;

/// Runs a shell script with the helpers of `prelude.sh`, under `wrapper`. Any command that fails fails the test.
#[track_caller]
pub fn run_script(sandbox: &Sandbox, wrapper: &str, script: &str) -> Option<Ran> {
    sandbox.write("test.sh", [include_str!("prelude.sh"), script].concat());
    let ran = sandbox.run(0, &format!("export REPOSITORY='{ROOT}'; {wrapper} bash test.sh"));
    if ran.code == Some(SKIPPED) {
        skip(ran.stderr.trim());
        return None;
    }
    Some(ran.succeeds())
}

/// The same on the login host of a cluster with these options. None if there can be none here.
#[track_caller]
pub fn on_cluster(sandbox: &Sandbox, options: &str, script: &str) -> Option<Ran> {
    run_script(
        sandbox,
        &format!(
            "env -u OMPI_MCA_orte_tmpdir_base \"$REPOSITORY/scripts/test-cluster\" --from login {options} --"
        ),
        script,
    )
}
