//! The `joggle` table of a Cargo.toml: default settings, settings for single tests, and skips.
//!
//! Each table is turned into the text of the attribute's arguments, so one parser judges both.

use super::binary::TestName;
use crate::Error;
use joggle_abi::Settings;
use serde_json::{Map, Value};
use std::path::Path;

/// `[package.metadata.joggle]` or `[workspace.metadata.joggle]`.
#[derive(Debug, Default)]
pub(super) struct Table {
    /// As the attribute's arguments.
    pub(super) defaults: String,
    /// Those with wildcards come first, so that a test's own name has the last word.
    pub(super) rules: Vec<Rule>,
}

/// What applies to the tests that match a pattern.
#[derive(Debug)]
pub(super) struct Rule {
    /// A test's name, with or without its crate's. `*` stands for any text.
    pub(super) pattern: String,
    /// As the attribute's arguments.
    pub(super) settings: String,
    pub(super) skip: Option<bool>,
}

impl Rule {
    pub(super) fn applies_to(&self, test: &TestName) -> bool {
        matches(&self.pattern, &test.path) || matches(&self.pattern, &test.to_string())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let after = |text: &'_ str, part| text.find(part).map(|start| start + str::len(part));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(0, |at, part| Some(at + after(&inner[at..], part)?)).is_some()
    })
}

impl Table {
    /// Reads the table from the `metadata` of the `section` of a `manifest`.
    pub(super) fn read(metadata: &Value, section: &str, manifest: &Path) -> Result<Self, Error> {
        metadata.get("joggle").map_or(Ok(Self::default()), Self::parse).map_err(|why| {
            Error::bad_input(format!("{}: [{section}.metadata.joggle]: {why}", manifest.display()))
        })
    }

    fn parse(table: &Value) -> Result<Self, String> {
        let mut table = table.as_object().ok_or("it must be a table")?.clone();
        let mut rules = Vec::new();
        if let Some(skip) = table.remove("skip") {
            let wrong = "`skip` is a list of the names of tests";
            for pattern in skip.as_array().ok_or(wrong)? {
                let pattern = pattern.as_str().ok_or(wrong)?.trim().to_owned();
                rules.push(Rule { pattern, settings: String::new(), skip: Some(true) });
            }
        }
        if let Some(tests) = table.remove("tests") {
            for (pattern, rule) in tests.as_object().ok_or("`tests` is a table of tests")? {
                let rule = Rule::parse(pattern, rule);
                rules.push(rule.map_err(|why| format!("tests.{pattern:?}: {why}"))?);
            }
        }
        rules.sort_by_key(|rule| (!rule.pattern.contains('*'), rule.pattern.len()));
        Ok(Self { defaults: arguments(&table)?, rules })
    }
}

impl Rule {
    fn parse(pattern: &str, table: &Value) -> Result<Self, String> {
        let mut table = table.as_object().ok_or("it must be a table of settings")?.clone();
        let skip = table.remove("skip").map(|it| it.as_bool().ok_or("`skip` is `true` or `false`"));
        let (pattern, skip) = (pattern.trim().to_owned(), skip.transpose()?);
        Ok(Self { pattern, settings: arguments(&table)?, skip })
    }
}

/// A table of settings, checked and written as the attribute's arguments.
fn arguments(table: &Map<String, Value>) -> Result<String, String> {
    let mut arguments = Vec::new();
    for (key, value) in table {
        // Cargo's own keys have hyphens, so people write either.
        let key = key.replace('-', "_");
        if !key.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
            return Err(format!("unknown option {key:?}"));
        }
        arguments.push(match value {
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                format!("{key}({})", items.join(", "))
            }
            // Nothing takes a table, so the parser's complaint will be about the key.
            Value::Object(_) => format!("{key} = table"),
            Value::Number(number) => format!("{key} = \"{number}\""),
            value => format!("{key} = {value}"),
        });
    }
    let text = arguments.join(", ");
    text.parse::<Settings>().map_err(|error| error.to_string())?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["net::tcp", "*", "net::*", "*tcp", "n*::*p", "net::tcp*", "*e**t*"] {
            assert!(matches(pattern, "net::tcp"), "{pattern}");
        }
        for pattern in ["", "net", "tcp", "net::*::tcp", "*udp*", "*p*n*"] {
            assert!(!matches(pattern, "net::tcp"), "{pattern}");
        }
    }

    #[test]
    fn a_table_becomes_the_attributes_arguments() {
        let table = Table::parse(&json!({
            "max-time": "5s", "faults": ["disk"], "skip": ["slow::*"],
            "tests": { "slow::a": { "skip": false, "cpus": 2 } },
        }));
        let Table { defaults, rules } = table.unwrap();
        assert_eq!(defaults.parse::<Settings>(), "faults(disk), max_time = \"5s\"".parse());
        let skips: Vec<_> = rules.iter().map(|rule| (rule.pattern.as_str(), rule.skip)).collect();
        assert_eq!(skips, [("slow::*", Some(true)), ("slow::a", Some(false))]);
        assert_eq!(rules[1].settings.parse::<Settings>().unwrap().cpus, 2);
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (table, complaint) in [
            (json!({ "skip": "a" }), "`skip` is a list"),
            (json!({ "test": { "a": {} } }), "unknown option `test`"),
            (json!({ "cpus = 2, runs": 1 }), "unknown option"),
            (json!({ "cpus": -1 }), "`cpus` takes a whole number"),
            (json!({ "faults": "disk" }), "`faults` takes a list"),
            (
                json!({ "tests": { "a": { "max_time": 5 } } }),
                "tests.\"a\": `max_time` takes a time",
            ),
        ] {
            let error = Table::parse(&table).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
