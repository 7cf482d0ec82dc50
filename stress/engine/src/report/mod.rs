//! Shows findings and summaries to people and to other programs.
//!
//! | File | Job |
//! |---|---|
//! | `words` | The sentences and figures that every form shares, and text made safe to show |
//! | [`text`], `table` | The terminal: `Display` for a summary, a finding and a trace |
//! | `replay` | What became of a record |
//! | `junit`, `markdown` | For CI |
//! | `html/` | The campaign's page and each finding's timeline |
//! | `output` | [`publish`]: all of them in an output folder |
//! | `merge` | [`merge`]: the shards of a campaign as one summary |

#![cfg_attr(not(feature = "pages"), allow(dead_code, reason = "the pages use the rest of `words`"))]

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
mod shell;
mod table;
pub mod text;
mod words;

pub use replay::Replay;
pub use shell::shell_command;
pub use words::{Count, Plain};
#[cfg(feature = "pages")]
pub use {
    html::{campaign_page, page, timeline_page},
    junit::junit,
    markdown::markdown,
    merge::{Merged, merge},
    output::{publish, publish_merged, publish_timeline},
};
