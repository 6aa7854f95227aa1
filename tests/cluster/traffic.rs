//! What crosses the network, by the links' own counters.

use super::on_cluster;
use crate::support::Sandbox;

#[test]
fn only_what_must_change_host_travels() {
    // Nothing is subtracted for starting MPI, so the line is large enough for that to fit in the thousandth.
    const BYTES: f64 = 120.0 * 240.0 * 6240.0;
    let script = r#"
        launch su-synth -q line --store $STORE --shots 120 --channels 240 --ns 1500
        count() {
            local before=$(cluster sent)
            launch "$@" --force
            echo $(($(cluster sent) - before))
        }
        count su-parrun line out 'sunmo vnmo=2000'
        count su-parrun line out 'sunmo vnmo=2000' --scheduler round-robin
        count su-parsort line out -tracl
        count su-parsort line out tracf
    "#;
    let Some(ran) = on_cluster(&Sandbox::new(), "--rate none", script) else { return };
    let shares = Vec::from_iter(ran.text().lines().map(|sent| sent.parse::<f64>().unwrap() / BYTES));
    let [nmo, round_robin, reversal, by_channel] = shares[..] else { panic!("{shares:?}") };
    assert!(nmo < 0.001 && reversal < 0.02, "{shares:?}");
    assert!((1.0..1.1).contains(&round_robin), "input travels, and output stays: {shares:?}");
    // Each of the three hosts holds a third of each channel.
    let must_move = 2.0 / 3.0;
    assert!((must_move..1.1 * must_move + 0.01).contains(&by_channel), "{shares:?}");
}

#[test]
fn idle_ranks_take_the_waiting_tasks_of_a_slow_host() {
    // Each host has eight tasks, and node2 cannot finish any until the others have run more than their own.
    let script = r#"
        place
        touch a.hold-node2
        launch su-parrun line out 'gate a 0.3' "${GATED[@]}" &
        others_have_helped() { (($(grep -cv node2 a.runs) > 16)); }
        await others_have_helped
        rm a.hold-node2
        wait $!
        is "$(wc -l <a.runs)" 24
        launch su-join out - | cmp - line.su
    "#;
    on_cluster(&Sandbox::new(), "", script);
}
