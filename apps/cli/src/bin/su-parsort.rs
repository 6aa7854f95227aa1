//! `su-parsort`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Parsort>()
}
