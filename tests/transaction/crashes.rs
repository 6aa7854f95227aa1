//! Commands that are killed at every modification of a directory.

use super::{REQUIRE_STRACE, run_local_script};

/// `kill_at_each CALLS CHECK COMMAND...` runs `reset` and COMMAND with a SIGKILL at the first, second, … of each of
/// the system calls, and then CHECK, until the command ends by itself. `STRACE_OPTIONS` may inject more.
const KILL_AT_EACH: &str = r#"
    kill_at_each() {
        local call index kill_count=0
        for call in $1; do
            for ((index = 1; ; index++)); do
                reset
                if strace -f -o /dev/null -e "inject=?$call:signal=KILL:when=$index" ${STRACE_OPTIONS-} "${@:3}" -q --threads 1
                then break; else is $? 137; fi 2>/dev/null
                echo "$call $index" >step.log
                kill_count=$((kill_count + 1))
                $2
            done
        done
        ((kill_count >= 8))
    }
    su-synth -q in.su --shots 2 --channels 4 --ns 10
    su-parrun -q in.su new.su 'sunmo vnmo=1800 voutfile=new.bin'
    job=(su-parrun in.su out 'sunmo vnmo=1800 voutfile=side.bin' --force --report report.json)
    reset() {
        rm -rf out out.partial report.json store
        echo old >side.bin
        su-split -q in.su out --parts 2 $store_option
    }
    check_outputs() {
        su-join -q out - >actual.su
        if cmp -s actual.su in.su; then
            is "$(<side.bin)$(echo report*)" old
        else
            cmp actual.su new.su; cmp side.bin new.bin; grep -q phases report.json
        fi
        "${job[@]}" -q $store_option
        is "$(echo out* .parsu*) $(echo store/* | wc -w)" "out ${store_count-0}"
    }
"#;

fn run_crash_script(script: &str) {
    run_local_script(&[REQUIRE_STRACE, KILL_AT_EACH, script].concat());
}

#[test]
fn a_killed_job_leaves_all_old_outputs_or_all_new_ones() {
    run_crash_script(
        r#"
        store_option=
        check() { [[ -f out/manifest.json ]]; check_outputs; }
        kill_at_each 'rename renameat renameat2 rmdir unlinkat' check "${job[@]}"
        "#,
    );
}

#[test]
fn without_an_atomic_exchange_a_reader_completes_the_commit() {
    run_crash_script(
        r#"
        [[ $(uname -m) == x86_64 ]] || { echo "rename may be renameat2 here" >&2; exit 77; }
        store_option=
        ln -s out link
        check() { [[ -e out ]] || touch was-absent; su-info link >/dev/null; check_outputs; }
        STRACE_OPTIONS='-e inject=renameat2:error=EINVAL' kill_at_each rename check "${job[@]}"
        [[ -e was-absent ]]
        "#,
    );
}

#[test]
fn a_killed_job_leaks_no_node_local_fragments() {
    run_crash_script(
        r#"
        store_option='--store store' store_count=1
        kill_at_each 'rename renameat renameat2 unlink' check_outputs "${job[@]}" $store_option
        "#,
    );
}

#[test]
fn a_killed_removal_leaves_the_whole_data_set_or_none_and_can_be_repeated() {
    run_crash_script(
        r#"
        store_option='--store store'
        check() {
            if su-info out >/dev/null 2>&1; then su-join -q out - | cmp - in.su; else [[ ! -e out ]]; fi
            su-rm out 2>/dev/null || su-rm out.partial
            is "$(echo out* store/*)" ""
        }
        kill_at_each 'rename renameat unlink unlinkat' check su-rm out
        "#,
    );
}

#[test]
fn a_killed_repair_leaves_a_readable_data_set() {
    run_crash_script(
        r#"
        reset() {
            rm -rf out out.partial
            su-split -q in.su out --parts 2 --copies 3
            echo damage | dd of=out/part-00001.su bs=1 seek=100 conv=notrunc status=none
        }
        check() {
            su-join -q out - 2>/dev/null | cmp - in.su
            su-repair -q out --copies 2
            su-info out --verify >/dev/null
            is "$(echo out*) $(ls out | wc -l)" "out 9"
        }
        kill_at_each 'rename renameat' check su-repair out --copies 2
        "#,
    );
}
