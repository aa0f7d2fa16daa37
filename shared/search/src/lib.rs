//! Searches a team's stored graph together with the changes not yet drained.
//!
//! Every search reads the outbox and the graph's head, so it is never behind the last write. All
//! else is kept warm: a shard is loaded when the drain has replaced it, and a row is applied once.

mod embed;
mod notes;
mod sources;
mod view;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures::future;
use lru::LruCache;
use oa_domain::graph::{Found, MAX_HITS, MAX_NODES, Picture};
use oa_domain::limits::KIB;
use oa_domain::model::ModelName;
use oa_domain::text::head;
use oa_domain::{Name, TeamId};
use oa_graph::{Graph, Query, Vector};
use oa_ports::{Cache, Ports};
use oa_store::{Store, StoreError};
use parking_lot::Mutex;

pub use embed::{EMBED_BATCH, EmbedError};
pub use notes::{Memories, NewNote, Recalled};
pub use oa_graph::Scope;
pub use sources::Sources;

use view::View;

/// How much of a query is matched by its words, and how much is embedded.
const QUERY_BYTES: usize = 4 * KIB;
const EMBEDDED_QUERY_BYTES: usize = KIB;
/// Words alone are better than a longer wait.
const EMBED_PATIENCE: Duration = Duration::from_secs(5);
const QUERY_VECTORS: usize = 256;
const QUERY_VECTOR_AGE: Duration = Duration::from_secs(5 * 60);
const WARM_TEAMS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Clones share one warm cache, so make one for a process.
#[derive(Clone)]
pub struct Search {
    store: Store,
    ports: Ports,
    views: Arc<Mutex<LruCache<TeamId, Arc<View>>>>,
    vectors: Arc<Cache<(TeamId, ModelName, String), Arc<Vector>>>,
}

enum Meaning {
    NoModel,
    Known(ModelName, Arc<Vector>),
    Failed(String),
}

impl Search {
    pub fn new(store: Store, ports: Ports) -> Self {
        let views = Arc::new(Mutex::new(LruCache::new(WARM_TEAMS)));
        Self { store, ports, views, vectors: Arc::new(Cache::new(QUERY_VECTORS, QUERY_VECTOR_AGE)) }
    }

    /// Charges the team for embedding the text. A vendor's failure is a warning, never an error.
    pub async fn find(
        &self,
        team: TeamId,
        text: &str,
        scope: &Scope,
        limit: usize,
    ) -> Result<Found, StoreError> {
        let text = head(text.trim(), QUERY_BYTES);
        if text.is_empty() {
            return Ok(Found::default());
        }
        let embedded = head(text, EMBEDDED_QUERY_BYTES);
        // Neither is dropped for the other's failure: an embedding that was made must be charged.
        let (view, meaning) = future::join(self.view(team), self.meaning(team, embedded)).await;
        let ((view, _), meaning) = (view?, meaning?);
        let (meaning, warning) = match &meaning {
            Meaning::NoModel => (None, None),
            Meaning::Known(model, vector) => {
                let warning = incomparable(&view.graph, model, vector);
                if warning.is_some() {
                    // The query's vector may be the odd one.
                    self.vectors.remove(&(team, model.clone(), embedded.to_owned()));
                }
                (Some((model, &**vector)), warning)
            }
            Meaning::Failed(warning) => (None, Some(warning.clone())),
        };
        let hits = view.graph.search(&Query { text, meaning, scope, limit: limit.min(MAX_HITS) });
        Ok(Found { hits, warning })
    }

    /// None when `around` names no agent.
    pub async fn picture(
        &self,
        team: TeamId,
        around: Option<&Name>,
        limit: usize,
    ) -> Result<Option<Picture>, StoreError> {
        let ((view, undrained), model) = future::try_join(self.view(team), self.model(team)).await?;
        let unembedded = model.map_or(0, |model| view.graph.unembedded_by(&model));
        let picture = view.graph.picture(around, limit.min(MAX_NODES));
        Ok(picture.map(|picture| Picture { undrained, unembedded, ..picture }))
    }

    async fn model(&self, team: TeamId) -> Result<Option<ModelName>, StoreError> {
        Ok(self.store.team(team).await?.and_then(|team| team.value.settings.embedding_model))
    }

    fn sources(&self, team: TeamId) -> Sources<'_> {
        Sources { store: &self.store, ports: &self.ports, team }
    }

    async fn meaning(&self, team: TeamId, text: &str) -> Result<Meaning, StoreError> {
        let Some(model) = self.model(team).await? else {
            return Ok(Meaning::NoModel);
        };
        let (key, now) = ((team, model.clone(), text.to_owned()), self.ports.clock.now());
        if let Some(vector) = self.vectors.get(&key, now) {
            return Ok(Meaning::Known(model, vector));
        }
        let cause = match self.sources(team).ask(&model, &[text], EMBED_PATIENCE).await {
            Ok(mut vectors) => {
                if let Some(vector) = vectors.pop().filter(|vector| vector.dimensions() > 0) {
                    self.vectors.put(key, now, vector.clone());
                    return Ok(Meaning::Known(model, vector));
                }
                EmbedError::Zeros
            }
            Err(cause) => cause,
        };
        Ok(Meaning::Failed(format!(
            "ranked on words alone, because the embedding model {model} failed: {cause}"
        )))
    }
}

/// Why the query's vector cannot be compared with the graph's, or with some of them.
fn incomparable(graph: &Graph, model: &ModelName, query: &Vector) -> Option<String> {
    let (stored, given) = (graph.dimensions(model), query.dimensions());
    if stored.is_empty() && !graph.is_empty() {
        return Some(format!("ranked on words alone, because nothing is embedded by {model} yet"));
    }
    let other = stored.into_iter().find(|stored| *stored != given)?;
    Some(format!(
        "ranked on words alone where a stored vector has {other} dimensions, and {model} now gives {given}; \
         if this lasts, run `oa graph rebuild --embed-again`"
    ))
}
