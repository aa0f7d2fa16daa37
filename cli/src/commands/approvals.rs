//! `oa approvals`.

use clap::{Args, Subcommand};
use oa_domain::{Name, WaitId};
use serde_json::json;

use super::Session;
use crate::credentials::CredentialFlags;
use crate::error::{About, Result};
use crate::output::{Column, text};

#[derive(Subcommand)]
pub enum Approvals {
    /// List the calls that are waiting
    #[command(alias = "ls")]
    List { team: Name },
    /// Show one, with its arguments in full
    Get { team: Name, id: WaitId },
    /// Let the call be made
    Approve {
        #[command(flatten)]
        decision: Decision,
        /// The call's whole arguments, in place of the model's
        #[arg(long, value_name = "JSON")]
        arguments: Option<String>,
    },
    /// Refuse the call; the model is told the reason
    Deny(Decision),
}

#[derive(Args)]
pub struct Decision {
    team: Name,
    id: WaitId,
    /// Why, for the record and for the model
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    credentials: CredentialFlags,
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("AGENT", "/agent"), ("TOOL", "/tool"), ("ARGUMENTS", "/arguments")];

impl Approvals {
    pub async fn run(self, session: &Session) -> Result {
        let route = |team| session.team(&team).map(|team| team.at("approvals"));
        let (Decision { team, id, reason, credentials }, mut body) = match self {
            Self::List { team } => {
                return session.format.list(&route(team)?.list().await?, COLUMNS, "nothing is waiting");
            }
            Self::Get { team, id } => return session.format.one(&route(team)?.at(id).get().await?),
            Self::Approve { decision, arguments: Some(json) } => {
                let arguments = oa_document::parse_json(json.as_bytes()).about("--arguments")?;
                (decision, json!({"approve": true, "arguments": arguments}))
            }
            Self::Approve { decision, arguments: None } => (decision, json!({"approve": true})),
            Self::Deny(decision) => (decision, json!({"approve": false})),
        };
        body["reason"] = reason.into();
        let reply = route(team)?.at(id).post(&credentials.added_to(body)?).await?;
        session.format.changed(&reply, format!("{} {}", text(&reply["status"]), text(&reply["tool"])))
    }
}
