//! Launches of jobs in which nothing goes wrong.

use super::on_cluster;
use crate::support::Sandbox;

#[test]
fn jobs_end_however_unevenly_their_ranks_are_run() {
    // The jobs compete for the cores, so some ranks come to their end long after their peers.
    let script = r#"
        for round in 1 2 3 4; do
            jobs=()
            for job in 1 2 3 4 5 6; do
                timeout 60 mpirun -n 4 su-info line.su >"$job.txt" &
                jobs+=($!)
            done
            for job in "${jobs[@]}"; do wait "$job"; done
            for job in ?.txt; do su-info line.su | cmp - "$job"; done
        done
    "#;
    on_cluster(&Sandbox::new(), "--hosts 4", script);
}

/// A stage that kills its rank once, on node2.
const KILL_ONCE: &str = r#"
    printf '#!/bin/sh\n[ $(hostname) = node2 ] && mkdir killed 2>/dev/null && kill -KILL $PPID\nexec cat\n' >bin/kill-once
    chmod +x bin/kill-once
"#;

#[test]
fn a_relaunch_keeps_hosts_with_slow_logins() {
    let script = r#"
        su-split -q line.su line --parts 6
        printf '#!/bin/sh\ncase " $* " in *" node1 "*) ;; *) sleep 3 ;; esac\nexec ssh "$@"\n' >bin/slow-ssh
        chmod +x bin/slow-ssh
        agent=$PWD/bin/slow-ssh
        export OMPI_MCA_plm_rsh_agent=$agent PRTE_MCA_plm_ssh_agent=$agent HYDRA_LAUNCHER_EXEC=$agent
        launch su-parrun line out.su kill-once --scope kill-once=trace --program-order little --report report.json
        test -d killed
        cmp out.su line.su
    "#;
    let sandbox = Sandbox::new();
    if on_cluster(&sandbox, "", &[KILL_ONCE, script].concat()).is_some() {
        assert_eq!(sandbox.json("report.json")["hosts"], 3);
    }
}
