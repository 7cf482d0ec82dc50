//! Made-up results, with the same text in every place that a user's text can reach.

use joggle_engine::*;

pub fn finding(text: &str) -> Finding {
    let some = || Some(text.to_owned());
    let kinds = [StepKind::Action, StepKind::Primitive, StepKind::Wait, StepKind::Fault];
    let step = |kind| Step {
        thread: 0,
        kind,
        text: text.into(),
        topic: some(),
        location: some(),
        source: some(),
        wakes: vec![0],
    };
    let stuck = vec![Stuck { thread: 0, waits_for: text.into(), location: some() }];
    Finding {
        scenario: text.into(),
        run: Some(3),
        steps: 4,
        record: Some(text.into()),
        timeline: Some(format!("{text}/timeline.html").into()),
        commands: vec![text.into()],
        trace: Trace {
            threads: vec![text.into()],
            steps: kinds.map(step).into(),
            stuck,
            notes: vec![text.into()],
            output: format!("{0}\n{0}.", text.replace(['\r', '\n'], " ")),
        },
        ..Finding::new(Seed(u64::MAX), Violation::new(text, text, text))
    }
}

pub fn summary(text: &str) -> Summary {
    let counts = || [(text.to_owned(), 5)].into();
    let shard = Shard::WHOLE;
    Summary {
        limit: text.into(),
        platform: text.into(),
        runs: 9,
        faults: counts(),
        failpoints: counts(),
        probes: counts(),
        extents: counts(),
        tests: vec![TestResult {
            cause: Some(text.into()),
            message: Some(text.into()),
            ..TestResult::new(text, 1, TestVerdict::Unsupported)
        }],
        unreached: vec![text.into()],
        findings: vec![finding(text)],
        lab_failures: vec![text.into()],
        page: Some(text.into()),
        parts: vec![Part { shard, platform: text.into(), runs: 9, findings: 1, complete: true }],
        ..Summary::new(text, text, Seed(1), shard)
    }
}
