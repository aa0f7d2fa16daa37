//! Secrets as they are stored.

use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::display_as_serialized;

/// A secret encrypted for one team and one [`Purpose`], in base64.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sealed(pub String);

impl std::fmt::Debug for Sealed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Sealed(..)")
    }
}

/// A secret of any length, such as a JWT, in parts that the key service takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedParts(pub Vec<Sealed>);

/// What a secret is for. On AWS each function's role can open only the purposes that it serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Provider,
    Tool,
    Webhook,
    Notification,
    /// An end user's own tokens.
    User,
}

display_as_serialized!(Purpose);
