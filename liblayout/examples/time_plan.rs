//! Times the plans for 3 billion traces on 1,000 hosts, and prints them as rows of a Markdown table.
//!
//!     cargo run --release --example time_plan

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::time::Instant;

use liblayout::schedule::{Extent, Holdings, SCHEDULERS, even_cuts, holdings};
use liblayout::{Cluster, Host};

const HOSTS: usize = 1000;
const TRACES: u64 = 3_000_000_000;

fn main() {
    let host = |number: usize| Host::from(format!("node{}", number % HOSTS).as_str());
    let (scheduler, cluster) = (SCHEDULERS[0], Cluster::new((0..HOSTS).map(host).collect()));
    for fragments in [HOSTS, 100 * HOSTS] {
        let extent =
            |(number, traces)| Extent { traces, holders: vec![host(number), host(number + 1)], target: None };
        let extents = Vec::from_iter(even_cuts(TRACES, fragments).enumerate().map(extent));
        time(&format!("Dealing out {fragments} fragments with two copies"), || {
            scheduler.divide(&extents, &cluster)
        });
        time(&format!("Cutting {fragments} fragments anew, near their traces"), || {
            let parts = Vec::from_iter(even_cuts(TRACES, HOSTS).map(|part| holdings(&extents, &part)));
            scheduler.assign(&parts, &cluster)
        });
    }

    let noise = RandomState::new();
    let held =
        |part: usize| (0..HOSTS).map(|at| (host(at), 2900 + noise.hash_one((part, at)) % 200)).collect();
    let parts: Vec<Holdings> = (0..HOSTS).map(held).collect();
    time("Placing the result of a sort by random keys", || scheduler.assign(&parts, &cluster));
}

fn time<T>(name: &str, plan: impl FnOnce() -> T) {
    let started = Instant::now();
    black_box(plan());
    println!("| {name} | {:.3} |", started.elapsed().as_secs_f64());
}
