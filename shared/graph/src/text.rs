//! A piece of text as the index holds it.

use std::sync::Arc;

use oa_domain::limits::KIB;
use oa_domain::text::head;
use serde::{Deserialize, Serialize};

use crate::Vector;
use crate::words::{self, Term};

/// How much of a description is searched by its words.
const INDEXED_BYTES: usize = 4 * KIB;
/// How much is shown and embedded: small models take only a few hundred tokens.
pub(crate) const KEPT_BYTES: usize = KIB;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Text {
    /// What is embedded.
    pub whole: Box<str>,
    /// Where the description starts, after the name.
    body: usize,
    /// Stored, because stemming everything again would be most of a cold search.
    pub terms: Box<[Term]>,
    /// None until the drain has asked the team's embedding model.
    pub vector: Option<Arc<Vector>>,
}

impl Text {
    pub fn named(name: &str, description: &str) -> Self {
        Self::new(name, &format!("{}: ", words::spaced(name)), description)
    }

    pub fn plain(text: &str) -> Self {
        Self::new("", "", text)
    }

    fn new(name: &str, title: &str, body: &str) -> Self {
        let body = body.trim();
        Self {
            whole: format!("{title}{}", head(body, KEPT_BYTES)).into(),
            body: title.len(),
            terms: words::terms(&format!("{name} {}", head(body, INDEXED_BYTES))).into(),
            vector: None,
        }
    }

    pub fn description(&self) -> &str {
        self.whole.get(self.body..).unwrap_or_default()
    }

    /// Vendors refuse an empty input.
    pub fn wants_vector(&self) -> bool {
        self.vector.is_none() && !self.whole.is_empty()
    }
}
