//! A run's entries, their fold into state and events, and what the run is owed.
//!
//! A journal is a list of [`Record`]s that only grows. [`State::begin`] takes the first and
//! [`State::replay`] each later one. Everything else about a run is read from the [`State`]: how
//! callers see it, what its model is sent, and which messages are [`Owed`] on its behalf.

mod call;
mod conversation;
mod entry;
mod events;
mod fold;
mod origin;
mod owed;
mod report;
mod state;
mod view;

pub use call::{Call, CallId, Intent, Outcome, Phase, Spent, Used};
pub use entry::{Aside, AsideKind, Ending, Entry, Opening, Prefix, Record, Stage};
pub use events::History;
pub use fold::Illegal;
pub use origin::{Ancestor, Origin, Predecessor, Seat};
pub use owed::Owed;
pub use state::{Attempt, Flaw, ModelWait, State};
