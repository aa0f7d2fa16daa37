//! Provider kinds and their manifests, and the plugin interface: what a handler is given, and what its reply must look like.
//!
//! Its names are camelCase, and plugins written elsewhere rely on every one of them.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use url::Host;

use crate::manifest::{Egress, Manifest};
use oa_domain::model::{Failure, FailureKind};
use oa_domain::text::clip;

pub mod completion;
pub mod decision;
pub mod kinds;
pub mod manifest;
pub mod speech;

/// Reads what a plugin's code made. An error names the field.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = error.inner().to_string();
        // The cause quotes the value, which could be a secret cut short where it cannot be blanked.
        let cause = match (cause.split_once(" \""), cause.rsplit_once("\", expected")) {
            (Some((before, _)), Some((_, after))) => format!("{before}, expected{after}"),
            _ => cause,
        };
        match error.path().iter().next() {
            Some(_) => format!("`{}`: {}", clip(&error.path().to_string(), 200), clip(&cause, 300)),
            None => clip(&cause, 300).into(),
        }
    })
}

fn misshapen(handler: &str, fault: impl std::fmt::Display) -> Failure {
    FailureKind::RequestRejected
        .because(format!("the reply of the plugin's `{handler}` is misshapen: {fault}"))
}

/// A count of tokens. Plugins estimate with `length / 4`, and pass on a vendor's null.
#[derive(Default)]
struct Count(u64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Option::<f64>::deserialize(deserializer)?.unwrap_or(0.0) {
            count @ 0.0..1e12 => Ok(Self(count.ceil() as u64)),
            count => Err(D::Error::custom(format!("{count} is not a number of tokens"))),
        }
    }
}

pub fn embed_request(model: &str, inputs: &[String]) -> Value {
    json!({"model": model, "inputs": inputs})
}

/// The vectors for `inputs` texts, and the tokens that they took.
pub fn embed_reply(reply: &Value, inputs: usize) -> Result<(Vec<Vec<f32>>, u64), Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "{vectors, inputTokens}")]
    struct Embedded {
        vectors: Vec<Vec<f32>>,
        #[serde(default)]
        input_tokens: Count,
    }

    let Embedded { vectors, input_tokens } = read(reply).map_err(|fault| misshapen("embed", fault))?;
    if vectors.len() != inputs {
        return Err(misshapen("embed", format!("{} vectors for {inputs} inputs", vectors.len())));
    }
    let is_sound =
        |v: &Vec<f32>| !v.is_empty() && v.len() == vectors[0].len() && v.iter().all(|x| x.is_finite());
    if !vectors.iter().all(is_sound) {
        return Err(misshapen("embed", "the vectors must hold finite numbers, and the same number of them"));
    }
    Ok((vectors, input_tokens.0))
}

/// The host of an `egress` entry, as a URL would write it, and its port if it has one.
pub fn split_host(entry: &str) -> Option<(String, Option<u16>)> {
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !entry.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (entry, None),
    };
    Host::parse(host).ok().filter(|_| !host.contains('*')).map(|host| (host.to_string(), port))
}

impl Manifest {
    /// What may be fetched under these settings. A URL setting allows only its own host and port.
    pub fn egress_hosts(&self, settings: &BTreeMap<String, Value>) -> Vec<String> {
        let host = |egress: &Egress| match egress {
            Egress::Host(host) => Some(host.clone()),
            Egress::Setting { setting } => {
                let url = self.url(setting, settings)?;
                Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
            }
        };
        self.egress.iter().filter_map(host).collect()
    }
}

#[cfg(test)]
mod tests;
