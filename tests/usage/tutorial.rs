//! The commands of `docs/tutorial.md`, as they stand there.

use libsu::Key;
use libsu::synth::REFLECTORS;

use crate::basics::common::sorted;
use crate::cluster::on_cluster;
use crate::support::{Sandbox, skip};

/// The tutorial's blocks of one kind, as a script that stops at the first failure.
fn script(kind: &str) -> String {
    let blocks = include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2);
    let commands = String::from_iter(blocks.filter_map(|block| block.strip_prefix(kind)?.strip_prefix('\n')));
    assert!(!commands.is_empty(), "the tutorial has no {kind} block");
    format!("set -e\n{commands}")
}

fn on_a_laptop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(0, &script("sh")).succeeds();
    sandbox
}

#[test]
fn it_restores_the_geometry_and_stacks_each_reflector_at_its_time() {
    let sandbox = on_a_laptop();
    let (gathers, truth) = (sandbox.traces("gathers"), sorted(&sandbox.traces("truth.su"), "cdp offset"));
    assert_eq!(gathers.len(), truth.len());
    for (found, wanted) in gathers.iter().zip(truth.iter()) {
        assert!(
            [Key::SX, Key::GX, Key::OFFSET, Key::CDP]
                .into_iter()
                .all(|key| found.header.same(wanted.header, key))
        );
    }

    sandbox.run(0, "su-join stack.sgy stack.su").succeeds();
    let stack = sandbox.traces("stack.su");
    let middle = stack.iter().nth(80).unwrap();
    assert_eq!(middle.header.get(Key::NHS), 24.0);
    for reflector in REFLECTORS {
        let time = (reflector.0 / 0.004).round() as usize;
        let peak = (time - 50..time + 50)
            .max_by(|&a, &b| middle.samples[a].abs().total_cmp(&middle.samples[b].abs()));
        assert_eq!(peak, Some(time));
    }
}

#[test]
fn its_su_script_gives_the_same_bytes() {
    if std::env::var_os("SU_BIN").is_none() {
        return skip("SU_BIN is not set");
    }
    on_a_laptop().run(0, &format!("PATH=$SU_BIN:$PATH; {}", script("sh su"))).succeeds();
}

#[test]
fn its_slurm_jobs_give_the_traces_of_the_laptop_and_leave_nothing() {
    let jobs = script("sh slurm");
    let script =
        format!("slurm=$REPOSITORY/slurm disk=$STORE\n{jobs}\nis \"$(stored)$(echo shot[s] cdp[s])\" ''");
    on_cluster(&on_a_laptop(), "--slurm", &script);
}
