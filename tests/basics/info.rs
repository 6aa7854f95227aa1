//! What the commands tell: `su-info`, `--report` and progress.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::common::*;
use super::endings::stalled;
use crate::support::{Ran, Sandbox, stdin};

fn info(sandbox: &Sandbox, ranks: usize, input: &str) -> Value {
    serde_json::from_slice(&sandbox.run(ranks, &format!("su-info {input} --json")).succeeds().stdout).unwrap()
}

#[test]
fn info_gives_the_same_counts_and_ranges_for_every_form() {
    let sandbox = with_line();
    for (ranks, input) in [(0, "line"), (3, "line"), (0, "line.su"), (3, "line.su"), (0, "<(cat line.su)")] {
        let info = info(&sandbox, ranks, input);
        assert_eq!([&info["traces"], &info["ns"], &info["bytes"]], [TRACES, NS, TRACES * TRACE], "{input}");
        let ranges = &info["ranges"];
        assert_eq!([&ranges["fldr"], &ranges["offset"]], [&json!([1, 30]), &json!([100, 675])], "{input}");
        assert!(ranges["sstat"].is_null());
    }
}

#[test]
fn info_lists_the_fragments_the_order_and_the_history() {
    let sandbox = with_line();
    sandbox.run(0, "su-parsort line gathers cdp -offset --parts 3").succeeds();
    sandbox.run(0, "su-parrun gathers nmo sunmo --parts 3").succeeds();
    let info = info(&sandbox, 0, "nmo");
    assert_eq!(info["sorted_by"], json!(["cdp", "-offset"]));
    assert_eq!(info["fragments"][2]["traces"], TRACES / 3);
    assert_eq!(info["history"][1], "su-parsort line gathers cdp -offset --parts 3");

    let text = sandbox.run(0, "su-info nmo").succeeds().text();
    for words in [
        "720 traces of 100 samples, 460.8 kB, little-endian SU",
        "sorted by cdp -offset",
        &fragments(&sandbox, "nmo")[2],
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_data_set_does_not_claim_an_order_that_a_stage_has_undone() {
    let sandbox = with_line();
    sandbox.run(3, "su-parrun line out 'susort cdp | sushw key=cdp b=1 j=240'").succeeds();
    assert_eq!(info(&sandbox, 0, "out")["sorted_by"], json!([]));
}

#[test]
fn verify_fails_on_one_changed_bit_and_names_the_fragment() {
    let sandbox = with_line();
    assert!(sandbox.run(3, "su-info line --verify").succeeds().text().contains("Health: sound"));
    let name = &fragments(&sandbox, "line")[4];
    let mut bytes = sandbox.bytes(name);
    *bytes.last_mut().unwrap() ^= 1;
    sandbox.write(name, bytes);
    refused(&sandbox, "su-info line --verify", &["not sound", name]);
    let ran = sandbox.run(0, "su-info line --verify --json").fails_with(&[name]);
    assert_eq!(serde_json::from_slice::<Value>(&ran.stdout).unwrap()["health"]["lost"], json!([4]));
}

#[test]
fn the_report_has_the_time_and_the_bytes_of_each_phase() {
    let sandbox = with_line();
    for ranks in WORLDS {
        sandbox
            .run(ranks, "su-parsort line out cdp --force --threads 3 --memory 8M --report r.json")
            .succeeds();
        let report = sandbox.json("r.json");
        assert_eq!([&report["ranks"], &report["threads"], &report["memory"]], [ranks.max(1), 3, 8 << 20]);
        let phases = report["phases"].as_array().unwrap();
        assert_eq!(Vec::from_iter(phases.iter().map(|phase| &phase["name"])), ["sort keys", "susort cdp"]);
        let sum = |field: &str| phases.iter().map(|phase| phase[field].as_f64().unwrap()).sum::<f64>();
        assert!(sum("seconds") > 0.0 && sum("seconds") <= report["seconds"].as_f64().unwrap());
        for field in ["bytes_read", "bytes_written", "bytes_sent"] {
            assert_eq!(sum(field), report[field].as_f64().unwrap(), "{field}");
        }
        assert_eq!(phases[1]["bytes_read"], TRACES * TRACE);
        assert_eq!(sum("bytes_sent") > 0.0, ranks > 0);
    }
}

#[test]
fn ranks_share_the_cores_and_the_memory_of_their_host() {
    let (sandbox, cores) = (with_line(), std::thread::available_parallelism().unwrap().get());
    for ranks in [0, 1, 4] {
        let mut command = sandbox.command(ranks, "su-join line out.su --force --report r.json");
        Ran::wait(command.env("SLURM_MEM_PER_NODE", "256").spawn().unwrap(), "su-join").succeeds();
        let (report, ranks) = (sandbox.json("r.json"), ranks.max(1));
        assert_eq!([&report["threads"], &report["memory"]], [cores.div_ceil(ranks), (64 << 20) / ranks]);
    }
}

#[test]
fn a_short_run_says_one_line_and_a_quiet_one_nothing() {
    let sandbox = with_line();
    let ran = sandbox.run(3, "su-parsort line out cdp").succeeds().says(&["out: 720 traces in 3 fragments"]);
    assert_eq!((ran.stderr.lines().count(), ran.stdout.len()), (1, 0));
    assert_eq!(sandbox.run(0, "su-parsort line other cdp -q").succeeds().stderr, "");
}

#[test]
fn a_long_run_writes_plain_lines_to_a_log() {
    let sandbox = Sandbox::new();
    let mut child = stalled(&sandbox, "", "su-join - out.su", "out.su");
    let first = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.starts_with("su-join: copy: ") && first.ends_with("B/s"), "{first}");
    drop(child.stdin.take());
    Ran::wait(child, "su-join").succeeds();
}

#[test]
fn a_terminal_gets_a_bar_that_is_drawn_in_place_also_through_mpirun() {
    let sandbox = with_line();
    for launcher in ["", "mpirun -n 2"] {
        // The record starts with this command, in which the pattern must not find itself.
        let feed = "cat line.su; until grep -q B[/]s screen; do sleep 0.05; done";
        let command = format!("({feed}) | {launcher} su-join {} out.su --force", stdin(!launcher.is_empty()));
        sandbox.run(0, &format!("TERM=xterm script -qefc '{command}' screen")).succeeds();
        let screen = String::from_utf8(sandbox.bytes("screen")).unwrap();
        assert!(screen.contains("\x1b[2K") && !screen.contains("su-join: copy"), "{screen:?}");
    }
}
