//! `oa members`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Session;
use super::verbs::{Fields, Named, Verbs, set};
use crate::client::Api;
use crate::error::Result;
use crate::kind::Kind;
use crate::output::{Format, text};
use crate::terminal;

#[derive(Subcommand)]
pub enum Members {
    #[command(flatten)]
    Verbs(Verbs<MemberFields>),
    /// Give a member a new token, and end the old one
    Rotate(Named),
}

impl Members {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Rotate(member) => {
                let reply = member.route(Kind::Member, session)?.at("rotate").post(&json!({})).await?;
                show_token(session.format, &reply)
            }
        }
    }
}

/// The token alone is the result, so that a script can capture it.
pub fn show_token(format: Format, member: &Value) -> Result {
    terminal::note(format!(
        "the token of {} ({}), shown only this once:",
        text(&member["name"]),
        text(&member["role"])
    ));
    format.changed(member, text(&member["token"]))
}

#[derive(Args)]
pub struct MemberFields {
    /// Each role can do all that those before it can [default: viewer]
    #[arg(long, value_parser = ["viewer", "runner", "approver", "editor", "admin"])]
    role: Option<String>,
}

impl Fields for MemberFields {
    const KIND: Kind = Kind::Member;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        set(body, "role", self.role.or(body["role"].is_null().then(|| "viewer".into())));
        Ok(())
    }

    fn detail(reply: &Value) -> String {
        format!(", {}", text(&reply["role"]))
    }
}
