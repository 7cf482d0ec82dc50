//! Reports as HTML.

mod campaign;
mod page;
mod timeline;

pub use campaign::campaign_page;
pub use page::page;
pub use timeline::timeline_page;
