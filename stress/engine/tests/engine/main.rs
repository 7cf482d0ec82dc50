//! The engine, tested on a toy subject.

mod campaigns;
mod escaping;
mod formats;
mod losses;
mod merging;
mod places;
mod replay;
mod samples;
mod scheduler;
mod shrinking;
mod strategies;
mod stub;
mod support;
mod time;
mod toy;
mod verdicts;
