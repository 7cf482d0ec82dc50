//! A test binary: how Cargo would start it, and the tests in it.

use super::instrument::rustc::LIBTEST_SYMBOL;
use super::tools::{self, output_of};
use crate::{Error, console};
use joggle_abi::Marker;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

/// A test binary, and how Cargo would start it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Binary {
    pub(super) program: PathBuf,
    /// The user's filters and other arguments for libtest.
    pub(super) arguments: Vec<OsString>,
    pub(super) directory: PathBuf,
    pub(super) environment: Vec<(OsString, OsString)>,
    pub(super) package: String,
    /// The folder of the runtime library.
    pub(super) runtime: PathBuf,
    /// Cargo's word for the kind of target, such as `lib` or `test`.
    pub(super) kind: Option<String>,
}

/// Tells a test from every other in a workspace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TestName {
    pub(super) package: String,
    /// The library, binary or integration test.
    pub(super) target: String,
    /// Which of those, since a library and a binary may share a name. Older records do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<String>,
    /// As libtest knows it.
    pub(super) path: String,
}

impl fmt::Display for TestName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.target, self.path)
    }
}

/// A test that the user's filters select.
#[derive(Debug, Clone)]
pub(super) struct Listed {
    pub(super) name: TestName,
    pub(super) binary: Arc<Binary>,
    /// The arguments of its `#[joggle::test]`, if it has one.
    pub(super) attribute: Option<String>,
    /// Whether libtest would pass over it.
    pub(super) is_ignored: bool,
}

/// The tests of some binaries.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub(super) tests: Vec<Listed>,
    /// Whether any test is marked, even one that the filters leave out.
    pub(super) has_marks: bool,
}

impl Listing {
    /// Lists the tests. A binary that is not libtest's is never started.
    pub(super) fn of(binaries: Vec<Binary>) -> Result<Self, Error> {
        let mut listing = Self::default();
        for binary in binaries {
            let bytes = tools::map(&binary.program).map_err(Error::lab)?;
            if tools::holds(&bytes, LIBTEST_SYMBOL) {
                let attributes = attributes(&bytes).map_err(Error::bad_input)?;
                listing.has_marks |= !attributes.is_empty();
                listing.add(Arc::new(binary), &attributes)?;
            } else {
                let is_macro = binary.kind.as_deref() == Some("proc-macro");
                let what = if is_macro { "is a procedural macro" } else { "has `harness = false`" };
                console::note(&format!("{} {what}, and is not searched", binary.target()));
            }
        }
        Ok(listing)
    }

    fn add(&mut self, binary: Arc<Binary>, attributes: &BTreeMap<&str, &str>) -> Result<(), Error> {
        let asked = |option: &str| binary.arguments.iter().any(|word| word == option);
        let ignored = match asked("--ignored") || asked("--include-ignored") {
            true => BTreeSet::new(),
            false => binary.list(&["--ignored"])?,
        };
        self.tests.extend(binary.list(&[])?.into_iter().map(|path| Listed {
            attribute: attributes.get(path.as_str()).map(|&text| text.to_owned()),
            is_ignored: ignored.contains(&path),
            name: TestName {
                package: binary.package.clone(),
                target: binary.target(),
                kind: binary.kind.clone(),
                path,
            },
            binary: Arc::clone(&binary),
        }));
        Ok(())
    }
}

impl Binary {
    /// Starts `program` where, and with the variables that, the binary would have.
    pub(super) fn command_for(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env_clear().envs(self.environment.iter().cloned());
        // The binary names this folder too, but the project may have moved since it was linked.
        tools::put_first(&mut command, "LD_LIBRARY_PATH", &self.runtime);
        command
    }

    /// The name of its crate, to which Cargo adds a hash.
    fn target(&self) -> String {
        let file = self.program.file_name().unwrap_or_default().to_string_lossy();
        file.rsplit_once('-').map_or(&*file, |(name, _)| name).replace('-', "_")
    }

    fn list(&self, more: &[&str]) -> Result<BTreeSet<String>, Error> {
        let mut command = self.command_for(&self.program);
        let output = output_of(command.arg("--list").args(more).args(&self.arguments));
        let output = output.map_err(|why| {
            Error::bad_input(format!("{} could not list its tests: {why}", self.program.display()))
        })?;
        let text = String::from_utf8_lossy(&output);
        Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
    }
}

/// The attribute's arguments for each marked test in a binary, by the test's path.
fn attributes(binary: &[u8]) -> Result<BTreeMap<&str, &str>, String> {
    let tag = Marker::tag();
    let starts = memchr::memmem::find_iter(binary, &tag);
    let check = |marker: Marker<'_>| match marker.version {
        Marker::VERSION => Ok(()),
        _ => Err(format!(
            "{}::{} uses a release of the joggle crate that does not match this command, which is {}",
            marker.target,
            marker.path,
            env!("CARGO_PKG_VERSION")
        )),
    };
    let markers = starts.filter_map(|start| Marker::read(&binary[start..]));
    markers.map(|marker| check(marker).map(|()| (marker.path, marker.settings))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_found_among_other_bytes_and_their_version_is_checked() {
        let binary = |version| format!("junk{}{version}\0app::a::b\0cpus = 2\0junk", Marker::tag());
        let current = binary(Marker::VERSION);
        assert_eq!(attributes(current.as_bytes()), Ok([("a::b", "cpus = 2")].into()));
        assert!(attributes(binary("1").as_bytes()).unwrap_err().contains("does not match"));
    }
}
