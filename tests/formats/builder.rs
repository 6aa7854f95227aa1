//! SEG-Y files that are built and examined byte by byte. Bytes are numbered from 1, as in the standard.

use super::{FILE_HEADERS, put};
use crate::support::Sandbox;

/// The first byte and the width of an integer field.
pub type Field = (usize, usize);

pub const TRACL: Field = (1, 4);
pub const FLDR: Field = (9, 4);
pub const CDP: Field = (21, 4);
pub const TRID: Field = (29, 2);
pub const OFFSET: Field = (37, 4);
pub const TSTAT: Field = (103, 2);
pub const DELRT: Field = (109, 2);
pub const NS: Field = (115, 2);
pub const DT: Field = (117, 2);
pub const TRWF: Field = (169, 2);
pub const CDPX: Field = (181, 4);
pub const CDPY: Field = (185, 4);
pub const ILINE: Field = (189, 4);
pub const XLINE: Field = (193, 4);
pub const TIME_SCALAR: Field = (215, 2);

pub const ENSEMBLE_TRACES: Field = (3213, 2);
pub const FILE_DT: Field = (3217, 2);
pub const FILE_NS: Field = (3221, 2);
pub const FORMAT: Field = (3225, 2);
pub const SORTING: Field = (3229, 2);
pub const MEASUREMENT_SYSTEM: Field = (3255, 2);
pub const EXACT_INTERVAL: Field = (3273, 8);
pub const REVISION: Field = (3501, 1);
pub const FIXED_LENGTH: Field = (3503, 2);

pub fn set_fields(bytes: &mut [u8], fields: &[(Field, i64)]) {
    fields.iter().for_each(|&((byte, width), value)| put(bytes, byte, &value.to_be_bytes()[8 - width..]));
}

/// Reads a big-endian, signed field.
pub fn get_field(bytes: &[u8], (byte, width): Field) -> i64 {
    let field = &bytes[byte - 1..][..width];
    field[1..].iter().fold(i64::from(field[0] as i8), |value, &byte| value << 8 | i64::from(byte))
}

/// Builds a live trace at 4 ms whose samples count from 0.
pub fn build_trace(ns: usize, fields: &[(Field, i64)]) -> Vec<u8> {
    let mut trace = vec![0; 240];
    set_fields(&mut trace, &[(TRID, 1), (NS, ns as i64), (DT, 4000)]);
    set_fields(&mut trace, fields);
    trace.extend((0..ns).flat_map(|index| (index as f32).to_be_bytes()));
    trace
}

/// Builds a file of revision 1 with IEEE floats, and the sampling of its first trace.
pub fn build_file(traces: impl IntoIterator<Item = Vec<u8>>, fields: &[(Field, i64)]) -> Vec<u8> {
    let mut file = format!("{:3200}", "C 1 A TEST LINE").into_bytes();
    file.resize(FILE_HEADERS, 0);
    file.extend(traces.into_iter().flatten());
    let [ns, dt] = [NS, DT].map(|field| get_field(&file[FILE_HEADERS..], field));
    set_fields(&mut file, &[(FILE_NS, ns), (FILE_DT, dt), (FORMAT, 5), (REVISION, 1), (FIXED_LENGTH, 1)]);
    set_fields(&mut file, fields);
    file
}

/// The traces of a fixed-length file of floats.
pub fn split_traces(file: &[u8]) -> Vec<&[u8]> {
    file[FILE_HEADERS..].chunks(240 + 4 * usize::from(get_field(file, FILE_NS) as u16)).collect()
}

pub fn get_samples(trace: &[u8]) -> Vec<f32> {
    trace[240..].as_chunks().0.iter().map(|&bytes| f32::from_be_bytes(bytes)).collect()
}

/// Creates a sandbox in which the file `in` has `content`.
pub fn create_sandbox(content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", content);
    sandbox
}

/// Runs `pipeline` from `in` to `out.sgy`, and returns the latter.
#[track_caller]
pub fn run_to_segy(sandbox: &Sandbox, pipeline: &str) -> Vec<u8> {
    sandbox.run(0, &format!("su-parrun in out.sgy --force --program-order little '{pipeline}'")).succeeds();
    sandbox.bytes("out.sgy")
}

/// The rows that `su-info --csv` prints, without the heading.
#[track_caller]
pub fn read_csv(sandbox: &Sandbox, arguments: &str, keys: &str) -> Vec<String> {
    let text = sandbox.run(0, &format!("su-info {arguments} --csv {keys}")).succeeds().text();
    text.lines().skip(1).map(String::from).collect()
}

/// Installs `bin/NAME`, an external program that runs the built-in `stage`, taking its input for SU's.
pub fn install_program(sandbox: &Sandbox, name: &str, stage: &str) {
    std::fs::create_dir_all(sandbox.path("bin")).unwrap();
    sandbox.write(
        format!("bin/{name}"),
        format!("#!/bin/sh\nexec su-parrun -q - - '{stage}' --header-layout su\n"),
    );
    sandbox.run(0, &format!("chmod +x bin/{name}")).succeeds();
}
