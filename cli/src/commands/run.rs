//! `oa run`: one run on a platform that lasts as long as the command.

use std::path::{Path, PathBuf};

use oa_domain::Name;

use super::Session;
use super::runs::{Download, Following, Task, Work, id_of};
use super::scratch::Scratch;
use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::{self, Resource};
use crate::follow::{Approvals, Attendance, Questions};
use crate::kind::Kind;
use crate::output::{elements, text};
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "The providers anthropic, openai, gemini and ollama are there when ANTHROPIC_API_KEY, \
    OPENAI_API_KEY, GEMINI_API_KEY or OLLAMA_HOST is set. Without a terminal, calls that need approval are denied."
)]
pub struct Run {
    /// An agent's file or a team's folder
    #[arg(short, long, value_name = "PATH")]
    file: PathBuf,
    #[command(flatten)]
    task: Task,
    /// The agent to run [default: the only one that no other delegates to, else hub]
    #[arg(long)]
    agent: Option<Name>,
    /// The folder for the files that the run makes [default: a new one, named after the run]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    scratch: Scratch,
    #[command(flatten)]
    following: Following,
}

impl Run {
    pub async fn run(self, session: &Session) -> Result {
        let resources = folder::load(&self.file)?;
        let agent = self.agent.clone().map_or_else(|| entry_agent(&resources), Ok)?;
        let work = self.task.read()?;
        let explain = |error| with_folder_hint(error, &self.file, &agent);
        self.scratch
            .with_team(resources, explain, async |team| self.on(team, agent.clone(), work, session).await)
            .await
    }

    async fn on(&self, team: &Api, agent: Name, work: Work, session: &Session) -> Result {
        let request = work.request(team, agent, !self.following.quiet).await?;
        let run = team.at("runs").post(&request).await?;
        let unattended = Attendance { approvals: Approvals::Deny, questions: Questions::Decline };
        let id = id_of(&run)?;
        let ended = self.following.to_the_end(team, id, unattended, session.format).await;
        // The platform goes with this command, and they would go with it.
        let route = team.at("runs").at(id);
        let paths =
            Vec::from_iter(elements(&route.get().await?["files"]).iter().map(|file| text(&file["path"])));
        let apart = Download { paths, dir: id.to_string().into(), force: false };
        let mut saved = Vec::new();
        if let Some(dir) = self.dir.clone() {
            match (Download { paths: Vec::new(), dir, force: false }).save(&route).await {
                Ok(files) => saved = files,
                Err(error) => terminal::warn(error.to_string()),
            }
        }
        if saved.len() < apart.paths.len() {
            saved.extend(apart.save(&route).await?);
        }
        saved.iter().for_each(|file| terminal::note(format!("saved {file}")));
        ended
    }
}

/// What one agent's file lacks is usually in the folder around it.
fn with_folder_hint(error: Error, file: &Path, agent: &Name) -> Error {
    let agents = file.parent().filter(|parent| file.is_file() && parent.ends_with(Kind::Agent.plural()));
    let Some(folder) = agents.and_then(Path::parent) else { return error };
    let folder = if folder == Path::new("") { Path::new(".") } else { folder }.display();
    Error::Invalid(format!(
        "{error}\nonly that file was read; for its whole team: -f {folder} --agent {agent}"
    ))
}

fn entry_agent(resources: &[Resource]) -> Result<Name> {
    let agents: Vec<_> = resources.iter().filter(|it| it.kind == Kind::Agent).collect();
    let delegates_to = |from: &Resource, to: &Resource| {
        from.name != to.name
            && elements(&from.definition["delegates"]).iter().any(|it| to.is(Kind::Agent, &text(it)))
    };
    let tops: Vec<_> = agents.iter().filter(|to| !agents.iter().any(|from| delegates_to(from, to))).collect();
    match tops[..] {
        [only] => only.name.parse().map_err(Error::invalid),
        _ if agents.is_empty() => {
            Err(Error::invalid("the folder has no agents; they go in agents/NAME.yaml"))
        }
        _ if resources.iter().any(|it| it.definition["default_model"].is_string()) => Ok(Name::hub()),
        _ => {
            let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
            Err(Error::invalid(format!("say which agent to run with --agent: {}", names.join(", "))))
        }
    }
}
