//! SEG-Y, HDF5 and pictures.

mod builder;
mod file_headers;
mod inputs;
mod keys;
mod parameters;
mod python;
mod recognition;
mod reports;
mod times;

use libsu::Key;

use crate::support::Sandbox;

const FILE_HEADERS: usize = 3600;
const NS: usize = 50;
const RECORD: usize = 240 + 4 * NS;

/// A big-endian SEG-Y file of IEEE floats: six inlines of five crosslines, with noise in every spare byte.
fn cube() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut file = format!("{:3200}", "C 1 CLIENT: A TEST CUBE").into_bytes();
    file.resize(FILE_HEADERS, 0);
    for (byte, value) in [(3217, 4000), (3221, NS as u16), (3225, 5), (3501, 0x100), (3503, 1)] {
        put(&mut file, byte, &value.to_be_bytes());
    }
    for trace in 0..30 {
        let mut header = [0; 240];
        random.fill(&mut header[120..156]);
        random.fill(&mut header[216..232]);
        for (byte, value) in [
            (1, trace + 1),
            (21, trace / 3),
            (181, 5000 + trace),
            (189, 10 + trace / 5),
            (193, 200 + trace % 5),
        ] {
            put(&mut header, byte, &i32::to_be_bytes(value));
        }
        put(&mut header, 115, &[(NS as u16).to_be_bytes(), 4000u16.to_be_bytes()].concat());
        file.extend(header);
        file.extend((0..NS).flat_map(|sample| (trace as f32 + sample as f32 / 64.0).to_be_bytes()));
    }
    file
}

/// Writes `value` at a byte that is counted from 1, as the standard counts.
fn put(bytes: &mut [u8], byte: usize, value: &[u8]) {
    bytes[byte - 1..][..value.len()].copy_from_slice(value);
}

fn with_cube() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("cube", cube());
    sandbox
}

#[test]
fn segy_comes_back_unchanged_through_a_data_set_of_either_order() {
    let sandbox = with_cube();
    for (ranks, order) in [(0, "little"), (3, "big")] {
        sandbox.run(ranks, &format!("su-split cube {order} --parts 4 --out-order {order}")).succeeds();
        sandbox.run(ranks, &format!("su-join {order} {order}.sgy")).succeeds();
        assert!(sandbox.bytes(&format!("{order}.sgy")) == cube());
        assert_eq!(sandbox.json(&format!("{order}/manifest.json"))["content"]["header_layout"], "segy");
    }
    sandbox.run(0, "cat cube | su-join - piped.segy").succeeds();
    assert!(sandbox.bytes("piped.segy") == cube());
}

#[test]
fn ibm_output_holds_what_ibm_floats_can_and_says_once_what_they_cannot() {
    let sandbox = with_cube();
    sandbox.run(3, "su-join cube ibm.sgy --ibm").succeeds();
    assert_eq!(sandbox.bytes("ibm.sgy")[3224..3226], [0, 1]);
    sandbox.run(0, "su-join ibm.sgy back.sgy").succeeds();
    assert!(sandbox.bytes("back.sgy") == cube());

    sandbox.run(0, "su-synth noise.su --shots 2 --ns 20").succeeds();
    sandbox.run(3, "su-join noise.su noise.sgy --ibm").succeeds().says(&["rounded"]);
    sandbox.run(0, "su-join noise.su other.su --ibm").fails_with(&["--ibm is for SEG-Y"]);
}

#[test]
fn inlines_and_crosslines_are_sorted_and_selected_on() {
    let sandbox = with_cube();
    sandbox.run(3, "su-parsort cube crosslines xline -iline").succeeds();
    sandbox.run(3, "su-parrun crosslines few 'suwind key=iline min=14'").succeeds();
    let rows = sandbox.run(3, "su-info few --csv xline,iline,cdpx").succeeds().text();
    assert_eq!(
        Vec::from_iter(rows.lines().take(4)),
        ["xline,iline,cdpx", "200,15,5025", "200,14,5020", "201,15,5026"]
    );
    assert_eq!(rows.lines().count(), 11);
    assert!(sandbox.run(0, "su-info few --text").succeeds().text().starts_with("C 1 CLIENT: A TEST CUBE"));
}

#[test]
fn segy_keys_are_refused_once_segyclean_has_cleared_them() {
    let sandbox = with_cube();
    sandbox.run(0, "su-parrun cube clean segyclean").succeeds();
    sandbox.run(3, "su-parrun clean out 'suwind key=xline max=201'").fails_with(&["xline is not a key"]);

    sandbox.run(0, "su-parrun cube kept.su 'cat | susort xline' --scope cat=trace").succeeds();
    assert_eq!(sandbox.traces("kept.su").header(1).get(Key::ILINE), 11.0);
}

#[test]
fn a_file_whose_layout_changed_gets_a_binary_header_that_is_true() {
    let sandbox = with_cube();
    sandbox.run(3, "su-parrun cube out.sgy 'suresamp rf=2 | sustack'").succeeds();
    let file = sandbox.bytes("out.sgy");
    assert_eq!([&file[3216..3218], &file[3220..3222]], [2000u16.to_be_bytes(), 100u16.to_be_bytes()]);
    assert_eq!((&file[..3200], file.len()), (&cube()[..3200], FILE_HEADERS + 10 * (240 + 400)));
}

#[test]
fn options_for_segy_are_refused_for_su() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "su-synth line.su --shots 1 --ns 20").succeeds();
    sandbox.run(0, "su-join line.su out.su --header-key iline=9").fails_with(&["line.su: is not SEG-Y"]);
}

#[test]
fn a_picture_is_the_same_from_any_form_of_input_and_reads_only_what_it_draws() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            0,
            "su-synth - --shots 200 --channels 48 --ns 200 --reflections | su-parsort - gathers cdp offset",
        )
        .succeeds();
    let plot = "--title t --key cdp --gathers 100,200 --style wiggle";
    sandbox.run(3, &format!("su-plot gathers a.png {plot} --report report.json")).succeeds();
    sandbox.run(0, &format!("su-join gathers - | su-plot - b.png {plot}")).succeeds();
    assert!(
        sandbox.bytes("a.png").starts_with(b"\x89PNG") && sandbox.bytes("a.png") == sandbox.bytes("b.png")
    );
    assert!(
        sandbox.json("report.json")["bytes_read"].as_u64().unwrap()
            < sandbox.bytes("gathers").len() as u64 / 20
    );

    sandbox.run(0, "su-plot gathers a.png").fails_with(&["--force"]);
    sandbox.run(0, "su-plot gathers a.png --style fold --force").succeeds();
    assert!(sandbox.bytes("a.png") != sandbox.bytes("b.png"));
}
