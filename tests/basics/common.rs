//! Inputs, references and checks that these tests share.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fastrand::Rng;
use libsu::synth::Survey;
use libsu::{Batch, ByteOrder, Header, Key, ops, trace_bytes};

use crate::support::{Ran, Sandbox, bin_folder};

/// Without a launcher, and under one.
pub const WORLDS: [usize; 2] = [0, 3];

/// The shape of `line.su`. It is larger than a batch and than a pipe's first read.
pub const TRACES: usize = 30 * 24;
pub const NS: usize = 100;
pub const TRACE: usize = trace_bytes(NS);

/// The keys that [`shuffled`] draws: one or more of each kind.
pub const DRAWN_KEYS: [Key; 7] = [Key::CDP, Key::OFFSET, Key::SX, Key::GX, Key::SSTAT, Key::DT, Key::D2];

/// The random cases of each property. `PARSU_CASES` asks for more.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PARSU_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn survey(shots: u32, channels: u32, ns: usize) -> Batch {
    let (survey, mut traces) = (Survey { shots, channels, ns, ..Survey::default() }, Batch::default());
    survey.fill(0..survey.traces(), &mut traces);
    traces
}

/// The traces of `line.su`.
pub fn line() -> Batch {
    survey(30, 24, NS)
}

/// A sandbox with `line.su`, and the same traces as the data set `line`, of five fragments.
pub fn with_line() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("line.su", line().bytes());
    sandbox.run(0, "su-split line.su line --parts 5").succeeds();
    sandbox
}

/// Traces in which each of [`DRAWN_KEYS`] takes at most `variety` values, from all that its field holds.
pub fn shuffled(random: &mut Rng, count: usize, ns: usize, variety: usize) -> Batch {
    let mut traces = survey(count as u32, 1, ns);
    for key in DRAWN_KEYS {
        let (least, greatest) = key.kind.limits().into_inner();
        let mut values = vec![least, greatest, 0.0, least.max(-1.0), 1.0];
        random.shuffle(&mut values);
        values.resize_with(variety, || least + (greatest - least) * random.f64());
        traces.iter_mut().for_each(|trace| trace.header.set(key, values[random.usize(..variety)]).unwrap());
    }
    traces
}

/// The reference for the sort: the standard library's stable one, and new numbers.
pub fn sorted(traces: &Batch, keys: &str) -> Batch {
    let values = |header: &Header| -> Vec<f64> {
        let value = |word: &str| header.get(word.trim_start_matches(['+', '-']).parse().unwrap());
        keys.split(' ').map(|word| if word.starts_with('-') { -value(word) } else { value(word) }).collect()
    };
    let mut order = Vec::from_iter(traces.iter().map(|trace| (values(trace.header), trace)));
    order.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap());

    let mut result = Batch::default();
    result.clear(traces.ns());
    order.into_iter().for_each(|(_, trace)| result.push(trace));
    for (number, trace) in (1..).zip(result.iter_mut()) {
        trace.header.set(Key::TRACL, number).unwrap();
        trace.header.set(Key::TRACR, number).unwrap();
    }
    result
}

/// The reference for a pipeline: each stage alone on the whole stream, in memory, with no planner or engine.
pub fn serial(traces: &Batch, pipeline: &str) -> Batch {
    pipeline.split(" | ").fold(traces.clone(), |mut traces, stage| {
        traces.places_mut().iter_mut().zip(0..).for_each(|(place, number)| *place = number);
        match stage.strip_prefix("susort ") {
            Some(keys) => sorted(&traces, keys),
            None => ops::build(stage).unwrap().run(traces).unwrap(),
        }
    })
}

pub fn in_order(traces: &Batch, order: ByteOrder) -> Vec<u8> {
    let mut bytes = traces.clone();
    order.convert(bytes.bytes_mut(), traces.ns());
    bytes.bytes().into()
}

/// Asserts equality without printing megabytes.
#[track_caller]
pub fn assert_same(found: &[u8], wanted: &[u8], case: &str) {
    let first = found.iter().zip(wanted).position(|(a, b)| a != b);
    assert!(
        found == wanted,
        "{case}: {} bytes for {}, first difference {first:?}",
        found.len(),
        wanted.len()
    );
}

/// The fragments of a data set, as paths in the sandbox.
pub fn fragments(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let files = sandbox.list(name).into_iter().filter(|file| file.ends_with(".su"));
    files.map(|file| format!("{name}/{file}")).collect()
}

/// Everything under `folder`, with the content of files.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut all = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            all.extend(snapshot(&path));
        }
        all.insert(entry.path(), kind.is_file().then(|| fs::read(path).unwrap()));
    }
    all
}

/// Asserts that a command fails with one message that has `words`, and leaves the sandbox as it was.
#[track_caller]
pub fn refused_on(sandbox: &Sandbox, ranks: usize, command: &str, words: &[&str]) -> Ran {
    let before = snapshot(&sandbox.path(""));
    let ran = sandbox.run(ranks, command).fails_with(words);
    let messages = ran.stderr.lines().filter(|line| line.starts_with("su-"));
    assert!(messages.count() <= 1, "{command} on {ranks} ranks should say one thing:\n{}", ran.stderr);
    let after = snapshot(&sandbox.path(""));
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()), "{command} on {ranks} ranks");
    assert!(after == before, "{command} on {ranks} ranks changed a file");
    ran
}

/// [`refused_on`] in each of the [`WORLDS`].
#[track_caller]
pub fn refused(sandbox: &Sandbox, command: &str, words: &[&str]) {
    for ranks in WORLDS {
        refused_on(sandbox, ranks, command, words);
    }
}

/// The path of one of the crate's examples, quoted for the shell.
pub fn example(name: &str) -> String {
    let path = bin_folder().join("examples").join(name);
    assert!(path.exists(), "{name} is not built. Run scripts/test, or cargo build --examples first");
    format!("'{}'", path.display())
}

#[track_caller]
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "{what} never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
