//! The commands on a real Lustre, in the folder `SU_LUSTRE_DIR`.
//!
//! `SU_LUSTRE_HOSTS` lists its storage servers, if they are clients too and `mpirun` reaches them.

use std::collections::BTreeSet;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Sandbox, bin_folder, skip};

const NMO: &str = "'sunmo vnmo=1700'";

struct Lustre {
    sandbox: Sandbox,
    folder: TempDir,
}

impl Lustre {
    /// A folder on Lustre with a line of 12 MB in `line.su`.
    fn new() -> Option<Self> {
        let Some(root) = std::env::var_os("SU_LUSTRE_DIR") else {
            skip("SU_LUSTRE_DIR is not set");
            return None;
        };
        let lustre = Self { sandbox: Sandbox::new(), folder: tempfile::tempdir_in(root).unwrap() };
        lustre.run("su-synth line.su --shots 24 --ns 460").succeeds();
        Some(lustre)
    }

    /// The same, with the launcher that starts a rank on each server.
    fn with_servers() -> Option<(Self, String)> {
        let Ok(hosts) = std::env::var("SU_LUSTRE_HOSTS") else {
            skip("SU_LUSTRE_HOSTS is not set");
            return None;
        };
        Some((Self::new()?, format!("mpirun --host {hosts} {}/", bin_folder().display())))
    }

    fn run(&self, line: &str) -> Ran {
        // These ranks are on other hosts, which loopback does not reach.
        let line = format!(
            "unset OMPI_MCA_orte_tmpdir_base UCX_TLS PRTE_MCA_prte_if_include OMPI_MCA_btl OMPI_MCA_oob_tcp_if_include; {line}"
        );
        Ran::wait(self.sandbox.command(0, &line).current_dir(&self.folder).spawn().unwrap(), &line)
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_slice(&self.run(line).succeeds().stdout).unwrap()
    }

    /// Asserts that no trace is dealt to a host that does not hold it. On slow hosts, some may still be lent.
    fn assert_is_dealt_locally(&self, line: &str) {
        let plan = self.run(&format!("{line} --dry-run")).succeeds().text();
        assert!(plan.contains("  0 B of"), "{plan}");
    }

    fn local_share(&self) -> f64 {
        let report = self.json("cat report.json");
        report["bytes_read_locally"].as_f64().unwrap() / report["bytes_read"].as_f64().unwrap()
    }
}

#[test]
fn fragments_lie_whole_on_one_ost_each_and_evenly_over_the_servers() {
    let Some(lustre) = Lustre::new() else { return };
    lustre.run("su-split line.su line --parts 12").succeeds();
    assert_eq!(lustre.run("lfs getstripe -c line/part-*.su | grep -cx 1").text(), "12\n");
    let info = lustre.json("su-info line --json");
    let held =
        info["hosts"].as_object().unwrap().values().map(|host| host["fragments"].as_array().unwrap().len());
    let counts: BTreeSet<usize> = held.collect();
    assert!(counts.last().unwrap() - counts.first().unwrap() <= 1, "{counts:?}");
    lustre.run("cat line/part-*.su | cmp - line.su && su-rm line && test ! -e line").succeeds();
}

#[test]
fn a_single_file_is_striped_over_all_osts() {
    let Some(lustre) = Lustre::new() else { return };
    lustre.run(r#"test "$(lfs getstripe -c line.su)" = "$(lfs osts . | grep -c ACTIVE)""#).succeeds();
}

#[test]
fn work_goes_to_the_servers_and_follows_a_migrated_fragment() {
    let Some((lustre, mpirun)) = Lustre::with_servers() else { return };
    lustre.run(&format!("su-split line.su line --parts 4 && su-parrun line.su serial.su {NMO}")).succeeds();
    lustre.run("lfs migrate -o $(lfs getstripe -i line/part-00001.su) line/part-00000.su").succeeds();
    lustre.run(&format!("{mpirun}su-parrun line nmo.su {NMO} && cmp nmo.su serial.su")).succeeds();
    lustre.assert_is_dealt_locally(&format!("{mpirun}su-parrun line other {NMO}"));

    let line = format!("su-parrun line alone {NMO}");
    lustre.run(&line).succeeds().says(&["no rank runs on", "mpirun -n"]);
}

#[test]
fn a_striped_file_is_processed_stripe_by_stripe() {
    let Some((lustre, mpirun)) = Lustre::with_servers() else { return };
    lustre.run(&format!("lfs setstripe -c -1 -S 512K striped.su && cat line.su >striped.su && su-parrun line.su serial.su {NMO}")).succeeds();
    lustre.run(&format!("{mpirun}su-parrun striped.su nmo {NMO} --report report.json && cat nmo/part-*.su | cmp - serial.su")).succeeds();
    assert!(lustre.local_share() > 0.99, "{}", lustre.local_share());
}

#[test]
fn a_folder_that_someone_placed_is_processed_where_it_lies() {
    let Some((lustre, mpirun)) = Lustre::with_servers() else { return };
    let place = "mkdir shots; for ost in $(lfs osts . | grep ACTIVE | cut -d: -f1); do \
                 lfs setstripe -o $ost shots/shot$ost.su && cat line.su >shots/shot$ost.su; done";
    lustre.run(place).succeeds();
    lustre.run(&format!("{mpirun}su-parrun shots nmo {NMO}")).succeeds();
    lustre.assert_is_dealt_locally(&format!("{mpirun}su-parrun shots other {NMO}"));
}

#[test]
fn the_copies_of_a_sorted_fragment_lie_on_different_servers() {
    let Some((lustre, mpirun)) = Lustre::with_servers() else { return };
    lustre.run(&format!("{mpirun}su-parsort line.su gathers cdp offset --copies 2")).succeeds();
    lustre.run("su-parsort line.su - cdp offset | cmp - <(cat gathers/part-*.su)").succeeds();
    let info = lustre.json("su-info gathers --json --verify");
    assert!(
        info["fragments"]
            .as_array()
            .unwrap()
            .iter()
            .all(|fragment| fragment["hosts"][0] != fragment["hosts"][1])
    );
    assert_eq!(info["health"]["losses_survivable"], 1);
}
