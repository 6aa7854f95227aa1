//! Showing a job's plan without writing anything.

use std::fmt::Write;

use anyhow::Result;
use bytesize::ByteSize;

use super::Job;
use super::course::{Course, Stock};
use crate::output::Workspace;
use crate::phase::Feed;
use crate::plan::Phase;
use crate::{Context, Failure, Output};

impl Job {
    /// A collective: the phases and why each ends, and for the first, who does what and what would travel.
    ///
    /// If the first phase sorts, its keys are read, since they decide that.
    pub fn dry_run<'a>(&self, context: &'a Context<'a>) -> Result<String, Failure> {
        context.agree(|| self.describe(context))
    }

    fn describe<'a>(&self, context: &'a Context<'a>) -> Result<String> {
        let resolved = self.pipeline.resolve(context, self.output == Output::Stream)?;
        let (mut found, _) = self.find_input(context)?;
        self.check(context, &found, &resolved)?;
        found.stream.keep_readable(&context.cluster, &context.settings.lost)?;
        found.advise_on_placement(context);
        let workspace = Workspace::transient(context, self.store(&found)?);
        let course = Course::new(self, context, &workspace, &found, None)?;

        let (stock, mut stages, mut text) =
            (Stock::input(found.stream.clone()), resolved.stages, String::new());
        let mut origin = course.origin(&stock);
        for number in 1.. {
            let phase = Phase::first(&stages, origin, self.sink(context));
            let how = match phase.gather {
                _ if phase.is_serial => "as one task".into(),
                _ if origin.is_pipe => "as the pipe is read".into(),
                Some(key) => format!("in parallel, on whole {key} gathers"),
                None => "in parallel".into(),
            };
            writeln!(text, "phase {number}: {}, {how}", phase.name())?;
            if number == 1 && !origin.is_pipe {
                text += &course.describe_lanes(&phase, &stock)?;
            }
            let Some(cut) = &phase.cut else { break };
            writeln!(text, "  ends because {cut}")?;
            stages.drain(..phase.stages);
            origin = phase.leaves(origin);
        }
        Ok(text)
    }
}

impl<'a> Course<'a, '_> {
    fn describe_lanes(&self, phase: &Phase<'a>, stock: &Stock<'a>) -> Result<String> {
        self.with_feed(phase, stock, &mut self.destination(phase, stock)?, |feed, deal, _| {
            let (Feed::Source { source, .. }, mut text) = (feed, String::new()) else {
                return Ok(String::new());
            };
            let size = |traces| ByteSize(source.bytes(traces)).display().si();
            for lane in deal.lanes.iter().filter(|lane| !lane.traces.is_empty()) {
                let (traces, host) = (&lane.traces, self.context.cluster.host(lane.rank));
                writeln!(
                    text,
                    "  traces {}-{} ({}): {} on {host}",
                    traces.start + 1,
                    traces.end,
                    size(traces.end - traces.start),
                    lane.rank
                )?;
            }
            if deal.is_roaming {
                text += "  tasks run where their traces lie, and send their output to those ranks\n";
            }
            writeln!(
                text,
                "  {} of {} would travel between hosts",
                size(deal.travelling),
                size(source.traces())
            )?;
            Ok(text)
        })
    }
}
