//! A finding's timeline: a lane per thread, and a row per step.
//!
//! Rows have one height and come in blocks, so a browser lays out only those in view. The page
//! reads without its script, which adds the highlighting and the filters.

use super::page::{finding_details, page};
use crate::finding::Finding;
use crate::report::escape::Plain;
use crate::report::words::Count;
use crate::trace::{Step, StepKind, Trace};
use maud::{Markup, PreEscaped, html};
use std::collections::HashMap;
use std::ops::Range;

const BLOCK_ROWS: usize = 100;
/// With more threads than this, lanes are narrow and each row names its thread.
const MOST_WIDE_LANES: usize = 7;

/// The finding as one HTML page.
pub fn timeline_page(finding: &Finding) -> String {
    let body = html! {
        header {
            h1 .bad { (Plain(&finding.name())) }
            (finding_details(finding))
        }
        @if finding.trace.steps.is_empty() {
            p { "There is no trace of this run." }
        } @else {
            (Timeline::new(&finding.trace).render())
            script { (PreEscaped(include_str!("timeline.js"))) }
        }
    };
    page(&finding.name(), include_str!("timeline.css"), body)
}

struct Timeline<'a> {
    trace: &'a Trace,
    lanes: Vec<usize>,
    /// In the order of first mention. A row gives its topic as a position here.
    topics: Vec<&'a str>,
    topic_positions: HashMap<&'a str, usize>,
}

impl<'a> Timeline<'a> {
    fn new(trace: &'a Trace) -> Self {
        let (mut topics, mut topic_positions) = (Vec::new(), HashMap::new());
        for topic in trace.steps.iter().filter_map(|step| step.topic.as_deref()) {
            topic_positions.entry(topic).or_insert_with(|| {
                topics.push(topic);
                topics.len() - 1
            });
        }
        Self { trace, lanes: trace.lanes(), topics, topic_positions }
    }

    fn lane(&self, step: &Step) -> usize {
        self.lanes.partition_point(|&thread| thread < step.thread)
    }

    fn is_narrow(&self) -> bool {
        self.lanes.len() > MOST_WIDE_LANES
    }

    /// Each stretch of rows through which a lane sleeps.
    fn sleeps(&self) -> Vec<(usize, Range<usize>)> {
        let (mut sleeps, mut since) = (Vec::new(), vec![None; self.lanes.len()]);
        for (row, step) in self.trace.steps.iter().enumerate() {
            let lane = self.lane(step);
            sleeps.extend(since[lane].map(|start| (lane, start..row)));
            for woken in
                step.wakes.iter().filter_map(|thread| self.lanes.binary_search(thread).ok())
            {
                sleeps.extend(since[woken].take().map(|start| (woken, start..row + 1)));
            }
            since[lane] = (step.kind == StepKind::Wait).then_some(row + 1);
        }
        let end = self.trace.steps.len();
        sleeps.extend((0..).zip(since).filter_map(|(lane, start)| Some((lane, start?..end))));
        sleeps.retain(|(_, rows)| !rows.is_empty());
        sleeps
    }

    /// Each wake, as the row and lane of the step that makes it and the lane of the thread woken.
    fn wakes(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.trace.steps.iter().enumerate().flat_map(move |(row, step)| {
            let lanes =
                step.wakes.iter().filter_map(|thread| self.lanes.binary_search(thread).ok());
            lanes.map(move |woken| (row, self.lane(step), woken))
        })
    }

    fn render(&self) -> Markup {
        let blocks = self.trace.steps.chunks(BLOCK_ROWS).zip((1..).step_by(BLOCK_ROWS));
        html! {
            main #timeline .narrow[self.is_narrow()] style={ "--lanes:" (self.lanes.len()) } {
                div .top {
                    (self.controls())
                    div .names {
                        @for &thread in &self.lanes {
                            @let name = Plain(self.trace.thread_name(thread));
                            span title=(name) { (name) }
                        }
                    }
                }
                div .rows {
                    @for (lane, rows) in self.sleeps() {
                        div .sleep style={
                            "--lane:" (lane) ";--from:" (rows.start) ";--rows:" (rows.len())
                        } {}
                    }
                    @for (row, from, to) in self.wakes() {
                        div .wake .leftward[to < from] style={
                            "--lane:" (from.min(to)) ";--across:" (from.abs_diff(to)) ";--from:" (row)
                        } {}
                    }
                    @for (block, first) in blocks {
                        div .block style={ "--rows:" (block.len()) } {
                            @for (step, number) in block.iter().zip(first..) { (self.row(step, number)) }
                        }
                    }
                }
                p #detail { "Click a step to follow its job through the run." }
            }
        }
    }

    fn controls(&self) -> Markup {
        let faults = self.trace.steps.iter().filter(|step| step.kind == StepKind::Fault).count();
        html! {
            nav {
                button #next-fault disabled[faults == 0] {
                    "Next of " (Count(faults as u64, "fault"))
                }
                select #topic aria-label="Follow" {
                    option value="" { "Follow nothing" }
                    @for (position, topic) in self.topics.iter().enumerate() {
                        option value=(position) { (Plain(topic)) }
                    }
                }
                button #next-step disabled { "Its next step" }
                label { input #only type="checkbox"; " Only its steps" }
                label { input #brief type="checkbox"; " Hide locks and system calls" }
                span .key .fault { "injected fault" }
                span .key .wait { "waiting" }
                span .key .waking { "wakes a thread" }
            }
        }
    }

    fn row(&self, step: &Step, number: usize) -> Markup {
        let kind = match step.kind {
            StepKind::Action => "action",
            StepKind::Primitive => "primitive",
            StepKind::Wait => "wait",
            StepKind::Fault => "fault",
        };
        let topic = step.topic.as_deref().map(|topic| self.topic_positions[topic]);
        html! {
            div class={ "step " (kind) } data-topic=[topic] style={ "--lane:" (self.lane(step)) } {
                b { (number) }
                span {
                    @if self.is_narrow() {
                        i { (Plain(self.trace.thread_name(step.thread))) } " "
                    }
                    (Plain(&step.text))
                }
                @if let Some(source) = &step.source { samp { (Plain(source)) } }
                @if let Some(location) = &step.location { code { (Plain(location)) } }
            }
        }
    }
}
