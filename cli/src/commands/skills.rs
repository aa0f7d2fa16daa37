//! `oa skills`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use oa_domain::Name;

use super::Session;
use super::verbs::Basics;
use crate::apply::write::{self, Target};
use crate::error::{About, Result};
use crate::folder;
use crate::kind::{Kind, keys};
use crate::output::count;

#[derive(Subcommand)]
pub enum Skills {
    /// Upload a folder as a new skill
    #[command(alias = "add")]
    Create(Folder),
    /// Upload a folder in place of the skill of its name
    Replace(Folder),
    #[command(flatten)]
    Basics(Basics),
}

#[derive(Args)]
pub struct Folder {
    team: Name,
    /// A folder with a SKILL.md, which gives the skill its name
    folder: PathBuf,
}

impl Skills {
    pub async fn run(self, session: &Session) -> Result {
        let (Folder { team, folder }, target, done) = match self {
            Self::Basics(verb) => return verb.run(Kind::Skill, session).await,
            Self::Create(folder) => (folder, Target::New, "created"),
            Self::Replace(folder) => (folder, Target::Existing(None), "replaced"),
        };
        let skill = folder::skill::load(&folder)?;
        let files = count(keys(&skill.definition["files"]).count(), "file");
        let sentence = format!("{done} skill {}, with {files}", skill.name);
        let reply = write::skill(&session.team(&team)?, skill, target).await.about(folder.display())?;
        session.format.changed(&reply, sentence)
    }
}
