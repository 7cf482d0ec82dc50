//! Keeps a campaign's reports in an output folder.
//!
//! Each campaign has a subfolder named after what it runs, and holds a lock on it. So a second
//! campaign never writes over a first, and running the same one again replaces its verdict.

use super::{campaign_page, junit, markdown, timeline_page};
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
/// `unfinished` says which campaign it is. It stands in the folder meanwhile, so one that is killed
/// leaves no pass there. A failure to write is added to the summary's `lab_failures`.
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
pub fn publish_merged(folder: &Path, summary: &mut Summary) {
    write(folder, MERGED, summary);
}

/// Writes a finding's timeline into `folder`, and notes its path in the finding.
pub fn publish_timeline(folder: &Path, finding: &mut Finding) -> Result<(), FileError> {
    let path = folder.join(timeline_name(finding));
    files::write_atomically(&path, timeline_page(finding).as_bytes())?;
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

/// A twin that is running gets the next name.
fn claim(out: &Path, summary: &Summary) -> Result<Claim, FileError> {
    let mut name = format!("seed-{}-{}", summary.seed, short_hash(&summary.title, &summary.limit));
    if summary.shard != Shard::WHOLE {
        name += &format!("-shard-{}-of-{}", summary.shard.index(), summary.shard.count());
    }
    let (mut folder, mut twins) = (out.join(&name), 1);
    loop {
        let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
        let lock = lock.map_err(|error| FileError::new(out, error))?;
        // A file system without locks is still a place to write.
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(Claim { folder, lock });
        }
        twins += 1;
        folder = out.join(format!("{name}-{twins}"));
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
        // Any that were written say too little now. They are replaced if they can be, or else gone.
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
    let results = forms.map(|(name, text)| {
        let path = folder.join(name);
        let written = text.and_then(|text| files::write_atomically(&path, text.as_bytes()));
        // Removing a file needs no room, so not even a full disk keeps an old verdict.
        written.inspect_err(|_| drop(fs::remove_file(&path)))
    });
    results.into_iter().collect()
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
