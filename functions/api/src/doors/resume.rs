//! Going on with a run that waits for its client: with tools' results, or with an answer.

use oa_domain::limits::DEFAULT_WAIT;
use oa_domain::model::Message;
use oa_domain::wait::{WaitKind, WaitRequest};
use oa_domain::{Idempotency, RunRef, WaitId};
use oa_journal::{State, Subject, Wait};
use oa_runs::RunsError;

use super::door::Door;
use super::entry::{Entry, Keeping, Turn};
use crate::prelude::{Problem, ProblemCode, Result, Value, json};

type Answers = Vec<(Wait, Option<WaitRequest>)>;

impl Door {
    /// What a hint to an open question is about, where only the client keeps the conversation.
    pub fn question_after(&self, turn: &Turn, conversation: &str) -> Value {
        self.about(json!(["question", turn.agent.key(), turn.options.sender, conversation]))
    }

    /// None if the turn names no wait, or takes a run that has ended another way.
    pub(super) async fn give_results(&self, turn: &mut Turn) -> Result<Option<Entry>> {
        let mut answers = std::mem::take(&mut turn.answers);
        let mut since = Vec::from_iter(answers.iter().map(|(wait, _)| wait.id));
        let is_explicit = !since.is_empty();
        for result in &turn.conversation.results {
            let Ok(id) = result.call.parse() else { continue };
            let Some(wait) = self.wait(id).await? else { continue };
            let request = WaitRequest {
                result: Some(result.text.clone().into()),
                is_error: Some(result.is_error),
                ..WaitRequest::default()
            };
            since.extend((!is_explicit).then_some(id));
            answers.push((wait, Some(request)));
        }
        let Some(root) = answers.first().map(|(wait, _)| wait.root) else { return Ok(None) };
        let run = self.api.runs.require(RunRef { team: self.caller.team.id, id: root }).await?;
        if !self.is_for(turn, &run) || answers.iter().any(|(wait, _)| wait.root != root) {
            return Err(Problem::invalid(
                "the results are for a run of another agent, user or thread, or for several runs",
            )
            .into());
        }
        // A run that came to wait before it said anything leaves its input at the end of the messages.
        let latest = &turn.conversation.latest;
        let is_new = !(is_explicit && latest.text == run.origin.input);
        let (text, has_files) = (
            (is_new && turn.conversation.has_text()).then_some(&*latest.text),
            is_new && !latest.files.is_empty(),
        );
        if run.is_finished() {
            let is_a_repeat = |(wait, request): &(Wait, Option<WaitRequest>)| {
                request
                    .clone()
                    .is_none_or(|it| wait.subject.resolution(it).ok().as_ref() == wait.resolution())
            };
            let is_unheard =
                text.is_some_and(|text| run.message_with_key_of(&self.once(&since, text)).is_none());
            if is_unheard || has_files || (turn.thread().is_none() && !answers.iter().all(is_a_repeat)) {
                return Ok(None);
            }
        } else if has_files {
            return Err(takes_only_text().into());
        }
        self.go_on(turn, &run, answers, text, since).await.map(Some)
    }

    pub(super) async fn answer_question(&self, turn: &Turn, latest: Option<&State>) -> Result<Option<Entry>> {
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
        let Some(wait) = question else { return Ok(None) };
        if !turn.conversation.latest.files.is_empty() {
            return Err(takes_only_text().into());
        }
        if let Some(own) = &own {
            self.hints().put(own, wait.id.to_string(), DEFAULT_WAIT).await?;
        }
        let (text, is_a_form) = (
            &turn.conversation.latest.text,
            matches!(&wait.subject, Subject::Question(it) if it.schema.is_some()),
        );
        let answer = serde_json::from_str(text).ok().filter(|_| is_a_form).unwrap_or_else(|| json!(text));
        let (run, since) = (
            self.api.runs.require(RunRef { team: self.caller.team.id, id: wait.root }).await?,
            vec![wait.id],
        );
        let answers = vec![(wait, Some(WaitRequest { answer: Some(answer), ..WaitRequest::default() }))];
        self.go_on(turn, &run, answers, None, since).await.map(Some)
    }

    async fn go_on(
        &self,
        turn: &Turn,
        run: &State,
        answers: Answers,
        text: Option<&str>,
        since: Vec<WaitId>,
    ) -> Result<Entry> {
        self.check_is_unchanged(turn, run)?;
        let messages =
            Vec::from_iter(self.news(turn, run)?.into_iter().chain(text).filter(|_| !run.is_finished()));
        let mut resolutions = Vec::new();
        for (wait, request) in answers {
            resolutions.extend(
                request
                    .map(|it| self.caller.resolution(&wait.subject, it))
                    .transpose()?
                    .map(|it| (wait.id, it)),
            );
        }
        self.api.runs.give_credentials(run.run, &turn.options.credentials).await?;
        // Messages go first, so that one step reads them with the results, unless one would pass for an answer.
        let question = run.waits.sole_question().map(|question| question.id);
        let is_answered = resolutions.iter().any(|(id, _)| Some(*id) == question);
        let (before, after) = match question {
            None => (messages, Vec::new()),
            Some(_) if is_answered => (Vec::new(), messages),
            Some(_) => (Vec::from_iter(text), Vec::new()),
        };
        self.steer(run.run, &before, &since).await?;
        for (id, resolution) in resolutions {
            match self
                .api
                .runs
                .waits()
                .resolve(run.run.team, id, resolution.clone(), &self.caller.principal.to_string(), None)
                .await
            {
                // The same answer again may be a retry.
                Err(RunsError::Refused(problem)) if problem.code == ProblemCode::AlreadyDecided => {
                    self.wait(id).await?.filter(|it| it.resolution() == Some(&resolution)).ok_or(problem)?;
                }
                resolved => drop(resolved?),
            }
        }
        self.steer(run.run, &after, &since).await?;
        Ok(Entry { run: run.run, since })
    }

    fn check_is_unchanged(&self, turn: &Turn, run: &State) -> Result<(), Problem> {
        let (origin, mut wanted) = (&run.origin, run.origin.definition.clone());
        turn.options.overrides.apply(&mut wanted)?;
        let changed = if wanted.output_schema != origin.definition.output_schema {
            "the answer's format"
        } else if wanted != origin.definition {
            "temperature, top_p, stop or the most tokens"
        } else if turn.options.tools.iter().any(|tool| origin.tools.iter().all(|had| had.name != tool.name))
            && !matches!(turn.keeping, Keeping::Both { .. })
        {
            "the tools"
        } else {
            return Ok(());
        };
        Err(Problem::invalid(format!(
            "a run that is under way cannot change {changed}; give the same in the request that starts it"
        )))
    }

    /// The notes that the run has not had.
    fn news<'a>(&self, turn: &'a Turn, run: &State) -> Result<Vec<&'a str>, Problem> {
        let is_new = |note: &&String| {
            !run.origin.notes.iter().any(|had| **had == Message::user(note.as_str()))
                && !run.has_been_told(note)
        };
        let notes = Vec::from_iter(turn.conversation.notes.iter().filter(is_new));
        // They would be messages to the run, which its user sees. AG-UI's come from the user's own page.
        if !notes.is_empty() && self.named.is_some() && !matches!(turn.keeping, Keeping::Both { .. }) {
            return Err(Problem::invalid(
                "a user's run that is under way cannot change its system messages or instructions; send the same, or none",
            ));
        }
        Ok(notes.into_iter().chain(&turn.options.reminder).map(String::as_str).collect())
    }

    async fn steer(&self, run: RunRef, messages: &[&str], since: &[WaitId]) -> Result<()> {
        for text in messages {
            self.api
                .runs
                .steer(run, (*text).into(), self.caller.principal.to_string(), Some(self.once(since, text)))
                .await?;
        }
        Ok(())
    }

    fn once(&self, since: &[WaitId], text: &str) -> Idempotency {
        Idempotency::of_request(&self.caller.principal, &json!([since, text]).to_string(), Value::Null)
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
            self.hinted(&self.question_after(turn, &turn.conversation.digest_before_last_reply())).await?;
        Ok(hinted.filter(|wait| wait.is_pending() && was_asked(wait)))
    }

    async fn hinted(&self, about: &Value) -> Result<Option<Wait>> {
        match self.hints().get(about).await?.and_then(|id| id.parse().ok()) {
            Some(id) => self.wait(id).await,
            None => Ok(None),
        }
    }
}

fn takes_only_text() -> Problem {
    Problem::invalid("a run that is under way takes only text; send the file with a later message")
}
