//! What the engine is told about the world outside one journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::agent::Agent;
use oa_domain::files::Tree;
use oa_domain::memory::Note;
use oa_domain::model::ToolSpec;
use oa_domain::{Name, Nonce, ResourceId, Timestamp};
use oa_journal::{Fill, History, Past, Seat, Span, State, StoredResult};

use crate::{Grants, Halt, Intake};

#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    /// Fresh for each decision. It holds the intents, and children's ids follow on from it.
    pub nonce: Nonce,
    /// False when the invocation has too little time left to see a call through.
    pub may_call: bool,
    pub grants: Arc<Grants>,
    // Most decisions need none of these, so each is loaded only after a `Need`.
    pub setup: Option<Setup>,
    pub seats: Option<Vec<Seat>>,
    pub past: Option<Arc<Past>>,
    /// Those that its thread had as it started.
    pub files: Option<Arc<Tree>>,
    pub agents: BTreeMap<Name, Option<(ResourceId, Agent)>>,
    pub results: BTreeMap<String, String>,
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
    Result(String),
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
    /// The remembered notes that fit its input.
    pub notes: Vec<Note>,
    pub inheritance: Inheritance,
    pub attachments: Intake,
    /// For a run in a thread: what the thread stored before this has passed the team's retention.
    pub files_since: Option<Timestamp>,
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

    pub(crate) fn seats(&self) -> Result<&[Seat], Halt> {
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

    pub(crate) fn result(&self, name: &str) -> Result<&str, Halt> {
        self.results.get(name).map(String::as_str).ok_or_else(|| Halt::Needs(Need::Result(name.into())))
    }
}
