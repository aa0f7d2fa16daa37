//! Gathering what a run starts with.

use futures::future::try_join_all;
use oa_domain::agent::ToolSelection;
use oa_domain::model::ToolSpec;
use oa_domain::text::clip;
use oa_engine::{Delegates, Setup};
use oa_journal::{Selection, State};
use oa_ports::Retry;
use oa_store::StoreError;
use oa_tools::Access;

use crate::Worker;

/// With more granted tools than this, `auto` selects by the graph.
const ALL_UP_TO: usize = 40;
const SELECTED: usize = 12;
const NOTES: usize = 10;

impl Worker {
    pub(crate) async fn setup(&self, state: &State, access: &Access) -> Result<Setup, Retry> {
        let mut setup = match &state.origin.trial {
            Some(trial) => self.past_of_a_trial(trial, state, access).await?,
            None => self.past(state, access).await?,
        };
        // Otherwise it has them as the run that it goes on from did.
        if setup.fork.is_none() && !(setup.inheritance.resumes && setup.inheritance.from.is_some()) {
            setup.attachments = self.toolbox.results.take_in_attachments(state).await?;
        }
        Ok(self.with_grants(setup, state, access).await?)
    }

    async fn past(&self, state: &State, access: &Access) -> Result<Setup, StoreError> {
        let notes = match access.notes_owner(state) {
            Some(owner) => {
                self.toolbox.memories.for_a_start(state.run.team, owner, &state.origin.input, NOTES).await?
            }
            None => Vec::new(),
        };
        Ok(Setup {
            notes: notes.iter().map(|note| note.for_a_model().to_string()).collect(),
            inheritance: self.inherit(state, &access.team).await?,
            files_since: state.place.map(|_| self.ports.clock.now() - access.team.settings.retention()),
            ..Setup::default()
        })
    }

    async fn with_grants(&self, setup: Setup, state: &State, access: &Access) -> Result<Setup, StoreError> {
        let grants = &access.grants;
        let searches_tools = match state.origin.definition.tool_selection {
            ToolSelection::All => false,
            ToolSelection::Graph => true,
            ToolSelection::Auto => grants.tools.len() > ALL_UP_TO,
        };
        let selection = match searches_tools && grants.tools.len() > SELECTED {
            true => Some(self.select(state, access, setup.selection).await?),
            false => None,
        };
        let tools: Vec<ToolSpec> = match &selection {
            Some(selection) => {
                selection.tools.iter().filter_map(|name| Some(grants.tools.get(name)?.spec())).collect()
            }
            None => grants.tools.values().map(|tool| tool.spec()).collect(),
        };
        let listed = match &grants.delegates {
            Delegates::Listed(agents) => agents.as_slice(),
            Delegates::None | Delegates::Team => &[],
        };
        let skills = try_join_all(grants.skills.iter().map(|skill| access.skill(&self.store, skill))).await?;
        let delegates =
            try_join_all(listed.iter().map(|agent| access.agent(&self.store, &agent.name))).await?;
        let delegates = delegates.into_iter().flatten().filter(|(id, _)| grants.delegates.permit(*id));
        let server_instructions = state.origin.bindings.servers.iter().filter_map(|bound| {
            let text = access.instructions.get(&bound.id)?;
            let is_used = grants.tools.values().any(|tool| tool.server.id == bound.id);
            (is_used && !text.is_empty()).then(|| (bound.name.clone(), text.clone()))
        });
        Ok(Setup {
            server_instructions: server_instructions.collect(),
            tools,
            searches_tools,
            selection,
            skills: grants
                .skills
                .iter()
                .zip(skills)
                .filter_map(|(bound, skill)| Some((bound.name.clone(), skill?.0.description)))
                .collect(),
            delegates: delegates
                .map(|(_, it)| (it.definition.name, clip(&it.definition.description, 1024).into()))
                .collect(),
            ..setup
        })
    }

    /// `earlier` stands if it was made among the same tools.
    async fn select(
        &self,
        state: &State,
        access: &Access,
        earlier: Option<Selection>,
    ) -> Result<Selection, StoreError> {
        let (grants, basis) = (&access.grants, oa_tools::tools_basis(&access.grants));
        if let Some(earlier) = earlier.filter(|earlier| earlier.basis == basis) {
            return Ok(earlier);
        }
        let (best, _) =
            self.toolbox.best_tools(state.run.team, grants, &state.origin.input, SELECTED).await?;
        let others = grants.tools.keys().filter(|name| best.iter().all(|tool| tool.name != **name));
        let tools = best.iter().map(|tool| &tool.name).chain(others).take(SELECTED).cloned().collect();
        Ok(Selection { basis, tools })
    }
}
