//! `oa files`.

use std::path::PathBuf;

use clap::Subcommand;
use oa_domain::Name;
use oa_domain::limits::ATTACHMENT_BYTES;
use oa_domain::user::UserId;
use serde_json::json;

use super::Session;
use crate::error::Result;
use crate::input;

#[derive(Subcommand)]
pub enum Files {
    /// Upload a file and print its SHA-256; `oa skills` and `--attach` do this themselves
    Upload {
        team: Name,
        file: PathBuf,
        /// Keep it as this end user's, to be erased with them
        #[arg(long, value_name = "ID")]
        user: Option<UserId>,
    },
}

impl Files {
    pub async fn run(self, session: &Session) -> Result {
        let Self::Upload { team, file, user } = self;
        let sha256 =
            session.team(&team)?.upload_for(user.as_ref(), input::bytes(&file, ATTACHMENT_BYTES)?).await?;
        session.format.changed(&json!({"sha256": sha256}), &sha256)
    }
}
