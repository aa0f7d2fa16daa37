//! A folder's team on a platform that lasts as long as one command.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use oa_domain::model::ModelName;
use oa_local::{Host, Options, System};
use oa_net::IpNet;
use serde_json::{Value, json};
use tracing_subscriber::filter::LevelFilter;

use super::dev::{log_to_stderr, stop_signal, url_of};
use crate::apply::{self, Plan};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::Resource;
use crate::kind::{Kind, KindExt};
use crate::output::text;

const TEAM: &str = "local";
const MODEL_SETTINGS: [&str; 5] =
    ["default_model", "decision_model", "embedding_model", "transcription_model", "speech_model"];

#[derive(clap::Args)]
pub struct Scratch {
    /// Run every agent on this model
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelName>,
    /// A range of private addresses that plugins and web_fetch may reach
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    allow_net: Vec<IpNet>,
}

impl Scratch {
    /// `explain` is given what is wrong with the resources.
    pub async fn with_team<T>(
        &self,
        mut resources: Vec<Resource>,
        explain: impl Fn(Error) -> Error,
        work: impl AsyncFnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        log_to_stderr(LevelFilter::ERROR)?;
        if let Some(model) = &self.model {
            resources.iter_mut().for_each(|resource| put_on_model(resource, model));
        }
        let stop = stop_signal()?;
        let data =
            tempfile::Builder::new().prefix("oa-run-").tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let options = Options {
            data: data.path().into(),
            listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            public_url: None,
            allow_net: self.allow_net.clone(),
            admin_token: None,
            drain_every: Duration::ZERO,
            system: System::current().map_err(Error::invalid)?,
        };
        let host = Host::start(options).await.map_err(Error::invalid)?;
        let ended = tokio::select! {
            ended = async { work(&self.apply(&host, needed(resources), explain).await?).await } => ended,
            () = stop => return Err(Error::Interrupted),
        };
        host.stop().await;
        ended
    }

    async fn apply(
        &self,
        host: &Host,
        resources: Vec<Resource>,
        explain: impl Fn(Error) -> Error,
    ) -> Result<Api> {
        let teams = Api::new(url_of(host)?, Some(host.token().clone()))?.at("teams");
        teams.post(&json!({"name": TEAM})).await?;
        let team = teams.at(TEAM);
        check_providers(&resources, &Kind::Provider.route(&team).list().await?).map_err(&explain)?;
        let plan = Plan::make(&team, resources, apply::Options::default()).await.map_err(&explain)?;
        plan.carry_out(&team, drop).await.map_err(|stopped| stopped.cause)?;
        if let Some(model) = &self.model {
            Kind::Settings.route(&team).patch(&json!({"default_model": model})).await?;
        }
        Ok(team)
    }

    pub fn model(&self) -> Option<&ModelName> {
        self.model.as_ref()
    }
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
