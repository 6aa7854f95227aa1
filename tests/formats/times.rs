//! SEG-Y's time scalar and exact sample interval.

use super::builder::*;

const INTERVAL_48_KHZ: f64 = 1e6 / 48_000.0;

fn get_delay(trace: &[u8]) -> f64 {
    let [delay, scalar] = [DELRT, TIME_SCALAR].map(|field| get_field(trace, field) as f64);
    if scalar < 0.0 { delay / -scalar } else { delay * scalar.max(1.0) }
}

fn get_exact_interval(file: &[u8]) -> f64 {
    f64::from_bits(get_field(file, EXACT_INTERVAL) as u64)
}

pub fn build_48_khz_file() -> Vec<u8> {
    let fields =
        [(REVISION, 2), ((3297, 4), 0x0102_0304), (EXACT_INTERVAL, INTERVAL_48_KHZ.to_bits() as i64)];
    build_file(vec![build_trace(4800, &[(DT, 21)]); 3], &fields)
}

#[test]
fn built_in_and_external_stages_apply_the_time_scalar() {
    for (delay, scalar) in [(10_000, -10), (100, 10)] {
        let sandbox =
            create_sandbox(build_file([build_trace(500, &[(DELRT, delay), (TIME_SCALAR, scalar)])], &[]));
        install_program(&sandbox, "window", "suwind tmin=1.2 | suchw key1=offset key2=delrt");
        for pipeline in ["suwind itmin=50", "suwind tmin=1.2", "suresamp tmin=1.2", "window"] {
            let output = run_to_segy(&sandbox, pipeline);
            let trace = split_traces(&output)[0];
            assert_eq!((get_delay(trace), get_samples(trace)[0].round()), (1200.0, 50.0), "{pipeline}");
            assert_eq!(get_field(trace, OFFSET), if pipeline == "window" { 1200 } else { 0 });
        }
        sandbox.run(0, "su-join in out.su").succeeds();
        assert_eq!(read_csv(&sandbox, "out.su", "delrt"), ["1000"]);
    }
}

#[test]
fn header_operators_take_times_in_milliseconds() {
    let sandbox = create_sandbox(build_file([build_trace(100, &[(DT, 500)])], &[]));
    for (stages, expected) in [
        ("sushw key=delrt a=10", 10.0),
        ("sushw key=delrt a=5000", 5000.0),
        ("suchw key1=delrt key2=delrt a=2", 2.5),
        ("suchw key1=delrt key2=delrt a=10 d=11", 0.0),
        ("suwind key=delrt max=1", 0.5),
    ] {
        let output = run_to_segy(&sandbox, &format!("suwind itmin=1 | {stages}"));
        assert_eq!(get_delay(split_traces(&output)[0]), expected, "{stages}");
    }
}

#[test]
fn statics_are_in_the_unit_of_the_time_scalar() {
    let sandbox = create_sandbox(build_file([build_trace(100, &[(TSTAT, 800), (TIME_SCALAR, -100)])], &[]));
    assert_eq!(get_samples(split_traces(&run_to_segy(&sandbox, "sustatic hdrs=1"))[0])[40].round(), 42.0);
}

#[test]
fn a_start_time_that_does_not_fit_delrt_is_stored_exactly_or_refused() {
    let sandbox = create_sandbox(build_file([build_trace(100, &[(DT, 500)])], &[]));
    for (pipeline, expected) in
        [("suwind itmin=3", 1.5), ("suwind itmin=3 | cat", 1.5), ("suwind tmin=100 nt=1", 1e5)]
    {
        assert_eq!(get_delay(split_traces(&run_to_segy(&sandbox, pipeline))[0]), expected, "{pipeline}");
    }
    sandbox
        .run(0, "su-parrun in out.su 'suwind itmin=3'")
        .fails_with(&["trace 1: delrt=1.5 ms does not fit"]);
    sandbox
        .run(0, "su-parrun in out 'segyclean | suwind itmin=3'")
        .fails_with(&["delrt=1.5 ms does not fit"]);
    sandbox
        .run(0, "su-parrun in no.sgy 'suwind tmin=4.0005 nt=1'")
        .fails_with(&["delrt=4000.5 ms does not fit"]);
}

#[test]
fn an_exact_interval_survives_copies_and_is_used_by_operators() {
    let sandbox = create_sandbox(build_48_khz_file());
    sandbox.run(3, "su-split in parts --out-order big && su-join parts copy.sgy").succeeds();
    assert!(sandbox.bytes("copy.sgy") == build_48_khz_file());
    assert_eq!(get_exact_interval(&run_to_segy(&sandbox, "cat")), INTERVAL_48_KHZ);
    let output = run_to_segy(&sandbox, "suwind tmin=0.09");
    assert_eq!(
        (get_delay(split_traces(&output)[0]), get_samples(split_traces(&output)[0])[0]),
        (90.0, 4320.0)
    );
    assert_eq!(get_exact_interval(&run_to_segy(&sandbox, "suresamp rf=0.5")), 2.0 * INTERVAL_48_KHZ);
    assert_eq!(get_exact_interval(&run_to_segy(&sandbox, "sushw key=dt a=21")), 0.0);
    sandbox.run(0, "su-join in out.su").fails_with(&["dt=20.83"]);
}

#[test]
fn a_resampled_interval_that_does_not_fit_dt_is_stored_exactly_or_refused() {
    let sandbox = create_sandbox(build_trace(100, &[(DT, 40)]));
    let output = run_to_segy(&sandbox, "suresamp rf=3");
    assert_eq!(
        (get_field(&output, REVISION), get_field(&output, FILE_DT), get_exact_interval(&output)),
        (2, 13, 40.0 / 3.0)
    );
    sandbox.run(0, "su-parrun in out.su 'suresamp rf=3'").fails_with(&["dt=13.33"]);
    sandbox.run(0, "su-parrun in out.su 'suresamp rf=3 | suresamp rf=0.333333'").succeeds();
    assert_eq!(read_csv(&sandbox, "out.su", "dt"), ["40"]);
}
