//! Answers the approvals that a followed run asks for, while others remain free to answer them first.

use std::collections::VecDeque;
use std::future::pending;

use oa_domain::ApprovalId;
use oa_domain::event::EventKind;
use oa_domain::run::Approval;
use serde_json::json;
use tokio::task::JoinHandle;

use crate::client::Api;
use crate::error::Error;
use crate::terminal::{self, BOLD, DIM, PLAIN, Styled};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Approvals {
    /// Read `y`, or `n` and a reason, from standard input
    Ask,
    /// Leave them to `oa approvals` or the console
    Wait,
    /// Approve every call
    Approve,
    /// Deny every call
    Deny,
}

pub struct Approver {
    team: Api,
    mode: Approvals,
    waiting: VecDeque<Approval>,
    announced: Option<ApprovalId>,
    /// A read of standard input cannot be cancelled, so it is kept across questions.
    reading: Option<JoinHandle<Option<String>>>,
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    approve: bool,
    reason: Option<String>,
}

impl Approver {
    pub fn new(team: Api, mode: Approvals) -> Self {
        Self { team, mode, waiting: VecDeque::new(), announced: None, reading: None }
    }

    pub fn observe(&mut self, event: &EventKind) {
        match event {
            EventKind::ApprovalRequested { approval }
                if self.waiting.iter().all(|it| it.id != approval.id) =>
            {
                self.waiting.push_back(approval.clone());
            }
            EventKind::ApprovalDecided { approval } => self.waiting.retain(|it| it.id != approval.id),
            _ => {}
        }
    }

    /// Puts the first open question, once.
    pub fn announce(&mut self) {
        let Some(approval) = self.waiting.front().filter(|it| self.announced != Some(it.id)) else { return };
        if self.mode == Approvals::Ask {
            // What was typed after the last question was settled elsewhere does not answer this one.
            self.reading.take_if(|reading| reading.is_finished());
            let Approval { agent, tool, arguments, .. } = approval;
            Styled::new(BOLD, format!("Let {agent} call {tool}"))
                .then(PLAIN, format!(" with {arguments:#}? "))
                .then(DIM, "[y, or n and a reason] ")
                .report();
        }
        self.announced = Some(approval.id);
    }

    /// The answer to the first open question. Dropping the future loses nothing.
    pub async fn answer(&mut self) -> Answer {
        let refusal = |reason: &str| Answer { approve: false, reason: Some(reason.into()) };
        match self.mode {
            _ if self.waiting.is_empty() => pending().await,
            Approvals::Wait => pending().await,
            Approvals::Approve => Answer { approve: true, reason: None },
            Approvals::Deny => refusal("nobody is there to approve this call"),
            Approvals::Ask => loop {
                let read = || std::io::stdin().lines().next()?.ok();
                let line = self.reading.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
                self.reading = None;
                let Ok(Some(line)) = line else { return refusal("nobody answered the request for approval") };
                match Answer::read(&line) {
                    Some(answer) => return answer,
                    None => terminal::note("Type y, or n and a reason."),
                }
            },
        }
    }

    pub async fn decide(&mut self, Answer { approve, reason }: Answer) {
        let Some(approval) = self.waiting.pop_front() else { return };
        let decision = json!({"approve": approve, "reason": reason});
        match self.team.at("approvals").at(approval.id).post(&decision).await {
            Ok(_) | Err(Error::Refused { status: 409, .. }) => {}
            // The run still waits, and someone with the right role can answer.
            Err(error) => terminal::warn(format!("{} is still waiting: {error}", approval.id)),
        }
        self.announce();
    }
}

impl Answer {
    fn read(line: &str) -> Option<Self> {
        let (word, reason) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
        let approve = match word.to_lowercase().as_str() {
            "y" | "yes" => true,
            "n" | "no" => false,
            _ => return None,
        };
        Some(Self { approve, reason: Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_yes_approves() {
        assert_eq!(Answer::read("Y\r"), Some(Answer { approve: true, reason: None }));
        assert_eq!(
            Answer::read("no, too much"),
            Some(Answer { approve: false, reason: Some("too much".into()) })
        );
        assert_eq!(Answer::read(""), None);
        assert_eq!(Answer::read("you decide"), None);
    }
}
