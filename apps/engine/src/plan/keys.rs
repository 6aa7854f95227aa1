//! Tracking, from stage to stage, which header keys the traces have and how they are sorted.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use libsu::header::{HeaderLayout, SuKeys};
use libsu::operator::{Count, Scope};
use libsu::params::Params;
use libsu::segy::Sorting;
use libsu::{Key, KeySet, sort};

use super::key_adapter::{HeaderView, KeyAdapter};
use super::{Phase, Step};
use crate::stream::Content;
use crate::{Context, outside};

/// The keys among a stage's parameters that only one of the layouts has.
pub fn contested_keys(params: &Params) -> Vec<Key> {
    let named = params
        .settings()
        .iter()
        .flat_map(|setting| setting.value.split(','))
        .filter_map(|word| word.parse().ok());
    named.filter(|key: &Key| key.get_layout().is_some()).collect()
}

/// The properties of [`Content`] that a stage's view of the headers depends on.
#[derive(Clone, Copy)]
pub struct KeyState {
    pub layout: HeaderLayout,
    pub has_su_keys: bool,
    pub has_scaled_times: bool,
}

impl KeyState {
    fn from_content(content: &Content) -> Self {
        Self {
            layout: content.header_layout,
            has_su_keys: content.has_su_keys,
            has_scaled_times: content.may_have_scaled_times(),
        }
    }

    /// The state after `step`.
    fn advance(self, step: &Step) -> Self {
        let writes = step.effects.writes;
        if step.runs_program("segyclean") {
            return Self { layout: HeaderLayout::Su, has_su_keys: false, ..self };
        }
        if step.is_outside {
            return Self { has_su_keys: self.layout == HeaderLayout::Segy, ..self };
        }
        let has_scaled_times = self.has_scaled_times || writes.has(Key::DT) || writes.has(Key::DELRT);
        if self.layout == HeaderLayout::Segy {
            Self { has_su_keys: self.has_su_keys || step.assigns_su_keys(), has_scaled_times, ..self }
        } else if writes.list_exclusive_keys(HeaderLayout::Segy).is_empty() {
            Self { has_scaled_times, ..self }
        } else {
            Self { layout: HeaderLayout::Segy, has_su_keys: true, has_scaled_times }
        }
    }

    /// Fails unless `key` is in the header itself, where the sort and the division into gathers read it.
    fn require_inline_key(self, key: Key) -> Result<()> {
        ensure!(
            !self.has_su_keys || self.layout.has(key),
            "cannot sort or group by {key} where the traces also have SEG-Y's keys. Copy it to another key with suchw"
        );
        Ok(self.layout.require(key)?)
    }

    /// Fails if a built-in `step` names a key that the traces lack, or needs two keys in the same bytes at once.
    fn validate_step(self, step: &Step) -> Result<()> {
        for &key in step.keys.iter().filter(|&&key| !self.has_su_keys && step.reads_key(key)) {
            self.layout.require(key)?;
        }
        if let Scope::Gather(key) = step.effects.scope {
            self.require_inline_key(key)?;
        }
        for keys in [step.effects.reads, step.effects.writes] {
            for su_key in keys.list_exclusive_keys(HeaderLayout::Su) {
                if let Some(segy_key) = keys
                    .list_exclusive_keys(HeaderLayout::Segy)
                    .iter()
                    .find(|key| key.offset == su_key.offset)
                {
                    bail!("{su_key} and {segy_key} share their header bytes. Use a separate stage for each");
                }
            }
        }
        Ok(())
    }
}

impl Step<'_> {
    /// The base names of its programs.
    fn list_programs(&self) -> impl Iterator<Item = &str> {
        self.label.split(" | ").filter_map(|program| program.rsplit('/').next())
    }

    fn runs_program(&self, name: &str) -> bool {
        self.list_programs().any(|program| program == name)
    }

    fn reads_key(&self, key: Key) -> bool {
        key.get_layout().is_some_and(|layout| self.effects.reads.list_exclusive_keys(layout).contains(&key))
    }

    fn assigns_su_keys(&self) -> bool {
        self.effects
            .writes
            .list_exclusive_keys(HeaderLayout::Su)
            .into_iter()
            .any(|key| !self.effects.keeps_zero.has(key))
    }

    /// What it must be shown of headers that go from the state `input` to `output`, if not the headers as they are.
    fn choose_view(&self, input: KeyState, output: KeyState) -> Option<HeaderView> {
        // SU's own SEG-Y writer takes bytes 181-240 as they are.
        if self.runs_program("segyclean") || self.runs_program("segywrite") {
            return input.has_su_keys.then_some(HeaderView::Unchanged);
        }
        if self.is_outside {
            let is_su_name =
                |name: &str| name.starts_with("su") && outside::known_programs().any(|known| known == name);
            let (is_su_program, keeps_trace_count) =
                (self.list_programs().any(is_su_name), self.effects.count == Count::Same);
            return input
                .has_scaled_times
                .then_some(HeaderView::Program { is_su_program, keeps_trace_count });
        }
        let list_keys = |layout| {
            [self.effects.reads, self.effects.writes].map(|keys: KeySet| keys.list_exclusive_keys(layout))
        };
        let ([su_reads, su_writes], [segy_reads, segy_writes]) =
            (list_keys(HeaderLayout::Su), list_keys(HeaderLayout::Segy));
        let su_keys = [su_reads, su_writes.clone()].concat();
        (output.layout == HeaderLayout::Segy && (output.has_su_keys || !su_keys.is_empty())).then(|| {
            HeaderView::Operator {
                read_mask: SuKeys::create_mask(&su_keys, &segy_reads),
                write_mask: SuKeys::create_mask(&su_writes, &[]),
                restore_mask: SuKeys::create_mask(&su_keys, &segy_writes),
                assigns_su_keys: self.assigns_su_keys(),
            }
        })
    }

    /// The sorting of its output, if its input has `sorting`.
    fn derive_sorting(&self, sorting: Sorting) -> Sorting {
        const BIN_KEYS: [Key; 5] = [Key::CDP, Key::ILINE, Key::XLINE, Key::CDPX, Key::CDPY];
        let (scope, writes) = (self.effects.scope, self.effects.writes);
        if self.runs_program("sustack") {
            let is_by_bin = if let Scope::Gather(key) = scope {
                BIN_KEYS.contains(&key)
            } else {
                self.effects.reads.has(Key::CDP)
            };
            return if is_by_bin { Sorting::STACKED } else { Sorting::default() };
        }
        let keeps_ensembles = match scope {
            _ if self.effects.count != Count::Any => true,
            Scope::Gather(key) => sorting.key == Some(key),
            _ => scope != Scope::Stream,
        };
        let changes_key =
            !self.is_outside && !sorting.is_independent_of_key() && writes.meets(KeySet::of(sorting.key));
        if keeps_ensembles && !changes_key { sorting } else { Sorting::default() }
    }
}

impl<'a> Phase<'a> {
    /// Returns what the phase makes of traces like `input`. Fails if it uses a key that they lack at that point.
    pub fn derive_content(&self, input: Content) -> Result<Content> {
        let mut state = KeyState::from_content(&input);
        self.sort
            .iter()
            .flatten()
            .try_for_each(|sort| state.require_inline_key(sort.key))
            .context(sort::STAGE)?;
        self.gather.iter().try_for_each(|&key| state.require_inline_key(key))?;
        let mut sorting = match &self.sort {
            Some(keys) if input.get_sorting() != Sorting::STACKED => Sorting::from_key(keys[0].key),
            _ => input.get_sorting(),
        };
        for step in &self.steps {
            if !step.is_outside {
                state.validate_step(step).with_context(|| step.label.clone())?;
            }
            (state, sorting) = (state.advance(step), step.derive_sorting(sorting));
        }
        let regroups = self.sort.is_some() || self.count != Count::Same || sorting != input.get_sorting();
        Ok(Content {
            header_layout: state.layout,
            has_su_keys: state.has_su_keys,
            has_scaled_times: state.has_scaled_times,
            is_regrouped: input.segy.is_some() && (input.is_regrouped || regroups),
            sorting: Some(sorting),
            ..input
        })
    }

    /// Wraps each step that cannot run directly on the headers of traces like `content`.
    #[must_use]
    pub fn adapt_to_keys(mut self, context: &'a Context<'a>, content: &Content) -> Self {
        let mut input = KeyState::from_content(content);
        for step in &mut self.steps {
            let output = input.advance(step);
            if let Some(view) = step.choose_view(input, output) {
                if input.layout == HeaderLayout::Segy && !input.has_su_keys {
                    // SU's keys are zero in every trace, and their bytes hold SEG-Y's.
                    step.constants.retain(|key| key.get_layout() != Some(HeaderLayout::Su));
                }
                let can_select = step.keys.iter().all(|&key| input.layout.has(key));
                let (inner, label) = (step.operator.clone(), step.label.clone());
                step.operator =
                    Arc::new(KeyAdapter { context, inner, label, view, input, output, can_select });
            }
            input = output;
        }
        self
    }
}
