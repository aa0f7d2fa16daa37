//! Starting a root run: what is asked for, and whether the team can have it.

use std::sync::Arc;

use oa_domain::agent::{Agent, Definition};
use oa_domain::model::{Message, ModelName, ToolSpec};
use oa_domain::provider::{ModelType, Provider};
use oa_domain::run::{ClientTool, OnBusy, Run, RunRequest, Status};
use oa_domain::team::Team;
use oa_domain::text::clip;
use oa_domain::tool::is_portable;
use oa_domain::user::{Credentials, UserId, check_metadata};
use oa_domain::{Idempotency, Name, Principal, Problem, ProblemCode, ResourceId, RunId, RunRef, limits};
use oa_journal::{Origin, Overrides, Predecessor, State, Trial};
use oa_money::Pricing;
use oa_ports::BlobKey;
use oa_schema::Schema;
use oa_store::runs::Claim;
use oa_store::{Named, agents};

use crate::admission::Admission;
use crate::{RunsError, Starts, history};

const LABEL_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct Start {
    pub request: RunRequest,
    pub started_by: Principal,
    pub trigger: Option<Name>,
    pub idempotency: Option<Idempotency>,
    /// Makes it a trial with no original.
    pub trial: Option<Trial>,
    pub overrides: Overrides,
    /// From the caller's application, and given to the model as a user's words.
    pub notes: Vec<String>,
}

impl Start {
    pub fn new(request: RunRequest, started_by: Principal) -> Self {
        Self {
            request,
            started_by,
            trigger: None,
            idempotency: None,
            trial: None,
            overrides: Overrides::default(),
            notes: Vec::new(),
        }
    }
}

impl Starts<'_> {
    pub async fn start(self, team: &Team, start: Start) -> Result<Run, RunsError> {
        let Start { request, started_by, trigger, idempotency, trial, overrides, notes } = start;
        check(&request)?;
        let size = notes.iter().map(String::len).sum();
        Problem::check_size("the system messages and context", size, limits::INPUT_BYTES)?;
        let RunRequest {
            agent,
            agent_version,
            input,
            history,
            thread,
            attachments,
            stream,
            on_busy,
            tools,
            user,
            metadata,
            credentials,
        } = request;
        // A delivery that comes again must not give an erased user a new account.
        let delivery = idempotency.as_ref().filter(|key| key.caller.is_none() && user.is_some());
        if let Some(run) = self.started_with(team, delivery).await? {
            return Ok(run);
        }
        let user = match &user {
            Some(id) => Some(self.runs.store.enrol(team.id, id).await?),
            None => None,
        };
        let account = user.as_ref().map(|user| user.account);
        let idempotency = idempotency.map(|key| key.for_user(account));
        if let Some(run) = self.started_again(team, idempotency.as_ref(), &credentials).await? {
            return Ok(run);
        }
        let (agent_id, mut definition) = self.agent(team, &agent, agent_version).await?;
        overrides.apply(&mut definition.definition)?;
        let history = history::messages(history, &definition.definition)?;
        let tools = client_tools(&definition.definition, tools)?;
        let mut folders = vec![BlobKey::uploads_of(team.id, account)];
        if account.is_some() && !matches!(started_by, Principal::User(_)) {
            folders.push(BlobKey::uploads(team.id));
        }
        let (attachments, sources): (_, Vec<_>) =
            self.runs.find_uploads(&attachments, &folders).await?.into_iter().unzip();
        let origin = Origin::new(agent_id, definition, input, started_by);
        let origin = Origin {
            attachments,
            thread,
            stream,
            tools,
            trigger,
            idempotency,
            user,
            metadata,
            history,
            notes: notes.into_iter().map(|note| Arc::new(Message::user(note))).collect(),
            overrides,
            is_counted: trial.is_none(),
            trial,
            ..origin
        };
        Box::pin(self.admit(team, origin, on_busy, &sources, &credentials)).await
    }

    /// As it is now, or as it was at a version.
    pub async fn agent(
        self,
        team: &Team,
        name: &Name,
        version: Option<u32>,
    ) -> Result<(ResourceId, Agent), RunsError> {
        let (id, now) = self.runs.store.agent(team, name).await?.ok_or_else(|| no_agent(name))?;
        let Some(version) = version.filter(|version| *version != now.version) else { return Ok((id, now)) };
        match self.runs.store.get::<Named<Agent>>(&agents::version_key(team.id, id, version)).await? {
            Some(then) => Ok((id, then.value.body)),
            None => Err(Problem::invalid(format!(
                "agent_version: `{name}` has versions 1 to {}, and no {version}",
                now.version
            ))
            .into()),
        }
    }

    /// Starts a run that goes on from where a failed one stopped, on its agent as that is now.
    pub async fn retry(
        self,
        team: &Team,
        id: RunId,
        by: Principal,
        idempotency: Option<Idempotency>,
        credentials: &Credentials,
    ) -> Result<Run, RunsError> {
        if let Some(run) = self.started_again(team, idempotency.as_ref(), credentials).await? {
            return Ok(run);
        }
        let failed = self.runs.require(RunRef { team: team.id, id }).await?;
        let (was, status) = (&failed.origin, failed.status());
        if status != Status::Failed {
            return Err(conflict(format!("run {id} is {status}; only a failed run can be retried")));
        }
        if failed.is_a_trial() {
            return Err(conflict(format!(
                "run {id} is a trial, whose retry would make real calls; fork again"
            )));
        }
        if was.parent().is_some() {
            return Err(conflict(format!("run {id} was delegated to; retry its root, {}", failed.root())));
        }
        let name = &was.definition.name;
        let Some((agent_id, mut agent)) =
            self.runs.store.agent(team, name).await?.filter(|(id, _)| *id == was.agent_id)
        else {
            return Err(conflict(format!("the agent `{name}` that run {id} belonged to no longer exists")));
        };
        was.overrides.apply(&mut agent.definition)?;
        let origin = Origin {
            attachments: was.attachments.clone(),
            thread: was.thread.clone(),
            stream: was.stream,
            tools: was.tools.clone(),
            trigger: was.trigger.clone(),
            user: was.user.clone(),
            metadata: was.metadata.clone(),
            history: was.history.clone(),
            notes: was.notes.clone(),
            overrides: was.overrides.clone(),
            follows: Some(Predecessor::Retry(id)),
            idempotency,
            ..Origin::new(agent_id, agent, was.input.clone(), by)
        };
        let sources =
            Vec::from_iter(was.attachments.iter().map(|it| BlobKey::run(failed.run).join(&it.sha256)));
        self.admit(team, origin, OnBusy::Queue, &sources, credentials).await
    }

    async fn admit(
        self,
        team: &Team,
        origin: Origin,
        on_busy: OnBusy,
        sources: &[BlobKey],
        credentials: &Credentials,
    ) -> Result<Run, RunsError> {
        match self.check_providers(team, &origin).await {
            Err(RunsError::Refused(_)) if matches!(origin.started_by, Principal::User(_)) => {
                return Err(ProblemCode::Unavailable.because("the agent cannot be run just now").into());
            }
            checked => checked?,
        }
        let credentials = &self.runs.seal(team.id, credentials).await?;
        let run = RunRef { team: team.id, id: RunId(self.runs.ports.ids.fresh()) };
        let admitted = async {
            self.runs.copy_attachments(run, &origin.attachments, sources).await?;
            let admission = Admission {
                runs: self.runs,
                team,
                run,
                origin: &origin,
                on_busy,
                credentials,
                message: None,
            };
            Box::pin(admission.create()).await
        };
        let admitted = admitted.await;
        // After any other error the run may exist.
        let unused =
            admitted.as_ref().map_or_else(|e| matches!(e, RunsError::Refused(_)), |r| r.id != run.id);
        if unused && !origin.attachments.is_empty() {
            self.runs.ports.blobs.delete_under(&BlobKey::run(run)).await?;
        }
        admitted
    }

    /// Whether a start with this key, for this user, would be a repeat.
    pub async fn has_used(
        self,
        team: &Team,
        user: Option<&UserId>,
        key: &Idempotency,
    ) -> Result<bool, RunsError> {
        let account = match user {
            Some(user) => self.runs.store.user(team.id, user).await?.map(|known| known.value.account),
            None => None,
        };
        Ok(account.is_some() == user.is_some()
            && self.holder(team, &key.clone().for_user(account)).await?.is_some())
    }

    /// Credentials are no part of a request's identity, so a repeat may bring fresher ones.
    async fn started_again(
        self,
        team: &Team,
        key: Option<&Idempotency>,
        credentials: &Credentials,
    ) -> Result<Option<Run>, RunsError> {
        let Some(run) = self.started_with(team, key).await? else { return Ok(None) };
        self.runs
            .give_credentials(RunRef { team: team.id, id: run.id }, credentials)
            .await
            .map(|()| Some(run))
    }

    /// The run that an earlier request with this key started.
    pub(crate) async fn started_with(
        self,
        team: &Team,
        key: Option<&Idempotency>,
    ) -> Result<Option<Run>, RunsError> {
        let Some(key) = key else { return Ok(None) };
        let mut first = self.holder(team, key).await?;
        if first.is_none() && key.caller.is_some() {
            // In format 1 a member's key was claimed for the whole team.
            let shared = self.holder(team, &Idempotency { caller: None, ..key.clone() }).await?;
            first = shared.filter(|run| key.caller == Some(run.origin.started_by.to_string()));
        }
        let Some(first) = first else { return Ok(None) };
        first.origin.idempotency.iter().try_for_each(|first| key.check_repeats(first))?;
        Ok(Some(self.runs.view(&first).await?))
    }

    async fn holder(self, team: &Team, key: &Idempotency) -> Result<Option<Arc<State>>, RunsError> {
        match self.runs.store.get::<RunId>(&Claim::IdempotencyKey(key).key(team.id)).await? {
            Some(holder) => match self.runs.load(RunRef { team: team.id, id: holder.value }).await? {
                None => Err(ProblemCode::Erased
                    .because("this has started a run before, which was then erased")
                    .into()),
                state => Ok(state),
            },
            None => Ok(None),
        }
    }

    async fn check_providers(self, team: &Team, origin: &Origin) -> Result<(), RunsError> {
        let agent = &origin.definition;
        for model @ ModelName { provider, id } in agent.models() {
            let found = self.runs.store.find::<Provider>(team.id, provider).await?;
            let fault = match found.as_ref().map(|item| item.value.body.other_than_chat(id)) {
                Some(None) => {
                    found
                        .iter()
                        .try_for_each(|item| self.check_price(team, origin, &item.value.body, model))?;
                    continue;
                }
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

    /// A trigger's run is left to fail at its first call, so that it can be retried and its event is not lost.
    fn check_price(
        self,
        team: &Team,
        origin: &Origin,
        provider: &Provider,
        model: &ModelName,
    ) -> Result<(), Problem> {
        let limit = match team.settings.quota().monthly_budget_usd {
            _ if origin.trigger.is_some() && origin.follows.is_none() => return Ok(()),
            Some(_) => "the team's monthly_budget_usd",
            None if origin.needs_prices() => "the agent's max_cost_usd",
            None => return Ok(()),
        };
        match Pricing::of(provider, &model.id).is_priced(ModelType::Chat, self.runs.ports.clock.now()) {
            true => Ok(()),
            false => Err(Problem::invalid(oa_money::unpriced(model, ModelType::Chat, limit))),
        }
    }
}

fn check(request: &RunRequest) -> Result<(), Problem> {
    Problem::check_size("the run's input", request.input.len(), limits::INPUT_BYTES)?;
    if request.input.trim().is_empty() {
        return Err(Problem::invalid("`input` is empty; give the agent a task"));
    }
    check_metadata(&request.metadata)?;
    request.credentials.checked()?;
    match &request.thread {
        Some(thread) if !(1..=LABEL_BYTES).contains(&thread.len()) || thread.contains(char::is_control) => {
            Err(Problem::invalid(format!(
                "`thread` must be 1 to {LABEL_BYTES} bytes, without control characters"
            )))
        }
        _ => Ok(()),
    }
}

fn client_tools(agent: &Definition, tools: Vec<ClientTool>) -> Result<Vec<ToolSpec>, Problem> {
    if !tools.is_empty() && !agent.client_tools {
        return Err(Problem::invalid(format!(
            "tools: the agent `{}` takes none; give it `client_tools: true`",
            agent.name
        )));
    }
    if tools.len() > limits::CLIENT_TOOLS {
        return Err(Problem::invalid(format!("tools: a run takes at most {}", limits::CLIENT_TOOLS)));
    }
    Problem::check_size(
        "`tools`",
        serde_json::to_vec(&tools).map_or(0, |json| json.len()),
        limits::DEFINITION_BYTES,
    )?;
    let mut specs = Vec::<ToolSpec>::new();
    for ClientTool { name, description, parameters } in tools {
        let server =
            name.split_once("__").and_then(|(server, _)| agent.server_grants().find(|it| it.name.is(server)));
        let fault = if !is_portable(&name) {
            "must start with a letter, and have at most 64 letters, digits, `_` and `-`".into()
        } else if specs.iter().any(|spec| spec.name == name) {
            "is listed twice".into()
        } else if let Some(server) = server {
            format!("could shadow a tool of the server `{}`", server.name)
        } else if let Err(bad) = Schema::compile(&parameters) {
            format!("has `parameters` that cannot be used: {bad}")
        } else if parameters["type"] != "object" {
            "needs `parameters` of the type `object`".into()
        } else {
            specs.push(ToolSpec { name, description, parameters });
            continue;
        };
        return Err(Problem::invalid(format!("tools: `{}` {fault}", clip(&name, 80))));
    }
    Ok(specs)
}

fn no_agent(name: &Name) -> Problem {
    if name.is(Name::hub()) {
        return Problem::invalid(
            "`hub` runs on the team's default_model, which is not set; set it in the settings",
        );
    }
    Problem::not_found("agent", name)
}

pub(crate) fn conflict(detail: String) -> RunsError {
    ProblemCode::Conflict.because(detail).into()
}
