//! Side files, pictures and reports are committed with the job's other outputs.

use super::run_local_script;

#[test]
fn a_failed_job_changes_no_side_file() {
    let script = r#"
        printf '#!/bin/sh\ncat >/dev/null\nexit 1\n' >bin/fail
        chmod +x bin/fail
        echo old >side.bin
        for launcher in '' 'mpirun -n 2'; do
            for output in out out.su -; do
                refuses 'exit status 1' $launcher su-parrun line.su $output 'sunmo voutfile=side.bin | fail' --report report.json
                is "$(<side.bin)$(echo out* report* side.bin.* .parsu*)" old
            done
        done
    "#;
    run_local_script(script);
}

#[test]
fn side_files_and_the_report_are_written_with_every_kind_of_output() {
    let script = r#"
        su-parrun -q line.su out.su 'sunmo voutfile=expected.bin'
        mkdir elsewhere
        ln -s elsewhere/side.bin link.bin
        for launcher in '' 'mpirun -n 2'; do
            for output in out out.su -; do
                rm -f elsewhere/side.bin report.json
                $launcher su-parrun line.su $output 'sunmo voutfile=link.bin' --report report.json --force >/dev/null
                cmp elsewhere/side.bin expected.bin
                grep -q sunmo report.json
                is "$(echo ./*.partial .parsu*)$(ls -A elsewhere)" side.bin
            done
        done
        su-join -q line.su other.su --report /dev/stdout | grep -q phases
    "#;
    run_local_script(script);
}

#[test]
fn a_side_file_of_a_finished_phase_survives_an_interruption() {
    let script = r#"
        su-parrun -q line.su expected.su 'sunmo voutfile=expected.bin'
        job=(su-parrun line.su out.su 'sunmo voutfile=side.bin | gate a' "${GATED[@]}" --resume --report report.json)
        touch a.hold
        "${job[@]}" &
        await has_lines 1 a.runs
        kill -INT $!
        wait $! || is $? 130
        [[ ! -e side.bin ]]
        rm a.hold
        "${job[@]}"
        cmp side.bin expected.bin
        is "$(grep -c sunmo report.json || true)" 0
    "#;
    run_local_script(script);
}

#[test]
fn a_report_that_cannot_be_written_means_that_there_is_no_output() {
    let script = r#"
        su-split -q line.su line
        for command in 'su-join line out.su' 'su-split line out' 'su-plot line out.png' 'su-rm line'; do
            refuses 'No space left' $command --report /dev/full
            is "$(echo out* line*)" "line line.su"
        done
    "#;
    run_local_script(script);
}

#[test]
fn two_outputs_cannot_have_one_path() {
    let script = r#"
        su-split -q line.su out
        refuses 'two outputs' su-parrun line.su out.su 'sunmo voutfile=same' --report ./same
        refuses 'two outputs' su-parrun line.su - 'sunmo voutfile=same | sunmo voutfile=same'
        refuses 'is or lies in OUT' su-parrun line.su out.su 'sunmo voutfile=out.su'
        refuses 'is or lies in OUT' su-parrun line.su out 'sunmo voutfile=out/side' --force
        refuses 'is or lies in OUT' su-rm out --report out/report.json
        is "$(echo out* same*)" out
    "#;
    run_local_script(script);
}
