//! Passing a command's arguments through a launcher unchanged.
//!
//! Launchers interpret the arguments after the program name: `:` starts another program, and Open MPI also looks for
//! its own options there. So `su-launch` encodes every argument, and each rank decodes them.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};

/// The first argument, if the others are encoded.
const MARKER: &str = "parsu-encoded-arguments:1";
/// Starts each encoded argument, so that none is empty.
const PREFIX: &str = "_";

/// Encodes all of `command` but the program name.
pub(super) fn encode_arguments(command: &[OsString]) -> Vec<OsString> {
    let encode_argument = |argument: &OsString| {
        format!("{PREFIX}{}", percent_encode(argument.as_bytes(), NON_ALPHANUMERIC)).into()
    };
    [command[0].clone(), MARKER.into()].into_iter().chain(command[1..].iter().map(encode_argument)).collect()
}

fn decode_arguments(mut arguments: impl Iterator<Item = OsString>) -> Option<Vec<OsString>> {
    arguments.next().filter(|first| first == MARKER)?;
    let decode_argument = |argument: OsString| {
        Some(OsString::from_vec(
            percent_decode(argument.as_bytes().strip_prefix(PREFIX.as_bytes())?).collect(),
        ))
    };
    arguments.map(decode_argument).collect()
}

/// If this process has encoded arguments, executes it again with the decoded ones, which `ps` then shows too.
pub(crate) fn exec_with_decoded_arguments() -> io::Result<()> {
    let mut arguments = env::args_os();
    let (Some(program), Some(decoded)) = (arguments.next(), decode_arguments(arguments)) else {
        return Ok(());
    };
    Err(Command::new(env::current_exe()?).arg0(program).args(decoded).exec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_and_no_launcher_syntax_remains() {
        let mut command = ["su-info", ":", "", "--mca", "%41", "\"a b\""].map(OsString::from).to_vec();
        command.push(OsString::from_vec((1..=255).collect()));
        let encoded = encode_arguments(&command);
        for argument in &encoded[2..] {
            let is_inert = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%".contains(byte);
            assert!(!argument.is_empty() && argument.as_bytes().iter().all(is_inert), "{argument:?}");
        }
        assert_eq!(decode_arguments(encoded.into_iter().skip(1)).unwrap(), command[1..]);
        assert_eq!(decode_arguments(command.into_iter().skip(1)), None);
    }
}
