//! A recording that a model cannot hear is transcribed by the team's `transcription_model`, once.

use oa_domain::limits::MIB;
use oa_domain::model::{Failure, FailureKind, Feature, Media, MediaKind};
use oa_domain::speech::Audio;
use oa_plugin::kinds::BuiltIn;
use oa_ports::BlobKey;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Fitter, Form, deleted};
use crate::direct::unavailable;

/// In base64, with the rest of a request, this is within the 20 MB that vendors take.
const HEARD_BYTES: usize = 14 * MIB;

/// Kept beside the recording, so that it is paid for once and the model is always sent the same.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Transcribed {
    Text(String),
    Refused(String),
}

impl Fitter<'_> {
    pub(super) async fn recording(&self, medium: &Media, key: BlobKey) -> Result<Form, Failure> {
        let has_its_format = match medium.content_type.as_str() {
            "audio/wav" | "audio/mpeg" => true,
            "audio/ogg" | "audio/flac" => self.rules.kind != Some(BuiltIn::OpenAiCompatible),
            _ => self.rules.kind == Some(BuiltIn::Gemini),
        };
        let hears = self.takes(MediaKind::Audio, Feature::Audio) && has_its_format && !self.refused.audio;
        if hears && let Some(bytes) = self.get_up_to(&key, HEARD_BYTES.min(self.files.room())).await? {
            return Ok(Form::whole(medium, key, bytes));
        }
        let kept = key.beside("transcript");
        let transcribed = match self.get(&kept).await?.and_then(|json| serde_json::from_slice(&json).ok()) {
            Some(transcribed) => transcribed,
            None if self.files.by_reference => Transcribed::Text("(not transcribed yet)".into()),
            None => {
                let Some(model) = self.account.transcription_model.clone() else {
                    let why =
                        if hears { "it is too large for this model" } else { "this model cannot take it" };
                    return Ok(Form::LeftOut(format!("{why}, and the team has no transcription_model")));
                };
                let Some(bytes) = self.get(&key).await? else { return Ok(deleted()) };
                let mut direct =
                    self.providers.direct(self.account.team, model, self.owner.terms.clone()).await?;
                direct.billed_to = Some(self.owner.run);
                let transcribed = match direct
                    .transcribe(&Audio { content_type: medium.content_type.clone(), bytes })
                    .await
                {
                    Ok((text, _)) => Transcribed::Text(text),
                    Err(failure) if failure.kind == FailureKind::RequestRejected && !failure.is_of_setup => {
                        Transcribed::Refused(failure.message)
                    }
                    Err(failure) => {
                        return Err(Failure {
                            message: format!("transcription_model: {failure}"),
                            was_accepted: false,
                            ..failure
                        });
                    }
                };
                self.providers
                    .ports
                    .blobs
                    .put(&kept, json!(transcribed).to_string().into())
                    .await
                    .map_err(unavailable)?;
                transcribed
            }
        };
        Ok(match transcribed {
            Transcribed::Text(text) if text.trim().is_empty() => {
                Form::LeftOut("no speech was heard in it".into())
            }
            Transcribed::Text(text) => Form::Text {
                text: format!("<transcript of={}>\n{}\n</transcript>", json!(medium.label()), text.trim()),
                notes: Vec::new(),
            },
            Transcribed::Refused(why) => Form::LeftOut(format!("it could not be transcribed: {why}")),
        })
    }
}
