//! The steps of a trace. Their text is formatted only for a run that is going to be shown.

use joggle_engine::{Event, StepKind};
use std::fmt;
use std::hash::{Hash, Hasher};

/// Something that a trace names, such as `job 3` or `worker 1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Item {
    pub(crate) noun: &'static str,
    pub(crate) number: usize,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.noun, self.number)
    }
}

/// The fixed words of a step, with `{}` where its item goes.
#[derive(Debug)]
pub(crate) struct Phrase {
    kind: StepKind,
    text: &'static str,
    fingerprint: u64,
}

impl Phrase {
    /// Hashes the text (FNV-1a) at compile time, so that a step adds only one word to the digest.
    pub(crate) const fn new(kind: StepKind, text: &'static str) -> Self {
        let (mut fingerprint, mut rest) = (0xcbf2_9ce4_8422_2325_u64, text.as_bytes());
        while let [byte, tail @ ..] = rest {
            fingerprint = (fingerprint ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            rest = tail;
        }
        Self { kind, text, fingerprint }
    }
}

/// One step.
#[derive(Debug, Clone, Copy)]
pub struct Note {
    pub(crate) phrase: &'static Phrase,
    pub(crate) item: Option<Item>,
}

/// Makes a [`Note`]: `note!(Action, "cancels {}", job)`.
macro_rules! note {
    ($kind:ident, $text:literal) => {
        $crate::note::note!(@make $kind, $text, None)
    };
    ($kind:ident, $text:literal, $item:expr) => {
        $crate::note::note!(@make $kind, $text, Some($item.into()))
    };
    (@make $kind:ident, $text:literal, $item:expr) => {
        $crate::note::Note {
            phrase: &const { $crate::note::Phrase::new(joggle_engine::StepKind::$kind, $text) },
            item: $item,
        }
    };
}
pub(crate) use note;

impl Hash for Note {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.phrase.fingerprint ^ self.item.map_or(0, |item| item.number as u64));
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.phrase.text.split_once("{}"), self.item) {
            (Some((before, after)), Some(item)) => write!(f, "{before}{item}{after}"),
            _ => f.write_str(self.phrase.text),
        }
    }
}

impl Event for Note {
    #[inline]
    fn kind(&self) -> StepKind {
        self.phrase.kind
    }

    fn topic(&self) -> Option<String> {
        self.item.map(|item| item.to_string())
    }
}
