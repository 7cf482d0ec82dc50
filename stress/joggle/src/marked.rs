//! What the attribute leaves behind for each test, and what happens when libtest calls it.

use crate::{plain, runtime};
use std::any::Any;
use std::fmt::Debug;
use std::panic;
use std::process::ExitCode;

/// A marked test.
#[derive(Debug)]
pub struct Test {
    /// The text that [`joggle_abi::Marker`] reads.
    pub marker: &'static str,
    /// The package that it is in.
    pub package: &'static str,
    /// The user's function.
    pub body: fn() -> Result<(), String>,
    /// The text that its panic must hold, if it has `#[should_panic]`.
    pub should_panic: Option<&'static str>,
}

impl Test {
    /// Within a run, runs the body once. Otherwise has the runtime search it in another process.
    #[track_caller]
    pub fn run(&self) {
        if !runtime::is_in_run() {
            return plain::run(self.marker, self.package);
        }
        if let Err(why) = self.run_body() {
            // The runtime reads this line. Unwinding without a panic keeps this file's name out of
            // the finding.
            eprintln!("Error: {why}");
            panic::resume_unwind(Box::new(why));
        }
    }

    fn run_body(&self) -> Result<(), String> {
        let Some(expected) = self.should_panic else { return (self.body)() };
        let Err(payload) = panic::catch_unwind(self.body) else {
            return Err("the test did not panic, though it is marked #[should_panic]".to_owned());
        };
        match message(&*payload) {
            message if message.contains(expected) => Ok(()),
            message => Err(format!("the panic's message {message:?} does not hold {expected:?}")),
        }
    }
}

fn message(payload: &dyn Any) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default()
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
        self.map_err(|error| format!("{error:?}"))?.verdict()
    }
}
