//! Gives vectors to the texts that have none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use oa_domain::Timestamp;
use oa_domain::model::ModelName;
use oa_graph::{Shard, Vector};
use oa_search::{EMBED_BATCH, EmbedError, Sources};

/// What a pass that dies or loses a race can waste.
const TEXTS_A_PASS: usize = 16 * EMBED_BATCH;
/// A vendor that hangs must not keep changes from being published.
const PATIENCE: Duration = Duration::from_secs(20);
/// How many times larger than the last a batch may be.
const GROWTH: usize = 8;
/// A text that every working model takes.
const PROBE: &str = "hello";

#[derive(Default)]
pub(crate) struct Embedded {
    pub texts: usize,
    /// Texts are left, and the vendor is answering.
    pub more: bool,
}

/// What the vendor does not answer for stays without a vector, and the next drain asks again.
pub(crate) async fn fill(
    sources: Sources<'_>,
    model: Option<&ModelName>,
    shards: &mut [(usize, Shard)],
    deadline: Timestamp,
) -> Embedded {
    let Some(model) = model else { return Embedded::default() };
    // A copy shares its texts, and lets them be borrowed while the shards change.
    let copies: Vec<Shard> = shards.iter().map(|(_, shard)| shard.clone()).collect();
    let mut known: HashMap<&str, Arc<Vector>> = copies.iter().flat_map(Shard::vectors).collect();
    let mut wanted: Vec<&str> = copies.iter().flat_map(Shard::unembedded).collect();
    let mut seen = HashSet::new();
    wanted.retain(|text| !known.contains_key(text) && seen.insert(*text));
    // So that a text on which the vendor always fails does not hold up the same others each time.
    let start = sources.ports.clock.now().0.unsigned_abs() % wanted.len().max(1) as u64;
    wanted.rotate_left(start as usize);

    let mut vendor = Vendor { sources, model, works: false };
    let mut vectors = Vec::new();
    let outcome = vendor.embed(&wanted[..wanted.len().min(TEXTS_A_PASS)], &mut vectors, deadline).await;
    if let Err(error) = &outcome {
        // Not the vendor's message, which may quote a task.
        let rejected = matches!(error, EmbedError::Rejected(_));
        tracing::warn!(team = %sources.team, %model, rejected, "the embedding model failed");
    }

    let texts = vectors.len();
    known.extend(wanted.iter().copied().zip(vectors));
    shards.iter_mut().for_each(|(_, shard)| shard.fill(&known));
    Embedded { texts, more: outcome.is_ok() && texts < wanted.len() }
}

struct Vendor<'a> {
    sources: Sources<'a>,
    model: &'a ModelName,
    /// It has answered in this pass.
    works: bool,
}

impl Vendor<'_> {
    /// A working model that rejects a batch gets it in halves, so that neither a vendor's smaller
    /// limit nor one bad text holds up the rest. A text that it rejects alone is not offered again.
    async fn embed(
        &mut self,
        texts: &[&str],
        vectors: &mut Vec<Arc<Vector>>,
        deadline: Timestamp,
    ) -> Result<(), EmbedError> {
        let ports = self.sources.ports;
        let (mut rest, mut size) = (texts, 1);
        let mut halves: Vec<&[&str]> = Vec::new();
        while ports.clock.now() < deadline {
            let batch = match halves.pop() {
                Some(half) => half,
                None if rest.is_empty() => break,
                None => {
                    let (batch, later) = rest.split_at(rest.len().min(size));
                    rest = later;
                    batch
                }
            };
            let asked = ports.clock.now();
            match self.ask(batch).await {
                Ok(made) => {
                    size = next_size(batch.len(), ports.clock.now().since(asked));
                    if made.iter().any(|vector| vector.dimensions() == 0) {
                        self.probe().await?;
                    }
                    vectors.extend(made);
                }
                Err(EmbedError::Rejected(_)) => {
                    if !self.works || batch.len() == 1 {
                        self.probe().await?;
                    }
                    match batch.split_at(batch.len() / 2) {
                        ([], _) => vectors.push(Arc::default()),
                        (first, second) => halves.extend([second, first]),
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Tells a broken model from a text that it can make nothing of.
    async fn probe(&mut self) -> Result<(), EmbedError> {
        let made = self.ask(&[PROBE]).await?;
        made.iter().all(|vector| vector.dimensions() > 0).then_some(()).ok_or(EmbedError::Zeros)
    }

    async fn ask(&mut self, texts: &[&str]) -> Result<Vec<Arc<Vector>>, EmbedError> {
        let vectors = self.sources.ask(self.model, texts, PATIENCE).await?;
        self.works = true;
        Ok(vectors)
    }
}

/// Aims at half of [`PATIENCE`], since a model on a CPU may never finish a full batch in time.
fn next_size(last: usize, took: Duration) -> usize {
    let fits = ((PATIENCE / 2).as_millis() * last as u128).div_ceil(took.as_millis().max(1));
    (fits as usize).min(last * GROWTH).clamp(1, EMBED_BATCH)
}
