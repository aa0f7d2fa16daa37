//! Gathering what a run starts with.

use std::sync::Arc;

use futures::future::try_join_all;
use oa_domain::agent::{Agent, ToolSelection};
use oa_domain::model::Message;
use oa_domain::skill::Skill;
use oa_domain::text::clip;
use oa_engine::{Delegates, Inheritance, Setup};
use oa_journal::{Predecessor, State};
use oa_ports::BlobKey;
use oa_runs::Access;
use oa_store::StoreError;

use crate::Worker;

/// With more granted tools than this, `auto` selects by the graph.
const ALL_UP_TO: usize = 40;
const SELECTED: usize = 12;

impl Worker {
    pub(crate) async fn setup(&self, state: &State, access: &Access) -> Result<Setup, StoreError> {
        let (team, grants) = (state.run.team, &access.grants);
        let searches_tools = match state.origin.definition.tool_selection {
            ToolSelection::All => false,
            ToolSelection::Graph => true,
            ToolSelection::Auto => grants.tools.len() > ALL_UP_TO,
        };
        let mut tools = Vec::new();
        if searches_tools && grants.tools.len() > SELECTED {
            (tools, _) = self.best_tools(team, grants, &state.origin.input, SELECTED).await?;
        }
        let room = if searches_tools { SELECTED - tools.len() } else { usize::MAX };
        let others = grants.tools.iter().filter(|(name, _)| tools.iter().all(|tool| tool.name != **name));
        tools.extend(others.take(room).map(|(_, tool)| tool.spec()).collect::<Vec<_>>());

        let listed = match &grants.delegates {
            Delegates::Listed(agents) => agents.as_slice(),
            Delegates::None | Delegates::Team => &[],
        };
        let skills =
            try_join_all(grants.skills.iter().map(|skill| self.store.find_bound::<Skill>(team, skill)));
        let delegates = try_join_all(listed.iter().map(|agent| self.store.find_bound::<Agent>(team, agent)));
        let (skills, delegates) =
            (skills.await?.into_iter().flatten(), delegates.await?.into_iter().flatten());
        Ok(Setup {
            tools,
            searches_tools,
            skills: skills.map(|skill| (skill.name, skill.body.description)).collect(),
            delegates: delegates
                .map(|a| (a.name, clip(&a.body.definition.description, 1024).into()))
                .collect(),
            inheritance: self.inherit(state).await?,
        })
    }

    /// Passes over predecessors that ended before they started, keeping only their unread messages.
    async fn inherit(&self, state: &State) -> Result<Inheritance, StoreError> {
        let (mut follows, mut resumes, mut unread) = (state.origin.follows, true, Vec::new());
        while let Some(link @ (Predecessor::Thread(id) | Predecessor::Retry(id))) = follows {
            // Retention may have taken it.
            let Some(from) = self.runs.load(state.run.sibling(id)).await? else { break };
            resumes &= matches!(link, Predecessor::Retry(_));
            unread.splice(..0, from.inbox.iter().cloned());
            if from.started_at.is_some() {
                let blobs = self.adopt_blobs(&from, state).await?;
                return Ok(Inheritance { from: Some(from), resumes, unread, blobs });
            }
            follows = from.origin.follows;
        }
        Ok(Inheritance { unread, ..Inheritance::default() })
    }

    /// Copies the blobs that the conversation still names, so that each run can be deleted alone.
    async fn adopt_blobs(&self, from: &State, to: &State) -> Result<Vec<String>, StoreError> {
        let conversation = from.closed_conversation();
        let names = |message: &Arc<Message>, name: &str| match &**message {
            Message::User { text, media } | Message::Tool { text, media, .. } => {
                text.contains(name) || media.iter().any(|medium| medium.data == name)
            }
            Message::Assistant(_) => false,
        };
        let mut adopted = Vec::new();
        for name in from.blobs.iter().filter(|name| conversation.iter().any(|message| names(message, name))) {
            let (source, copy) = (BlobKey::run(from.run).join(name), BlobKey::run(to.run).join(name));
            adopted.extend(self.ports.blobs.copy(&source, &copy).await?.then(|| name.clone()));
        }
        Ok(adopted)
    }
}
