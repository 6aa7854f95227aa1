//! Forwards the standard error of parallel runs, which mostly repeat each other.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::Context;

/// The most distinct lines that one rank forwards for one stage.
const MAX_LINE_COUNT: usize = 200;

/// The lines that this rank has forwarded for one stage.
#[derive(Default)]
pub struct StderrForwarder {
    forwarded_lines: Mutex<HashSet<String>>,
}

impl StderrForwarder {
    /// Forwards the lines of one run's `text` that are new, and reports any omission. `is_truncated` says that
    /// the start of the text was discarded.
    pub fn forward_text(&self, context: &Context, program_name: &str, text: &str, mut is_truncated: bool) {
        let (mut forwarded_lines, mut new_lines) = (self.forwarded_lines.lock(), Vec::new());
        for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
            if forwarded_lines.len() == MAX_LINE_COUNT {
                is_truncated |= !forwarded_lines.contains(line);
            } else if forwarded_lines.insert(line.into()) {
                new_lines.push(line);
            }
        }
        // One notice a line lets rank 0 remove the lines that ranks have in common.
        new_lines.into_iter().for_each(|line| context.notice(format!("{program_name} said: {line}")));
        if is_truncated {
            context.notice(format!(
                "{program_name}: further lines of standard error are omitted. --scope {program_name}=stream runs it \
                 once and shows all of them"
            ));
        }
    }
}
