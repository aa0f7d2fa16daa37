//! Events that a user's EventBridge rule sends to one trigger.

use oa_domain::trigger::{Source, Trigger};
use oa_domain::{Name, Problem};
use oa_firing::{Arrival, Fired};
use serde::Deserialize;
use serde_json::Value;

use crate::cron::is_passing;
use crate::{TriggerError, Triggers};

/// What the rule's input transformer makes of the event.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addressed {
    team: Name,
    trigger: Name,
    event: Value,
    /// In place of the event's own, for a source that sends one happening under several.
    id: Option<String>,
}

impl Triggers {
    /// An error asks for the event again, and shows a rule that is wrong in the function's metrics.
    /// A refusal that would only be repeated is left in the trigger's deliveries.
    pub async fn event(&self, payload: Value) -> Result<(), TriggerError> {
        let Addressed { team, trigger, event, id } = oa_document::typed(payload)?;
        let id = id.or_else(|| event["id"].as_str().map(Into::into)).filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| {
            Problem::invalid(
                "the event has no `id`; pass <aws.events.event.json> as `event`, or give an `id`",
            )
        })?;
        let team =
            self.store.team_named(&team).await?.ok_or_else(|| Problem::not_found("team", &team))?.value;
        let found = self.store.find::<Trigger>(team.id, &trigger).await?;
        let trigger = found.ok_or_else(|| Problem::not_found("trigger", &trigger))?.value;
        match self.firing(&team, &trigger).fire(&Arrival::new(Source::Event, id, event)).await? {
            Fired::Refused(problem) if is_passing(problem.code) => Err(problem.into()),
            _ => Ok(()),
        }
    }
}
