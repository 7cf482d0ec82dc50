//! Shows how a campaign is going: a bar on a terminal, and anywhere a line for each new finding.

use super::console;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use joggle_engine::campaign::Progress;
use joggle_engine::report::{Count, Plain};

const NOTCHES: u64 = 1000;

/// The bar, which is cleared when its last clone is dropped.
#[derive(Clone)]
pub struct Meter(ProgressBar);

impl Meter {
    /// A bar that is drawn once a run has ended.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:30}] {percent:>3}%  {elapsed}  {wide_msg}")
            .expect("the template is well formed")
            .progress_chars("=> ");
        Self(ProgressBar::new(NOTCHES).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// Prints a line above the bar.
    pub fn note(&self, line: &str) {
        self.0.suspend(|| console::note(line));
    }

    /// Shows a campaign's progress.
    pub fn show(&self, progress: Progress<'_>) {
        match progress {
            Progress::Ran { runs, fraction } => {
                self.0.set_position((fraction * NOTCHES as f64) as u64);
                self.0.set_message(Count(runs, "run").to_string());
            }
            Progress::Found(seed, violation) => {
                let (clause, cause) = (Plain(&violation.clause), Plain(&violation.cause));
                self.note(&format!("found {clause} ({cause}) with seed {seed}"));
            }
        }
    }
}
