//! The steps of a trace. Their text is formatted only for a run that is going to be shown.

use joggle_engine::{Event, StepKind};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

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
    pub(crate) value: Shown,
}

/// A value that follows a step's words. It is not part of the digest.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Shown {
    Nothing,
    /// How long a wait may last, if it has a limit.
    For(Option<Duration>),
    /// How far away a deadline is, if there is one.
    DueIn(Option<Duration>),
    Change(u8, u8),
    Count(usize, &'static str),
    Waker(usize),
}

impl Note {
    #[inline]
    pub(crate) fn with(self, value: Shown) -> Self {
        Self { value, ..self }
    }
}

impl Shown {
    pub(crate) fn due(deadline: Option<Instant>, now: Instant) -> Self {
        Self::DueIn(deadline.map(|deadline| deadline - now))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nothing | Self::For(None) | Self::DueIn(None) => Ok(()),
            Self::For(Some(time)) => write!(f, ", for {}", spell(time)),
            Self::DueIn(Some(time)) => write!(f, ", due in {}", spell(time)),
            Self::Change(old, new) => write!(f, " from {old} to {new}"),
            Self::Count(count, noun) => write!(f, " ({noun}: {count})"),
            Self::Waker(number) => write!(f, " (waker {number})"),
        }
    }
}

fn spell(time: Duration) -> String {
    match time.as_secs_f64() / 86_400.0 {
        days if days >= 1000.0 => format!("{:.3e} years", days / 365.25),
        days if days >= 1.0 => format!("{days:.2} days"),
        _ => format!("{time:?}"),
    }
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
            value: $crate::note::Shown::Nothing,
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
        }?;
        self.value.fmt(f)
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
