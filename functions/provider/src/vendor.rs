//! What a provider kind does, and the built-in kinds.
//!
//! A built-in kind is a function that writes its vendor's request and one that reads an event of
//! its reply into a [`turn::Turn`]. Sending, streaming and classifying failures are shared.

mod anthropic;
mod audio;
mod bedrock;
mod chat;
mod claude;
#[cfg(test)]
mod endings;
mod failure;
mod gemini;
mod ollama;
#[cfg(test)]
mod properties;
mod responses;
mod schema;
mod turn;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use aws_credential_types::provider::SharedCredentialsProvider;
use oa_domain::decision::{Answer, DecideRequest};
use oa_domain::model::{Failure, FailureKind, Reply, Request};
use oa_domain::speech::{Audio, Transcript};
use oa_plugin::kinds::BuiltIn;
use oa_ports::Clock;

pub(crate) use self::chat::CUT_BY_OLLAMA;
pub(crate) use self::failure::noting_overflow;
use self::wire::Wire;
use crate::Transport;
use crate::account::Account;
use crate::dialect::Rules;
use crate::files::Files;
use crate::live::Live;
use crate::size::Size;

/// A request that has been fitted to its model.
#[derive(Clone, Copy)]
pub(crate) struct Asked<'a> {
    pub account: &'a Account,
    pub request: &'a Request,
    pub rules: &'a Rules,
    pub files: &'a Files,
    pub size: Size,
}

/// The caller prices the outcome and scrubs a failure.
#[async_trait]
pub(crate) trait Vendor: Send + Sync {
    /// A reply whose tokens are all zero gets an estimate.
    async fn complete(&self, asked: Asked<'_>, live: &mut Live) -> Result<Reply, Failure>;

    async fn embed(&self, _account: &Account, _model: &str, _inputs: &[String]) -> Result<Vectors, Failure> {
        Err(Failure::of_setup("its kind has no embedding models"))
    }

    async fn decide(&self, _account: &Account, _model: &str, _: &DecideRequest) -> Result<Answers, Failure> {
        Err(Failure::of_setup("its kind has no decision models"))
    }

    async fn transcribe(&self, _account: &Account, _model: &str, _: &Audio) -> Result<Transcript, Failure> {
        Err(Failure::of_setup("its kind has no transcription models"))
    }

    async fn speak(
        &self,
        _account: &Account,
        _model: &str,
        _text: &str,
        _voice: Option<&str>,
    ) -> Result<Audio, Failure> {
        Err(Failure::of_setup("its kind has no speech models"))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Vectors {
    pub vectors: Vec<Vec<f32>>,
    pub input_tokens: u64,
}

impl Vectors {
    pub fn check(self, inputs: usize) -> Result<Self, Failure> {
        let width = self.vectors.first().map_or(0, Vec::len);
        let is_sound =
            |vector: &Vec<f32>| width > 0 && vector.len() == width && vector.iter().all(|x| x.is_finite());
        let fault = if self.vectors.len() != inputs {
            format!("the reply has {} vectors for {inputs} inputs", self.vectors.len())
        } else if !self.vectors.iter().all(is_sound) {
            "the reply's vectors are not lists of numbers of one length".into()
        } else {
            return Ok(self);
        };
        Err(FailureKind::RequestRejected.because(fault))
    }
}

pub(crate) struct Answers {
    pub answers: Vec<Answer>,
    pub input_tokens: u64,
}

pub(crate) struct BuiltInVendors {
    anthropic: anthropic::Anthropic,
    responses: responses::Responses,
    chat: chat::Chat,
    bedrock: bedrock::Bedrock,
    gemini: gemini::Gemini,
    ollama: Arc<ollama::Ollama>,
}

impl BuiltInVendors {
    pub fn new(transport: Arc<dyn Transport>, clock: Arc<dyn Clock>) -> Self {
        let wire = Wire { transport, clock };
        let ollama = Arc::new(ollama::Ollama::new(wire.clone()));
        Self {
            anthropic: anthropic::Anthropic(wire.clone()),
            responses: responses::Responses(wire.clone()),
            chat: chat::Chat { wire: wire.clone(), ollama: ollama.clone() },
            bedrock: bedrock::Bedrock { wire: wire.clone(), role: None },
            gemini: gemini::Gemini(wire),
            ollama,
        }
    }

    /// The same kinds, sending by another way.
    pub fn through(&self, wrap: impl FnOnce(Arc<dyn Transport>) -> Arc<dyn Transport>) -> Self {
        let Wire { transport, clock } = self.anthropic.0.clone();
        let mut vendors = Self::new(wrap(transport), clock);
        vendors.bedrock.role.clone_from(&self.bedrock.role);
        vendors
    }

    pub fn set_role(&mut self, role: SharedCredentialsProvider) {
        self.bedrock.role = Some(role);
    }

    pub fn get(&self, kind: BuiltIn) -> &dyn Vendor {
        match kind {
            BuiltIn::Anthropic => &self.anthropic,
            BuiltIn::OpenAi => &self.responses,
            BuiltIn::OpenAiCompatible => &self.chat,
            BuiltIn::Bedrock => &self.bedrock,
            BuiltIn::Gemini => &self.gemini,
            BuiltIn::Ollama => &*self.ollama,
        }
    }
}
