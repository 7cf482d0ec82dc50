//! The result of a check, and the macro that fails one.

use joggle_engine::Violation;

/// The result of a check. The violation is boxed so that a passing check returns one word.
pub(crate) type Checked<T = ()> = Result<T, Box<Violation>>;

/// Returns a violation unless the condition holds: `require!(condition, clause, cause, message)`.
macro_rules! require {
    ($holds:expr, $clause:expr, $cause:literal, $($message:tt)+) => {
        if !$holds {
            return Err(Box::new(joggle_engine::Violation::new($clause, $cause, format!($($message)+))));
        }
    };
}
pub(crate) use require;
