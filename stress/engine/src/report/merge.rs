//! Adds the shards of one campaign up to one summary.
//!
//! Each shard must be there once and have run to its end, on whichever platform. Anything else is
//! listed in `lab_failures`, so it is no pass. Findings are kept wherever they come from.

use super::escape::shell_command;
use super::output::SUMMARY;
use super::words::list;
use crate::files::FileError;
use crate::finding::Finding;
use crate::shard::Shard;
use crate::summary::{Part, Summary};
use crate::test_result::TestResult;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

/// What [`merge`] made of some folders.
#[derive(Debug)]
pub struct Merged {
    /// The whole campaign. It has no `parts` if no summary could be read.
    pub summary: Summary,
    /// The paths that could not be used. The summary lists them too.
    pub unreadable: Vec<FileError>,
}

/// Merges the summaries in or under `paths`, reading one at a time.
pub fn merge(paths: &[PathBuf]) -> Merged {
    let (mut files, mut unreadable) = (BTreeMap::new(), Vec::new());
    for path in paths {
        match find(path, &mut files) {
            Ok(0) => unreadable.push(FileError::new(path, format!("it holds no {SUMMARY}"))),
            Ok(_) => {}
            Err(error) => unreadable.push(error),
        }
    }
    let mut sum = Sum::default();
    for path in files.into_values() {
        match Summary::load(&path) {
            Ok(shard) => sum.add(path, shard),
            Err(error) => unreadable.push(error),
        }
    }
    sum.problems.extend(unreadable.iter().map(FileError::to_string));
    Merged { summary: sum.finish(), unreadable }
}

/// Counts the summaries at `path`, and files them by their real paths so that none is read twice.
/// Links to folders are not followed beneath `path`, since they may go round in a circle.
fn find(path: &Path, files: &mut BTreeMap<PathBuf, PathBuf>) -> Result<usize, FileError> {
    let failed = |error| FileError::new(path, error);
    if !path.is_dir() {
        files.insert(path.canonicalize().map_err(failed)?, path.to_owned());
        return Ok(1);
    }
    let mut found = 0;
    for entry in fs::read_dir(path).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if entry.file_name() == SUMMARY || entry.file_type().map_err(failed)?.is_dir() {
            found += find(&entry.path(), files)?;
        }
    }
    Ok(found)
}

#[derive(Default)]
struct Sum {
    /// The first shard read, less its counts, with those of every shard that fits added.
    total: Option<Summary>,
    /// Where each of those shards was found.
    sources: BTreeMap<Shard, PathBuf>,
    findings: HashMap<(String, String), Finding>,
    tests: BTreeMap<String, TestResult>,
    /// Whether a shard did not run to its end, or the lab failed in it.
    unsound: bool,
    problems: Vec<String>,
}

impl Sum {
    fn add(&mut self, path: PathBuf, mut shard: Summary) {
        let part = Part {
            shard: shard.shard,
            platform: shard.platform.clone(),
            runs: shard.runs,
            findings: shard.findings.len() as u64,
            complete: shard.is_sound() && !shard.tests.iter().any(TestResult::is_unjudged),
        };
        for mut finding in shard.findings.drain(..) {
            relocate(&mut finding, &path);
            self.add_finding(finding);
        }
        let total = self.total.get_or_insert_with(|| Summary {
            limit: shard.limit.clone(),
            ..Summary::new(&shard.title, &shard.commit, shard.seed, shard.shard)
        });
        let name = format!("shard {} in {}", shard.shard, path.display());
        if let Some(difference) = difference(&shard, total) {
            return self.problems.push(format!("{name} is from another campaign: {difference}"));
        }
        match self.sources.entry(shard.shard) {
            Entry::Vacant(entry) => entry.insert(path),
            Entry::Occupied(first) => {
                return self.problems.push(format!("{name} is also in {}", first.get().display()));
            }
        };
        if !shard.complete {
            self.problems.push(format!("{name} did not run to its end"));
        }
        self.problems.extend(shard.lab_failures.iter().map(|why| format!("{name}: {why}")));
        self.unsound |= !shard.is_sound();
        for test in shard.tests.drain(..) {
            match self.tests.entry(test.name.clone()) {
                Entry::Vacant(entry) => drop(entry.insert(test)),
                Entry::Occupied(mut entry) => entry.get_mut().merge(test),
            }
        }
        shard.hints.retain(|hint| !total.hints.contains(hint));
        total.hints.append(&mut shard.hints);
        // Shards run side by side.
        total.seconds = total.seconds.max(shard.seconds);
        total.add_counts(shard);
        total.parts.push(part);
    }

    /// Keeps the earliest run of each cause, as one campaign would have.
    fn add_finding(&mut self, mut finding: Finding) {
        let key = (finding.clause.clone(), finding.cause.clone());
        if let Some(mut other) = self.findings.remove(&key) {
            if other.run <= finding.run {
                std::mem::swap(&mut finding, &mut other);
            }
            finding.count = finding.count.saturating_add(other.count);
        }
        self.findings.insert(key, finding);
    }

    fn finish(mut self) -> Summary {
        let nothing = || Summary::new("no campaign", "", crate::Seed(0), Shard::WHOLE);
        let mut total = self.total.unwrap_or_else(nothing);
        total.parts.sort_by_key(|part| part.shard);
        let missing = missing(&total.parts, total.shard.count());
        total.complete = missing.is_none() && !self.unsound;
        total.tests = self.tests.into_values().collect();
        total.lab_failures = missing.into_iter().chain(self.problems.drain(..)).collect();
        let platforms: BTreeSet<_> = total.parts.iter().map(|part| &part.platform).collect();
        total.platform = list(&Vec::from_iter(platforms), 4);
        total.shard = Shard::WHOLE;
        total.findings = self.findings.into_values().collect();
        total.findings.sort_by_cached_key(|finding| (finding.run, finding.name()));
        total.list_unreached();
        total
    }
}

/// The first way in which `shard` is not part of the campaign `total`.
fn difference(shard: &Summary, total: &Summary) -> Option<String> {
    let identity = |summary: &Summary| {
        [
            ("seed", summary.seed.to_string()),
            ("commit", summary.commit.clone()),
            ("title", summary.title.clone()),
            ("limit", summary.limit.clone()),
            ("number of shards", summary.shard.count().to_string()),
        ]
    };
    let mut pairs = identity(shard).into_iter().zip(identity(total));
    let ((what, found), (_, wanted)) = pairs.find(|(found, wanted)| found != wanted)?;
    Some(format!("its {what} is \"{found}\", not \"{wanted}\""))
}

/// Names the shards out of `count` that the sorted `parts` lack.
fn missing(parts: &[Part], count: u32) -> Option<String> {
    if parts.is_empty() {
        return Some("no shard was found".to_owned());
    }
    let (mut gaps, mut next) = (Vec::new(), 1);
    let present = parts.iter().map(|part| u64::from(part.shard.index()));
    for index in present.chain([u64::from(count) + 1]) {
        match index - next {
            0 => {}
            1 => gaps.push(next.to_string()),
            _ => gaps.push(format!("{next} to {}", index - 1)),
        }
        next = index + 1;
    }
    match count as usize - parts.len() {
        0 => None,
        1 => Some(format!("shard {} of {count} is missing", gaps[0])),
        _ => Some(format!("shards {} of {count} are missing", list(&gaps, 10))),
    }
}

/// Points a finding at its record here, if its output folder has come from another machine.
fn relocate(finding: &mut Finding, summary: &Path) {
    finding.timeline = None;
    let Some(old) = &finding.record else { return };
    let out = summary.parent().and_then(Path::parent);
    let new = out.zip(old.file_name()).map(|(out, name)| out.join(name));
    let Some(new) = new.filter(|new| new.is_file()) else { return };
    let [from, to] = [old, &new].map(|path| shell_command([&*path.to_string_lossy()]));
    finding.commands.iter_mut().for_each(|command| *command = command.replace(&from, &to));
    finding.record = Some(new);
}
