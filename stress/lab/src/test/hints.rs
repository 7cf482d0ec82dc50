//! Advice on the tests that got no verdict.

use super::suite::Test;
use super::workspace::Workspace;
use joggle_engine::{TestResult, TestVerdict};
use std::collections::BTreeMap;

/// How to give long tests more room, and for each package the lines of Cargo.toml that skip its
/// tests that got no verdict.
pub(super) fn hints(tests: &[Test], results: &[TestResult], workspace: &Workspace) -> Vec<String> {
    let mut hints = Vec::new();
    if results.iter().any(|result| result.verdict == TestVerdict::TooLong) {
        hints.push(
            "--max-time and --max-steps set how long a run may be, and --time the whole search."
                .to_owned(),
        );
    }
    let mut by_package = BTreeMap::<&str, Vec<_>>::new();
    for result in results.iter().filter(|result| result.is_unjudged()) {
        if let Some(test) = tests.iter().find(|test| test.label == result.name) {
            let cause = result.cause.as_deref().unwrap_or("too long");
            by_package.entry(&test.name.package).or_default().push((cause, test.name.to_string()));
        }
    }
    for (name, mut skips) in by_package {
        let Some(package) = workspace.package(name) else { continue };
        let manifest = &package.manifest_path;
        let manifest = manifest.strip_prefix(&workspace.root).unwrap_or(manifest).display();
        skips.sort();
        skips.dedup();
        let mut entries = String::new();
        for group in skips.chunk_by(|one, other| one.0 == other.0) {
            entries += &format!("    # {}\n", group[0].0.replace(char::is_control, " "));
            entries.extend(
                group.iter().map(|(_, test)| format!("    {},\n", serde_json::json!(test))),
            );
        }
        // TOML allows neither a table nor a key twice.
        let table = &package.metadata["joggle"];
        hints.push(match (table.is_object(), table.get("skip")) {
            (_, Some(_)) => format!("To skip them, add to `skip` in {manifest}:\n\n{entries}"),
            (true, None) => format!(
                "To skip them, add to [package.metadata.joggle] in {manifest}:\n\n\
                 skip = [\n{entries}]"
            ),
            (false, None) => format!(
                "To skip them, add to {manifest}:\n\n\
                 [package.metadata.joggle]\nskip = [\n{entries}]"
            ),
        });
    }
    hints
}
