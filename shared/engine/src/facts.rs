//! What the engine is told about the world outside one journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::agent::Agent;
use oa_domain::files::Tree;
use oa_domain::model::{BlobRef, ToolSpec};
use oa_domain::{Name, Nonce, ResourceId, Timestamp};
use oa_journal::{CallId, Fill, History, Opening, Origin, Past, Seat, Selection, Span, State, StoredResult};

use crate::{Grants, Halt, Intake};

#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    /// Fresh for each decision. It holds the intents, and children's ids follow on from it.
    pub nonce: Nonce,
    /// False when the invocation has too little time left to see a call through.
    pub may_call: bool,
    pub grants: Arc<Grants>,
    /// How many children the same write has from earlier decisions.
    pub born: usize,
    /// For a run whose model is told another time than `now`.
    pub calendar: Option<Arc<dyn Calendar>>,
    /// Whether its limits count what it has had free.
    pub counts_spared: bool,
    // Most decisions need none of these, so each is loaded only after a `Need`.
    pub setup: Option<Setup>,
    pub seats: Option<Vec<Seat>>,
    pub past: Option<Arc<Past>>,
    /// Those that its thread had as it started.
    pub files: Option<Arc<Tree>>,
    pub agents: BTreeMap<Name, Option<(ResourceId, Agent)>>,
    pub results: BTreeMap<String, String>,
}

/// The time as a model is told it.
pub trait Calendar: Send + Sync {
    /// As the run starts, or for its next step.
    fn day(&self, state: &State) -> String;

    /// For acting on one of its calls.
    fn time(&self, state: &State, call: CallId) -> Timestamp;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Setup,
    Seats,
    Past(History),
    /// Its thread's files that were stored since then.
    Files(Timestamp),
    Agent(Name),
    /// The whole text of a stored result.
    Result(BlobRef),
}

/// What a run starts with.
#[derive(Clone, Default)]
pub struct Setup {
    /// The MCP tools to offer.
    pub tools: Vec<ToolSpec>,
    /// Whether it reaches the rest of its grants by search.
    pub searches_tools: bool,
    /// What each server whose tools are granted says about using them.
    pub server_instructions: Vec<(Name, String)>,
    /// Each by name and description.
    pub skills: Vec<(Name, String)>,
    pub delegates: Vec<(Name, String)>,
    /// The remembered notes that fit its input, a line each.
    pub notes: Vec<String>,
    pub selection: Option<Selection>,
    /// Another run's conversation and files, in place of an inheritance and attachments.
    pub fork: Option<Fork>,
    pub inheritance: Inheritance,
    pub attachments: Intake,
    /// For a run in a thread: what the thread stored before this has passed the team's retention.
    pub files_since: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Fork {
    pub opening: Opening,
    /// What the conversation was had under.
    pub origin: Arc<Origin>,
}

/// What a run's conversation takes from other runs.
#[derive(Clone, Default)]
pub struct Inheritance {
    /// The turns of its thread that come first.
    pub span: Option<Span>,
    /// The oldest time that all this goes back to.
    pub since: Option<Timestamp>,
    pub fill: Fill,
    /// Whether any of it has a stored result.
    pub has_results: bool,
    /// A run whose own messages follow, as copies.
    pub from: Option<Arc<State>>,
    /// The stored results of that run, which this one can read.
    pub results: Vec<StoredResult>,
    /// Whether that run had this run's input, so that this one goes on with its work.
    pub resumes: bool,
    /// The thread's last turn was an earlier try at this run's input.
    pub replaces_turn: bool,
    /// Left by runs that never began.
    pub unread: Vec<Arc<str>>,
}

impl Facts {
    pub fn new(now: Timestamp, nonce: Nonce, grants: Arc<Grants>) -> Self {
        let (agents, results) = Default::default();
        Self {
            now,
            nonce,
            may_call: true,
            grants,
            born: 0,
            calendar: None,
            counts_spared: false,
            setup: None,
            seats: None,
            past: None,
            files: None,
            agents,
            results,
        }
    }

    pub(crate) fn setup(&self) -> Result<&Setup, Halt> {
        self.setup.as_ref().ok_or(Halt::Needs(Need::Setup))
    }

    pub fn seats(&self) -> Result<&[Seat], Halt> {
        self.seats.as_deref().ok_or(Halt::Needs(Need::Seats))
    }

    pub(crate) fn past(&self, state: &State) -> Result<Arc<Past>, Halt> {
        match &state.conversation.history {
            Some(history) => self.past.clone().ok_or_else(|| Halt::Needs(Need::Past(history.clone()))),
            None => Ok(Arc::default()),
        }
    }

    pub(crate) fn files(&self, state: &State) -> Result<Arc<Tree>, Halt> {
        match state.files.since.or_else(|| self.setup.as_ref()?.files_since) {
            Some(since) => self.files.clone().ok_or(Halt::Needs(Need::Files(since))),
            None => Ok(Arc::default()),
        }
    }

    pub(crate) fn agent(&self, name: &Name) -> Result<Option<&(ResourceId, Agent)>, Halt> {
        self.agents.get(name).map(Option::as_ref).ok_or_else(|| Halt::Needs(Need::Agent(name.clone())))
    }

    pub(crate) fn result(&self, blob: BlobRef) -> Result<&str, Halt> {
        self.results.get(&blob.name).map(String::as_str).ok_or(Halt::Needs(Need::Result(blob)))
    }

    pub(crate) fn day(&self, state: &State) -> String {
        self.calendar.as_ref().map_or_else(|| self.now.day(), |calendar| calendar.day(state))
    }

    pub(crate) fn time(&self, state: &State, call: CallId) -> Timestamp {
        self.calendar.as_ref().map_or(self.now, |calendar| calendar.time(state, call))
    }
}
