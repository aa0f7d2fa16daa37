//! `oa chat`.

use std::io::{self, IsTerminal};

use clap::Args;
use oa_domain::Name;
use oa_domain::run::{OnBusy, RunRequest};
use oa_ports::{Ids, SystemIds};

use super::Session;
use super::dev::stop_signal;
use super::runs::{BehalfFlags, Following, id_of, is_an_end_users_view};
use crate::error::{Error, Result};
use crate::terminal::{self, BOLD, DIM, Styled};
use crate::typing;

/// How far back it looks for runs of the thread that have not ended.
const LIVE_RUNS: usize = 100;

/// Each line is a message. It ends with its input: Ctrl-D on a terminal.
#[derive(Args)]
pub struct Chat {
    team: Name,
    agent: Name,
    /// Go on with the conversation of this name [default: a new one]
    #[arg(long)]
    thread: Option<String>,
    #[command(flatten)]
    behalf: BehalfFlags,
    #[command(flatten)]
    following: Following,
}

impl Chat {
    pub async fn run(self, session: &Session) -> Result {
        let Self { team, agent, thread, behalf, following } = self;
        if behalf.credentials.asks() && !io::stdin().is_terminal() {
            return Err(Error::invalid("standard input has the messages; use --credential-env"));
        }
        let behalf = behalf.read()?;
        let user = behalf.user.as_ref().map(ToString::to_string);
        let (route, following) = (session.team(&team)?, following.asking());
        let mut stream = !following.quiet;
        if !agent.is(Name::hub()) {
            match route.at("agents").at(&agent).get().await {
                Ok(_) => {}
                // An end user's token can start an agent that it cannot read, and is shown only answers.
                Err(Error::Refused { status: 403, .. }) => stream = false,
                Err(error) => return Err(error),
            }
        }
        let thread = thread.unwrap_or_else(|| format!("chat-{:012x}", SystemIds.fresh() & 0xffff_ffff_ffff));
        let whose = user.as_ref().map(|user| format!(" --user={}", for_a_shell(user))).unwrap_or_default();
        Styled::new(
            DIM,
            format!("to come back to this conversation: oa chat {team} {agent} --thread {thread}{whose}"),
        )
        .line()
        .report();
        let mut failures = 0;
        // A message would wait unseen behind these, which may themselves be waiting for an answer.
        let earlier = route.at("runs").with("agent", &agent).with("thread", &thread);
        let mut live = earlier.with_some("user", user.as_ref()).list_up_to(LIVE_RUNS).await?;
        live.retain(|run| run["finished_at"].is_null());
        // Each user has a thread of this name.
        live.retain(|run| run["user"].as_str() == user.as_deref() || is_an_end_users_view(run));
        loop {
            let run = match live.pop() {
                Some(run) => run,
                None => {
                    let Some(input) = next_message().await? else { break };
                    let request = RunRequest {
                        thread: Some(thread.clone()),
                        stream,
                        on_busy: OnBusy::Queue,
                        ..RunRequest::new(agent.clone(), input)
                    };
                    route.at("runs").post(&behalf.applied_to(request)).await?
                }
            };
            match following.on_server(session, &team, id_of(&run)?).await {
                // A run that failed does not end the conversation.
                Err(Error::Invalid(why)) => {
                    terminal::warn(why);
                    failures += 1;
                }
                followed => followed?,
            }
        }
        match failures {
            0 => Ok(()),
            _ => Err(Error::invalid(format!("{failures} of the messages got no answer"))),
        }
    }
}

fn for_a_shell(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || "-_.@:+/".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

async fn next_message() -> Result<Option<String>> {
    loop {
        if io::stdin().is_terminal() {
            Styled::new(BOLD, "> ").report();
        }
        let line = tokio::select! {
            line = typing::next_line() => line?,
            () = stop_signal()? => return Err(Error::Interrupted),
        };
        if line.as_ref().is_none_or(|line| !line.trim().is_empty()) {
            return Ok(line);
        }
    }
}
