//! Checks a plugin as publishing does, then calls each of its handlers once in the real sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oa_domain::decision::{Choice, Question};
use oa_domain::limits::PLUGIN_BYTES;
use oa_domain::model::{Failure, Message, ModelName, Params, Request};
use oa_domain::provider::Timeouts;
use oa_domain::speech::Audio;
use oa_net::IpNet;
use oa_plugin::manifest::{CheckedSettings, Manifest, SettingType};
use oa_plugin::{completion, decision, speech};
use oa_ports::sandbox::{Compiled, Configured, HandlerOutcome, PluginHandler, Publish, SandboxCall};
use oa_ports::{Call, message};
use oa_sandbox::Pool;
use serde_json::{Value, json};

use crate::error::{About, Error, Result};
use crate::kind::Kind;
use crate::output::{Format, count};
use crate::secret::SecretFlags;
use crate::terminal::{BAD, GOOD, PLAIN, Styled};
use crate::{input, terminal};

#[derive(clap::Args)]
pub struct Test {
    /// A TypeScript or JavaScript file
    file: PathBuf,
    /// Only check that it would publish
    #[arg(long)]
    check: bool,
    /// Call only this handler
    #[arg(long, value_name = "NAME", value_parser = handler_named, conflicts_with = "check")]
    handler: Option<PluginHandler>,
    /// The model id that the handlers are given
    #[arg(long, value_name = "ID", default_value = "test")]
    model: String,
    /// The user's message, the state to decide on, and the text to embed or speak
    #[arg(long, value_name = "TEXT", default_value = "Hello! Please reply with one short sentence.")]
    input: String,
    /// A setting that is not secret
    #[arg(long, value_name = "KEY=VALUE", visible_alias = "set")]
    setting: Vec<String>,
    #[command(flatten)]
    secrets: SecretFlags,
    /// A range of private addresses that the plugin may fetch from
    #[arg(long, value_name = "CIDR")]
    allow_net: Vec<IpNet>,
}

fn handler_named(name: &str) -> Result<PluginHandler, serde_json::Error> {
    serde_json::from_value(name.into())
}

impl Test {
    pub async fn run(mut self, format: Format) -> Result {
        let source = input::text(&self.file, PLUGIN_BYTES)?;
        let program = std::env::current_exe().map_err(Error::io(Path::new("the oa program")))?;
        let pool = Pool::new(oa_child::Launcher::new(program), self.allow_net.clone());
        let Compiled { manifest, code, warnings } =
            ask(&pool, Publish { source }).await?.about(input::label(&self.file))?;
        warnings.iter().for_each(terminal::warn);
        if format == Format::Table {
            show(true, "publish", &format!("kind {}, \"{}\"", manifest.kind_id, manifest.display_name))?;
        }

        let handlers = self.handlers(&manifest)?;
        let given = if handlers.is_empty() { CheckedSettings::default() } else { self.settings(&manifest)? };
        let configured = Configured {
            code: code.into(),
            manifest: &manifest,
            settings: &given.settings,
            secrets: &given.new_secrets,
            timeouts: Timeouts::default(),
            models: Arc::new([]),
        };
        let (mut results, mut failed) = (Vec::new(), 0);
        for handler in handlers {
            let request = self.request(handler, &manifest);
            let HandlerOutcome { reply, printed } = ask(&pool, configured.call(handler, request)).await?;
            printed.lines().for_each(|line| terminal::note(format!("{handler}: {line}")));
            let checked = reply.and_then(|reply| check(handler, &reply));
            let scrub = |text: &str| {
                oa_net::scrub(text, given.new_secrets.values().map(secrecy::ExposeSecret::expose_secret))
            };
            let detail =
                scrub(&checked.clone().unwrap_or_else(|failure| format!("{}: {failure}", failure.kind)));
            if format == Format::Table {
                show(checked.is_ok(), &handler.to_string(), &detail)?;
            }
            failed += usize::from(checked.is_err());
            results.push(json!({"handler": handler, "ok": checked.is_ok(), "detail": detail}));
        }
        if format != Format::Table {
            format.one(&json!({"manifest": manifest, "warnings": warnings, "results": results}))?;
        }
        if failed == 0 { Ok(()) } else { Err(Error::Invalid(format!("{} failed", count(failed, "handler")))) }
    }

    fn handlers(&self, manifest: &Manifest) -> Result<Vec<PluginHandler>> {
        let is_set = |handler: &PluginHandler| manifest.model_types.contains(&handler.serves());
        match self.handler {
            Some(handler) if is_set(&handler) => Ok(vec![handler]),
            Some(handler) => Err(Error::Invalid(format!("the plugin has no `{handler}` handler"))),
            None => {
                Ok(PluginHandler::ALL.into_iter().filter(|handler| !self.check && is_set(handler)).collect())
            }
        }
    }

    fn settings(&mut self, manifest: &Manifest) -> Result<CheckedSettings> {
        let mut provider = json!({"settings": {}});
        for argument in &self.setting {
            let (key, text) = argument.split_once('=').ok_or(Error::invalid("--setting takes KEY=VALUE"))?;
            provider["settings"][key] = match manifest.setting(key).map(|setting| setting.kind) {
                Some(SettingType::Secret) => {
                    return Err(Error::Invalid(format!(
                        "`{key}` is a secret; use --secret-env {key}=VARIABLE"
                    )));
                }
                Some(SettingType::Number | SettingType::Boolean) => {
                    text.parse().unwrap_or_else(|_| text.into())
                }
                _ => text.into(),
            };
        }
        std::mem::take(&mut self.secrets).edit(Kind::Provider, &mut provider)?;
        let given: BTreeMap<String, Value> = serde_json::from_value(provider["settings"].take())?;
        manifest.check_settings(given, None).map_err(|problem| {
            Error::Invalid(format!(
                "{problem}. Give settings with --setting and --secret-env, or use --check"
            ))
        })
    }

    fn request(&self, handler: PluginHandler, manifest: &Manifest) -> Value {
        match handler {
            PluginHandler::Complete => completion::request(&Request {
                model: ModelName { provider: manifest.kind_id.clone(), id: self.model.clone() },
                params: Params { max_tokens: Some(1024), ..Params::default() },
                system: "".into(),
                tools: Arc::new([]),
                messages: vec![Arc::new(Message::user(&self.input))],
                output_schema: None,
            }),
            PluginHandler::Embed => oa_plugin::embed_request(&self.model, std::slice::from_ref(&self.input)),
            PluginHandler::Transcribe => speech::transcribe_request(&self.model, &Audio::silence()),
            PluginHandler::Speak => speech::speak_request(&self.model, &self.input, None),
            _ => decision::request(&self.model, &self.input.as_str().into(), &[&question(handler)]),
        }
    }
}

fn question(handler: PluginHandler) -> Question {
    match handler {
        PluginHandler::Choose => Question::Choose {
            instructions: "What is this message?".into(),
            options: ["request", "complaint"].map(|key| Choice { key: key.into(), description: None }).into(),
        },
        PluginHandler::Score => Question::Score {
            instructions: "How polite is this message?".into(),
            levels: ["rude", "neutral", "polite"].map(String::from).into(),
        },
        _ => {
            Question::Noul { instructions: "Is this a greeting?".into(), true_means: None, false_means: None }
        }
    }
}

/// Holds the reply to the shape that the platform requires, and sums it up.
fn check(handler: PluginHandler, reply: &Value) -> Result<String, Failure> {
    Ok(match handler {
        PluginHandler::Complete => {
            let reply = completion::reply(reply)?;
            let (text, tokens) = (reply.assistant.text, reply.tokens);
            format!("{} ({}, {} tokens in, {} out)", json!(text), reply.stop, tokens.input, tokens.output)
        }
        PluginHandler::Embed => {
            let (vectors, tokens) = oa_plugin::embed_reply(reply, 1)?;
            format!("a vector of {} ({tokens} tokens in)", count(vectors.concat().len(), "number"))
        }
        PluginHandler::Transcribe => {
            format!("{} (of half a second of silence)", json!(speech::transcribe_reply(reply)?.text))
        }
        PluginHandler::Speak => {
            let Audio { content_type, bytes } = speech::speak_reply(reply)?;
            format!("{} of {content_type}", count(bytes.len(), "byte"))
        }
        _ => {
            let (_, tokens) = decision::reply(&handler.to_string(), &[&question(handler)], reply)?;
            format!("{} ({tokens} tokens in)", reply["answers"][0])
        }
    })
}

fn show(passed: bool, step: &str, detail: &str) -> Result {
    let verdict = if passed { Styled::new(GOOD, "ok    ") } else { Styled::new(BAD, "FAILED") };
    verdict.then(PLAIN, format!(" {step:<8} {detail}")).line().print()
}

pub async fn ask<C: Call<Any = SandboxCall>>(pool: &Pool, call: C) -> Result<C::Answer>
where
    SandboxCall: From<C>,
{
    let payload = message::encode(&SandboxCall::from(call)).map_err(Error::invalid)?;
    message::decode(&pool.answer(payload).await.map_err(Error::invalid)?).map_err(Error::invalid)
}
