//! From a door's request to the run that it starts, or goes on with.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::limits::ATTACHMENTS;
use oa_domain::run::{Attachment, ClientTool, OnBusy, RunRequest, Status};
use oa_domain::tool::sha256_hex;
use oa_domain::user::Credentials;
use oa_domain::wait::{WaitKind, WaitRequest};
use oa_domain::{Idempotency, RunId, RunRef, WaitId};
use oa_journal::{Overrides, State, Wait};
use oa_runs::{Filter, Start};

use super::conversation::{Conversation, File};
use super::door::Door;
use crate::prelude::{ApiError, Name, Problem, ProblemCode, Result, Value};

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
    /// The client, until it names this response.
    NewThread(String),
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
    /// Whatever else in the request tells one of a caller's people from another.
    pub sender: Value,
    /// A note that is for this turn, even if the run has had it before.
    pub reminder: Option<String>,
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
    /// One that may be there already.
    pub fn thread(&self) -> Option<&String> {
        match &self.keeping {
            Keeping::Client | Keeping::NewThread(_) => None,
            Keeping::Thread { name, .. } | Keeping::Both { thread: name } => Some(name),
        }
    }
}

impl Door {
    pub async fn enter(&self, mut turn: Turn) -> Result<Entry> {
        self.caller.check_may_run(&turn.agent)?;
        let (runs, team, user) = (&self.api.runs, &self.caller.team, self.user.as_ref());
        let is_a_repeat = match &turn.idempotency {
            Some(key) => runs.starts().has_used(team, user, key).await?,
            None => false,
        };
        if is_a_repeat {
            return Box::pin(self.start(turn, None)).await;
        }
        if let Some(entry) = Box::pin(self.give_results(&mut turn)).await? {
            return Ok(entry);
        }
        turn.conversation.check_results()?;
        let latest = match turn.thread() {
            Some(name) => runs.threads().latest(team, &turn.agent, user, name).await?,
            None => None,
        };
        self.check_follows(&turn, latest.as_deref()).await?;
        match Box::pin(self.answer_question(&turn, latest.as_deref())).await? {
            Some(entry) => Ok(entry),
            None => Box::pin(self.start(turn, latest.as_deref())).await,
        }
    }

    pub(super) fn is_for(&self, turn: &Turn, run: &State) -> bool {
        let origin = &run.origin;
        origin.definition.name.is(&turn.agent)
            && origin.user.as_ref().map(|user| &user.id) == self.user.as_ref()
            && turn.thread().is_none_or(|name| origin.thread.as_ref() == Some(name))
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
        let thread =
            if let Keeping::NewThread(name) = &turn.keeping { Some(name) } else { turn.thread() }.cloned();
        let Turn { agent, mut conversation, keeping, options, idempotency, .. } = turn;
        let Options { tools, overrides, metadata, credentials, reminder, stream, mut on_busy, .. } = options;
        let notes = std::mem::take(&mut conversation.notes).into_iter().chain(reminder).collect();
        if let (Keeping::Both { .. }, Some(latest)) = (keeping, latest) {
            conversation.forget_earlier();
            // A run that gave no reply has left its input in the thread, and at the end of the client's messages.
            let unanswered = conversation.latest.text.split_once(&format!("{}\n\n", latest.origin.input));
            if let Some((_, new)) = unanswered.filter(|_| latest.status() != Status::Succeeded) {
                conversation.latest.text = new.into();
            }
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
        let start =
            Start { idempotency, overrides, notes, ..Start::new(request, self.caller.principal.clone()) };
        let id = match self.api.start_run(&self.caller, start).await {
            // Its own remedy names an option that no door has.
            Err(ApiError::Refused(Problem { code: code @ ProblemCode::ThreadBusy, .. })) => {
                return Err(code.because("the agent is still on the last message, or waits for an approval; try again when it has answered").into());
            }
            started => started?.id,
        };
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
