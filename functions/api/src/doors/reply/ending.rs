//! How a reply ends.

use std::time::Duration;

use oa_domain::RunId;
use oa_domain::run::{ErrorCode, RunError, RunFile, Status};
use oa_domain::user::UserRun;
use oa_domain::wait::{Wait, WaitKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::following::Following;
use crate::prelude::*;

/// A reply sits out a timer that is due within this, such as a pause between two looks at a tool's task.
const SHORT_TIMER: Duration = Duration::from_secs(10);
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub enum Ending {
    /// Each file has the address that it is downloaded from.
    Answer {
        text: String,
        json: Option<Value>,
        files: Vec<(RunFile, String)>,
    },
    /// For an end user it may list none.
    Waiting(Vec<Wait>),
    Failed(RunError),
    Cancelled,
    /// The time for a reply is up, and the run goes on.
    Unfinished(Status),
    /// The reply cannot go on, whatever the run does.
    Broken(Problem),
}

impl Ending {
    /// None while there is more to wait for.
    pub(super) fn of(
        following: &Following,
        is_late: bool,
    ) -> impl Future<Output = Result<Option<Self>>> + use<> {
        let (api, caller, run) = (following.api.clone(), following.caller.clone(), following.run);
        async move {
            let whole = api.runs.get(run).await?;
            let shown = match caller.viewer.user() {
                Some(_) => UserRun::from(whole),
                None => UserRun {
                    error: whole.error.clone(),
                    pending_waits: whole.pending_waits.clone(),
                    ..whole.into()
                },
            };
            let UserRun { status, output, output_json, files, error, pending_waits: waits, .. } = shown;
            let soon = api.ports.clock.now() + SHORT_TIMER;
            let is_pausing = !waits.is_empty()
                && waits.iter().all(|it| it.kind == WaitKind::Timer && it.expires_at <= soon);
            let with_address = |file: RunFile| {
                let path = utf8_percent_encode(&file.path, IN_A_PATH);
                let address =
                    api.home.at(&format!("/teams/{}/runs/{}/files/{path}", caller.team.name, run.id));
                (file, address)
            };
            Ok(match (status, error) {
                (Status::Succeeded, _) => Some(Self::Answer {
                    text: output.unwrap_or_default(),
                    json: output_json,
                    files: files.into_iter().map(with_address).collect(),
                }),
                (_, Some(error)) => Some(Self::Failed(error)),
                (Status::Cancelled, _) => Some(Self::Cancelled),
                (Status::Waiting, _) if !is_pausing => Some(Self::Waiting(waits)),
                _ => is_late.then_some(Self::Unfinished(status)),
            })
        }
    }

    pub(super) fn retracted(run: RunId) -> Self {
        Self::Broken(ProblemCode::Upstream.because(format!(
            "the model broke off and began again in other words, so the text so far is void; {run} goes on, and will have the answer"
        )))
    }

    /// The reply's last message, given the text of the model's last turn.
    pub(super) fn last_words<'a>(&'a self, last_turn: &'a str) -> &'a str {
        match self {
            Self::Answer { text, .. } => text,
            Self::Waiting(_) | Self::Failed(RunError { code: ErrorCode::MaxTokens, .. }) => last_turn,
            _ => "",
        }
    }

    /// The calls that the client is to answer.
    pub fn calls(&self) -> Vec<&Wait> {
        let Self::Waiting(waits) = self else { return Vec::new() };
        waits.iter().filter(|wait| wait.kind == WaitKind::ClientTool).collect()
    }

    /// The one that the next message would answer.
    pub fn question(&self) -> Option<&Wait> {
        let Self::Waiting(waits) = self else { return None };
        waits.iter().find(|wait| wait.kind == WaitKind::Question).filter(|_| self.calls().is_empty())
    }

    /// For a person: what the run waits for, where they cannot answer it in the conversation.
    pub fn notice(wait: Option<&Wait>, run: RunId) -> String {
        let cause = match wait.map(|wait| (wait.kind, wait)) {
            Some((WaitKind::Approval, wait)) => {
                format!(" for the approval of `{}`", wait.tool.as_deref().unwrap_or_default())
            }
            Some((WaitKind::SignIn, wait)) => {
                format!(" for you to sign in at {}", wait.url.as_deref().unwrap_or_default())
            }
            Some((WaitKind::Timer, wait)) => format!(" until {}", wait.expires_at),
            Some((WaitKind::Budget, _)) => " for the team's budget".into(),
            _ => String::new(),
        };
        format!("The agent is waiting{cause} and will then go on, as {run}.")
    }
}
