//! Starting a trial of a run that has ended.

use oa_domain::agent::Agent;
use oa_domain::files::Extent;
use oa_domain::model::BlobRef;
use oa_domain::replay::OnMiss;
use oa_domain::run::{OnBusy, Run};
use oa_domain::team::Team;
use oa_domain::{Idempotency, Principal, Problem, ResourceId, RunId, RunRef, limits};
use oa_journal::{Attached, Origin, State, Trial};
use oa_ports::BlobKey;

use crate::admission::Admission;
use crate::start::conflict;
use crate::{RunsError, Starts};

#[derive(Debug, Clone)]
pub struct Fork {
    pub step: u32,
    /// In place of the original's own version.
    pub agent: Option<(ResourceId, Agent)>,
    pub overlay: Option<String>,
    pub message: Option<String>,
    pub on_miss: OnMiss,
    pub max_cost_usd: Option<f64>,
    pub started_by: Principal,
    pub idempotency: Option<Idempotency>,
}

impl Starts<'_> {
    pub async fn fork(self, team: &Team, original: &State, fork: Fork) -> Result<Run, RunsError> {
        if let Some(run) = self.started_with(team, fork.idempotency.as_ref()).await? {
            return Ok(run);
        }
        check(original, &fork)?;
        let was = &original.origin;
        let trial = Trial {
            of: Some(original.run.id),
            step: fork.step,
            on_miss: fork.on_miss,
            overlay: fork.overlay,
            place: original.place,
            depth: was.depth(),
            has_message: fork.message.is_some(),
            max_cost_usd: fork.max_cost_usd,
            results: None,
        };
        let mut origin = Origin {
            attachments: self.by_reference(original).await?,
            thread: None,
            stream: false,
            ancestors: Vec::new(),
            seat: 0,
            follows: None,
            trigger: None,
            started_by: fork.started_by,
            idempotency: fork.idempotency,
            is_counted: false,
            trial: Some(trial),
            ..Origin::clone(was)
        };
        if let Some((agent_id, Agent { mut definition, bindings, version: agent_version, .. })) = fork.agent {
            was.overrides.apply(&mut definition)?;
            origin = Origin { agent_id, agent_version, definition, bindings, ..origin };
        }
        let run = RunRef { team: team.id, id: RunId(self.runs.ports.ids.fresh()) };
        let (credentials, message) = (&Default::default(), fork.message.as_deref());
        Admission {
            runs: self.runs,
            team,
            run,
            origin: &origin,
            on_busy: OnBusy::Reject,
            credentials,
            message,
        }
        .create()
        .await
    }

    async fn by_reference(self, original: &State) -> Result<Vec<Attached>, RunsError> {
        let mut attachments = original.origin.attachments.clone();
        for attached in attachments.iter_mut().filter(|it| it.passed_on.is_none()) {
            let blob = BlobRef::own(attached.sha256.clone()).owned_by(original.run.id);
            let first = self.runs.ports.blobs.get_range(&BlobKey::of(original.run, &blob), 0..1).await?;
            let size = first.map_or(0, |first| first.total);
            attached.passed_on = Some(Extent { blob, offset: 0, size, sha256: attached.sha256.clone() });
        }
        Ok(attachments)
    }
}

fn check(original: &State, fork: &Fork) -> Result<(), RunsError> {
    let id = original.run.id;
    if original.is_a_trial() {
        return Err(conflict(format!("run {id} is itself a trial; fork its original")));
    }
    if !original.is_finished() {
        return Err(conflict(format!(
            "run {id} is {}; only a run that has ended can be forked",
            original.status()
        )));
    }
    // It may have ended with a step's request unanswered.
    let is_in_a_step = original.attempt.is_some() && original.aside.is_none();
    let last = (original.steps + u32::from(is_in_a_step)).max(1);
    if !(1..=last).contains(&fork.step) {
        return Err(
            Problem::invalid(format!("step: run {id} has steps 1 to {last}, and no {}", fork.step)).into()
        );
    }
    if fork.max_cost_usd.is_some_and(|most| most < 0.0) {
        return Err(Problem::invalid("max_cost_usd: must not be negative").into());
    }
    match &fork.message {
        Some(text) if text.trim().is_empty() => Err(Problem::invalid("`message` is empty").into()),
        text => {
            Ok(Problem::check_size("the message", text.as_ref().map_or(0, String::len), limits::INPUT_BYTES)?)
        }
    }
}
