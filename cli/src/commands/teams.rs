//! `oa teams`, `oa settings` and `oa mcp`.

use std::path::PathBuf;

use clap::Subcommand;
use oa_domain::Name;
use serde_json::{Value, json};

use super::Session;
use super::verbs::{pair, show};
use crate::error::{About, Error, Result};
use crate::input;
use crate::kind::{Kind, KindExt, mapping_at};
use crate::output::without_nulls;
use crate::secret::{self, SecretFlags};

#[derive(Subcommand)]
pub enum Teams {
    /// Create a team; only the operator can
    Create { team: Name },
    /// List the teams that the token can see
    #[command(alias = "ls")]
    List,
    /// Show a team
    Get { team: Name },
    /// Delete a team with all that it has
    Delete {
        team: Name,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

impl Teams {
    pub async fn run(self, session: &Session) -> Result {
        let (teams, format) = (session.choice.connect()?.at("teams"), session.format);
        match self {
            Self::Create { team } => {
                format.changed(&teams.post(&json!({"name": team})).await?, format!("created team {team}"))
            }
            Self::List => {
                let columns = [("NAME", "/name"), ("CREATED", "/created_at")];
                format.list(
                    &teams.list().await?,
                    &columns,
                    "there are no teams; `oa teams create NAME` adds one",
                )
            }
            Self::Get { team } => format.one(&teams.at(team).get().await?),
            Self::Delete { team, yes } => {
                input::confirm(&format!("Delete {team} with all its agents, runs and secrets?"), yes)?;
                format.changed(&teams.at(&team).delete().await?, format!("deleted team {team}"))
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Settings {
    /// Show them
    Get { team: Name },
    /// Change some, and keep the rest
    #[command(alias = "update", alias = "patch")]
    #[command(after_help = "Example:\n  oa settings set platform search.kind=brave --secret search.api_key")]
    Set {
        team: Name,
        /// A value is YAML; an empty one clears the setting
        #[arg(value_name = "KEY=VALUE")]
        values: Vec<String>,
        /// A YAML or JSON file, or - for standard input
        #[arg(short, long)]
        file: Option<PathBuf>,
        #[command(flatten)]
        secrets: SecretFlags,
    },
}

impl Settings {
    pub async fn run(self, session: &Session) -> Result {
        let kind = Kind::Settings;
        match self {
            Self::Get { team } => show(kind, session.format, &kind.route(&session.team(&team)?).get().await?),
            Self::Set { team, values, file, secrets } => {
                let route = kind.route(&session.team(&team)?);
                let mut body = file.as_deref().map_or(Ok(json!({})), input::mapping)?;
                secret::resolve_references(kind, &mut body)?;
                // The server replaces a mapping whole, so a change to a part starts from what it has.
                let mut settings = None;
                if body.get("end_users").is_none() && values.iter().any(|it| it.starts_with("end_users.")) {
                    let (current, _) = settings.insert(route.get_tagged().await?);
                    body["end_users"] = current["end_users"].clone();
                }
                values.iter().try_for_each(|argument| assign(&mut body, argument))?;
                if let Some(end_users) = body.get_mut("end_users") {
                    *end_users = without_nulls(end_users);
                }
                secrets.edit(kind, &mut body)?;
                if body["search"].is_object() && body["search"]["kind"].is_null() {
                    if settings.is_none() {
                        settings = Some(route.get_tagged().await?);
                    }
                    let search = settings.as_ref().map(|(current, _)| current["search"].clone());
                    let Some(Value::Object(current)) = search else {
                        return Err(Error::invalid("web search needs search.kind=brave, tavily or searxng"));
                    };
                    for (key, value) in current {
                        body["search"].as_object_mut().map(|search| search.entry(key).or_insert(value));
                    }
                }
                let route = route.if_match(settings.and_then(|(_, etag)| etag).as_deref());
                session.format.changed(&route.patch(&body).await?, format!("changed the settings of {team}"))
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Mcp {
    /// Print the endpoint, which takes a member's token as its bearer token
    Url { team: Name },
}

impl Mcp {
    pub async fn run(self, session: &Session) -> Result {
        let Self::Url { team } = self;
        let team = session.team(&team)?;
        team.get().await?;
        let url = team.at("mcp").url().to_string();
        session.format.changed(&json!({"url": url}), &url)
    }
}

fn assign(body: &mut Value, argument: &str) -> Result {
    let (key, written) = pair("a setting", argument)?;
    let value = oa_document::parse(written.as_bytes()).about(key)?;
    if key == "search.api_key" || value.get("api_key").is_some() {
        return Err(Error::invalid("search.api_key is a secret; give it with --secret or --secret-env"));
    }
    match key.split_once('.') {
        Some((outer, inner)) => mapping_at(body, outer)?[inner] = value,
        None => body[key] = value,
    }
    Ok(())
}
