//! `su-plot`.

fn main() -> std::process::ExitCode {
    parsu::main::<parsu::commands::Plot>()
}
