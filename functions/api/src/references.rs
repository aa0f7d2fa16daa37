//! What would stop working if a resource were deleted. Read it with the team's ledger open.

use std::collections::BTreeMap;
use std::fmt::Display;

use oa_domain::agent::Agent;
use oa_domain::team::Settings;
use oa_domain::trigger::Trigger;
use oa_domain::{Name, Problem, ProblemCode, ResourceId, TeamId};
use oa_store::{Named, Resource};

use crate::Api;
use crate::error::Result;

const NAMED: usize = 20;

impl Api {
    async fn triggers(&self, team: TeamId) -> Result<impl Iterator<Item = Named<Trigger>> + use<>> {
        Ok(self.store.all(Trigger::partition(team).query()).await?.into_iter().map(|item| item.value))
    }

    /// The triggers that start this agent, disabled or not.
    pub(crate) async fn needing_agent(&self, team: TeamId, agent: ResourceId) -> Result<Vec<String>> {
        let triggers = self.triggers(team).await?.filter(|trigger| trigger.body.agent.id == agent);
        Ok(triggers.map(|trigger| format!("the trigger `{}`", trigger.name)).collect())
    }

    /// The settings that name one of its models, and the triggers whose agents call one.
    pub(crate) async fn needing_provider(&self, team: TeamId, provider: &Name) -> Result<Vec<String>> {
        let settings = self.store.team(team).await?.map(|team| team.value.settings).unwrap_or_default();
        let Settings {
            default_model,
            decision_model,
            embedding_model,
            transcription_model,
            speech_model,
            ..
        } = settings;
        let settings = [
            ("default_model", default_model),
            ("decision_model", decision_model),
            ("embedding_model", embedding_model),
            ("transcription_model", transcription_model),
            ("speech_model", speech_model),
        ];
        let mut users: Vec<_> = settings
            .into_iter()
            .filter(|(_, model)| model.as_ref().is_some_and(|model| model.provider.is(provider)))
            .map(|(setting, _)| format!("the setting `{setting}`"))
            .collect();
        let mut by_agent = BTreeMap::<_, Vec<_>>::new();
        for trigger in self.triggers(team).await? {
            by_agent.entry(trigger.body.agent).or_default().push(trigger.name);
        }
        for (agent, triggers) in by_agent {
            let found = self.store.find_bound::<Agent>(team, &agent).await?;
            if found
                .is_some_and(|found| found.body.definition.models().any(|model| model.provider.is(provider)))
            {
                let through = |trigger| format!("the trigger `{trigger}` (for its agent `{}`)", agent.name);
                users.extend(triggers.iter().map(through));
            }
        }
        Ok(users)
    }
}

/// Refuses to take `what` away from its `users`, if it has any.
pub fn check_unneeded(what: impl Display, users: &[String]) -> Result<(), Problem> {
    if users.is_empty() {
        return Ok(());
    }
    Err(ProblemCode::InUse
        .because(format!("{what} is needed by {}; change or delete that first", listed(users))))
}

/// The first few, and how many more there are.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let first = names.iter().take(NAMED).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > NAMED { format!("{first}, and {} more", names.len() - NAMED) } else { first }
}

pub fn quoted(names: &[Name]) -> String {
    listed(&names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>())
}
