//! What a user meets in every command: help, errors, launchers, signals, places, and the tutorial.

mod conventions;
mod escaping;
mod help;
mod launching;
mod places;
mod tutorial;

/// Each command that runs as ranks, with arguments that work in [`with_line`](crate::basics::common::with_line).
const USES: [&str; 9] = [
    "su-synth new.su --shots 1",
    "su-split line.su new",
    "su-parsort line new cdp",
    "su-parrun line new sunmo",
    "su-join line new.su",
    "su-info line",
    "su-plot line new.png",
    "su-repair line",
    "su-rm line",
];

fn name(line: &str) -> &str {
    line.split(' ').next().unwrap()
}

fn commands() -> impl Iterator<Item = &'static str> {
    USES.into_iter().map(name).chain(["su-launch"])
}
