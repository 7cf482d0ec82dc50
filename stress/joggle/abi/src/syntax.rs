//! The syntax of the attribute's arguments: `name`, `name = value` and `name(a, b)`, with commas
//! between. A value or a list's item is a word or a quoted string without escapes.

use crate::SettingsError;
use std::time::Duration;

/// The units of a duration, from the largest, with the nanoseconds in each.
const UNITS: [(&str, u64); 6] = [
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

/// One argument, not yet interpreted.
pub(crate) struct Argument<'a> {
    pub(crate) name: &'a str,
    value: Value<'a>,
}

enum Value<'a> {
    None,
    One(&'a str),
    List(Vec<&'a str>),
}

/// Splits `text` into its arguments.
pub(crate) fn arguments(text: &str) -> Result<Vec<Argument<'_>>, SettingsError> {
    let mut reader = Reader(text.trim_start());
    let mut arguments = Vec::new();
    while !reader.0.is_empty() {
        let name = reader.word("an option")?;
        let value = if reader.take('=') {
            Value::One(reader.word("a value")?)
        } else if reader.take('(') {
            Value::List(reader.rest_of_list()?)
        } else {
            Value::None
        };
        arguments.push(Argument { name, value });
        if !reader.take(',') && !reader.0.is_empty() {
            return Err(reader.expected("a comma"));
        }
    }
    Ok(arguments)
}

/// The text that is still to be read. It never starts with white space.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn take(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn word(&mut self, what: &str) -> Result<&'a str, SettingsError> {
        let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
        let split = match self.0.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"'),
            None => Some(self.0.split_at(self.0.find(is_boundary).unwrap_or(self.0.len()))),
        };
        let (word, rest) =
            split.filter(|(word, _)| !word.is_empty()).ok_or_else(|| self.expected(what))?;
        self.0 = rest.trim_start();
        Ok(word)
    }

    fn rest_of_list(&mut self) -> Result<Vec<&'a str>, SettingsError> {
        let mut items = Vec::new();
        while !self.take(')') {
            items.push(self.word("a name or `)`")?);
            if !self.take(',') && !self.0.starts_with(')') {
                return Err(self.expected("a comma or `)`"));
            }
        }
        Ok(items)
    }

    fn expected(&self, what: &str) -> SettingsError {
        SettingsError(match self.0.chars().take(20).collect::<String>().as_str() {
            "" => format!("expected {what} at the end"),
            next => format!("expected {what} at `{next}`"),
        })
    }
}

impl<'a> Argument<'a> {
    pub(crate) fn error(&self, complaint: &str) -> SettingsError {
        SettingsError(format!("`{}` {complaint}", self.name))
    }

    pub(crate) fn list(&self) -> Result<&[&'a str], SettingsError> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.error("takes a list of names")),
        }
    }

    pub(crate) fn switch(&self) -> Result<bool, SettingsError> {
        match self.value {
            Value::None | Value::One("true") => Ok(true),
            Value::One("false") => Ok(false),
            _ => Err(self.error("is `true` or `false`")),
        }
    }

    /// A number from 1 to `most`, written as in Rust.
    pub(crate) fn count(&self, most: u64) -> Result<u64, SettingsError> {
        match self.one(integer).ok_or_else(|| self.error("takes a whole number"))? {
            0 => Err(self.error("must be at least 1")),
            count if count > most.into() => Err(self.error(&format!("must be at most {most}"))),
            count => Ok(count as u64),
        }
    }

    pub(crate) fn duration(&self) -> Result<Duration, SettingsError> {
        let complaint = "takes a time such as \"30s\" or \"1.5ms\", in h, m, s, ms, us or ns";
        self.one(duration).ok_or_else(|| self.error(complaint))
    }

    fn one<T>(&self, parse: fn(&str) -> Option<T>) -> Option<T> {
        let Value::One(text) = self.value else { return None };
        parse(text)
    }
}

fn integer(text: &str) -> Option<u128> {
    const TYPES: [&str; 8] = ["u8", "u16", "u32", "u64", "usize", "i32", "i64", "isize"];
    let text = TYPES.iter().find_map(|suffix| text.strip_suffix(suffix)).unwrap_or(text);
    let (digits, radix) = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)))
        .unwrap_or((text, 10));
    u128::from_str_radix(&digits.replace('_', ""), radix).ok()
}

/// Reads `90s`, `1.5m` or `1m 30s`. The most is 2^64 nanoseconds, about 584 years.
fn duration(text: &str) -> Option<Duration> {
    let mut rest = text.trim();
    let mut total = 0u64;
    while !rest.is_empty() && rest != "0" {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let end = after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len());
        let unit = after[..end].to_lowercase().replace('µ', "u").replace("min", "m");
        let (_, nanos) = UNITS.into_iter().find(|(name, _)| *name == unit)?;

        let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add((digits.checked_mul(nanos.into())? / scale).try_into().ok()?)?;
        rest = after[end..].trim_start();
    }
    Some(Duration::from_nanos(total))
}

/// Writes `time` in the largest unit that loses nothing.
pub(crate) fn duration_text(time: Duration) -> String {
    let nanos = u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    let exact = UNITS.into_iter().find(|(_, unit)| nanos >= *unit && nanos.is_multiple_of(*unit));
    let (name, unit) = exact.unwrap_or(("ms", 1));
    format!("{}{name}", nanos / unit)
}
