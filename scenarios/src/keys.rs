//! Reads TOML whose keys may differ from ours in letter case, hyphens and spaces.

use crate::error::ScenarioError;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// As `toml::from_str`. Errors still show the line as it was typed.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, ScenarioError> {
    let mut root = DeTable::parse(text).map_err(|error| {
        // Text from a web page has these, and the parser's own message points at what looks right.
        let start = error.span().map_or(0, |span| span.start);
        let line = text.get(..start).unwrap_or_default().matches('\n').count();
        match text.lines().nth(line).is_some_and(|line| line.contains('\u{a0}')) {
            true => ScenarioError::NoBreakSpace { line: line + 1 },
            false => error.into(),
        }
    })?;
    respell(root.get_mut())?;
    T::deserialize(Deserializer::from(root)).map_err(|mut error| {
        error.set_input(Some(text));
        error.into()
    })
}

fn respell(table: &mut DeTable<'_>) -> Result<(), ScenarioError> {
    for (typed, mut value) in std::mem::take(table) {
        if let DeValue::Table(inner) = value.get_mut() {
            respell(inner)?;
        }
        let key = typed.get_ref().trim().to_lowercase().replace(['-', ' '], "_");
        if table.insert(Spanned::new(typed.span(), key.clone().into()), value).is_some() {
            return Err(ScenarioError::Twice(key));
        }
    }
    Ok(())
}
