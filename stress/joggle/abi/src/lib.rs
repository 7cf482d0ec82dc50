//! What the `joggle` crate, the `joggle` command and the runtime agree on. It is not stable.
//!
//! It has no dependencies, because it becomes part of the user's build.

mod error;
mod fault;
mod marker;
pub mod pool;
mod request;
mod settings;
mod syntax;

pub use error::SettingsError;
pub use fault::Fault;
pub use marker::Marker;
pub use request::{REQUEST_SYMBOL, Request, Resource, Scope};
pub use settings::Settings;

/// The file name of the runtime.
pub const LIBRARY: &str = "libjoggle_runtime.so";

/// The arguments that have a libtest binary run only `test`, with its output left alone.
pub fn test_arguments(test: &str) -> [&str; 5] {
    ["--exact", test, "--include-ignored", "--nocapture", "--test-threads=1"]
}

/// The environment variables that tell the runtime what a test binary was started for. A worker of
/// a campaign is told by the engine instead.
pub mod variable {
    /// The test's name, as libtest knows it. With it the process makes the short search of plain
    /// `cargo test`, or replays the record in [`REPLAY`], and exits with the lab's exit code.
    pub const TEST: &str = "JOGGLE_TEST";
    /// The package that the test is in.
    pub const PACKAGE: &str = "JOGGLE_PACKAGE";
    /// The test's [`Settings`](crate::Settings), as text.
    pub const SETTINGS: &str = "JOGGLE_SETTINGS";
    /// The path of a record. Under a debugger, its run is made in this process on real threads.
    pub const REPLAY: &str = "JOGGLE_REPLAY";
    /// The seed of the short search.
    pub const SEED: &str = "JOGGLE_SEED";
}
