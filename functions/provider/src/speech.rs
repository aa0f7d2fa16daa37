//! Calls to the models that hear and speak.

use oa_domain::model::Failure;
use oa_domain::provider::ModelType;
use oa_domain::speech::Audio;
use oa_domain::usage::Usage;
use oa_money::Quantity;
use oa_ports::provider::Spoken;

use crate::direct::{Direct, Forecast};

impl Direct<'_> {
    pub async fn transcribe(&self, audio: &Audio) -> Result<(String, Usage), Failure> {
        let estimate = |seconds| Quantity::Audio { seconds, estimated: true };
        let (likely, most) = (estimate(audio.likely_seconds()), estimate(audio.most_seconds()));
        let call = async {
            let vendor = self.providers.vendor(&self.account, ModelType::Transcription)?;
            let transcript = vendor.transcribe(&self.account, &self.model.id, audio).await?;
            let used =
                transcript.seconds.map_or(likely, |seconds| Quantity::Audio { seconds, estimated: false });
            Ok((transcript.text, used))
        };
        self.metered(ModelType::Transcription, Forecast::Other { likely, most }, call).await
    }

    pub async fn speak(&self, text: &str, voice: Option<&str>) -> Result<Spoken, Failure> {
        let used = Quantity::Characters(text.chars().count());
        let call = async {
            let vendor = self.providers.vendor(&self.account, ModelType::Speech)?;
            Ok((vendor.speak(&self.account, &self.model.id, text, voice).await?, used))
        };
        let (audio, usage) =
            self.metered(ModelType::Speech, Forecast::Other { likely: used, most: used }, call).await?;
        Ok(Spoken { audio, usage })
    }
}
