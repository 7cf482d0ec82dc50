//! Why a command could not do its work.

use super::console;
use crate::Exit;
use crate::files::FileError;
use std::fmt::Display;

/// A message, and the exit code that goes with it.
#[derive(Debug)]
pub struct Error {
    exit: Exit,
    message: String,
}

impl Error {
    /// The user has something to put right.
    pub fn bad_input(message: impl Display) -> Self {
        Self { exit: Exit::BadInput, message: message.to_string() }
    }

    /// The lab itself failed.
    pub fn lab(message: impl Display) -> Self {
        Self { exit: Exit::LabFailed, message: message.to_string() }
    }

    /// Prints it, and gives its exit code.
    pub fn report(self) -> Exit {
        console::error(&self.message);
        self.exit
    }
}

/// For a file that the user gave.
impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::bad_input(error)
    }
}
