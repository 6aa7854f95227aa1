//! The life of one rank: join the world, run the command, say how it ended, and leave.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use liblayout::lustre::MapFile;
use liblayout::{Cluster, Rank};
use parsu_comm::{Heartbeat, Lone, World};
use parsu_engine::{Cause, Context, Failure, Observer};

use crate::arguments::Refusal;
use crate::commands::Command;
use crate::console::{Console, say};
use crate::exit::{FAILED, INTERRUPTED, LOST, PIPE_CLOSED};
use crate::launch::{Signal, exec_with_decoded_arguments};
use crate::options::Common;
use crate::report;

/// A launcher may end all ranks when one fails, so the others wait this long for the one that speaks.
const LAST_WORD: Duration = Duration::from_millis(500);

/// Runs the command that `parse` makes of the arguments.
pub fn run<C: Command>(parse: impl FnOnce(Vec<OsString>) -> Result<(C, Common), Refusal>) -> ExitCode {
    if let Err(error) = exec_with_decoded_arguments() {
        say(&format!("cannot execute this program with the arguments from su-launch: {error}"));
        return FAILED.into();
    }
    let parsed = parse(std::env::args_os().collect());
    let code = World::run(|world| match parsed {
        Ok((command, common)) => perform(world, &command, &common),
        Err(refusal) => refusal.deliver(world.is_root()),
    });
    ExitCode::from(code.unwrap_or_else(|error| {
        if error.downcast_ref::<Lone>().is_none_or(|lone| lone.speaks) {
            say(&format!("{error:#}"));
        } else {
            std::thread::sleep(LAST_WORD);
        }
        FAILED
    }))
}

fn perform(world: &World, command: &impl Command, common: &Common) -> u8 {
    let (interval, timeout) = common.patience.times();
    let is_supervised = common.supervised.is_some();
    if is_supervised && world.is_root() {
        std::thread::spawn(move || {
            loop {
                Signal::Alive.send();
                std::thread::sleep(interval);
            }
        });
    }
    // A panic is caught, and reported once like any other failure.
    if std::env::var_os("PARSU_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| ()));
    }

    let console = Console::new(world.is_root(), common.quiet);
    let watch = |cluster: Option<Cluster>| {
        let me = world.rank();
        world.watch(Heartbeat {
            interval,
            timeout,
            on_loss: Arc::new(move |rank| give_up(me, rank, cluster.as_ref(), timeout, is_supervised)),
        });
    };
    watch(None);
    let outcome =
        Context::new(world, command.settings(common), &console).map_err(Failure::from).and_then(|context| {
            watch(Some(context.cluster().clone()));
            if is_supervised && world.is_root() {
                Signal::Hosts(context.cluster().hosts().into()).send();
            }
            world.decide(|| Ok(check_files(command, common).map_err(Failure::from)))??;
            let summary = command.run(&context, common)?;
            finish(&context, &console, common, summary)
        });

    let failure = outcome.err();
    if let Some(failure) = failure.as_ref().filter(|failure| failure.cause != Cause::BrokenPipe) {
        console.notice(&failure.message);
    }
    let cause = failure.map(|failure| failure.cause);
    if is_supervised && world.is_root() {
        Signal::Ended(cause.clone()).send();
    }
    match cause {
        None => 0,
        Some(Cause::Interrupted) => INTERRUPTED,
        Some(Cause::BrokenPipe) => PIPE_CLOSED,
        Some(_) => FAILED,
    }
}

/// Refuses, before the work, the files of common options that would fail late or go unnoticed.
fn check_files(command: &impl Command, common: &Common) -> anyhow::Result<()> {
    // Off Lustre nothing else reads it.
    common.ost_map.as_deref().map(MapFile::read).transpose()?;
    common
        .report
        .as_deref()
        .map_or(Ok(()), |path| report::check(path, command.get_transaction_path().as_deref()))
}

/// Prints the summary line, and commits the report of a command that has no other output.
fn finish<'a>(
    context: &'a Context<'a>,
    console: &Console,
    common: &Common,
    summary: Option<String>,
) -> Result<(), Failure> {
    let report = context.report()?;
    if let Some(summary) = summary {
        let traffic = report.traffic;
        let share = (100 * u128::from(traffic.bytes_read_locally)).checked_div(traffic.bytes_read.into());
        let share = share.map_or_else(String::new, |percent| format!(", {percent}% read locally"));
        console.remark(&format!("{summary}, {:.2} s{share}", report.seconds));
    }
    if common.report.is_some() { parsu_engine::commit_report(context) } else { Ok(()) }
}

/// Ends this process, since MPI cannot go on without `lost`. What is journalled stays for the next launch.
fn give_up(me: Rank, lost: Rank, cluster: Option<&Cluster>, timeout: Duration, is_supervised: bool) {
    // Every rank misses rank 0, and one of them is enough to say so.
    if lost != Rank::ROOT || me == Rank(1) {
        let host = cluster.map_or_else(String::new, |cluster| format!(" on {}", cluster.host(lost)));
        let advice =
            if is_supervised { "" } else { ". Run again on the other hosts with --resume, or use su-launch" };
        say(&format!("{lost}{host} has been silent for {}{advice}", humantime::format_duration(timeout)));
    } else {
        std::thread::sleep(LAST_WORD);
    }
    if is_supervised {
        Signal::Stalled.send();
    }
    // Exit handlers could wait for the lost rank too.
    signal_hook::low_level::exit(LOST.into());
}
