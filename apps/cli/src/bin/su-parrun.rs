//! `su-parrun`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Parrun>()
}
