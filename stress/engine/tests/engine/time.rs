//! A timed campaign ends, whatever its subject does. Each of these would otherwise take an hour.

use crate::stub::Behaviour;
use crate::support::*;
use joggle_engine::campaign::{Campaign, Limit};
use joggle_engine::{Exit, Summary};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

fn briefly(behaviour: Behaviour) -> Summary {
    let lab = Lab::stub(behaviour);
    Campaign { limit: Limit::Time(Duration::from_millis(100)), ..lab.campaign() }.run()
}

#[test]
fn shrinking_is_cut_short() {
    let summary = briefly(Behaviour::UnboundedShrinking);
    assert!(only_finding(&summary).exact && summary.lab_failures.is_empty(), "{summary}");
}

#[test]
fn a_run_that_ignores_the_deadline_is_abandoned() {
    let summary = briefly(Behaviour::Slow { time: HOUR, beats: true });
    assert_eq!((summary.exit(), summary.runs), (Exit::LabFailed, 0), "{summary}");
}

#[test]
fn a_run_that_may_be_hung_when_the_time_is_up_is_no_pass() {
    let summary = briefly(Behaviour::Slow { time: HOUR, beats: false });
    assert_eq!(summary.exit(), Exit::LabFailed, "{summary}");
    assert!(summary.to_string().contains("had made no progress"), "{summary}");
}
