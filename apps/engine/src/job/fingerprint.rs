//! The versions of a job's inputs: their fingerprint for `--resume`, and their verification before the commit.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::Job;
use crate::Context;
use crate::input::{Found, verify_input_unchanged};
use crate::plan::{Pipeline, Resolved, SideInputs};
use crate::transaction::Fingerprint;

/// Computes a named checksum of everything that determines the result of `job`. Each name fits the message
/// "NAME has changed". Returns `None` if the input is a pipe, since that job cannot be resumed.
pub fn compute_fingerprint(job: &Job, found: &Found, resolved: &Resolved) -> Option<Fingerprint> {
    let (Pipeline { commands, external, scopes, program_order, file, .. }, writing) =
        (&job.pipeline, &job.writing);
    let create_entry = |name: String, value: String| (name, crc_fast::crc64_nvme(value.as_bytes()));
    let options = (
        &job.reading,
        writing.parts,
        writing.key,
        writing.order,
        writing.ibm,
        &writing.store,
        writing.copies,
    );
    let pipeline_name = file.as_ref().map_or_else(String::new, |file| format!(" in {}", file.path.display()));
    let input_name = if found.stream.name.is_empty() { "survey" } else { &found.stream.name };
    let mut fingerprint = vec![
        create_entry("the release of parsu".into(), env!("CARGO_PKG_VERSION").into()),
        create_entry(format!("the input {input_name}"), found.identity.clone()),
        create_entry(
            format!("the pipeline{pipeline_name}"),
            format!("{commands:?} {external} {scopes:?} {program_order:?}"),
        ),
        create_entry("an option".into(), format!("{options:?}")),
    ];
    let trace_files = found.list_trace_files().map(|(path, version)| (path, version.compute_checksum()));
    // These count only once they have been read, which the attempt records.
    let possible_outputs =
        Vec::from_iter(resolved.side_inputs.list_possible_outputs().map(|(path, ..)| path));
    let side_inputs =
        resolved.side_inputs.list_checksums().filter(|(path, _)| !possible_outputs.contains(path));
    let files = trace_files.chain(side_inputs);
    fingerprint.extend(files.map(|(path, checksum)| (path.display().to_string(), checksum)));
    (!found.is_pipe).then_some(fingerprint)
}

/// A collective: fails if a trace file, a side input or a program has changed since the job found it.
/// Call it after the last read and before the commit, also if the output is a stream.
pub fn verify_inputs_unchanged(context: &Context, side_inputs: &SideInputs) -> Result<()> {
    side_inputs.verify_current(context)?;
    verify_input_unchanged(context)
}

/// Lists the path of every input: trace files, their directory or list, side inputs and programs.
pub fn list_input_paths(found: &Found, resolved: &Resolved) -> Vec<OsString> {
    let side_inputs = resolved.side_inputs.list_checksums().map(|(path, _)| path.into());
    found.paths.iter().cloned().chain(side_inputs).collect()
}

/// Lists the existing files that external programs are known to overwrite. None of them may be an input.
pub fn list_program_outputs<'a>(resolved: &'a Resolved) -> impl Iterator<Item = &'a Path> {
    resolved.program_outputs.iter().map(Path::new)
}
