//! How each operator's parameters are drawn.

use libsu::Key;

use crate::case::{Case, Reach};

pub fn draw(operator: &str, case: &mut Case) {
    match operator {
        "segyclean" => {}
        "subfilt" => subfilt(case),
        "suchw" => suchw(case),
        "sufilter" => sufilter(case),
        "sugain" => sugain(case),
        "sukill" => sukill(case),
        "sumute" => sumute(case),
        "sunmo" => sunmo(case),
        "supef" => supef(case),
        "suresamp" => suresamp(case),
        "sushw" => sushw(case),
        "sustack" => sustack(case),
        "sustatic" => sustatic(case),
        "suvelan" => suvelan(case),
        "suwind" => suwind(case),
        _ => panic!("add a way to draw the parameters of {operator} to {}", file!()),
    }
    let is_timed = case.input.header(0).get(Key::TRID) == 1.0;
    if ["sufilter", "sugain", "supef", "suresamp"].contains(&operator) && is_timed && case.one_in(8) {
        case.give(if operator == "suresamp" { "dt_in" } else { "dt" }, case.dt());
        case.fix(Key::DT, 0.0);
    } else if !["sustack", "suvelan", "suwind", "suresamp"].contains(&operator) && case.strays() {
        case.set(Key::DT, |rng, header| header.get(Key::DT) * [1.0, 1.0, 1.04][rng.usize(..3)]);
        case.set(Key::DELRT, |rng, header| header.get(Key::DELRT) + f64::from(rng.u8(..3)));
    }
}

/// Sometimes puts the samples in depth, and returns the first one's position and their spacing.
fn any_axis(case: &mut Case, first_depth: f64) -> (f64, f64) {
    if !case.one_in(5) {
        return (case.start(), case.dt());
    }
    for (key, value) in [(Key::TRID, 130.0), (Key::D1, 2.5), (Key::F1, first_depth)] {
        case.fix(key, value);
    }
    (first_depth, 2.5)
}

fn subfilt(case: &mut Case) {
    case.tolerance = 1e-4;
    case.maybe_whole(2, "zerophase", 0..=1);
    let dt = if case.one_in(5) { 0.003 } else { case.dt() };
    if dt != case.dt() {
        case.give("dt", dt);
    }
    let nyquist = 0.5 / dt;
    for (end, pass, stop) in [("lo", 0.15..=0.3, 0.02..=0.1), ("hi", 0.3..=0.4, 0.55..=0.95)] {
        let [pass, stop] = [pass, stop].map(|shares| shares.start() * nyquist..=shares.end() * nyquist);
        if case.maybe_whole(6, &format!("{end}cut"), 0..=0) {
            continue;
        }
        if case.maybe_whole(3, &format!("npoles{end}"), 0..=9) {
            case.maybe(2, &format!("f3db{end}"), pass);
            continue;
        }
        for (stem, range) in [("fpass", pass), ("fstop", stop), ("apass", 0.7..=0.98), ("astop", 0.01..=0.3)]
        {
            case.maybe(2, &format!("{stem}{end}"), range);
        }
    }
}

fn some_keys(case: &mut Case, name: &str, count: usize) {
    let keys =
        Vec::from_iter((0..count).map(|_| case.pick(&["cdp", "sx", "gy", "offset", "tracf", "d2", "f2"])));
    case.give_list(name, &keys);
}

fn suchw(case: &mut Case) {
    case.tolerance = 0.0;
    let count = case.rng.usize(1..3);
    ["key1", "key2", "key3"].into_iter().for_each(|name| some_keys(case, name, count));
    for (name, range) in [("a", -99.0..=99.0), ("b", -3.0..=3.0), ("c", -3.0..=3.0), ("d", 0.5..=9.0)] {
        let values = case.numbers(count, range);
        case.one_in(2).then(|| case.give_list(name, &values));
    }
    let name = case.pick(&["e", "f"]);
    let powers = [case.pick(&[0, 1, 2]), 1];
    case.give_list(name, &powers[..count]);
}

fn sufilter(case: &mut Case) {
    let nyquist = 0.5 / any_axis(case, 10.0).1;
    let count = if case.one_in(4) { 4 } else { case.rng.usize(3..8) };
    if count != 4 || case.one_in(2) {
        let frequencies = case.rising(count, 0.0..=1.1 * nyquist);
        case.give_list("f", &frequencies);
    }
    if case.one_in(2) {
        let mut amplitudes = Vec::from_iter((0..count).map(|_| case.pick(&[0.0, 0.5, 1.0, 1.0])));
        amplitudes[case.rng.usize(..count)] = 2.0;
        case.give_list("amps", &amplitudes);
    }
}

fn sugain(case: &mut Case) {
    case.tolerance = 2e-5;
    let is_panel = case.maybe_whole(5, "panel", 1..=1);
    if !is_panel || case.strays() {
        case.set(Key::MARK, |rng, _| f64::from(rng.u8(..5) == 0));
        case.maybe_whole(5, "mark", 1..=1);
        gains_in_time(case);
    }
    let gpow = case.pick(&[0.5, 2.0, 0.3, 1.7]);
    case.maybe(4, "gpow", gpow..=gpow);
    for (name, range) in [
        ("bias", -1.0..=1.0),
        ("clip", 0.3..=2.0),
        ("pclip", 0.3..=2.0),
        ("nclip", -2.0..=-0.3),
        ("scale", -9.0..=9.0),
        ("norm", 0.1..=9.0),
    ] {
        case.maybe(4, name, range);
    }
    if case.skips_first_sample && !case.strays() {
        // SU's wrong first sample would enter every level.
        return;
    }
    case.maybe(3, "qclip", 0.6..=1.0);
    for name in ["qbal", "pbal", "mbal", "maxbal"] {
        // SU sums in single precision, and a mean that is subtracted can be most of the signal.
        if case.maybe_whole(5, name, 1..=1) {
            case.tolerance = 5e-4;
        }
    }
}

fn gains_in_time(case: &mut Case) {
    if case.start() < 0.0 {
        case.maybe_whole(2, "tpow", 1..=3);
    } else if !case.maybe_whole(10, "jon", 1..=1) {
        if case.maybe(2, "tpow", -1.0..=2.5) && case.maybe(3, "vred", 500.0..=5000.0) {
            case.skips_first_sample = true;
            return;
        }
        if case.maybe(3, "epow", -0.3..=0.3) {
            case.maybe(2, "etpow", 0.5..=1.3);
        }
    }
    let is_boxed = !case.stage.contains("jon") && case.maybe_whole(3, "agc", 1..=1);
    if is_boxed || case.maybe_whole(4, "gagc", 1..=1) {
        case.maybe(1, "wagc", 2.0 * case.dt()..=case.duration());
    }
    case.skips_first_sample |= is_boxed;
    case.maybe(6, "trap", 0.5..=2.0);
}

fn sukill(case: &mut Case) {
    case.tolerance = 0.0;
    let half = case.input.len() as i32 / 2;
    if case.maybe_whole(2, "min", 1..=half) {
        case.maybe_whole(2, "count", 1..=half);
    } else if case.maybe_whole(2, "a", 1..=3) {
        let key = case.pick(&["tracf", "fldr", "d2", "sut"]);
        case.give("key", key);
    } else {
        case.set(Key::TRID, |rng, _| rng.u8(1..3).into());
    }
}

fn sumute(case: &mut Case) {
    let mode = if case.strays() { 4 } else { case.rng.u8(..4) };
    case.give("mode", mode);
    if mode >= 2 && !case.strays() {
        case.fix(Key::DELRT, 0.0);
    }
    let (start, dt) = if mode < 2 { any_axis(case, 0.0) } else { (case.start(), case.dt()) };
    let length = dt * case.ns() as f64;
    case.maybe_whole(2, "ntaper", 1..=12);
    if mode < 2 && dt < 1.0 && case.one_in(4) {
        case.set(Key::LAGA, |rng, _| (1e3 * (start + rng.f64() * length)).ceil());
        return case.give("hmute", "laga");
    }
    if matches!(mode, 2 | 3) {
        case.maybe(1, "linvel", 700.0 / length..=2000.0 / length);
        case.maybe(2, "tm0", 0.0..=0.3 * length);
    }
    let count = case.rng.usize(1..5);
    let mut positions = case.rising(count, -150.0..=400.0);
    case.one_in(4).then(|| positions.reverse());
    let times = case.numbers(count, if mode < 2 { start..=start + 1.1 * length } else { 0.0..=0.3 * length });
    if mode == 4 {
        let widths = case.numbers(count, 0.0..=0.3 * length);
        case.give_list("twindow", &widths);
    }
    if case.one_in(4) {
        case.give("nmute", count);
        case.give_file("xfile", &positions);
        case.give_file("tfile", &times);
    } else {
        case.give_list("xmute", &positions);
        case.give_list("tmute", &times);
    }
}

fn sunmo(case: &mut Case) {
    case.tolerance = 1e-4;
    let functions = case.rng.usize(1..4);
    if functions > 1 {
        case.give_list("cdp", &[3, 11, 18][..functions]);
    }
    for _ in 0..functions {
        let count = case.rng.usize(1..4);
        let (times, velocities) =
            (case.rising(count, 0.0..=case.duration()), case.rising(count, 1500.0..=3000.0));
        case.give_list("tnmo", &times);
        case.give_list("vnmo", &velocities);
    }
    case.maybe(2, "smute", 1.1..=4.0);
    case.maybe_whole(2, "lmute", 1..=30);
    // SU's inverse goes wrong where the mute takes the whole trace.
    if case.duration() > 0.8 || case.strays() {
        case.maybe_whole(2, "invert", 1..=1);
    }
    for name in ["sscale", "upward"] {
        case.maybe_whole(3, name, 0..=1);
    }
}

fn supef(case: &mut Case) {
    case.tolerance = 1e-4;
    let (dt, duration) = (case.dt(), case.duration());
    let is_gapped = case.maybe(2, "minlag", dt..=8.0 * dt);
    if case.strays() {
        case.give("cdp", "2,9,20");
        case.give_list("minlag", &[dt, 3.0 * dt, 2.0 * dt]);
        case.give_list("maxlag", &[9.0 * dt, 12.0 * dt, 20.0 * dt]);
    } else {
        case.maybe(if is_gapped { 1 } else { 2 }, "maxlag", 8.0 * dt..=0.3 * duration);
    }
    case.maybe(2, "pnoise", 0.0..=0.1);
    if case.start() == 0.0 || case.strays() {
        case.maybe(3, "maxcorr", case.start() + 0.7 * duration..=case.start() + duration);
    }
    if case.strays() {
        case.maybe(1, "mincorr", case.start()..=case.start() + 0.4 * duration);
    }
    if case.one_in(3) {
        let count = case.rng.usize(1..5);
        let weights = case.numbers(count, 0.1..=1.0);
        case.give_list("mix", &weights);
    }
    if !is_gapped || case.strays() {
        case.maybe_whole(3, "wienerout", 1..=1);
    }
}

fn suresamp(case: &mut Case) {
    let (start, dt) = any_axis(case, 10.0);
    case.maybe(2, "rf", 0.3..=3.0);
    case.maybe(3, "dt", 0.3 * dt..=3.0 * dt);
    case.maybe_whole(3, "nt", 1..=900);
    // SU rounds a start time to milliseconds.
    let start_milliseconds = (case.number(start - 20.0 * dt..=start + 20.0 * dt) * 1e3).round();
    case.one_in(3).then(|| case.give("tmin", f64::from(start_milliseconds) / 1e3));
}

fn sushw(case: &mut Case) {
    case.tolerance = 0.0;
    let count = case.rng.usize(1..4);
    some_keys(case, "key", count);
    if case.one_in(4) {
        let values = case.numbers(count * case.input.len(), -1e4..=1e4);
        return case.give_file("infile", &values);
    }
    for name in ["a", "b", "c", "d", "j"] {
        let values = Vec::from_iter((0..count).map(|_| case.pick(&[0.0, 1.0, 2.5, 3.0, 7.0])));
        let signed = values.iter().map(|value| if "abc".contains(name) { 4.0 - value } else { *value });
        (!case.one_in(4)).then(|| case.give_list(name, &Vec::from_iter(signed)));
    }
}

fn sustack(case: &mut Case) {
    case.set(Key::NHS, |_, header| header.get(Key::NHS).max(0.0));
    let key = case.pick(&["cdp", "fldr", "offset", "sx"]);
    case.give("key", key);
    case.maybe(2, "normpow", 0.0..=1.0);
    if case.maybe_whole(4, "repeat", 1..=1) {
        case.maybe_whole(2, "nrepeat", 1..=3);
    }
}

fn sustatic(case: &mut Case) {
    let hdrs = case.rng.u8(..2) + if case.strays() { 2 } else { 0 };
    case.give("hdrs", hdrs);
    case.maybe_whole(2, "sign", -1..=-1);
    case.set(Key::TSTAT, |rng, header| header.get(Key::TSTAT) * f64::from(rng.bool()));
    case.set(Key::SCALEL, |rng, _| [1.0, -10.0, -1000.0, 2.0][rng.usize(..4)]);
    let weathering = case.pick(&[0.0, 600.0]);
    case.fix(Key::WEVEL, weathering);
    case.fix(Key::SWEVEL, 1800.0);
    if hdrs == 0 {
        case.maybe(2, "v0", 400.0..=900.0);
        case.maybe(2, "v1", 1500.0..=2500.0);
    } else if hdrs >= 2 {
        case.maybe_whole(1, "no", 1..=9);
        for name in ["sou_file", "rec_file"] {
            let statics = case.numbers(99, -30.0..=30.0);
            case.give_file(name, &statics);
        }
    }
}

fn suvelan(case: &mut Case) {
    // A position that rounds across the end of the trace, or of a mute, changes a sample's fold.
    case.tolerance = 2e-3;
    case.only_keys = Some(vec![Key::CDP, Key::OFFSET, Key::NS, Key::DELRT]);
    case.set(Key::CDP, |_, header| header.get(Key::FLDR));
    if case.reach == Reach::WhereSuIsRight {
        // At zero offset every position lies on such an edge.
        case.set(Key::OFFSET, |_, header| header.get(Key::OFFSET) + 12.0);
    }
    case.maybe_whole(1, "nv", 1..=12);
    case.maybe_whole(2, "dtratio", 1..=8);
    case.maybe_whole(2, "nsmooth", 2..=30);
    for (name, range) in
        [("fv", 900.0..=2500.0), ("dv", 5.0..=200.0), ("smute", 1.1..=4.0), ("pwr", 0.5..=2.0)]
    {
        case.maybe(2, name, range);
    }
    if case.maybe(3, "anis1", -1e-13..=1e-12) {
        case.maybe(2, "anis2", 0.0..=1e-5);
    }
}

fn suwind(case: &mut Case) {
    case.tolerance = 0.0;
    let key = case.pick(&["tracl", "cdp", "offset", "sut", "d2"]);
    case.give("key", key);
    for (name, range) in
        [("min", -5..=8), ("max", 9..=150), ("abs", 1..=1), ("j", 2..=4), ("s", -3..=3), ("count", 1..=20)]
    {
        case.maybe_whole(3, name, range);
    }
    case.maybe_whole(3, "skip", 1..=case.input.len() as i32 - 1);
    case.maybe_whole(3, "reject", 1..=9);
    case.one_in(3).then(|| case.give("accept", "12,0,3"));
    if key == "tracl" {
        case.maybe_whole(2, "ordered", 1..=1);
    }
    // SU rounds a start time to milliseconds.
    case.set(Key::DT, |_, header| (header.get(Key::DT) / 1e3).ceil() * 1e3);
    let ((mut start, mut dt), ns) = (any_axis(case, 10.0), case.ns() as i32);
    if case.one_in(5) {
        (start, dt) = (1.5, 0.003);
        case.give("f1", start);
        case.give("dt", dt);
    }
    let _ = case.maybe_whole(4, "itmin", 0..=19) || case.maybe(3, "tmin", start..=start + 19.0 * dt);
    let _ = case.maybe_whole(4, "itmax", 20..=2 * ns)
        || case.maybe(3, "tmax", start + 20.0 * dt..=start + f64::from(2 * ns) * dt)
        || case.maybe_whole(3, "nt", 1..=2 * ns);
}
