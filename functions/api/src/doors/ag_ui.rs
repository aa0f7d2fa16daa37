//! AG-UI. Its thread is oa's, and each of its runs is an oa run up to its next rest.

mod events;

use oa_domain::WaitId;
use oa_domain::run::ClientTool;
use oa_domain::text::clip;
use oa_domain::wait::{WaitKind, WaitRequest};
use oa_journal::{Subject, Wait};

use self::events::Events;
use super::conversation::{Call, CallResult, Content, Conversation, File, Message};
use super::door::Door;
use super::entry::{Keeping, Options, Turn};
use super::fields::{Fields, unsupported};
use super::reply::{Mode, Reply};
use crate::prelude::*;

pub async fn run(mut door: Door, Path(agent): Path<Name>, Json(body): Json<Value>) -> Result<Response> {
    let mut fields = Fields::of(body);
    let (thread, run) = (fields.require::<String>("threadId")?, fields.require::<String>("runId")?);
    let written = fields.require::<Vec<Value>>("messages")?;
    let mut conversation =
        Conversation::of(written.iter().filter_map(|it| message(it).transpose()).collect::<Result<_, _>>()?);
    for context in fields.or_default::<Vec<Value>>("context")? {
        let mut context = Fields::of(context);
        conversation.note(&format!(
            "{}: {}",
            context.require::<String>("description")?,
            context.require::<String>("value")?
        ));
    }
    if let Some(state) = fields.take::<Value>("state")?.filter(|state| *state != json!({})) {
        conversation.note(&format!("Its state: {state}"));
    }
    let tools = fields.or_default::<Vec<Value>>("tools")?.into_iter().map(tool).collect::<Result<_, _>>()?;
    let credentials = Fields::of(fields.or_default("forwardedProps")?).or_default("credentials")?;
    let mut answers = Vec::new();
    for entry in fields.or_default::<Vec<Value>>("resume")? {
        answers.push(answer(&door, Fields::of(entry)).await?);
    }
    fields.ignore(&["protocolVersion", "parentRunId"]);
    fields.finish(&json!({}))?;

    door.key.0.get_or_insert_with(|| json!(["ag-ui", agent.key(), thread, run]).to_string());
    let idempotency = door.idempotency(&json!([agent.key(), thread, written])).await?;
    let options = Options { tools, credentials, stream: true, ..Options::default() };
    let keeping = Keeping::Both { thread: thread.clone() };
    let entry = door.enter(Turn { agent, conversation, answers, keeping, options, idempotency }).await?;
    Ok(Reply::open(door, &entry, Mode::Streamed).await?.stream(Events::new(
        thread,
        run,
        entry.run.id,
        written,
    )))
}

/// None for one that is only for show.
fn message(written: &Value) -> Result<Option<Message>, Problem> {
    let content = &written["content"];
    Ok(Some(match written["role"].as_str().unwrap_or_default() {
        "system" | "developer" => Message::Note(Content::text(content)?),
        "user" => Message::User(Content::read(content, file)?),
        "assistant" => {
            let calls = written["toolCalls"].as_array().into_iter().flatten().cloned().map(Call::read);
            // The calls of the agent's own tools are not the client's to recount.
            let calls = calls.filter(|call| !call.as_ref().is_ok_and(|call| events::is_the_agents(&call.id)));
            Message::Assistant { text: Content::text(content)?, calls: calls.collect::<Result<_, _>>()? }
        }
        "tool" => {
            let call = written["toolCallId"]
                .as_str()
                .ok_or_else(|| Problem::invalid("toolCallId: it is required"))?;
            let (text, error) = (Content::text(content)?, written["error"].as_str());
            let text =
                Vec::from_iter([&*text, error.unwrap_or_default()].into_iter().filter(|it| !it.is_empty()))
                    .join("\n");
            if events::is_the_agents(call) {
                return Ok(None);
            }
            Message::Result(CallResult { call: call.into(), text, is_error: error.is_some() })
        }
        "reasoning" | "activity" => return Ok(None),
        role => {
            return Err(Problem::invalid(format!("messages: `{}` is not a role of AG-UI's", clip(role, 40))));
        }
    }))
}

fn file(_: &str, part: &Value) -> Result<Option<File>, Problem> {
    let Some(data) = part["source"]["value"].as_str().filter(|_| part["source"]["type"] != "file") else {
        return Ok(None);
    };
    let file = File::decode(data, part["metadata"]["filename"].as_str())?;
    Ok(Some(File { content_type: part["source"]["mimeType"].as_str().map(Into::into), ..file }))
}

fn tool(written: Value) -> Result<ClientTool, Problem> {
    let mut fields = Fields::of(written);
    let parameters = fields.take::<Value>("parameters")?.filter(|it| *it != json!({}));
    let parameters = parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    Ok(ClientTool {
        name: fields.require("name")?,
        description: fields.or_default("description")?,
        parameters,
    })
}

/// With no request, the reply only looks whether somebody else has ended the wait.
async fn answer(door: &Door, mut entry: Fields) -> Result<(Wait, Option<WaitRequest>)> {
    let id: WaitId = entry.require("interruptId")?;
    let wait = door.wait(id).await?.ok_or_else(|| Problem::not_found("interrupt", id))?;
    let (payload, empty) = (entry.take::<Value>("payload")?, WaitRequest::default());
    let is_cancelled = match &*entry.require::<String>("status")? {
        "resolved" => false,
        "cancelled" => true,
        _ => return Err(Problem::invalid("status: write resolved or cancelled").into()),
    };
    let request = match (wait.subject.kind(), payload) {
        _ if is_cancelled && !wait.is_pending() => None,
        (WaitKind::Question | WaitKind::SignIn, _) if is_cancelled => {
            Some(WaitRequest { decline: Some(true), ..empty })
        }
        (WaitKind::Timer, _) if is_cancelled => Some(empty),
        (WaitKind::Approval, _) if is_cancelled => door
            .caller
            .require(Permission::ApprovalDecide)
            .is_ok()
            .then_some(WaitRequest { approve: Some(false), ..empty }),
        (_, None) => None,
        (WaitKind::Approval, Some(payload)) => {
            let mut verdict = Fields::of(payload);
            let request = WaitRequest {
                approve: Some(verdict.require("approved")?),
                reason: verdict.take("reason")?,
                ..empty
            };
            verdict.finish(&json!({})).map(|()| Some(request))?
        }
        (WaitKind::Question, Some(payload)) => {
            let is_a_form = matches!(&wait.subject, Subject::Question(question) if question.schema.is_some());
            let plain = payload.get("answer").filter(|_| !is_a_form).cloned();
            Some(WaitRequest { answer: Some(plain.unwrap_or(payload)), ..empty })
        }
        (WaitKind::ClientTool, result) => Some(WaitRequest { result, ..empty }),
        (_, Some(_)) => return Err(unsupported("payload").into()),
    };
    Ok((wait, request))
}
