//! What the provider function is asked directly. Chat turns reach it through the model queue instead.

use std::time::Duration;

use oa_domain::decision::{DecideRequest, Decision};
use oa_domain::model::{Failure, ModelName, Request};
use oa_domain::provider::ModelType;
use oa_domain::speech::Audio;
use oa_domain::usage::{Prices, Usage};
use oa_domain::{Name, RunRef, TeamId, limits};
use serde::{Deserialize, Serialize};

use crate::invoke::answers;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderCall {
    Decide(Decide),
    Embed(Embed),
    Render(Render),
    Speak(Speak),
    Trial(Trial),
}

/// Whom a call is for. The provider function charges it to the team, whatever becomes of the caller.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terms {
    pub agent: Option<Name>,
    /// The run has a limit in dollars.
    pub needs_price: bool,
    /// It raises no alert, and nothing is learned from it.
    pub is_for_a_trial: bool,
    /// The call is ended after this.
    pub patience: Duration,
}

impl Default for Terms {
    /// For a call that a request to the API waits for.
    fn default() -> Self {
        Self { agent: None, needs_price: false, is_for_a_trial: false, patience: limits::DIRECT_CALL }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decide {
    pub team: TeamId,
    pub model: ModelName,
    pub request: DecideRequest,
    pub terms: Terms,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Embed {
    pub team: TeamId,
    pub model: ModelName,
    /// At most 64, so that the vectors fit in a reply.
    pub inputs: Vec<String>,
    pub terms: Terms,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Embeddings {
    pub vectors: Vec<Vec<f32>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Speak {
    pub team: TeamId,
    pub model: ModelName,
    pub text: String,
    pub voice: Option<String>,
    pub terms: Terms,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spoken {
    pub audio: Audio,
    pub usage: Usage,
}

/// The smallest call of a type, on the provider's settings as they are now and not as cached.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub team: TeamId,
    pub model: ModelName,
    pub kind: ModelType,
    /// Of a model that is about to be saved with them.
    pub prices: Option<Prices>,
}

/// Writes a run's request as its vendor would be sent it, and sends nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Render {
    pub run: RunRef,
    pub request: Request,
}

answers!(
    Provider, ProviderCall:
    Decide => Result<Decision, Failure>,
    Embed => Result<Embeddings, Failure>,
    Render => Result<serde_json::Value, Failure>,
    Speak => Result<Spoken, Failure>,
    Trial => Result<Usage, Failure>
);
