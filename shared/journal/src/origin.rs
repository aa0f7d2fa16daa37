//! What is fixed when a run is created.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::agent::{Agent, Bindings, Definition};
use oa_domain::files::Extent;
use oa_domain::model::{BlobRef, Content, Media, MediaKind, Message, ToolSpec};
use oa_domain::usage::Usage;
use oa_domain::user::User;
use oa_domain::{AccountId, Bound, Idempotency, Name, Principal, ResourceId, RunId};
use serde::{Deserialize, Serialize};

use crate::{Overrides, Trial};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub agent_id: ResourceId,
    pub agent_version: u32,
    /// A copy, so that the run outlives changes to its agent.
    pub definition: Definition,
    pub bindings: Bindings,
    pub input: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attached>,
    pub thread: Option<String>,
    pub stream: bool,
    /// The tools that its caller answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    /// From the root down to the parent.
    pub ancestors: Vec<Ancestor>,
    /// Numbers the runs of a tree. The root has 0.
    pub seat: u32,
    pub follows: Option<Predecessor>,
    pub trigger: Option<Name>,
    pub started_by: Principal,
    pub idempotency: Option<Idempotency>,
    /// Whether the team's count of running runs includes it. One from format 1 was never added.
    #[serde(default)]
    pub is_counted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<User>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
    /// What its caller says came before its input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Arc<Message>>,
    /// Messages from the caller's application, which come first and are not left in the thread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Arc<Message>>,
    /// `definition` has them already. They are kept for a retry or a trial on another definition.
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub overrides: Overrides,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
}

/// A file that a run was started with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    /// Also the name of its blob, unless it was passed on.
    pub sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// None for a file that was passed on, until its run reads it.
    pub content_type: Option<String>,
    /// Where its parent has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_on: Option<Extent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    pub run: RunId,
    pub tree_token_budget: u64,
    pub max_cost_usd: Option<f64>,
}

/// One run of a tree, and what it has spent itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    /// From the root down to the run.
    pub lineage: Vec<RunId>,
    pub usage: Usage,
}

/// The run whose conversation this one takes over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predecessor {
    /// Only in format 1, where a thread had no log.
    Thread(RunId),
    Retry(RunId),
}

impl Origin {
    /// A root run with nothing but its input.
    pub fn new(agent_id: ResourceId, agent: Agent, input: String, started_by: Principal) -> Self {
        Self {
            agent_id,
            agent_version: agent.version,
            definition: agent.definition,
            bindings: agent.bindings,
            input,
            attachments: Vec::new(),
            thread: None,
            stream: false,
            tools: Vec::new(),
            ancestors: Vec::new(),
            seat: 0,
            follows: None,
            trigger: None,
            started_by,
            idempotency: None,
            is_counted: true,
            user: None,
            metadata: BTreeMap::new(),
            history: Vec::new(),
            notes: Vec::new(),
            overrides: Overrides::default(),
            trial: None,
        }
    }

    /// Its input, with those attachments that need no reading first.
    pub(crate) fn unread_task(&self) -> Message {
        let (mut text, mut media) = (self.input.clone(), Vec::new());
        for Attached { sha256, name, content_type, .. } in &self.attachments {
            let content = Content::Blob(BlobRef::own(sha256.clone()));
            let medium = content_type.as_ref().and_then(|it| Media::new(it, name.clone(), content));
            match medium.filter(|medium| medium.kind != MediaKind::Pdf) {
                Some(medium) => media.push(medium),
                None => {
                    text +=
                        &format!("\n({} was attached, and never read)", name.as_deref().unwrap_or("A file"))
                }
            }
        }
        Message::User { text, media }
    }

    pub fn agent(&self) -> Bound {
        Bound { id: self.agent_id, name: self.definition.name.clone() }
    }

    /// Whether its cost counts against a `max_cost_usd`.
    pub fn needs_prices(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.max_cost_usd.is_some())
            || self.definition.max_cost_usd.is_some()
            || self.ancestors.iter().any(|it| it.max_cost_usd.is_some())
    }

    pub fn account(&self) -> Option<AccountId> {
        self.user.as_ref().map(|user| user.account)
    }

    pub fn parent(&self) -> Option<RunId> {
        self.ancestors.last().map(|parent| parent.run)
    }

    pub fn depth(&self) -> u32 {
        self.ancestors.len() as u32 + self.trial.as_ref().map_or(0, |trial| trial.depth)
    }
}
