//! Runs a record again.
//!
//! Once the code has changed, the recorded choices may lead elsewhere, and passing under them would
//! show nothing. So a replay that does not fail goes on to search the record's workload.

use crate::digest::Digest;
use crate::plan::Plan;
use crate::record::Record;
use crate::shrink::Search;
use crate::subject::{Detail, Subject, Verdict, Violation};
use crate::trace::Trace;
use serde::{Deserialize, Serialize};

/// The most schedules that a replay searches.
const SEARCH_RUNS: u64 = 20_000;

/// What became of a record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    /// Whether the recorded choices gave the recorded steps.
    pub fits: bool,
    /// How many other schedules were tried.
    pub searched: u64,
    /// How the run shown ended.
    pub verdict: Verdict,
    /// The fingerprint of the run shown.
    pub digest: Digest,
    /// How many steps it took.
    pub steps: u64,
    /// The failing run, or the run under the recorded choices if none failed.
    pub trace: Trace,
}

/// Replays `record`. The error says what is wrong with its workload.
pub fn replay<S: Subject>(subject: &mut S, record: &Record) -> Result<Replayed, String> {
    let workload: S::Workload =
        serde_path_to_error::deserialize(&record.workload).map_err(|error| {
            match error.path().to_string().as_str() {
                "." => format!("workload: {}", error.inner()),
                path if path.starts_with('[') => format!("workload{error}"),
                _ => format!("workload.{error}"),
            }
        })?;
    subject.validate(&workload).map_err(|cause| format!("workload: {cause}"))?;

    let mut run = subject.simulate(&workload, &record.plan, Detail::Trace);
    let fits = record.digest == Some(run.digest);
    let mut searched = 0;
    if run.verdict == Verdict::Passed {
        let found: Option<Plan> = {
            let mut search = Search::new(subject, &|_: &Violation| true);
            let case = search.find(&workload, &record.plan, SEARCH_RUNS, true);
            searched = search.runs() - 1;
            case.map(|case| case.plan)
        };
        if let Some(plan) = found {
            run = subject.simulate(&workload, &plan, Detail::Trace);
        }
    }
    Ok(Replayed {
        fits,
        searched,
        verdict: run.verdict,
        digest: run.digest,
        steps: run.steps,
        trace: run.trace.unwrap_or_default(),
    })
}
