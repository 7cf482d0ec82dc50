//! Keeps users' text from being taken for anything but text: by a terminal, a CI runner or a shell.

use std::fmt::{self, Display, Formatter};

/// Text from a user or a subject, with its control characters spelled out.
pub struct Plain<'a>(pub &'a str);

/// Whether a character would move the cursor, reorder the line, or be refused in XML.
fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(self.0.len());
        for letter in self.0.chars() {
            match is_hidden(letter) {
                true => text.extend(letter.escape_default()),
                false => text.push(letter),
            }
        }
        f.pad(&text)
    }
}

/// Several lines of a user's text. Each has a margin, so that none can pass for part of a report.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.lines().try_for_each(|line| writeln!(f, "  | {}", Plain(line)))
    }
}

/// `text` with a backslash in each place where a CI runner would see a command to itself.
///
/// GitHub obeys `::` at the start of a line, and `##[` anywhere. Azure Pipelines and TeamCity obey
/// `##vso[` and `##teamcity[`. All that is printed should pass through here.
pub fn for_ci_log(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let content = line.trim_start();
        safe += &line[..line.len() - content.len()];
        safe += if content.starts_with("::") { "\\" } else { "" };
        for (position, part) in content.split('[').enumerate() {
            if position > 0 {
                let opens_command = safe.trim_end_matches(char::is_alphabetic).ends_with("##");
                safe += if opens_command { "\\[" } else { "[" };
            }
            safe += part;
        }
    }
    safe
}

/// Joins words into a command that a POSIX shell reads back as the same words.
///
/// The command holds no control character and no `##`: a word that has either is written as `$'...'`.
pub fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn quote(word: &str) -> String {
    if let Ok(quoted) = shlex::try_quote(word)
        && !word.contains(is_hidden)
        && !word.contains("##")
    {
        return quoted.into_owned();
    }
    let spell = |byte: u8| match byte {
        b'\'' | b'\\' | b'!' | b'#' | ..=0x1f | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).to_string(),
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}
