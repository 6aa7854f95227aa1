//! Tests of the module as its callers see it.

mod allocation;
mod captures;
mod getstripe;
mod layouts;
mod live;
mod ost_map;
mod other_file_systems;

use std::io::Write;

use super::Layout;

/// Writes past the test harness, which would hide the notice of a test that passes.
fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    writeln!(std::io::stderr(), "skipped {test}: {why}").unwrap();
}

fn at(layout: &Layout, byte: u64) -> (Vec<u32>, u64) {
    let (osts, end) = layout.at(byte);
    (osts.map(|ost| ost.0).collect(), end)
}
