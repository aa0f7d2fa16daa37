//! A Chat Completions vendor that never gives the same reply twice, so a repeated call shows.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use oa_domain::TeamId;
use oa_domain::model::Failure;
use oa_net::Payload;
use oa_ports::{Clock, Ids};
use oa_provider::{Body, Transport};
use serde_json::{Value, json};

use super::world::World;
use super::{cast, users};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Temper {
    /// One call in each of so many turns, then an answer, all at once.
    Steady { tool_turns: usize },
    /// Anything that a model or its vendor has been known to do.
    Wayward { has_users: bool },
}

pub struct Vendor(pub Arc<World>);

/// Whose conversation a request is. All that the model writes in it has the mark of its user.
#[derive(Clone, Copy)]
struct Speaker<'a> {
    agent: &'a str,
    mark: &'a str,
}

type Call = (String, Value);

#[async_trait]
impl Transport for Vendor {
    async fn send(&self, request: http::Request<Payload>) -> Result<http::Response<Body>, Failure> {
        let Payload::Whole(body) = request.body() else { panic!("no run has attachments") };
        let team = TeamId(request.uri().path().split('/').nth(1).unwrap().parse().unwrap());
        let began = self.0.now();
        let is_down = self.0.log().outage.as_ref().is_some_and(|outage| outage.contains(&began));
        let (world, request): (_, Value) = (&self.0, serde_json::from_slice(body).unwrap());
        world.pause().await;
        let (status, body) = match world.temper {
            _ if is_down => (503, json!({"error": {"message": "down"}})),
            Temper::Steady { tool_turns } if turns(&request) < tool_turns => (
                200,
                reply(
                    "",
                    &[("tools__act".into(), self.token(Speaker { agent: "boss", mark: "" }))],
                    "tool_calls",
                ),
            ),
            Temper::Steady { .. } => (200, reply("done", &[], "stop")),
            Temper::Wayward { .. } => {
                world.sleep(Duration::from_millis(world.pick(&[0, 0, 100, 100, 2_000, 2_000, 25_000]))).await;
                self.wayward(&request)
            }
        };
        world.log().served.extend((status == 200).then_some((team, began)));
        let body = futures::stream::iter([Ok(body.to_string().into())]).boxed();
        Ok(http::Response::builder()
            .status(status)
            .header("content-type", "application/json")
            .body(body)
            .unwrap())
    }
}

impl Vendor {
    fn wayward(&self, request: &Value) -> (u16, Value) {
        let (world, messages) = (&self.0, request["messages"].as_array().unwrap());
        let error = |status, code: &str| (status, json!({"error": {"code": code, "message": code}}));
        let agent = if messages[0].to_string().contains("You are boss") { "boss" } else { "helper" };
        let heard = request.to_string();
        let speaker = Speaker { agent, mark: users::mark_in(&heard) };
        world.log().notes_read +=
            usize::from(messages[0]["role"] == "system" && messages[0].to_string().contains(users::NOTE));
        let offers = |tool: &str| request["tools"].to_string().contains(&format!("\"name\":\"{tool}\""));
        let calls = |calls: Vec<Call>| (200, reply("", &calls, "tool_calls"));
        let some_calls = || (0..=world.roll(3)).map(|_| self.call(speaker)).collect::<Vec<_>>();
        match world.roll(40) {
            0 => error(429, "rate_limit_exceeded"),
            1 => error(503, "overloaded"),
            2 if world.one_in(3) => error(401, "invalid_api_key"),
            2 if world.one_in(2) => error(400, "invalid_request"),
            3 | 4 if messages.len() > 3 => error(400, "context_length_exceeded"),
            5 => (200, reply("", &[], "stop")),
            6 => (200, reply("cut", &some_calls(), "length")),
            _ if request["tools"].is_null() => self.answer(speaker),
            10.. if messages.last().unwrap().to_string().contains("call submit_critique") => calls(vec![(
                "submit_critique".into(),
                json!({"approved": !world.one_in(3), "critique": "more"}),
            )]),
            roll if roll < 8 + 12 * turns(request) as u64 % 36 => self.answer(speaker),
            _ if offers("submit_plan") => calls(vec![("submit_plan".into(), self.plan(some_calls()))]),
            _ if offers("run_code") => {
                calls(vec![("run_code".into(), script(some_calls(), self.call(speaker)))])
            }
            _ => calls(some_calls()),
        }
    }

    fn answer(&self, Speaker { mark, .. }: Speaker) -> (u16, Value) {
        let text = if self.0.one_in(3) {
            format!("prose{mark}")
        } else {
            json!({"answer": format!("{}{mark}", self.0.roll(1000))}).to_string()
        };
        (200, reply(&text, &[], "stop"))
    }

    fn call(&self, speaker @ Speaker { agent, mark }: Speaker) -> Call {
        if self.0.has_users() && self.0.one_in(5) {
            return match self.0.one_in(3) {
                true => ("recall".into(), json!({"query": format!("{}{mark}", users::NOTE)})),
                false => {
                    ("remember".into(), json!({"text": format!("{} {}{mark}", users::NOTE, self.0.fresh())}))
                }
            };
        }
        let ([own, look, pay], other) =
            (cast::granted(agent), if agent == "boss" { "helper" } else { "boss" });
        if self.0.one_in(if agent == "boss" { 5 } else { 12 }) {
            return ("delegate".into(), json!({"agent": other, "task": format!("help{mark}")}));
        }
        match self.0.roll(24) {
            0 | 1 => {
                return (
                    "ask_user".into(),
                    json!({"question": format!("question {}{mark}", self.0.fresh())}),
                );
            }
            2 => return ("sleep".into(), json!({"seconds": self.0.pick(&[0, 30, 1_200, 200_000])})),
            3 => return ("lookup".into(), json!({})),
            _ => {}
        }
        let tool = self.0.pick(&[own, own, own, own, look, look, pay, "secret", cast::granted(other)[0]]);
        (format!("tools__{tool}"), self.token(speaker))
    }

    fn token(&self, Speaker { agent, mark }: Speaker) -> Value {
        let token = (self.0.fresh() >> 16) as u64;
        self.0.log().tokens.insert(token, agent.into());
        json!({"token": token, "for": mark})
    }

    fn plan(&self, calls: Vec<Call>) -> Value {
        let steps = calls.into_iter().enumerate().map(|(index, (tool, mut args))| {
            if index > 0 && self.0.one_in(2) {
                args["after"] = format!("#E{index}").into();
            }
            json!({"tool": tool, "args": args})
        });
        json!({"steps": steps.collect::<Value>()})
    }
}

fn script(together: Vec<Call>, last: Call) -> Value {
    let call = |(tool, arguments): &Call| format!("tools.{tool}({arguments})");
    let together = together.iter().map(|each| format!("(async () => {})()", call(each))).collect::<Vec<_>>();
    json!({"code": format!("await Promise.allSettled([{}]); return await {};", together.join(", "), call(&last))})
}

fn turns(request: &Value) -> usize {
    request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

/// Every call has the same id, as some vendors' do.
fn reply(text: &str, calls: &[Call], finish: &str) -> Value {
    let calls = calls.iter().map(|(name, arguments)| {
        json!({"id": "call", "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
    });
    let message = json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Value>()});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    json!({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})
}
