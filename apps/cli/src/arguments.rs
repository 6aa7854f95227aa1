//! Reading a command line, the same way for every command.

use std::ffi::OsString;
use std::io::Write;

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, value_parser};

use crate::console::say;
use crate::exit;
use crate::manual::Manual;

/// Why a command line leads to no work.
#[derive(Debug)]
pub enum Refusal {
    /// The parser's own help, or its complaint.
    Parser(clap::Error),
    /// It asked for this text.
    Answer(Vec<u8>),
    /// Its words are understood, and make no sense together.
    Misuse(String),
}

impl From<clap::Error> for Refusal {
    fn from(error: clap::Error) -> Self {
        Self::Parser(error)
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Misuse(format!("{error:#}"))
    }
}

impl Refusal {
    /// Returns the exit code, after telling the user if this process `speaks`.
    pub fn deliver(&self, speaks: bool) -> u8 {
        let is_help = |error: &clap::Error| {
            !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        };
        let printed = match self {
            _ if !speaks => Ok(()),
            Self::Answer(text) => std::io::stdout().write_all(text),
            Self::Parser(error) if is_help(error) => error.print(),
            Self::Parser(error) => {
                let text = error.to_string();
                return misuse(text.strip_prefix("error: ").unwrap_or(&text).trim_end());
            }
            Self::Misuse(text) => return misuse(text),
        };
        match (self, printed) {
            (_, Err(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => exit::PIPE_CLOSED,
            (_, Err(error)) => {
                say(&format!("standard output: {error}"));
                exit::FAILED
            }
            (Self::Answer(_), _) => 0,
            (Self::Parser(error), _) if !error.use_stderr() => 0,
            _ => exit::MISUSED,
        }
    }
}

fn misuse(text: &str) -> u8 {
    say(text);
    exit::MISUSED
}

/// Matches `args` against a command's `interface`, with what all interfaces have.
pub fn read(interface: clap::Command, args: Vec<OsString>) -> Result<ArgMatches, Refusal> {
    let generate = Arg::new("generate")
        .long("generate")
        .value_name("WHAT")
        .value_parser(value_parser!(Manual))
        .exclusive(true)
        .help_heading(None)
        .help("Print the man page, or a shell's completions");
    // It is looked for alone, since an option that the environment sets would count against it.
    let asked = clap::Command::new("").arg(&generate).try_get_matches_from(&args).ok();
    let interface = interface
        .version(env!("CARGO_PKG_VERSION"))
        .long_version(crate::manual::long_version())
        .args_override_self(true)
        .arg_required_else_help(true)
        .arg(generate);
    match asked.and_then(|mut asked| asked.remove_one::<Manual>("generate")) {
        Some(manual) => Err(Refusal::Answer(manual.render(interface))),
        None => Ok(interface.try_get_matches_from(args)?),
    }
}
