//! `su-split`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Split>()
}
