//! Gathering what a run starts with.

use futures::future::try_join_all;
use oa_domain::agent::{Agent, ToolSelection};
use oa_domain::skill::Skill;
use oa_domain::text::clip;
use oa_engine::{Delegates, Intake, Setup};
use oa_journal::State;
use oa_store::StoreError;
use oa_tools::Access;

use crate::Worker;

/// With more granted tools than this, `auto` selects by the graph.
const ALL_UP_TO: usize = 40;
const SELECTED: usize = 12;
const NOTES: usize = 10;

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
            (tools, _) = self.toolbox.best_tools(team, grants, &state.origin.input, SELECTED).await?;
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
        let server_instructions = state.origin.bindings.servers.iter().filter_map(|bound| {
            let text = &access.servers.get(&bound.id)?.instructions;
            let is_used = grants.tools.values().any(|tool| tool.server.id == bound.id);
            (is_used && !text.is_empty()).then(|| (bound.name.clone(), text.clone()))
        });
        let notes = match access.notes_owner(state) {
            Some(owner) => self.toolbox.memories.for_a_start(team, owner, &state.origin.input, NOTES).await?,
            None => Vec::new(),
        };
        let inheritance = self.inherit(state, &access.team).await?;
        let attachments = match inheritance.resumes && inheritance.from.is_some() {
            // It has them as the run that it retries did.
            true => Intake::default(),
            false => self.toolbox.results.take_in_attachments(state).await?,
        };
        Ok(Setup {
            attachments,
            files_since: state.place.map(|_| self.ports.clock.now() - access.team.settings.retention()),
            notes,
            server_instructions: server_instructions.collect(),
            tools,
            searches_tools,
            skills: skills.map(|skill| (skill.name, skill.body.description)).collect(),
            delegates: delegates
                .map(|a| (a.name, clip(&a.body.definition.description, 1024).into()))
                .collect(),
            inheritance,
        })
    }
}
