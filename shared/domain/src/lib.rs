//! Ids, definitions, limits, error codes and model types: the words that every other crate uses.

mod address;
pub mod agent;
pub mod audit;
pub mod auth;
mod backoff;
pub mod decision;
pub mod event;
pub mod files;
pub mod graph;
mod id;
mod idempotency;
pub mod json;
pub mod limits;
pub mod memory;
pub mod model;
mod name;
pub mod number;
mod principal;
mod problem;
#[cfg(test)]
mod properties;
pub mod provider;
pub mod replay;
pub mod resource;
pub mod run;
mod secret;
pub mod skill;
pub mod speech;
pub mod subschemas;
pub mod team;
pub mod text;
pub mod thread;
mod time;
pub mod tool;
pub mod trigger;
pub mod usage;
pub mod user;
pub mod wait;

pub use address::{is_loopback, is_protected, web_url};
pub use backoff::Backoff;
pub use id::{
    AccountId, BadId, Nonce, NoteId, ResourceId, RunId, RunRef, TeamId, ThreadId, ThreadRef, WaitId,
};
pub use idempotency::Idempotency;
pub use name::{BadName, Bound, Name};
pub use principal::Principal;
pub use problem::{Problem, ProblemCode};
pub use secret::{Purpose, Sealed, SealedParts};
pub use time::Timestamp;

/// Gives a type with `FromStr` and `Display` the same form in JSON and in JSON Schema.
macro_rules! as_text {
    ($type:ident, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use as_text;

/// Displays a unit-only enum by its serialised name, so that the two cannot drift apart.
macro_rules! display_as_serialized {
    ($($type:ty),+) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;
