//! Commands to paste.

use super::words::is_hidden;

/// Joins words into a command that a POSIX shell reads back as the same words.
///
/// The command holds no control character: a word that has one is written as `$'...'`.
pub fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn quote(word: &str) -> String {
    if let Ok(quoted) = shlex::try_quote(word)
        && !word.contains(is_hidden)
    {
        return quoted.into_owned();
    }
    let spell = |byte: u8| match byte {
        b'\'' | b'\\' | b'!' | ..=0x1f | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}
