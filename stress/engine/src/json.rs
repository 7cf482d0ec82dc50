//! A value whose type only the subject knows.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_transcode::transcode;

/// Any JSON value, kept as compact text. As a tree, a long workload would take eighty times the
/// memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Json(Vec<u8>);

impl Json {
    /// The JSON of `value`.
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(Self)
    }

    /// Reads it as a `T`. The error gives the path to what is wrong, beneath the key `name`.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        let parser = &mut serde_json::Deserializer::from_slice(&self.0);
        serde_path_to_error::deserialize(parser).map_err(|error| {
            let (path, cause) = (error.path().to_string(), without_place(error.inner()));
            match path.as_str() {
                "." => format!("{name}: {cause}"),
                _ if path.starts_with('[') => format!("{name}{path}: {cause}"),
                _ => format!("{name}.{path}: {cause}"),
            }
        })
    }
}

/// A line and column within the value would not be those of its file.
fn without_place(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.split(" at line ").next().unwrap_or(&text).to_owned()
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        transcode(&mut serde_json::Deserializer::from_slice(&self.0), serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Taken raw first, so that the limit on nesting is the same in a file and in a request.
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let mut compact = serde_json::Serializer::new(Vec::new());
        transcode(&mut serde_json::Deserializer::from_str(raw.get()), &mut compact)
            .map_err(|error| de::Error::custom(without_place(&error)))?;
        Ok(Self(compact.into_inner()))
    }
}
