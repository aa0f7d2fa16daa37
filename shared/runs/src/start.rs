//! Admitting a root run.

use std::sync::Arc;

use oa_domain::model::{Media, MediaKind, ModelName};
use oa_domain::provider::Provider;
use oa_domain::run::{Attachment, Run, RunRequest, Status};
use oa_domain::team::Team;
use oa_domain::text::clip;
use oa_domain::{Idempotency, Name, Problem, ProblemCode, RunId, RunRef, limits};
use oa_journal::{Origin, Predecessor, State};
use oa_ports::BlobKey;
use oa_store::runs::Claim;
use oa_store::{Expect, Item, StoreError, Write};

use crate::{RACES, Runs, RunsError, contended};

const LABEL_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct Start {
    pub request: RunRequest,
    pub started_by: String,
    pub trigger: Option<Name>,
    pub idempotency: Option<Idempotency>,
}

impl Runs {
    pub async fn start(&self, team: &Team, start: Start) -> Result<Run, RunsError> {
        let Start { request, started_by, trigger, idempotency } = start;
        check(&request)?;
        if let Some(run) = self.started_with(team, idempotency.as_ref()).await? {
            return Ok(run);
        }
        let RunRequest { agent, input, thread, attachments, stream } = request;
        let Some((agent_id, definition)) = self.store.agent(team, &agent).await? else {
            return Err(no_agent(&agent).into());
        };
        let media = attachments.iter().map(medium).collect::<Result<_, _>>()?;
        let origin = Origin::new(agent_id, definition, input, started_by);
        let origin = Origin { media, thread, stream, trigger, idempotency, ..origin };
        self.admit(team, origin, BlobKey::uploads(team.id)).await
    }

    /// Starts a run that goes on from where a failed one stopped, on its agent as that is now.
    pub async fn retry(
        &self,
        team: &Team,
        id: RunId,
        by: String,
        idempotency: Option<Idempotency>,
    ) -> Result<Run, RunsError> {
        if let Some(run) = self.started_with(team, idempotency.as_ref()).await? {
            return Ok(run);
        }
        let failed = self.require(RunRef { team: team.id, id }).await?;
        let (was, status) = (&failed.origin, failed.status());
        if status != Status::Failed {
            return Err(conflict(format!("run {id} is {status}; only a failed run can be retried")));
        }
        if was.parent().is_some() {
            return Err(conflict(format!("run {id} was delegated to; retry its root, {}", failed.root())));
        }
        let name = &was.definition.name;
        let Some((agent_id, agent)) =
            self.store.agent(team, name).await?.filter(|(id, _)| *id == was.agent_id)
        else {
            return Err(conflict(format!("the agent `{name}` that run {id} belonged to no longer exists")));
        };
        let origin = Origin {
            media: was.media.clone(),
            thread: was.thread.clone(),
            stream: was.stream,
            trigger: was.trigger.clone(),
            follows: Some(Predecessor::Retry(id)),
            idempotency,
            ..Origin::new(agent_id, agent, was.input.clone(), by)
        };
        self.admit(team, origin, BlobKey::run(failed.run)).await
    }

    async fn admit(&self, team: &Team, origin: Origin, media_folder: BlobKey) -> Result<Run, RunsError> {
        self.check_providers(team, &origin).await?;
        self.check_budget(team).await?;
        let run = RunRef { team: team.id, id: RunId(self.ports.ids.fresh()) };
        let admitted = async {
            self.copy_media(run, &origin.media, &media_folder).await?;
            self.claim_and_create(team, run, &origin).await
        };
        let admitted = admitted.await;
        // After any other error the run may exist.
        let unused =
            admitted.as_ref().map_or_else(|e| matches!(e, RunsError::Refused(_)), |r| r.id != run.id);
        if unused && !origin.media.is_empty() {
            self.ports.blobs.delete_under(&BlobKey::run(run)).await?;
        }
        admitted
    }

    async fn claim_and_create(&self, team: &Team, run: RunRef, origin: &Origin) -> Result<Run, RunsError> {
        for _ in 0..RACES {
            let mut origin = origin.clone();
            let key = origin.idempotency.clone();
            let claims = match self.claim(team, run, &mut origin).await {
                Ok(claims) => claims,
                // What holds the thread or the last place may be this same request, sent twice.
                Err(error) => return self.started_with(team, key.as_ref()).await?.ok_or(error),
            };
            let mut write = Write::new();
            let state = self.create(&mut write, run, self.ports.clock.now(), origin).await?;
            match self.store.commit(write.extend(claims)).await {
                Ok(_) => {
                    self.send_or_leave(None, &state).await;
                    return Ok(state.view());
                }
                Err(StoreError::Refused) => {}
                Err(error) => return Err(error.into()),
            }
            if let Some(run) = self.started_with(team, key.as_ref()).await? {
                return Ok(run);
            }
        }
        Err(contended())
    }

    /// The writes that make `run` the only holder of its key, its thread and its predecessor.
    async fn claim(&self, team: &Team, run: RunRef, origin: &mut Origin) -> Result<Write, RunsError> {
        let mut write = Write::new();
        if let Some(key) = &origin.idempotency {
            write.put(Claim::IdempotencyKey(key).key(team.id), &run.id, Expect::Absent)?;
        }
        if let Some(Predecessor::Retry(failed)) = origin.follows {
            let key = Claim::Successor(failed).key(team.id);
            if let Some(Item { value: successor, .. }) = self.store.get::<RunId>(&key).await? {
                return Err(conflict(format!("run {failed} was already retried, as {successor}")));
            }
            write.put(key, &run.id, Expect::Absent)?;
        }
        if let Some(thread) = &origin.thread {
            let key = Claim::Thread(origin.agent_id, thread).key(team.id);
            let holder = self.store.get::<RunId>(&key).await?;
            write.put(key, &run.id, Expect::unchanged(holder.as_ref()))?;
            match (origin.follows, holder.map(|holder| holder.value)) {
                (Some(Predecessor::Retry(failed)), Some(last)) if last != failed => {
                    return Err(conflict(format!("thread `{thread}` has moved on from {failed} to {last}")));
                }
                (None, Some(last)) => {
                    if self.load(run.sibling(last)).await?.is_some_and(|state| !state.is_finished()) {
                        let detail = format!(
                            "thread `{thread}` has a live run, {last}; send it a message, cancel it or wait for it"
                        );
                        return Err(ProblemCode::ThreadBusy.because(detail).into());
                    }
                    origin.follows = Some(Predecessor::Thread(last));
                }
                _ => {}
            }
        }
        if let Some(limit) = team.settings.quota().max_live_runs {
            let key = Claim::Admission.key(team.id);
            let turn = Expect::unchanged(self.store.get::<RunId>(&key).await?.as_ref());
            let live = self.store.live_runs(team.id).await?.iter().filter(|live| live.counts).count();
            if live >= limit as usize {
                let detail = format!("the team has {live} live runs, and its max_live_runs is {limit}");
                return Err(ProblemCode::MaxLiveRuns.because(detail).into());
            }
            write.put(key, &run.id, turn)?;
        }
        Ok(write)
    }

    /// The run that an earlier request with this key started.
    async fn started_with(&self, team: &Team, key: Option<&Idempotency>) -> Result<Option<Run>, RunsError> {
        let Some(key) = key else { return Ok(None) };
        let mut first = self.holder(team, key).await?;
        if first.is_none() && key.caller.is_some() {
            // In format 1 a member's key was claimed for the whole team.
            let shared = self.holder(team, &Idempotency { caller: None, ..key.clone() }).await?;
            first = shared.filter(|run| key.caller.as_ref() == Some(&run.origin.started_by));
        }
        let Some(first) = first else { return Ok(None) };
        first.origin.idempotency.iter().try_for_each(|first| key.check_repeats(first))?;
        Ok(Some(self.view(&first).await?))
    }

    async fn holder(&self, team: &Team, key: &Idempotency) -> Result<Option<Arc<State>>, RunsError> {
        match self.store.get::<RunId>(&Claim::IdempotencyKey(key).key(team.id)).await? {
            Some(holder) => self.require(RunRef { team: team.id, id: holder.value }).await.map(Some),
            None => Ok(None),
        }
    }

    async fn check_providers(&self, team: &Team, origin: &Origin) -> Result<(), RunsError> {
        let agent = &origin.definition;
        for model @ ModelName { provider, id } in agent.models() {
            let found = self.store.find::<Provider>(team.id, provider).await?;
            let fault = match found.map(|item| item.value.body.other_than_chat(id)) {
                Some(None) => continue,
                Some(Some(kind)) => format!("its type is `{kind}`; give the agent a chat model"),
                None => format!(
                    "the team has no provider `{provider}`; add it with `oa providers create {} {provider} --kind KIND`",
                    team.name
                ),
            };
            return Err(Problem::invalid(format!(
                "agent `{}` uses the model {model}, but {fault}",
                agent.name
            ))
            .into());
        }
        Ok(())
    }

    async fn check_budget(&self, team: &Team) -> Result<(), RunsError> {
        let Some(budget) = team.settings.quota().monthly_budget_usd else { return Ok(()) };
        let spent = self.store.spent_this_month(team.id, self.ports.clock.now()).await?;
        if spent < budget {
            return Ok(());
        }
        let detail =
            format!("the team has spent ${spent:.2} this month, and its monthly_budget_usd is {budget}");
        Err(ProblemCode::MonthlyBudget.because(detail).into())
    }

    async fn copy_media(&self, run: RunRef, media: &[Media], folder: &BlobKey) -> Result<(), RunsError> {
        for Media { data: name, .. } in media {
            if !self.ports.blobs.copy(&folder.join(name), &BlobKey::run(run).join(name)).await? {
                let detail = format!("attachment {name} has not been uploaded; PUT it to files/{name} first");
                return Err(Problem::invalid(detail).into());
            }
        }
        Ok(())
    }
}

fn check(request: &RunRequest) -> Result<(), Problem> {
    Problem::check_size("the run's input", request.input.len(), limits::INPUT_BYTES)?;
    if request.input.trim().is_empty() {
        return Err(Problem::invalid("`input` is empty; give the agent a task"));
    }
    if request.attachments.len() > limits::ATTACHMENTS {
        return Err(Problem::invalid(format!("a run takes at most {} attachments", limits::ATTACHMENTS)));
    }
    match &request.thread {
        Some(thread) if !(1..=LABEL_BYTES).contains(&thread.len()) || thread.contains(char::is_control) => {
            Err(Problem::invalid(format!(
                "`thread` must be 1 to {LABEL_BYTES} bytes, without control characters"
            )))
        }
        _ => Ok(()),
    }
}

fn medium(Attachment { sha256, content_type }: &Attachment) -> Result<Media, Problem> {
    if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Problem::invalid("an attachment's `sha256` must be 64 hexadecimal digits"));
    }
    let kind = MediaKind::of(content_type).ok_or_else(|| {
        Problem::invalid(format!(
            "an attachment cannot be {:?}; use image/png, jpeg, gif or webp, or audio/wav, mpeg, ogg or flac",
            clip(content_type, 80)
        ))
    })?;
    Ok(Media { kind, content_type: content_type.clone(), data: sha256.to_ascii_lowercase() })
}

fn no_agent(name: &Name) -> Problem {
    if name.is(Name::hub()) {
        return Problem::invalid(
            "`hub` runs on the team's default_model, which is not set; set it in the settings",
        );
    }
    Problem::not_found("agent", name)
}

fn conflict(detail: String) -> RunsError {
    ProblemCode::Conflict.because(detail).into()
}
