//! The verbs that named resources share.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use oa_domain::Name;
use serde_json::{Value, json};

use super::Session;
use crate::apply::write::{self, Target};
use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::kind::{Kind, KindExt};
use crate::output::{Format, text};
use crate::{input, secret};

#[derive(Args)]
pub struct Named {
    pub team: Name,
    pub name: Name,
}

impl Named {
    pub fn route(&self, kind: Kind, session: &Session) -> Result<Api> {
        Ok(kind.route(&session.team(&self.team)?).at(&self.name))
    }
}

#[derive(Subcommand)]
pub enum Basics {
    /// List them
    #[command(alias = "ls")]
    List { team: Name },
    /// Show one; `-o yaml` prints just what `replace` takes
    #[command(alias = "show")]
    Get(Named),
    /// Delete one
    #[command(alias = "rm")]
    Delete(Named),
}

impl Basics {
    pub async fn run(self, kind: Kind, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::List { team } => {
                let items = kind.route(&session.team(&team)?).list().await?;
                let verb = if kind == Kind::Plugin { "publish" } else { "create" };
                let advice =
                    format!("{team} has no {}s; `oa {} {verb}` adds one", kind.noun(), kind.plural());
                format.list(&items, kind.columns(), &advice)
            }
            Self::Get(named) => {
                let (mut reply, etag) = named.route(kind, session)?.get_tagged().await?;
                if format == Format::Table {
                    set(&mut reply, "etag", etag.as_deref().map(|etag| etag.trim_matches('"')));
                }
                show(kind, format, &reply)
            }
            Self::Delete(named) => {
                let reply = named.route(kind, session)?.delete().await?;
                format.changed(&reply, format!("deleted {} {}", kind.noun(), named.name))
            }
        }
    }
}

pub fn show(kind: Kind, format: Format, reply: &Value) -> Result {
    match (format, kind) {
        (Format::Table | Format::Json, _) | (_, Kind::Plugin | Kind::Skill) => format.one(reply),
        (Format::Yaml, _) => format.one(&kind.definition(reply)),
    }
}

/// The flags of one kind of resource, which go on top of its file.
pub trait Fields: Args {
    const KIND: Kind;

    async fn edit(self, body: &mut Value, team: &Api) -> Result;

    /// Uploads what the definition in `file` names, and puts its digest there.
    async fn upload(_body: &mut Value, _file: &Path, _team: &Api) -> Result {
        Ok(())
    }

    /// Whether no flag was given. Only a kind whose file can define several is asked.
    fn is_empty(&self) -> bool {
        false
    }

    /// What to add to the sentence that reports a write.
    fn detail(_reply: &Value) -> String {
        String::new()
    }
}

#[derive(Args)]
pub struct Source {
    team: Name,
    /// [default: the name in the file]
    #[arg(required_unless_present = "file")]
    name: Option<Name>,
    /// A YAML or JSON file, or - for standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Verbs<F: Fields> {
    /// Create one from a file, from flags, or from both
    #[command(alias = "add")]
    Create {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        fields: F,
    },
    /// Overwrite one: what is left out is reset, except for secrets
    Replace {
        #[command(flatten)]
        source: Source,
        /// Refuse unless it still has the `etag` that `get` showed; an agent's is usually its version
        #[arg(long, value_name = "ETAG")]
        if_match: Option<String>,
        #[command(flatten)]
        fields: F,
    },
    /// Change what the flags name, and keep the rest
    Update {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        fields: F,
    },
    #[command(flatten)]
    Basics(Basics),
}

impl<F: Fields> Verbs<F> {
    pub async fn run(self, session: &Session) -> Result {
        let kind = F::KIND;
        match self {
            Self::Basics(verb) => verb.run(kind, session).await,
            Self::Create { source, fields } => source.save(session, fields, Target::New).await,
            Self::Replace { source, if_match, fields } => {
                let etag = if_match.map(|etag| format!("\"{}\"", etag.trim_matches('"')));
                source.save(session, fields, Target::Existing(etag)).await
            }
            Self::Update { named, fields } => {
                let team = session.team(&named.team)?;
                let (current, etag) = kind.route(&team).at(&named.name).get_tagged().await?;
                let mut body = kind.definition(&current);
                fields.edit(&mut body, &team).await?;
                report::<F>(session, "updated", &save(kind, &team, body, Target::Existing(etag)).await?)
            }
        }
    }
}

fn report<F: Fields>(session: &Session, done: &str, reply: &Value) -> Result {
    let kind = F::KIND;
    if kind == Kind::Member && reply["token"].is_string() {
        return super::members::show_token(session.format, reply);
    }
    let sentence = format!("{done} {} {}{}", kind.noun(), text(&reply["name"]), F::detail(reply));
    session.format.changed(reply, sentence)
}

impl Source {
    /// Flags go on the only one that the file defines, or on the one that is named.
    async fn save<F: Fields>(self, session: &Session, fields: F, target: Target) -> Result {
        let mut bodies = match &self.file {
            Some(file) => F::KIND
                .written(
                    input::mapping(file)?,
                    self.name.as_ref().map_or(file, |name| name.as_str().as_ref()),
                )
                .about(input::label(file))?,
            None => vec![json!({})],
        };
        if let Some(name) = self.name.as_ref().filter(|_| bodies.len() > 1) {
            bodies.retain(|body| name.is(text(&body["name"])));
        }
        let done = if target == Target::New { "created" } else { "replaced" };
        match <[Value; 1]>::try_from(bodies) {
            Ok([body]) => {
                report::<F>(session, done, &self.save_one(session, body, Some(fields), target).await?)
            }
            Err(none) if none.is_empty() => {
                Err(Error::invalid(format!("the file has no such {}", F::KIND.noun())))
            }
            Err(_) if !fields.is_empty() || matches!(target, Target::Existing(Some(_))) => {
                Err(Error::invalid("the file defines several; name the one that the flags are for"))
            }
            Err(several) => {
                for body in several {
                    report::<F>(
                        session,
                        done,
                        &self.save_one::<F>(session, body, None, target.clone()).await?,
                    )?;
                }
                Ok(())
            }
        }
    }

    async fn save_one<F: Fields>(
        &self,
        session: &Session,
        mut body: Value,
        fields: Option<F>,
        target: Target,
    ) -> Result<Value> {
        let team = session.team(&self.team)?;
        if let Some(file) = &self.file {
            secret::resolve_references(F::KIND, &mut body).about(input::label(file))?;
        }
        let in_file = |error: Error| match (&self.file, &error) {
            (Some(file), Error::Invalid(_) | Error::Refused { status: 413 | 422, .. }) => {
                error.about(input::label(file))
            }
            _ => error,
        };
        match (&self.name, body["name"].as_str()) {
            (Some(name), Some(written)) if target != Target::New && !name.is(written) => {
                let advice = format!("it defines `{written}`, not `{name}`; a replace cannot rename");
                return Err(in_file(Error::Invalid(advice)));
            }
            (Some(name), _) => body["name"] = json!(name),
            (None, Some(written)) => _ = written.parse::<Name>().map_err(Error::invalid).map_err(in_file)?,
            (None, None) => return Err(in_file(Error::invalid("it needs a `name`, as text"))),
        }
        if let Some(fields) = fields {
            let edited = fields.edit(&mut body, &team).await;
            edited.map_err(|error| if F::KIND == Kind::Agent { in_file(error) } else { error })?;
        }
        if let Some(file) = &self.file {
            F::upload(&mut body, file, &team).await.map_err(in_file)?;
        }
        save(F::KIND, &team, body, target).await.map_err(in_file)
    }
}

async fn save(kind: Kind, team: &Api, body: Value, target: Target) -> Result<Value> {
    match kind {
        Kind::Provider => write::provider(team, body, target).await,
        _ => write::save(&kind.route(team), &body, target).await,
    }
}

/// Sets a field from its flag, if that was given.
pub fn set(body: &mut Value, field: &str, flag: Option<impl serde::Serialize>) {
    if let Some(value) = flag {
        body[field] = json!(value);
    }
}

/// As [`set`], where an empty value removes the field.
pub fn set_or_remove(body: &mut Value, field: &str, flag: Option<String>) {
    match flag.as_deref() {
        Some("") => unset(body, &[field]),
        flag => set(body, field, flag),
    }
}

pub fn unset(body: &mut Value, fields: &[&str]) {
    if let Value::Object(mapping) = body {
        mapping.retain(|key, _| !fields.contains(&key.as_str()));
    }
}

/// Parses `KEY=VALUE`. The error does not repeat the argument, which may hold a secret.
pub fn pair<'a>(flag: &str, argument: &'a str) -> Result<(&'a str, &'a str)> {
    argument.split_once('=').ok_or_else(|| Error::invalid(format!("{flag} takes KEY=VALUE")))
}
