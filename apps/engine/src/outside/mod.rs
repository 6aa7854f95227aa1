//! Stages that the user's own programs run, through pipes and without a shell.

mod arguments;
mod environment;
mod files;
mod guardian;
mod kernel;
mod process;
mod program;
mod scopes;
mod stderr;
mod terminal;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
pub use environment::broadcast_environment;
use libsu::operator::{Count, Effects, Numbering, Scope};
use libsu::{Kernel, KeySet, Operator};
pub use program::{Program, find, find_su_name, reads_raw_bytes};
use scopes::Mode;
pub use scopes::{Declaration, known_programs};
use stderr::StderrForwarder;

use crate::Context;
use crate::plan::{SideInputs, Step};

/// What all external programs of a pipeline share on one rank.
pub struct Runtime {
    pub environment: environment::Environment,
    pub side_inputs: Arc<SideInputs>,
}

/// One program, or several serial ones that pipes join.
struct Outside<'a> {
    context: &'a Context<'a>,
    runtime: Arc<Runtime>,
    programs: Vec<Program>,
    /// Whether output that is not traces goes to standard output.
    may_print: bool,
    /// The file that the first program reads in place of the traces that the step is given.
    stdin_path: Option<PathBuf>,
    stderr_forwarder: StderrForwarder,
}

/// The step that runs `programs`.
pub fn step<'a>(
    context: &'a Context<'a>,
    runtime: Arc<Runtime>,
    programs: Vec<Program>,
    stdin_path: Option<PathBuf>,
    may_print: bool,
) -> Result<Step<'a>> {
    let last = programs.last().expect("a step has a program");
    ensure!(
        may_print || !last.prints(),
        "{}: does not write traces. Make it the last stage, with - as OUT",
        last.name
    );
    for Program { name, reason, .. } in programs.iter().filter(|program| program.is_serial()) {
        context.notice(format!("{name} runs once over the whole stream: {reason}"));
    }
    programs.iter().filter_map(|program| program.warning.clone()).for_each(|warning| context.notice(warning));
    let label = Vec::from_iter(programs.iter().map(|program| program.name.as_str())).join(" | ");
    let (constants, task_bounds) = (programs[0].rule.constants.clone(), programs[0].rule.task_bounds.clone());
    let operator = Outside {
        context,
        runtime,
        programs,
        may_print,
        stdin_path,
        stderr_forwarder: StderrForwarder::default(),
    };
    Ok(Step { is_outside: true, constants, task_bounds, ..Step::new(&label, Arc::new(operator)) })
}

impl Operator for Outside<'_> {
    /// Nothing is assumed of what a program does to the traces that it is given.
    fn effects(&self) -> Effects {
        let rule = &self.programs[0].rule;
        let scope = match rule.mode {
            Mode::Trace => Scope::Trace,
            Mode::Gather(key) | Mode::Each(key) => Scope::Gather(key),
            Mode::Stream | Mode::Seek | Mode::Print => Scope::Stream,
        };
        let numbering =
            (!rule.numbers.is_empty()).then(|| Numbering { keys: rule.numbers.clone(), every: 1 });
        Effects {
            scope,
            count: if rule.keeps_count { Count::Same } else { Count::Any },
            reads: KeySet::ALL,
            writes: KeySet::ALL,
            numbering,
            ..Effects::default()
        }
    }

    fn kernel(&self) -> Box<dyn Kernel + '_> {
        Box::new(kernel::Feeder::new(self))
    }
}
