//! The exit codes of all commands, apart from 0.

pub const FAILED: u8 = 1;
pub const MISUSED: u8 = 2;
pub const LOST: u8 = 3;
pub const INTERRUPTED: u8 = 130;
pub const PIPE_CLOSED: u8 = 141;
