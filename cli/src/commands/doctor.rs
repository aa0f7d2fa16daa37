//! `oa doctor`: finds what stands between the user and a run, and says how to fix it.

use std::collections::BTreeMap;

use oa_domain::Name;
use serde::Serialize;
use serde_json::{Value, json};

use super::Session;
use super::login::who;
use crate::client::Api;
use crate::context::{self, Connection};
use crate::error::{Error, Result};
use crate::kind::{Kind, KindExt};
use crate::output::{Format, count, dollars, elements, text};
use crate::terminal::{BAD, GOOD, PLAIN, Styled, WARN};

const VENDOR_VARIABLES: [&str; 4] = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OLLAMA_HOST"];

#[derive(clap::Args)]
pub struct Doctor {
    /// A team to check [default: the token's own]
    team: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Doctor {
    pub async fn run(self, session: &Session) -> Result {
        let mut findings = Findings::default();
        let keys: Vec<_> =
            VENDOR_VARIABLES.into_iter().filter(|name| context::variable(name).is_some()).collect();
        match keys.is_empty() {
            true => findings.add(
                Level::Warning,
                format!("`oa dev` and `oa run` would find none of {}", VENDOR_VARIABLES.join(", ")),
            ),
            false => findings.add(Level::Ok, format!("`oa dev` and `oa run` would use {}", keys.join(", "))),
        }
        if let Err(error) = findings.server(session, self.team).await {
            findings.add(Level::Problem, error.to_string());
        }
        match session.format {
            Format::Table => findings.0.iter().try_for_each(|finding| finding.line().print())?,
            format => format.one(&json!(findings.0))?,
        }
        match findings.0.iter().filter(|finding| finding.level == Level::Problem).count() {
            0 => Ok(()),
            problems => Err(Error::invalid(format!("found {}", count(problems, "problem")))),
        }
    }
}

impl Finding {
    fn line(&self) -> Styled {
        let (style, mark) = match self.level {
            Level::Ok => (GOOD, "✓ "),
            Level::Warning => (WARN, "! "),
            Level::Problem => (BAD, "✗ "),
        };
        Styled::new(style, mark).then(PLAIN, &self.message).line()
    }
}

impl Findings {
    fn add(&mut self, level: Level, message: String) {
        self.0.push(Finding { level, message });
    }

    async fn server(&mut self, session: &Session, team: Option<Name>) -> Result {
        let Connection { server: url, token, source } = session.choice.connection()?;
        let server = Api::new(url.clone(), token)?;
        server
            .at("healthz")
            .download()
            .await
            .map_err(|error| error.about(format!("the server from {source}")))?;
        self.add(Level::Ok, format!("{url} answers (from {source})"));
        let me = server.at("whoami").get().await?;
        self.add(Level::Ok, format!("the token is that of {}", who(&me)));
        let (theirs, ours) = (text(&me["version"]), env!("CARGO_PKG_VERSION"));
        if theirs != ours {
            self.add(Level::Warning, format!("the server is version {theirs} and this command is {ours}"));
        }
        match team.or_else(|| text(&me["team"]).parse().ok()) {
            Some(name) => self.team(&name, &server.team(&name)).await,
            None => Ok(()),
        }
    }

    async fn team(&mut self, name: &Name, team: &Api) -> Result {
        let (providers, agents) =
            (Kind::Provider.route(team).list().await?, Kind::Agent.route(team).list().await?);
        self.add(
            Level::Ok,
            format!("{name} has {} and {}", count(providers.len(), "provider"), count(agents.len(), "agent")),
        );
        for provider in providers.iter().filter(|provider| provider["alert"].is_object()) {
            let (provider, alert) = (text(&provider["name"]), &provider["alert"]);
            let failure = format!("{} ({})", text(&alert["message"]), text(&alert["kind"]));
            let remedy = format!("once it is fixed, `oa providers test {name} {provider}` clears this");
            self.add(Level::Problem, format!("provider {provider} is failing: {failure}; {remedy}"));
        }
        self.models(name, &agents, &providers);
        if Kind::Settings.route(team).get().await?["default_model"].is_null() {
            let remedy = format!("oa settings set {name} default_model=PROVIDER/MODEL");
            self.add(Level::Warning, format!("hub cannot run without a default model: {remedy}"));
        }
        let usage = team.at("usage").get().await?;
        if let Some((spent, budget)) =
            usage["month_cost_usd"].as_f64().zip(usage["monthly_budget_usd"].as_f64())
            && spent >= budget
        {
            let figures = format!("{} of {}", dollars(spent), dollars(budget));
            self.add(
                Level::Problem,
                format!("this month's budget is spent ({figures}); raise monthly_budget_usd"),
            );
        }
        if let waiting @ 1.. = team.at("approvals").list().await?.len() {
            self.add(
                Level::Warning,
                format!("{} waiting: oa approvals list {name}", count(waiting, "approval")),
            );
        }
        Ok(())
    }

    fn models(&mut self, team: &Name, agents: &[Value], providers: &[Value]) {
        let mut users = BTreeMap::<String, usize>::new();
        for agent in agents {
            *users.entry(text(agent["model"].get("name").unwrap_or(&agent["model"]))).or_default() += 1;
        }
        for (model, users) in users {
            let (name, id) = model.split_once('/').unwrap_or_default();
            let used = format!("{model}, the model of {},", count(users, "agent"));
            match providers.iter().find(|provider| text(&provider["name"]).eq_ignore_ascii_case(name)) {
                None => self.add(
                    Level::Problem,
                    format!("{used} has no provider: oa providers create {team} {name}"),
                ),
                Some(provider)
                    if elements(&provider["models"])
                        .iter()
                        .any(|it| it["id"] == id && it["prices"].is_object()) => {}
                Some(_) => self.add(
                    Level::Warning,
                    format!("{used} has no prices, so its cost is not counted and a limit in dollars refuses it: see `oa models`"),
                ),
            }
        }
    }
}
