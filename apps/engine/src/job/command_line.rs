//! The command that is running, for a data set's history and for hints.

/// This process's command, as a user would type it.
pub fn command_line() -> String {
    let mut words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    words.retain(|word| !word.starts_with("--supervised=") && !word.starts_with("--full="));
    if let Some(program) = words.first_mut() {
        let name = program.rsplit('/').next().unwrap_or_default().to_owned();
        if crate::outside::find(&name).is_some() {
            *program = name;
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
