//! Answers what a followed run waits for, while others remain free to answer first.

use std::collections::VecDeque;
use std::future::pending;

use oa_domain::event::EventKind;
use oa_domain::wait::{Approval, Wait, WaitKind};
use oa_domain::{Name, WaitId};
use serde_json::{Value, json};

use crate::client::Api;
use crate::error::Error;
use crate::terminal::{self, BOLD, DIM, PLAIN, Styled};
use crate::{sign_in, typing};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Questions {
    /// Read a line from standard input
    Ask,
    /// Leave them to `oa waits` or the console
    Wait,
    /// Tell the agent that nobody is there
    Decline,
}

#[derive(Debug, Clone, Copy)]
pub struct Attendance {
    pub approvals: Approvals,
    /// And sign-ins, and calls to the run's own tools.
    pub questions: Questions,
}

pub struct Attendant {
    team: Api,
    attendance: Attendance,
    open: VecDeque<Open>,
    announced: Option<WaitId>,
}

enum Open {
    Approval(Box<Approval>),
    Other(Box<Wait>),
}

impl Open {
    fn id(&self) -> WaitId {
        match self {
            Self::Approval(approval) => approval.id,
            Self::Other(wait) => wait.id,
        }
    }
}

impl Attendant {
    pub fn new(team: Api, attendance: Attendance) -> Self {
        Self { team, attendance, open: VecDeque::new(), announced: None }
    }

    pub fn observe(&mut self, event: &EventKind) {
        let Attendance { approvals, questions } = self.attendance;
        let started = match event {
            EventKind::ApprovalRequested { approval } if approvals != Approvals::Wait => {
                Open::Approval(Box::new(approval.clone()))
            }
            EventKind::WaitStarted { wait }
                if questions != Questions::Wait
                    && matches!(wait.kind, WaitKind::Question | WaitKind::ClientTool | WaitKind::SignIn) =>
            {
                Open::Other(Box::new(wait.clone()))
            }
            EventKind::ApprovalDecided { approval: Approval { id, .. } }
            | EventKind::WaitEnded { wait: Wait { id, .. } } => {
                return self.open.retain(|open| open.id() != *id);
            }
            _ => return,
        };
        if self.open.iter().all(|open| open.id() != started.id()) {
            self.open.push_back(started);
        }
    }

    /// Puts the first open question, once.
    pub fn announce(&mut self) {
        let Some(open) = self.open.front().filter(|open| self.announced != Some(open.id())) else { return };
        self.announced = Some(open.id());
        let prompt = match open {
            Open::Approval(approval) if self.attendance.approvals == Approvals::Ask => {
                let Approval { agent, tool, arguments, .. } = &**approval;
                Styled::new(BOLD, format!("Let {agent} call {tool}"))
                    .then(PLAIN, format!(" with {arguments:#}? "))
                    .then(DIM, "[y, or n and a reason] ")
            }
            Open::Other(wait) if self.attendance.questions == Questions::Ask => prompt(wait),
            _ => return,
        };
        typing::discard_unasked();
        prompt.report();
    }

    /// The body that ends the first open wait. Dropping the future loses nothing.
    pub async fn answer(&self) -> Value {
        let denial = |reason: &str| json!({"approve": false, "reason": reason});
        match (self.open.front(), self.attendance) {
            (None, _) => pending().await,
            (Some(Open::Approval(_)), Attendance { approvals: Approvals::Approve, .. }) => {
                json!({"approve": true})
            }
            (Some(Open::Approval(_)), Attendance { approvals: Approvals::Ask, .. }) => loop {
                let Ok(Some(line)) = typing::next_line().await else {
                    return denial("nobody answered the request for approval");
                };
                match verdict(&line) {
                    Some(verdict) => return verdict,
                    None => terminal::note("Type y, or n and a reason."),
                }
            },
            (Some(Open::Approval(_)), _) => denial("nobody is there to approve this call"),
            (Some(Open::Other(wait)), Attendance { questions: Questions::Ask, .. })
                if wait.kind == WaitKind::SignIn =>
            {
                pasted_code().await
            }
            (Some(Open::Other(wait)), Attendance { questions, .. }) => {
                let line =
                    if questions == Questions::Ask { typing::next_line().await.ok().flatten() } else { None };
                reply(wait, line.as_deref().map(str::trim).filter(|line| !line.is_empty()))
            }
        }
    }

    pub async fn send(&mut self, body: Value) {
        let Some(open) = self.open.pop_front() else { return };
        match self.team.at("waits").at(open.id()).post(&body).await {
            Ok(_) | Err(Error::Refused { status: 409, .. }) => {}
            Err(error @ Error::Refused { status: 422, .. })
                if body.get("answer").or(body.get("code")).is_some() =>
            {
                terminal::warn(error.to_string());
                self.open.push_front(open);
                self.announced = None;
            }
            // The run still waits, and someone with the right role can answer.
            Err(error) => terminal::warn(format!("{} is still waiting: {error}", open.id())),
        }
        self.announce();
    }
}

async fn pasted_code() -> Value {
    loop {
        let line = typing::next_line().await.ok().flatten();
        match line.filter(|line| !line.trim().is_empty()).map(|line| sign_in::code_in(&line)) {
            None => return json!({"decline": true}),
            Some(Ok(code)) => return json!({"code": code}),
            Some(Err(error)) => terminal::warn(error.to_string()),
        }
    }
}

fn prompt(wait: &Wait) -> Styled {
    let Wait { agent, .. } = wait;
    if let Some(link) = wait.url.as_ref().filter(|_| wait.kind == WaitKind::SignIn) {
        return sign_in::invitation(wait.server.as_ref().map_or("the server", Name::as_str), link)
            .then(DIM, "[the address at which the browser ends, or its code; nothing to decline] ");
    }
    if let (Some(tool), Some(arguments)) = (&wait.tool, &wait.arguments) {
        let call =
            Styled::new(BOLD, format!("{agent} calls {tool}")).then(PLAIN, format!(" with {arguments:#} "));
        return call.then(DIM, "[its result] ");
    }
    let choices =
        wait.choices.iter().flatten().zip(1..).map(|(choice, number)| format!("\n  {number}. {choice}"));
    let form = wait
        .schema
        .iter()
        .map(|schema| format!("\nThe answer is JSON with these fields: {:#}", schema["properties"]));
    Styled::new(BOLD, format!("{agent} asks: "))
        .then(PLAIN, wait.question.iter().cloned().chain(choices).chain(form).collect::<String>())
        .then(DIM, "\n[your answer, or nothing to decline] ")
}

fn reply(wait: &Wait, line: Option<&str>) -> Value {
    let choices = wait.choices.as_deref().unwrap_or_default();
    match (wait.kind, line) {
        (WaitKind::ClientTool, Some(line)) => json!({"result": line}),
        (WaitKind::ClientTool, None) => {
            json!({"result": "Nobody is there to make this call.", "is_error": true})
        }
        (_, None) => json!({"decline": true}),
        (_, Some(line)) => {
            // Among choices that are themselves numbers, a number could mean either.
            let are_words = choices.iter().all(|choice| !choice.starts_with(|c: char| c.is_ascii_digit()));
            let chosen = line.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
            json!({"answer": answer_to(wait.schema.as_ref(), chosen.filter(|_| are_words).map_or(line, String::as_str))})
        }
    }
}

/// What was typed, as the answer to a question with this schema. A form of one field takes just its value.
pub fn answer_to(schema: Option<&Value>, typed: &str) -> Value {
    let Some(schema) = schema else { return typed.into() };
    let json = oa_document::parse_json(typed.as_bytes()).unwrap_or_else(|_| typed.into());
    match schema["properties"].as_object().filter(|fields| fields.len() == 1).and_then(|it| it.iter().next())
    {
        Some(_) if json.is_object() => json,
        Some((name, field)) if field["type"] == "string" => json!({name: typed}),
        Some((name, _)) => json!({name: json}),
        None => json,
    }
}

fn verdict(line: &str) -> Option<Value> {
    let (word, reason) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
    let approve = match word.to_lowercase().as_str() {
        "y" | "yes" => true,
        "n" | "no" => false,
        _ => return None,
    };
    Some(json!({"approve": approve, "reason": Some(reason.trim()).filter(|reason| !reason.is_empty())}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_yes_approves() {
        assert_eq!(verdict("Y\r"), Some(json!({"approve": true, "reason": null})));
        assert_eq!(verdict("no, too much"), Some(json!({"approve": false, "reason": "too much"})));
        assert_eq!((verdict(""), verdict("you decide")), (None, None));
    }

    #[test]
    fn a_form_of_one_field_takes_just_its_value() {
        let form = |kind| json!({"properties": {"a": {"type": kind}}});
        assert_eq!(answer_to(Some(&form("string")), "007"), json!({"a": "007"}));
        assert_eq!(answer_to(Some(&form("boolean")), "true"), json!({"a": true}));
        assert_eq!(answer_to(Some(&form("string")), r#"{"a": "b"}"#), json!({"a": "b"}));
        assert_eq!(answer_to(None, "{}"), json!("{}"));
    }
}
