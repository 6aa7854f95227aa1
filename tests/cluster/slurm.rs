//! The scripts in `slurm/`, under real Slurm.

use super::on_cluster;
use crate::support::{Sandbox, is_open_mpi, skip};

/// `submit SCRIPT ARGUMENT...` sets `$job`, and `ended` prints its exit code. `sbatch --wait` polls slowly.
const SUBMIT: &str = r#"
    submit() { job=$(sbatch --parsable -o job.log -N 3 "$REPOSITORY/slurm/$1" "${@:2}"); }
    is_over() { [[ $(squeue -h -j $job -o %T) != @(PENDING|RUNNING) ]]; }
    ended() { await is_over; scontrol show job $job | sed -n 's/.* ExitCode=\([0-9:]*\).*/\1/p'; }
"#;

#[test]
fn the_scripts_give_the_serial_bytes_with_either_launcher() {
    let script = r#"
        par="it's a \$file | too.par"
        echo vnmo=1800 >"$par"
        su-parrun -q line.su serial.su 'susort cdp -offset | sunmo vnmo=1800 smute=2'
        su-parrun -q serial.su serial-stack.su 'sustack normpow=0.5'
        submit split.sh line.su line --store $STORE; is $(ended) 0:0
        is "$(su-info line --nodelist)" node1,node2,node3
        PARSU_LAUNCHER=srun submit sort.sh line gathers cdp -offset; is $(ended) 0:0
        for launcher in mpirun srun; do
            PARSU_LAUNCHER=$launcher submit nmo.sh gathers "by $launcher.su" "par=$par" smute=2 --threads 1
            is $(ended) 0:0
            cmp "by $launcher.su" serial.su
        done
        submit stack.sh 'by srun.su' stack.su normpow=0.5; is $(ended) 0:0
        cmp stack.su serial-stack.su
    "#;
    on_cluster(&Sandbox::new(), "--slurm", &[SUBMIT, script].concat());
}

#[test]
fn a_job_saves_its_work_on_sigterm_resumes_and_outlives_a_node() {
    let script = r#"
        printf '#!/bin/sh\nexec gate a\n' >bin/sunmo
        chmod +x bin/sunmo
        nmo=(nmo.sh line out.su --external --scope sunmo=trace --program-order little --threads 1 --timeout 3)
        submit split.sh line.su line --store $STORE --copies 2; is $(ended) 0:0

        touch a.hold-node2
        submit "${nmo[@]}"
        await has_records 2 1
        scancel --batch --signal TERM $job
        is $(ended) 130:0
        grep -q 'The work so far is kept' job.log

        rm a.runs
        submit "${nmo[@]}" --report report.json
        await grep -q node2 a.runs
        cluster kill node2
        is $(ended) 0:0
        grep -q 'without node2' job.log
        cmp out.su line.su
        hosts=node1,node3
        is_tidy 4
    "#;
    let sandbox = Sandbox::new();
    if on_cluster(&sandbox, "--slurm", &[SUBMIT, script].concat()).is_some() {
        assert!(sandbox.json("report.json")["phases"][0]["bytes_written"].as_u64().unwrap() < 1200 * 1040);
    }
}

#[test]
fn a_launcher_that_cannot_join_the_ranks_is_explained_inside_an_allocation() {
    let script = r#"
        refuses 'srun started 3 tasks without MPI support' srun -N 3 --mpi=none su-split line.su line
        hash $OTHER 2>/dev/null || { echo "there is no $OTHER" >&2; exit 77; }
        refuses 'each finds itself alone' salloc -N 3 $OTHER -n 3 su-split line.su line
        is "$(echo line*)" line.su
    "#;
    let other = if is_open_mpi() { "mpirun.mpich" } else { "mpirun.openmpi" };
    on_cluster(&Sandbox::new(), "--slurm", &format!("OTHER={other}{script}"));
}

/// The MPI plugins of Slurm that do and do not work with this build.
fn get_mpi_plugins() -> (&'static str, &'static str) {
    if is_open_mpi() { ("pmix", "pmi2") } else { ("pmi2", "pmix") }
}

#[test]
fn commands_in_a_pty_shell_run_as_one_process_and_can_start_ranks() {
    let script = r#"
        cat >commands.sh <<'END'
            set -ex
            [[ $PMI_RANK$PMIX_RANK ]]
            count_ranks() { "$@" su-info line.su --report report.json >/dev/null </dev/null; grep -o '"ranks": [0-9]*' report.json; }
            su-split line.su line
            su-join line out.su
            [[ $(count_ranks) == *' 1' ]]
            [[ $(count_ranks su-launch --) == *' 3' ]]
            [[ $(count_ranks su-launch --launcher srun --) == *' 3' ]]
            [[ $(SLURM_OVERLAP=1 count_ranks mpirun -n 3) == *' 3' ]]
            [[ $PLUGIN != "$OWN_PLUGIN" || $(count_ranks srun --overlap) == *' 3' ]]
            srun --overlap --mpi=none su-info line.su 2>&1 </dev/null | grep 'tasks without MPI support'
            touch finished
END
        run_in_terminal() { timeout 80 script -fqec "$1" terminal.log >/dev/null; }
        export PLUGIN OWN_PLUGIN
        run_in_terminal 'srun -N 3 --pty bash --norc' <<<'source commands.sh; exit'
        test -e finished
        cmp out.su line.su
        run_in_terminal "srun -N 3 --mpi=$OWN_PLUGIN --pty su-split line.su parallel" </dev/null
        is "$(echo parallel/part-*.su | wc -w)" 3
    "#;
    let (own_plugin, other_plugin) = get_mpi_plugins();
    for plugin in [own_plugin, other_plugin] {
        let script = format!("PLUGIN={plugin} OWN_PLUGIN={own_plugin}{script}");
        on_cluster(&Sandbox::new(), &format!("--slurm --slurm-mpi {plugin}"), &script);
    }
}

#[test]
fn srun_is_given_no_plugin_if_the_default_of_the_site_works() {
    let script = r#"
        printf '#!/bin/sh\necho "$*" >>srun.log\nexec %s "$@"\n' "$(command -v srun)" >bin/srun
        chmod +x bin/srun
        salloc -N 3 su-launch --launcher srun -- su-split line.su : --parts 3
        su-join : - | cmp - line.su
        is "$(grep -c -e --ntasks srun.log) $(grep -c -e --mpi srun.log || true)" "1 0"
    "#;
    on_cluster(&Sandbox::new(), &format!("--slurm --slurm-mpi {}", get_mpi_plugins().0), script);
}

#[test]
fn node_names_may_differ_from_host_names() {
    let script = r#"
        submit split.sh line.su line --store $STORE --copies 2; is $(ended) 0:0
        is "$(su-info line --nodelist)" n1,n2,n3
        su-launch --hosts "$(su-info line --nodelist)" -- su-info line --verify
        salloc -w "$(su-info line --nodelist)" su-launch --hosts $hosts --launcher srun -- su-info line --verify

        touch a.hold
        submit parrun.sh line out 'gate a' "${GATED[@]}" --timeout 3
        await grep -q node2 a.runs
        cluster kill node2
        rm a.hold
        is $(ended) 0:0
        grep -q 'finished without node2' job.log
        su-info out | grep -e --unreachable=node2
        hosts=node1,node3
        launch su-join out - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "--slurm --slurm-prefix n", &[SUBMIT, script].concat());
}

/// Runs `interruption` on a job that has finished two of its three fragments, and submits it again.
/// `sbatch_options` are those of the first submission.
fn assert_resumes_after(sbatch_options: &str, interruption: &str) {
    if std::env::var_os("PARSU_SLOW_TESTS").is_none() {
        return skip("it can take over a minute, and PARSU_SLOW_TESTS is not set");
    }
    let script = format!(
        r#"
        submit split.sh line.su line --store $STORE --copies 2; is $(ended) 0:0
        arguments=("$REPOSITORY/slurm/parrun.sh" line out.su 'gate a' "${{GATED[@]}}")
        touch a.hold-node1
        job=$(sbatch --parsable -o job.log -N 3 {sbatch_options} "${{arguments[@]}}")
        await has_records 2 1
        {interruption}
        test ! -e out.su

        rm a.hold-node1
        job=$(sbatch --parsable -o job.log -w $hosts "${{arguments[@]}}" --report report.json)
        is $(ended) 0:0
        cmp out.su line.su
        is "$(echo ./*.partial)" ""
    "#
    );
    let sandbox = Sandbox::new();
    if on_cluster(&sandbox, "--slurm", &[SUBMIT, &script].concat()).is_some() {
        assert_eq!(sandbox.json("report.json")["phases"][0]["bytes_written"], 400 * 1040);
    }
}

#[test]
fn a_job_resumes_after_the_signal_before_its_time_limit() {
    let interruption = "
        scontrol update JobId=$job TimeLimit=1
        is $(ended) 130:0
        grep -q 'The work so far is kept' job.log";
    assert_resumes_after("--time 10", interruption);
}

#[test]
fn a_job_resumes_after_slurm_kills_it_at_its_time_limit() {
    // SIGCONT replaces the script's warning signal, and has no effect.
    let interruption = "
        has_timed_out() { [[ $(scontrol show job $job) == *JobState=TIMEOUT* ]]; }
        await has_timed_out";
    assert_resumes_after("--time 1 --signal B:CONT@1", interruption);
}

#[test]
fn a_job_resumes_after_the_loss_of_its_batch_host() {
    let interruption = r#"
        is "$(squeue -h -j $job -o %B)" node1
        cluster kill node1
        is_down() { sinfo -h -n node1 -o %t | grep -q down; }
        await is_down
        # Because of --no-kill, Slurm leaves the job its other nodes.
        is "$(squeue -h -j $job -o %T)" RUNNING
        scancel $job
        hosts=node2,node3"#;
    assert_resumes_after("", interruption);
}
