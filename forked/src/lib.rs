//! Runs a test's body in a subprocess, and pins how that process ends.
//!
//! The cases are this package's tests, and the manual's page on fatal behaviour lists them. A case
//! calls [`reached`] at the point that it is about. Every check of an ending requires that mark,
//! because a subprocess that ran nothing exits with 0, and any abort looks like any other.

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use std::io::{Read, Seek, Write};
use std::time::Duration;
use std::{env, fmt, io, thread};

const MARK: &str = "joggle-forked: reached the point";
const VARIANT: &str = "JOGGLE_FORKED_VARIANT";

/// Long enough that only a hang takes it, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(120);

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this status.
    Exit(i32),
    /// This signal killed it.
    Killed(Signal),
    /// It was still running when the wait ended, and has been killed.
    Hung,
}

impl Ending {
    /// What `abort` does.
    pub const ABORT: Self = Self::Killed(Signal::SIGABRT);
    /// What returning from the case does.
    pub const SURVIVED: Self = Self::Exit(0);
}

/// A subprocess that has ended.
#[derive(Debug)]
#[must_use = "check the ending"]
pub struct Ended {
    /// How it ended.
    pub ending: Ending,
    /// Its standard output and standard error, in the order written.
    pub output: String,
}

impl Ended {
    /// Requires that the case reached its point, and then ended in this way.
    #[track_caller]
    pub fn ends(&self, expected: Ending) -> &Self {
        assert!(self.output.contains(MARK), "the case never reached its point; {self}");
        assert!(self.ending == expected, "expected {expected:?}; {self}");
        self
    }

    /// Requires that `text` was written after the point was reached.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let after = self.output.split_once(MARK).map_or("", |(_, after)| after);
        assert!(after.contains(text), "expected `{text}` after the mark; {self}");
        self
    }

    /// Requires that `text` was never written.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.output.contains(text), "did not expect `{text}`; {self}");
        self
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it ended with {:?} and wrote:\n{}", self.ending, self.output)
    }
}

/// Marks that the case has come to its point. Allocates nothing.
pub fn reached() {
    writeln!(io::stdout(), "{MARK}").expect("standard output is a file");
}

/// Runs `case` in a subprocess. A test may call this from one place only.
pub fn run(case: impl FnOnce()) -> Ended {
    run_variant(0, |_| case())
}

/// Runs `case(variant)` in a subprocess. A test may call this in a loop, but from one place only:
/// the subprocess starts the test again, and takes the first call that it meets.
pub fn run_variant(variant: usize, case: impl FnOnce(usize)) -> Ended {
    run_within(PATIENCE, variant, case)
}

fn run_within(patience: Duration, variant: usize, case: impl FnOnce(usize)) -> Ended {
    let current = thread::current();
    let test = current.name().expect("the test harness names a thread after its test");
    rusty_fork::fork(
        test,
        test,
        |command| {
            command.env(VARIANT, variant.to_string()).env("RUST_BACKTRACE", "0");
            command.env_remove("FAILPOINTS");
        },
        |child, file| {
            let status = child.wait_timeout(patience)?;
            if status.is_none() {
                child.kill()?;
                child.wait()?;
            }
            let ending = match status.map(|status| (status.code(), status.unix_signal())) {
                Some((Some(code), _)) => Ending::Exit(code),
                Some((None, Some(signal))) => Ending::Killed(signal.try_into()?),
                _ => Ending::Hung,
            };
            let mut output = String::new();
            file.rewind()?;
            file.read_to_string(&mut output)?;
            io::Result::Ok(Ended { ending, output })
        },
        || {
            setrlimit(Resource::RLIMIT_CORE, 0, 0).expect("a limit can always be lowered");
            let variant = env::var(VARIANT).ok().and_then(|text| text.parse().ok());
            case(variant.expect("the parent names the variant"));
        },
    )
    .expect("the subprocess starts")
    .expect("the subprocess can be waited for")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "never reached its point"]
    fn an_abort_before_the_point_does_not_pass() {
        run(|| std::process::abort()).ends(Ending::ABORT);
    }

    #[test]
    #[should_panic = "expected Killed(SIGABRT)"]
    fn surviving_does_not_pass_for_an_abort() {
        run(reached).ends(Ending::ABORT);
    }

    #[test]
    #[should_panic = "expected `early` after the mark"]
    fn a_message_from_before_the_point_does_not_count() {
        run(|| {
            println!("early");
            reached();
        })
        .says("early");
    }

    #[test]
    fn a_hang_is_ended_and_reported() {
        let ended = run_within(Duration::from_millis(50), 0, |_| {
            loop {
                thread::park();
            }
        });
        assert_eq!(ended.ending, Ending::Hung);
    }

    #[test]
    fn each_variant_reaches_its_subprocess() {
        for variant in [3, 5] {
            let ended = run_variant(variant, |variant| std::process::exit(variant as i32));
            assert_eq!(ended.ending, Ending::Exit(variant as i32));
        }
    }
}
