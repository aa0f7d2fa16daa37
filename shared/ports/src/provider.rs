//! What the provider function is asked directly. Chat turns reach it through the model queue instead.

use oa_domain::TeamId;
use oa_domain::decision::{DecideRequest, Decision};
use oa_domain::model::{Failure, ModelName};
use oa_domain::provider::ModelType;
use oa_domain::usage::Usage;
use serde::{Deserialize, Serialize};

use crate::{Call, Function};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderCall {
    Decide(Decide),
    Embed(Embed),
    Trial(Trial),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decide {
    pub team: TeamId,
    pub model: ModelName,
    pub request: DecideRequest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Embed {
    pub team: TeamId,
    pub model: ModelName,
    /// At most 64, so that the vectors fit in a reply.
    pub inputs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Embeddings {
    pub vectors: Vec<Vec<f32>>,
    pub usage: Usage,
}

/// The smallest call of a type, on the provider's settings as they are now and not as cached.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub team: TeamId,
    pub model: ModelName,
    pub kind: ModelType,
}

macro_rules! answers {
    ($call:ident, $answer:ty) => {
        impl From<$call> for ProviderCall {
            fn from(call: $call) -> Self {
                Self::$call(call)
            }
        }

        impl Call for $call {
            const FUNCTION: Function = Function::Provider;
            type Any = ProviderCall;
            type Answer = Result<$answer, Failure>;
        }
    };
}

answers!(Decide, Decision);
answers!(Embed, Embeddings);
answers!(Trial, Usage);
