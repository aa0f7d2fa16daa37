//! Asking the team's embedding model.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{self, Either};
use oa_domain::model::{FailureKind, ModelName};
use oa_graph::Vector;
use oa_ports::provider::{Embed, Terms};

use crate::Sources;

/// The most texts in one call.
pub const EMBED_BATCH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    /// The texts, or their number, may be to blame.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("it gave a vector of zeros")]
    Zeros,
}

impl Sources<'_> {
    /// One vector for each text.
    pub async fn ask(
        &self,
        model: &ModelName,
        texts: &[&str],
        patience: Duration,
    ) -> Result<Vec<Arc<Vector>>, EmbedError> {
        let inputs = texts.iter().map(|text| (*text).to_owned()).collect();
        // A little less, so that the provider function ends the call and books it.
        let terms = Terms { patience: patience * 9 / 10, ..Terms::default() };
        let call =
            pin!(self.ports.invoker.call(Embed { team: self.team, model: model.clone(), inputs, terms }));
        let Either::Left((answer, _)) = future::select(call, self.ports.clock.sleep(patience)).await else {
            return Err(EmbedError::Unavailable(format!(
                "it did not answer within {} s",
                patience.as_secs()
            )));
        };
        match answer {
            Ok(Ok(made)) if made.vectors.len() == texts.len() => {
                Ok(made.vectors.iter().map(|values| Arc::new(Vector::new(values))).collect())
            }
            Ok(Ok(made)) => Err(EmbedError::Rejected(format!(
                "it gave {} vectors for {} texts",
                made.vectors.len(),
                texts.len()
            ))),
            Ok(Err(failure)) if failure.kind == FailureKind::RequestRejected => {
                Err(EmbedError::Rejected(failure.message))
            }
            Ok(Err(failure)) => Err(EmbedError::Unavailable(failure.message)),
            Err(error) => {
                tracing::warn!(team = %self.team, %error, "the provider function failed");
                Err(EmbedError::Unavailable("the provider function could not be reached".into()))
            }
        }
    }
}
