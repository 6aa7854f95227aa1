//! Cutting a pipeline into phases, at the points where a stage's scope needs it.

mod deal;
mod files;
mod key_adapter;
mod keys;
mod read_monitor;
mod stages;
mod task_bounds;

use std::sync::Arc;

pub use deal::{Deal, Dealer};
pub use files::{SideInput, SideInputs, list_candidate_paths};
use libsu::operator::{Count, Effects, Scope};
use libsu::sort::{self, SortKey};
use libsu::{Key, KeySet, Operator};
pub use stages::{Pipeline, Resolved};
pub use task_bounds::{CorrelationWindow, TaskBounds};

/// One stage of a pipeline.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a pipeline has a handful")]
pub enum Stage<'a> {
    Sort(Vec<SortKey>),
    Step(Step<'a>),
}

/// A stage that an operator runs.
#[derive(Clone)]
pub struct Step<'a> {
    /// Its name in messages and plans.
    pub label: String,
    pub operator: Arc<dyn Operator + 'a>,
    pub effects: Effects,
    /// Whether it is one of the user's programs.
    pub is_outside: bool,
    /// Keys that it takes from its first trace. It may run in parallel only if all tasks agree in them.
    pub constants: Vec<Key>,
    /// The keys that it names in the bytes where SU and SEG-Y differ.
    pub keys: Vec<Key>,
    pub task_bounds: Option<TaskBounds>,
}

impl<'a> Step<'a> {
    pub fn new(label: &str, operator: Arc<dyn Operator + 'a>) -> Self {
        Self {
            label: label.into(),
            effects: operator.effects(),
            operator,
            is_outside: false,
            constants: Vec::new(),
            keys: Vec::new(),
            task_bounds: None,
        }
    }
}

/// What the last phase writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// A data set. If the number of its fragments matters, `is_divided`. With a key, gathers stay whole.
    Fragments { is_divided: bool, key: Option<Key> },
    /// One file that several ranks write, each at an offset that it must know beforehand.
    SharedFile,
    /// One file that one rank writes from front to back.
    File,
    /// Standard output, which cannot be taken back.
    Stream,
}

/// What a phase reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub is_pipe: bool,
    /// The first key that it is sorted by.
    pub sorted_by: Option<Key>,
}

/// Stages that run fused, in one pass over the data.
#[derive(Clone, Default)]
pub struct Phase<'a> {
    /// The order in which it reads its input, if that is not the input's own.
    pub sort: Option<Vec<SortKey>>,
    pub steps: Vec<Step<'a>>,
    /// The key whose gathers no task may cut.
    pub gather: Option<Key>,
    /// Whether it is one task.
    pub is_serial: bool,
    /// How many of the pipeline's stages it takes.
    pub stages: usize,
    /// Why another phase follows, unless this is the last.
    pub cut: Option<String>,
    count: Count,
    writes: KeySet,
}

impl<'a> Phase<'a> {
    /// The longest phase that `stages` begin with.
    pub fn first(stages: &[Stage<'a>], origin: Origin, sink: Sink) -> Self {
        let mut phase = Self::default();
        let taken = stages.iter().try_for_each(|stage| phase.take(stage, origin));
        phase.cut = taken.and_then(|()| phase.feed(sink, origin)).err();
        phase
    }

    /// What the phase after this one reads, as far as is known before this one has run.
    pub fn leaves(&self, origin: Origin) -> Origin {
        Origin { is_pipe: false, sorted_by: self.sorted_by(origin) }
    }

    /// Whether each task's output takes the places of its input, so that its offset is known beforehand.
    pub fn keeps_places(&self) -> bool {
        self.count == Count::Same && self.gather.is_none()
    }

    /// The stages by name.
    pub fn name(&self) -> String {
        let sort = self
            .sort
            .iter()
            .map(|keys| keys.iter().fold(sort::STAGE.into(), |text, key| format!("{text} {key}")));
        let names: Vec<String> = sort.chain(self.steps.iter().map(|step| step.label.clone())).collect();
        if names.is_empty() { "copy".into() } else { names.join(" | ") }
    }

    /// Adds a stage, or says why it must wait for the next phase.
    fn take(&mut self, stage: &Stage<'a>, origin: Origin) -> Result<(), String> {
        if self.is_serial {
            return Err("what follows a serial stage can run in parallel again".into());
        }
        match stage {
            Stage::Sort(keys) => self.take_sort(keys, origin)?,
            Stage::Step(step) => self.take_step(step, origin)?,
        }
        self.stages += 1;
        Ok(())
    }

    /// A sort comes first in its phase. Earlier steps stay in it only if they can as well run after the sort.
    fn take_sort(&mut self, keys: &[SortKey], origin: Origin) -> Result<(), String> {
        let (sorted, numbered) =
            (KeySet::of(keys.iter().map(|sort| sort.key)), KeySet::of([Key::TRACL, Key::TRACR]));
        let commutes = |Step { effects, task_bounds, .. }: &&Step| {
            (effects.scope, effects.count) == (Scope::Trace, Count::Same)
                && task_bounds.is_none()
                && !effects.writes.meets(sorted | numbered)
                && !effects.reads.meets(numbered)
        };
        if origin.is_pipe {
            return Err("susort reads its input twice, and a pipe can be read once".into());
        }
        if self.sort.is_some() {
            return Err("a second susort needs the whole result of the first".into());
        }
        if let Some(step) = self.steps.iter().find(|step| !commutes(step)) {
            return Err(format!("susort needs the whole result of {}", step.label));
        }
        self.sort = Some(keys.into());
        Ok(())
    }

    fn take_step(&mut self, step: &Step<'a>, origin: Origin) -> Result<(), String> {
        let (label, effects) = (&step.label, &step.effects);
        if origin.is_pipe && (step.is_outside || !matches!(effects.scope, Scope::Trace | Scope::Place)) {
            return Err(format!("{label} needs more at a time than the pipe gives"));
        }
        if !step.keys.is_empty() && self.steps.iter().any(|earlier| earlier.is_outside) {
            return Err(format!("{label} uses {}, which the programs before it may overwrite", step.keys[0]));
        }
        if !step.constants.is_empty() && self.count != Count::Same {
            return Err(format!(
                "{label} takes values from its first trace, and the stages before it decide which that is"
            ));
        }
        if step.task_bounds.is_some() && (origin.is_pipe || !self.steps.is_empty()) {
            return Err(format!("{label} needs traces beyond the bounds of a task"));
        }
        match effects.scope {
            Scope::Trace => {}
            Scope::Place if self.count == Count::Same => {}
            Scope::Place => {
                return Err(format!("{label} counts traces, and the stages before it change their number"));
            }
            Scope::Gather(key) => self.keep_whole(key, origin, label)?,
            Scope::Stream if self.steps.is_empty() => self.is_serial = true,
            Scope::Stream => return Err(format!("{label} must see the whole stream, in order")),
        }
        self.count = self.count.max(effects.count);
        self.writes = self.writes | effects.writes;
        self.steps.push(step.clone());
        Ok(())
    }

    /// Tasks are cut by the phase's input, so the gathers there must be the gathers that `who` gets.
    fn keep_whole(&mut self, key: Key, origin: Origin, who: &str) -> Result<(), String> {
        // Dropping the gather between two with the same key would join them, but in sorted traces there is none.
        let are_intact =
            self.count == Count::Same || (self.count == Count::Fewer && self.sorted_by(origin) == Some(key));
        if !are_intact || self.writes.has(key) || self.gather.is_some_and(|other| other != key) {
            return Err(format!("{who} needs whole {key} gathers, and the stages before it may change them"));
        }
        self.gather = Some(key);
        Ok(())
    }

    /// Makes this the last phase, or says why a copy must follow it.
    fn feed(&mut self, sink: Sink, origin: Origin) -> Result<(), String> {
        let is_one_lane = self.is_serial || origin.is_pipe;
        let has_constants = self.steps.iter().any(|step| !step.constants.is_empty());
        Err(match sink {
            Sink::Fragments { is_divided, key }
                if is_one_lane && (is_divided || key.is_some() || origin.is_pipe) =>
            {
                "fragments can be cut only when the number of traces is known"
            }
            Sink::Fragments { key: Some(key), .. } => return self.keep_whole(key, origin, "--key"),
            Sink::SharedFile if !is_one_lane && !self.keeps_places() => {
                "each rank must know where in the file its traces go"
            }
            Sink::Stream if has_constants => {
                "the tasks' first traces must be compared before anything is printed"
            }
            _ => return Ok(()),
        }
        .into())
    }

    fn sorted_by(&self, origin: Origin) -> Option<Key> {
        self.sort
            .as_ref()
            .map_or(origin.sorted_by, |keys| Some(keys[0].key))
            .filter(|&key| !self.writes.has(key))
    }
}

#[cfg(test)]
mod tests;
