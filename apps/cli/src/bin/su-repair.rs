//! `su-repair`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Repair>()
}
