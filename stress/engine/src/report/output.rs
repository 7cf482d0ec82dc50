//! Keeps a campaign's reports in an output folder.
//!
//! Each campaign has a subfolder named after what it runs, and holds a lock on it. So a second
//! campaign never writes over a first, and running the same one again replaces its verdict.

use super::file::{ensure_replaceable, save};
use super::html::{campaign_page, timeline_page};
use super::junit::junit;
use super::markdown::markdown;
use crate::digest::Digest;
use crate::files::{self, FileError};
use crate::finding::Finding;
use crate::shard::Shard;
use crate::summary::Summary;
use std::fs::{self, File, TryLockError};
use std::hash::Hasher;
use std::path::{Path, PathBuf};

/// What [`merge`](super::merge) looks for.
pub(super) const SUMMARY: &str = "summary.json";
/// Under another name, so that it is never taken for a shard.
const MERGED: &str = "merged.json";
const PAGE: &str = "index.html";
const JUNIT: &str = "junit.xml";
const MARKDOWN: &str = "summary.md";

/// Runs `campaign` and writes its JSON, JUnit, Markdown, page and timelines under `out`.
///
/// `unfinished` says which campaign it is. It is written first, so a campaign that is killed
/// leaves no pass behind. A failure to write is added to the summary's `lab_failures`.
pub fn publish(out: &Path, unfinished: &Summary, campaign: impl FnOnce() -> Summary) -> Summary {
    let claim = claim(out, unfinished);
    if let Ok(Claim { folder, .. }) = &claim {
        // If this fails, the old verdict is gone all the same. Only the last write has to succeed.
        write(folder, SUMMARY, &mut Summary { complete: false, ..unfinished.clone() });
    }
    let mut summary = campaign();
    match &claim {
        Ok(Claim { folder, .. }) => write(folder, SUMMARY, &mut summary),
        Err(error) => note(&mut summary, error),
    }
    summary
}

/// Writes the reports of a merged summary straight into `folder`, in place of any earlier ones.
///
/// It fails, having written nothing, if another program's file has one of their names. A failure to
/// write is added to the summary's `lab_failures`.
pub fn publish_merged(folder: &Path, summary: &mut Summary) -> Result<(), FileError> {
    for name in [JUNIT, MARKDOWN, PAGE, MERGED] {
        ensure_replaceable(&folder.join(name))?;
    }
    write(folder, MERGED, summary);
    Ok(())
}

/// Writes a finding's timeline into `folder`, and notes its path in the finding.
pub fn publish_timeline(folder: &Path, finding: &mut Finding) -> Result<(), FileError> {
    let path = folder.join(timeline_name(finding));
    save(&path, &timeline_page(finding))?;
    finding.timeline = Some(path);
    Ok(())
}

/// A campaign's folder, and the lock that keeps it.
struct Claim {
    folder: PathBuf,
    lock: File,
}

impl Drop for Claim {
    /// Closing is not enough: a child shares the lock from its fork until its exec.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// If another process is running the same campaign, this one gets the next free name.
fn claim(out: &Path, summary: &Summary) -> Result<Claim, FileError> {
    let mut name = format!("seed-{}-{}", summary.seed, short_hash(&summary.title, &summary.limit));
    if summary.shard != Shard::WHOLE {
        name += &format!("-shard-{}-of-{}", summary.shard.index(), summary.shard.count());
    }
    let (mut folder, mut copies) = (out.join(&name), 1);
    loop {
        let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
        let lock = lock.map_err(|error| FileError::new(out, error))?;
        // A file system without locks is still a place to write.
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(Claim { folder, lock });
        }
        copies += 1;
        folder = out.join(format!("{name}-{copies}"));
    }
}

fn write(folder: &Path, json: &str, summary: &mut Summary) {
    let findings = summary.findings.iter_mut();
    let errors: Vec<_> = findings.filter_map(|it| publish_timeline(folder, it).err()).collect();
    errors.iter().take(1).for_each(|error| note(summary, error));

    summary.page = Some(folder.join(PAGE));
    if let Err(error) = write_verdicts(folder, json, summary) {
        note(summary, &error);
        summary.page = None;
        // Those that were written do not mention this failure, so they are written again.
        let _ = write_verdicts(folder, json, summary);
    }
}

/// Replaces every file that gives a verdict. It tries them all, and gives the first error.
fn write_verdicts(folder: &Path, json: &str, summary: &Summary) -> Result<(), FileError> {
    let text = serde_json::to_string(summary).map_err(|error| FileError::new(folder, error));
    let forms = [
        (JUNIT, Ok(junit(summary))),
        (MARKDOWN, Ok(markdown(summary))),
        (PAGE, Ok(campaign_page(summary))),
        (json, text.map(|text| text + "\n")),
    ];
    forms.map(|(name, text)| save(&folder.join(name), &text?)).into_iter().collect()
}

fn note(summary: &mut Summary, error: &FileError) {
    summary.lab_failures.push(format!("the reports could not be written to {error}"));
}

fn timeline_name(finding: &Finding) -> String {
    let title = files::slug(&format!("{}-{}", finding.clause, finding.cause));
    format!("timeline-{title}-{}.html", short_hash(&finding.name(), &finding.circumstances()))
}

fn short_hash(first: &str, second: &str) -> String {
    let mut hash = Digest::default();
    hash.write(format!("{first}\0{second}").as_bytes());
    format!("{:08x}", hash.finish() >> 32)
}
