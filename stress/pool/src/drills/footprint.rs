//! Compares a nested value's `Footprint` with what the allocator gave it (S8).

use super::support::{granted, small, started};
use crate::check::{Checked, require};
use crate::harness::counted;
use crate::script::costly_size;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Stream;
use joggle_pool::stage::Footprint;
use serde::{Deserialize, Serialize};
use std::io;
use std::iter::repeat_with;
use std::path::PathBuf;
use std::slice::Iter;

/// One part of a value. A number is a length, or room for more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Text(u8),
    Path(u8),
    Numbers(u8),
    Error,
    List(u8),
    Slice(u8),
    Option(bool),
    Result(bool),
    Pair,
    Triple,
    OsText(u8),
    /// A list of this many short strings, with spare capacity.
    Texts(u16),
    /// Lists of this many elements that are no larger than a word, and yet own memory.
    Boxes(u8),
}

pub(super) fn generate(stream: &mut Stream) -> Node {
    use Node::{Error, List, Numbers, Option, Pair, Path, Result, Slice, Text, Triple};
    let (count, is_usual) = (stream.below(4) as u8, !stream.one_in(3));
    let length = if stream.one_in(32) { costly_size(12, stream) as u16 } else { count.into() };
    *stream.pick(&[
        Node::OsText(count),
        Node::Boxes(count),
        Node::Texts(length),
        Text(count),
        Path(count),
        Numbers(count),
        Error,
        List(count),
        Slice(count),
        Option(is_usual),
        Result(is_usual),
        Pair,
        Triple,
    ])
}

#[expect(clippy::type_complexity, reason = "the type is what is measured")]
enum Value {
    Text(String),
    Path(PathBuf),
    Numbers(Vec<u32>),
    OsText(std::ffi::OsString),
    Texts(Vec<String>),
    Boxes((Vec<Box<u64>>, Box<[Option<Box<u8>>]>, Vec<Result<(), Box<()>>>)),
    Error(io::Error),
    List(Vec<Value>),
    Slice(Box<[Value]>),
    Option(Option<Box<Value>>),
    Result(Box<Result<Value, Value>>),
    Pair(Box<(Value, Value)>),
    Triple(Box<(Value, Value, Value)>),
}

impl Footprint for Value {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(it) => it.heap_bytes(),
            Self::Path(it) => it.heap_bytes(),
            Self::Numbers(it) => it.heap_bytes(),
            Self::OsText(it) => it.heap_bytes(),
            Self::Texts(it) => it.heap_bytes(),
            Self::Boxes(it) => it.heap_bytes(),
            Self::Error(it) => it.heap_bytes(),
            Self::List(it) => it.heap_bytes(),
            Self::Slice(it) => it.heap_bytes(),
            Self::Option(it) => it.heap_bytes(),
            Self::Result(it) => it.heap_bytes(),
            Self::Pair(it) => it.heap_bytes(),
            Self::Triple(it) => it.heap_bytes(),
        }
    }
}

impl Value {
    fn build(nodes: &mut Iter<'_, Node>) -> Self {
        let Some(&node) = nodes.next() else { return Self::Option(None) };
        let mut part = || Self::build(nodes);
        match node {
            Node::Text(room) => Self::Text(String::with_capacity(room.into())),
            Node::Path(room) => Self::Path(PathBuf::with_capacity(room.into())),
            Node::Numbers(length) => Self::Numbers(vec![1; length.into()]),
            Node::OsText(room) => Self::OsText(std::ffi::OsString::with_capacity(room.into())),
            Node::Texts(length) => {
                let mut texts = Vec::with_capacity(usize::from(length) + 3);
                texts
                    .extend((0..length).map(|index| String::with_capacity(usize::from(index % 3))));
                Self::Texts(texts)
            }
            Node::Boxes(length) => {
                let length = length.into();
                let boxes = vec![Box::new(1); length];
                Self::Boxes((boxes, vec![Some(Box::new(1)); length].into(), vec![Ok(()); length]))
            }
            Node::Error => {
                let inner: Box<dyn std::error::Error + Send + Sync> =
                    Box::new(io::Error::from_raw_os_error(0));
                // Only the custom value counts, and not the box that std keeps it in.
                let _masked = alloc::enter(Mode::Masked);
                Self::Error(io::Error::other(inner))
            }
            Node::List(length) => Self::List(repeat_with(part).take(length.into()).collect()),
            Node::Slice(length) => Self::Slice(repeat_with(part).take(length.into()).collect()),
            Node::Option(is_some) => Self::Option(is_some.then(|| Box::new(part()))),
            Node::Result(true) => Self::Result(Box::new(Ok(part()))),
            Node::Result(false) => Self::Result(Box::new(Err(part()))),
            Node::Pair => Self::Pair(Box::new((part(), part()))),
            Node::Triple => Self::Triple(Box::new((part(), part(), part()))),
        }
    }
}

pub(super) fn run(nodes: &[Node]) -> Checked {
    let (cleanups, _wakes) = started(small(1, 1).start_retirement(drop::<Value>))?;
    let permit = granted("A permit", cleanups.reserve())?;
    let before = alloc::counts().live_bytes;
    let check = |what: &str, value: &dyn Footprint| {
        let is_right = value.heap_bytes() == alloc::counts().live_bytes - before;
        require!(is_right, "S8", "wrong-footprint", "{what} miscounts the bytes that it holds.");
        Ok(())
    };
    check("A permit", &permit)?;
    let value = counted(|| Value::build(&mut nodes.iter()));
    check("A value", &value)?;
    check("An owner", &permit.own(value))
}
