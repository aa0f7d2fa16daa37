//! Makes a team what its folder says: a plan of changes first, then the writes.

use serde_json::{Value, json};

use crate::client::Api;
use crate::error::Result;
use crate::folder::{self, Resource, normal};
use crate::kind::{Kind, KindExt};
use crate::output::{elements, text};

mod check;
pub mod diff;
mod documents;
mod etag;
pub mod export;
mod plan;
pub mod write;

pub use plan::{Options, Plan, setting_value};

/// Something that the team has now.
#[derive(Debug, Clone)]
pub struct Existing {
    pub kind: Kind,
    pub name: String,
    pub reply: Value,
    /// In the same form as a [`Resource`]'s.
    pub definition: Value,
}

impl Existing {
    /// Everything of the team's that a folder can hold.
    pub async fn all(team: &Api) -> Result<Vec<Self>> {
        let list = async |kind: Kind| -> Result<Vec<Self>> {
            let route = kind.route(team);
            let replies =
                if kind == Kind::Settings { vec![route.get().await?] } else { route.list().await? };
            replies.into_iter().map(|reply| Self::new(kind, reply)).collect()
        };
        let lists =
            futures::future::try_join_all(folder::KINDS.into_iter().chain([Kind::Settings]).map(list));
        Ok(lists.await?.into_iter().flatten().collect())
    }

    fn new(kind: Kind, reply: Value) -> Result<Self> {
        let reply = with_own_limits(reply);
        Ok(Self { kind, name: kind.name_in(&reply), definition: normal::of_reply(kind, &reply)?, reply })
    }

    fn secrets(&self) -> impl Iterator<Item = String> {
        elements(&self.reply["secrets_set"]).iter().map(text)
    }

    /// The operator gives it to every team, so it is no part of this team's files.
    fn is_supplied(&self) -> bool {
        self.reply["supplied"] == true
    }
}

/// A file sets its author's limits, and somebody else's may be in force.
fn with_own_limits(mut reply: Value) -> Value {
    if let Some(Value::Object(own)) = reply.get("own_limits").cloned() {
        own.into_iter().for_each(|(limit, figure)| reply[limit] = figure);
    }
    reply
}

#[derive(Debug)]
pub enum Change {
    Put(Box<Put>),
    Delete(Existing),
}

#[derive(Debug)]
pub struct Put {
    resource: Resource,
    /// Absent for what is new.
    before: Option<Existing>,
    /// The definition with its secrets.
    body: Value,
    /// The keys of those secrets.
    secrets: Vec<String>,
}

/// What a change is to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    kind: Kind,
    name: String,
}

impl Change {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Delete(existing) => Subject { kind: existing.kind, name: existing.name.clone() },
            Self::Put(put) => Subject { kind: put.resource.kind, name: put.resource.name.clone() },
        }
    }

    /// What is to be written, unless it is a deletion.
    pub fn resource(&self) -> Option<&Resource> {
        if let Self::Put(put) = self { Some(&put.resource) } else { None }
    }

    pub fn summary(&self) -> Value {
        let action = match self {
            Self::Delete(_) => "delete",
            Self::Put(put) if put.before.is_some() => "update",
            Self::Put(_) => "create",
        };
        let Subject { kind, name } = self.subject();
        json!({"action": action, "kind": kind.plural(), "name": name})
    }
}
