//! End users: the people who talk to a team's agents, and are not its members.

mod view;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::KIB;
use crate::text::clip;
use crate::tool::sha256_hex;
use crate::{AccountId, Name, Problem, as_text, web_url};

pub use self::view::{UserEvent, UserEventKind, UserRun, UserView};

const ID_BYTES: usize = 256;
const METADATA_ENTRIES: usize = 16;
const METADATA_KEY_BYTES: usize = 64;
const METADATA_VALUE_BYTES: usize = 512;
const TOKEN_BYTES: usize = 16 * KIB;
const RUNS_PER_HOUR: u32 = 120;

/// The team's own id for a person. It compares exactly, and arrives unchanged in a path or a header.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UserId(String);

impl UserId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn sha256(&self) -> String {
        sha256_hex(&self.0)
    }
}

impl FromStr for UserId {
    type Err = Problem;

    fn from_str(id: &str) -> Result<Self, Problem> {
        let is_plain = id.trim() == id && !id.contains(char::is_control) && !matches!(id, "." | "..");
        // API Gateway cuts a path at `?`, and makes `%2F` a slash.
        let fits_a_path = !id.contains('?') && !id.contains("/sign-ins/");
        if is_plain && fits_a_path && (1..=ID_BYTES).contains(&id.len()) {
            return Ok(Self(id.into()));
        }
        Err(Problem::invalid(format!(
            "a user's id is 1 to {ID_BYTES} bytes, with no `?`, `/sign-ins/`, control character or space around it, and is not `.` or `..`"
        )))
    }
}

impl fmt::Display for UserId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

as_text!(UserId, {"type": "string", "minLength": 1, "maxLength": 256});

/// Whom a run, a thread or a token is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub id: UserId,
    pub account: AccountId,
}

pub fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<(), Problem> {
    let fits = |(key, value): (&String, &String)| {
        (1..=METADATA_KEY_BYTES).contains(&key.len()) && value.len() <= METADATA_VALUE_BYTES
    };
    if metadata.len() <= METADATA_ENTRIES && metadata.iter().all(fits) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "metadata: the limit is {METADATA_ENTRIES} entries, with keys of 1 to {METADATA_KEY_BYTES} bytes and values of {METADATA_VALUE_BYTES}"
    )))
}

/// Bearer tokens by origin, for the servers and APIs whose `auth` is `caller`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Credentials(pub BTreeMap<String, String>);

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}

impl Credentials {
    pub const MOST: usize = 16;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each token under the one spelling of its origin.
    pub fn checked(&self) -> Result<BTreeMap<String, &str>, Problem> {
        Self::check_count(self.0.len())?;
        let mut tokens = BTreeMap::new();
        for (written, token) in &self.0 {
            let (origin, token) = (origin("credentials", written)?, token.trim());
            let is_a_token =
                (1..=TOKEN_BYTES).contains(&token.len()) && token.bytes().all(|it| it.is_ascii_graphic());
            let fault = match tokens.insert(origin.clone(), token) {
                Some(_) => "is given twice",
                None if is_a_token => continue,
                None => "needs a token of at most 16 KiB, with no space in it and no `Bearer` before it",
            };
            return Err(Problem::invalid(format!("credentials: {origin} {fault}")));
        }
        Ok(tokens)
    }

    pub fn check_count(origins: usize) -> Result<(), Problem> {
        if origins <= Self::MOST {
            return Ok(());
        }
        Err(Problem::invalid(format!("credentials: a run holds at most {}", Self::MOST)))
    }
}

/// The message does not quote `text`, which may be a token in the wrong place.
fn origin(field: &str, text: &str) -> Result<String, Problem> {
    let url = web_url(field, text)
        .ok()
        .filter(|url| url[url::Position::BeforePath..] == *"/" && !text.contains('*'));
    url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
        Problem::invalid(format!(
            "{field}: write each origin as https://api.example.com, with no path or `*`"
        ))
    })
}

/// How end users reach the team. `issuer`, `audience` and `agents` go together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EndUsers {
    /// The OpenID provider whose JWTs are end users' tokens, exactly as their `iss` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// The agents that a JWT may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<Name>>,
    /// The web origins that get CORS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origins: Option<Vec<String>>,
    /// Where a browser goes after a sign-in, with `code` and `wait` in the query. The console when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub return_url: Option<String>,
    /// How many runs each user may start with their own token. 120 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_per_hour: Option<u32>,
}

impl EndUsers {
    pub fn runs_per_hour(&self) -> u32 {
        self.runs_per_hour.unwrap_or(RUNS_PER_HOUR)
    }

    pub fn allows_origin(&self, sent: &str) -> bool {
        self.origins.iter().flatten().any(|listed| origin("", listed).is_ok_and(|listed| listed == sent))
    }

    pub fn check(&self) -> Result<(), Problem> {
        Problem::check_size("`end_users`", serde_json::to_vec(self).map_or(0, |json| json.len()), 16 * KIB)?;
        match (&self.issuer, &self.audience, &self.agents) {
            (None, None, None) => {}
            (Some(issuer), Some(audience), Some(agents)) if !audience.is_empty() && !agents.is_empty() => {
                if !crate::address::is_protected(&web_url("end_users.issuer", issuer)?) {
                    let issuer = clip(issuer, 200);
                    return Err(Problem::invalid(format!(
                        "end_users.issuer: {issuer} must use https, or its keys could be forged on the way"
                    )));
                }
            }
            _ => {
                return Err(Problem::invalid(
                    "end_users: to accept JWTs give all of `issuer`, `audience` and `agents`",
                ));
            }
        }
        self.origins.iter().flatten().try_for_each(|it| origin("end_users.origins", it).map(drop))?;
        self.return_url.iter().try_for_each(|url| web_url("end_users.return_url", url).map(drop))
    }
}
