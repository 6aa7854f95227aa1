//! Detecting a command that was typed into the shell of `srun --pty`.
//!
//! That shell is task 0 of a job step, so its commands inherit the step's PMI or PMIx variables. They cannot use them:
//! the step's other tasks have exited, and a task can initialise MPI only once.

use std::{env, fs, process};

/// The properties of a process that distinguish an interactive shell from a parallel task.
struct ProcessStatus {
    process_group: u32,
    has_terminal: bool,
    /// Whether it has an argument that is not an option, such as a script.
    has_operand: bool,
}

impl ProcessStatus {
    fn read(pid: u32) -> Option<Self> {
        let read_file =
            |name| Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned());
        let (stat, command) = (read_file("stat")?, read_file("cmdline")?);
        // After the program name: state, parent, process group, session and terminal.
        let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
        Some(Self {
            process_group: fields.get(2)?.parse().ok()?,
            has_terminal: *fields.get(4)? != "0",
            has_operand: command.split_terminator('\0').skip(1).any(|argument| !argument.starts_with('-')),
        })
    }
}

/// Whether the innermost job step of this process is a shell from `srun --pty`.
pub(crate) fn is_in_pty_shell() -> bool {
    let get_number = |name| env::var(name).ok()?.parse::<u32>().ok();
    if env::var_os("SLURM_PTY_PORT").is_none()
        || get_number("SLURM_PROCID").is_some_and(|task_id| task_id > 0)
    {
        return false;
    }
    let task = get_number("SLURM_TASK_PID").and_then(ProcessStatus::read);
    let (Some(task), Some(this_process)) = (task, ProcessStatus::read(process::id())) else { return true };
    // With `srun --pty COMMAND` or a wrapper script, all tasks run the command. A shell with job control would have
    // given it a process group of its own.
    let is_parallel_command = get_number("SLURM_STEP_NUM_TASKS").is_some_and(|task_count| task_count > 1)
        && task.has_operand
        && task.process_group == this_process.process_group;
    // A step that was started from the shell inherits `SLURM_PTY_PORT`, but not the terminal.
    task.has_terminal && !is_parallel_command
}

/// Whether the variable `name` is from the step of a `srun --pty` shell, and not from the step of this process, which
/// was started in that shell. Slurm ends `PMI_JOBID` and `PMIX_NAMESPACE` with the ID of the step that set them.
pub(crate) fn is_from_outer_step(name: &str) -> bool {
    let get_step_id = |name| env::var(name).ok()?.rsplit('.').next()?.parse::<u32>().ok();
    env::var_os("SLURM_PTY_PORT").is_some()
        && get_step_id(name)
            .zip(get_step_id("SLURM_STEP_ID"))
            .is_some_and(|(step_id, own_id)| step_id != own_id)
}
