//! `su-synth`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Synth>()
}
