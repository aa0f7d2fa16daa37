//! Where secrets come from: a prompt, standard input or a named variable, and never an argument.

use std::io::{self, IsTerminal};

use oa_domain::limits::MIB;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::kind::{Kind, KindExt};
use crate::{context, input};

#[derive(Debug, Default, PartialEq, clap::Args)]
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

/// Reads a `url` or `base_url` that is `{env: VARIABLE}`, and says whether there was one. It is no secret from
/// the team's members.
pub fn resolve_url(body: &mut Value) -> Result<bool> {
    let mut found = false;
    for field in ["url", "base_url"] {
        if let Some(name) = reference(&body[field]) {
            body[field] = from_variable(field, name)?.into();
            found = true;
        }
    }
    Ok(found)
}

/// Whether a header or a variable is surely no secret: a path, a number, a word or a bare URL, under a name
/// that says nothing else.
pub fn is_plain(name: &str, value: &Value) -> bool {
    let (name, value) = (name.to_lowercase(), value.as_str().unwrap_or("="));
    let has_word = |words: &[&str]| name.split(['_', '-']).any(|word| words.contains(&word));
    let is_of_a_secret = oa_net::names_a_credential(&name.replace("tokens", ""))
        || ["pass", "login", "webhook"].iter().any(|word| name.contains(word))
        || has_word(&["pat", "pin", "pw", "dsn"]);
    let is_random = |word: &str| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit());
    let is_a_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\");
    let is_a_url = value.starts_with("http") && value.contains("://") && !value.contains(['@', '?', '#']);
    let is_a_word = value.len() < 32 && value.chars().all(|c| c.is_ascii_alphabetic() || "-_,. ".contains(c));
    let is_a_number = value.len() < 8 && value.parse::<f64>().is_ok();
    match value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random) {
        true => false,
        // A key in base64 can start with a slash.
        false if is_a_path => {
            !is_of_a_secret || has_word(&["file", "path", "dir"]) || value.ends_with(".json")
        }
        false => !is_of_a_secret && (is_a_url || is_a_word || is_a_number),
    }
}

/// Replaces each `{env: VARIABLE}` that stands where a secret can.
pub fn resolve_references(kind: Kind, body: &mut Value) -> Result {
    resolve_url(body)?;
    for key in kind.secret_keys(body) {
        let slot = kind.secret_slot(body, &key)?;
        if let Some(name) = reference(slot) {
            *slot = from_variable(&key, name)?.into();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_surely_no_secret_is_plain() {
        for (name, value) in [
            ("MEMORY_FILE_PATH", "/data/notes.json"),
            ("MAX_TOKENS", "4096"),
            ("ROOT", "/home/u/project2024/@scope"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/srv/gcp.json"),
            ("HOST", "http://db:1/a"),
        ] {
            assert!(is_plain(name, &value.into()), "{name}");
        }
        for (name, value) in [
            ("API_KEY", "a"),
            ("PGPASS", "a"),
            ("SMTP", "bob:hunter2"),
            ("DATABASE_URL", "postgres://me:pw@db/app"),
            ("GITHUB", "ghp_0123456789abcdef"),
            ("SESSION", "123e4567-e89b-12d3-a456-426614174000"),
        ] {
            assert!(!is_plain(name, &value.into()), "{name}");
        }
    }
}
