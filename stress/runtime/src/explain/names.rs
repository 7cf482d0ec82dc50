//! Gives objects and stacks names that do not depend on addresses.

use crate::machine::{FiberId, heap};
use crate::model::origins;
use crate::run::{Object, Op, journal, threads};
use crate::stack::{Frame, Owner, Stack, short_function, static_at};
use std::collections::BTreeMap;

/// How many frames of a stack a sentence gives.
const FRAMES: usize = 5;

#[derive(Default)]
pub(super) struct Names {
    /// The number of each address that has been mentioned.
    memory: BTreeMap<usize, usize>,
}

impl Names {
    /// Such as `#3`. The first mention also says where it was made. `step` is when it was used.
    pub(super) fn memory(&mut self, address: usize, step: u64) -> String {
        let next = self.memory.len() + 1;
        let number = *self.memory.entry(address).or_insert(next);
        match (number == next).then(|| origin(address, step)).flatten() {
            Some(origin) => format!("#{number} ({origin})"),
            None => format!("#{number}"),
        }
    }

    pub(super) fn describe(&mut self, op: &Op, step: u64) -> String {
        match op.object {
            Object::None => op.name.to_owned(),
            Object::Thread(_) if op.name == "end" => op.name.to_owned(),
            Object::Thread(thread) => format!("{} {}", op.name, threads::label(thread)),
            Object::Kernel(0) => op.name.to_owned(),
            Object::Kernel(number) => format!("{} {} {number}", op.name, journal::kind_of(number)),
            Object::Memory(address) => format!("{} {}", op.name, self.memory(address, step)),
        }
    }
}

fn origin(address: usize, step: u64) -> Option<String> {
    if heap::owns(address) {
        let place = origins::of_block(address, step)?.place();
        return place.dependency.or(place.own).map(|line| format!("made at {line}"));
    }
    match FiberId::at(address) {
        Some(fiber) => {
            let owner =
                threads::all().filter(|&it| threads::with(it, |it| it.fiber) == fiber).last()?;
            Some(format!("a local of {}", threads::label(owner)))
        }
        None => static_at(address),
    }
}

/// ", in" and the functions outside std that led here, innermost first. The user's own innermost
/// is always among them.
pub(super) fn call_chain(stack: &Stack) -> String {
    let mut frames: Vec<_> = stack.outside_std().filter(|frame| frame.line.is_some()).collect();
    // A closure is named after its function, and the attribute wraps a test in one of its name.
    let name =
        |frame: &Frame| short_function(&frame.function).rsplit("::").next().map(str::to_owned);
    frames.dedup_by(|outer, inner| outer.line == inner.line || name(outer) == name(inner));
    let own = frames.iter().position(|frame| frame.owner == Owner::User);
    let shown =
        frames.iter().enumerate().filter(|&(depth, _)| depth < FRAMES || Some(depth) == own);
    let word = |Frame { function, line, .. }: &Frame| {
        format!("{} ({})", short_function(function), line.as_deref().unwrap_or_default())
    };
    let calls: Vec<_> = shown.map(|(_, frame)| word(frame)).collect();
    if calls.is_empty() { String::new() } else { format!(", in {}", calls.join(" < ")) }
}
