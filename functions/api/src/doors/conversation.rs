//! The messages that a client sends, as a run's history and input.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oa_domain::files::name_in;
use oa_domain::run::{EarlierCall, EarlierMessage};
use oa_domain::text::clip;
use oa_domain::thread::Speaker;
use oa_domain::tool::sha256_hex;

use super::fields::Fields;
use crate::prelude::*;

pub enum Message {
    /// A system message, or other context from the client's application.
    Note(String),
    User(Content),
    Assistant {
        text: String,
        calls: Vec<Call>,
    },
    Result(CallResult),
}

impl Message {
    fn digest(&self) -> Option<String> {
        let parts = match self {
            Self::Note(_) => return None,
            Self::User(Content { text, files }) => {
                json!([text.trim(), Vec::from_iter(files.iter().map(|file| sha256_hex(&file.bytes)))])
            }
            Self::Assistant { text, calls } => {
                json!([text.trim(), Vec::from_iter(calls.iter().map(|call| &call.id))])
            }
            Self::Result(result) => json!([result.call, result.text]),
        };
        Some(sha256_hex(parts.to_string()))
    }
}

#[derive(Default)]
pub struct Content {
    pub text: String,
    pub files: Vec<File>,
}

pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: String,
}

pub struct CallResult {
    pub call: String,
    pub text: String,
    pub is_error: bool,
}

pub struct File {
    pub name: Option<String>,
    pub content_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl File {
    /// From a `data:` URL, or base64 alone.
    pub fn decode(data: &str, name: Option<&str>) -> Result<Self, Problem> {
        let typed = data.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let bytes = BASE64_STANDARD.decode(typed.map_or(data, |(_, encoded)| encoded)).map_err(|_| {
            Problem::invalid(format!(
                "`{}` is not a file in base64; oa fetches no URL for a client, so send a `data:` URL",
                clip(data, 60)
            ))
        })?;
        Ok(Self { name: name.and_then(name_in), content_type: typed.map(|(kind, _)| kind.into()), bytes })
    }
}

impl Content {
    /// From text, or from a list whose other parts `file` reads.
    pub fn read(
        content: &Value,
        file: impl Fn(&str, &Value) -> Result<Option<File>, Problem>,
    ) -> Result<Self, Problem> {
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        match content {
            Value::Null => {}
            Value::String(text) => texts.push(&**text),
            Value::Array(parts) => {
                for part in parts {
                    let kind = part["type"].as_str().unwrap_or_default();
                    let unknown = || {
                        Problem::invalid(format!(
                            "content: a part of the type `{}` cannot be read in this form",
                            clip(kind, 40)
                        ))
                    };
                    match (kind, part["text"].as_str().or(part["refusal"].as_str())) {
                        ("text" | "input_text" | "output_text" | "refusal", Some(text)) => texts.push(text),
                        _ => files.push(file(kind, part)?.ok_or_else(unknown)?),
                    }
                }
            }
            _ => return Err(Problem::invalid("content: give text, or a list of parts")),
        }
        Ok(Self { text: texts.join("\n"), files })
    }

    /// For a message that can have no file.
    pub fn text(content: &Value) -> Result<String, Problem> {
        Ok(Self::read(content, |_, _| Ok(None))?.text)
    }
}

#[derive(Default)]
pub struct Conversation {
    pub notes: Vec<String>,
    /// Of each message but the notes, with whether it is the assistant's.
    digests: Vec<(String, bool)>,
    /// Up to the assistant's last message.
    earlier: Vec<Message>,
    /// What has come since.
    pub latest: Content,
    pub results: Vec<CallResult>,
}

impl Conversation {
    pub fn of(messages: Vec<Message>) -> Self {
        let last_turn = messages.iter().rposition(|it| matches!(it, Message::Assistant { .. }));
        let (mut all, mut texts) = (Self::default(), Vec::new());
        for (index, message) in messages.into_iter().enumerate() {
            all.digests.extend(
                message.digest().map(|digest| (digest, matches!(message, Message::Assistant { .. }))),
            );
            match message {
                Message::Note(note) => all.note(&note),
                message if Some(index) <= last_turn => all.earlier.push(message),
                Message::User(Content { text, files }) => {
                    texts.push(text);
                    all.latest.files.extend(files);
                }
                Message::Result(result) => all.results.push(result),
                Message::Assistant { .. } => {}
            }
        }
        all.latest.text = texts.join("\n\n");
        all
    }

    /// As a user's words, so that it cannot pass for the agent's instructions.
    pub fn note(&mut self, note: &str) {
        self.notes.extend(
            (!note.trim().is_empty()).then(|| format!("From the application that I am using:\n{note}")),
        );
    }

    pub fn has_text(&self) -> bool {
        !self.latest.text.trim().is_empty()
    }

    /// For a thread that has it all already.
    pub fn forget_earlier(&mut self) {
        self.earlier.clear();
    }

    /// Tells it from any other conversation.
    pub fn digest(&self) -> String {
        sha256_hex(json!([self.notes, self.digests]).to_string())
    }

    /// As [`Self::digest`] was for the request that the assistant last replied to.
    pub fn digest_before_last_reply(&self) -> String {
        let replied = self
            .digests
            .iter()
            .take(self.earlier.len())
            .rposition(|(_, is_the_assistants)| !is_the_assistants);
        sha256_hex(
            json!([self.notes, Vec::from_iter(self.digests.iter().take(replied.map_or(0, |last| last + 1)))])
                .to_string(),
        )
    }

    /// A result that no run waits for can only be history, and so needs its call.
    pub fn check_results(&self) -> Result<(), Problem> {
        let calls = self
            .earlier
            .iter()
            .flat_map(|it| if let Message::Assistant { calls, .. } = it { &calls[..] } else { &[] });
        let calls = HashSet::<_>::from_iter(calls.map(|call| &call.id));
        match self.results.iter().find(|result| !calls.contains(&result.call)) {
            Some(stray) => {
                Err(Problem::invalid(format!("no call `{}` is waiting for a result", clip(&stray.call, 80))))
            }
            None => Ok(()),
        }
    }

    pub fn last_reply(&self) -> Option<&str> {
        if let Message::Assistant { text, .. } = self.earlier.last()? { Some(text) } else { None }
    }

    /// Gives the history, and the input with every message's files.
    pub fn into_start(self) -> Result<(Vec<EarlierMessage>, Content), Problem> {
        let Self { earlier, mut latest, results, .. } = self;
        if latest.text.trim().is_empty() {
            latest.text = match (latest.files.is_empty(), results.is_empty()) {
                (false, _) => "(See what is attached.)".into(),
                (true, false) => "(Go on from those results.)".into(),
                (true, true) => {
                    return Err(Problem::invalid(
                        "the messages must end with a user's, or with a tool's result",
                    ));
                }
            };
        }
        let given = earlier
            .iter()
            .filter_map(|it| if let Message::Result(result) = it { Some(result) } else { None });
        let results =
            HashMap::<_, _>::from_iter(given.chain(&results).map(|it| (it.call.clone(), it.text.clone())));
        let said = |role, text| EarlierMessage { role, text, calls: Vec::new() };
        let (mut history, mut files) = (Vec::new(), Vec::new());
        for message in earlier {
            match message {
                Message::User(Content { mut text, files: own }) => {
                    for file in own {
                        files.push(file);
                        text += &format!("\n(With attachment {} of the last message.)", files.len());
                    }
                    history.push(said(Speaker::User, text));
                }
                Message::Assistant { text, calls } => {
                    let calls =
                        calls.into_iter().map(|call| call.with(&results)).collect::<Result<_, _>>()?;
                    history.push(EarlierMessage { calls, ..said(Speaker::Assistant, text) });
                }
                Message::Note(_) | Message::Result(_) => {}
            }
        }
        files.append(&mut latest.files);
        Ok((history, Content { files, ..latest }))
    }
}

impl Call {
    /// Its id is the wait's, by which its result finds the run.
    pub fn of(wait: &oa_domain::wait::Wait) -> Self {
        let arguments = wait.arguments.as_ref().map_or_else(|| "{}".into(), Value::to_string);
        Self { id: wait.id.to_string(), tool: wait.tool.clone().unwrap_or_default(), arguments }
    }

    /// From the form that Chat Completions and AG-UI share.
    pub fn read(written: Value) -> Result<Self, Problem> {
        let mut call = Fields::of(written);
        let mut function = Fields::of(call.require("function")?);
        Ok(Self {
            id: call.require("id")?,
            tool: function.require("name")?,
            arguments: function.or_default("arguments")?,
        })
    }

    pub fn written(&self) -> Value {
        json!({"id": self.id, "type": "function", "function": {"name": self.tool, "arguments": self.arguments}})
    }

    fn with(self, results: &HashMap<String, String>) -> Result<EarlierCall, Problem> {
        let arguments =
            serde_json::from_str(if self.arguments.trim().is_empty() { "{}" } else { &self.arguments });
        let unreadable = |_| {
            Problem::invalid(format!(
                "the arguments of the call `{}` are not a JSON object",
                clip(&self.id, 80)
            ))
        };
        let result = results.get(&self.id).map_or("(No result was given.)", String::as_str).into();
        Ok(EarlierCall { arguments: arguments.map_err(unreadable)?, tool: self.tool, result })
    }
}
