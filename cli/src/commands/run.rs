//! `oa run`: one run on a platform that lasts as long as the command.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use oa_domain::Name;
use oa_domain::model::ModelName;
use oa_local::{Host, Options, System};
use oa_net::IpNet;
use serde_json::{Value, json};
use tracing_subscriber::filter::LevelFilter;

use super::Session;
use super::dev::{log_to_stderr, stop_signal, url_of};
use super::runs::{Download, Following, Task, Work, id_of};
use crate::apply::{self, Plan};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::{self, Resource};
use crate::follow::{Approvals, Attendance, Questions};
use crate::kind::{Kind, KindExt};
use crate::output::{elements, text};
use crate::terminal;

const TEAM: &str = "local";
const MODEL_SETTINGS: [&str; 5] =
    ["default_model", "decision_model", "embedding_model", "transcription_model", "speech_model"];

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
    /// Run every agent on this model
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelName>,
    /// The folder for the files that the run makes [default: a new one, named after the run]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A range of private addresses that plugins and web_fetch may reach
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    allow_net: Vec<IpNet>,
    #[command(flatten)]
    following: Following,
}

impl Run {
    pub async fn run(mut self, session: &Session) -> Result {
        log_to_stderr(LevelFilter::ERROR)?;
        let mut resources = folder::load(&self.file)?;
        if let Some(model) = &self.model {
            resources.iter_mut().for_each(|resource| put_on_model(resource, model));
        }
        let resources = needed(resources);
        let agent = self.agent.take().map_or_else(|| entry_agent(&resources), Ok)?;
        let work = self.task.read()?;

        let stop = stop_signal()?;
        let data =
            tempfile::Builder::new().prefix("oa-run-").tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let options = Options {
            data: data.path().into(),
            listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            public_url: None,
            allow_net: std::mem::take(&mut self.allow_net),
            admin_token: None,
            drain_every: Duration::ZERO,
            system: System::current().map_err(Error::invalid)?,
        };
        let host = Host::start(options).await.map_err(Error::invalid)?;
        let ended = tokio::select! {
            ended = self.on(&host, resources, agent, work, session) => ended,
            () = stop => return Err(Error::Interrupted),
        };
        host.stop().await;
        ended
    }

    async fn on(
        self,
        host: &Host,
        resources: Vec<Resource>,
        agent: Name,
        work: Work,
        session: &Session,
    ) -> Result {
        let teams = Api::new(url_of(host)?, Some(host.token().clone()))?.at("teams");
        teams.post(&json!({"name": TEAM})).await?;
        let team = teams.at(TEAM);
        let supplied = Kind::Provider.route(&team).list().await?;
        let with_hint = |error| with_folder_hint(error, &self.file, &agent);
        check_providers(&resources, &supplied).map_err(with_hint)?;
        let plan = Plan::make(&team, resources, apply::Options::default()).await.map_err(with_hint)?;
        plan.carry_out(&team, drop).await.map_err(|stopped| stopped.cause)?;
        if let Some(model) = self.model {
            Kind::Settings.route(&team).patch(&json!({"default_model": model})).await?;
        }
        let request = work.request(&team, agent, !self.following.quiet).await?;
        let run = team.at("runs").post(&request).await?;
        let unattended = Attendance { approvals: Approvals::Deny, questions: Questions::Decline };
        let id = id_of(&run)?;
        let ended = self.following.to_the_end(&team, id, unattended, session.format).await;
        // The platform goes with this command, and they would go with it.
        let route = team.at("runs").at(id);
        let paths =
            Vec::from_iter(elements(&route.get().await?["files"]).iter().map(|file| text(&file["path"])));
        let apart = Download { paths, dir: id.to_string().into(), force: false };
        let mut saved = Vec::new();
        if let Some(dir) = self.dir {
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

/// Keeps the options, such as `max_tokens`, that an agent sets.
fn put_on_model(resource: &mut Resource, model: &ModelName) {
    for field in ["model", "parser_model", "default_model"] {
        match resource.definition.get_mut(field) {
            Some(Value::Object(options)) => _ = options.insert("name".into(), json!(model)),
            Some(name) => *name = json!(model),
            None => {}
        }
    }
}

fn providers_of(resource: &Resource) -> impl Iterator<Item = &str> {
    ["model", "parser_model"].into_iter().chain(MODEL_SETTINGS).filter_map(|field| {
        let model = &resource.definition[field];
        Some(model.get("name").unwrap_or(model).as_str()?.split_once('/')?.0)
    })
}

/// One run fires no trigger and tells nobody, and should not need the key of a provider that it never calls.
fn needed(mut resources: Vec<Resource>) -> Vec<Resource> {
    let used: Vec<_> = resources.iter().flat_map(providers_of).map(str::to_lowercase).collect();
    resources.retain(|resource| match resource.kind {
        Kind::Trigger | Kind::Notification => false,
        Kind::Provider => used.contains(&resource.name.to_lowercase()),
        _ => true,
    });
    resources
}

fn check_providers(resources: &[Resource], supplied: &[Value]) -> Result {
    for resource in resources {
        let is_there = |name: &&str| {
            resources.iter().any(|it| it.is(Kind::Provider, name))
                || supplied.iter().any(|it| text(&it["name"]).eq_ignore_ascii_case(name))
        };
        let Some(missing) = providers_of(resource).find(|name| !is_there(name)) else { continue };
        let remedy = match missing {
            "anthropic" | "openai" | "gemini" => format!("set {}_API_KEY", missing.to_uppercase()),
            "ollama" => "set OLLAMA_HOST".into(),
            _ => format!("add providers/{missing}.yaml to the team's folder"),
        };
        let advice = format!("there is no provider `{missing}`; {remedy}, or choose another with --model");
        return Err(Error::Invalid(advice).about(resource.origin()));
    }
    Ok(())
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
