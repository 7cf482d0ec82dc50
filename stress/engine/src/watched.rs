//! How the engine calls a subject: under the watchdog, and with limits on the text that comes
//! back, so that a huge panic message makes no huge report.

use crate::plan::Plan;
use crate::status::in_run;
use crate::subject::{Detail, Run, Subject, Verdict};

const MAX_NAME_BYTES: usize = 512;
const MAX_STEP_BYTES: usize = 2 << 10;
const MAX_MESSAGE_BYTES: usize = 8 << 10;
const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// The engine runs a subject only through these.
pub(crate) trait Watched: Subject {
    fn run_watched(&mut self, workload: &Self::Workload, plan: &Plan, detail: Detail) -> Run {
        in_run(|| self.run(workload, plan, detail)).capped()
    }

    fn simulate_watched(&mut self, workload: &Self::Workload, plan: &Plan, detail: Detail) -> Run {
        in_run(|| self.simulate(workload, plan, detail)).capped()
    }

    /// Adds the subject's diagnosis and source lines to the trace of a run that has failed under `plan`.
    fn annotate(&mut self, mut run: Run, workload: &Self::Workload, plan: &Plan) -> Run {
        let trace = run.trace.get_or_insert_default();
        trace.notes.extend(in_run(|| self.diagnose(workload, plan)));
        trace.quote_sources(&self.source_folders());
        run.capped()
    }
}

impl<S: Subject> Watched for S {}

impl Run {
    /// The run with the middle cut out of each overlong text.
    pub fn capped(mut self) -> Self {
        match &mut self.verdict {
            Verdict::Passed | Verdict::OutOfTime => {}
            Verdict::LabFailed(why) | Verdict::TooLong(why) => cap(why, MAX_MESSAGE_BYTES),
            Verdict::Broke(violation) => {
                cap(&mut violation.cause, MAX_NAME_BYTES);
                cap(&mut violation.message, MAX_MESSAGE_BYTES);
            }
            Verdict::Unsupported { what, message } => {
                cap(what, MAX_NAME_BYTES);
                cap(message, MAX_MESSAGE_BYTES);
            }
        }
        if let Some(trace) = &mut self.trace {
            trace.threads.iter_mut().for_each(|name| cap(name, MAX_NAME_BYTES));
            trace.steps.iter_mut().for_each(|step| cap(&mut step.text, MAX_STEP_BYTES));
            trace.notes.iter_mut().for_each(|note| cap(note, MAX_MESSAGE_BYTES));
            cap(&mut trace.output, MAX_OUTPUT_BYTES);
        }
        self
    }
}

/// Keeps the start and the end of `text`, within `most` bytes in all.
fn cap(text: &mut String, most: usize) {
    const MARKER_BYTES: usize = 64;
    if text.len() <= most {
        return;
    }
    let half = (most - MARKER_BYTES) / 2;
    let is_boundary = |&at: &usize| text.is_char_boundary(at);
    let start = (0..=half).rev().find(is_boundary).unwrap_or(0);
    let end = (text.len() - half..text.len()).find(is_boundary).unwrap_or(text.len());
    *text = format!("{} [{} bytes left out] {}", &text[..start], end - start, &text[end..]);
}
