//! `oa apis`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Session;
use super::tool_sources::{AuthFlags, ToolVerbs};
use super::verbs::{Fields, Verbs, set, set_or_remove, unset};
use crate::client::Api;
use crate::error::Result;
use crate::folder::openapi;
use crate::input;
use crate::kind::Kind;
use crate::output::count;
use crate::secret::SecretFlags;

#[derive(Subcommand)]
pub enum Apis {
    #[command(flatten)]
    Verbs(Box<Verbs<ApiFields>>),
    #[command(flatten)]
    Tools(ToolVerbs),
}

impl Apis {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Tools(verb) => verb.run(Kind::Api, session).await,
        }
    }
}

#[derive(Args)]
#[command(after_help = "Its secrets are `token`, `client_secret` and `headers.NAME`. \
    An empty value removes what a flag has set.")]
pub struct ApiFields {
    /// An OpenAPI 3.0 or 3.1 document; a file is uploaded
    #[arg(long, value_name = "URL|FILE", conflicts_with_all = ["lambda", "tools"])]
    openapi: Option<String>,
    /// Where calls go [default: the document's server]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A Lambda function, in place of a document; only the operator can add one
    #[arg(long, value_name = "ARN")]
    lambda: Option<String>,
    /// The function's tools: a list of {name, description, parameters, repeatable}
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    #[command(flatten)]
    auth: AuthFlags,
    #[command(flatten)]
    secrets: SecretFlags,
}

impl Fields for ApiFields {
    const KIND: Kind = Kind::Api;

    async fn edit(self, body: &mut Value, team: &Api) -> Result {
        if self.lambda.is_some() {
            unset(body, &["openapi", "base_url"]);
        }
        set(body, "lambda", self.lambda);
        set(body, "tools", self.tools.as_deref().map(input::document).transpose()?);
        set_or_remove(body, "base_url", self.base_url);
        self.auth.edit(body);
        self.secrets.edit(Self::KIND, body)?;
        if let Some(source) = self.openapi {
            unset(body, &["lambda", "tools"]);
            body["openapi"] = match openapi::is_url(&source) {
                true => source.into(),
                false => uploaded(team, openapi::read(Path::new(&source))?).await?,
            };
        }
        Ok(())
    }

    async fn upload(body: &mut Value, file: &Path, team: &Api) -> Result {
        if let Some(document) = openapi::of_definition(body, file, &openapi::root_of(file))? {
            body["openapi"] = uploaded(team, document.packed).await?;
        }
        Ok(())
    }

    fn detail(reply: &Value) -> String {
        format!(", with {}", count(&reply["tool_count"], "tool"))
    }
}

async fn uploaded(team: &Api, packed: Vec<u8>) -> Result<Value> {
    let sha256 = team.upload(packed).await?;
    Ok(json!({"sha256": sha256}))
}
