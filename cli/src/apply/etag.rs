//! Holds each write to what the plan saw. A plan is made from lists, whose items have no tags.

use serde_json::Value;

use super::{Existing, with_own_limits};
use crate::client::Api;
use crate::error::Result;
use crate::kind::{Kind, KindExt};

/// No resource has this tag, so the write is refused in the server's own words.
const OUTDATED: &str = "\"outdated\"";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Replace,
    Delete,
}

/// The resource's present tag, if it is still as it was planned with.
pub async fn etag_if(route: &Api, is_as_planned: impl Fn(&Value) -> bool) -> Result<Option<String>> {
    let (now, etag) = route.get_tagged().await?;
    Ok(if is_as_planned(&now) { etag } else { Some(OUTDATED.into()) })
}

impl Existing {
    pub(super) fn route(&self, team: &Api) -> Api {
        if self.kind == Kind::Settings { self.kind.route(team) } else { self.kind.route(team).at(&self.name) }
    }

    pub(super) async fn etag(&self, team: &Api, purpose: Purpose) -> Result<Option<String>> {
        let state = |reply: &Value| match (self.kind, purpose) {
            (Kind::Settings, _) => vec![with_own_limits(reply.clone())],
            // Deleting one of its delegates, a moment ago, has given it another version.
            (Kind::Agent, Purpose::Delete) => {
                let mut definition = Kind::Agent.definition(reply);
                definition["delegates"].take();
                vec![reply["created_at"].clone(), definition]
            }
            _ => ["created_at", "updated_at", "version"].map(|field| reply[field].clone()).into(),
        };
        etag_if(&self.route(team), |now| state(now) == state(&self.reply)).await
    }
}
