//! Shows findings and summaries to people and to other programs.

pub mod text;

/// Joins words into a command that a POSIX shell reads back as the same words.
pub fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    // Quoting fails only on a NUL, which no argument or path can hold.
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}
