//! What `web_fetch` and `web_search` do. Whatever goes wrong is a result that the model can act on.

mod html;
mod page;
mod search;
mod tables;

pub use html::Extent;
pub use page::fetch;
pub use search::{Engine, search};
