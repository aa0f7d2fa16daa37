//! `oa chat`.

use std::io::{self, IsTerminal};

use clap::Args;
use oa_domain::Name;
use oa_domain::run::{OnBusy, RunRequest};
use oa_ports::{Ids, SystemIds};

use super::Session;
use super::dev::stop_signal;
use super::runs::{Following, id_of};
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
    following: Following,
}

impl Chat {
    pub async fn run(self, session: &Session) -> Result {
        let Self { team, agent, thread, following } = self;
        let (route, following) = (session.team(&team)?, following.asking());
        if !agent.is(Name::hub()) {
            route.at("agents").at(&agent).get().await?;
        }
        let thread = thread.unwrap_or_else(|| format!("chat-{:012x}", SystemIds.fresh() & 0xffff_ffff_ffff));
        Styled::new(
            DIM,
            format!("to come back to this conversation: oa chat {team} {agent} --thread {thread}"),
        )
        .line()
        .report();
        let mut failures = 0;
        // A message would wait unseen behind these, which may themselves be waiting for an answer.
        let earlier = route.at("runs").with("agent", &agent).with("thread", &thread);
        let mut live = earlier.list_up_to(LIVE_RUNS).await?;
        live.retain(|run| run["finished_at"].is_null());
        loop {
            let run = match live.pop() {
                Some(run) => run,
                None => {
                    let Some(input) = next_message().await? else { break };
                    let request = RunRequest {
                        thread: Some(thread.clone()),
                        stream: !following.quiet,
                        on_busy: OnBusy::Queue,
                        ..RunRequest::new(agent.clone(), input)
                    };
                    route.at("runs").post(&request).await?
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
