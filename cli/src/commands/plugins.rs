//! `oa plugins`.

use std::path::PathBuf;

use clap::Subcommand;
use oa_domain::Name;

use super::Session;
use super::verbs::Basics;
use crate::apply::write;
use crate::error::{About, Result};
use crate::folder;
use crate::kind::{Kind, KindExt};
use crate::plugin_tools::{Init, Test};

#[derive(Subcommand)]
pub enum Plugins {
    /// Write a starter plugin, and its types for your editor
    Init(Init),
    /// Check a plugin as publishing does and call each of its handlers, without a server
    Test(Test),
    /// Publish a TypeScript or JavaScript file as a plugin, or as its next version
    Publish { team: Name, file: PathBuf },
    #[command(flatten)]
    Basics(Basics),
}

impl Plugins {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Init(init) => init.run(),
            Self::Test(test) => test.run(session.format).await,
            Self::Basics(verb) => verb.run(Kind::Plugin, session).await,
            Self::Publish { team, file } => {
                let plugin = folder::plugin(&file)?;
                let reply =
                    write::publish(&session.team(&team)?, &plugin, None).await.about(plugin.origin())?;
                let kind = Kind::Plugin.name_in(&reply);
                session
                    .format
                    .changed(&reply, format!("published plugin {kind}, version {}", reply["version"]))
            }
        }
    }
}
