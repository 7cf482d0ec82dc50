//! Colours for a terminal, and the line that gives a verdict.

use crate::exit::Exit;
use anstyle::{AnsiColor, Style};
use std::fmt::{self, Display, Formatter};

/// The style of a heading.
pub const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const WAITING: Style = AnsiColor::Blue.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

/// Text that has a style under `{:#}`.
pub struct Painted<T>(pub Style, pub T);

impl<T: Display> Display for Painted<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let style = if f.alternate() { self.0 } else { Style::new() };
        write!(f, "{style}{}{style:#}", self.1)
    }
}

/// A verdict in words. It is shown in the verdict's colour, on a terminal and on a page.
pub struct Headline(pub Exit, pub String);

impl Display for Headline {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let style = match self.0 {
            Exit::Passed => GOOD,
            Exit::Found => BAD,
            Exit::BadInput | Exit::LabFailed => UNSURE,
        };
        Painted(style, &self.1).fmt(f)?;
        writeln!(f)
    }
}

#[cfg(feature = "pages")]
impl maud::Render for Headline {
    fn render(&self) -> maud::Markup {
        let class = match self.0 {
            Exit::Passed => "good",
            Exit::Found => "bad",
            Exit::BadInput | Exit::LabFailed => "unsure",
        };
        maud::html! { span class=(class) { (self.1) } }
    }
}
