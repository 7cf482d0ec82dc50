//! What `cargo metadata` says of the user's workspace.

use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};

#[derive(Debug, Deserialize)]
pub(super) struct Workspace {
    #[serde(rename = "workspace_root")]
    pub(super) root: PathBuf,
    /// Its members.
    pub(super) packages: Vec<Package>,
    pub(super) target_directory: PathBuf,
    /// `[workspace.metadata]`.
    #[serde(default)]
    pub(super) metadata: Value,
}

#[derive(Debug, Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) manifest_path: PathBuf,
    /// `[package.metadata]`.
    #[serde(default)]
    pub(super) metadata: Value,
}

impl Workspace {
    pub(super) fn manifest(&self) -> PathBuf {
        self.root.join("Cargo.toml")
    }

    pub(super) fn package(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    /// The workspace's own spelling of `path`, if that is its manifest or a member's.
    pub(super) fn own_manifest(&self, path: &Path) -> Option<PathBuf> {
        let members = self.packages.iter().map(|package| package.manifest_path.clone());
        members.chain([self.manifest()]).find(|own| own == path)
    }
}
