//! A request's fields, taken one by one, so that whatever is left can be refused by name.

use oa_domain::number;
use oa_domain::text::clip;
use serde::de::DeserializeOwned;

use crate::prelude::*;

pub struct Fields(serde_json::Map<String, Value>);

impl Fields {
    /// A field that is null is one that was left out.
    pub fn of(body: Value) -> Self {
        let Value::Object(mut fields) = body else { return Self(Default::default()) };
        fields.retain(|_, value| !value.is_null());
        Self(fields)
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Problem> {
        let named = |problem: Problem| Problem::invalid(format!("{name}: {}", problem.detail));
        self.0.remove(name).map(|value| oa_document::typed(value).map_err(named)).transpose()
    }

    pub fn or_default<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, Problem> {
        Ok(self.take(name)?.unwrap_or_default())
    }

    pub fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Problem> {
        self.take(name)?.ok_or_else(|| Problem::invalid(format!("{name}: it is required")))
    }

    /// For those that change no result.
    pub fn ignore(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Refuses any that is left, unless it has the value in `defaults`, with which it asks for nothing.
    pub fn finish(self, defaults: &Value) -> Result<(), Problem> {
        match self.0.iter().find(|(name, value)| !number::equal(value, &defaults[name.as_str()])) {
            Some((name, _)) => Err(unsupported(&clip(name, 80))),
            None => Ok(()),
        }
    }
}

pub fn unsupported(field: &str) -> Problem {
    Problem::invalid(format!("{field}: an agent cannot honour this; leave it out"))
}
