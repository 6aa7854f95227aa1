//! `su-launch`.

fn main() -> std::process::ExitCode {
    parsu::launch::main()
}
