//! The exit codes that every command shares.

use std::process::ExitCode;

/// How a command ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Everything ran, and nothing was wrong.
    Passed = 0,
    /// A finding or a regression.
    Found = 1,
    /// Bad usage or input.
    BadInput = 2,
    /// The lab failed or was cut off, so there is no verdict.
    LabFailed = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
