//! Where secrets come from: a prompt, standard input or a named variable, and never an argument.

use std::io::{self, IsTerminal};

use oa_domain::limits::MIB;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::kind::{Kind, KindExt};
use crate::{context, input};

#[derive(Debug, Default, clap::Args)]
pub struct SecretFlags {
    /// Ask for this secret, or read it from standard input when that is not a terminal
    #[arg(long, value_name = "KEY", visible_alias = "secret-stdin")]
    secret: Vec<String>,
    /// Take a secret from an environment variable
    #[arg(long, value_name = "KEY=VARIABLE")]
    secret_env: Vec<String>,
    /// Remove a secret
    #[arg(long, value_name = "KEY")]
    clear_secret: Vec<String>,
}

impl SecretFlags {
    pub fn edit(self, kind: Kind, body: &mut Value) -> Result {
        for key in self.clear_secret {
            *kind.secret_slot(body, &key)? = Value::Null;
        }
        for pair in self.secret_env {
            let (key, name) =
                pair.split_once('=').ok_or(Error::invalid("--secret-env takes KEY=VARIABLE"))?;
            *kind.secret_slot(body, key)? = from_variable(key, name)?.into();
        }
        for key in self.secret {
            if key.contains('=') {
                return Err(Error::invalid(
                    "--secret takes only the secret's key, since other users can read a command's arguments; \
                     type the value when asked, pipe it in, or use --secret-env KEY=VARIABLE",
                ));
            }
            let slot = kind.secret_slot(body, &key)?;
            *slot = ask(&key)?.into();
        }
        Ok(())
    }
}

pub fn ask(what: &str) -> Result<String> {
    let secret = match io::stdin().is_terminal() {
        true => {
            rpassword::prompt_password(format!("{what}: ")).map_err(Error::io("the terminal".as_ref()))?
        }
        false => input::text(input::stdin(), MIB)?,
    };
    match secret.trim() {
        "" => Err(Error::invalid(format!("no value was given for {what}"))),
        secret => Ok(secret.into()),
    }
}

pub fn from_variable(key: &str, name: &str) -> Result<String> {
    context::variable(name).map(|value| value.trim().into()).ok_or_else(|| {
        // What does not look like a variable's name may be the secret itself.
        let looks_like_a_name = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        Error::invalid(match looks_like_a_name {
            true => format!("`{key}` comes from the environment variable {name}, which is not set"),
            false => format!("the environment variable for `{key}` is not set; give its name, without `$`"),
        })
    })
}

/// The variable that `{env: VARIABLE}` names.
pub fn reference(value: &Value) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get("env")?.as_str()
}

/// Replaces each `{env: VARIABLE}` that stands where a secret can.
pub fn resolve_references(kind: Kind, body: &mut Value) -> Result {
    for key in kind.secret_keys(body) {
        let slot = kind.secret_slot(body, &key)?;
        if let Some(name) = reference(slot) {
            *slot = from_variable(&key, name)?.into();
        }
    }
    Ok(())
}
