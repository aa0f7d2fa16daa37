//! `oa triggers` and `oa notifications`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use oa_domain::Name;
use serde_json::{Value, json};
use url::Url;

use super::Session;
use super::verbs::{Fields, Named, Verbs, set, set_or_remove};
use crate::client::Api;
use crate::error::Result;
use crate::kind::Kind;
use crate::output::{Column, text};
use crate::secret::SecretFlags;
use crate::{input, terminal};

#[derive(Subcommand)]
pub enum Triggers {
    #[command(flatten)]
    Verbs(Box<Verbs<TriggerFields>>),
    /// Fire a trigger now
    Fire {
        #[command(flatten)]
        trigger: Named,
        /// The event, as a YAML or JSON file, or - for standard input
        #[arg(short, long)]
        file: Option<PathBuf>,
    },
    /// List what a trigger has received, and what came of it
    Deliveries(Named),
    /// Print the URL that a trigger's signed webhooks go to
    Webhook(Named),
}

const DELIVERIES: &[Column] = &[
    ("ID", "/id"),
    ("AT", "/at"),
    ("SOURCE", "/source"),
    ("OUTCOME", "/outcome"),
    ("RUN", "/run"),
    ("DETAIL", "/detail"),
];

impl Triggers {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Fire { trigger, file } => {
                let mut body = json!({});
                set(&mut body, "event", file.as_deref().map(input::document).transpose()?);
                let run = trigger.route(Kind::Trigger, session)?.at("fire").post(&body).await?;
                if run.is_null() {
                    terminal::note("the event does not match the trigger's `when`, so nothing was started");
                    return Ok(());
                }
                format.changed(&run, text(&run["id"]))
            }
            Self::Deliveries(trigger) => {
                let deliveries = trigger.route(Kind::Trigger, session)?.at("deliveries").list().await?;
                format.list(&deliveries, DELIVERIES, "nothing has been delivered")
            }
            Self::Webhook(trigger) => {
                let route = trigger.route(Kind::Trigger, session)?;
                route.get().await?;
                let url = json!(route.at("webhook").url());
                format.changed(&json!({"url": url}), text(&url))
            }
        }
    }
}

#[derive(Args)]
#[command(after_help = "Its secret is `webhook_secret`.")]
pub struct TriggerFields {
    /// The agent to run
    #[arg(long)]
    agent: Option<Name>,
    /// The run's input, in which {{event}} and {{event.a.b}} are filled in
    #[arg(long, value_name = "TEMPLATE")]
    input: Option<String>,
    /// Five fields, as in '0 9 * * 1-5'
    #[arg(long)]
    cron: Option<String>,
    /// The cron's zone, such as Europe/Paris
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// What a cron does while its last run is still going
    #[arg(long, value_parser = ["skip", "allow"])]
    overlap: Option<String>,
    /// The conversation that its runs continue
    #[arg(long)]
    thread: Option<String>,
    /// The end user that its runs are for, such as {{event.customer.id}}; empty for none
    #[arg(long, value_name = "TEMPLATE")]
    user: Option<String>,
    /// Whether it starts runs
    #[arg(long)]
    enabled: Option<bool>,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for TriggerFields {
    const KIND: Kind = Kind::Trigger;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        set(body, "agent", self.agent);
        set(body, "input", self.input);
        set(body, "cron", self.cron);
        set(body, "time_zone", self.time_zone);
        set(body, "overlap", self.overlap);
        set(body, "thread", self.thread);
        set_or_remove(body, "user", self.user);
        set(body, "enabled", self.enabled);
        self.secrets.edit(Self::KIND, body)
    }
}

#[derive(Args)]
#[command(after_help = "Its secret, which signs what is sent, is `secret`.")]
pub struct NotificationFields {
    /// Where the signed webhooks go
    #[arg(long)]
    url: Option<Url>,
    /// oa.run.finished, oa.wait.started, oa.approval.requested, oa.budget.reached or oa.provider.alert
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',', alias = "event")]
    events: Option<Vec<String>>,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for NotificationFields {
    const KIND: Kind = Kind::Notification;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        set(body, "url", self.url);
        set(body, "events", self.events);
        self.secrets.edit(Self::KIND, body)
    }
}
