//! `su-rm`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Rm>()
}
