//! The forms that `IN` and `OUT` take, and the names that they may have.

use std::fs;

use libsu::ByteOrder;

use super::common::*;
use crate::support::{Sandbox, stdin};

#[test]
fn every_form_of_input_goes_to_every_form_of_output() {
    let (sandbox, pipeline) = (with_line(), "sugain tpow=1 | suwind key=offset min=200");
    sandbox.run(0, "mkdir folder && cp line/part-*.su folder && ls folder/* >list").succeeds();
    let wanted = serial(&line(), pipeline);
    let inputs = ["line", "line.su", "folder", "@list", "<line.su STDIN", "< <(cat line.su) STDIN"];
    for (row, input) in inputs.into_iter().enumerate() {
        for (column, output) in ["out", "out.su", "-"].into_iter().enumerate() {
            for ranks in [0, 3].into_iter().filter(|&ranks| ranks == 0 || (row + column) % 2 == 1) {
                let input = input.replace("STDIN", stdin(ranks > 0));
                let command = format!("su-parrun {input} {output} '{pipeline}' --force");
                let ran = sandbox.run(ranks, &command).succeeds();
                let found = if output == "-" { ran.stdout } else { sandbox.bytes(output) };
                assert_same(&found, wanted.bytes(), &format!("{command} on {ranks} ranks"));
            }
        }
    }
}

#[test]
fn output_keeps_the_byte_order_of_the_input_unless_another_is_asked_for() {
    let (sandbox, pipeline) = (Sandbox::new(), "susort cdp offset | sunmo | sustack");
    sandbox.write("big.su", in_order(&line(), ByteOrder::Big));
    let wanted = serial(&line(), pipeline);
    sandbox.run(0, "su-split big.su big").succeeds();
    for (input, option, order) in [
        ("big.su", "", ByteOrder::Big),
        ("big", "", ByteOrder::Big),
        ("big", "--out-order little", ByteOrder::Little),
        ("<(su-join big - --out-order little)", "", ByteOrder::Little),
        ("<(cat big.su)", "--in-order big", ByteOrder::Big),
    ] {
        let ran = sandbox.run(0, &format!("su-parrun {input} - '{pipeline}' {option}")).succeeds();
        assert_same(&ran.stdout, &in_order(&wanted, order), input);
    }
    refused_on(&sandbox, 0, "su-join big out.su --in-order little", &["big: is big-endian"]);
}

#[test]
fn headers_that_read_the_same_both_ways_need_the_order_to_be_given() {
    let (sandbox, mut trace) = (Sandbox::new(), vec![0; libsu::trace_bytes(257)]);
    trace[114..116].fill(1);
    trace[240..244].copy_from_slice(&1.5f32.to_be_bytes());
    sandbox.write("in.su", trace);
    refused_on(&sandbox, 0, "su-join in.su out.su", &["--in-order"]);
    let ran = sandbox.run(0, "su-join in.su - --in-order big --out-order little").succeeds();
    assert_eq!(ran.stdout[240..244], 1.5f32.to_le_bytes());
}

#[test]
fn a_folder_is_read_in_natural_order_whatever_the_byte_order_of_each_file() {
    let (sandbox, traces) = (Sandbox::new(), line());
    fs::create_dir(sandbox.path("shots")).unwrap();
    let both = [traces.bytes(), &in_order(&traces, ByteOrder::Big)];
    for shot in 0..30 {
        sandbox
            .write(format!("shots/shot{}.su", shot + 1), &both[shot % 2][shot * 24 * TRACE..][..24 * TRACE]);
    }
    for ranks in WORLDS {
        assert_same(&sandbox.run(ranks, "su-join shots -").succeeds().stdout, traces.bytes(), "join");
        let ran = sandbox.run(ranks, "su-parsort shots - -cdp").succeeds();
        assert_same(&ran.stdout, sorted(&traces, "-cdp").bytes(), "sort");
    }
}

#[test]
fn a_list_is_read_in_its_own_order_as_editors_save_it() {
    let (sandbox, traces) = (Sandbox::new(), line());
    let (first, second) = traces.bytes().split_at(100 * TRACE);
    sandbox.write("z first.su", first);
    sandbox.write("a.su", second);
    sandbox.write("list", "\u{feff}# line 7\r\n\"z first.su\"\r\n\r\n  a.su \r\n");
    assert_same(&sandbox.run(0, "su-join @list -").succeeds().stdout, traces.bytes(), "a list");
}

#[test]
fn names_may_have_spaces_colons_any_bytes_and_great_length() {
    let (sandbox, wanted) = (with_line(), sorted(&line(), "cdp"));
    let deep = format!("{0}/{0}/{0}", "d".repeat(200));
    for name in ["'line 7, day 2'", "ufs:12:30", r"$'caf\xe9'", &deep] {
        let script = format!(
            "set -e; mkdir -p {name}; cd {name}; name=$(basename {name}); cp \"$OLDPWD/line.su\" \"$name.su\"
             su-split \"$name.su\" \"$name\"
             mpirun -n 2 su-parsort \"$name\" \"$PWD/$name-sorted.su\" cdp --report \"$name.json\"
             ls \"$name-sorted.su\" >\"$name.list\"
             su-info \"$name\" --verify --json >/dev/null
             su-rm \"$name\"
             su-join \"@$name.list\" -"
        );
        assert_same(&sandbox.run(0, &script).succeeds().stdout, wanted.bytes(), name);
    }
}

#[test]
fn every_byte_value_passes_through_the_standard_streams_of_mpirun() {
    let (sandbox, mut traces) = (Sandbox::new(), survey(40, 50, 256));
    let mut random = fastrand::Rng::with_seed(3);
    traces.iter_mut().for_each(|trace| random.fill(bytemuck::cast_slice_mut(trace.samples)));
    sandbox.write("in.su", traces.bytes());
    let ran = sandbox.run(0, &format!("cat in.su | mpirun -n 3 su-join {} - | cat", stdin(true))).succeeds();
    assert_same(&ran.stdout, traces.bytes(), "mpirun");
}

#[test]
fn a_result_with_no_traces_is_written_with_a_warning() {
    let sandbox = with_line();
    for (ranks, output) in [(0, "none.su"), (3, "none.su"), (0, "none"), (3, "none")] {
        let command =
            format!("su-parrun line {output} 'suwind key=cdp min=9999 | susort cdp | sustack' --force");
        sandbox.run(ranks, &command).succeeds().says(&["the result has no traces"]);
        assert!(sandbox.bytes(output).is_empty());
    }
    sandbox.run(3, "su-parrun none again 'susort offset | sunmo'").succeeds().says(&["has no traces"]);
    sandbox.run(0, "su-info again --verify").succeeds();
}

#[test]
fn a_synthetic_line_is_the_same_in_any_form_on_any_ranks() {
    let (sandbox, options) = (Sandbox::new(), "--shots 30 --channels 24 --ns 100");
    for (ranks, output) in [(0, "a.su"), (3, "b.su"), (2, "c")] {
        sandbox.run(ranks, &format!("su-synth {output} {options}")).succeeds();
        assert_same(&sandbox.bytes(output), line().bytes(), output);
    }
    assert!(sandbox.run(0, &format!("su-synth - {options} --seed 2")).succeeds().stdout != line().bytes());
    refused_on(&sandbox, 0, "su-synth none.su --shots 0", &["shot"]);
}
