//! `--resume`, in one process.

use super::run_script;
use crate::support::Sandbox;

#[test]
fn an_interrupted_job_resumes_unless_what_it_depends_on_has_changed() {
    let script = r#"
        echo vnmo=2000 >v.par
        su-parrun -q line.su serial.su 'sunmo par=v.par'
        job=(su-parrun line.su out 'sunmo par=v.par | gate a' "${GATED[@]}")
        touch a.hold
        FREE_RUNS=5 "${job[@]}" 2>first.log &
        await has_lines 6 a.runs
        kill -INT $!
        wait $! || is $? 130
        grep -q 'Add --resume to go on' first.log
        rm a.hold a.runs

        refuses 'holds the work of an unfinished run' "${job[@]}"
        refuses 'the pipeline has changed' su-parrun line.su out 'sunmo par=v.par' --resume
        echo vnmo=2001 >v.par
        refuses 'v.par has changed' "${job[@]}" --resume
        echo vnmo=2000 >v.par
        su-synth -q other.su --shots 24 --channels 50 --ns 200 --seed 99
        refuses 'the input line.su has changed' su-parrun other.su "${job[@]:2}" --resume

        "${job[@]}" --resume
        is "$(wc -l <a.runs)" 3
        cat out/part-*.su | cmp - serial.su
        is "$(echo ./*.partial)" ""
    "#;
    run_script(&Sandbox::new(), "", script);
}

#[test]
fn input_that_was_changed_in_place_is_not_resumed_on() {
    let script = r#"
        job=(su-parrun line.su out 'gate a' "${GATED[@]}")
        touch a.hold
        FREE_RUNS=1 "${job[@]}" &
        await has_lines 2 a.runs
        kill -TERM $!
        wait $! || is $? 130
        rm a.hold
        echo changed | dd of=line.su bs=1 seek=500 conv=notrunc status=none
        refuses 'line.su has changed' "${job[@]}" --resume
        su-rm out.partial
        is "$(echo out*)" ""
    "#;
    run_script(&Sandbox::new(), "", script);
}
