//! Picks the rows of a trace that bear on its end, and words them.

use super::names::Names;
use crate::run::journal::{Mark, Row};
use crate::run::{Inspection, Object, ThreadId};
use crate::stack::Place;
use joggle_engine::{Event, Step, StepKind};
use rustc_hash::FxHashMap;

/// A longer trace keeps its faults, each thread's last step and its end.
const MOST_ROWS: usize = 32;
/// The longest stretch of steps whose repeats are folded.
const LONGEST_LOOP: usize = 6;

struct Shown<'a> {
    row: &'a Row,
    place: Place,
    /// How many more times a stretch that ends here comes, and how many rows it has.
    repeats: (usize, usize),
}

fn object(row: &Row) -> Object {
    match row.mark {
        Mark::Did(op) | Mark::Blocked(op) => op.object,
        _ => Object::None,
    }
}

/// The function of std that was called, unless that is the atomic operation itself.
pub(super) fn caller(place: &Place) -> Option<&str> {
    place.calling.as_deref().filter(|function| !function.starts_with("Atomic"))
}

pub(super) fn text(row: &Row, place: &Place, names: &mut Names) -> String {
    let what = match &row.mark {
        Mark::Did(op) => names.describe(op, row.number),
        Mark::Blocked(op) => format!("block: {}", names.describe(op, row.number)),
        Mark::Fault(_) => row.mark.to_string(),
        Mark::TimedOut | Mark::Panicked => return row.mark.to_string(),
    };
    let called = caller(place).map(|function| format!(" in {function}")).unwrap_or_default();
    // What a lock or a channel keeps in its atomics means nothing to its user.
    let is_inner = row.mark.kind() == StepKind::Primitive && !called.is_empty();
    match row.detail.as_ref().filter(|_| !is_inner) {
        Some(detail) => format!("{what}{called}: {detail}"),
        None => format!("{what}{called}"),
    }
}

/// The steps that the inspection names are always shown.
pub(super) fn select(rows: &[Row], inspection: &Inspection, names: &mut Names) -> Vec<Step> {
    let mut shown = fold_repeats(relevant(rows, &inspection.steps));
    // Of the steps before this one, only a few are shown.
    let mut whole_from = inspection.window.start;
    if shown.len() > MOST_ROWS {
        let last_of: FxHashMap<ThreadId, u64> =
            shown.iter().map(|it| (it.row.thread, it.row.number)).collect();
        let is_landmark = |it: &&Shown<'_>| {
            matches!(it.row.mark, Mark::Fault(_) | Mark::Panicked)
                || last_of[&it.row.thread] == it.row.number
        };
        let landmarks = shown.iter().rev().filter(is_landmark).take(MOST_ROWS / 4);
        let landmarks: Vec<_> = landmarks.map(|it| it.row.number).collect();
        whole_from = shown[shown.len() - (MOST_ROWS - 2 * landmarks.len())].row.number;
        let is_kept = |number| landmarks.contains(&number) || inspection.steps.contains(&number);
        shown.retain(|it| it.row.number >= whole_from || is_kept(it.row.number));
    }
    let (mut steps, mut previous) = (Vec::new(), 0);
    for Shown { row, place, repeats } in shown {
        let step = |text, at| Step { text, ..Step::new(row.thread.index(), &row.mark, at) };
        let aside = |text| Step { kind: StepKind::Primitive, ..step(text, None) };
        if previous + 1 < whole_from.min(row.number) {
            steps.push(aside(format!("({} steps are left out)", row.number - previous - 1)));
        }
        previous = row.number;
        let wakes = row.wakes.iter().map(|thread| thread.index()).collect();
        steps.push(Step { wakes, ..step(text(row, &place, names), place.text()) });
        match repeats {
            (0, _) => {}
            (times, 1) => steps.push(aside(format!("(the same, {times} more times)"))),
            (times, rows) => steps.push(aside(format!("(the last {rows}, {times} more times)"))),
        }
    }
    steps
}

/// Leaves out the atomics that only one thread touches, and most of those in other people's code.
fn relevant<'a>(rows: &'a [Row], named: &[u64]) -> Vec<Shown<'a>> {
    let mut users: FxHashMap<Object, Option<ThreadId>> = FxHashMap::default();
    for row in rows {
        let only_user = users.entry(object(row)).or_insert(Some(row.thread));
        *only_user = only_user.filter(|&thread| thread == row.thread);
    }
    let mut shown: Vec<Shown<'_>> = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let place = row.stack.place();
        let is_named = named.contains(&row.number);
        let is_inner = matches!(row.mark, Mark::Fault("spurious" | "weak_failure"))
            || row.mark.kind() == StepKind::Primitive;
        if !is_named && is_inner && row.stack.is_in_bookkeeping() {
            continue;
        }
        if !is_named && row.mark.kind() == StepKind::Primitive {
            let beside = [index.wrapping_sub(1), index + 1].map(|index| rows.get(index));
            let is_at_switch = beside.iter().any(|it| it.is_some_and(|it| it.thread != row.thread));
            let is_faulted = beside[1].is_some_and(|next| matches!(next.mark, Mark::Fault(_)));
            let is_own = place.own.is_some() && place.dependency.is_none();
            let is_shared = users[&object(row)].is_none() && place.text().is_some();
            let matters =
                (is_own && caller(&place).is_none()) || (is_shared && (is_own || is_at_switch));
            // One call into std is one row, however many atomics it takes.
            let goes_on = shown.last().is_some_and(|last| {
                last.row.thread == row.thread && last.place == place && caller(&place).is_some()
            });
            if !is_faulted && (goes_on || !matters) {
                continue;
            }
        }
        shown.push(Shown { row, place, repeats: (0, 0) });
    }
    shown
}

fn fold_repeats(all: Vec<Shown<'_>>) -> Vec<Shown<'_>> {
    let is_same = |(a, b): (&Shown<'_>, &Shown<'_>)| {
        (a.row.thread, a.row.mark.name(), &a.place) == (b.row.thread, b.row.mark.name(), &b.place)
    };
    let times = |start: usize, length: usize| {
        let later = all[start..].chunks_exact(length).skip(1);
        later.take_while(|stretch| stretch.iter().zip(&all[start..]).all(is_same)).count()
    };
    // For each row, whether to keep it and what to say after it.
    let (mut fates, mut start) = (vec![Some((0, 0)); all.len()], 0);
    while start < all.len() {
        let mut loops = (1..=LONGEST_LOOP).map(|length| (times(start, length), length));
        let (times, length) = loops.find(|&(times, _)| times > 1).unwrap_or((0, 1));
        fates[start + length - 1] = Some((times, length));
        fates[start + length..][..times * length].fill(None);
        start += (times + 1) * length;
    }
    all.into_iter()
        .zip(fates)
        .filter_map(|(it, fate)| Some(Shown { repeats: fate?, ..it }))
        .collect()
}
