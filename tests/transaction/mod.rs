//! Outputs are whole or absent, removals delete only what they own, and permissions are kept.

mod crashes;
mod ownership;
mod permissions;
mod side_outputs;
mod takeover;

use crate::cluster::run_script;
use crate::support::Sandbox;

/// Runs a script with the helpers of `cluster/prelude.sh` in a new sandbox, on this host.
#[track_caller]
fn run_local_script(script: &str) {
    run_script(&Sandbox::new(), "", script);
}

/// Skips a script where `strace` cannot trace.
const REQUIRE_STRACE: &str = r#"
    strace -o /dev/null true 2>/dev/null || { echo "strace is absent or may not trace" >&2; exit 77; }
"#;
