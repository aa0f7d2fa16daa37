//! `oa audit`.

use oa_domain::user::UserId;
use oa_domain::{Name, Timestamp};

use super::Session;
use crate::error::Result;
use crate::input;
use crate::output::Column;

const KINDS: [&str; 13] = [
    "plugin",
    "provider",
    "settings",
    "mcp_server",
    "api",
    "skill",
    "agent",
    "trigger",
    "notification",
    "member",
    "run",
    "thread",
    "user",
];

#[derive(clap::Args)]
pub struct Audit {
    team: Name,
    /// A day in UTC, such as 2026-12-01, or a time in RFC 3339
    #[arg(long, value_name = "TIME", value_parser = input::time)]
    since: Option<Timestamp>,
    /// Only changes to this kind of thing
    #[arg(long, value_parser = KINDS)]
    kind: Option<String>,
    /// Only changes to what has this name or id
    #[arg(long)]
    name: Option<String>,
    /// Only this member's changes
    #[arg(long, value_name = "MEMBER")]
    by: Option<String>,
    /// Only the erasures of this user, whom the audit names by a hash
    #[arg(long, value_name = "ID", conflicts_with_all = ["kind", "name"])]
    user: Option<UserId>,
    /// The most to list
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: usize,
}

const COLUMNS: &[Column] = &[
    ("AT", "/at"),
    ("BY", "/by"),
    ("ACTION", "/action"),
    ("KIND", "/kind"),
    ("NAME", "/name"),
    ("CHANGED", "/changed"),
];

impl Audit {
    pub async fn run(self, session: &Session) -> Result {
        let Self { team, since, kind, name, by, user, limit } = self;
        let (kind, name) = match user {
            Some(user) => (Some("user".to_owned()), Some(user.sha256())),
            None => (kind, name),
        };
        let route = session.team(&team)?.at("audit").with("limit", limit.clamp(1, 100));
        let route = route.with_some("since", since).with_some("kind", kind);
        let entries = route.with_some("name", name).with_some("by", by).list_up_to(limit).await?;
        session.format.list(&entries, COLUMNS, "there are no such changes")
    }
}
