//! Classifies the existing files that a program's arguments name as inputs and outputs.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use crate::At;
use crate::input::DirectoryRefresher;
use crate::plan::list_candidate_paths;

/// Parameters that always name an input file.
const INPUT_PARAMETERS: [&str; 2] = ["par", "sufile"];

/// Parameters that name an output file in any program.
const OUTPUT_PARAMETERS: [&str; 9] =
    ["o", "out", "output", "outfile", "outfile1", "outpar", "outparfile", "voutfile", "jpfile"];

/// Further output parameters of individual programs. The empty name stands for a positional argument.
const PROGRAM_OUTPUT_PARAMETERS: [(&str, &[&str]); 13] = [
    ("segyhdrs", &["bfile", "hfile"]),
    ("segyread", &["bfile", "hfile", "xfile"]),
    ("segywrite", &["tape"]),
    ("subinbigcsv", &["qout"]),
    ("subincsv", &["wfile"]),
    ("subinqcsv", &["qout"]),
    ("suharlan", &["signal", "noise"]),
    ("surescsv", &["sout", "rout"]),
    ("suresstat", &["ssol", "rsol"]),
    ("sustrip", &["head"]),
    ("sutifowler", &["printfile"]),
    ("sutoolcsv", &["wfile"]),
    ("tee", &[""]),
];

/// The existing regular files that a program's arguments name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProgramFiles {
    pub inputs: Vec<OsString>,
    pub outputs: Vec<OsString>,
    /// Files that count as inputs once they are read: the program may instead write them.
    pub possible_inputs: Vec<OsString>,
}

impl ProgramFiles {
    /// Finds the files of `program_name`. If `is_read_only`, the program is known to write no file.
    pub fn find(
        program_name: &str,
        args: &[String],
        arguments: &Arguments,
        is_read_only: bool,
    ) -> Result<Self> {
        let own_outputs = PROGRAM_OUTPUT_PARAMETERS.iter().find(|(name, _)| *name == program_name);
        let is_output = |name: &str| {
            OUTPUT_PARAMETERS.contains(&name) || own_outputs.is_some_and(|(_, names)| names.contains(&name))
        };
        // The name of a value is the text before its `=`, or else a preceding option, as in `--output FILE`.
        let previous_args = [""].into_iter().chain(args.iter().map(String::as_str));
        let command_line = previous_args.zip(args).flat_map(|(previous, arg)| {
            let option =
                previous.strip_prefix('-').filter(|option| is_output(option.trim_start_matches('-')));
            [(option.unwrap_or_default(), arg.as_str())].into_iter().chain(arg.split_once('='))
        });

        let (mut files, mut refresher) = (Self::default(), DirectoryRefresher::default());
        for (name, value) in command_line.chain(arguments.iter()) {
            let name = name.trim_start_matches('-');
            let is_input = INPUT_PARAMETERS.contains(&name);
            for path in list_candidate_paths(value) {
                refresher.refresh_ancestors(path);
                let category = match path.is_file() {
                    false => continue,
                    true if is_output(name) => &mut files.outputs,
                    true if is_input || is_read_only => &mut files.inputs,
                    true => &mut files.possible_inputs,
                };
                category.push(path.into());
            }
            if is_input && !value.is_empty() && arguments.get(name) == Some(value) {
                access(Path::new(value), Access::READ_OK).map_err(std::io::Error::from).at(value)?;
            }
        }
        Ok(files)
    }
}
