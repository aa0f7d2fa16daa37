//! `oa providers` and `oa provider-kinds`.

use clap::{Args, Subcommand};
use oa_domain::Name;
use oa_domain::text::remedy;
use oa_plugin::kinds::BASE_URL;
use serde_json::{Value, json};

use super::Session;
use super::verbs::{Fields, Named, Verbs, pair, set};
use crate::apply::setting_value;
use crate::client::Api;
use crate::error::{Error, Result};
use crate::kind::{Kind, mapping_at};
use crate::output::{Column, Format, elements, text};
use crate::secret::SecretFlags;

#[derive(Subcommand)]
pub enum Providers {
    #[command(flatten)]
    Verbs(Verbs<ProviderFields>),
    /// Make one small call, and fail unless the vendor answers it
    Test {
        #[command(flatten)]
        provider: Named,
        /// The model's id [default: the provider's first]
        #[arg(long, value_name = "ID")]
        model: Option<String>,
    },
    /// List the providers whose last call failed for a reason that will last
    Alerts { team: Name },
}

const ALERTS: &[Column] =
    &[("PROVIDER", "/provider"), ("FAILURE", "/kind"), ("SINCE", "/since"), ("MESSAGE", "/message")];

impl Providers {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Test { provider, model } => {
                let route = provider.route(Kind::Provider, session)?.at("test");
                let reply = route.post(&json!({"model": model})).await?;
                if reply["ok"] == true {
                    return session.format.changed(&reply, format!("{} answered", text(&reply["model"])));
                }
                if session.format != Format::Table {
                    session.format.one(&reply)?;
                }
                let failure = &reply["error"];
                Err(Error::invalid(format!("{} ({})", text(&failure["message"]), text(&failure["kind"]))))
            }
            Self::Alerts { team } => session.format.list(
                &session.team(&team)?.at("alerts").list().await?,
                ALERTS,
                "there are no alerts",
            ),
        }
    }
}

#[derive(Args)]
pub struct ProviderFields {
    /// One of `oa provider-kinds list` [default: the provider's name]
    #[arg(long)]
    kind: Option<Name>,
    /// A setting that is not secret; an empty value removes it
    #[arg(long, value_name = "KEY=VALUE", visible_alias = "set")]
    setting: Vec<String>,
    /// Short for --setting baseUrl=URL
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for ProviderFields {
    const KIND: Kind = Kind::Provider;

    async fn edit(mut self, body: &mut Value, team: &Api) -> Result {
        set(body, "kind", self.kind);
        if body["kind"].is_null() {
            body["kind"] = body["name"].clone();
        }
        self.setting.extend(self.base_url.map(|url| format!("{BASE_URL}={url}")));
        if !self.setting.is_empty() {
            let manifest = manifest(team, &text(&body["kind"])).await?;
            for argument in &self.setting {
                let (key, value) = pair("--setting", argument)?;
                let declared = elements(&manifest["settings"]).iter().find(|setting| setting["key"] == key);
                let declared = declared.unwrap_or(&Value::Null);
                if declared["type"] == "secret" {
                    let advice =
                        format!("`{key}` is a secret; use --secret {key} or --secret-env {key}=VARIABLE");
                    return Err(Error::Invalid(advice));
                }
                mapping_at(body, "settings")?[key] =
                    if value.is_empty() { Value::Null } else { setting_value(declared, value) };
            }
        }
        self.secrets.edit(Self::KIND, body)
    }
}

async fn manifest(team: &Api, kind: &str) -> Result<Value> {
    let kinds = team.at("provider-kinds").list().await?;
    let found = kinds.iter().find(|manifest| text(&manifest["kind_id"]).eq_ignore_ascii_case(kind));
    found.cloned().ok_or_else(|| {
        let advice = remedy(kind, kinds.iter().filter_map(|manifest| manifest["kind_id"].as_str()));
        Error::invalid(format!("there is no provider kind `{kind}`; {advice}"))
    })
}

#[derive(Subcommand)]
pub enum Kinds {
    /// List them
    #[command(alias = "ls")]
    List { team: Name },
    /// Show one, with its settings
    Get { team: Name, kind: Name },
}

impl Kinds {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::List { team } => {
                let kinds = session.team(&team)?.at("provider-kinds").list().await?;
                let columns = [("KIND", "/kind_id"), ("NAME", "/label"), ("MODELS", "/model_types")];
                session.format.list(&kinds, &columns, "there are none")
            }
            Self::Get { team, kind } => {
                session.format.one(&manifest(&session.team(&team)?, kind.as_str()).await?)
            }
        }
    }
}
