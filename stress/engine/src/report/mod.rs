//! Shows findings and summaries to people and to other programs.
//!
//! | File | Job |
//! |---|---|
//! | `escape`, `style`, `table` | Parts of any report: users' text made safe, a verdict's line, a table |
//! | `words` | The sentences and figures that every form of a summary shares |
//! | `text`, `steps`, `replay` | The terminal: `Display` for a summary, a finding, a trace and a replay |
//! | `junit`, `markdown`, `html/` | The files for CI, the campaign's page and each finding's timeline |
//! | `file`, `output` | Write one report, and all those of a campaign |
//! | `merge` | Adds the shards of a campaign up to one summary |

#![cfg_attr(not(feature = "pages"), allow(dead_code, reason = "the pages use the rest of `words`"))]

mod escape;
#[cfg(feature = "pages")]
mod file;
#[cfg(feature = "pages")]
mod html;
#[cfg(feature = "pages")]
mod junit;
#[cfg(feature = "pages")]
mod markdown;
#[cfg(feature = "pages")]
mod merge;
#[cfg(feature = "pages")]
mod output;
mod replay;
mod steps;
mod style;
mod table;
mod text;
mod words;

pub use escape::{Plain, Quoted, for_ci_log, shell_command};
pub use replay::Replay;
pub use style::{BOLD, Headline, Painted};
pub use table::Table;
pub use words::Count;
#[cfg(feature = "pages")]
pub use {
    file::{ensure_replaceable, save},
    html::{campaign_page, page, timeline_page},
    junit::junit,
    markdown::markdown,
    merge::{Merged, merge},
    output::{publish, publish_merged, publish_timeline},
};
