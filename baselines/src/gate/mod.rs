//! Repeats a cycle of work, and judges what the process holds after each. It knows no pool.
//!
//! | File | Job |
//! |---|---|
//! | `probe` | Reads each [`Gauge`] from the operating system and the allocator |
//! | `measure` | Repeats a cycle, and keeps every reading in a [`Series`] |
//! | `leak` | Judges a series by itself |
//! | `figure`, `compare` | Hold what a cycle costs against a stored [`Baseline`] |
//! | `file` | The format of a stored baseline |
//! | `plant` | Real leaks, to show that the gate fires |

mod compare;
mod figure;
mod file;
mod leak;
mod measure;
mod plant;
mod probe;

pub use compare::{Comparison, Verdict};
pub use figure::{Amount, Figure, PerFigure, Tolerance};
pub use file::{Baseline, platform};
pub use leak::Leak;
pub use measure::{Cycle, Series, Track, Work, measure};
pub use plant::Plant;
pub use probe::{Gauge, Probe, ProbeError, Sample};
