//! Ending a job in good order when a signal asks for it.

use std::sync::Arc;

use anyhow::Result;
use parsu_comm::World;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::flag;

use crate::Context;

/// Turns the signals that ask a process to end into an orderly failure. A second Ctrl-C ends it at once.
pub fn catch_signals(context: &Context) -> Result<()> {
    let repeated = Arc::default();
    flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, Arc::clone(&repeated))?;
    flag::register(SIGINT, repeated)?;
    // Under nohup, a hang-up is meant to be ignored.
    let hang_up = (!World::outlives_terminal()).then_some(SIGHUP);
    // This is how su-launch interrupts: launchers pass it on, and kill nobody for it.
    let passed_on = context.settings.supervised.as_ref().map(|_| SIGUSR1);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up).chain(passed_on) {
        flag::register(signal, context.world.interrupt_flag())?;
    }
    Ok(())
}
