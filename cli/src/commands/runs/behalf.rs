//! Whom a run is for, and what it may call tools with.

use std::collections::BTreeMap;

use clap::Args;
use oa_domain::run::RunRequest;
use oa_domain::user::{Credentials, UserId};

use crate::commands::verbs::pair;
use crate::credentials::CredentialFlags;
use crate::error::Result;

#[derive(Args)]
pub struct BehalfFlags {
    /// The end user that it is for, by the team's own id for them
    #[arg(long, value_name = "ID")]
    user: Option<UserId>,
    /// A label of your own, which the run shows
    #[arg(long, value_name = "KEY=VALUE")]
    metadata: Vec<String>,
    #[command(flatten)]
    pub credentials: CredentialFlags,
}

pub struct Behalf {
    pub user: Option<UserId>,
    metadata: BTreeMap<String, String>,
    credentials: Credentials,
}

impl BehalfFlags {
    pub fn read(&self) -> Result<Behalf> {
        let mut metadata = BTreeMap::new();
        for argument in &self.metadata {
            let (key, value) = pair("--metadata", argument)?;
            metadata.insert(key.to_owned(), value.to_owned());
        }
        Ok(Behalf { user: self.user.clone(), metadata, credentials: self.credentials.read()? })
    }
}

impl Behalf {
    pub fn applied_to(&self, request: RunRequest) -> RunRequest {
        RunRequest {
            user: self.user.clone(),
            metadata: self.metadata.clone(),
            credentials: self.credentials.clone(),
            ..request
        }
    }
}
