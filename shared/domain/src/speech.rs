//! Recordings, and what is said in them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Audio {
    pub content_type: String,
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub bytes: Bytes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Transcript {
    pub text: String,
    /// None when the vendor did not say.
    pub seconds: Option<f64>,
}

/// The lowest rate at which speech is encoded in practice, 6 kbit/s.
const FEWEST_BYTES_OF_A_SECOND: f64 = 750.0;

impl Audio {
    /// Half a second of silence, to try a model on.
    pub fn silence() -> Self {
        const RATE: u32 = 16_000;
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        // One channel of 16-bit PCM.
        let format = words(&[16, 1 | 1 << 16, RATE, RATE * 2, 2 | 16 << 16]);
        let size = words(&[36 + RATE]);
        let wav =
            [b"RIFF", &*size, b"WAVEfmt ", &format, b"data", &words(&[RATE]), &[0; RATE as usize]].concat();
        Self { content_type: "audio/wav".into(), bytes: wav.into() }
    }

    /// Its length by a WAV's header, or else by the usual rate of its format.
    pub fn likely_seconds(&self) -> f64 {
        let usual = match self.content_type.as_str() {
            "audio/ogg" | "audio/webm" => 4_000.0,
            "audio/flac" | "audio/wav" => 32_000.0,
            _ => 16_000.0,
        };
        self.bytes.len() as f64 / self.stated_rate().unwrap_or(usual)
    }

    /// A header can lie, so it is believed only where it makes the recording longer.
    pub fn most_seconds(&self) -> f64 {
        self.likely_seconds().max(self.bytes.len() as f64 / FEWEST_BYTES_OF_A_SECOND)
    }

    fn stated_rate(&self) -> Option<f64> {
        let format = self.bytes.get(8..32).filter(|header| header.starts_with(b"WAVEfmt "))?;
        Some(f64::from(u32::from_le_bytes(*format.last_chunk()?)).max(FEWEST_BYTES_OF_A_SECOND))
    }
}

fn encode<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    BASE64_STANDARD
        .decode(String::deserialize(deserializer)?)
        .map(Into::into)
        .map_err(serde::de::Error::custom)
}
