//! From the commands of a pipeline to stages that can run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use libsu::operator::Scope;
use libsu::ops::{BUILT_IN, Description};
use libsu::params::Params;
use libsu::pipeline::Command;
use libsu::synth::Survey;
use libsu::{ByteOrder, sort, spelling};

use super::files::require_side_input;
use super::{SideInput, SideInputs, Stage, Step, TaskBounds, list_candidate_paths};
use crate::input::DirectoryRefresher;
use crate::outside::{self, Declaration, Program, Runtime};
use crate::{At, Context, Input};

/// A pipeline as the user gave it.
#[derive(Clone, Default)]
pub struct Pipeline {
    /// Its programs, in order.
    pub commands: Vec<Command>,
    /// The file that `commands` were read from.
    pub file: Option<SideInput>,
    /// The file that the first program reads as it is, in place of the job's input.
    pub raw_input: Option<SideInput>,
    /// Operators of the calling program's own, which stages may name like those that are built in.
    pub operators: Vec<Description>,
    /// Whether the user's programs run every stage but the sort.
    pub external: bool,
    /// Scopes that the user declares for programs.
    pub scopes: Vec<Declaration>,
    /// The byte order that the user's programs speak. By default their SU is asked.
    pub program_order: Option<ByteOrder>,
}

/// A pipeline that is ready to run.
pub struct Resolved<'a> {
    pub stages: Vec<Stage<'a>>,
    /// The files and programs that it reads.
    pub side_inputs: Arc<SideInputs>,
    /// The existing files that its external programs overwrite.
    pub program_outputs: Vec<OsString>,
    /// The files that it writes on the side.
    pub side_files: Vec<PathBuf>,
    /// Whether its last stage may print text in place of traces.
    pub may_print: bool,
}

/// Records the version of the file that the last `par=` of `args` names.
fn find_parameter_file(args: &[String], refresher: &mut DirectoryRefresher) -> Option<SideInput> {
    let path = args.iter().filter_map(|arg| arg.strip_prefix("par=")).rfind(|path| !path.is_empty())?;
    SideInput::find(path.as_ref(), refresher)
}

/// A stage, before neighbouring serial programs are joined.
enum Draft<'a> {
    Ready(Stage<'a>),
    Outside(Program),
}

impl Pipeline {
    /// Reads the commands in the file at `path`, which becomes an input of the job.
    pub fn read_file(path: &Path) -> Result<Self> {
        let file = SideInput::find(path, &mut DirectoryRefresher::default());
        Ok(Self { commands: libsu::pipeline::read(path)?, file, ..Self::default() })
    }

    /// Makes the file `input` the standard input of the first program, if that reads packed traces or other raw
    /// bytes. Returns the job's input, which is then a single trace that only starts the program.
    pub fn redirect_raw_input(&mut self, input: Input) -> Input {
        if let (Input::Path(path), Some(first)) = (&input, self.commands.first())
            && outside::reads_raw_bytes(first)
            && !self.scopes.iter().any(|scope| first.program.ends_with(&scope.program))
        {
            self.raw_input = SideInput::find(path, &mut DirectoryRefresher::default());
        }
        let placeholder = Survey { shots: 1, channels: 1, ns: 1, ..Survey::default() };
        if self.raw_input.is_some() { Input::Synthetic(placeholder) } else { input }
    }

    /// A collective: checks every stage, on every rank. `to_stream` says that the output is standard output.
    pub(crate) fn resolve<'a>(&self, context: &'a Context<'a>, to_stream: bool) -> Result<Resolved<'a>> {
        let (mut drafts, mut files, mut side_files) =
            (Vec::new(), Vec::from_iter(self.file.iter().chain(&self.raw_input).cloned()), Vec::new());
        if context.world.decide(|| Ok(format!("{:?}", self.commands)))? != format!("{:?}", self.commands) {
            let path = self.file.as_ref().map_or(Path::new("the pipeline"), |file| &file.path);
            bail!(
                "{}: differs between rank 0 and {}. It has changed, or is not shared",
                path.display(),
                context.host()
            );
        }
        // Rank 0 goes first, so that a fault that every rank would find is not blamed on some host.
        let draft = |files: &mut Vec<SideInput>| -> Result<Vec<Option<Stage<'a>>>> {
            self.commands
                .iter()
                .map(|command| self.built_in(context, command, files).at(&command.program))
                .collect()
        };
        let mut on_root = None;
        context.world.decide(|| draft(&mut files).map(|stages| on_root = Some(stages)))?;
        let on_this_host = || format!("on {}", context.host());
        let built_in = on_root.map_or_else(|| draft(&mut files).with_context(on_this_host), Ok)?;

        let (mut program_outputs, mut refresher) = (Vec::new(), DirectoryRefresher::default());
        for (command, stage) in self.commands.iter().zip(built_in) {
            drafts.push(match stage {
                Some(stage) => Draft::Ready(stage),
                None => {
                    // The file determines the program's scope, so its version is recorded before it is read.
                    files.extend(find_parameter_file(&command.args, &mut refresher));
                    let program: Program = context.world.decide(|| self.outside(command))?;
                    refresher.refresh_ancestors(program.path.as_ref());
                    program.check_here().with_context(on_this_host)?;
                    let inputs = program.files.inputs.iter().chain([&program.path]).map(|path| (path, false));
                    for (path, may_be_output) in
                        inputs.chain(program.files.possible_inputs.iter().map(|path| (path, true)))
                    {
                        let mut file = require_side_input(context, path.as_ref(), &mut refresher)?;
                        file.may_be_output = may_be_output;
                        files.push(file);
                    }
                    program_outputs.extend(program.files.outputs.iter().cloned());
                    Draft::Outside(program)
                }
            });
        }
        for Declaration { program, .. } in &self.scopes {
            let runs = |draft: &Draft| matches!(draft, Draft::Outside(found) if found.is_called(program));
            ensure!(
                drafts.iter().any(runs),
                "--scope {program}: the pipeline runs no outside program of that name"
            );
        }

        let side_inputs = Arc::new(SideInputs::new(context, files)?);
        let has_programs = drafts.iter().any(|draft| matches!(draft, Draft::Outside(_)));
        let environment =
            if has_programs { outside::broadcast_environment(context)? } else { Default::default() };
        let runtime = Arc::new(Runtime { environment, side_inputs: side_inputs.clone() });
        let (stages, may_print) = self.assemble(context, drafts, &runtime, to_stream)?;
        for stage in &stages {
            if let Stage::Step(step) = stage {
                side_files.extend(step.effects.writes_files.iter().map(|file| file.get_target().to_owned()));
            }
        }
        Ok(Resolved { stages, side_inputs, program_outputs, side_files, may_print })
    }

    fn known(&self) -> impl Iterator<Item = &Description> {
        self.operators.iter().chain(BUILT_IN)
    }

    /// The stage for `command`, unless one of the user's programs is to run it.
    fn built_in<'a>(
        &self,
        context: &Context,
        command: &Command,
        files: &mut Vec<SideInput>,
    ) -> Result<Option<Stage<'a>>> {
        let Command { program, args } = command;
        if program.ends_with(sort::STAGE)
            && outside::find_su_name(program).is_some_and(|name| name == sort::STAGE)
        {
            return Ok(Some(Stage::Sort(sort::parse_keys(args)?)));
        }
        let description = self.known().find(|description| description.name == program);
        let Some(description) = description.filter(|_| !self.external) else { return Ok(None) };

        // Versions are recorded before the files are read, so that a change in between is detected.
        let mut refresher = DirectoryRefresher::default();
        files.extend(find_parameter_file(args, &mut refresher));
        let params = Params::parse(args)?;
        let candidates: BTreeSet<&Path> =
            params.settings().iter().flat_map(|setting| list_candidate_paths(&setting.value)).collect();
        let named_files =
            Vec::from_iter(candidates.into_iter().filter_map(|path| SideInput::find(path, &mut refresher)));
        let others = params.check_names(&description.names())?;
        let operator = match (description.build)(&params) {
            Err(libsu::Error::NotBuiltIn(name)) if !context.is_root() || outside::find(program).is_some() => {
                context.notice(format!("{program}: your own program runs, since {name}= is not built in"));
                return Ok(None);
            }
            Err(error @ libsu::Error::NotBuiltIn(_)) => {
                return Err(anyhow!("{error}, and SU's own program is not on PATH"));
            }
            built => built?,
        };
        params.warnings().into_iter().for_each(|warning| context.notice(format!("{program}: {warning}")));
        if let Some(file) = params.file() {
            let is_ours = |name: &String| self.commands.iter().any(|other| self.takes(other, name, file));
            let unused: Vec<String> =
                others.into_iter().filter(|name| !is_ours(name)).map(|name| name + "=").collect();
            if !unused.is_empty() {
                context.notice(format!("{}: no built-in stage uses {}", file.display(), unused.join(" ")));
            }
        }
        let mut step =
            Step { keys: super::keys::contested_keys(&params), ..Step::new(program, Arc::from(operator)) };
        if program == "supef"
            && step.effects.writes_files.is_empty()
            && self.operators.iter().all(|own| own.name != program)
            && let Some(bounds) = TaskBounds::find_for_builtin_supef(&params)?
        {
            (step.effects.scope, step.task_bounds) = (Scope::Trace, Some(bounds));
        }
        for path in &step.effects.reads_files {
            let named_file = named_files.iter().find(|file| file.path == *path).cloned();
            files.extend(named_file.or_else(|| SideInput::find(path, &mut refresher)));
        }
        Ok(Some(Stage::Step(step)))
    }

    /// Whether `command` is a built-in stage that takes the parameter `name` from `file`.
    fn takes(&self, command: &Command, name: &str, file: &Path) -> bool {
        command.args.iter().any(|arg| arg.strip_prefix("par=").is_some_and(|named| Path::new(named) == file))
            && self
                .known()
                .any(|description| description.name == command.program && description.names().contains(&name))
    }

    fn outside(&self, command: &Command) -> Result<Program> {
        let name = &command.program;
        let path: OsString = outside::find(name).map(PathBuf::into_os_string).ok_or_else(|| {
            let known = self
                .known()
                .map(|description| description.name)
                .chain([sort::STAGE])
                .chain(outside::known_programs());
            let hint = Some(spelling::hint(name, known)).filter(|hint| !hint.ends_with(&format!(" {name}?")));
            let is_not = if self.external { "" } else { "is not built in, and " };
            anyhow!(
                "unknown program {name}: it {is_not}is not on PATH or in CWPROOT/bin{}",
                hint.unwrap_or_default()
            )
        })?;
        Program::new(command, path, &self.scopes, self.program_order).at(name)
    }

    /// Joins neighbouring serial programs by plain pipes, and follows each stage with the numbering it asks for.
    /// Also says whether the last stage may print text.
    fn assemble<'a>(
        &self,
        context: &'a Context<'a>,
        drafts: Vec<Draft<'a>>,
        runtime: &Arc<Runtime>,
        to_stream: bool,
    ) -> Result<(Vec<Stage<'a>>, bool)> {
        let (mut stages, mut drafts, mut may_print) = (Vec::new(), drafts.into_iter().peekable(), false);
        while let Some(draft) = drafts.next() {
            let step = match draft {
                Draft::Ready(Stage::Step(step)) => step,
                Draft::Ready(sort) => {
                    stages.push(sort);
                    continue;
                }
                Draft::Outside(first) => {
                    let mut programs = vec![first];
                    while let Some(last) = programs.last().filter(|last| last.is_serial())
                        && let Some(Draft::Outside(mut next)) = drafts.next_if(
                            |draft| matches!(draft, Draft::Outside(next) if last.prints() || (next.is_serial() && !next.seeks())),
                        )
                    {
                        next.follow(last);
                        programs.push(next);
                    }
                    may_print = to_stream && drafts.peek().is_none() && programs[0].is_serial();
                    let stdin_path =
                        self.raw_input.as_ref().filter(|_| stages.is_empty()).map(|file| file.path.clone());
                    outside::step(context, runtime.clone(), programs, stdin_path, may_print)?
                }
            };
            if step.effects.scope == Scope::Stream && !step.is_outside {
                context.notice(format!(
                    "{} runs once over the whole stream, as its parameters need",
                    step.label
                ));
            }
            let numbering =
                step.effects.numbering.clone().map(|numbering| Step::new("numbering", Arc::new(numbering)));
            stages.extend([step].into_iter().chain(numbering).map(Stage::Step));
        }
        Ok((stages, may_print))
    }
}
