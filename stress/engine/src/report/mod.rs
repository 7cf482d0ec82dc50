//! Shows findings and summaries to people and to other programs.
//!
//! | File | Job |
//! |---|---|
//! | `words` | The sentences and figures that every form shares, and text made safe to show |
//! | [`text`], `table` | The terminal: `Display` for a summary, a finding and a trace |
//! | `junit`, `markdown` | For CI |
//! | `html/` | The campaign's page and each finding's timeline |
//! | `output` | [`publish`]: all of them in an output folder |
//! | `merge` | [`merge`]: the shards of a campaign as one summary |

mod html;
mod junit;
mod markdown;
mod merge;
mod output;
mod shell;
mod table;
pub mod text;
mod words;

pub use html::{campaign_page, page, timeline_page};
pub use junit::junit;
pub use markdown::markdown;
pub use merge::{Merged, merge};
pub use output::{publish, publish_merged};
pub use shell::shell_command;
pub use words::{Count, Plain};
