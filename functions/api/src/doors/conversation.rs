//! The messages that a client sends, as a run's history and input.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oa_domain::files::name_in;
use oa_domain::run::{EarlierCall, EarlierMessage};
use oa_domain::text::clip;
use oa_domain::thread::Speaker;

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
    notes: Vec<String>,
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
            match message {
                Message::Note(note) => all.note(note),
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

    pub fn note(&mut self, note: String) {
        self.notes.extend(Some(note).filter(|note| !note.trim().is_empty()));
    }

    pub fn has_text(&self) -> bool {
        !self.latest.text.trim().is_empty()
    }

    /// For a thread that has it all already.
    pub fn forget_earlier(&mut self) {
        self.earlier.clear();
    }

    /// What the user had said before the assistant's last message, which tells one conversation from another.
    pub fn earlier_words(&self) -> Vec<&str> {
        let words = self
            .earlier
            .iter()
            .filter_map(|it| if let Message::User(said) = it { Some(&said.text) } else { None });
        words.flat_map(|text| text.split_whitespace()).collect()
    }

    pub fn last_reply(&self) -> Option<&str> {
        if let Message::Assistant { text, .. } = self.earlier.last()? { Some(text) } else { None }
    }

    /// Gives the history, and the input with every message's files.
    pub fn into_start(self) -> Result<(Vec<EarlierMessage>, Content), Problem> {
        let Self { notes, earlier, mut latest, results } = self;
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
        // As a user's words, so that they cannot pass for the agent's instructions.
        let notes = notes
            .into_iter()
            .map(|note| said(Speaker::User, format!("From the application that I am using:\n{note}")));
        let (mut history, mut files) = (Vec::from_iter(notes), Vec::new());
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
