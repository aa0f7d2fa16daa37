//! A run's entries, their fold into state and events, and what the run is owed.
//!
//! A journal is a list of [`Record`]s that only grows. [`State::begin`] takes the first and
//! [`State::replay`] each later one. Everything else about a run is read from the [`State`]: how
//! callers see it, what its model is sent, which messages are [`Owed`] on its behalf, and the
//! [`Turn`] that it leaves to its thread.

mod attempt;
mod call;
mod conversation;
mod drafts;
mod entry;
mod events;
mod files;
mod fold;
mod origin;
mod overrides;
mod owed;
mod report;
mod request;
mod spend;
mod state;
#[cfg(test)]
mod tests;
mod thread;
mod trial;
mod view;
mod wait;

pub use attempt::{Attempt, ModelWait};
pub use call::{Call, CallId, Intent, Outcome, Phase, Resumption, SignIn, Spent, Suspension, Used};
pub use conversation::{Conversation, Fill, StoredResult};
pub use drafts::Drafts;
pub use entry::{
    Aside, AsideKind, Ending, Entry, Opening, Prefix, Reading, Record, Selection, Stage, Summary,
};
pub use events::Timeline;
pub use files::{Files, Layer};
pub use fold::Illegal;
pub use origin::{Ancestor, Attached, Origin, Predecessor, Seat};
pub use overrides::{OutputFormat, Overrides};
pub use owed::{Occasion, Owed};
pub use spend::{Receipt, Spend};
pub use state::{Flaw, State};
pub use thread::{History, Past, Place, Said, Span, Turn};
pub use trial::{Progress, Replay, Trial};
pub use wait::{End, Question, Resolution, Subject, Wait, Waits};
