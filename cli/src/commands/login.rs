//! `oa login` and `oa contexts`.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::process::Command;

use clap::{Args, Subcommand};
use oa_domain::Name;
use serde_json::{Value, json};
use url::Url;

use super::Session;
use crate::client::{Api, is_local};
use crate::context::{Context, Contexts, server_url};
use crate::error::{About, Error, Result};
use crate::output::{elements, text};
use crate::{secret, terminal};

/// What AWS gives an account that is no longer new.
const USUAL_CONCURRENCY: u64 = 1_000;

#[derive(Args)]
#[command(after_help = "The token is asked for, or read from standard input.")]
pub struct Login {
    /// The server [default: the one in use]
    #[arg(value_name = "URL", value_parser = server_url)]
    url: Option<Url>,
    /// Take the server and the operator's token from a deployed stack, through the AWS CLI
    #[arg(long, value_name = "NAME", conflicts_with_all = ["url", "token_env"])]
    stack: Option<String>,
    /// The stack's region [default: the AWS CLI's]
    #[arg(long, requires = "stack")]
    region: Option<String>,
    /// The AWS CLI profile to read the stack with
    #[arg(long, requires = "stack")]
    profile: Option<String>,
    /// Take the token from an environment variable
    #[arg(long, value_name = "VARIABLE")]
    token_env: Option<String>,
    /// What to call the context [default: the stack's name, or the server's host]
    #[arg(long)]
    name: Option<Name>,
}

impl Login {
    pub async fn run(self, session: &Session) -> Result {
        let mut saved = Contexts::load()?;
        let context = match &self.stack {
            Some(stack) => self.of_stack(stack).about(format!("stack {stack}"))?,
            None => {
                let server =
                    self.url.clone().map_or_else(|| session.choice.connection().map(|it| it.server), Ok)?;
                let token = match &self.token_env {
                    Some(variable) => secret::from_variable("token", variable)?,
                    None => secret::ask(&format!("the token for {server}"))?,
                };
                Context { server, token }
            }
        };
        let server = context.server.clone();
        if server.scheme() == "http" && !is_local(&server) {
            terminal::warn("the token goes to this server unencrypted; use https");
        }
        let me = Api::new(server.clone(), Some(context.token.as_str().into()))?.at("whoami").get().await?;
        let from_host = || server.authority().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = self.name.map(|name| name.to_string()).or(self.stack).unwrap_or_else(from_host);
        saved.contexts.insert(name.clone(), context);
        saved.current = Some(name.clone());
        saved.save()?;
        session.format.changed(&me, format!("logged in to {server} as {}; the context is `{name}`", who(&me)))
    }

    fn of_stack(&self, stack: &str) -> Result<Context> {
        let described = self.aws(["cloudformation", "describe-stacks", &format!("--stack-name={stack}")])?;
        let output = |key: &str| {
            let found = elements(&described["Stacks"][0]["Outputs"]).iter().find(|it| it["OutputKey"] == key);
            let missing =
                || Error::invalid(format!("it has no output {key}; is it a finished deployment of oa?"));
            found.map(|it| text(&it["OutputValue"])).ok_or_else(missing)
        };
        let server = server_url(&output("ApiUrl")?).map_err(Error::Invalid)?;
        let secret = format!("--secret-id={}", output("OperatorTokenSecretArn")?);
        let token = text(&self.aws(["secretsmanager", "get-secret-value", &secret])?["SecretString"]);
        self.warn_of_low_concurrency();
        // A value set from a file or a pipe ends in a newline.
        Ok(Context { server, token: token.trim().into() })
    }

    /// Whoever may not read the account's settings can still log in.
    fn warn_of_low_concurrency(&self) {
        let settings = self.aws(["lambda", "get-account-settings"]).unwrap_or_default();
        if let Some(limit @ ..USUAL_CONCURRENCY) = settings["AccountLimit"]["ConcurrentExecutions"].as_u64() {
            crate::terminal::note(format!(
                "this AWS account runs only {limit} Lambda functions at once, so a few runs will throttle the API; \
                 ask Service Quotas for {USUAL_CONCURRENCY} concurrent executions"
            ));
        }
    }

    /// The AWS CLI knows every way of signing in, and whoever deployed the stack has it set up.
    fn aws(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Value> {
        let mut aws = Command::new("aws");
        aws.args(arguments).arg("--output=json");
        aws.args(self.region.iter().map(|region| format!("--region={region}")));
        aws.args(self.profile.iter().map(|profile| format!("--profile={profile}")));
        let output = aws.output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Error::invalid("reading it needs the AWS CLI, and `aws` is not on the PATH")
            }
            _ => Error::io("aws".as_ref())(error),
        })?;
        if !output.status.success() {
            return Err(Error::invalid(String::from_utf8_lossy(&output.stderr).trim()));
        }
        serde_json::from_slice(&output.stdout)
            .map_err(|_| Error::invalid("the AWS CLI did not answer in JSON"))
    }
}

/// Describes the reply to `whoami`.
pub fn who(me: &Value) -> String {
    match me["operator"] == true {
        true => "the operator".into(),
        false => format!("{}, {} of {}", text(&me["name"]), text(&me["role"]), text(&me["team"])),
    }
}

#[derive(Subcommand)]
pub enum ContextVerbs {
    /// List them, without their tokens
    #[command(alias = "ls")]
    List,
    /// Make one the current context
    Use { name: String },
    /// Forget one, with its token
    #[command(alias = "rm")]
    Delete { name: String },
}

impl ContextVerbs {
    pub fn run(self, session: &Session) -> Result {
        let mut saved = Contexts::load()?;
        let sentence = match self {
            Self::List => {
                let row = |(name, context): (&String, &Context)| json!({"name": name, "server": context.server, "current": saved.current.as_ref() == Some(name)});
                let rows: Vec<_> = saved.contexts.iter().map(row).collect();
                let columns = [("NAME", "/name"), ("SERVER", "/server"), ("CURRENT", "/current")];
                return session.format.list(
                    &rows,
                    &columns,
                    "there are no contexts; `oa login URL` saves one",
                );
            }
            Self::Use { name } => {
                let sentence = format!("now talking to {}", saved.named(&name)?.server);
                saved.current = Some(name);
                sentence
            }
            Self::Delete { name } => {
                saved.named(&name)?;
                saved.contexts.remove(&name);
                saved.current.take_if(|current| *current == name);
                format!("forgot context {name}")
            }
        };
        saved.save()?;
        session.format.changed(&Value::Null, sentence)
    }
}
