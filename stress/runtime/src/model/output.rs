//! What the program prints.

use crate::global::{Global, Word};
use crate::kernel::real;
use crate::run::{ThreadId, threads};
use libc::c_int;

/// How much of the start of the output is kept, and how much of its end.
const KEPT: usize = 16 << 10;
/// How much of the end of standard error is kept, to explain an abort.
const LAST_ERRORS: usize = 400;
/// How std begins its report of a panic.
const PANIC_REPORT: &[u8] = b"\nthread '";

#[derive(Default)]
struct Output {
    start: Vec<u8>,
    left_out: usize,
    end: Vec<u8>,
    last_errors: Vec<u8>,
    /// What each thread has printed of the report of a panic that has not begun to unwind.
    reports: Vec<(ThreadId, Vec<u8>)>,
    /// What libtest prints once the test is over.
    verdict: Option<Vec<u8>>,
}

static OUTPUT: Global<Output> = Global::unset();
static IS_ALOUD: Word<bool> = Word::new(false);

pub(super) fn begin() {
    OUTPUT.set(Output::default());
}

/// From now on it reaches the real standard error too.
pub(crate) fn print_aloud() {
    IS_ALOUD.set(true);
}

pub(super) fn end_test() {
    OUTPUT.with(|output| output.verdict = Some(Vec::new()));
}

fn append_up_to(kept: &mut Vec<u8>, text: &[u8]) -> usize {
    let room = KEPT.saturating_sub(kept.len()).min(text.len());
    kept.extend(&text[..room]);
    room
}

/// Appends `text`, and drops from the front whenever there is twice `most`. Says how much it has.
fn append_to_end(kept: &mut Vec<u8>, text: &[u8], most: usize) -> usize {
    let before = kept.len() + text.len();
    kept.extend(&text[text.len().saturating_sub(most)..]);
    if before > 2 * most {
        kept.drain(..kept.len() - most);
    }
    before - kept.len()
}

pub(super) fn print(fd: c_int, text: &[u8]) {
    if IS_ALOUD.get() {
        // SAFETY: the pointer and length are the slice's.
        let _ = unsafe { real!(SYS_write, 2, text.as_ptr(), text.len()) };
    }
    let me = threads::current();
    OUTPUT.with(|output| {
        if let (Some(verdict), 1) = (&mut output.verdict, fd) {
            append_up_to(verdict, text);
            return;
        }
        let rest = &text[append_up_to(&mut output.start, text)..];
        output.left_out += append_to_end(&mut output.end, rest, KEPT);
        if fd == 2 {
            append_to_end(&mut output.last_errors, text, LAST_ERRORS);
            if text.starts_with(PANIC_REPORT) {
                output.reports.retain(|(thread, _)| *thread != me);
                output.reports.push((me, Vec::new()));
            }
            if let Some((_, report)) = output.reports.iter_mut().find(|it| it.0 == me) {
                append_up_to(report, text);
            }
        }
    });
}

/// Takes what this thread has printed of a panic.
pub(super) fn take_panic_report() -> Option<String> {
    let me = threads::current();
    OUTPUT.with(|output| {
        let index = output.reports.iter().position(|(thread, _)| *thread == me)?;
        Some(String::from_utf8_lossy(&output.reports.remove(index).1).into_owned())
    })
}

/// Whether the calling thread has begun to print a panic, and is not yet unwinding.
pub(crate) fn is_reporting_panic() -> bool {
    let me = threads::current();
    OUTPUT.with(|output| output.reports.iter().any(|(thread, _)| *thread == me))
}

/// std's advice on backtraces, which runs have switched off.
pub(crate) fn is_advice(line: &str) -> bool {
    line.starts_with("note: run with `RUST_BACKTRACE")
}

/// All that the test has printed, less the middle of a long output.
pub(crate) fn all() -> String {
    let text = OUTPUT.with(|Output { start, left_out, end, .. }| {
        let gap = if *left_out > 0 {
            format!("\n({left_out} bytes are left out)\n")
        } else {
            String::new()
        };
        String::from_utf8_lossy(&[start, gap.as_bytes(), end].concat()).into_owned()
    });
    let lines: Vec<_> = text.lines().filter(|line| !is_advice(line)).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// The end of standard error.
pub(crate) fn last_errors() -> String {
    OUTPUT.with(|output| String::from_utf8_lossy(&output.last_errors).into_owned())
}

/// libtest's report.
pub(crate) fn verdict() -> String {
    OUTPUT
        .with(|it| String::from_utf8_lossy(it.verdict.as_deref().unwrap_or_default()).into_owned())
}
