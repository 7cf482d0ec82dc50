//! Why a scenario is refused.

/// What is wrong with a scenario's text.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// It is not TOML, or a key is unknown or has the wrong type. The message shows the line.
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    /// A line that is not TOML has a space that TOML does not allow.
    #[error("line {line} has a no-break space (U+00A0); type a plain space in its place")]
    NoBreakSpace {
        /// The line, from 1.
        line: usize,
    },
    /// One table has two spellings of this key.
    #[error("`{0}` is given twice")]
    Twice(String),
    /// A value is out of range.
    #[error("`{key}` {cause}")]
    Value {
        /// The key.
        key: &'static str,
        /// What is wrong with its value.
        cause: String,
    },
}
