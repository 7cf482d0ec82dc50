//! What the attribute leaves behind for each test.

use std::fmt::Debug;
use std::process::ExitCode;
use std::sync::atomic::AtomicU8;

/// A marked test.
#[derive(Debug)]
pub struct Test {
    /// A tag, the test's path, its mode and its faults, each after a NUL.
    pub marker: &'static str,
    /// The package that it is in.
    pub package: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// The user's function.
    pub body: fn() -> Result<(), String>,
    /// An atomic load compiled in the user's crate, to show whether that is instrumented.
    pub probe: fn(&AtomicU8) -> u8,
    /// The attribute's other arguments.
    pub options: Options,
}

/// See the attribute.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Options {
    /// Zero for the default.
    pub runs: u64,
    pub max_steps: u64,
    pub cpus: u64,
    pub should_panic: Option<&'static str>,
}

impl Options {
    /// Those of the bare attribute.
    pub const DEFAULT: Self = Self { runs: 0, max_steps: 10_000_000, cpus: 4, should_panic: None };
}

/// What a test may return.
pub trait Verdict {
    /// The error describes a failure.
    fn verdict(self) -> Result<(), String>;
}

impl Verdict for () {
    fn verdict(self) -> Result<(), String> {
        Ok(())
    }
}

impl Verdict for ExitCode {
    fn verdict(self) -> Result<(), String> {
        if self == Self::SUCCESS { Ok(()) } else { Err(format!("{self:?}")) }
    }
}

impl<T: Verdict, E: Debug> Verdict for Result<T, E> {
    fn verdict(self) -> Result<(), String> {
        self.map_err(|error| format!("Err({error:?})"))?.verdict()
    }
}
