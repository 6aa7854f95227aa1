//! Finding one of the user's programs, and what it needs.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, bail, ensure};
use libsu::pipeline::Command;
use libsu::{ByteOrder, Key, trace_bytes};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::environment::read_environment;
use super::files::ProgramFiles;
use super::process::command;
use super::scopes::{self, Declaration, Mode, Rule};
use crate::input::DirectoryRefresher;

/// A directory with at least this many of SU's programs is an SU installation.
const MIN_INSTALLED_PROGRAM_COUNT: usize = 40;

/// SU programs that write a trace with `tracl=1`, from nothing or from the trace that they are given.
const PROBES: [&[&str]; 5] = [
    &["sushw", "key=tracl", "a=1"],
    &["suplane", "ntr=2"],
    &["suchw", "key1=tracl", "a=1"],
    &["sustack"],
    &["suspike"],
];

/// A stage's program, as rank 0 found it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub path: OsString,
    pub args: Vec<String>,
    /// The byte order that it reads and writes.
    pub order: ByteOrder,
    pub rule: Rule,
    /// Why it runs once, if it does.
    pub reason: String,
    pub files: ProgramFiles,
    pub warning: Option<String>,
}

/// Where the program that a shell would run is, or else the one in SU's own folder.
pub fn find(name: &str) -> Option<PathBuf> {
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let folders = on_path.into_iter().chain(env::var_os("CWPROOT").map(|root| Path::new(&root).join("bin")));
    let candidates: Vec<PathBuf> =
        if name.contains('/') { vec![name.into()] } else { folders.map(|at| at.join(name)).collect() };
    let mut refresher = DirectoryRefresher::default();
    let mut refreshed = candidates.into_iter().inspect(|path| refresher.refresh_ancestors(path));
    std::path::absolute(refreshed.find(|path| is_executable(path))?).ok()
}

/// Returns the name under which the table of scopes and the built-in sort know `program`. A path has one only if
/// it leads into an SU installation, since any other file may be the user's own program of that name.
pub fn find_su_name(program: &str) -> Option<String> {
    if !program.contains('/') {
        return Some(program.into());
    }
    let is_in_installation = |path: &PathBuf| {
        let known_names: HashSet<&str> = scopes::known_programs().collect();
        let directory = path.parent().and_then(|directory| directory.canonicalize().ok());
        let su_directory =
            env::var_os("CWPROOT").and_then(|root| Path::new(&root).join("bin").canonicalize().ok());
        let entries = directory.iter().flat_map(|directory| directory.read_dir()).flatten().flatten();
        let installed =
            entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| known_names.contains(name)));
        (su_directory.is_some() && directory == su_directory)
            || installed.count() >= MIN_INSTALLED_PROGRAM_COUNT
    };
    let path = find(program)?;
    let su_path = [path.canonicalize().ok()?, path].into_iter().find(is_in_installation)?;
    su_path.file_name()?.to_str().map(String::from)
}

/// Whether the table of scopes says that `stage` reads something other than traces of floats.
pub fn reads_raw_bytes(stage: &Command) -> bool {
    let rule = find_su_name(&stage.program).and_then(|name| scopes::rule(&name, &Arguments::default()));
    rule.is_some_and(|(rule, _)| rule.requirements.reads_raw_bytes)
}

/// Returns the scope that the user declares for `program`. Its full path takes precedence over its base name.
fn find_declared_mode(program: &str, declarations: &[Declaration]) -> Result<Option<Mode>> {
    for name in [program, base_name(program)] {
        let mut modes =
            declarations.iter().filter(|declaration| declaration.program == name).map(|found| found.mode);
        match modes.next() {
            Some(mode) if modes.all(|other| other == mode) => return Ok(Some(mode)),
            Some(_) => bail!(
                "--scope gives {name} two different scopes. To run a program in two ways, name it by two paths \
                 and give each its own --scope"
            ),
            None => {}
        }
    }
    Ok(None)
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

impl Program {
    pub fn new(
        stage: &Command,
        path: OsString,
        declared: &[Declaration],
        order: Option<ByteOrder>,
    ) -> Result<Self> {
        let arguments = Arguments::read(&stage.args)?;
        let (name, mut args) = (stage.program.clone(), stage.args.clone());
        let (declared_mode, su_name) =
            (find_declared_mode(&name, declared)?, find_su_name(&name).unwrap_or_default());
        let (rule, mut reason) = match (declared_mode, scopes::rule(&su_name, &arguments)) {
            (Some(mode), known) => {
                let requirements = known.map(|(rule, _)| rule.requirements).unwrap_or_default();
                (Rule { requirements, ..mode.into() }, "--scope says so".into())
            }
            (_, Some((rule, "-"))) => (rule, "it needs that".into()),
            (_, Some((rule, "*"))) => (rule, "it has arguments".into()),
            (_, Some((rule, test))) => {
                (rule, format!("it needs that with {}=", test.split(['!', '=']).next().unwrap_or(test)))
            }
            (_, None) => (
                Rule::from(Mode::Stream),
                format!("its scope is not known. If it takes each trace alone, give --scope {name}=trace"),
            ),
        };
        match rule.suggested_scope.as_deref().and_then(|scope| scope.split_once(':')) {
            Some(("each", key)) => {
                reason += &format!(". To run it on each {key} gather, give --scope {name}=each:{key}")
            }
            Some((_, key)) => {
                reason += &format!(". If its input is sorted by {key}, give --scope {name}=gather:{key}")
            }
            None => {}
        }

        // A program that the table lets run in parallel writes no files.
        let is_read_only = declared_mode.is_none() && !rule.mode.is_serial();
        let files = ProgramFiles::find(base_name(&name), &args, &arguments, is_read_only)?;
        if rule.requirements.needs_private_directory {
            for arg in &mut args {
                if let Some(path) = arg.strip_prefix("par=").filter(|path| !path.is_empty()) {
                    *arg = format!("par={}", std::path::absolute(path)?.display());
                }
            }
        }
        if rule.requirements.needs_outpar && arguments.get("outpar").is_none() {
            args.push("outpar=/dev/stderr".into());
        }
        let warning = arguments.has_byte_order_mark.then(|| {
            format!("{name}: its par= file starts with a byte-order mark, so SU ignores the first parameter")
        });
        let order = order.or_else(|| order_of_su(path.as_ref())).unwrap_or(ByteOrder::NATIVE);
        Ok(Self { name, path, args, order, rule, reason, files, warning })
    }

    /// Whether the user could mean this program by `name`.
    pub fn is_called(&self, name: &str) -> bool {
        answers_to(&self.name, name)
    }

    pub fn is_serial(&self) -> bool {
        self.rule.mode.is_serial()
    }

    /// Whether it is known to write something other than traces.
    pub fn prints(&self) -> bool {
        self.rule.mode == Mode::Print
    }

    /// Whether its standard input must be a file.
    pub fn seeks(&self) -> bool {
        self.rule.mode == Mode::Seek
    }

    /// Makes it the reader of `writer`, which does not write traces, so that nothing can be cut between them.
    pub fn follow(&mut self, writer: &Self) {
        if !self.is_serial() {
            (self.rule, self.reason) = (Mode::Stream.into(), format!("it reads what {} writes", writer.name));
        }
    }

    /// Refuses a program that this host cannot run.
    pub fn check_here(&self) -> Result<()> {
        ensure!(is_executable(self.path.as_ref()), "{}: is not a program here", self.path.display());
        Ok(())
    }
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn answers_to(program: &str, name: &str) -> bool {
    program == name || base_name(program) == name
}

/// The byte order of the SU that `program` belongs to, or else of the one that is installed.
fn order_of_su(program: &Path) -> Option<ByteOrder> {
    let beside = PROBES.iter().map(|probe| (Some(program.with_file_name(probe[0])), &probe[1..]));
    let installed = PROBES.iter().map(|probe| (find(probe[0]), &probe[1..]));
    beside.chain(installed).find_map(|(path, args)| {
        // With 257 samples, the trace reads the same in both orders.
        let mut trace = vec![0; trace_bytes(257)];
        trace[Key::NS.offset..][..2].fill(1);
        let path = path.filter(|path| is_executable(path))?;
        let mut child = command(path.as_ref(), args, &read_environment())
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let _ = child.stdin.take()?.write_all(&trace);
        let output = child.wait_with_output().ok()?.stdout;
        let has_tracl_one =
            |order: &ByteOrder| order.header(&output).is_some_and(|header| header.get(Key::TRACL) == 1.0);
        [ByteOrder::Little, ByteOrder::Big].into_iter().find(has_tracl_one)
    })
}
