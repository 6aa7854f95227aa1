//! What ranks tell `su-launch`, in lines of standard error that it keeps from the user.

use liblayout::Host;
use parsu_engine::Cause;
use serde::{Deserialize, Serialize};

use crate::console::print_line;

const MARK: &str = "\u{1e}su-launch ";

/// One such line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// Rank 0 is running.
    Alive,
    /// The ranks run on these hosts.
    Hosts(Vec<Host>),
    /// A rank has given another up.
    Stalled,
    /// All ranks have agreed on success, or on this kind of failure.
    Ended(Option<Cause>),
}

impl Signal {
    /// Tells `su-launch`.
    pub fn send(&self) {
        print_line(&format!("{MARK}{}", serde_json::to_string(self).expect("a signal is plain data")));
    }

    /// Splits a line into the user's part and the signal. A program's unfinished line may stand before it.
    pub(super) fn split(line: &[u8]) -> (&[u8], Option<Self>) {
        let Some(start) = line.windows(MARK.len()).position(|window| window == MARK.as_bytes()) else {
            return (line, None);
        };
        (&line[..start], serde_json::from_slice(&line[start + MARK.len()..]).ok())
    }
}
