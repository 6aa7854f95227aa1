//! The sort is stable and balanced, and splitting loses nothing.

use fastrand::Rng;
use libsu::{ByteOrder, Key, trace_bytes};

use super::common::*;
use crate::support::{Sandbox, stdin};

#[track_caller]
fn assert_balanced(sandbox: &Sandbox, name: &str, parts: usize, ns: usize, case: &str) {
    let count = |file: &String| sandbox.bytes(file).len() / trace_bytes(ns);
    let counts = Vec::from_iter(fragments(sandbox, name).iter().map(count));
    assert_eq!(counts.len(), parts, "{case}");
    assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1, "{case}: {counts:?}");
}

fn phases(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.json("report.json");
    report["phases"].as_array().unwrap().iter().map(|phase| phase["name"].as_str().unwrap().into()).collect()
}

#[test]
fn any_keys_counts_fragments_ranks_and_memory_give_a_stable_balanced_sort() {
    for seed in seeds(40) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::new());
        let most = pick(random, &[3, 40, 3000]);
        let (count, ns) = (random.usize(1..=most), pick(random, &[1, 7, 60]));
        let variety = pick(random, &[1, 2, 5, 50, 5000]);
        let traces = shuffled(random, count, ns, variety);
        let keys = (0..random.usize(1..7))
            .map(|_| format!("{}{}", pick(random, &["", "+", "-"]), pick(random, &DRAWN_KEYS)));
        let keys = Vec::from_iter(keys).join(" ");
        let order = pick(random, &[ByteOrder::Little, ByteOrder::Big]);
        sandbox.write("in.su", in_order(&traces, order));
        sandbox.run(0, &format!("su-split in.su in --parts {}", random.usize(1..10))).succeeds();

        let (ranks, threads) = (pick(random, &[0, 0, 1, 2, 3, 7]), random.usize(1..4));
        let (input, memory) = (pick(random, &["in", "in.su"]), pick(random, &["4K", "32K", "1M", "1G"]));
        let parts = random.bool().then(|| random.usize(1..12));
        let option = parts.map_or_else(String::new, |parts| format!("--parts {parts}"));
        let command = format!("su-parsort {input} out {keys} --memory {memory} --threads {threads} {option}");
        let case = format!("seed {seed}: {count} traces, {ranks} ranks: {command}");
        sandbox.run(ranks, &command).succeeds();
        assert_same(&sandbox.bytes("out"), &in_order(&sorted(&traces, &keys), order), &case);
        assert_balanced(
            &sandbox,
            "out",
            parts.unwrap_or(if ranks == 0 { threads } else { ranks }),
            ns,
            &case,
        );
    }
}

#[test]
fn split_then_join_is_the_identity() {
    for seed in seeds(16) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::new());
        let most = pick(random, &[3, 2000]);
        let (count, ns) = (random.usize(1..=most), pick(random, &[1, 33, 500]));
        let mut traces = shuffled(random, count, ns, 9);
        // Any bits at all, signalling NaNs among them, must come through.
        let samples = traces.iter_mut().flat_map(|trace| trace.samples).step_by(3);
        samples.for_each(|sample| *sample = f32::from_bits(random.u32(..)));
        let bytes = in_order(&traces, pick(random, &[ByteOrder::Little, ByteOrder::Big]));
        sandbox.write("in.su", &bytes);

        let (parts, memory) = (random.usize(1..20), pick(random, &["4K", "1G"]));
        let split = format!("su-split in.su set --parts {parts} --memory {memory}");
        let case = format!("seed {seed}: {split}");
        sandbox.run(pick(random, &[0, 0, 2, 5]), &split).succeeds();
        assert_same(&sandbox.run(0, "cat set/part-*.su").succeeds().stdout, &bytes, &case);
        assert_balanced(&sandbox, "set", parts, ns, &case);
        sandbox.run(pick(random, &[0, 1, 4]), &format!("su-join set out.su --memory {memory}")).succeeds();
        assert_same(&sandbox.bytes("out.su"), &bytes, &case);
    }
}

#[test]
fn more_ranks_than_traces_leave_empty_fragments_that_read_back() {
    let (sandbox, traces) = (Sandbox::new(), survey(1, 2, 10));
    sandbox.write("two.su", traces.bytes());
    sandbox.run(7, "su-parsort two.su out -offset").succeeds();
    assert_balanced(&sandbox, "out", 7, 10, "two traces");
    sandbox.run(7, "su-join out out.su").succeeds();
    assert_same(&sandbox.bytes("out.su"), sorted(&traces, "-offset").bytes(), "two traces");
}

#[test]
fn equal_keys_keep_their_order_and_are_shared_evenly() {
    let sandbox = with_line();
    sandbox.run(7, "su-parsort line out -trid ns").succeeds();
    assert_same(&sandbox.bytes("out"), sorted(&line(), "tracl").bytes(), "equal keys");
    assert_balanced(&sandbox, "out", 7, NS, "equal keys");
}

#[test]
fn every_key_can_be_sorted_by_at_once_and_none_means_cdp() {
    let (sandbox, traces) = (Sandbox::new(), shuffled(&mut Rng::with_seed(1), 500, 4, 2));
    sandbox.write("in.su", traces.bytes());
    let all = Vec::from_iter(Key::ALL.iter().rev().map(|key| format!("-{key}"))).join(" ");
    for (typed, meant) in [(all.as_str(), all.as_str()), ("", "cdp")] {
        let ran = sandbox.run(3, &format!("su-parsort in.su - {typed}")).succeeds();
        assert_same(&ran.stdout, sorted(&traces, meant).bytes(), typed);
    }
}

#[test]
fn scattered_traces_beyond_memory_are_sorted_through_runs_that_are_then_removed() {
    let (sandbox, traces) = (Sandbox::new(), shuffled(&mut Rng::with_seed(2), 30_000, 200, 9000));
    sandbox.write("in.su", traces.bytes());
    let wanted = sorted(&traces, "cdp -offset");
    for (ranks, options) in [(0, "out.su"), (3, "out"), (2, "other.su --tmp spill")] {
        std::fs::create_dir_all(sandbox.path("spill")).unwrap();
        let command = format!("su-parsort in.su {options} cdp -offset --memory 3M --report report.json");
        sandbox.run(ranks, &command).succeeds();
        assert!(phases(&sandbox).contains(&"sort runs".into()), "{command}: {:?}", phases(&sandbox));
        assert_same(&sandbox.bytes(options.split(' ').next().unwrap()), wanted.bytes(), &command);
    }
    assert_eq!(sandbox.list(""), ["in.su", "other.su", "out", "out.su", "report.json", "spill"]);
    assert!(sandbox.list("spill").is_empty());
}

#[test]
fn traces_that_fit_in_memory_are_written_once() {
    let sandbox = with_line();
    sandbox.run(3, "su-parsort line out cdp offset --report report.json").succeeds();
    assert!(!phases(&sandbox).contains(&"sort runs".into()));
    assert_eq!(sandbox.json("report.json")["bytes_written"], TRACES * TRACE);
}

#[test]
fn a_sort_from_pipe_to_pipe_keeps_either_byte_order() {
    let sandbox = Sandbox::new();
    for order in [ByteOrder::Little, ByteOrder::Big] {
        sandbox.write("in.su", in_order(&line(), order));
        for launcher in ["", "mpirun -n 3"] {
            let input = stdin(!launcher.is_empty());
            let command =
                format!("cat in.su | {launcher} su-parsort {input} - cdp -offset --memory 64K | cat");
            let wanted = in_order(&sorted(&line(), "cdp -offset"), order);
            assert_same(&sandbox.run(0, &command).succeeds().stdout, &wanted, &command);
        }
    }
    assert_eq!(sandbox.list(""), ["in.su"]);
}

#[test]
fn a_split_by_key_cuts_only_between_gathers() {
    let (sandbox, gathers) = (Sandbox::new(), sorted(&line(), "cdp"));
    sandbox.write("gathers.su", gathers.bytes());
    for (ranks, input) in [(0, "gathers.su"), (3, "gathers.su"), (0, "<(cat gathers.su)")] {
        sandbox.run(ranks, &format!("su-split {input} out --parts 7 --key cdp --force")).succeeds();
        assert_same(&sandbox.bytes("out"), gathers.bytes(), input);
        let parts = Vec::from_iter(fragments(&sandbox, "out").iter().map(|file| sandbox.traces(file)));
        assert_eq!(parts.len(), 7);
        for pair in parts.windows(2) {
            assert!(!pair[0].header(pair[0].len() - 1).same(pair[1].header(0), Key::CDP));
        }
    }
}
