//! `su-join`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Join>()
}
