//! The one way in which a trigger starts a run, and the record that it leaves.

use http::HeaderMap;
use oa_domain::agent::Agent;
use oa_domain::run::{OnBusy, Run, RunRequest};
use oa_domain::team::Team;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::trigger::{Delivery, Outcome, Source, Trigger};
use oa_domain::user::UserId;
use oa_domain::{Idempotency, Principal, Problem, ProblemCode, ResourceId, RunId};
use oa_ports::Ports;
use oa_runs::{Runs, RunsError, Start};
use oa_store::{Expect, Named, Store, StoreError, Write, triggers};
use serde_json::Value;

use crate::{template, when};

const ID_BYTES: usize = 256;
const DETAIL_BYTES: usize = 600;

pub struct Arrival {
    pub id: String,
    /// However often one key arrives from one source, it starts one run. Mostly it is the id.
    pub key: String,
    pub source: Source,
    pub event: Value,
    pub headers: HeaderMap,
    pub by_hand: Option<ByHand>,
}

/// Who fired a trigger by hand. The arrival's id is then their own key for `request`.
pub struct ByHand {
    pub caller: Principal,
    pub request: Value,
}

impl Arrival {
    pub fn new(source: Source, id: String, event: Value) -> Self {
        Self { key: id.clone(), id, source, event, headers: HeaderMap::new(), by_hand: None }
    }
}

pub enum Fired {
    Started(Box<Run>, Delivery),
    /// Filtered out, or the trigger is disabled.
    Passed,
    /// The same id may arrive again and succeed.
    Refused(Problem),
}

/// One trigger, with what it takes to fire it.
pub struct Firing<'a> {
    pub store: &'a Store,
    pub ports: &'a Ports,
    pub runs: &'a Runs,
    pub team: &'a Team,
    pub trigger: &'a Named<Trigger>,
}

impl Firing<'_> {
    pub async fn fire(&self, arrival: &Arrival) -> Result<Fired, StoreError> {
        let trigger = &self.trigger.body;
        // Firing by hand is how a trigger is tried before it is enabled.
        if !trigger.enabled && arrival.source != Source::Manual {
            self.skip(arrival, "the trigger is disabled".into()).await?;
            return Ok(Fired::Passed);
        }
        if let Some(path) = when::first_unmet(&trigger.when, &arrival.event, &arrival.headers) {
            let detail = format!("`{path}` has none of the values that `when` allows");
            self.record(arrival, Outcome::Filtered, None, Some(detail)).await?;
            return Ok(Fired::Passed);
        }
        match self.start(arrival).await {
            Ok((run, missing)) => {
                let detail =
                    (!missing.is_empty()).then(|| format!("the event has no {}", missing.join(", ")));
                let delivery = self.record(arrival, Outcome::Started, Some(run.id), detail).await?;
                Ok(Fired::Started(Box::new(run), delivery))
            }
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::Erased => {
                self.skip(arrival, problem.detail).await.map(|()| Fired::Passed)
            }
            Err(RunsError::Refused(problem)) => {
                self.record(arrival, Outcome::Refused, None, Some(problem.detail.clone())).await?;
                Ok(Fired::Refused(problem))
            }
            Err(RunsError::Store(error)) => Err(error),
        }
    }

    /// Records an arrival that is to start nothing.
    pub async fn skip(&self, arrival: &Arrival, reason: String) -> Result<(), StoreError> {
        self.record(arrival, Outcome::Skipped, None, Some(reason)).await.map(drop)
    }

    /// Also gives the placeholders of the input that were left empty.
    async fn start(&self, arrival: &Arrival) -> Result<(Run, Vec<String>), RunsError> {
        let Named { id, name, body: trigger, .. } = self.trigger;
        let agent = &trigger.agent;
        if agent.id != ResourceId::HUB && self.store.find_bound::<Agent>(self.team.id, agent).await?.is_none()
        {
            let detail = format!("the trigger's agent `{}` was deleted; replace the trigger", agent.name);
            return Err(Problem::invalid(detail).into());
        }
        let input = template::render("input", &trigger.input, &arrival.event)?;
        let thread = trigger
            .thread
            .as_ref()
            .map(|thread| whole("thread", thread, &arrival.event).map(|it| it.text))
            .transpose()?;
        let user = trigger.user.as_ref().map(|user| user_of(user, &arrival.event)).transpose()?;
        let key = format!("{id}:{}:{}", arrival.source, sha256_hex(&arrival.key));
        let (started_by, idempotency) = match &arrival.by_hand {
            Some(ByHand { caller, request }) => {
                (caller.clone(), Idempotency::of_request(caller, &key, request.clone()))
            }
            None => (Principal::Trigger(name.clone()), Idempotency::of_team(&key)),
        };
        let request = RunRequest {
            thread,
            user,
            on_busy: OnBusy::Queue,
            ..RunRequest::new(agent.name.clone(), input.text)
        };
        let start = Start {
            trigger: Some(name.clone()),
            idempotency: Some(idempotency),
            ..Start::new(request, started_by)
        };
        Ok((self.runs.starts().start(self.team, start).await?, input.missing))
    }

    /// A delivery that started a run is kept under the run's id, so a repeat finds it already there.
    async fn record(
        &self,
        arrival: &Arrival,
        outcome: Outcome,
        run: Option<RunId>,
        detail: Option<String>,
    ) -> Result<Delivery, StoreError> {
        let (id, at) = (clip(&arrival.id, ID_BYTES).into(), self.ports.clock.now());
        let detail = detail.map(|detail| clip(&detail, DETAIL_BYTES).into());
        let delivery = Delivery { id, at, source: arrival.source, outcome, run, detail };
        let place = run.map_or_else(|| self.ports.ids.fresh(), |run| run.0);
        let key = triggers::deliveries(self.team.id, self.trigger.id).key(format_args!("{place:032x}"));
        let mut write = Write::new();
        write.put_until(key.clone(), &delivery, Expect::Absent, at + self.team.settings.retention())?;
        match self.store.commit(&write).await {
            Ok(_) => Ok(delivery),
            Err(StoreError::Refused) => Ok(self.store.get(&key).await?.map_or(delivery, |first| first.value)),
            Err(error) => Err(error),
        }
    }
}

/// An empty part, or an object, would take strangers for one user.
fn user_of(template: &str, event: &Value) -> Result<UserId, Problem> {
    let rendered = whole("user", template, event)?;
    if let Some(part) = rendered.unnamed.first() {
        return Err(Problem::invalid(format!("user: {part} is empty, or is neither text nor a number")));
    }
    rendered.text.parse().map_err(|problem| Problem::invalid(format!("user: {problem}")))
}

/// Leaving a part of a name empty would put unrelated events in one conversation.
fn whole(field: &str, template: &str, event: &Value) -> Result<template::Rendered, Problem> {
    let rendered = template::render(field, template, event)?;
    match rendered.missing.first() {
        Some(missing) => Err(Problem::invalid(format!("{field}: the event has no {missing}"))),
        None => Ok(rendered),
    }
}
