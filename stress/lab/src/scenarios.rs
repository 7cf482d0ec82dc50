//! Turns the words after `--scenario` into scenarios.

use super::Error;
use joggle_engine::files::{self, FileError};
use joggle_engine::{Digest, Record};
use joggle_scenarios::Scenario;
use std::hash::Hasher;
use std::path::Path;

/// How alike a name must be to be suggested, on Jaro's scale from 0 to 1.
const ALIKE: f64 = 0.7;

/// A scenario that the user named.
pub struct Chosen {
    pub scenario: Scenario,
    /// The same on every machine, and different for a file with other settings.
    pub title: String,
}

/// The built-in scenario of that name, or else the file at that path.
pub fn choose(word: &str) -> Result<Chosen, Error> {
    let path = Path::new(word);
    let is_path = word.contains(['/', '.']);
    match built_in(word) {
        Ok(scenario) if !is_path => Ok(Chosen { title: scenario.name.clone(), scenario }),
        Err(error) if !is_path && !path.exists() => Err(error),
        _ => {
            let text = files::read_text(path, Scenario::MAX_BYTES)?;
            let scenario = Scenario::parse(&text).map_err(|error| FileError::new(path, error))?;
            let mut settings = Digest::default();
            settings.write(&serde_json::to_vec(&scenario).map_err(Error::lab)?);
            let title = format!("{} ({:08x})", scenario.name, settings.finish() >> 32);
            Ok(Chosen { scenario, title })
        }
    }
}

/// The built-in scenario of that name, whatever its case and hyphens.
pub fn built_in(name: &str) -> Result<Scenario, Error> {
    let letters = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let likeness = |scenario: &Scenario| strsim::jaro(&letters(name), &letters(&scenario.name));
    let all = joggle_scenarios::built_in();
    let nearest = all.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest.filter(|nearest| likeness(nearest) > ALIKE) {
        Some(same) if letters(&same.name) == letters(name) => return Ok(same.clone()),
        Some(nearest) => format!("; did you mean `{}`?", nearest.name),
        None => String::new(),
    };
    let names: Vec<_> = all.iter().map(|scenario| scenario.name.as_str()).collect();
    let names = names.join(", ");
    Err(Error::bad_input(format!("there is no scenario `{name}`{hint}\nbuilt in: {names}")))
}

/// The failures that were fixed, and must stay so.
pub fn recorded() -> Result<Vec<Record>, Error> {
    let parse = |(file, text): &(&str, &str)| {
        Record::parse(text).map_err(|cause| {
            FileError::new(&Path::new("scenarios/recorded").join(file), cause).into()
        })
    };
    joggle_scenarios::recorded().iter().map(parse).collect()
}
