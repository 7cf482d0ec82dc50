//! What every command that gives a verdict shares: `joggle`, and a user's own baseline program.

pub mod console;
mod error;
pub mod exits;

pub use error::Error;

use std::path::PathBuf;

/// A path that can be printed in JSON, and in a command without passing for an option.
pub fn path(text: &str) -> Result<PathBuf, String> {
    match text.chars().next() {
        None => Err("the path is empty".to_owned()),
        Some('-') => Ok(format!("./{text}").into()),
        Some(_) => Ok(text.into()),
    }
}
