//! `oa models` and `oa decide`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use oa_domain::Name;
use oa_domain::Problem;
use oa_domain::model::Dialect;
use oa_domain::model::ModelName;
use serde_json::{Value, json};

use super::Session;
use super::verbs::set;
use crate::client::Api;
use crate::error::Result;
use crate::input;
use crate::kind::{Kind, KindExt};
use crate::output::{Column, Format, elements, text};

#[derive(Subcommand)]
pub enum Models {
    /// Add a model to a provider
    #[command(alias = "add")]
    Create(Written),
    /// Overwrite a model's entry: what is left out is reset
    Replace(Written),
    /// List a team's models, or one provider's
    #[command(alias = "ls")]
    List { team: Name, provider: Option<Name> },
    /// Show one
    Get(Model),
    /// Remove one
    Delete(Model),
}

#[derive(Args)]
pub struct Model {
    team: Name,
    #[arg(value_name = "PROVIDER/MODEL")]
    name: ModelName,
}

impl Model {
    fn siblings(&self, session: &Session) -> Result<Api> {
        Ok(Kind::Provider.route(&session.team(&self.team)?).at(&self.name.provider).at("models"))
    }

    fn route(&self, session: &Session) -> Result<Api> {
        Ok(self.siblings(session)?.at(&self.name.id))
    }
}

#[derive(Args)]
pub struct Written {
    #[command(flatten)]
    model: Model,
    /// [default: chat]
    #[arg(long = "type", value_name = "TYPE", value_parser = ["chat", "decision", "embedding", "transcription", "speech"])]
    kind: Option<String>,
    /// Dollars for a million input tokens
    #[arg(long, value_name = "USD", value_parser = price)]
    input_price: Option<f64>,
    /// Dollars for a million output tokens
    #[arg(long, value_name = "USD", value_parser = price)]
    output_price: Option<f64>,
    /// The same for tokens read from the cache [default: the input price]
    #[arg(long, value_name = "USD", value_parser = price)]
    cache_read_price: Option<f64>,
    /// The same for tokens written to the cache [default: the input price]
    #[arg(long, value_name = "USD", value_parser = price)]
    cache_write_price: Option<f64>,
    /// Dollars for a minute of audio, for a transcription model
    #[arg(long, value_name = "USD", value_parser = price)]
    minute_price: Option<f64>,
    /// Dollars for a million characters, for a speech model
    #[arg(long, value_name = "USD", value_parser = price)]
    characters_price: Option<f64>,
    /// The media that it takes, when oa does not know or is wrong
    #[arg(long, value_delimiter = ',', num_args = 0.., value_parser = ["image", "audio", "pdf"])]
    media: Option<Vec<String>>,
    /// How many tokens the model holds, so that a conversation is summarised in time
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<u32>,
    /// How its API differs from its kind's, such as '{max_tokens: 4096, features: {images: false}}'
    #[arg(long, value_name = "YAML", value_parser = dialect)]
    dialect: Option<Dialect>,
}

fn dialect(text: &str) -> Result<Dialect, Problem> {
    oa_document::read(text.as_bytes())
}

fn price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price: &f64| price.is_finite()).ok_or("expected a number such as 0.25")
}

impl Written {
    fn body(&self) -> Value {
        let (mut body, mut prices) = (json!({"id": self.model.name.id}), Value::Null);
        set(&mut prices, "input", self.input_price);
        set(&mut prices, "output", self.output_price);
        set(&mut prices, "cache_read", self.cache_read_price);
        set(&mut prices, "cache_write", self.cache_write_price);
        set(&mut prices, "minute", self.minute_price);
        set(&mut prices, "characters", self.characters_price);
        set(&mut body, "media", self.media.as_ref());
        set(&mut body, "type", self.kind.as_ref());
        set(&mut body, "context_window", self.context_window);
        set(&mut body, "dialect", self.dialect.as_ref());
        body["prices"] = prices;
        body
    }
}

const COLUMNS: &[Column] = &[
    ("NAME", "/name"),
    ("TYPE", "/type"),
    ("$/M IN", "/prices/input"),
    ("OUT", "/prices/output"),
    ("CACHE READ", "/prices/cache_read"),
    ("CACHE WRITE", "/prices/cache_write"),
    ("$/MINUTE", "/prices/minute"),
    ("$/M CHARACTERS", "/prices/characters"),
    ("PRICED BY", "/price_source"),
];

impl Models {
    pub async fn run(self, session: &Session) -> Result {
        let format = session.format;
        match self {
            Self::Create(written) => {
                let reply = written.model.siblings(session)?.post(&written.body()).await?;
                format.changed(&reply, format!("created model {}", written.model.name))
            }
            Self::Replace(written) => {
                let reply = written.model.route(session)?.put(&written.body()).await?;
                format.changed(&reply, format!("replaced model {}", written.model.name))
            }
            Self::Get(model) => {
                let mut reply = model.route(session)?.get().await?;
                if let Some(fields) = reply.as_object_mut().filter(|_| format == Format::Yaml) {
                    fields.retain(|field, _| field != "price_source" && field != "defaults");
                }
                format.one(&reply)
            }
            Self::Delete(model) => format
                .changed(&model.route(session)?.delete().await?, format!("deleted model {}", model.name)),
            Self::List { team, provider } => {
                let route = Kind::Provider.route(&session.team(&team)?);
                let providers = match provider {
                    Some(provider) => vec![route.at(provider).get().await?],
                    None => route.list().await?,
                };
                let mut models: Vec<_> = providers.iter().flat_map(named_models).collect();
                for model in models.iter_mut().filter(|it| format == Format::Table && it["prices"].is_null())
                {
                    model["prices"] = model["defaults"]["prices"].clone();
                }
                format.list(
                    &models,
                    COLUMNS,
                    "there are no models; a known one needs no entry, and `oa models create` adds one",
                )
            }
        }
    }
}

fn named_models(provider: &Value) -> impl Iterator<Item = Value> {
    elements(&provider["models"]).iter().filter_map(Value::as_object).map(|model| {
        let mut model = Value::Object(model.clone());
        model["name"] = format!("{}/{}", text(&provider["name"]), text(&model["id"])).into();
        model
    })
}

#[derive(Args)]
pub struct Decide {
    team: Name,
    /// A YAML or JSON file with `state` and `questions`, or - for standard input
    #[arg(short, long)]
    file: PathBuf,
}

impl Decide {
    pub async fn run(self, session: &Session) -> Result {
        session.format.one(&session.team(&self.team)?.at("decide").post(&input::mapping(&self.file)?).await?)
    }
}
