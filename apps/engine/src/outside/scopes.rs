//! How each program may be run in parallel: the table in `scopes.tsv`, and what the user declares.

use std::str::FromStr;

use anyhow::{Context as _, Error, Result, bail};
use libsu::Key;
use libsu::header::Kind;
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use crate::plan::{CorrelationWindow, TaskBounds};

const TABLE: &str = include_str!("scopes.tsv");

/// What one run of a program may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Any consecutive traces.
    Trace,
    /// Any consecutive whole gathers.
    Gather(Key),
    /// Exactly one gather.
    Each(Key),
    /// The whole stream.
    Stream,
    /// The whole stream, in a file in which it can seek.
    Seek,
    /// The whole stream, and what it writes is not traces.
    Print,
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            ("trace", "") => Self::Trace,
            ("stream", "") => Self::Stream,
            ("seek", "") => Self::Seek,
            ("print", "") => Self::Print,
            ("gather", key) if !key.is_empty() => Self::Gather(key.parse()?),
            ("each", key) if !key.is_empty() => Self::Each(key.parse()?),
            _ => bail!("a scope is trace, gather:KEY, each:KEY, stream, seek or print"),
        })
    }
}

/// The user's word for a program's scope: `PROGRAM=SCOPE`.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub(crate) program: String,
    pub(crate) mode: Mode,
}

impl FromStr for Declaration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (program, scope) =
            text.rsplit_once('=').context("write it as PROGRAM=SCOPE, such as sudipfilt=each:fldr")?;
        Ok(Self { program: program.into(), mode: scope.parse()? })
    }
}

/// How a program with certain parameters may be run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub mode: Mode,
    /// Whether it writes one trace for each that it reads.
    pub keeps_count: bool,
    /// The keys that it takes from its first trace and applies to all.
    pub constants: Vec<Key>,
    /// The keys in which it counts its output from 1.
    pub numbers: Vec<Key>,
    pub task_bounds: Option<TaskBounds>,
    pub requirements: Requirements,
    /// For a program that runs once, the scope that users usually intend.
    pub suggested_scope: Option<String>,
}

/// What a program requires of its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirements {
    /// Its standard output must be a terminal.
    pub needs_terminal: bool,
    /// Its `outpar=` defaults to `/dev/tty`, which a job does not have.
    pub needs_outpar: bool,
    /// It names temporary files in its working directory by its process id, which hosts have in common.
    pub needs_private_directory: bool,
    /// Its input is not traces of floats.
    pub reads_raw_bytes: bool,
}

impl From<Mode> for Rule {
    fn from(mode: Mode) -> Self {
        Self {
            mode,
            keeps_count: false,
            constants: Vec::new(),
            numbers: Vec::new(),
            task_bounds: None,
            requirements: Requirements::default(),
            suggested_scope: None,
        }
    }
}

impl Mode {
    pub fn is_serial(self) -> bool {
        matches!(self, Self::Stream | Self::Seek | Self::Print)
    }
}

/// Lists the rows of the table, one for each program that a line names.
fn rows() -> impl Iterator<Item = [&'static str; 7]> {
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(|line| {
        let mut columns = line.split('\t');
        let mut row: [&str; 7] = std::array::from_fn(|_| columns.next().unwrap_or("-"));
        row[0].split(' ').map(move |program| {
            row[0] = program;
            row
        })
    })
}

/// The programs in the table.
pub fn known_programs<'a>() -> impl Iterator<Item = &'a str> {
    rows().map(|row| -> &str { row[0] }).filter(|&program| program != "*")
}

/// The table's rule for `program`, and the test that chose it. None if it is not in the table.
pub fn rule(program: &str, arguments: &Arguments) -> Option<(Rule, &'static str)> {
    let first_fit = |program: &str| {
        rows().filter(|row| row[0] == program).find_map(|row| {
            let test = row[1].split(' ').find(|test| arguments.meet(test))?;
            Some((read_row(row, arguments).unwrap_or(Mode::Stream.into()), test))
        })
    };
    let own = first_fit(program)?;
    first_fit("*").filter(|_| !own.0.mode.is_serial()).or(Some(own))
}

/// Returns `None` if a parameter that the row depends on has a value that only the program can interpret.
fn read_row(
    [_, _, scope, count, constants, numbers, options]: [&str; 7],
    arguments: &Arguments,
) -> Option<Rule> {
    let mode = match scope.strip_prefix("gather:").and_then(|key| key.split_once('=')) {
        // Programs round a float key each in their own way.
        Some((parameter, default)) => Mode::Gather(
            arguments
                .get(parameter)
                .unwrap_or(default)
                .parse()
                .ok()
                .filter(|key: &Key| key.kind != Kind::F32)?,
        ),
        None => scope.parse().expect("the table's scopes are valid"),
    };
    let parse_keys = |list: &str| {
        let names = list.split(' ').filter(|&name| name != "-");
        names.map(|name| name.parse().expect("the table's keys are valid")).collect()
    };
    let (constants, numbers) = (parse_keys(constants), parse_keys(numbers));
    let mut rule = Rule { keeps_count: count == "same", constants, numbers, ..mode.into() };
    for option in options.split(' ').filter(|&option| option != "-") {
        match option.split_once('=').unwrap_or((option, "")) {
            ("terminal", _) => rule.requirements.needs_terminal = true,
            ("outpar", _) => rule.requirements.needs_outpar = true,
            ("directory", _) => rule.requirements.needs_private_directory = true,
            ("raw", _) => rule.requirements.reads_raw_bytes = true,
            ("suggest", scope) => rule.suggested_scope = Some(scope.into()),
            (name, value) => rule.task_bounds = Some(parse_task_bounds(name, value, arguments)?),
        }
    }
    Some(rule)
}

fn parse_task_bounds(option: &str, value: &str, arguments: &Arguments) -> Option<TaskBounds> {
    let parse_count = || value.parse().expect("the table's counts are valid");
    let count_other_weights =
        || arguments.get("mix").map_or_else(parse_count, |list| list.matches(',').count() as u64);
    let parse_integer = |name| arguments.get(name)?.parse::<i32>().ok();
    let parse_time = |name| arguments.get(name).map(str::parse::<f64>).transpose().ok();
    Some(match option {
        "aligned" => TaskBounds::Aligned(parse_count()),
        "preceding" => TaskBounds::PrecedingTraces(parse_count()),
        "mix" => TaskBounds::PrecedingTraces(count_other_weights()),
        "livemix" => TaskBounds::PrecedingLiveTraces {
            trace_count: count_other_weights(),
            window: CorrelationWindow {
                min_time: parse_time("mincorr")?,
                max_time: parse_time("maxcorr")?,
                starts_at_zero: true,
            },
        },
        "following" => TaskBounds::FollowingTrace,
        "noffmix" => TaskBounds::OffsetGroups {
            gather_count: parse_integer("noffmix").filter(|&count| count > 0)? as u64,
            cdp_range: parse_integer("cdpmin")?..=parse_integer("cdpmax")?,
        },
        _ => unreachable!("the table has the unknown option {option}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(stage: &str) -> Mode {
        let words = Vec::from_iter(stage.split(' '));
        rule(words[0], &Arguments::new("", &words[1..])).unwrap().0.mode
    }

    #[test]
    fn every_row_parses_and_every_program_has_a_row_without_a_condition() {
        for row in rows() {
            let rule = read_row(row, &Arguments::new("noffmix=2 cdpmin=1 cdpmax=9", &[""; 0])).unwrap();
            assert!(
                !rule.mode.is_serial() || (row[3..6] == ["-"; 3] && rule.task_bounds.is_none()),
                "{row:?}"
            );
            assert!(rule.suggested_scope.is_none_or(|scope| scope.parse::<Mode>().is_ok()), "{row:?}");
        }
        for program in known_programs() {
            assert!(rule(program, &Arguments::default()).is_some(), "{program}");
        }
    }

    #[test]
    fn parameters_change_a_scope() {
        assert_eq!(["sugain panel=0", "sugain panel=1"].map(mode), [Mode::Trace, Mode::Stream]);
        assert_eq!(["sustack", "sustack key=ep"].map(mode), [Key::CDP, Key::EP].map(Mode::Gather));
        assert_eq!(
            ["cat", "cat more.su", "sustack key=d2"].map(mode),
            [Mode::Trace, Mode::Stream, Mode::Stream]
        );
    }

    #[test]
    fn a_program_that_reports_runs_once() {
        assert_eq!(["suwind verbose=0", "suwind verbose=1"].map(mode), [Mode::Trace, Mode::Stream]);
        assert_eq!(["supef outpar=w", "sustrip outpar=w"].map(mode), [Mode::Stream, Mode::Print]);
    }
}
