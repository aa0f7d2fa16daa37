//! From a door's request to the run that it starts, or goes on with.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::limits::{ATTACHMENTS, DEFAULT_WAIT};
use oa_domain::run::{Attachment, ClientTool, OnBusy, RunRequest, Status};
use oa_domain::tool::sha256_hex;
use oa_domain::user::Credentials;
use oa_domain::wait::{WaitKind, WaitRequest};
use oa_domain::{Idempotency, RunId, RunRef, WaitId};
use oa_journal::{State, Subject, Wait};
use oa_runs::{Filter, Overrides, RunsError, Start};

use super::conversation::{Conversation, File};
use super::door::Door;
use crate::prelude::{Name, Problem, ProblemCode, Result, Value, json};

pub struct Turn {
    pub agent: Name,
    pub conversation: Conversation,
    /// Beside the conversation's results. One with no request is only followed.
    pub answers: Vec<(Wait, Option<WaitRequest>)>,
    pub keeping: Keeping,
    pub options: Options,
    pub idempotency: Option<Idempotency>,
}

/// Who keeps the conversation.
pub enum Keeping {
    Client,
    /// The messages are new to the thread. With `after`, they must follow that run.
    Thread {
        name: String,
        after: Option<Arc<State>>,
    },
    /// Both do, so the client's earlier messages count only as the thread begins.
    Both {
        thread: String,
    },
}

#[derive(Default)]
pub struct Options {
    pub tools: Vec<ClientTool>,
    pub overrides: Overrides,
    pub metadata: BTreeMap<String, String>,
    pub credentials: Credentials,
    pub stream: bool,
    pub on_busy: OnBusy,
}

/// Where a reply begins: at its run's start, or where the first of these waits ended.
#[derive(Clone)]
pub struct Entry {
    pub run: RunRef,
    pub since: Vec<WaitId>,
}

impl Turn {
    fn thread(&self) -> Option<&String> {
        match &self.keeping {
            Keeping::Client => None,
            Keeping::Thread { name, .. } | Keeping::Both { thread: name } => Some(name),
        }
    }

    fn has_started(&self, run: &State) -> bool {
        let keys = self.idempotency.as_ref().zip(run.origin.idempotency.as_ref());
        keys.is_some_and(|(own, its)| own.key_sha256 == its.key_sha256)
    }
}

impl Door {
    pub async fn enter(&self, mut turn: Turn) -> Result<Entry> {
        self.caller.check_may_run(&turn.agent)?;
        if let Some(entry) = Box::pin(self.give_results(&mut turn)).await? {
            return Ok(entry);
        }
        let latest = match turn.thread() {
            Some(name) => {
                self.api
                    .runs
                    .threads()
                    .latest(&self.caller.team, &turn.agent, self.user.as_ref(), name)
                    .await?
            }
            None => None,
        };
        if !latest.as_ref().is_some_and(|run| turn.has_started(run)) {
            self.check_follows(&turn, latest.as_deref()).await?;
            if let Some(entry) = Box::pin(self.answer_question(&turn, latest.as_deref())).await? {
                return Ok(entry);
            }
        }
        Box::pin(self.start(turn, latest.as_deref())).await
    }

    /// What a hint to an open question is about, where only the client keeps the conversation.
    pub fn question_after(&self, agent: &Name, words: &[&str]) -> Value {
        self.about(json!(["question", agent.key(), sha256_hex(words.join(" "))]))
    }

    /// None if the turn names no wait, or goes on in words from a run that has ended.
    async fn give_results(&self, turn: &mut Turn) -> Result<Option<Entry>> {
        let mut answers = std::mem::take(&mut turn.answers);
        let mut since = Vec::from_iter(answers.iter().map(|(wait, _)| wait.id));
        let has_own_start = !since.is_empty();
        for result in &turn.conversation.results {
            let Ok(id) = result.call.parse() else { continue };
            let Some(wait) = self.wait(id).await? else { continue };
            let request = WaitRequest {
                result: Some(result.text.clone().into()),
                is_error: Some(result.is_error),
                ..WaitRequest::default()
            };
            since.extend((!has_own_start).then_some(id));
            answers.push((wait, Some(request)));
        }
        let Some(root) = answers.first().map(|(wait, _)| wait.root) else { return Ok(None) };
        let run = RunRef { team: self.caller.team.id, id: root };
        let state = self.api.runs.require(run).await?;
        if !self.is_for(turn, &state) || answers.iter().any(|(wait, _)| wait.root != root) {
            return Err(Problem::invalid(
                "the results are for a run of another agent, user or thread, or for several runs",
            )
            .into());
        }
        let (latest, by) = (&turn.conversation.latest, self.caller.principal.to_string());
        if !latest.files.is_empty() && !state.is_finished() && latest.text != state.origin.input {
            return Err(takes_only_text().into());
        }
        // First, so that the step which reads the results reads this too.
        if turn.conversation.has_text() && !(has_own_start && latest.text == state.origin.input) {
            let once = Idempotency::of_request(
                &self.caller.principal,
                &json!([since, latest.text]).to_string(),
                Value::Null,
            );
            match self.api.runs.steer(run, latest.text.clone(), by, Some(once)).await {
                Err(RunsError::Refused(problem)) if problem.code == ProblemCode::RunFinished => {
                    return Ok(None);
                }
                steered => drop(steered?),
            }
        } else if !latest.files.is_empty() && !has_own_start {
            return Ok(None);
        }
        self.api.runs.give_credentials(run, &turn.options.credentials).await?;
        for (wait, request) in answers {
            if let Some(request) = request {
                self.resolve(&wait, request).await?;
            }
        }
        Ok(Some(Entry { run, since }))
    }

    fn is_for(&self, turn: &Turn, run: &State) -> bool {
        let origin = &run.origin;
        origin.definition.name.is(&turn.agent)
            && origin.user.as_ref().map(|user| &user.id) == self.user.as_ref()
            && turn.thread().is_none_or(|name| origin.thread.as_ref() == Some(name))
    }

    /// The same answer again is no error, since it may be a retry.
    async fn resolve(&self, wait: &Wait, request: WaitRequest) -> Result<()> {
        let (resolution, by) =
            (self.caller.resolution(&wait.subject, request)?, self.caller.principal.to_string());
        match self.api.runs.waits().resolve(self.caller.team.id, wait.id, resolution.clone(), &by, None).await
        {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::AlreadyDecided => {
                let is_the_same =
                    self.wait(wait.id).await?.is_some_and(|it| it.resolution() == Some(&resolution));
                if is_the_same { Ok(()) } else { Err(problem.into()) }
            }
            resolved => Ok(resolved.map(drop)?),
        }
    }

    async fn answer_question(&self, turn: &Turn, latest: Option<&State>) -> Result<Option<Entry>> {
        if !turn.conversation.has_text() || (latest.is_none() && turn.conversation.last_reply().is_none()) {
            return Ok(None);
        }
        // By its retry the question is no longer open, and another may be.
        let own = turn.idempotency.as_ref().map(|it| self.about(json!(["answer", it.key_sha256])));
        let answered = match &own {
            Some(own) => self.hinted(own).await?,
            None => None,
        };
        let question = match answered {
            None => self.open_question(turn, latest).await?,
            answered => answered,
        };
        let Some((wait, Subject::Question(question))) = question.as_ref().map(|wait| (wait, &wait.subject))
        else {
            return Ok(None);
        };
        if !turn.conversation.latest.files.is_empty() {
            return Err(takes_only_text().into());
        }
        if let Some(own) = &own {
            self.hints().put(own, wait.id.to_string(), DEFAULT_WAIT).await?;
        }
        let (run, text) =
            (RunRef { team: self.caller.team.id, id: wait.root }, &turn.conversation.latest.text);
        let form = question.schema.as_ref().and_then(|_| serde_json::from_str(text).ok());
        self.api.runs.give_credentials(run, &turn.options.credentials).await?;
        self.resolve(
            wait,
            WaitRequest { answer: Some(form.unwrap_or_else(|| json!(text))), ..WaitRequest::default() },
        )
        .await?;
        Ok(Some(Entry { run, since: vec![wait.id] }))
    }

    /// The one that the last reply ended with.
    async fn open_question(&self, turn: &Turn, latest: Option<&State>) -> Result<Option<Wait>> {
        if let Some(run) = latest {
            let first = |kind| run.waits.pending().find(|wait| wait.subject.kind() == kind);
            return match first(WaitKind::Question).filter(|_| first(WaitKind::ClientTool).is_none()) {
                Some(question) => self.wait(question.id).await,
                None => Ok(None),
            };
        }
        let said = turn.conversation.last_reply().unwrap_or_default();
        let was_asked =
            |wait: &Wait| matches!(&wait.subject, Subject::Question(it) if said.contains(it.text.trim()));
        let hinted =
            self.hinted(&self.question_after(&turn.agent, &turn.conversation.earlier_words())).await?;
        Ok(hinted.filter(|wait| wait.is_pending() && was_asked(wait)))
    }

    async fn hinted(&self, about: &Value) -> Result<Option<Wait>> {
        match self.hints().get(about).await?.and_then(|id| id.parse().ok()) {
            Some(id) => self.wait(id).await,
            None => Ok(None),
        }
    }

    /// A thread has no branches, so the model would be shown answers that the client has gone back on.
    async fn check_follows(&self, turn: &Turn, latest: Option<&State>) -> Result<()> {
        let Keeping::Thread { name, after: Some(after) } = &turn.keeping else { return Ok(()) };
        let Some(latest) = latest.filter(|_| self.is_for(turn, after)) else {
            return Err(Problem::invalid(
                "previous_response_id: it is another agent's or user's, or its thread is gone",
            )
            .into());
        };
        let filter = Filter {
            agent: Some(turn.agent.clone()),
            thread: Some(name.clone()),
            user: self.user.clone(),
            status: Some(Status::Succeeded),
            since: Some(after.created_at),
            ..Filter::default()
        };
        let is_last = |id: RunId| id <= after.run.id;
        if is_last(latest.run.id) {
            return Ok(());
        }
        let answered =
            self.api.runs.reader().list(&self.api.scope(&self.caller).await?, &filter, None, 2).await?;
        if latest.is_finished() && answered.next.is_none() && answered.items.iter().all(|run| is_last(run.id))
        {
            return Ok(());
        }
        Err(Problem::invalid("previous_response_id: its thread has moved on, and cannot branch; name the latest response, or send the conversation as `input`").into())
    }

    async fn start(&self, turn: Turn, latest: Option<&State>) -> Result<Entry> {
        let thread = turn.thread().cloned();
        let Turn { agent, mut conversation, keeping, options, idempotency, .. } = turn;
        let Options { tools, overrides, metadata, credentials, stream, mut on_busy } = options;
        if matches!(keeping, Keeping::Both { .. }) && latest.is_some() {
            conversation.forget_earlier();
        }
        // Only this client could have answered those calls, and it has gone on without.
        let is_left = |run: &State| {
            run.status() == Status::Waiting
                && run.waits.pending().all(|wait| wait.subject.kind() == WaitKind::ClientTool)
        };
        if latest.is_some_and(is_left) {
            on_busy = OnBusy::Interrupt;
        }
        let (history, input) = conversation.into_start()?;
        let (attachments, user) = (self.attach(input.files).await?, self.user.clone());
        let request = RunRequest {
            history,
            thread,
            attachments,
            stream,
            on_busy,
            tools,
            user,
            metadata,
            credentials,
            ..RunRequest::new(agent, input.text)
        };
        let start = Start {
            request,
            started_by: self.caller.principal.clone(),
            trigger: None,
            idempotency,
            trial: None,
            overrides,
        };
        let id = self.api.start_run(&self.caller, start).await?.id;
        Ok(Entry { run: RunRef { team: self.caller.team.id, id }, since: Vec::new() })
    }

    async fn attach(&self, files: Vec<File>) -> Result<Vec<Attachment>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        if files.len() > ATTACHMENTS {
            return Err(Problem::invalid(format!(
                "the messages have {} files; a run takes at most {ATTACHMENTS}",
                files.len()
            ))
            .into());
        }
        let (folder, mut attachments) =
            (self.api.upload_folder(&self.caller, self.named.clone()).await?, Vec::new());
        for File { name, content_type, bytes } in files {
            let sha256 = sha256_hex(&bytes);
            self.api.ports.blobs.put(&folder.join(&sha256), bytes.into()).await?;
            attachments.push(Attachment { sha256, name, content_type });
        }
        Ok(attachments)
    }
}

fn takes_only_text() -> Problem {
    Problem::invalid("a run that is under way takes only text; send the file with a later message")
}
