//! What a campaign is asked to try: the scenario format, the built-in scenarios, and the failures
//! that were recorded so that they stay fixed.

mod amount;
mod error;
mod keys;
mod kinds;
mod scenario;
mod size;
mod stage;

pub use amount::{Percent, Span};
pub use error::ScenarioError;
pub use kinds::{Behaviour, DrillKind, FaultKind, OperationKind, StageOperation};
pub use scenario::Scenario;
pub use size::Size;
pub use stage::Stage;

type Files = &'static [(&'static str, &'static str)];

const BUILT_IN: Files = include!(concat!(env!("OUT_DIR"), "/built-in.rs"));

/// Every built-in scenario, in order of name.
pub fn built_in() -> Vec<Scenario> {
    let parse = |(file, text): &(&str, &str)| {
        Scenario::parse(text).unwrap_or_else(|error| panic!("built-in/{file}: {error}"))
    };
    BUILT_IN.iter().map(parse).collect()
}

/// The text of a built-in scenario, with its comments.
pub fn source(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(file, _)| file.strip_suffix(".toml") == Some(name)).map(|row| row.1)
}

/// The scenarios of a campaign that names none.
pub fn defaults() -> Vec<Scenario> {
    built_in().into_iter().filter(Scenario::is_default).collect()
}

/// The file name and text of each record in `recorded/`.
pub fn recorded() -> Files {
    include!(concat!(env!("OUT_DIR"), "/recorded.rs"))
}
