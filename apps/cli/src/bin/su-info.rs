//! `su-info`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Info>()
}
