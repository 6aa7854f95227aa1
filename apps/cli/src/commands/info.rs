//! `su-info`.

use std::fmt::{self, Write};

use anyhow::anyhow;
use clap::Parser;
use libsu::Key;
use libsu::escape::escape_line;
use libsu::header::Kind;
use parsu_engine::inspect::{self, Questions};
use parsu_engine::{Context, Failure, View};

use super::{Command, plural, print};
use crate::console::size;
use crate::launch::slurm;
use crate::options::{Common, Source};

/// The most fragments that are listed for people. JSON has them all.
const LISTED: usize = 32;

/// Show what traces there are, where they lie, and whether they are sound
#[derive(Debug, Parser)]
#[command(name = "su-info", before_help = "Example: su-info gathers --verify")]
pub struct Info {
    /// Print everything as JSON
    #[arg(long, group = "view")]
    json: bool,
    /// Show what each host holds
    #[arg(long, group = "view")]
    hosts: bool,
    /// Print only the hosts that hold data, for sbatch --nodelist or su-launch --hosts
    #[arg(long, group = "view")]
    nodelist: bool,
    /// Print only the text header of traces that came from SEG-Y
    #[arg(long, group = "view")]
    text: bool,
    /// Print these header keys of every trace, as CSV
    #[arg(long, group = "view", value_name = "KEYS", value_delimiter = ',', conflicts_with = "verify")]
    csv: Vec<Key>,
    /// Read every copy through, and fail if any is damaged or missing
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    source: Source,
}

impl Command for Info {
    fn prints(&self) -> bool {
        true
    }

    fn run<'a>(&self, context: &'a Context<'a>, common: &Common) -> Result<Option<String>, Failure> {
        if !self.csv.is_empty() {
            let report = Vec::from_iter(common.report.as_deref());
            return parsu_engine::view(context, &self.source.path, &self.source.reading(), &report, |view| {
                self.print_csv(&view)
            })
            .map(|()| None);
        }
        let questions =
            Questions { ranges: !(self.hosts || self.nodelist || self.text), health: self.verify };
        let info = inspect::inspect(
            context,
            &self.source.path,
            &self.source.reading(),
            questions,
            common.report.as_deref(),
        )?;
        if self.text && info.text_header.is_empty() {
            return Err(anyhow!(
                "{}: has no text header, since its traces did not come from SEG-Y",
                info.name
            )
            .into());
        }
        let mut text = String::new();
        context.agree(|| if context.is_root() { Ok(self.write(&info, &mut text)?) } else { Ok(()) })?;
        print(context, &text)?;
        match info.health.map(|health| health.problems).as_deref() {
            Some([first, others @ ..]) => {
                let more =
                    if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
                Err(anyhow!("{} is not sound: {first}{more}", info.name).into())
            }
            _ => Ok(None),
        }
    }
}

impl Info {
    fn print_csv(&self, view: &View) -> anyhow::Result<()> {
        use std::io::Write as _;
        self.csv.iter().try_for_each(|&key| view.require_key(key))?;
        let mut rows = Vec::from_iter(self.csv.iter().map(|key| key.name)).join(",") + "\n";
        view.each_header(|headers| {
            for trace in headers.iter() {
                for &key in &self.csv {
                    match (key.kind, trace.get_value(key)) {
                        (Kind::F32, value) => write!(rows, "{},", value as f32)?,
                        (_, value) => write!(rows, "{},", value as i64)?,
                    }
                }
                rows.replace_range(rows.len() - 1.., "\n");
            }
            Ok(std::io::stdout().write_all(std::mem::take(&mut rows).as_bytes())?)
        })?;
        Ok(std::io::stdout().write_all(rows.as_bytes())?)
    }

    fn write(&self, info: &inspect::Info, text: &mut String) -> fmt::Result {
        if self.json {
            return writeln!(text, "{}", serde_json::to_string_pretty(info).map_err(|_| fmt::Error)?);
        }
        if self.text {
            return writeln!(text, "{}", info.text_header.join("\n"));
        }
        if self.nodelist {
            let node_names = Vec::from_iter(info.hosts.keys().map(|host| slurm::find_node_name(host.name())));
            return writeln!(text, "{}", escape_line(&node_names.join(",")));
        }
        let (traces, samples) = (plural(info.traces, "trace"), plural(info.ns as u64, "sample"));
        let (name, inspect::Info { byte_order, format, .. }) = (escape_line(&info.name), info);
        writeln!(text, "{name}: {traces} of {samples}, {}, {byte_order} {format}", size(info.bytes))?;
        if self.hosts { write_hosts(info, text) } else { write_contents(info, text) }?;

        let Some(health) = &info.health else { return Ok(()) };
        writeln!(text, "\nHealth: {}", if health.problems.is_empty() { "sound" } else { "not sound" })?;
        health.problems.iter().try_for_each(|problem| writeln!(text, "  {}", escape_line(problem)))?;
        match health.losses_survivable {
            Some(losses) => writeln!(text, "  losses that it can still take: {losses}"),
            None => writeln!(text, "  {} lost", plural(health.lost.len() as u64, "fragment")),
        }
    }
}

fn write_contents(info: &inspect::Info, text: &mut String) -> fmt::Result {
    if !info.sorted_by.is_empty() {
        writeln!(
            text,
            "sorted by {}",
            Vec::from_iter(info.sorted_by.iter().map(ToString::to_string)).join(" ")
        )?;
    }
    writeln!(text, "\n{:8} {:>13} {:>13}", "key", "least", "greatest")?;
    for (name, range) in &info.ranges {
        let meaning = name.parse::<Key>().map_or("", |key| key.meaning);
        writeln!(text, "{name:8} {:>13} {:>13}  {meaning}", range[0].to_string(), range[1].to_string())?;
    }
    if info.fragments.len() > 1 || !info.history.is_empty() {
        writeln!(text, "\n{:>12}  fragment", "traces")?;
        for fragment in info.fragments.iter().take(LISTED) {
            writeln!(text, "{:12}  {}", fragment.traces, escape_line(&fragment.copies.join(" ")))?;
        }
        if info.fragments.len() > LISTED {
            writeln!(text, "{:12}  and {} more, which --json lists", "", info.fragments.len() - LISTED)?;
        }
    }
    if let Some(header) = info.text_header.first() {
        // Most of its 40 cards hold only their number, and would push the rest off the screen.
        let is_filled = |card: &&str| {
            card.contains(|mark: char| !"Cc 0123456789".contains(mark)) || card.trim_end().len() > 3
        };
        writeln!(text, "\nText header:\n{}", Vec::from_iter(header.lines().filter(is_filled)).join("\n"))?;
    }
    if !info.history.is_empty() {
        writeln!(
            text,
            "\nMade by:\n  {}",
            Vec::from_iter(info.history.iter().map(|command| escape_line(command))).join("\n  ")
        )?;
    }
    Ok(())
}

fn write_hosts(info: &inspect::Info, text: &mut String) -> fmt::Result {
    if info.hosts.is_empty() {
        return writeln!(text, "It lies in a plain folder: no host is nearer to it than another.");
    }
    writeln!(text, "\n{:16} {:>10}  fragments", "host", "size")?;
    for (host, holding) in &info.hosts {
        let numbers =
            Vec::from_iter(holding.fragments.iter().take(LISTED).map(ToString::to_string)).join(" ");
        writeln!(
            text,
            "{host:16} {:>10}  {numbers}{}",
            size(holding.bytes),
            if holding.fragments.len() > LISTED { " ..." } else { "" }
        )?;
    }
    Ok(())
}
