//! `oa approvals`.

use clap::{Args, Subcommand};
use oa_domain::{ApprovalId, Name};
use serde_json::json;

use super::Session;
use crate::error::Result;
use crate::output::{Column, text};

#[derive(Subcommand)]
pub enum Approvals {
    /// List the calls that are waiting
    #[command(alias = "ls")]
    List { team: Name },
    /// Show one, with its arguments in full
    Get { team: Name, id: ApprovalId },
    /// Let exactly this call be made
    Approve(Decision),
    /// Refuse the call; the model is told the reason
    Deny(Decision),
}

#[derive(Args)]
pub struct Decision {
    team: Name,
    id: ApprovalId,
    /// Why, for the record and for the model
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

const COLUMNS: &[Column] =
    &[("ID", "/id"), ("AGENT", "/agent"), ("TOOL", "/tool"), ("ARGUMENTS", "/arguments")];

impl Approvals {
    pub async fn run(self, session: &Session) -> Result {
        let route = |team| session.team(&team).map(|team| team.at("approvals"));
        let (Decision { team, id, reason }, approve) = match self {
            Self::List { team } => {
                return session.format.list(&route(team)?.list().await?, COLUMNS, "nothing is waiting");
            }
            Self::Get { team, id } => return session.format.one(&route(team)?.at(id).get().await?),
            Self::Approve(decision) => (decision, true),
            Self::Deny(decision) => (decision, false),
        };
        let reply = route(team)?.at(id).post(&json!({"approve": approve, "reason": reason})).await?;
        session.format.changed(&reply, format!("{} {}", text(&reply["status"]), text(&reply["tool"])))
    }
}
