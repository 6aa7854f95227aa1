//! Built-in pipelines give the serial result, however they are cut.

use fastrand::Rng;
use libsu::Key;
use libsu::synth::REFLECTORS;

use super::common::*;
use crate::support::{Sandbox, stdin};

#[test]
fn the_main_job_gives_the_same_bytes_in_steps_and_fused_and_shows_the_reflectors() {
    let sandbox = Sandbox::new();
    sandbox.write("v.par", "\u{feff}# Line 7\r\ntnmo=0.6,1.2,\r\n  2.0\r\nvnmo=1600,1800,2100 # picks\r\n");
    sandbox.run(0, "su-synth line.su --shots 24 --channels 24 --ns 600 --reflections").succeeds();
    sandbox.run(0, "su-split line.su line --parts 7").succeeds();
    sandbox.run(7, "su-parsort line gathers cdp offset").succeeds();
    sandbox.run(7, "su-parrun gathers nmo 'sunmo par=v.par'").succeeds();
    sandbox.run(3, "su-parrun nmo steps.su sustack").succeeds();
    sandbox.run(0, "su-parrun line.su fused.su 'susort cdp offset | sunmo par=v.par | sustack'").succeeds();
    assert_same(&sandbox.bytes("steps.su"), &sandbox.bytes("fused.su"), "the main job");

    let stack = sandbox.traces("fused.su");
    assert_eq!(stack.len(), 24 + 2 * 23);
    let middle = stack.trace(stack.len() / 2);
    assert_eq!(middle.header.get(Key::NHS), 12.0);
    for (time, _, amplitude) in &REFLECTORS[..3] {
        let peak = middle.samples[(time / 0.004).round() as usize];
        assert!((peak - amplitude).abs() < 0.2, "{peak} at {time} s");
    }
}

#[test]
fn fused_stages_write_nothing_but_the_result() {
    let sandbox = with_line();
    let pipeline = "sugain tpow=2 | susort cdp offset | sunmo | sufilter | suwind tmax=0.2";
    for (ranks, output) in [(0, "out.su"), (3, "out")] {
        sandbox.run(ranks, &format!("su-parrun line {output} '{pipeline}' --report report.json")).succeeds();
        assert_same(&sandbox.bytes(output), serial(&line(), pipeline).bytes(), output);
        assert_eq!(sandbox.json("report.json")["bytes_written"], sandbox.bytes(output).len());
    }
}

#[test]
fn the_main_job_writes_no_gathers() {
    let sandbox = with_line();
    sandbox
        .run(3, "su-parrun line out.su 'susort cdp offset | sunmo | sustack' --report report.json")
        .succeeds();
    // Only when the stacked traces have been counted can they be numbered, and given their place in the file.
    let written = sandbox.json("report.json")["bytes_written"].as_u64().unwrap();
    assert!(written <= 2 * sandbox.bytes("out.su").len() as u64);
}

#[test]
fn a_gather_that_straddles_fragments_is_stacked_as_one() {
    let sandbox = with_line();
    // A shot lies in two or three of these fragments, and the one gather of trid lies in all.
    sandbox.run(0, "su-split line.su small --parts 47").succeeds();
    for (pipeline, gathers) in [("sustack key=fldr", 30), ("sustack key=trid", 1)] {
        let wanted = serial(&line(), pipeline);
        assert_eq!(wanted.len(), gathers);
        for (ranks, output) in [(0, "out"), (7, "out"), (3, "out.su")] {
            sandbox.run(ranks, &format!("su-parrun small {output} '{pipeline}' --force")).succeeds();
            assert_same(&sandbox.bytes(output), wanted.bytes(), pipeline);
        }
    }
}

#[test]
fn stages_that_count_traces_give_the_serial_result_on_any_ranks() {
    let (sandbox, drops) = (with_line(), "suwind key=cdp j=3");
    let counters = "sushw key=sx a=5 b=2 c=100 j=7 | sukill min=130 count=40 | suwind skip=101 count=111";
    for pipeline in [
        counters.to_owned(),
        format!("{drops} | {counters}"),
        format!("{counters} | susort -sx | sushw key=gx b=1 j=5"),
        format!("susort -offset | {drops} | {counters} | sustack key=offset | sukill min=3"),
    ] {
        let wanted = serial(&line(), &pipeline);
        assert!(!wanted.is_empty());
        for (ranks, output) in [(0, "out.su"), (2, "out.su"), (7, "out")] {
            sandbox.run(ranks, &format!("su-parrun line {output} '{pipeline}' --force")).succeeds();
            assert_same(&sandbox.bytes(output), wanted.bytes(), &format!("{pipeline} on {ranks} ranks"));
        }
    }
}

/// A pipeline for `line.su` in which stages of every scope meet. SU's programs have no fault on any of them.
pub fn random_pipeline(random: &mut Rng) -> String {
    let stage = |random: &mut Rng| {
        let [key, other] =
            [(); 2].map(|()| pick(random, &["cdp", "offset", "fldr", "tracf", "tracl", "tracr"]));
        let (small, large) = (random.usize(2..6), random.usize(6..60));
        match random.usize(..17) {
            0 | 1 => format!("susort {}{key} {other}", pick(random, &["", "-"])),
            2 | 3 => format!("sustack key={key}"),
            4 => format!("suwind key={key} j={small} s=1"),
            5 => format!("suwind key={key} min={small} max={} reject={large}", 9 * large),
            6 => format!("suwind count={}", 9 * large),
            7 => format!("suwind key={key} min={small} count={large}"),
            8 => format!("suwind itmin={small} nt={}", 60 + large),
            9 => format!("sushw key={key} a=1 b={} c=1 j={large}", random.usize(..2)),
            10 => format!("suchw key1={key} key2={other} a=1 d={small}"),
            11 => format!("sukill min=1 count={small}"),
            12 => format!("sukill key={key} a={large}"),
            13 => format!("sugain tpow=1 pbal={}", random.usize(..2)),
            14 => format!("sunmo vnmo={}", 3000 + 100 * large),
            15 => format!("sumute key={key} xmute=0,500 tmute=0.05,0.2"),
            _ => "sustack key=fldr repeat=1 nrepeat=3".into(),
        }
    };
    Vec::from_iter((0..random.usize(2..7)).map(|_| stage(random))).join(" | ")
}

#[test]
fn random_pipelines_give_the_serial_result_from_any_input_to_any_output() {
    let sandbox = with_line();
    sandbox.run(0, "su-parsort line gathers cdp offset --parts 4").succeeds();
    let (shots, gathers) = (line(), sandbox.traces("gathers"));
    let inputs =
        [("line", &shots), ("line.su", &shots), ("gathers", &gathers), ("< <(cat line.su) STDIN", &shots)];
    for seed in seeds(120) {
        let random = &mut Rng::with_seed(seed);
        let (pipeline, (input, traces)) = (random_pipeline(random), pick(random, &inputs));
        let (output, parts) = pick(random, &[("out", ""), ("out", "--parts 11"), ("out.su", ""), ("-", "")]);
        let (ranks, threads) = (pick(random, &[0, 0, 0, 0, 0, 0, 2, 5]), random.usize(1..5));
        let options = format!("{parts} --threads {threads} --memory {}", pick(random, &["16K", "1G"]));
        let input = input.replace("STDIN", stdin(ranks > 0));
        let command = format!("su-parrun {input} {output} '{pipeline}' {options} --force");
        let ran = sandbox.run(ranks, &command).succeeds();
        let found = if output == "-" { ran.stdout } else { sandbox.bytes(output) };
        assert_same(
            &found,
            serial(traces, &pipeline).bytes(),
            &format!("seed {seed}, {ranks} ranks: {command}"),
        );
    }
}

#[test]
fn a_pipeline_may_be_a_file_with_comments_and_continued_lines() {
    let sandbox = with_line();
    sandbox.write(
        "flow",
        "\u{feff}# Brute stack\r\nsusort cdp \\\r\n  offset |\r\nsunmo vnmo=1800\r\n| sustack\r\n",
    );
    let wanted = serial(&line(), "susort cdp offset | sunmo vnmo=1800 | sustack");
    assert_same(&sandbox.run(2, "su-parrun line - @flow").succeeds().stdout, wanted.bytes(), "@flow");
}
